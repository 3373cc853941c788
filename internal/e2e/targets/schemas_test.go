//go:build servers

package targets

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnIncompatibleChangeStopsItsTableWithTheStatementToRun(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, sqlTargets, "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(12), w INT NOT NULL)", "INSERT INTO t SELECT n, '2024-01-31', -n FROM "+numbers(9),
		"CREATE TABLE u (id INT PRIMARY KEY, price DECIMAL(6,2))", "INSERT INTO u VALUES (1, 1.25)").start()
	tr.awaitEqual("t", "u")
	tr.exec("ALTER TABLE u MODIFY price DOUBLE", "INSERT INTO u VALUES (2, 0.125)", "INSERT INTO t VALUES (10, '2024-02-01', -10)")
	tr.awaitEqual("t")
	var statements []string
	for _, to := range tr.targets {
		statements = append(statements, tr.awaitTrouble(to, "u", "column price is now double.* or run: (ALTER TABLE .*)$"))
		tr.command("rewind", "DB-"+to.name, "--table", "DB.u", "--to", "earliest") // So the old rows come first, to the new column.
		tr.awaitTrouble(to, "u", "column price is now double")
	}
	for i, to := range tr.targets {
		tr.in(to, statements[i])
	}
	tr.awaitEqual("u")

	tr.exec("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (w)", "UPDATE t SET id = 0")
	for _, to := range tr.targets {
		tr.in(to, tr.awaitTrouble(to, "t", `the table's key is \(w\).* run: (DROP TABLE .*)$`))
	}
	tr.awaitEqual("t")
}

func TestATableOfSomeoneElsesIsTakenOnlyWhenOffered(t *testing.T) {
	t.Parallel()
	targets := []*target{toMySQL, toMariaDB}
	if *postgresVersion != "9.5" { // It has no generated columns.
		targets = append(targets, toPostgres)
	}
	tr := newTrial(t, targets, "CREATE TABLE t (id INT PRIMARY KEY, twice INT AS (id * 2), h INT INVISIBLE DEFAULT 3, price DECIMAL(8,3))", "INSERT INTO t (id, price) VALUES (1, 0.125)")
	for _, to := range targets {
		tr.in(to, "CREATE SCHEMA COPY; CREATE TABLE COPY.t (id BIGINT PRIMARY KEY, twice BIGINT GENERATED ALWAYS AS (id * 2) STORED, price DECIMAL(6,1), mine INT DEFAULT 7)")
		tr.in(to, "INSERT INTO COPY.t (id) VALUES (1), (2)")
	}
	tr.start()
	for _, to := range targets {
		tr.in(to, tr.awaitTrouble(to, "t", "exists, and is no copy.* run: (ALTER TABLE .*)$"))
		tr.awaitRows(to, "t", []row{{"id": "1", "twice": "2", "h": "3", "price": "0.125", "mine": "7"}})
	}
}

func TestAColumnThatAChangeLacksStays(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, append(rowTargets[:5:5], toParquet), "CREATE TABLE t (id INT PRIMARY KEY, n INT, m INT, bin_ BLOB)", "INSERT INTO t SELECT n, 0, 0, 'blob' FROM "+numbers(4)).start()
	tr.awaitEqual("t")
	tr.exec("SET binlog_row_image = NOBLOB", "UPDATE t SET n = NULL WHERE id < 3",
		"SET binlog_row_image = MINIMAL", "UPDATE t SET m = 2 WHERE id > 1", "UPDATE t SET n = 5 WHERE id = 3", "DELETE FROM t WHERE id = 4")
	tr.awaitTrouble(toParquet, "t", "set binlog_row_image = FULL")
	tr.targets = rowTargets
	tr.awaitEqual("t")
	tr.exec("SET binlog_row_image = MINIMAL", "INSERT INTO t (id) VALUES (9)")
	tr.awaitTrouble(toPostgres, "t", "row 9: the binlog lacks some of its columns")
}

func TestSoftDeletesHistoriesAndFilters(t *testing.T) {
	t.Parallel()
	soft, history := toPostgres.with("soft", "mode: soft_delete"), toMySQL.with("log", "mode: history")
	filter := `where: "row.qty > 5", exclude_columns: [secret]`
	filtered := []*target{toPostgres.with("some", filter), toJSON.with("json", filter), toCSV.with("csv", filter)}
	tr := newTrial(t, append(filtered[:3:3], soft, history),
		"CREATE TABLE t (id INT PRIMARY KEY, qty INT, secret TEXT)", "INSERT INTO t VALUES (1, 1, 's'), (2, 9, 's'), (3, 9, 's'), (4, NULL, 's')").startInTurn()
	tr.awaitRows(history, "t", append(tr.source("SELECT * FROM DB.t"), row{}, row{}, row{})) // Each partition has the snapshot's end.
	tr.await(func() error { return tr.process.Begun(tr.ctx) })
	tr.exec("UPDATE t SET qty = 10 - qty WHERE id < 3", "DELETE FROM t WHERE id = 3", "ALTER TABLE t ADD c INT DEFAULT 5")
	for _, to := range filtered {
		tr.awaitRows(to, "t", []row{{"id": "1", "qty": "9", "c": "5"}})
	}
	assert.Contains(t, tr.command("verify", "DB-some"), "1 row compared, 0 different")
	tr.awaitQuery(soft, "SELECT id, qty FROM COPY.t WHERE _tailrace_deleted_at > now() - interval '1 hour'", row{"id": "3", "qty": "9"})
	assert.Contains(t, tr.command("verify", "DB-soft"), "3 rows compared, 0 different")

	tr.exec("TRUNCATE t", "ALTER TABLE t DROP secret", "INSERT INTO t VALUES (3, 0, 0)")
	defer func() {
		tr.exec("ALTER TABLE t RENAME COLUMN qty TO amount")
		tr.awaitTrouble(filtered[0], "t", "`where` uses the column qty, which has been renamed")
	}()
	tr.awaitQuery(soft, "SELECT id, _tailrace_deleted_at IS NULL AS lives FROM COPY.t",
		row{"id": "1", "lives": "false"}, row{"id": "2", "lives": "false"}, row{"id": "3", "lives": "true"}, row{"id": "4", "lives": "false"})
	tr.awaitQuery(history, "SELECT GROUP_CONCAT(CONCAT_WS(' ', _tailrace_op, qty, secret, c) ORDER BY _tailrace_version) AS log FROM COPY.t WHERE id = 3",
		row{"log": "snapshot 9 s,delete 9 s,insert 0 0"})
	tr.awaitQuery(history, "SELECT count(*) AS n FROM COPY.t WHERE _tailrace_op = 'truncate'", row{"n": "3"})
	_, err := tr.try("verify", "DB-log")
	require.ErrorContains(t, err, "the copy is a history")
}

func TestShardsKeepEachOthersRows(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, []*target{toPostgres, toMySQL, toHash, toParquet}, "CREATE TABLE s1 (id INT PRIMARY KEY, a INT)", "CREATE TABLE s2 LIKE s1",
		"INSERT INTO s1 SELECT n, 1 FROM "+numbers(5), "INSERT INTO s2 SELECT n, 2 FROM "+numbers(5))
	tr.tables = `{DB.all: {store: shop, source: "DB.s*"}}`
	tr.start("bridge").command("snapshot", "DB.all") // The jobs begin after the notices of the schemas.
	require.NoError(t, tr.newProcess().Start(tr.ctx, "replayer"))
	for _, statements := range []string{"DO 0", "ALTER TABLE s1 ADD b INT DEFAULT 7, RENAME COLUMN a TO c; UPDATE s2 SET a = 3 WHERE id = 1", "TRUNCATE s2; INSERT INTO s2 VALUES (9, 9)",
		"CREATE TABLE s3 (id INT PRIMARY KEY, z INT); INSERT INTO s3 VALUES (1, 1); DROP TABLE s3; INSERT INTO s2 VALUES (8, 8); DELETE FROM s2 WHERE id = 9"} {
		tr.exec(strings.Split(statements, "; ")...)
		want := append(tr.source("SELECT * FROM DB.s1"), tr.source("SELECT * FROM DB.s2")...)
		for _, to := range tr.targets {
			tr.awaitRows(to, "all", want)
		}
	}
	assert.Contains(t, tr.command("verify", "DB-pg"), "6 rows compared, 0 different")
	assert.Contains(t, tr.command("verify", "DB-hash"), "6 rows compared, 0 different")
}

func TestABackupIsRestoredToEachKindOfStore(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, []*target{toPostgres}, "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), d DATE)", "INSERT INTO t SELECT n, 'old', NULL FROM "+numbers(50))
	tr.more = "backup: {DB-kept: {tables: [DB.t], to: lake, flush: 200ms, settle: 1s, keep: 1h}}"
	tr.start().awaitEqual("t")
	tr.await(func() error {
		_, err := tr.try("backup", "restore", "DB-kept", "DB.t", "--at", "latest", "--to", "shop", "--as", "DB_my.dry", "--dry-run")
		return err
	})
	now := func() string {
		return tr.source("SELECT DATE_FORMAT(NOW(6) + INTERVAL 1000 MICROSECOND, '%Y-%m-%dT%T.%fZ') AS at, SLEEP(0.01)")[0]["at"]
	}
	earlier := now()
	tr.exec("ALTER TABLE t RENAME COLUMN v TO w", "UPDATE t SET w = 'new' WHERE id < 9", "DELETE FROM t WHERE id > 40")
	want, at := tr.source("SELECT * FROM DB.t"), now()
	tr.exec("DELETE FROM t")
	restore := func(store, name string, more ...string) error {
		_, err := tr.try(append([]string{"backup", "restore", "DB-kept", "DB.t", "--at", at[:23] + "Z", "--to", store, "--as", name}, more...)...)
		return err
	}
	for store, to := range map[string]*target{"warehouse": toPostgres, "shop": toMySQL, "redis": toHash} {
		name := tr.space(to) + ".rescued"
		require.NoError(t, restore(store, name))
		tr.awaitRows(to, "rescued", want)
		require.ErrorContains(t, restore(store, name), "--force")
		require.NoError(t, restore(store, name, "--force"))
	}
	tr.in(toPostgres, "DELETE FROM COPY.rescued")
	at = earlier // It had another schema then.
	require.NoError(t, restore("warehouse", "DB_pg.rescued", "--force"))
	tr.awaitQuery(toPostgres, "SELECT count(v) AS old, count(w) AS kept FROM COPY.rescued", row{"old": "50", "kept": "0"})
	require.ErrorContains(t, restore("warehouse", "DB_pg.t", "--force"), "is job "+tr.db+"-pg's copy")
}

func TestAHistoryTakesARetriedDeadLetter(t *testing.T) {
	t.Parallel()
	to := toPostgres.with("log", "mode: history, dead_letters: true")
	tr := newTrial(t, []*target{to}, "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (1, 'first')").startInTurn()
	const changes = "SELECT string_agg(v, ' ' ORDER BY _tailrace_version) AS log FROM COPY.t"
	tr.awaitQuery(to, changes, row{"log": "first"})
	tr.exec(`UPDATE t SET v = 'a\0b'`, "UPDATE t SET v = 'last'")
	tr.awaitQuery(to, changes, row{"log": "first last"})
	to.keys += ", nul: replace"
	require.NoError(t, tr.process.Configure(tr.config()))
	require.NoError(t, tr.process.Signal(syscall.SIGHUP))
	require.NoError(t, tr.process.AwaitLog(tr.ctx, "the new config is in force"))
	tr.in(to, "ALTER TABLE COPY.t ADD CONSTRAINT away CHECK (v <> 'a␀b')") // The letter is given again at each try.
	tr.command("dead", "retry", "DB-log")
	tr.awaitTrouble(to, "t", "check constraint")
	tr.in(to, "ALTER TABLE COPY.t DROP CONSTRAINT away")
	tr.exec("UPDATE t SET v = 'later'")
	tr.awaitQuery(to, changes, row{"log": "first a␀b last later"})
}

func TestAReloadGoesPastARefusedChangeThatWasTakenBack(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, []*target{toPostgres}, "CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(6,2))", "INSERT INTO t VALUES (1, 1.25)").start()
	tr.awaitEqual("t")
	tr.exec("ALTER TABLE t MODIFY v DOUBLE", "INSERT INTO t VALUES (2, 0.5)")
	tr.awaitTrouble(toPostgres, "t", "column v is now double")
	tr.exec("ALTER TABLE t MODIFY v DECIMAL(6,2)", "INSERT INTO t VALUES (3, 0.75)")
	tr.command("tail", "DB.t", "--from", "start", "--row", "3", "--limit", "1")
	tr.command("reload", "DB-pg")
	tr.awaitEqual("t")
}

func TestANewGenerationMayBeginWithATruncationThoughAChangeWasRefused(t *testing.T) {
	t.Parallel()
	log := toPostgres.with("log", "mode: history")
	tr := newTrial(t, []*target{toPostgres, log}, "CREATE TABLE t (id INT PRIMARY KEY, v DECIMAL(6,2))", "INSERT INTO t VALUES (1, 1.25)").start()
	const ops = "SELECT string_agg(DISTINCT _tailrace_op, ' ') AS ops FROM COPY.t WHERE _tailrace_op IN ('snapshot', 'truncate', 'insert')"
	tr.awaitRows(toPostgres, "t", tr.source("SELECT * FROM DB.t"))
	tr.awaitQuery(log, ops, row{"ops": "snapshot"})
	tr.exec("ALTER TABLE t MODIFY v DOUBLE")
	for _, to := range tr.targets {
		tr.awaitTrouble(to, "t", "column v is now double")
	}
	tr.exec("ALTER TABLE t MODIFY v DECIMAL(6,2)", "INSERT INTO t VALUES (2, 0.5)")
	tr.command("tail", "DB.t", "--from", "start", "--row", "2", "--limit", "1")
	for _, to := range tr.targets {
		tr.command("rewind", "DB-"+to.name, "--to", "latest")
	}
	tr.exec("TRUNCATE t")
	tr.awaitRows(toPostgres, "t", nil)
	tr.awaitQuery(log, ops, row{"ops": "snapshot truncate"})
	tr.exec("INSERT INTO t VALUES (3, 0.75)")
	tr.awaitRows(toPostgres, "t", tr.source("SELECT * FROM DB.t"))
	tr.awaitQuery(log, ops, row{"ops": "insert snapshot truncate"})
}
