//go:build servers

package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	native "github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

func (p *pipeline) admin() *kadm.Client {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(strings.Split(p.brokers, ",")...))
	require.NoError(p, err)
	p.Cleanup(admin.Close)
	return admin
}

func int64Bytes(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

func TestEveryKindOfWriteArrivesAsHBaseLoggedIt(t *testing.T) {
	t.Parallel()
	p := startPipeline(t, testbed.Table{Name: "kinds", Families: []string{"d", "e"}, LocalFamilies: []string{"local"}}, "")
	steps := []struct {
		write testbed.Write
		want  string
	}{
		{op("put", "own-timestamp", cell("d:q", 5, "v")), "own-timestamp put d:q@5=v"},
		{op("put", "empty", cell("d:", 1, "")), "empty put d:@1="},
		{op("put", "scopes", cell("d:q", 1, "shipped"), cell("local:q", 1, "kept")), "scopes put d:q@1=shipped"},
		{op("delete_version", "r", cell("d:q", 7, "")), "r delete_version d:q@7="},
		{op("delete_column", "r", cell("d:q", 8, "")), "r delete_column d:q@8="},
		{op("delete_family_version", "r", cell("d:", 9, "")), "r delete_family_version d:@9="},
		{op("delete_family", "r", cell("e:", 10, "")), "r delete_family e:@10="},
		{op("delete_row", "r"), "r delete_family d:@now= delete_family e:@now="},

		// HBase hides this put. The stream gives both, in order, for consumers to judge.
		{op("delete_column", "tie", cell("d:q", 20, "")), "tie delete_column d:q@20="},
		{op("put", "tie", cell("d:q", 20, "hidden")), "tie put d:q@20=hidden"},

		{op("put", "twice", cell("d:q", 30, "loses")), "twice put d:q@30=loses"},
		{op("put", "twice", cell("d:q", 30, "wins")), "twice put d:q@30=wins"},

		{op("put", "versions", cell("d:q", 41, "older")), "versions put d:q@41=older"},
		{op("put", "versions", cell("d:q", 42, "newest")), "versions put d:q@42=newest"},
		{op("delete_version", "versions", cell("d:q", 0, "")), "versions delete_version d:q@42="},

		{op("increment", "count", cell("d:n", 0, int64Bytes(2))), `count put d:n@now=\x00\x00\x00\x00\x00\x00\x00\x02`},
		{op("increment", "count", cell("d:n", 0, int64Bytes(3))), `count put d:n@now=\x00\x00\x00\x00\x00\x00\x00\x05`},
		{op("append", "text", cell("d:s", 0, "ab")), "text put d:s@now=ab"},
		{op("append", "text", cell("d:s", 0, "cd")), "text put d:s@now=abcd"},
	}
	var want []string
	for _, step := range steps {
		p.write(step.write)
		want = append(want, step.want)
	}
	seen := p.changes(len(steps))
	assert.Equal(t, want, describeAll(seen))
	for _, s := range seen {
		assert.Equal(t, "FORM_DELTA", s.Form)
		assert.Equal(t, s.Row, s.Key)
		assert.WithinDuration(t, time.Now(), time.UnixMicro(s.CommitMicros), 4*time.Minute)
	}
	p.awaitMetric(fmt.Sprintf(`tailrace_bridge_changes_total{table="kinds"} %d`, len(steps)))
}

// HBase writes each marker under the name of a random region of the server, whoever ships its table.
func TestReplicationMarkersMakeNoTopicsOrRecords(t *testing.T) {
	t.Parallel()
	require.NoError(t, hbase.CreateTable(t.Context(), testbed.Table{Name: "unshipped", Families: []string{"d"}, Splits: [][]byte{{1}, {2}, {3}}}))
	p := startPipeline(t, testbed.Table{Name: "marked"}, "topics: {prefix: marked}")
	p.topic = "marked-marked-v1"
	for i := range 10 {
		p.write(put(fmt.Sprint(i), "v"))
		p.changes(i + 1)
	}
	topics, err := p.admin().ListTopics(p.ctx)
	require.NoError(t, err)
	assert.Equal(t, []string{p.topic}, slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, "marked-") }))
}

func TestOneEntryGivesAChangeForEachRow(t *testing.T) {
	t.Parallel()
	p := startPipeline(t, testbed.Table{Name: "entry"}, "")
	p.write(put("c", "1"), put("a", "2"), put("b", "3"), put("a", "4"))
	seen := p.changes(3)
	assert.Equal(t, []string{"a put d:q@now=2 put d:q@now=4", "b put d:q@now=3", "c put d:q@now=1"}, describeAll(seen))
	assert.Equal(t, seen[0].Sequence, seen[2].Sequence)
}

func TestTailShowsANamespacedTableWithBinaryKeysTypesAndTags(t *testing.T) {
	t.Parallel()
	p := startPipeline(t, testbed.Table{Name: "chat:messages"}, `tables: {"chat:messages": {columns: {"d:from": string, "d:size": int64}}}`)
	require.Equal(t, "tailrace-chat--messages-v1", p.topic)
	write := op("put", "\x00\xffu\\1", cell("d:from", 1, "あ"), cell("d:raw\n", 1, "\x80"), cell("d:size", 1, int64Bytes(1<<40)))
	write.TTLMillis = 1 << 48
	p.write(write, put("other", "v"))
	require.Equal(t, []byte("\x00\xffu\\1"), p.changes(2)[0].Key)

	lines := p.tail("--until", "end", "--row", `\x00\xFFu\x5C1`)
	require.Len(t, lines, 1)
	assert.Equal(t, "chat:messages", lines[0].Table)
	assert.Equal(t, `\x00\xFFu\x5C1`, lines[0].Row)
	var cells []string
	for _, c := range lines[0].Cells {
		cells = append(cells, fmt.Sprint(c.Qualifier, " ", string(c.Value), " ", c.Tags))
	}
	const ttl = ` [{8 \x00\x01\x00\x00\x00\x00\x00\x00}]`
	assert.Equal(t, []string{`from "あ"` + ttl, `raw\x0A "\\x80"` + ttl, "size 1099511627776" + ttl}, cells)
}

func TestTablesWithAlikeNamesGetTopicsOfTheirOwn(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "a:b"})
	names := []string{"a:b", "a.b", "a-b", "a--b"}
	for _, name := range names[1:] {
		require.NoError(t, hbase.CreateTable(p.ctx, testbed.Table{Name: name, Families: []string{"d"}}))
		p.peer.Tables[name] = []string{}
	}
	p.startBridge("")
	p.addPeer(p.peer)
	for _, name := range names {
		p.table, p.topic = name, record.Topic("tailrace", name, "v1")
		p.write(put("r", name))
		assert.Equal(t, []string{"r put d:q@now=" + name}, describeAll(p.changes(1)))
	}
}

func TestANineMegabyteCellPassesThroughAOneMegabyteTopic(t *testing.T) {
	t.Parallel()
	p := startPipeline(t, testbed.Table{Name: "large"}, "topics: {partitions: 1, config: {max.message.bytes: 1000000}}")
	value := make([]byte, 9_000_000)
	rand.NewChaCha8([32]byte{}).Read(value)
	p.write(put("before", "v"))
	p.write(put("large", string(value)))
	p.write(put("later", "v"))

	seen := p.changes(3)
	assert.Equal(t, 10, seen[1].Parts)
	assert.True(t, bytes.Equal(value, seen[1].Cells[0].Value), "Java's copy differs")
	messages := p.read()
	require.Len(t, messages, 3)
	assert.True(t, bytes.Equal(value, messages[1].Cells[0].Value), "the Reader's copy differs")
	p.awaitMetric(`tailrace_bridge_split_changes_total{table="large"} 1`)
}

func TestJavaPutsEachKeyOnTheSamePartition(t *testing.T) {
	t.Parallel()
	const partitions = 7
	p := startPipeline(t, testbed.Table{Name: "placed"}, fmt.Sprintf("topics: {partitions: %d, retention: 2d}", partitions))
	random := rand.NewChaCha8([32]byte{1})
	var writes []testbed.Write
	for i := range 500 {
		key := make([]byte, 4+i%40)
		random.Read(key)
		writes = append(writes, put(string(key), "v"))
	}
	p.write(writes...)
	var keys [][]byte
	var ours []int32
	for _, s := range p.changes(len(writes)) {
		keys, ours = append(keys, s.Key), append(ours, s.Partition)
	}
	_, err := p.admin().CreateTopic(p.ctx, partitions, 1, nil, "placed-by-java")
	require.NoError(t, err)
	theirs, err := hbase.ProduceKeys(p.ctx, p.brokers, "placed-by-java", keys)
	require.NoError(t, err)
	assert.Equal(t, theirs, ours)

	report, err := p.bridge.Output(p.ctx, "check")
	assert.Contains(t, report, "topic tailrace-placed-v1: partitions 7, replicas 1, retention 2d", err)
}

func TestClusterIDsAreCarriedAndStopALoop(t *testing.T) {
	t.Parallel()
	p := startPipeline(t, testbed.Table{Name: "looped"}, "")
	elsewhere := []byte("0123456789abcdef")
	replayed := put("replayed", "v")
	replayed.ClusterIDs = [][]byte{elsewhere}
	p.write(replayed)
	p.changes(1)
	origin := p.read()[0].Hbase
	assert.Equal(t, [][]byte{elsewhere}, origin.EarlierClusterIds)

	// Written back as a replayer would, it must not come round again.
	replayed.ClusterIDs = native.ClusterIDs(origin)
	p.write(replayed)
	p.write(put("sentinel", "v"))
	assert.Equal(t, []string{"replayed put d:q@now=v", "sentinel put d:q@now=v"}, describeAll(p.changes(2)))
}

func TestABulkLoadIsANoticeOnEveryPartition(t *testing.T) {
	t.Parallel()
	p := startPipeline(t, testbed.Table{Name: "loaded"}, "topics: {partitions: 3}")
	require.NoError(t, hbase.BulkLoad(p.ctx, p.table, "d", []byte("r"), t.TempDir()))
	var partitions []int32
	for _, s := range p.changes(3) {
		assert.Equal(t, "FORM_NOTICE", s.Form)
		partitions = append(partitions, s.Partition)
	}
	assert.ElementsMatch(t, []int32{0, 1, 2}, partitions)

	lines := p.tail("--until", "end")
	require.Len(t, lines, 1)
	assert.Equal(t, "bulk_load", lines[0].Notice)
	require.Len(t, lines[0].Files, 1)
	assert.Regexp(t, `^d/\w+`, lines[0].Files[0])
	p.awaitMetric(`tailrace_bridge_bulk_loads_total{table="loaded"} 1`)
}

func TestADroppedTablesQueueIsPublishedWithAnAlert(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "dropped"})
	p.peer.Disabled = true
	p.addPeer(p.peer)
	p.write(put("last", "words"))
	written := time.Now()
	require.NoError(t, hbase.DropTable(p.ctx, p.table))
	p.startBridge("")
	// The endpoint asks after a table only for entries of this age.
	time.Sleep(time.Until(written.Add(5*time.Second + 100*time.Millisecond)))
	require.NoError(t, hbase.EnablePeer(p.ctx, p.peer.ID))

	seen := p.changes(1)
	assert.Equal(t, []string{"last put d:q@now=words"}, describeAll(seen))
	assert.Greater(t, seen[0].PublishedMillis-seen[0].CommitMicros/1000, int64(5000), "Kafka's timestamp is the time of publishing")
	p.awaitServerLog("table dropped no longer exists")
	p.awaitMetric(`tailrace_bridge_dropped_table_changes_total{table="dropped"} 1`)
}
