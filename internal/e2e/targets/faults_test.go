//go:build servers

package targets

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed"
)

// A storm is a table that is changed in every way, and one that only grows, by which a repeat shows.
type storm struct {
	*trial
	random  *rand.Rand
	logged  int
	workers []*testbed.Tailrace
}

var logs = []*target{
	toPostgres.with("pglog", "mode: history"), toMySQL.with("mylog", "mode: history"),
	toParquet.with("clock", "partition: {by: clock, every: hour}, roll_size: 8KiB"), toCSV.with("bycsv", "partition: {column: id}"), toParquet.with("flat", "partition: none"),
}

func newStorm(t *testing.T, targets []*target) *storm {
	s := &storm{random: rand.New(rand.NewPCG(*seed, 0)), trial: newTrial(t, targets,
		"CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, note VARCHAR(20), price DECIMAL(8,2))", "INSERT INTO t SELECT n, n, -n, 'old', n / 4 FROM "+numbers(60),
		"CREATE TABLE log (seq INT PRIMARY KEY, id INT)")}
	s.start("bridge")
	return s
}

func (s *storm) join(flags ...string) *testbed.Tailrace {
	worker := s.newProcess()
	require.NoError(s, worker.Start(s.ctx, append([]string{"replayer"}, flags...)...))
	s.workers = append(s.workers, worker)
	return worker
}

func (s *storm) write() {
	statements := []string{fmt.Sprintf("INSERT INTO log SELECT %d + n, n %% 7 FROM %s", s.logged, numbers(200))}
	for range 30 {
		id := s.random.IntN(80)
		statements = append(statements, []string{
			fmt.Sprintf("REPLACE INTO t (id, a, b) VALUES (%d, %d, %d)", id, s.random.IntN(99), s.random.IntN(99)),
			fmt.Sprintf("UPDATE t SET a = a + 1 WHERE id %% 10 = %d", id%10),
			fmt.Sprintf("UPDATE IGNORE t SET id = %d WHERE id = %d", s.random.IntN(80), id),
			fmt.Sprintf("DELETE FROM t WHERE id = %d", id),
		}[s.random.IntN(4)])
	}
	s.logged += 200
	s.exec(statements...)
}

// begin returns once every job has the existing rows, so that all of the log comes as inserts.
func (s *storm) begin() {
	s.await(func() error {
		out, err := s.try("status")
		if running := strings.Count(out, " running "); err != nil || running < 1+2*len(s.targets) || strings.Contains(out, "snapshot") {
			return fmt.Errorf("%s (%w)", out, err)
		}
		return nil
	})
}

func (s *storm) assertEachChangeOnce() {
	s.Helper()
	const counts = "SELECT count(*) AS n, count(DISTINCT seq) AS seqs FROM %s WHERE _tailrace_op IN ('insert', 'snapshot')"
	want := row{"n": fmt.Sprint(s.logged), "seqs": fmt.Sprint(s.logged)}
	for _, to := range s.targets {
		switch {
		case strings.Contains(to.keys, "history"):
			s.awaitQuery(to, fmt.Sprintf(counts, "COPY.log"), want)
			continue
		case to.files != "":
			s.await(func() error {
				have, err := inDuckDB(s.trial, s.space(to), "log", "", fmt.Sprintf(counts, "changes"))
				if err != nil {
					return err
				}
				return same(to.name, []row{want}, have)
			})
		default:
			s.awaitRows(to, "log", s.source("SELECT * FROM DB.log"))
		}
		s.awaitRows(to, "t", s.source("SELECT * FROM DB.t"))
	}
}

func TestCopiesEndEqualThroughKillsRebalancesAndSchemaChanges(t *testing.T) {
	s := newStorm(t, append(slices.Clip(logs), toPostgres, toMySQL, toMariaDB, toHash, toJSON, toParquet))
	s.join("--instance", "0")
	s.join("--instance", "1")
	s.begin()
	for i, change := range []string{
		"ALTER TABLE t ADD c INT DEFAULT 5, ADD d VARCHAR(9) DEFAULT 'it''s'",
		"ALTER TABLE t RENAME COLUMN note TO remark, MODIFY a BIGINT",
		"ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a",
		"TRUNCATE t",
		"ALTER TABLE t DROP c, MODIFY price DECIMAL(12,2) FIRST",
		"ALTER TABLE t ADD c INT, MODIFY remark VARCHAR(200)",
		"ALTER TABLE t DROP d, ADD d VARCHAR(9) DEFAULT 'new'",
	} {
		s.write()
		before := s.applied(s.workers[i%2])
		s.exec(change)
		s.write()
		s.await(func() error { // It is then somewhere in the middle of its work.
			if s.applied(s.workers[i%2]) == before {
				return fmt.Errorf("worker %d has applied nothing more", i%2)
			}
			return nil
		})
		s.workers[i%2].Kill()
		s.write()
		require.NoError(t, s.workers[i%2].Start(s.ctx, "replayer", "--instance", fmt.Sprint(i%2)))
		switch i {
		case 1:
			s.join()
		case 4:
			require.NoError(t, s.workers[2].Signal(syscall.SIGTERM))
		}
	}
	s.assertEachChangeOnce()
}

func (s *storm) applied(worker *testbed.Tailrace) string {
	return s.counted(worker, "tailrace_replayer_rows_total")
}

// counted returns a metric's lines that are not zero.
func (tr *trial) counted(worker *testbed.Tailrace, metric string) (lines string) {
	metrics, err := worker.Get(tr.ctx, "/metrics")
	require.NoError(tr, err)
	for line := range strings.Lines(string(metrics)) {
		if strings.HasPrefix(line, metric) && !strings.HasSuffix(line, " 0\n") {
			lines += line
		}
	}
	return lines
}

func TestARoundThatWasCutShortIsFinishedAndLeavesNoDraft(t *testing.T) {
	t.Parallel()
	to := toParquet.with("parquet", "partition: {column: id}")
	tr := newTrial(t, []*target{to}, "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t SELECT n FROM "+numbers(600)).start("bridge")
	glob := func(pattern string) []string {
		found, err := filepath.Glob(filepath.Join(tr.lake, pattern))
		require.NoError(t, err)
		return found
	}
	worker := tr.newProcess()
	require.NoError(t, worker.Start(tr.ctx, "replayer", "--instance", "0"))
	for len(glob("*/t/by_id=*/part-*")) < 20 || len(glob(".*/*")) == 0 { // It is stopped while it has a file open.
		require.NoError(t, worker.Signal(syscall.SIGCONT))
		require.Less(t, len(glob("*/t/by_id=*/part-*")), 600, "it was never seen with one")
		require.NoError(t, errorOr(worker, worker.Signal(syscall.SIGSTOP)))
	}
	worker.Kill()
	require.NoError(t, worker.Start(tr.ctx, "replayer", "--instance", "0"))
	tr.awaitEqual("t")
	all, err := inDuckDB(tr, tr.space(to), "t", "", "SELECT count(*) AS n FROM changes WHERE id IS NOT NULL")
	require.NoError(t, err)
	assert.Equal(t, []row{{"n": "600"}}, all)
	tr.await(func() error {
		for _, draft := range glob(".*/*") {
			if content, _ := os.ReadFile(draft); !strings.HasPrefix(string(content), "{") && len(content) > 0 {
				return fmt.Errorf("%s is left", draft)
			}
		}
		return nil
	})
}

func TestALostCopyIsFilledAgain(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, []*target{toPostgres, toMySQL, toHash}, "CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t SELECT n, n FROM "+numbers(20)).start()
	tr.awaitEqual("t")
	for i, statement := range []string{"ALTER TABLE COPY.t DROP COLUMN v", "DROP TABLE COPY.t", "DROP TABLE COPY.t, COPY._tailrace_offsets, COPY._tailrace_tables"} {
		tr.command("verify", "DB-hash") // Kafka has its offsets by then.
		tr.in(toPostgres, statement)
		tr.in(toMySQL, statement)
		keys := redis.Client.Keys(tr.ctx, tr.expand("tailrace:{rows:DB_*")).Val()
		require.NoError(t, redis.Client.Del(tr.ctx, keys...).Err())
		tr.awaitRows(toHash, "t", tr.source("SELECT * FROM DB.t"))
		tr.exec(fmt.Sprintf("UPDATE t SET v = -v WHERE id <= %d", 10+i))
		tr.awaitEqual("t")
	}
}

func TestVerifyAndReloadMendACopy(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, []*target{toPostgres, toMariaDB, toHash, toJSON},
		"CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9))", "INSERT INTO t SELECT n, 'x' FROM "+numbers(300)).start()
	tr.awaitEqual("t")
	tr.exec("SET sql_log_bin = 0", "DELETE FROM t WHERE id = 1", "UPDATE t SET v = NULL WHERE id = 2", "INSERT INTO t VALUES (1000, 'new')")
	for _, to := range tr.targets {
		out, err := tr.try("verify", "DB-"+to.name)
		require.ErrorContains(t, err, "--repair")
		assert.Regexp(t, `extra +1\b.*\n.*changed +2 +v\n.*missing +1000\b`, out)
		tr.command("verify", "DB-"+to.name, "--repair")
	}
	tr.awaitEqual("t")

	tr.exec("SET sql_log_bin = 0", "DELETE FROM t WHERE id < 9")
	tr.command("reload", "DB-pg")
	tr.awaitRows(toPostgres, "t", tr.source("SELECT * FROM DB.t"))
	tr.command("snapshot", "DB.t")
	tr.awaitEqual("t")

	kept := tr.source("SELECT * FROM DB.t")
	tr.exec("SET sql_log_bin = 0", "DELETE FROM t")
	tr.command("snapshot", "DB.t")
	for _, to := range tr.targets {
		tr.awaitTrouble(to, "t", "a reload has yet to remove stale rows")
		tr.awaitRows(to, "t", kept)
	}
	tr.command("reload", "DB-hash", "--force")
	tr.awaitRows(toHash, "t", nil)
}

func TestARewindIntoASnapshotRemovesNoRows(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, []*target{toPostgres, toHash}, "CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t SELECT n, 0 FROM "+numbers(300)).start()
	tr.awaitEqual("t")
	for _, to := range tr.targets {
		tr.command("pause", "DB-"+to.name)
	}
	scans := func() int {
		return strings.Count(tr.command("tail", "DB.t", "--from", "start", "--until", "end", "--row", "1", "--json"), `"row":"1"`)
	}
	earlier := scans()
	tr.command("snapshot", "DB.t", "--rate", "1", "--detach")
	tr.await(func() error {
		if scans() == earlier {
			return errors.New("the first row has yet to be scanned again")
		}
		return nil
	})
	for _, to := range tr.targets {
		tr.command("rewind", "DB-"+to.name, "--to", "latest")
		tr.command("resume", "DB-"+to.name)
	}
	tr.command("snapshot", "DB.t", "--rate", "100000")
	tr.exec("UPDATE t SET v = 1 WHERE id > 250") // These follow its end on every partition.
	tr.awaitEqual("t")
}

// Its first generation has the same number, and the offsets begin again.
func TestAJobOnANewKafkaDoesNotGoByItsOldOffsets(t *testing.T) {
	t.Parallel()
	rename := `rename: {DB.t: DB_pg.other}`
	tr := newTrial(t, []*target{toPostgres.with("pg", rename), toHash, toParquet}, "CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t SELECT n, 0 FROM "+numbers(300)).start()
	awaitEqual := func() {
		for to, table := range map[*target]string{toPostgres: "other", toHash: "t", toParquet: "t"} {
			tr.awaitRows(to, table, tr.source("SELECT * FROM DB.t"))
		}
	}
	awaitEqual()
	require.NoError(t, tr.process.Signal(syscall.SIGTERM))
	_, err := tr.process.Wait(tr.ctx)
	require.NoError(t, err)
	tr.exec("UPDATE t SET v = 1", "DELETE FROM t WHERE id > 290")
	require.NoError(t, tr.process.Configure(strings.NewReplacer("prefix: ", "prefix: new", "{topic: ", "{topic: new").Replace(tr.config())))
	require.NoError(t, tr.process.Start(tr.ctx))
	awaitEqual()
}
