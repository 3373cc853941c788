package rows

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tailrace/tailrace/consumers/processor"
	"github.com/tailrace/tailrace/internal/parts"
	"github.com/tailrace/tailrace/internal/visibility"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// partBytes leaves room for a row key within a topic's default limit.
const partBytes = 900 << 10

// A difference is a column before and after. Either is no put if there is no value.
type difference struct {
	*column
	old, now visibility.Cell
}

func (d difference) changed() bool {
	return d.old.IsPut() != d.now.IsPut() || !bytes.Equal(d.old.Value, d.now.Value) || d.removed && !d.now.IsPut()
}

// A change is what has become of a row since its last image.
type change struct {
	*row
	columns []difference // all that have been read
	existed bool
	changed bool
}

// settle trims a row as of its time. The result lasts until the next call.
func (c *call) settle(r *row) change {
	ch := change{row: r, columns: c.differences[:0], existed: r.visible > 0}
	for _, column := range r.columns {
		if column.trim(c.terms.rules(column.family), r.tombstones(column.family), r.asOf) {
			c.unseed(fmt.Sprintf("the newest %d versions of a column are gone, and older ones are not kept", mostVersions))
		}
		d := difference{column, column.shown, column.newest()}
		if column.shown = d.now; d.old.IsPut() && !d.now.IsPut() {
			r.visible--
		} else if !d.old.IsPut() && d.now.IsPut() {
			r.visible++
		}
		ch.columns, ch.changed = append(ch.columns, d), ch.changed || d.changed()
	}
	c.differences = ch.columns
	return ch
}

func (ch change) op() pb.Op {
	switch {
	case ch.visible == 0:
		return pb.Op_OP_DELETE
	case ch.existed:
		return pb.Op_OP_UPDATE
	default:
		return pb.Op_OP_INSERT
	}
}

// A cause is what an image says beside its row.
type cause struct {
	label     label
	committed int64 // in microseconds
	origin    *pb.HBaseOrigin
	snapshot  string // if set, the image has all columns
}

// publish emits an image.
func (c *call) publish(ch change, op pb.Op, why cause) error {
	slices.SortFunc(ch.columns, func(a, b difference) int { return compareColumns(a.column, b.column) })
	image := &c.image
	*image = pb.Record{
		FormatVersion: record.FormatVersion, Form: pb.Form_FORM_IMAGE, Table: c.table.Name, Row: ch.key, Op: op, Version: c.nextVersion(),
		CommitTimeMicros: why.committed, Hbase: why.origin, SnapshotId: why.snapshot, BeforeUnknown: !c.Seeded,
		Cells: image.Cells[:0], Before: image.Before[:0], Absent: image.Absent[:0],
	}
	c.cells = slices.Grow(c.cells[:0], 2*len(ch.columns))
	for _, d := range ch.columns {
		changed := d.changed()
		if d.old.IsPut() && op != pb.Op_OP_INSERT && (changed || d.declared) {
			image.Before = append(image.Before, c.cell(d.column, d.old))
		}
		switch {
		case d.now.IsPut() && (changed || d.declared || why.snapshot != ""):
			image.Cells = append(image.Cells, c.cell(d.column, d.now))
		case changed && op == pb.Op_OP_UPDATE:
			image.Cells = append(image.Cells, c.cell(d.column, visibility.Cell{Kind: pb.CellKind_CELL_KIND_DELETE_COLUMN, Timestamp: d.old.Timestamp}))
		case d.declared && op == pb.Op_OP_UPDATE:
			image.Absent = append(image.Absent, slices.Concat(d.family, []byte(":"), d.qualifier))
		}
	}
	c.counts[why.label]++
	return c.emit(image)
}

func (c *call) cell(of *column, kept visibility.Cell) *pb.Cell {
	c.cells = append(c.cells, pb.Cell{Family: of.family, Qualifier: of.qualifier, Timestamp: kept.Timestamp, Kind: kept.Kind, Value: kept.Value})
	cell := &c.cells[len(c.cells)-1]
	if kept.IsPut() {
		cell.Type = c.table.Types.Type(of.family, of.qualifier)
		if _, misfit := record.ValueOf(cell, nil); misfit != nil { // It is for whoever reads it to refuse.
			cell.Type = pb.ValueType_VALUE_TYPE_UNSPECIFIED
		}
	}
	return cell
}

func (c *call) emit(r *pb.Record) error {
	value, err := r.MarshalVT()
	if c.size += len(value); err != nil {
		return err
	}
	out := processor.Output{Topic: c.topic, Key: r.Row, Value: value, Partition: new(c.state.Partition())}
	for out.Value, err = range parts.Split(value, partBytes) {
		if err != nil {
			return fmt.Errorf("the image of row '%s': %w; leave its large columns out of the table's `keep`", record.Escape(r.Row), err)
		}
		c.state.Emit(out)
	}
	return nil
}
