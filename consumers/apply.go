package consumers

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/retry"
)

// step applies the next of what is pending. After an error it can be called again.
func (s *session) step(ctx context.Context, retryUntil int64) error {
	s.mu.Lock()
	count, full := min(len(s.pending), s.limit), s.full()
	s.mu.Unlock()
	if full { // A rebalance has put the commit off.
		return retry.Sleep(ctx, idlePause)
	}
	if err := s.sink.limiter.WaitN(ctx, count); err != nil {
		return err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.retryLetters(ctx, retryUntil); err != nil {
		return err
	}
	done, err := s.apply(ctx, s.pending[:min(count, len(s.pending))])
	for _, it := range s.pending[:done] {
		s.owned[it.Partition].applied = it.Position
	}
	if s.pending = s.pending[done:]; len(s.pending) == 0 {
		// Records that gave no message count as applied too.
		for _, p := range s.owned {
			if p.next > p.applied.Next || p.next == p.applied.Next && s.ledger != nil {
				p.applied = p.position()
			}
		}
		s.limit = s.sink.MaxBatch
		s.clearDesk()
	}
	if s.ledger != nil && err == nil {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return s.ledger.Advance(ctx, s.partitions())
	}
	return err
}

// apply hands the leading items to the Handler, and returns how many are done with.
func (s *session) apply(ctx context.Context, items []item) (done int, err error) {
	if len(items) == 0 {
		return 0, nil
	}
	if items[0].err != nil {
		return s.setAside(ctx, items[0], items[0].err)
	}
	if bad := slices.IndexFunc(items, func(it item) bool { return it.err != nil }); bad >= 0 {
		items = items[:bad]
	}
	switch err := s.handle(ctx, items); {
	case err == nil:
		return len(items), nil
	case !Rejected(err):
		return 0, err
	case len(items) == 1:
		return s.setAside(ctx, items[0], err)
	default:
		s.limit = len(items) / 2
		return 0, nil
	}
}

func (s *session) handle(ctx context.Context, items []item) error {
	batch := Batch{Table: s.Table, Generation: s.plan.Generation, Partitions: int32(len(s.plan.Offsets))}
	if d := s.desk; d != nil && s.sink.Reuse { // A retried letter has no desk.
		clear(d.messages[min(len(items), len(d.messages)):])
		d.messages = slices.Grow(d.messages[:0], len(items))[:len(items)]
		batch.Messages = d.messages
	} else {
		batch.Messages = make([]Message, len(items))
	}
	for i := range items {
		batch.Messages[i] = items[i].Message
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.handler.Handle(ctx, batch); err != nil {
		return err
	}
	s.applied.Add(int64(len(items)))
	s.lastCommit.Store(items[len(items)-1].CommitTimeMicros)
	s.noteDelay(items)
	return nil
}

// setAside makes an item a dead letter, or stops at it.
func (s *session) setAside(ctx context.Context, it item, cause error) (done int, err error) {
	if !s.sink.DeadLetters {
		return 0, at(s.Table, s.topic, it.Partition, it.Offset, fmt.Errorf("%w; mend the cause, or turn the job's dead letters on", cause))
	}
	if s.sink.BareLetters {
		it.value = nil
	} else if it.Record != nil { // The Kafka record may be only its last part.
		if it.value, err = it.MarshalVT(); err != nil {
			return 0, err
		}
	}
	letter := control.Letter{Partition: it.Partition, Offset: it.Offset, Published: it.Published, Error: cause.Error(), Value: it.value}
	if err := s.dead.Add(ctx, letter); err != nil {
		return 0, err
	}
	if s.ledger != nil {
		s.ledger.SetAside(it.Partition, it.Offset)
	}
	s.letters.Add(1)
	s.sink.Log.Warn("a record went to the dead-letter topic", "table", s.Table, "partition", it.Partition, "offset", it.Offset, "error", cause)
	s.limit = s.sink.MaxBatch
	return 1, nil
}
