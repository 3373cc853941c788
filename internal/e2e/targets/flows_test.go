//go:build servers

package targets

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
)

const maskKey = "a-key-for-these-tests"

func hashed(rows []row, column string) []row {
	for _, r := range rows {
		mac := hmac.New(sha256.New, []byte(maskKey))
		if _, has := r[column]; has {
			mac.Write([]byte(r[column]))
			r[column] = hex.EncodeToString(mac.Sum(nil))
		}
	}
	return rows
}

// records returns all that the topics with a word in their names hold.
func (tr *trial) records(word string, isolation kgo.IsolationLevel) (records []*kgo.Record) {
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addresses...), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords())
	require.NoError(tr, err)
	defer client.Close()
	ends, err := kadm.NewClient(client).ListCommittedOffsets(tr.ctx)
	require.NoError(tr, err)
	maps.DeleteFunc(ends, func(topic string, of map[int32]kadm.ListedOffset) bool {
		maps.DeleteFunc(of, func(_ int32, end kadm.ListedOffset) bool { return end.Offset <= 0 })
		return len(of) == 0 || !strings.Contains(topic, tr.expand(word))
	})
	client.AddConsumeTopics(slices.Collect(maps.Keys(ends))...)
	for len(ends) > 0 {
		fetches := client.PollFetches(tr.ctx)
		require.NoError(tr, fetches.Err())
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
			if r.Offset+1 >= ends[r.Topic][r.Partition].Offset {
				if delete(ends[r.Topic], r.Partition); len(ends[r.Topic]) == 0 {
					delete(ends, r.Topic)
				}
			}
		}
	}
	return records
}

// assertUnbroken requires that each change to a flow's row starts from the last, which a lost or repeated one would not. It returns how many there are.
func (tr *trial) assertUnbroken(flow string) (changes int) {
	last, placer := map[string]*pb.Record{}, kgo.StickyKeyPartitioner(nil).ForTopic("")
	values := func(cells []*pb.Cell) (text string) {
		for _, c := range cells {
			if string(c.Qualifier) == "qty" || string(c.Qualifier) == "customer_city" {
				text += fmt.Sprintf("%t %q ", c.Null, c.Value)
			}
		}
		return text
	}
	for _, kr := range tr.records("DB-"+flow+"-v1", kgo.ReadCommitted()) {
		r := new(pb.Record)
		require.NoError(tr, proto.Unmarshal(kr.Value, r))
		if r.Notice.GetTruncate() != nil {
			maps.DeleteFunc(last, func(key string, old *pb.Record) bool {
				return placer.Partition(&kgo.Record{Key: []byte(key)}, 3) == int(kr.Partition) && old.Mysql.Shard == r.Mysql.Shard
			})
		}
		if r.Form != pb.Form_FORM_IMAGE {
			continue
		}
		require.Equal(tr, placer.Partition(kr, 3), int(kr.Partition))
		old := last[string(r.Row)]
		require.Greater(tr, r.Version, old.GetVersion())
		if last[string(r.Row)] = r; r.SnapshotId == "" {
			require.Equal(tr, values(old.GetCells()), values(r.Before), "%v follows %v", r, old)
			changes++
		}
	}
	return changes
}

func (tr *trial) awaitStatus(job, want string) {
	tr.Helper()
	tr.await(func() error {
		if out, err := tr.try("status", job); !strings.Contains(out, want) {
			return fmt.Errorf("no %q in: %s (%w)", want, out, err)
		}
		return nil
	})
}

const mills = `flows:
  DB_wide:
    tables: [DB.t]
    where: row.qty > 20
    lookup: {customer: {store: shop, table: DB.customers, by: id, key: row.customer, columns: [city], miss: skip, cache: 0s}}
    mask: {email: hash}
    mask_key: ` + maskKey + `
  DB_keyed: {tables: [DB_wide], select: [qty, {value: "row.qty * 2", as: twice, type: int64}], mask: {id: hash}, mask_key: ` + maskKey + `}
  DB_both: {tables: [DB.t, DB.u], select: [qty]}
`

func TestFlowsPublishEachChangeOnceThroughKillsAndARewindBackfills(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, []*target{toPostgres, toHash, toParquet},
		"CREATE TABLE customers (id INT PRIMARY KEY, city VARCHAR(9))", "INSERT INTO customers VALUES (0, 'Oslo'), (1, 'Rome'), (2, NULL)",
		"CREATE TABLE t (id INT PRIMARY KEY, customer INT, email VARCHAR(30), qty INT)", "INSERT INTO t SELECT n, n % 4, CONCAT(n, '@private.example'), n FROM "+numbers(60),
		"CREATE TABLE u (id INT PRIMARY KEY, qty INT)", "INSERT INTO u SELECT n, -n FROM "+numbers(20))
	tr.tables, tr.reads, tr.more = "{DB.t: {store: shop}, DB.u: {store: shop}}", "DB_wide, DB_keyed, DB_both", mills
	tr.start("bridge", "replayer")
	workers := []*testbed.Tailrace{tr.newProcess(), tr.newProcess()}
	start := func(i int) { require.NoError(t, workers[i].Start(tr.ctx, "flows", "--instance", fmt.Sprint(i))) }
	start(0)
	start(1)
	awaitCopies := func(least int, cities string) {
		t.Helper()
		wide := fmt.Sprintf(" FROM DB.t JOIN DB.customers c ON c.id = customer WHERE qty > %d", least)
		for _, to := range tr.targets {
			tr.awaitRows(to, tr.expand("DB_wide"), hashed(tr.source("SELECT t.*, "+cities+" AS customer_city"+wide), "email"))
			tr.awaitRows(to, tr.expand("DB_keyed"), hashed(tr.source("SELECT t.id, qty, 2 * qty AS twice"+wide), "id"))
			tr.awaitRows(to, tr.expand("DB_both"), tr.source("SELECT id, qty FROM DB.t UNION ALL SELECT id, qty FROM DB.u"))
		}
	}
	awaitCopies(20, "city")
	tr.await(func() error { return tr.process.Begun(tr.ctx) })

	random := rand.New(rand.NewPCG(*seed, 1))
	write := func() {
		var statements []string
		for range 40 {
			id := random.IntN(80)
			statements = append(statements, []string{
				fmt.Sprintf("REPLACE INTO t (id, customer, email, qty) VALUES (%d, %d, 'x@private.example', %d)", id, random.IntN(4), random.IntN(60)),
				fmt.Sprintf("UPDATE t SET qty = (qty + 17) %% 60, customer = (customer + 1) %% 4 WHERE id %% 5 = %d", id%5),
				fmt.Sprintf("UPDATE IGNORE t SET id = %d WHERE id = %d", random.IntN(80), id),
				fmt.Sprintf("DELETE FROM t WHERE id = %d", id),
				fmt.Sprintf("REPLACE INTO u VALUES (%d, %d)", id, random.IntN(60)),
			}[random.IntN(5)])
		}
		tr.exec(statements...)
	}
	for i, change := range []string{"DO 0", "TRUNCATE t", "ALTER TABLE t ADD size INT DEFAULT 5", "ALTER TABLE t RENAME COLUMN size TO weight"} {
		write()
		before := tr.counted(workers[i%2], "tailrace_flow_changes_total")
		tr.exec(change)
		write()
		tr.await(func() error { // It is then somewhere in the middle of its work.
			if tr.counted(workers[i%2], "tailrace_flow_changes_total") == before {
				write()
				return errors.New("the worker has applied nothing more")
			}
			return nil
		})
		workers[i%2].Kill()
		start(i % 2)
	}
	awaitCopies(20, "city")

	// Old values stay those that were published when the other table has changed.
	tr.exec("UPDATE customers SET city = 'Lima'", "UPDATE t SET qty = qty + 1")
	awaitCopies(20, "city")
	for _, flow := range []string{"DB_wide", "DB_keyed", "DB_both"} {
		assert.Greater(t, tr.assertUnbroken(flow), 100)
	}
	assert.Regexp(t, `ok +job trial\d+_wide +lookup customer can read`, tr.command("check"))
	assert.Regexp(t, `in .*@private.example.*\n +out .*email="[0-9a-f]{64}"`, tr.command("flow", "try", "DB_wide", "--limit", "40"))

	for i, worker := range workers {
		worker.Kill()
		require.NoError(t, worker.Configure(strings.NewReplacer("qty > 20", "qty > 40", "cache: 0s", "cache: 1h").Replace(tr.config())))
		start(i)
	}
	tr.awaitStatus("DB_wide", "tailrace reload")
	tr.command("rewind", "DB_wide", "--to", "earliest")
	awaitCopies(40, "city")
	tr.exec("UPDATE customers SET city = 'Bern'") // The caches have not run out.
	tr.command("snapshot", "DB_wide")
	awaitCopies(40, "'Bern'")

	for _, kr := range tr.records("DB_", kgo.ReadUncommitted()) {
		require.NotContains(t, fmt.Sprintf("%s %s", kr.Key, kr.Value), "private", kr.Topic)
	}
}

func TestALookupThatIsAwayHoldsAFlowBackAndMaskedValuesGetNowhere(t *testing.T) {
	t.Parallel()
	cities, err := bed.StartRedis(t.Context(), testbed.RedisOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { cities.Kill() })
	tr := newTrial(t, []*target{toPostgres}, "CREATE TABLE t (email VARCHAR(30) PRIMARY KEY, pin VARCHAR(30), qty INT)")
	tr.reads, tr.more = "DB_safe", `flows:
  DB_safe:
    tables: [DB.t]
    dead_letters: true
    where: int(row.pin) > 0
    lookup: {c: {store: redis, table: "city:", key: row.email, columns: [city]}}
    mask: {email: hash, pin: drop}
    mask_key: `+maskKey
	tr.process = tr.newProcess()
	require.NoError(t, tr.process.Configure(strings.Replace(tr.config(), redis.URL(), cities.URL(), 1)))
	require.NoError(t, tr.process.Start(tr.ctx))
	require.NoError(t, cities.Client.HSet(tr.ctx, "city:1@private", "city", "Oslo").Err())
	tr.exec("INSERT INTO t VALUES ('1@private', '7', 1), ('bad@private', 'private', 2)")
	want := hashed([]row{{"email": "1@private", "qty": "1", "c_city": "Oslo"}}, "email")
	tr.awaitRows(toPostgres, tr.expand("DB_safe"), want)

	cities.Kill()
	tr.exec("INSERT INTO t SELECT CONCAT(n, 'b@private'), '7', n FROM " + numbers(50))
	tr.awaitStatus("DB_safe", "lookup c:")
	assert.Contains(t, tr.command("status", "DB_safe"), "failing")
	tr.awaitRows(toPostgres, tr.expand("DB_safe"), want)
	require.NoError(t, cities.Start(tr.ctx))
	tr.awaitRows(toPostgres, tr.expand("DB_safe"), append(want, hashed(tr.source("SELECT email, qty FROM DB.t WHERE email LIKE '%b@%'"), "email")...))

	letters := tr.command("dead", "list", "DB_safe")
	at := regexp.MustCompile(`partition (\d+), offset (\d+)`).FindStringSubmatch(letters)
	require.NotNil(t, at, letters)
	out, err := tr.try("flow", "try", "DB_safe", "--at", at[1]+":"+at[2])
	require.ErrorContains(t, err, "fails on 1 of these 1")
	assert.Regexp(t, "fails: row bad@private: `where`", out)

	seen := letters + tr.command("status") + string(tr.process.Log())
	for _, kr := range slices.Concat(tr.records("DB_safe", kgo.ReadUncommitted()), tr.records("DB.control", kgo.ReadUncommitted())) {
		seen += fmt.Sprintf("%s %s %s\n", kr.Key, kr.Value, kr.Headers)
	}
	assert.Contains(t, seen, "`where` fails")
	assert.NotContains(t, seen, "private")
}

func TestLogLinesBecomeATableThatIsCopied(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, []*target{toPostgres})
	tr.tables, tr.reads = "{}", "DB_requests"
	const flow = "flows: {DB_requests: {lines: {topic: DB-log, within: message, columns: [path, {name: status, type: int32}%s]}, where: row.status >= 400}}"
	tr.more = fmt.Sprintf(flow, "")
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addresses...), kgo.DefaultProduceTopic(tr.expand("DB-log")), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	require.NoError(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(tr.ctx, 2, 1, nil, tr.expand("DB-log"))
	require.NoError(t, err)
	ship := func(lines ...string) {
		for _, line := range lines {
			require.NoError(t, client.ProduceSync(tr.ctx, kgo.StringRecord(fmt.Sprintf(`{"@timestamp":"2026-01-31T08:00:00.120Z","host":{"name":"web1"},"message":%q}`, line))).FirstErr())
		}
	}
	ship(`{"path":"/a","status":404}`, `{"path":"/b","status":200}`, "panic: not JSON", `{"path":"/c","status":"teapot"}`, `{"status":500}`)
	tr.start("flows")
	tr.awaitStatus("DB_requests", "dead letters")
	tr.process.Kill()

	tr.start() // The copy begins later, from a snapshot.
	ship(`{"path":"/d","status":503}`)
	tr.awaitQuery(toPostgres, tr.expand("SELECT path, status FROM COPY.DB_requests"), row{"path": "/a", "status": "404"}, row{"status": "500"}, row{"path": "/d", "status": "503"})
	assert.Regexp(t, "(?s)not a JSON object.*column status|column status.*not a JSON object", tr.command("dead", "list", "DB_requests"))
	assert.Contains(t, tr.command("tail", "DB_requests", "--until", "end", "--json"), `"time":"2026-01-31T08:00:00.120Z"`)

	tr.process.Kill()
	tr.more = fmt.Sprintf(flow, ", {name: host, from: $.host.name}")
	tr.start().command("reload", "DB_requests")
	tr.awaitQuery(toPostgres, tr.expand("SELECT count(*) AS n, count(host) AS hosts FROM COPY.DB_requests"), row{"n": "3", "hosts": "3"})
}
