package flat

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tailrace/tailrace/consumers"
	pb "github.com/tailrace/tailrace/proto"
)

const (
	batchBytes = 16 << 20
	// loadTimeout ends a load that waits for a lock, or for a server that has gone. Altering and clearing take what they need.
	loadTimeout = 5 * time.Minute
)

// A loader gathers one table's next batch while the last is being loaded.
type loader struct {
	*Decoder
	target *Target
	copy   Copy
	epoch  atomic.Pointer[Epoch]

	lanes      map[int32]*lane
	rows, size int // held
	loading    Background
	unloaded   bool // some lane's sent is not empty
}

// A lane is one partition. While a load is under way, only that uses sent and stored.
type lane struct {
	held, sent []Event
	stored     *Mark
	used       bool // since its Mark was read
}

func (l *loader) resume(ctx context.Context, epoch Epoch) (map[int32]consumers.Position, error) {
	if err := l.loading.Wait(ctx); ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	// Kafka first. It is told of an offset only once that is stored, so what it has and the store lacks was lost.
	committed, err := l.Committed(ctx, l.Table, epoch.Generation)
	if err != nil {
		return nil, err
	}
	marks, schemas, err := l.copy.Marks(ctx, epoch)
	if err != nil {
		return nil, err
	}
	l.Learn(schemas)
	same, lost := *l.epoch.Swap(&epoch) == epoch, false
	for partition, p := range l.lanes {
		if !p.used { // The Sink may be reading it from the Mark that it had.
			lost = lost || same && p.stored != nil && marks[partition].Next < p.stored.Next
			delete(l.lanes, partition)
		}
	}
	if lost {
		return nil, consumers.ErrMoved
	}
	positions := map[int32]consumers.Position{}
	for partition, mark := range marks {
		if positions[partition] = mark.Position; l.lanes[partition] == nil {
			l.lanes[partition] = &lane{stored: &mark}
		}
	}
	for partition, offset := range committed {
		if _, stored := marks[partition]; !stored {
			positions[partition] = consumers.Position{Next: offset, Reread: offset}
		}
	}
	if len(positions) > len(marks) {
		err = l.Refresh(ctx, time.Now(), "the store has lost it")
	}
	return positions, err
}

func (l *loader) take(ctx context.Context, batch consumers.Batch) error {
	if l.rows >= l.target.Traits.Rows || l.size >= batchBytes {
		if err := l.send(ctx); err != nil {
			return err
		}
	}
	events, err := l.Decode(ctx, batch)
	if slices.ContainsFunc(events, l.passed) { // Its last owner has loaded more since.
		return consumers.ErrMoved
	}
	for _, e := range events {
		l.hold(e)
	}
	return err
}

// passed reports whether a partition's first event is behind its Mark.
func (l *loader) passed(e Event) bool {
	p := l.lanes[e.Partition]
	return p != nil && !p.used && p.stored != nil && e.Position.Next <= p.stored.Next
}

func (l *loader) hold(e Event) {
	p := l.lanes[e.Partition]
	if p == nil {
		p = new(lane)
		l.lanes[e.Partition] = p
	}
	p.used = true
	if last := len(p.held) - 1; last >= 0 && e.Row == nil && e.Change == nil && e.Clear == nil && p.held[last].Change == nil && p.held[last].Clear == nil {
		p.held[last].Position, p.held[last].Version = e.Position, max(e.Version, p.held[last].Version)
		return
	}
	if p.held, l.rows = append(p.held, e), l.rows+1; e.Row != nil {
		l.size += e.Row.Size()
	}
}

func (l *loader) drop(partitions []int32) {
	for _, partition := range partitions {
		delete(l.lanes, partition) // A load that has it still is harmless, since only one of two moves can be made.
	}
}

// finish returns nil once all that was sent is loaded. It tries again what has failed.
func (l *loader) finish(ctx context.Context) error {
	if !l.unloaded {
		return nil
	}
	if !l.loading.Begun() {
		l.start()
	}
	err := l.loading.Wait(ctx)
	l.unloaded = err != nil
	return err
}

func (l *loader) send(ctx context.Context) error {
	if err := l.finish(ctx); err != nil {
		return err
	}
	for _, p := range l.lanes {
		p.sent, p.held = p.held, nil
	}
	l.rows, l.size, l.unloaded = 0, 0, true
	l.start()
	return nil
}

func (l *loader) flush(ctx context.Context) error {
	if err := l.send(ctx); err != nil {
		return err
	}
	return l.finish(ctx)
}

func (l *loader) start() {
	lanes, epoch := maps.Clone(l.lanes), *l.epoch.Load()
	l.loading.Go(func() error {
		for more := true; more; {
			if err := l.loadRows(l.target.life, lanes, epoch); err != nil {
				return err
			}
			more = false
			for _, p := range lanes {
				if len(p.sent) > 0 {
					if err := l.obey(l.target.life, &p.sent[0]); err != nil {
						return err
					}
					more = true
				}
			}
		}
		return nil
	})
}

// loadRows loads each partition up to its next notice.
func (l *loader) loadRows(ctx context.Context, lanes map[int32]*lane, epoch Epoch) error {
	var rows []*Row
	var moves []Move
	taken := map[*lane]int{}
	for _, partition := range slices.Sorted(maps.Keys(lanes)) {
		p := lanes[partition]
		move := Move{Epoch: epoch, Partition: partition, From: p.stored}
		if p.stored != nil {
			move.To = *p.stored
		}
		count := 0
		for ; count < len(p.sent) && p.sent[count].Change == nil && p.sent[count].Clear == nil; count++ {
			e := &p.sent[count]
			if move.To = (Mark{e.Position, max(e.Version, move.To.Version)}); e.Row != nil {
				rows = append(rows, e.Row)
			}
		}
		if taken[p] = count; count > 0 && !l.Restoring && partition != noPartition && (p.stored == nil || p.stored.Position != move.To.Position) {
			moves = append(moves, move)
		}
	}
	if !l.target.History {
		rows = merge(rows)
	}
	if len(rows)+len(moves) > 0 {
		ctx, cancel := context.WithTimeout(ctx, loadTimeout)
		defer cancel()
		if err := l.copy.Load(ctx, rows, moves); err != nil {
			return err
		}
	}
	for _, move := range moves {
		lanes[move.Partition].stored = &move.To
	}
	for p, count := range taken {
		clear(p.sent[:count])
		p.sent = p.sent[count:]
	}
	return nil
}

// merge leaves the last row of each key, with what the earlier ones tell of its absent values.
func merge(rows []*Row) []*Row {
	places, merged := make(map[string]int, len(rows)), rows[:0]
	for _, row := range rows {
		i, seen := places[string(row.Key)]
		if !seen {
			places[string(row.Key)], merged = len(merged), append(merged, row)
			continue
		}
		if earlier := merged[i]; earlier.Schema.Equal(row.Schema) {
			for n, v := range row.Values {
				if v.State == Absent && earlier.Op == pb.Op_OP_DELETE {
					row.Values[n].State = Null
				} else if v.State == Absent {
					row.Values[n] = earlier.Values[n]
				}
			}
		}
		merged[i] = row
	}
	return merged
}

// obey does what a notice calls for, and leaves the rest of its event to the next load.
func (l *loader) obey(ctx context.Context, e *Event) (err error) {
	switch c := e.Clear; {
	case e.Change != nil:
		err = l.copy.Alter(ctx, e.Change)
	case !l.target.History:
		if err = l.copy.Clear(ctx, c); errors.Is(err, ErrTooMany) {
			err = l.Spare(ctx, l.Table.Name, c.Partition)
		}
	default:
		e.Row = &Row{Cleared: c, Partition: c.Partition, Version: c.Below - 1, Micros: c.Micros}
	}
	if err == nil {
		e.Change, e.Clear = nil, nil
	}
	return err
}
