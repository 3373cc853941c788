//go:build servers

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/testbed"
)

// awaitScanned waits until a job's snapshot has checkpointed some rows, and fails if it ends first.
func (c *copyCase) awaitScanned(least int) (rows int) {
	c.Helper()
	c.await(func() error {
		var status struct{ Snapshot *struct{ Rows int } }
		require.NoError(c, json.Unmarshal([]byte(c.run("status", c.table, "--json")), &status))
		require.NotNil(c, status.Snapshot, "the snapshot ended before it could be interrupted")
		if rows = status.Snapshot.Rows; rows < least {
			return fmt.Errorf("%d rows are scanned", rows)
		}
		return nil
	})
	return rows
}

func TestExistingRowsArriveUnderWritesAndAnInterruptedSnapshot(t *testing.T) {
	t.Parallel()
	const rows = 12_000
	c := newCopyCase(t, keepsTombstones("existing", rowName(2000), rowName(5000), rowName(8000), rowName(10_000)))
	c.writeUnshipped(op("delete_column", "buried", cell("d:q", 500, "")))
	c.fill(rows)
	config := c.job("create: true") + "bridge: {listen: ${BRIDGE}, snapshot: {rate: 1000, regions: 2}}"
	c.startBridge(config)
	c.awaitStatus("no peer ships table existing to Tailrace yet")
	c.writeUnshipped(op("put", rowName(0), cell("d:q", 100, "before the peer")))
	c.addPeer(c.peer)

	// Each row is touched once, since a second write would mend what the snapshot had undone.
	random := rand.New(rand.NewPCG(*seed, 5))
	order := random.Perm(rows)
	writes := c.startTraffic(func() error {
		var batch []testbed.Write
		for ; len(batch) < 6 && len(order) > rows/3; order = order[1:] {
			row := rowName(order[0])
			batch = append(batch, []testbed.Write{op("delete_row", row), op("put", row, cell("d:q", 100, "same timestamp")), put(row, "newer")}[len(batch)%3])
		}
		return hbase.Write(c.ctx, c.table, batch...)
	})
	before := c.awaitScanned(3000)
	c.startBridge(config) // kills it first
	c.awaitScanned(before + 1000)
	require.NoError(t, hbase.Split(c.ctx, c.table, []byte(rowName(11_000))))
	require.NoError(t, c.bridge.AwaitLog(c.ctx, "a snapshot has ended"))
	writes.stop()

	// A tombstone from before the peer hides a later put on both sides.
	c.write(op("put", "buried", cell("d:q", 400, "hidden")), put("last", "x"))
	cells := strings.Join(c.awaitIdentical(false), "\n")
	assert.Contains(t, cells, "=same timestamp")
	assert.Contains(t, c.run("verify", "existing", "--settle", "1s"), " 0 different")

	var scanned, starts, ends int
	for _, m := range c.read() {
		switch {
		case m.Notice.GetSnapshotStart() != nil:
			starts++
		case m.Notice.GetSnapshotEnd() != nil:
			ends++
			assert.EqualValues(t, rows+1, m.Notice.GetSnapshotEnd().Rows)
		case m.SnapshotId != "":
			scanned++
			assert.NotZero(t, m.Hbase.SequenceId, "a row lacks its read point")
		}
	}
	assert.Equal(t, []int{4, 4}, []int{starts, ends}, "each partition has each notice")
	assert.Less(t, scanned, rows+before, "the snapshot started over")
}

func TestASnapshotByHandIsForEveryJobAndHasOnlyShippedFamilies(t *testing.T) {
	t.Parallel()
	c := newCopyCase(t, testbed.Table{Name: "byhand", Families: []string{"d", "unlisted"}, LocalFamilies: []string{"local"}})
	wide := strings.Repeat("w", 1_500_000)
	c.writeUnshipped(op("put", "a", cell("d:q", 1, wide), cell("unlisted:q", 1, "private"), cell("local:q", 1, "private")))
	c.fill(20)
	c.startBridge(c.job("create: true, start: latest"))
	_, err := c.bridge.Output(c.ctx, "snapshot", "byhand", "--rate", "1")
	require.ErrorContains(t, err, "no peer ships table byhand")
	assert.Regexp(t, `^byhand: snapshot \d+: cancelled, 0 rows\n$`, c.run("snapshot", "byhand", "--cancel"))
	c.awaitStatus("started without the table's existing rows")

	c.peer.Tables[c.table] = []string{"d"}
	c.addPeer(c.peer)
	c.run("snapshot", "byhand", "--rate", "1", "--detach")
	c.awaitScanned(1)
	assert.Contains(t, c.run("snapshot", "byhand", "--rate", "1000", "--json"), `"state":"ended","rows":21,"percent":100`)
	want := []string{"a put d:q@1=" + wide}
	for i := range 20 {
		want = append(want, rowName(i)+" put d:q@100=old")
	}
	c.awaitCells(c.target, c.table, true, want...)
	assert.NotContains(t, c.run("status"), "without")
	assert.Contains(t, c.run("verify", "byhand"), "0 different; but the copy lacks the families that no peer ships (local, unlisted)")
	assert.Regexp(t, `warn +job byhand, byhand +the copy lacks the families`, c.run("check"))
	lines := c.run("tail", "byhand", "--until", "end")
	assert.NotContains(t, lines, "private")
	assert.Equal(t, 2, strings.Count(lines, "notice:"))

	// To the job, this is a live put that overtook its row's scan.
	c.tamper(op("put", rowName(0), cell("d:q", 100, "overtook")))
	c.run("snapshot", "byhand")
	c.awaitApplied()
	want[1] = rowName(0) + " put d:q@100=overtook"
	c.awaitCells(c.target, c.table, true, want...)

	_, err = c.bridge.Output(c.ctx, "snapshot", "byhnad")
	assert.ErrorContains(t, err, `did you mean "byhand"?`)
}

func TestAReloadCopiesABulkLoadRemovesStaleRowsAndDisturbsNoOtherJob(t *testing.T) {
	t.Parallel()
	c := startCopy(t, testbed.Table{Name: "reloaded"}, "create: true, dead_letters: true")
	other := &tally{counts: map[string]int{}}
	c.startWorker(consumers.SinkConfig{Job: "counter", ControlTopic: "control-" + c.topic}, other)
	c.write(put("a", "first"))
	c.awaitIdentical(false)

	c.tamper(put("stale", "x"))
	require.NoError(t, hbase.BulkLoad(c.ctx, c.table, "d", []byte("loaded"), t.TempDir()))
	c.awaitStatus("files were bulk-loaded into the source, and their cells are not in the stream; copy them with `tailrace reload reloaded --table reloaded`")
	_, err := c.bridge.Output(c.ctx, "reload", "reloaded", "--table", "reloaded", "--from", "z")
	require.ErrorContains(t, err, "this one starts anew")
	assert.Equal(t, "reloaded  extra    stale  (repaired)\nreloaded, reloaded: 3 rows compared, 1 different, 1 repaired\nreloaded, reloaded: reloaded\n",
		c.run("reload", "reloaded", "--settle", "500ms"))
	assert.Len(t, c.awaitIdentical(false), 2)

	c.write(put("a", "second"))
	c.awaitIdentical(false)
	c.await(other.has(1, "first", "second"))
	require.NoError(t, other.has(0, "loaded")())
	assert.NotContains(t, c.run("status"), "reload has yet")
}

func TestACopyThatLacksRowsSaysSoUntilItIsReloaded(t *testing.T) {
	t.Parallel()
	const lacking = "started without the table's existing rows, or has since lost or skipped some"
	c := newCopyCase(t, testbed.Table{Name: "lacking"})
	c.fill(3)
	c.addPeer(c.peer)
	c.startBridge(c.job("create: true"))
	c.awaitIdentical(false)
	reload := func() {
		c.run("reload", "lacking")
		assert.NotContains(t, c.run("status")+c.run("check"), lacking)
	}

	c.awaitApplied()
	c.run("rewind", "lacking", "--to", "latest")
	c.run("pause", "lacking")
	assert.NotContains(t, c.run("status"), lacking, "that rewind passed over nothing")
	c.write(put("skipped", "x"))
	c.awaitStatus(`"lag":1`, "--json")
	c.run("rewind", "lacking", "--to", "latest")
	c.run("resume", "lacking")
	assert.Contains(t, c.run("status"), lacking)
	assert.Contains(t, c.run("check"), lacking)
	reload()

	require.NoError(t, c.target.DropTable(c.ctx, c.table))
	c.write(put("after the drop", "x"))
	c.awaitStatus(lacking)
	reload()
	want := c.awaitIdentical(false)

	c.startBridge(c.job("create: true, as: elsewhere"))
	c.awaitStatus("the job has written this table to standby/lacking, and is now to write it to standby/elsewhere")
	reload()
	c.awaitCells(c.target, "elsewhere", false, want...)

	// The disaster that a copy is kept for.
	require.NoError(t, hbase.DropTable(c.ctx, c.table))
	require.NoError(t, hbase.CreateTable(c.ctx, testbed.Table{Name: c.table, Families: []string{"d"}}))
	_, err := c.bridge.Output(c.ctx, "reload", "lacking", "--settle", "100ms")
	require.ErrorContains(t, err, "repairing would delete most of the copy")
	c.awaitCells(c.target, "elsewhere", false, want...)
	c.awaitStatus("a reload has yet to remove stale rows")
	c.run("reload", "lacking", "--settle", "100ms", "--force")
	c.awaitCells(c.target, "elsewhere", false)
}
