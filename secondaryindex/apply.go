package secondaryindex

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/expr"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
	"github.com/tailrace/tailrace/secondaryindex/store"
)

// heldBytes bounds the writes that wait for the end of a batch.
const heldBytes = 8 << 20

// An application is one batch being written.
type application struct {
	*worker
	*targets
	batch  consumers.Batch
	writes []store.Write
	size   int
}

// Handle implements consumers.Handler.
func (w *worker) Handle(ctx context.Context, batch consumers.Batch) error {
	t, err := w.targetsOf(ctx, batch.Generation, false)
	if err != nil {
		return err
	}
	a := &application{worker: w, targets: t, batch: batch}
	for _, m := range batch.Messages {
		switch m.Form {
		case pb.Form_FORM_IMAGE:
			err = a.image(ctx, m)
		case pb.Form_FORM_NOTICE:
			err = a.notice(ctx, m)
		default:
			err = consumers.Reject(errors.New("an index is made from images, and this change is not one"))
		}
		if err == nil && a.size > heldBytes {
			err = a.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
	return a.flush(ctx)
}

func (a *application) flush(ctx context.Context) error {
	if len(a.writes) == 0 {
		return nil
	}
	if err := a.write(ctx, a.writes...); err != nil {
		return err
	}
	a.metrics.count(a.writes)
	a.writes, a.size = a.writes[:0], 0
	return nil
}

func (a *application) originOf(m consumers.Message) *store.Origin {
	return &store.Origin{Partition: m.Partition, Generation: a.batch.Generation, Offset: m.Offset}
}

func (a *application) image(ctx context.Context, m consumers.Message) error {
	from := a.originOf(m)
	writes, fault := a.worker.own.writesOf(m.Record, a.own.id, from)
	if fault != nil {
		fault = consumers.Reject(fmt.Errorf("row %.200s cannot be indexed: %w; once that is corrected, `tailrace reload %s` goes on past this change",
			record.RowText(m.Record), fault, a.Job.Name))
	}
	// A retried dead letter did all that it could the first time, and later changes may have undone that.
	if m.Retried || fault != nil && len(a.batch.Messages) > 1 {
		return fault
	}
	if a.earlier != nil && m.SnapshotId == "" {
		more, _ := a.earlier.writesOf(m.Record, a.earlier.id, from) // What it cannot index may be why it is being replaced.
		writes = append(writes, more...)
	}
	for _, w := range writes {
		a.size += len(w.Key) + len(w.Value)
	}
	if a.writes = append(a.writes, writes...); fault == nil {
		return nil
	}
	// Now that the change is alone and in its turn, it takes away the entries that the row had.
	if err := a.flush(ctx); err != nil {
		return err
	}
	return fault
}

// writesOf returns what an image does to a build. With an error, that is as if what failed gave no entry.
func (d *definition) writesOf(r *pb.Record, id buildID, from *store.Origin) (writes []store.Write, err error) {
	var before, after entries
	if err := d.checkWhole(r); err != nil {
		return nil, err
	}
	// While `rows` seeds, a row may have had the entries of one with no columns.
	if r.Op != pb.Op_OP_INSERT || r.BeforeUnknown {
		before, _ = d.entriesOf(r.Row, r.Before) // What failed then has no entry now.
	}
	if r.Op != pb.Op_OP_DELETE {
		after, err = d.entriesOf(r.Row, r.Cells)
	}
	// A snapshot's end removes what was not written since its start, and MySQL's may leave out a row that has changed meanwhile.
	renews := r.SnapshotId != "" || r.Mysql != nil || r.BeforeUnknown
	for key, value := range after {
		if old, had := before[key]; renews || !had || !bytes.Equal(old, value) {
			writes = append(writes, store.Write{Item: store.Item{Key: id.key([]byte(key)), Value: value, Version: int64(r.Version)}, From: from})
		}
	}
	for key := range before {
		if _, stays := after[key]; !stays {
			writes = append(writes, store.Write{Item: store.Item{Key: id.key([]byte(key)), Version: int64(r.Version)}, Remove: true, From: from})
		}
	}
	return writes, err
}

// checkWhole refuses an image that is silent about a column which entries depend on.
func (d *definition) checkWhole(r *pb.Record) error {
	in := func(cells []*pb.Cell, name string) bool {
		return slices.ContainsFunc(cells, func(c *pb.Cell) bool { return expr.ColumnName(c) == name })
	}
	if r.Partial && (d.PerCell || d.anyColumn || slices.ContainsFunc(d.columns, func(name string) bool {
		return r.Op != pb.Op_OP_INSERT && !in(r.Before, name) || r.Op != pb.Op_OP_DELETE && !in(r.Cells, name)
	})) {
		return errors.New("the binlog has only some of its columns; set binlog_row_image=FULL")
	}
	if d.table.MySQL != nil || r.Op != pb.Op_OP_UPDATE || r.SnapshotId != "" {
		return nil
	}
	for _, name := range d.columns {
		if !in(r.Cells, name) && !slices.ContainsFunc(r.Absent, func(absent []byte) bool { return string(absent) == name }) {
			return fmt.Errorf("its image was made before column %s was declared; restart `rows` with this config", record.Escape([]byte(name)))
		}
	}
	return nil
}
