package processor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/kafka"
)

// quietAfter is how long a table must bring no change for its timers to go by the clock again.
const quietAfter = 2 * time.Second

// lookEvery is how often a table with timers to call asks where its topic ends.
const lookEvery = 250 * time.Millisecond

// progress is how far reading has come, in commit time.
type progress struct {
	committed int64     // in microseconds
	heard     time.Time // when that was read
}

func (p *progress) note(messages []consumers.Message) {
	last := messages[len(messages)-1] // Its server's clock may be far ahead.
	p.committed, p.heard = max(p.committed, min(last.CommitTimeMicros, last.Published.UnixMicro())), time.Now()
}

func (p *progress) quiet() bool { return time.Since(p.heard) >= quietAfter }

func (b *book) Advance(ctx context.Context, ids []int32) error {
	if b.ByCommitTime {
		b.noteDrained(ctx, ids)
	}
	for _, id := range ids {
		p := b.partition(id)
		err := p.tick(ctx)
		if err == nil {
			_, err = p.fire(ctx, b.timeOfTimers(p))
		}
		if err != nil {
			return b.watch(err)
		}
	}
	return nil
}

// noteDrained finds the quiet partitions that have no backlog. Silence alone may be a takeover, or a broker that is away.
func (b *book) noteDrained(ctx context.Context, ids []int32) {
	now := b.Now()
	waits := func(id int32) bool { return b.partition(id).reading.quiet() && !b.partition(id).due.After(now) }
	if time.Since(b.looked) < lookEvery || !slices.ContainsFunc(ids, waits) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	ends, _ := kafka.EndOffsets(ctx, b.writer.Client(), b.lease.Topic) // Without them timers wait, and the job reports the brokers.
	for _, id := range ids {
		if p := b.partition(id); int(id) < len(ends) && p.position.next >= ends[id] {
			p.drained = now.UnixMicro()
		}
	}
	b.looked = time.Now()
}

func (b *book) timeOfTimers(p *partition) time.Time {
	if !b.ByCommitTime {
		return b.Now()
	}
	reached := p.reading.committed
	switch {
	case !p.reading.quiet():
	case !b.reading.quiet(): // The source may be working through a backlog of its own.
		reached = max(reached, min(p.drained, b.reading.committed))
	default:
		reached = max(reached, p.drained)
	}
	return time.UnixMicro(min(reached, b.Now().UnixMicro()))
}

// tick calls Logic.Tick, if it is time to.
func (s *State) tick(ctx context.Context) error {
	if s.worker.Tick == nil || time.Since(s.ticked) < time.Second {
		return nil
	}
	saved := s.savepoint()
	if err := s.finish(s.worker.Tick(ctx, s)); err != nil {
		s.uncommitted = saved
		return fmt.Errorf("partition %d: %v", s.partition, err) //nolint:errorlint // No message is to be rejected for it.
	}
	s.ticked = time.Now()
	return nil
}
