package consumers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/ledger"
)

const (
	// marksEvery is how often a Ledger is given the marks, which are large on a large cluster.
	// A new owner reads the records since then again.
	marksEvery = 5 * time.Second
	// mostUncommitted is the bytes in a Ledger at which a commit comes early.
	mostUncommitted = 8 << 20
	// ledgerBatchBytes bounds what one call adds to that.
	ledgerBatchBytes = 2 << 20
)

// An opener stands in for the Handler of a processor, which has another, and a Ledger, for each session.
type opener interface {
	OpenLedger(context.Context, Lease) (Handler, ledger.Ledger, error)
}

// restore has the Ledger take up partitions. It does not hold s.mu, so the others go on meanwhile.
func (s *session) restore(ctx context.Context, ids []int32) (map[int32]*owned, error) {
	s.mu.Lock()
	s.release(ctx, ids, false) // An assignment that was cut short is made again.
	err := s.checkMember()
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	s.restoring.Store(true)
	defer s.restoring.Store(false)
	committed, err := control.Committed(ctx, s.client, s.Group(s.plan.Generation), s.topic)
	if err != nil {
		return nil, err
	}
	restored := map[int32]*owned{}
	for _, id := range ids {
		checkpoint, err := s.ledger.Restore(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("restore partition %d: %w", id, err)
		}
		if checkpoint == nil {
			if _, ever := committed[id]; ever {
				return nil, fmt.Errorf("the changelog has lost the state of partition %d; %s", id, s.rewindAdvice())
			}
			continue
		}
		marks, reread, err := parseMarks(checkpoint.Marks)
		if err != nil {
			return nil, fmt.Errorf("restore partition %d: %w", id, err)
		}
		position := Position{checkpoint.Next, reread}
		restored[id] = &owned{partition: partition{next: reread, marks: marks}, applied: position, committed: position, marked: position}
	}
	return restored, nil
}

// checkMember notices that the client has joined again as a stranger, which it may do without
// letting go of its partitions. Another worker may have owned them in between.
func (s *session) checkMember() error {
	member, _ := s.client.GroupMetadata()
	if len(s.owned) > 0 && member != s.member {
		return errors.New("the worker was dropped from its group, perhaps for having stalled; it restores its partitions")
	}
	s.member = member
	return nil
}

// commitLedger commits if there is anything to. The last commit of a partition's owner includes the marks.
func (s *session) commitLedger(ctx context.Context, last bool) error {
	if s.broken != nil {
		return s.broken
	}
	commit := ledger.Commit{InstanceID: s.sink.InstanceID, Checkpoints: map[int32]ledger.Checkpoint{}}
	commit.Member, commit.Generation = s.client.GroupMetadata()
	marksDue := last || time.Since(s.marked) >= marksEvery
	changed := s.ledger.Uncommitted() > 0
	for id, p := range s.owned {
		checkpoint := ledger.Checkpoint{Next: p.applied.Next, Metadata: metadataOf(p.applied, p.retried)}
		var err error
		switch caughtUp := p.applied == p.position(); {
		case caughtUp && p.applied != p.marked && (marksDue || p.unsaved):
			checkpoint.Marks, err = p.marks.marshal(p.applied.Reread)
		case p.unsaved: // The marks in memory are ahead of what was applied.
			checkpoint.Marks, err = new(marks).marshal(p.marked.Reread)
		}
		if err != nil {
			return err
		}
		changed = changed || p.applied != p.committed || p.retried != p.told || checkpoint.Marks != nil && p.applied != p.marked && !p.unsaved
		commit.Checkpoints[id] = checkpoint
	}
	if !changed {
		return nil
	}
	if s.broken = s.checkMember(); s.broken != nil {
		return s.broken
	}
	if err := s.ledger.Commit(ctx, commit); err != nil {
		if !errors.Is(err, ledger.ErrRebalancing) {
			s.broken = err
		}
		return err
	}
	for id, p := range s.owned {
		if commit.Checkpoints[id].Marks != nil && p.applied == p.position() {
			p.marked = p.applied
		}
		p.committed, p.told, p.unsaved = p.applied, p.retried, false
	}
	if marksDue {
		s.marked = time.Now()
	}
	return nil
}

// checkFeeds stops at the first change of a second peer, whose changes the first may have shipped too.
func (s *session) checkFeeds(feeds []string) error {
	if s.ledger == nil || len(feeds) < 2 {
		return nil
	}
	return s.ledger.CheckFeeds(feeds)
}

func (s *session) full() bool { return s.ledger != nil && s.ledger.Uncommitted() >= mostUncommitted }
