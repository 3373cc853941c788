package hive

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/files"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/replayer/flat"
)

const (
	// memoryBytes is what the open rounds of a job's tables may hold together, before they go to disk.
	memoryBytes = 48 << 20
	// A round ends early with this many folders, or this many times `roll_size` in all.
	mostFolders = 10_000
	mostFiles   = 8
	// quietFor is how long a round without rows stays open. Its offsets are stored only so that retention does not pass them.
	quietFor = time.Hour
)

// A table is one table's files, and what is on its way to them.
type table struct {
	*settings
	*flat.Decoder
	// root has the files, and books the layouts and the ledger. Hive passes over a folder that starts with _.
	root, books string

	layout  *layout
	placer  placer
	epoch   string
	lanes   map[int32]*lane
	ready   []*round // that have ended
	dropped []int32  // since publishing last began
	slow    bool     // the last Flush ran out of time

	publishing flat.Background
	sealed     []*round // which only that uses while it is under way
	declarer   *declarer
}

// A lane is one Kafka partition.
type lane struct {
	open   *round
	opened time.Time
	redo   *intent // that the open round must match
	used   bool    // since its standing was read
}

func (t *table) files() string { return t.format + " " + t.config.Partition.String() }

func (t *table) layoutName(revision int) string {
	return fmt.Sprintf("%s/layout/%010d.json", t.books, revision)
}

// readLayout returns the newest.
func (t *table) readLayout(ctx context.Context) (*layout, error) {
	listed, err := files.All(ctx, t.store, t.books+"/layout/")
	if err != nil || len(listed) == 0 {
		return newLayout(t.Table.Name, t.files()), err
	}
	name := listed[len(listed)-1].Name
	content, err := files.Read(ctx, t.store, name)
	if err != nil {
		return nil, err
	}
	l, err := parseLayout(content)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", t.store.URL(name), err)
	case l.Table != t.Table.Name || l.Files != t.files():
		return nil, fmt.Errorf("%s has table %s as %s; choose another name with `as` or `rename`, or delete it and %s", t.store.URL(t.root), l.Table, l.Files, t.store.URL(t.books))
	}
	return l, nil
}

// places returns the fields of a schema's columns, which it first adds to the layout if they are new.
func (t *table) places(ctx context.Context, c *flat.Change) ([]int, error) {
	for t.layout.lacks(c) {
		newest, err := t.readLayout(ctx)
		if err != nil {
			return nil, err
		}
		if t.layout = newest; !newest.lacks(c) {
			break
		}
		next, stale := t.layout.with(c, t.config.Partition.column())
		if stale && !c.Scanning { // The request comes first, so that no crash loses it.
			if err := t.Refresh(ctx, c.Time, "its columns have changed"); err != nil {
				return nil, err
			}
		}
		content, err := json.Marshal(next)
		if err == nil {
			err = files.Write(ctx, t.store, t.layoutName(next.Revision), content)
		}
		if err == nil {
			if t.layout = next; next.Revision > 1 { // There may be no row with it for long.
				t.declarer.note("", next.Revision)
				t.declarer.wake()
			}
		} else if !errors.Is(err, files.ErrExists) {
			return nil, err
		}
	}
	return t.layout.mapping(c.Schema).Places, nil
}

func (t *table) resume(ctx context.Context, epoch flat.Epoch) (map[int32]consumers.Position, error) {
	if err := t.publishing.Wait(ctx); ctx.Err() != nil {
		return nil, cmp.Or(err, ctx.Err())
	}
	t.forget()
	standings, err := t.standings(ctx, nameOf(epoch))
	if err != nil {
		return nil, err
	}
	l, err := t.readLayout(ctx)
	if err != nil {
		return nil, err
	}
	t.layout, t.epoch = l, nameOf(epoch)
	for _, m := range l.Mappings {
		t.Learn([]*flat.Schema{m.Schema})
	}
	maps.DeleteFunc(t.lanes, func(_ int32, p *lane) bool { return !p.used })
	positions := map[int32]consumers.Position{}
	for partition, s := range standings {
		if s.done != nil {
			positions[partition] = *s.done
		}
		if t.lanes[partition] == nil {
			t.lanes[partition] = &lane{open: t.newRound(partition, positions[partition].Next), opened: time.Now(), redo: s.unfinished}
		}
	}
	if len(positions) > 0 && len(l.Mappings) > 0 { // The last worker may have ended before it told Trino.
		t.declarer.note("", l.Revision)
		t.declarer.wake()
	}
	return positions, nil
}

func (t *table) newRound(partition int32, from int64) *round {
	return &round{intent: intent{Format: intentFormat, From: from, Next: from}, epoch: t.epoch, partition: partition, published: map[string]bool{}}
}

// An entry is an event that is ready for its round.
type entry struct {
	flat.Event
	places []int
	folder string
}

func (t *table) take(ctx context.Context, batch consumers.Batch) error {
	if len(t.ready) > 0 {
		if err := t.send(ctx); err != nil {
			return err
		}
	}
	if err := t.makeRoom(); err != nil {
		return err
	}
	events, err := t.Decode(ctx, batch)
	if err != nil {
		return err
	}
	entries, known := make([]entry, len(events)), map[*flat.Schema][]int{}
	for i, e := range events {
		if p := t.lanes[e.Partition]; p != nil && e.Position.Next <= p.open.From { // Its last owner has published more since.
			return consumers.ErrMoved
		}
		if entries[i], err = t.prepare(ctx, e, known); err != nil {
			return err
		}
	}
	for _, e := range entries {
		t.add(e)
	}
	return nil
}

func (t *table) makeRoom() error {
	memory := 0
	for _, p := range t.lanes {
		memory += p.open.memory
	}
	if memory <= memoryBytes/int(t.count.Load()) {
		return nil
	}
	for _, p := range t.lanes {
		if err := p.open.spill(); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) prepare(ctx context.Context, e flat.Event, known map[*flat.Schema][]int) (_ entry, err error) {
	prepared := entry{Event: e}
	switch {
	case e.Change != nil:
		_, err = t.places(ctx, e.Change)
		return prepared, err
	case e.Clear != nil && len(t.layout.Mappings) > 0:
		prepared.Row = &flat.Row{Cleared: e.Clear, Partition: e.Partition, Version: e.Clear.Below - 1, Micros: e.Clear.Micros}
	case e.Row == nil:
		return prepared, nil
	default:
		if err := t.admit(e.Row); err != nil {
			return prepared, consumers.Reject(fmt.Errorf("row %s: %w", e.Row.Schema.KeyText(e.Row.Key), err))
		}
		if prepared.places = known[e.Row.Schema]; prepared.places == nil {
			if prepared.places, err = t.places(ctx, &flat.Change{Schema: e.Row.Schema, Since: e.Version, Time: time.Now()}); err != nil {
				return prepared, err
			}
			known[e.Row.Schema] = prepared.places
		}
	}
	prepared.folder, err = t.placer.of(prepared.Row)
	return prepared, err
}

// admit refuses what a reader would take for something else.
func (t *table) admit(row *flat.Row) error {
	if t.format != csvFormat || t.config.Trino == nil {
		return nil
	}
	for i, v := range row.Values {
		if column := &row.Schema.Columns[i]; !column.IsBinary() && (bytes.ContainsAny(v.Text, "\n\r"+csvEscape) || string(v.Text) == csvNull) {
			return fmt.Errorf(`column %s has a line break or U+0001, or is \N, which Trino cannot read from CSV; use another format`, column.Name)
		}
	}
	return nil
}

func (t *table) add(e entry) {
	p := t.lanes[e.Partition]
	if p == nil {
		p = &lane{open: t.newRound(e.Partition, 0), opened: time.Now()}
		t.lanes[e.Partition] = p
	}
	if e.Position.Next <= p.open.From {
		return
	}
	if p.used = true; p.redo != nil && e.Position.Next > p.redo.Next {
		t.seal(p)
	}
	if e.Row != nil {
		p.open.add(e.folder, e.Row, e.places)
	}
	r, size := p.open, int64(cmp.Or(t.config.RollSize, 128<<20))
	r.Next, r.Reread = e.Position.Next, e.Position.Reread
	if p.redo != nil && r.Next == p.redo.Next || p.redo == nil && (r.largest >= size || r.size >= mostFiles*size || len(r.folders) >= mostFolders) {
		t.seal(p)
	}
}

// seal ends a lane's round.
func (t *table) seal(p *lane) {
	r := p.open
	if r.Clock = time.Now().UTC().Truncate(time.Second); p.redo != nil {
		r.intent, r.redone, p.redo = *p.redo, true, nil
	}
	t.ready, p.open, p.opened = append(t.ready, r), t.newRound(r.partition, r.Next), time.Now()
}

func (t *table) flush(ctx context.Context) error {
	for _, p := range t.lanes {
		if p.redo == nil && p.open.Next > p.open.From && (len(p.open.folders) > 0 || p.open.From == 0 || time.Since(p.opened) > quietFor) {
			t.seal(p)
		}
	}
	slow := t.slow
	err := t.send(ctx)
	// Were it to wait for each, a store that is slow would be given a round for every batch, and never catch up.
	if err == nil && !slow {
		err = t.publishing.Wait(ctx)
	}
	t.slow = ctx.Err() != nil
	return err
}

// send begins to publish the rounds that have ended, once the last have been. After an error it tries those again.
func (t *table) send(ctx context.Context) error {
	err := t.publishing.Wait(ctx)
	if t.publishing.Begun() {
		return err
	}
	if t.forget(); err == nil && len(t.sealed) > 0 {
		t.publishing.Go(t.work())
		err = t.publishing.Wait(ctx)
	}
	if err == nil {
		t.sealed, t.ready = t.ready, nil
		t.publishing.Go(t.work())
	}
	return err
}

// work keeps trying if nobody waits for it, since an idle table may not be flushed again for long.
func (t *table) work() func() error {
	l, patient := t.layout, t.slow
	return func() error {
		for {
			err := t.publishSealed(l)
			if err == nil || !patient {
				return err
			}
			t.Log.Warn("some files are not published yet", "job", t.Job.Name, "table", t.Table.Name, "error", err)
			if errors.Is(err, consumers.ErrMoved) || retry.Sleep(t.life, 5*time.Second) != nil {
				return err
			}
		}
	}
}

// publishSealed takes the partitions side by side, and each one's rounds in order.
func (t *table) publishSealed(l *layout) error {
	byPartition := map[int32][]*round{}
	for _, r := range t.sealed {
		byPartition[r.partition] = append(byPartition[r.partition], r)
	}
	var all errgroup.Group
	for _, rounds := range byPartition {
		all.Go(func() error {
			if err := t.publishers.Acquire(t.life, 1); err != nil {
				return err
			}
			defer t.publishers.Release(1)
			for _, r := range rounds {
				if err := t.publish(t.life, r, l); err != nil {
					return err
				}
				for name := range r.folders {
					t.declarer.note(t.folderOf(r, name), l.Revision)
				}
				r.close()
				r.done = true
			}
			return nil
		})
	}
	err := all.Wait()
	t.sealed = slices.DeleteFunc(t.sealed, func(r *round) bool { return r.done })
	t.declarer.wake()
	return err
}

func (t *table) drop(partitions []int32) {
	for _, partition := range partitions {
		if p := t.lanes[partition]; p != nil {
			p.open.close()
		}
		delete(t.lanes, partition)
		t.dropped = append(t.dropped, partition)
	}
	t.ready = without(t.ready, partitions)
}

// forget gives up the dropped partitions' rounds that publishing had not got to. It must not be under way.
func (t *table) forget() { t.sealed, t.dropped = without(t.sealed, t.dropped), nil }

func without(rounds []*round, partitions []int32) []*round {
	return slices.DeleteFunc(rounds, func(r *round) bool {
		dropped := slices.Contains(partitions, r.partition)
		if dropped {
			r.close()
		}
		return dropped
	})
}
