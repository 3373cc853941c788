package hbase

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/verify"
	"github.com/tailrace/tailrace/internal/visibility"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A mend is what one row of the copy needs.
type mend struct {
	hbase.Mutation
	region string
	hider  *pb.Cell // a tombstone of the copy's own over a cell that it should show
}

// repair writes the cells that rows lack, with their own timestamps, and deletes just the versions that they should not have.
func (p *pair) repair(ctx context.Context, keys [][]byte) error {
	mends, err := p.plan(ctx, keys)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(mends, func(m mend) bool { return m.hider != nil }) {
		if err := p.purgeAll(ctx, mends); err != nil {
			return err
		}
		if mends, err = p.plan(ctx, keys); err != nil {
			return err
		}
	}
	mutations := make([]hbase.Mutation, len(mends))
	for i, m := range mends {
		mutations[i] = m.Mutation
	}
	if err := p.actual.client.Apply(ctx, p.name, mutations); err != nil {
		return p.explain(err)
	}
	// An application that numbers its versions may well write this one again, and the repair's own tombstone would hide that.
	for i, m := range mends {
		mends[i].hider = nil
		for _, c := range m.Cells {
			if c.Kind != pb.CellKind_CELL_KIND_PUT && !fromClock(c.Timestamp) {
				mends[i].hider = c
			}
		}
	}
	return p.purgeAll(ctx, mends)
}

// fromClock reports whether a timestamp could be a time in milliseconds, from 2001 until tomorrow.
func fromClock(timestamp int64) bool {
	return timestamp > 1e12 && timestamp < time.Now().Add(24*time.Hour).UnixMilli()
}

// plan reads the copy first. Whatever the job has put there was in the source by then, so none of it is taken for a stranger's.
func (p *pair) plan(ctx context.Context, keys [][]byte) (mends []mend, err error) {
	stored, err := p.stored(ctx, keys)
	if err != nil {
		return nil, err
	}
	sources, err := p.expected.client.Get(ctx, p.source.Source, keys, p.expected.options())
	if err != nil {
		return nil, err
	}
	ids := [][]byte{p.from.cluster, tableID(p.from.cluster, p.source.Source)}
	for i, row := range stored {
		wanted, err := p.expected.visible(sources[i])
		if err == nil {
			err = p.checkLabels(p.from.cluster, row.Key, wanted)
		}
		if err != nil {
			return nil, err
		}
		mends = append(mends, mend{hbase.Mutation{Row: row.Key, Cells: p.difference(row.Cells, wanted), ClusterIDs: ids}, row.Region, hiderOf(row.Cells, wanted)})
	}
	return mends, nil
}

// stored returns all that the copy holds of the job's cells, hidden or not, in order.
func (p *pair) stored(ctx context.Context, keys [][]byte) ([]hbase.Row, error) {
	rows, err := p.actual.client.Get(ctx, p.name, keys, hbase.ReadOptions{Families: p.actual.families, Raw: true, AllVersions: true})
	for i := 0; i < len(rows) && err == nil; i++ {
		rows[i].Cells, err = p.owned(rows[i].Cells)
		slices.SortFunc(rows[i].Cells, comparePlaces)
	}
	return rows, p.explain(err)
}

// difference returns the cells that turn one sorted row into another.
func (p *pair) difference(stored, wanted []*pb.Cell) (cells []*pb.Cell) {
	for _, c := range stored {
		if c.Kind != pb.CellKind_CELL_KIND_PUT {
			continue
		}
		at, same := slices.BinarySearchFunc(wanted, c, comparePlaces)
		// A copy may keep more history than its source.
		newest := at - p.versions[string(c.Family)]
		if history := newest >= 0 && compareColumns(wanted[newest], c) == 0; !same && !history {
			cells = append(cells, &pb.Cell{Family: c.Family, Qualifier: c.Qualifier, Timestamp: c.Timestamp, Kind: pb.CellKind_CELL_KIND_DELETE_VERSION})
		}
	}
	for _, c := range wanted {
		if there := find(stored, c); there == nil || !verify.SameCell(there, c) {
			cells = append(cells, c)
		}
	}
	return cells
}

func hiderOf(stored, wanted []*pb.Cell) *pb.Cell {
	for _, tombstone := range stored {
		if tombstone.Kind != pb.CellKind_CELL_KIND_PUT && slices.ContainsFunc(wanted, func(c *pb.Cell) bool { return visibility.Hides(tombstone, c) }) {
			return tombstone
		}
	}
	return nil
}

// purgeAll compacts each region that has a tombstone in the way, since no write can undo one.
func (p *pair) purgeAll(ctx context.Context, mends []mend) error {
	done := map[string]bool{}
	for _, m := range mends {
		if m.hider != nil && !done[m.region] && !p.stubborn[m.region] {
			done[m.region] = true
			if err := p.purge(ctx, m); err != nil {
				return fmt.Errorf("compact away a tombstone of %s: %w", p.name, err)
			}
		}
	}
	return nil
}

// purge returns nil too if HBase keeps the tombstone. The row is then reported as not repaired.
func (p *pair) purge(ctx context.Context, m mend) error {
	const requests, queued, pause = 3, 25, 200 * time.Millisecond // A compaction under way makes the next one minor.
	log := p.job.Log.With("table", p.name, "row", record.Escape(m.Row), "region", m.region)
	keeps := p.schema.Family(string(m.hider.Family)).Attributes["KEEP_DELETED_CELLS"]
	for request := 0; request < requests && (keeps == "" || strings.EqualFold(keeps, "false")); request++ {
		log.Info("compacting a region of the copy, to be rid of a tombstone")
		if err := p.actual.client.Compact(ctx, p.name, m.Row); err != nil {
			return err
		}
		for idle := 0; idle < queued; idle++ {
			rows, err := p.stored(ctx, [][]byte{m.Row})
			if err != nil {
				return err
			}
			compacting, err := p.actual.client.Compacting(ctx, p.name, m.Row)
			if err != nil || !compacting && find(rows[0].Cells, m.hider) == nil {
				return err
			}
			if compacting {
				idle = 0
			}
			if err := retry.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	}
	p.stubborn[m.region] = true
	log.Warn("a tombstone in the copy hides what the source has or may write, and outlives compaction; " +
		"turn off the family's KEEP_DELETED_CELLS and hbase.hstore.time.to.purge.deletes, see that compactions run, and repair again")
	return nil
}
