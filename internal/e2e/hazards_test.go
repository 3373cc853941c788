//go:build servers

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

const onePartition = "topics: {partitions: 1}"

func anyRecords([]testbed.Seen) error { return nil }

func (p *pipeline) readRows() (rows []string) {
	for _, m := range p.read() {
		rows = append(rows, string(m.Row))
	}
	return rows
}

func TestARedeliveredBatchKeepsItsIdentity(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "redelivered"})
	r := p.interpose()
	r.losing.Store(true)
	p.startBridge(onePartition)
	p.addPeer(p.peer)
	p.write(put("a", "1"), put("b", strings.Repeat("in parts ", 200_000)))
	p.await(r.hasLost(3))
	r.losing.Store(false)
	p.write(put("c", "3"))

	p.changes(3)
	assert.GreaterOrEqual(t, len(p.awaitTopic(anyRecords)), 7)
	assert.Equal(t, []string{"a", "b", "c"}, p.readRows())
}

func TestAnOlderChangeFromAnotherWALIsNotTakenForARepeat(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "late"})
	r := p.interpose()
	p.startBridge(onePartition)
	p.addPeer(p.peer)
	p.write(put("first", "v"))
	r.hold(p.changes(1)[0].WALGroup)
	p.write(put("older", "v"))
	p.moveAway(p.region())
	p.write(put("newer", "v"))
	p.changes(2)
	r.hold("")

	assert.Equal(t, []string{"first put d:q@now=v", "older put d:q@now=v", "newer put d:q@now=v"}, describeAll(p.changes(3)))
	assert.Equal(t, []string{"first", "newer", "older"}, p.readRows())
}

// The broker refuses a batch that the bridge thought would fit. Smaller ones after it would be taken.
func TestARefusedBatchLeavesNoHole(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "shrunk"})
	r := p.interpose()
	p.peer.Config["kafka.config.compression.type"] = "none"
	p.startBridge(onePartition)
	p.addPeer(p.peer)
	p.write(put("first", "v"))
	p.changes(1)

	r.hold("*")
	admin, limit := p.admin(), "20000"
	_, err := admin.AlterTopicConfigs(p.ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: &limit}}, p.topic)
	require.NoError(t, err)
	p.await(func() error {
		configs, err := admin.DescribeTopicConfigs(p.ctx, p.topic)
		if err == nil && !slices.ContainsFunc(configs[0].Configs, func(c kadm.Config) bool { return c.MaybeValue() == limit }) {
			err = errors.New("the broker has the old limit")
		}
		return err
	})
	var writes []testbed.Write
	for i := range 12 {
		writes = append(writes, put(fmt.Sprintf("large%02d", i), strings.Repeat("x", 100_000)))
	}
	p.write(append(writes, put("small", "v"))...)
	r.hold("")

	p.changes(14)
	p.awaitServerLog("MESSAGE_TOO_LARGE")
	seen := p.awaitTopic(anyRecords)
	assert.Empty(t, orderBreaks(seen))
	p.requireEachOnce(seen)
}

func TestRowsKeepTheirOrderWhenThePeersFamiliesChange(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "mirrored", Families: []string{"d", "e"}, MirrorRow: "m"})
	r := p.interpose()
	r.losing.Store(true)
	p.startBridge(onePartition)
	p.addPeer(p.peer)
	// With its copies, the entry has the rows a, m, b, m, z, m. Without family e it has b, m, z, m.
	p.write(op("put", "a", cell("e:q", 1, "1")), op("put", "b", cell("d:q", 2, "2")), op("put", "z", cell("d:q", 3, "3")))
	p.await(r.hasLost(1))
	p.peer.Tables[p.table] = []string{"d"}
	p.reconfigure()
	r.losing.Store(false)
	p.write(put("zz", "v"))

	p.changes(6)
	seen := p.awaitTopic(anyRecords)
	assert.Equal(t, []string{"a put e:q@1=1", "b put d:q@2=2", "m put e:q@1=1 put d:q@2=2 put d:q@3=3", "z put d:q@3=3"}, describeAll(seen[:4]))
	assert.Contains(t, describeAll(seen), "m put d:q@2=2 put d:q@3=3", "the entry was not shipped again with fewer families")
	assert.Empty(t, orderBreaks(seen))
	assert.Equal(t, []string{"a", "b", "m", "z", "m", "zz"}, p.readRows())
}

func TestCloningASnapshotRewindsSequenceIDsAndLosesNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "rewound"})
	r := p.interpose()
	p.startBridge(onePartition)
	p.peer.Disabled = true // so that one batch spans the rewind
	p.addPeer(p.peer)
	var want []string
	write := func(row string) {
		p.write(put(row, "v"))
		want = append(want, row)
	}
	write("kept")
	require.NoError(t, hbase.Snapshot(p.ctx, "early", p.table))
	for i := range 40 {
		write(fmt.Sprint("old", i))
	}
	before := p.region()
	require.NoError(t, hbase.RecreateFromSnapshot(p.ctx, "early", p.table))
	require.Equal(t, before.Name, p.region().Name)
	if p.region().Server != before.Server {
		p.moveAway(p.region())
	}
	write("new0")
	write("new1")

	r.losing.Store(true)
	require.NoError(t, hbase.EnablePeer(p.ctx, p.peer.ID))
	p.await(r.hasLost(2))
	r.losing.Store(false)
	write("new2")

	p.changes(len(want))
	require.Len(t, orderBreaks(p.awaitTopic(anyRecords)), 3, "HBase did not rewind the sequence ids")
	assert.Equal(t, want, p.readRows())
}

func TestASecondPeerLosesNothingAndIsRefusedUntilDeclared(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "doubled"})
	// Its own prefix keeps the other tests' topics out of the check.
	const topics = "topics: {prefix: doubled, partitions: 1}\n"
	p.topic = "doubled-doubled-v1"
	p.startBridge(topics)
	slow := p.peer
	slow.ID, slow.Disabled = "slow", true
	p.addPeer(slow)
	p.write(put("early", "v"))
	require.NoError(t, hbase.RollLogs(p.ctx)) // The next peer starts after that.
	p.addPeer(p.peer)
	p.write(put("late", "v"))
	p.changes(1)
	report, err := p.bridge.Output(p.ctx, "check")
	require.NoError(t, err, report)

	require.NoError(t, hbase.EnablePeer(p.ctx, slow.ID))
	p.changes(3)
	messages := p.read()
	assert.Equal(t, []string{"late", "early", "late"}, p.readRows())
	assert.Equal(t, record.ID(messages[0].Record), record.ID(messages[2].Record))
	require.NoError(t, p.bridge.AwaitLog(p.ctx, "2 peers feed topic doubled-doubled-v1"))

	feeds := fmt.Sprintf("feeds: [%s, %s]", record.Feed(messages[0].Hbase), record.Feed(messages[1].Hbase))
	report, err = p.bridge.Output(p.ctx, "check")
	require.Error(t, err)
	assert.Contains(t, report, feeds)
	require.NoError(t, p.bridge.Configure(p.config(topics+"tables: {doubled: {"+feeds+"}}")))
	report, err = p.bridge.Output(p.ctx, "check")
	assert.NoError(t, err, report)
}
