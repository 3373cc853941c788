package hbase

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/hbase"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// sqlFamily is the family that a SQL row's columns count as being in.
const sqlFamily = "d"

// placeColumn has what a key's text leaves out of the key of a flow's row. A sweep needs it to tell the row's partition.
const placeColumn = "_tailrace_place"

// addImage writes a SQL row with its version as the timestamp. Versions only rise, so neither a repeat nor
// a frozen worker can undo anything, and a delete cannot hide an insert that follows within its millisecond.
func (c *replica) addImage(w *writes, r *pb.Record) error {
	row := []byte(record.RowText(r))
	cells, err := cellsOf(r)
	if err != nil {
		return consumers.Reject(fmt.Errorf("row %s: %w", row, err))
	}
	if cells, err = c.filter(w, row, cells); len(cells) == 0 {
		return err
	}
	if c.source.Flow != nil && r.Op != pb.Op_OP_DELETE {
		cells = withPlace(cells, r)
	}
	w.live = append(w.live, hbase.Mutation{Row: row, Cells: cells})
	return nil
}

// withPlace also has a whole row replace what was there, since a sweep may no longer see the place of the older cells.
func withPlace(cells []*pb.Cell, r *pb.Record) []*pb.Cell {
	family, at := cells[0].Family, int64(r.Version)
	_, place := record.CutKeyPlace(r.Row)
	return slices.Concat([]*pb.Cell{{Family: family, Qualifier: []byte(placeColumn), Timestamp: at, Kind: pb.CellKind_CELL_KIND_PUT, Value: place}},
		cells, []*pb.Cell{{Family: family, Timestamp: at - 1, Kind: pb.CellKind_CELL_KIND_DELETE_FAMILY}})
}

func cellsOf(r *pb.Record) ([]*pb.Cell, error) {
	family, at := []byte(sqlFamily), int64(r.Version)
	if r.Op == pb.Op_OP_DELETE {
		return []*pb.Cell{{Family: family, Timestamp: at, Kind: pb.CellKind_CELL_KIND_DELETE_FAMILY}}, nil
	}
	var puts, nulls []*pb.Cell
	for _, c := range r.Cells {
		cell := &pb.Cell{Family: family, Qualifier: c.Qualifier, Timestamp: at, Kind: pb.CellKind_CELL_KIND_PUT, Value: c.Value}
		switch {
		case c.Null:
			wasNull := slices.ContainsFunc(r.Before, func(old *pb.Cell) bool { return old.Null && bytes.Equal(old.Qualifier, c.Qualifier) })
			if cell.Kind = pb.CellKind_CELL_KIND_DELETE_COLUMN; r.Op == pb.Op_OP_UPDATE && !wasNull {
				nulls = append(nulls, cell)
			}
			continue
		case c.Type == pb.ValueType_VALUE_TYPE_ENUM, c.Type == pb.ValueType_VALUE_TYPE_SET:
			value, err := record.ValueOf(c, nil)
			if err != nil {
				return nil, err
			}
			cell.Value, _ = value.Text() // The labels, without their numbers.
		}
		puts = append(puts, cell)
	}
	return append(puts, nulls...), nil
}

// sqlNotice does what a notice from a SQL table calls for, once the batch's rows are written.
func (c *replica) sqlNotice(ctx context.Context, m consumers.Message, partitions int32) error {
	stale := sweep{partition: m.Partition, partitions: partitions, shard: m.Mysql.Shard, below: int64(m.Version)}
	switch kind := m.Notice.Kind.(type) {
	case *pb.Notice_Truncate:
		return c.await(ctx, stale)
	case *pb.Notice_Drop:
		stale.inferred = m.Mysql.File == "" // It is not from the binlog.
		return c.await(ctx, stale)
	case *pb.Notice_SnapshotEnd:
		if !c.restoring {
			if within, err := c.job.BeganWithin(ctx, c.source, m); within || err != nil {
				return err
			}
		}
		stale.below, stale.inferred, stale.rows = int64(kind.SnapshotEnd.SinceVersion)+1, true, int64(kind.SnapshotEnd.Rows)
		return c.await(ctx, stale)
	case *pb.Notice_SchemaChange:
		if changesRows(kind.SchemaChange) {
			return c.job.Refresh(ctx, c.source.Name, m.Published)
		}
	case *pb.Notice_SetAside:
		c.job.Log.Warn("the source is set aside, so its copy grows stale", "job", c.job.Name, "table", c.source.Name, "reason", kind.SetAside.Reason)
	}
	return nil
}

// changesRows reports whether the cells that a copy has of existing rows are no longer the table's.
func changesRows(change *pb.SchemaChange) bool {
	lost := func(old *pb.Column) bool {
		return !slices.ContainsFunc(change.Schema.GetColumns(), func(c *pb.Column) bool { return c.Name == old.Name && c.Type == old.Type && c.Scale == old.Scale })
	}
	return len(change.Renames) > 0 || slices.ContainsFunc(change.Previous.GetColumns(), lost) ||
		slices.ContainsFunc(change.Defaults, func(c *pb.Cell) bool { return !c.Null })
}
