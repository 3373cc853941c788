//go:build servers

package e2e

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	native "github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/testbed"
)

func TestClientFollowsMovesSplitsMergesAndADeadServer(t *testing.T) {
	c := newClientCase(t, hbase, "client_faults").create("0200", "0400", "0600", "0800")
	c.throughFaults(
		func() { c.move(0) },
		func() { require.NoError(t, hbase.Merge(c.ctx, c.region(1).Name, c.region(2).Name)) },
		func() { require.NoError(t, hbase.Split(c.ctx, c.table, []byte("0700"))) },
		func() {
			const meta = "1588230740" // It dies too.
			require.NoError(t, hbase.Move(c.ctx, meta, c.region(4).Server))
			c.killServerOf(4)
		},
	)
}

// throughFaults causes each fault while a writer runs, and while a scan is amid the next fifth of the rows.
func (c *clientCase) throughFaults(faults ...func()) {
	const rows = 1000
	key := func(i int) string { return fmt.Sprintf("%04d", i) }
	var fixed []native.Mutation
	for i := range rows {
		fixed = append(fixed, mutationOf(key(i), exactPut("e:q", 1, key(i))))
	}
	c.apply(fixed...)

	// Each round writes a column of its own to some rows, twice at one timestamp, so that a lost or reordered write stays visible.
	roundOf := func(round int, value string) (mutations []native.Mutation) {
		for i := round % 20; i < rows; i += 20 {
			mutations = append(mutations, mutationOf(key(i), exactPut(fmt.Sprintf("d:%06d", round), 1, value)))
		}
		return mutations
	}
	var rounds atomic.Int64
	var stopping atomic.Bool
	failure := make(chan error, 1)
	go func() {
		var err error
		for round := 0; err == nil && !stopping.Load(); round++ {
			err = c.client.Apply(c.ctx, c.table, append(roundOf(round, "early"), roundOf(round, "late")...))
			rounds.Add(1)
		}
		failure <- err
	}()
	defer stopping.Store(true)

	next, stop := iter.Pull2(c.client.Scan(c.ctx, c.table, nil, nil, native.ReadOptions{Families: []string{"e"}, RowsPerFetch: 10}))
	defer stop()
	var scanned []native.Row
	scanTo := func(count int) {
		for len(scanned) < count {
			row, err, more := next()
			require.NoError(c, err)
			require.True(c, more, "the scan ended after %d rows", len(scanned))
			scanned = append(scanned, row)
		}
	}
	for i, at := range []int{105, 305, 655, 905}[:len(faults)] {
		scanTo(at)
		faults[i]()
		assert.Equal(c, []string{key(at) + " put e:q@1=" + key(at)}, rowLines(c.get(native.ReadOptions{Families: []string{"e"}}, key(at))))
		target := rounds.Load() + 2
		require.NoError(c, testbed.Await(c.ctx, func() error {
			if rounds.Load() < target && len(failure) == 0 {
				return errors.New("the writer is stuck")
			}
			return nil
		}))
		scanTo(at + 10)
		assert.Greater(c, scanned[at+9].ReadPoint, scanned[at-1].ReadPoint, "fault %d did not disturb the scan", i)
	}
	scanTo(rows)
	_, _, more := next()
	assert.False(c, more)
	stopping.Store(true)
	require.NoError(c, <-failure)

	linesOf := func(mutations []native.Mutation) (lines []string) {
		for _, m := range mutations {
			lines = append(lines, cellLine(m.Row, m.Cells[0]))
		}
		return lines
	}
	want := linesOf(fixed)
	assert.Equal(c, want, rowLines(scanned))
	for round := range int(rounds.Load()) {
		want = append(want, linesOf(roundOf(round, "late"))...)
	}
	slices.Sort(want)
	stored := c.stored(false)
	require.Len(c, stored, len(want))
	for i := range want {
		require.Equal(c, want[i], stored[i])
	}

	regions, err := c.client.Regions(c.ctx, c.table)
	require.NoError(c, err)
	for i, region := range regions {
		assert.Equal(c, c.region(i).Name, region.Name)
	}
}

func (c *clientCase) region(i int) testbed.Region {
	c.Helper()
	regions, err := c.cluster.Regions(c.ctx, c.table)
	require.NoError(c, err)
	return regions[i]
}

// move gives a region to the server of another.
func (c *clientCase) move(i int) {
	c.Helper()
	regions, err := c.cluster.Regions(c.ctx, c.table)
	require.NoError(c, err)
	other := slices.IndexFunc(regions, func(r testbed.Region) bool { return r.Server != regions[i].Server })
	require.GreaterOrEqual(c, other, 0, "one server has all regions")
	require.NoError(c, c.cluster.Move(c.ctx, regions[i].Name, regions[other].Server))
	// HBase 1 answers before the move is done.
	require.NoError(c, testbed.Await(c.ctx, func() error {
		if c.region(i).Server != regions[other].Server {
			return errors.New("the region has not arrived")
		}
		return nil
	}))
}

// killServerOf also starts a replacement.
func (c *clientCase) killServerOf(i int) {
	c.Helper()
	doomed := c.region(i).Server
	servers := c.cluster.RegionServers
	c.cluster.KillRegionServer(servers[slices.IndexFunc(servers, func(rs *testbed.RegionServer) bool { return rs.Is(doomed) })])
	require.NoError(c, c.cluster.AddRegionServer(c.ctx))
}
