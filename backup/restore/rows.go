package restore

import (
	"bytes"
	"context"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/backup/fold"
	"github.com/tailrace/tailrace/consumers"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A batch of SQL rows ends at either of these.
const (
	batchRows  = 5000
	batchBytes = 4 << 20
)

// writeRows gives the Handler a table as a snapshot's start and rows. There is no end notice, which would have it delete rows.
func (r *Run) writeRows(ctx context.Context, changes *fold.Changes) error {
	const id = "restore/0"
	table := r.Recipe.Chain.Name
	rows, schema, err := r.rowsOf(changes)
	if err != nil {
		return err
	}
	start := &pb.Record{
		FormatVersion: record.FormatVersion, Form: pb.Form_FORM_NOTICE, Table: table, CommitTimeMicros: r.At.UnixMicro(), SnapshotId: id,
		Mysql: new(pb.MySQLOrigin), Notice: &pb.Notice{Kind: &pb.Notice_SnapshotStart{SnapshotStart: &pb.SnapshotStart{Schema: schema}}},
	}
	if preparer, ok := r.Handler.(consumers.Preparer); ok && !r.DryRun {
		if err := preparer.Prepare(ctx, consumers.Lease{Table: table, Partitions: 1}); err != nil {
			return err
		}
	}
	if !r.DryRun {
		if err := r.begin(); err != nil {
			return err
		}
	}
	batch, size, done := consumers.Batch{Table: table, Partitions: 1, Messages: []consumers.Message{{Record: start}}}, 0, *r.Checkpoint
	err = rows(ctx, func(row *pb.Record) error {
		if done.covers("", row.Row) {
			return nil
		}
		r.Written++
		row.SnapshotId, batch.Messages = id, append(batch.Messages, consumers.Message{Record: row})
		if size += row.SizeVT(); size < batchBytes && len(batch.Messages) < batchRows {
			return nil
		}
		err := r.handle(ctx, batch)
		batch.Messages, size = nil, 0
		return err
	})
	if err != nil {
		return err
	}
	return r.handle(ctx, batch)
}

type rowSource func(context.Context, func(*pb.Record) error) error

// rowsOf gives an HBase table's as images would have them: the newest value of each column that showed at the moment.
func (r *Run) rowsOf(changes *fold.Changes) (rowSource, *pb.Schema, error) {
	if r.Recipe.Manifest.SQL {
		schema, err := changes.Schema()
		return changes.Rows, schema, err
	}
	return func(ctx context.Context, each func(*pb.Record) error) error {
		var row *pb.Record
		err := changes.Cells(ctx, fold.Visible, func(c *fold.Cell) error {
			if c.Kind != pb.CellKind_CELL_KIND_PUT || r.Recipe.Manifest.Dropped(string(c.Family), r.At) {
				return nil
			}
			if row != nil && !bytes.Equal(row.Row, c.Row) {
				if err := each(row); err != nil {
					return err
				}
				row = nil
			}
			if row == nil {
				row = &pb.Record{FormatVersion: record.FormatVersion, Form: pb.Form_FORM_IMAGE, Table: r.Recipe.Chain.Name, Op: pb.Op_OP_INSERT, Row: bytes.Clone(c.Row)}
			} else if last := row.Cells[len(row.Cells)-1]; bytes.Equal(last.Family, c.Family) && bytes.Equal(last.Qualifier, c.Qualifier) {
				return nil
			}
			row.Cells = append(row.Cells, proto.CloneOf(c.Cell))
			return nil
		})
		if err != nil || row == nil {
			return err
		}
		return each(row)
	}, nil, nil
}

func (r *Run) handle(ctx context.Context, batch consumers.Batch) error {
	if r.Progress(humanize.Comma(r.Written) + " rows"); r.DryRun || len(batch.Messages) == 0 {
		return nil
	}
	err := r.Handler.Handle(ctx, batch)
	if holder, ok := r.Handler.(consumers.Holder); ok && err == nil {
		err = holder.Flush(ctx, batch.Table)
	}
	if err != nil {
		return err
	}
	return r.reached("", batch.Messages[len(batch.Messages)-1].Row)
}
