package consumers

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace/tailrace/internal/ledger"
)

const commitTimeout = 5 * time.Second

// rereadPrefix starts a committed offset's metadata. The 1 is the format's version.
const rereadPrefix = "tailrace/1 reread="

// retriedPrefix follows it, once a Ledger has retried dead letters.
const retriedPrefix = " retried="

func metadataOf(p Position, retried int64) string {
	metadata := rereadPrefix + strconv.FormatInt(p.Reread, 10)
	if retried > 0 {
		metadata += retriedPrefix + strconv.FormatInt(retried, 10)
	}
	return metadata
}

func retriedOf(metadata string) (retried int64) {
	_, _ = fmt.Sscanf(metadata, rereadPrefix+"%d"+retriedPrefix+"%d", new(int64), &retried) // Zero if it is not there.
	return retried
}

func positionOf(offset int64, metadata string) Position {
	reread := offset
	// An offset that was set with Kafka's own tools has no metadata.
	_, _ = fmt.Sscanf(metadata, rereadPrefix+"%d", &reread)
	return Position{offset, min(offset, reread)}
}

func (s *session) commitIfDue(ctx context.Context, now bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !now && !s.full() && time.Since(s.committed) < s.sink.CommitEvery {
		return nil
	}
	err := s.commit(ctx, now)
	if err == nil {
		s.committed = time.Now()
	}
	// A rebalance is under way. The next commit covers this one.
	if errors.Is(err, ledger.ErrRebalancing) || errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.UnknownMemberID) {
		s.committed = time.Now()
		return nil
	}
	return err
}

func (s *session) flush(ctx context.Context) error {
	holder, ok := s.sink.handler.(Holder)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return holder.Flush(ctx, s.Table)
}

// commit records what has taken effect.
func (s *session) commit(ctx context.Context, last bool) error {
	if s.ledger != nil {
		return s.commitLedger(context.WithoutCancel(ctx), last) // Cut short, it would hold readers back.
	}
	offsets := map[int32]kgo.EpochOffset{}
	for id, p := range s.owned {
		if p.applied != p.committed {
			offsets[id] = kgo.EpochOffset{Epoch: -1, Offset: p.applied.Next}
			if tracker, ok := s.sink.handler.(Tracker); ok {
				tracker.Track(s.Table, id, p.applied)
			}
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	ctx = kgo.PreCommitFnContext(ctx, func(req *kmsg.OffsetCommitRequest) error {
		for i, p := range req.Topics[0].Partitions {
			req.Topics[0].Partitions[i].Metadata = new(metadataOf(s.owned[p.Partition].applied, 0))
		}
		return nil
	})
	var failure error
	s.client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{s.topic: offsets},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, err error) {
			if failure = err; err != nil {
				return
			}
			for _, topic := range resp.Topics {
				for _, p := range topic.Partitions {
					failure = errors.Join(failure, kerr.ErrorForCode(p.ErrorCode))
				}
			}
		})
	if failure != nil {
		return fmt.Errorf("commit offsets: %w", failure)
	}
	for id := range offsets {
		s.owned[id].committed = s.owned[id].applied
	}
	return nil
}
