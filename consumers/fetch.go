package consumers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/proto/record"
)

// poll decodes more records, once the last are applied.
func (s *session) poll(ctx context.Context) error {
	s.mu.Lock()
	busy, spent, broken := len(s.pending) > 0, len(s.fetched) == 0, s.broken
	s.mu.Unlock()
	if busy || broken != nil {
		return broken
	}
	if spent {
		if err := s.fetch(ctx); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clearDesk(); len(s.fetched) == 0 {
		return nil
	}
	if s.desk = s.share.takeDesk(); s.sink.Reuse {
		s.decoder.parse = s.desk.arena.Decode
	}
	s.pending = s.desk.items[:0]
	defer func() { s.desk.items = s.pending }()
	some := s.fetched[:min(len(s.fetched), s.sink.MaxBatch)]
	if s.ledger != nil {
		some = leading(some, ledgerBatchBytes)
	}
	s.fetched = s.fetched[len(some):]
	defer clear(some)
	for _, kr := range some {
		p := s.owned[kr.Partition]
		if p == nil {
			return fmt.Errorf("partition %d was fetched without being assigned", kr.Partition)
		}
		feeds := len(p.marks.feeds)
		r, err := s.decoder.take(&p.partition, kr)
		if len(p.marks.feeds) > feeds && kr.Offset >= p.applied.Next {
			if err := s.checkFeeds(p.marks.feeds); err != nil {
				return at(s.Table, s.topic, kr.Partition, kr.Offset, err)
			}
		}
		// What lies before the position is read only to learn marks and parts.
		if (r != nil || err != nil) && kr.Offset >= p.applied.Next && (s.sink.AllSnapshots || control.SnapshotFor(s.Job, r.GetSnapshotId())) {
			s.pending = append(s.pending, item{p.message(r, kr), kr.Value, err})
		}
	}
	return nil
}

// clearDesk is for when nothing is pending.
func (s *session) clearDesk() {
	if s.desk != nil {
		s.share.giveBack(s.desk)
		s.desk, s.pending, s.decoder.parse = nil, nil, record.Decode
	}
}

// leading returns the first records, up to the one that reaches a size.
func leading(records []*kgo.Record, size int) []*kgo.Record {
	for i, kr := range records {
		if size -= len(kr.Value); size <= 0 {
			return records[:i+1]
		}
	}
	return records
}

// fetch takes all that has arrived, since only then does the client ask for more. It waits only briefly, so that commands are noticed.
func (s *session) fetch(ctx context.Context) error {
	wait, cancel := context.WithTimeout(ctx, min(idlePause, max(s.sink.CommitEvery/2, 10*time.Millisecond)))
	defer cancel()
	fetches := s.client.PollFetches(wait)
	defer s.client.AllowRebalance()

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetched = fetches.Records(); s.broken != nil {
		return s.broken
	}
	if size := s.share.after(s.fetched, time.Now()); !s.ownFetch {
		s.client.UpdateFetchMaxBytes(size, min(size, partitionFetch))
	}
	for _, failure := range fetches.Errors() {
		switch err := failure.Err; {
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		case errors.Is(err, kerr.FencedInstanceID):
			return fmt.Errorf("another worker has the instance id %q; give each its own: %w", s.sink.InstanceID, err)
		case errors.As(err, new(*kgo.ErrGroupSession)) && kerr.IsRetriable(err), errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration):
			// The client joins again by itself.
		default:
			// That includes an offset out of range. The next session finds out whether anything unapplied was lost.
			return fmt.Errorf("topic %s, partition %d: %w", s.topic, failure.Partition, err)
		}
	}
	return nil
}
