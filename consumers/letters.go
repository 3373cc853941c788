package consumers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	pb "github.com/tailrace/tailrace/proto"
)

// lettersAtOnce lets live changes and rebalances get their turn.
const lettersAtOnce = 100

// retryLetters handles some of the dead letters below an offset again. They bypass the marks, which have
// seen them. One that is rejected again goes to the end of the topic.
func (s *session) retryLetters(ctx context.Context, until int64) error {
	if until == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if s.ledger != nil {
		return s.retryOwn(ctx, until)
	}
	// One worker does it all: the one with the first partition.
	if s.owned[0] == nil || until <= s.retried {
		return nil
	}
	start, done, more, err := s.retrySome(ctx, 0, until, func(control.Letter) (bool, error) { return true, nil })
	if err == nil && done > start {
		if err = s.flush(ctx); err == nil {
			err = s.dead.Discard(ctx, done)
		}
	}
	if err == nil && !more {
		s.retried = until
	}
	return err
}

// retryOwn is for a Ledger, where a letter needs the state of its own partition. That state knows
// which letters are outstanding, so none takes effect twice, or in a later generation.
func (s *session) retryOwn(ctx context.Context, until int64) error {
	from := until
	for _, p := range s.owned {
		from = min(from, p.retried)
	}
	if from < until {
		_, done, more, err := s.retrySome(ctx, from, until, func(letter control.Letter) (bool, error) {
			if p := s.owned[letter.Partition]; p == nil || letter.Next <= p.retried {
				return false, nil
			}
			return s.ledger.IsAside(letter.Partition, letter.Offset)
		})
		if err != nil {
			return err
		}
		if !more {
			done = until
		}
		for _, p := range s.owned {
			p.retried = max(p.retried, done)
		}
		return nil
	}
	if s.owned[0] == nil || until <= s.retried || time.Since(s.askedOthers) < time.Second {
		return nil
	}
	s.askedOthers = time.Now()
	committed, err := control.Committed(ctx, s.client, s.Group(s.plan.Generation), s.topic)
	for id := range s.plan.Offsets {
		if err != nil || retriedOf(committed[int32(id)].Metadata) < until {
			return err
		}
	}
	if err := s.dead.Discard(ctx, until); err != nil {
		return err
	}
	s.retried = until
	return nil
}

// retrySome returns where it began, and the offset below which it has finished with all that is wanted.
func (s *session) retrySome(ctx context.Context, from, until int64, wanted func(control.Letter) (bool, error)) (start, done int64, more bool, err error) {
	start, end, err := s.dead.Span(ctx)
	if err != nil {
		return 0, 0, false, err
	}
	start = max(start, from)
	count, done := 0, start
	for letter, err := range s.dead.Read(ctx, start, min(until, end)) {
		var want bool
		if err == nil {
			want, err = wanted(letter)
		}
		if want {
			var it item
			if it, err = s.itemOf(ctx, letter); err == nil {
				_, err = s.apply(ctx, []item{it})
			}
		}
		if err != nil {
			return 0, 0, false, err
		}
		count, done = count+1, letter.Clear
		if count >= lettersAtOnce && done == letter.Next {
			return start, done, true, nil
		}
	}
	return start, done, false, nil
}

func (s *session) itemOf(ctx context.Context, letter control.Letter) (item, error) {
	decoder := newDecoder(s.Table, time.Time{}, time.Time{}) // The session's may keep each record until the next poll.
	it := item{Message: Message{Partition: letter.Partition, Offset: letter.Offset, Published: letter.Published, Retried: true}, value: letter.Value}
	if len(letter.Value) > 0 {
		it.Record, it.err = decoder.decode(letter.Value)
	} else if kr, err := kafka.RecordAt(ctx, s.sink.Kafka, s.topic, letter.Partition, letter.Offset); errors.Is(err, kafka.ErrGone) {
		it.err = fmt.Errorf("the letter has no record, and %w; reload the job", err)
	} else if err != nil {
		return it, err
	} else {
		decoder.raw = s.raw()
		it.Record, it.err = decoder.recordOf(kr)
	}
	if it.GetForm() == pb.Form_FORM_PART {
		it.err = errors.New("a part that could not be joined; rewind the job to before it")
	}
	return it, nil
}
