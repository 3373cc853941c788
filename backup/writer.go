package backup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/backup/archive"
	"github.com/tailrace/tailrace/backup/segment"
	"github.com/tailrace/tailrace/consumers"
)

const (
	// heldBytes is about the most that a job keeps in memory, over all its tables.
	heldBytes = 32 << 20
	// fewBytes are not worth a file of their own before the flush, whatever other tables hold.
	fewBytes      = 1 << 20
	uploadsAtOnce = 4
)

// A writer turns a job's messages into segments. The store alone says where it goes on.
type writer struct {
	*Job
	held   atomic.Int64
	tables sync.Map // of *tableWriter, by name
}

var (
	_ consumers.Tracker = (*writer)(nil)
	_ consumers.Resumer = (*writer)(nil)
)

// A tableWriter is used by one call at a time.
type tableWriter struct {
	unordered  bool
	chain      archive.Chain
	compressor *segment.Compressor
	// stored is where each partition's next segment begins. It is never below a position that the
	// sink was given, so a segment cannot claim offsets that the sink did not read.
	stored map[int32]int64
	open   map[int32]*segment.Builder
	held   int64 // as last counted
}

func (w *writer) of(table string) *tableWriter {
	t, _ := w.tables.Load(table)
	return t.(*tableWriter) // The sink asks for positions first.
}

// Positions implements consumers.Resumer.
func (w *writer) Positions(ctx context.Context, lease consumers.Lease) (map[int32]consumers.Position, error) {
	chain, partitions, err := w.resume(ctx, lease.Table, lease.Generation)
	if err != nil {
		return nil, err
	}
	return w.goOn(chain, partitions), nil
}

// goOn has a table's next segments follow those that a chain has.
func (w *writer) goOn(chain archive.Chain, partitions []archive.Partition) map[int32]consumers.Position {
	table := chain.Name
	if t, known := w.tables.Load(table); !known || t.(*tableWriter).chain.ID != chain.ID {
		source, _ := w.Tables.Table(table) // The job has found it.
		w.tables.Store(table, &tableWriter{unordered: unordered(source), chain: chain, compressor: segment.NewCompressor(), stored: map[int32]int64{}, open: map[int32]*segment.Builder{}})
	}
	w.metrics.begin(w.Name, table)
	t, positions := w.of(table), map[int32]consumers.Position{}
	for i, p := range partitions {
		positions[int32(i)], t.stored[int32(i)] = consumers.Position{Next: p.Next, Reread: p.Reread}, max(t.stored[int32(i)], p.Next)
	}
	return positions
}

func (t *tableWriter) builder(partition int32, settle time.Duration) *segment.Builder {
	if t.open[partition] == nil {
		t.open[partition] = segment.NewBuilder(t.compressor, partition, t.stored[partition], settle)
		t.open[partition].Unordered = t.unordered
	}
	return t.open[partition]
}

// Handle implements consumers.Handler. It makes room first, so a store that fails holds the table back.
func (w *writer) Handle(ctx context.Context, batch consumers.Batch) error {
	t := w.of(batch.Table)
	for w.held.Load() > heldBytes && t.held > fewBytes {
		if err := w.publish(ctx, t, t.largest()); err != nil {
			return err
		}
	}
	defer w.count(t)
	var b *segment.Builder
	for _, m := range batch.Messages {
		if m.Retried {
			return fmt.Errorf("a backup cannot take a retried dead letter; begin afresh with `tailrace reload %s --table %s`", w.Name, batch.Table)
		}
		if b == nil || b.Span().Partition != m.Partition {
			b = t.builder(m.Partition, w.config.settle())
		}
		if m.Offset < b.Span().Next { // It is stored already.
			continue
		}
		if err := b.Add(m.Record, m.Offset, m.Published); err != nil {
			return err
		}
		b.Advance(m.Position.Next, m.Position.Reread)
	}
	return nil
}

func (t *tableWriter) largest() (largest *segment.Builder) {
	for _, b := range t.open {
		if largest == nil || b.Held() > largest.Held() {
			largest = b
		}
	}
	return largest
}

func (w *writer) count(t *tableWriter) {
	var held int64
	for _, b := range t.open {
		held += int64(b.Held())
	}
	w.held.Add(held - t.held)
	t.held = held
}

// Track implements consumers.Tracker.
func (w *writer) Track(table string, partition int32, applied consumers.Position) {
	w.of(table).builder(partition, w.config.settle()).Advance(applied.Next, applied.Reread)
}

// Flush implements consumers.Holder.
func (w *writer) Flush(ctx context.Context, table string) error {
	t := w.of(table)
	return w.publish(ctx, t, slices.Collect(maps.Values(t.open))...)
}

// publish stores segments, and keeps those that it could not.
func (w *writer) publish(ctx context.Context, t *tableWriter, builders ...*segment.Builder) error {
	defer w.count(t)
	var uploads errgroup.Group
	uploads.SetLimit(uploadsAtOnce)
	done := make([]bool, len(builders))
	for i, b := range builders {
		summary := b.Finish()
		if done[i] = summary.From == summary.Next; done[i] {
			continue
		}
		uploads.Go(func() error {
			err := t.chain.Publish(ctx, b)
			if done[i] = err == nil; done[i] {
				w.metrics.segments.WithLabelValues(w.Name, t.chain.Name).Inc()
				w.metrics.bytes.WithLabelValues(w.Name, t.chain.Name).Add(float64(summary.Bytes))
			}
			return err
		})
	}
	err := uploads.Wait()
	for i, b := range builders {
		if span := b.Span(); done[i] {
			t.stored[span.Partition] = max(t.stored[span.Partition], span.Next)
			delete(t.open, span.Partition)
		}
	}
	return err
}

// Drop implements consumers.Holder.
func (w *writer) Drop(table string, partitions []int32) {
	t := w.of(table)
	defer w.count(t)
	for _, partition := range partitions {
		delete(t.open, partition)
	}
}
