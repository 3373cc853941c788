package consumers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	pb "github.com/tailrace/tailrace/proto"
)

// lookBack is how many applied records a partition's new owner reads first, to learn the marks.
const lookBack = 10_000

// owned is a partition that is assigned to this worker.
type owned struct {
	partition
	applied, committed Position

	// Only with a Ledger.
	marked        Position // where the marks that it has were taken
	unsaved       bool     // it has none
	retried, told int64    // the offset below which this partition's dead letters are retried, and what was committed of that
}

func (s *session) partitions() []int32 { return slices.Sorted(maps.Keys(s.owned)) }

// assigned is called with newly assigned partitions, and says where to fetch each from.
func (s *session) assigned(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	ids := slices.Sorted(maps.Keys(offsets[s.topic]))
	s.lookout.stopAwaiting(ids)
	var restored map[int32]*owned
	var err error
	if s.ledger != nil {
		restored, err = s.restore(ctx, ids)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = s.assign(ctx, offsets[s.topic], restored)
	}
	if err != nil && ctx.Err() == nil {
		s.broken = err
	}
	s.settled = err == nil
	if ctx.Err() == nil {
		s.unrestorable.Store(errors.Is(err, kafka.ErrStranded))
	}
	return offsets, err
}

func (s *session) assign(ctx context.Context, offsets map[int32]kgo.Offset, restored map[int32]*owned) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	positions, err := s.positions(ctx)
	if err != nil {
		return err
	}
	starts, err := kafka.StartOffsets(ctx, s.client, s.topic)
	if err != nil {
		return err
	}
	if len(starts) != len(s.plan.Offsets) {
		return fmt.Errorf("topic %s: %w; %s", s.topic, ErrTopicChanged, s.rewindAdvice())
	}
	if s.ledger == nil { // An assignment that was cut short is made again.
		s.release(ctx, slices.Collect(maps.Keys(offsets)), false)
	}
	for id := range offsets {
		p := restored[id]
		if p == nil {
			first := s.plan.Offsets[id]
			position, ok := positions[id]
			if !ok {
				position = Position{first, first}
			}
			from := min(position.Reread, max(position.Next-lookBack, starts[id], first))
			p = &owned{partition: partition{next: from}, applied: position, committed: position, marked: position, unsaved: true}
		}
		if p.applied.Reread < starts[id] {
			return at(s.Table, s.topic, id, p.applied.Reread, fmt.Errorf("%w; raise the topic's retention, and %s", ErrOffsetsLost, s.rewindAdvice()))
		}
		s.owned[id], offsets[id] = p, kgo.NewOffset().At(p.next)
	}
	return nil
}

// positions returns how far each partition has been applied, by the Handler's own record if it keeps one.
func (s *session) positions(ctx context.Context) (map[int32]Position, error) {
	if s.ledger != nil {
		return nil, nil
	}
	if resumer, ok := s.sink.handler.(Resumer); ok {
		// A worker that has slept through a rewind must not make its store take up the old generation.
		err := s.sink.board.Sync(ctx)
		if desired, _ := s.sink.board.Desired(s.Task); err != nil || desired.Plan == nil || desired.Plan.Generation != s.plan.Generation {
			return nil, cmp.Or(err, errors.New("the job has been rewound meanwhile"))
		}
		return resumer.Positions(ctx, s.lease(s.plan))
	}
	committed, err := control.Committed(ctx, s.client, s.Group(s.plan.Generation), s.topic)
	positions := map[int32]Position{}
	for id, o := range committed {
		positions[id] = positionOf(o.At, o.Metadata)
	}
	return positions, err
}

func (s *session) revoked(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
	s.lookout.stopAwaiting(partitions[s.topic])
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release(ctx, partitions[s.topic], true)
}

func (s *session) lost(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
	s.lookout.stopAwaiting(partitions[s.topic])
	s.mu.Lock()
	defer s.mu.Unlock()
	s.release(ctx, partitions[s.topic], false)
}

// release lets go of partitions. Whatever of them is not committed, their next owner applies again.
func (s *session) release(ctx context.Context, ids []int32, commit bool) {
	if s.ledger != nil {
		defer s.ledger.Drop(ids) // also those that were restored, and then not assigned after all
	}
	ids = slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return s.owned[id] == nil })
	if len(ids) == 0 {
		return
	}
	if commit {
		if err := s.commit(context.WithoutCancel(ctx), true); err != nil {
			s.sink.Log.Warn("could not commit, so some changes will be applied again", "table", s.Table, "error", err)
		}
	}
	if holder, ok := s.sink.handler.(Holder); ok {
		holder.Drop(s.Table, ids)
	}
	for _, id := range ids {
		s.decoder.forget(&s.owned[id].partition, id, func(*pb.Record, time.Time) bool { return true })
		delete(s.owned, id)
	}
	s.fetched = slices.DeleteFunc(s.fetched, func(kr *kgo.Record) bool { return s.owned[kr.Partition] == nil })
	s.pending = slices.DeleteFunc(s.pending, func(it item) bool { return s.owned[it.Partition] == nil })
}
