//go:build servers

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

// standbyCellLimit is the largest cell that the standby takes.
const standbyCellLimit = 2 << 20

// standby is a second cluster, always of version 2.6, which starts with the first test that needs it.
var standby = sync.OnceValues(func() (*testbed.HBase, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	return bed.StartHBase(ctx, testbed.HBaseOptions{RegionServers: 2, Site: map[string]string{"hbase.server.keyvalue.maxsize": fmt.Sprint(standbyCellLimit)}})
})

// A copyCase is a pipeline with a replayer job that is named as its table.
type copyCase struct {
	*pipeline
	target *testbed.HBase
}

func newCopyCase(t *testing.T, table testbed.Table) *copyCase {
	t.Helper()
	target, err := standby()
	require.NoError(t, err)
	return &copyCase{newPipeline(t, table), target}
}

// startCopy is newCopyCase with the peer added, and the bridge and the job running in one process.
func startCopy(t *testing.T, table testbed.Table, jobKeys string) *copyCase {
	t.Helper()
	c := newCopyCase(t, table)
	c.addPeer(c.peer)
	c.startBridge(c.job(jobKeys))
	return c
}

// sources is a config with both clusters. Its control topic is the test's own, since any bridge that knows a store may take its snapshots.
func (c *copyCase) sources() string {
	return fmt.Sprintf("control: {topic: control-%s}\ntopics: {partitions: 4}\nstores: {main: %q, standby: %q}\n", c.topic, hbase.URL, c.target.URL)
}

func (c *copyCase) job(keys string) string {
	return c.sources() + fmt.Sprintf("tables: {%s: {store: main}}\nreplayer:\n  %[1]s: {tables: [%[1]s], to: standby, %s}\n", c.table, keys)
}

func (c *copyCase) run(args ...string) string {
	c.Helper()
	out, err := c.bridge.Output(c.ctx, args...)
	require.NoError(c, err, out)
	return out
}

func (c *copyCase) awaitStatus(want string, flags ...string) {
	c.Helper()
	c.await(func() error {
		out, err := c.bridge.Output(c.ctx, append([]string{"status"}, flags...)...)
		if err == nil && !strings.Contains(out, want) {
			err = fmt.Errorf("%q is not in the status:\n%s", want, out)
		}
		return err
	})
}

// cellsOf returns a line for each cell that Java's client finds.
func cellsOf(ctx context.Context, cluster *testbed.HBase, table string, raw bool) (lines []string, err error) {
	cells, err := cluster.Scan(ctx, table, raw)
	for _, c := range cells {
		line := fmt.Sprintf("%s %s %s:%s@%d=%s", record.Escape(c.Row), strings.ToLower(strings.TrimPrefix(c.Kind, "CELL_KIND_")),
			c.Family, record.Escape(c.Qualifier), c.Timestamp, record.Escape(c.Value))
		for _, tag := range c.Tags {
			line += fmt.Sprintf(" tag %d=%x", tag.Type, tag.Value)
		}
		lines = append(lines, line)
	}
	return lines, err
}

// sameLines names the first difference.
func sameLines(want, got []string) error {
	for i := range max(len(want), len(got)) {
		if i >= min(len(want), len(got)) || want[i] != got[i] {
			return fmt.Errorf("%d cells are wanted and %d found; at %d, want %.300q, got %.300q", len(want), len(got), i, want[i:min(i+3, len(want))], got[i:min(i+3, len(got))])
		}
	}
	return nil
}

// settling bounds the wait for a copy, so that a wrong one fails soon.
func (c *copyCase) settling(condition func() error) {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, 2*time.Minute)
	defer cancel()
	require.NoError(c, testbed.Await(ctx, condition))
}

func (c *copyCase) awaitCells(cluster *testbed.HBase, table string, raw bool, want ...string) {
	c.Helper()
	c.settling(func() error {
		got, err := cellsOf(c.ctx, cluster, table, raw)
		if err != nil {
			return err
		}
		return sameLines(want, got)
	})
}

// awaitIdentical waits until Java's client reads the same from both clusters, and returns that.
func (c *copyCase) awaitIdentical(raw bool) []string {
	c.Helper()
	want, err := cellsOf(c.ctx, hbase, c.table, raw)
	require.NoError(c, err)
	require.NotEmpty(c, want)
	c.awaitCells(c.target, c.table, raw, want...)
	return want
}

func (c *copyCase) tamper(writes ...testbed.Write) {
	c.Helper()
	require.NoError(c, c.target.Write(c.ctx, c.table, writes...))
}

// fill writes rows row00000 and on, each with d:q at timestamp 100, that only a snapshot can find.
func (c *copyCase) fill(count int) {
	c.Helper()
	var writes []testbed.Write
	for i := range count {
		writes = append(writes, op("put", rowName(i), cell("d:q", 100, "old")))
	}
	c.writeUnshipped(writes...)
}

// writeUnshipped stands for writing before the peer was added, without rolling the WALs that all tests share.
func (c *copyCase) writeUnshipped(writes ...testbed.Write) {
	c.Helper()
	for i := range writes {
		writes[i].SkipWAL = true
	}
	for some := range slices.Chunk(writes, 5000) {
		c.write(some...)
	}
	require.NoError(c, hbase.Flush(c.ctx, c.table))
}

func rowName(i int) string { return fmt.Sprintf("row%05d", i) }

// keepsTombstones makes what a table shows independent of when it is flushed and compacted.
func keepsTombstones(name string, splits ...string) testbed.Table {
	return testbed.Table{
		Name: name, Families: []string{"d", "e"}, Splits: keysOf(splits...), Versions: 100_000,
		Configuration: map[string]string{"hbase.hstore.time.to.purge.deletes": "4000000000000"},
	}
}

// A traffic repeats a step until it is stopped.
type traffic struct {
	c     *copyCase
	steps chan struct{}
	stop  func()
}

func (c *copyCase) startTraffic(step func() error) *traffic {
	stopping, done := make(chan struct{}), make(chan error, 1)
	t := &traffic{c: c, steps: make(chan struct{}), stop: sync.OnceFunc(func() {
		close(stopping)
		require.NoError(c, <-done)
	})}
	go func() {
		defer close(t.steps)
		for {
			if err := step(); err != nil {
				done <- err
				return
			}
			select {
			case <-stopping:
				done <- nil
				return
			case t.steps <- struct{}{}:
			case <-time.After(20 * time.Millisecond): // Leave the servers some of the two cores.
			}
		}
	}()
	c.Cleanup(t.stop)
	return t
}

// goOn waits for some more steps.
func (t *traffic) goOn() {
	for range 5 {
		if _, open := <-t.steps; !open {
			t.stop()
		}
	}
}
