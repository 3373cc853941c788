package job

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/proto/record"
)

// A StuckError says that a task has changes to apply, and is not applying them.
type StuckError struct{ control.Status }

func (e *StuckError) Error() string {
	return fmt.Sprintf("job %s is %s on table %s", e.Job, e.State, e.Table)
}

// AwaitApplied returns once a task has applied all that its topic holds now, or with a *StuckError.
// It tells waiting how many records are left. For a task that reads images, it first waits for `rows` to make them.
func AwaitApplied(ctx context.Context, board *control.Board, t control.Task, waiting func(left int64)) error {
	if upstream, reads := board.Upstream(t); reads {
		if err := AwaitApplied(ctx, board, upstream, waiting); err != nil {
			return err
		}
	}
	ends, err := board.Ends(ctx, t)
	for err == nil {
		s := board.Report(t)
		if s.Lag, err = board.Behind(ctx, t, ends); err != nil || s.Lag == 0 {
			break
		}
		if s.State == control.Failing || s.State == control.Paused || s.State == control.Stopped {
			return &StuckError{s}
		}
		waiting(s.Lag)
		err = retry.Sleep(ctx, 100*time.Millisecond)
	}
	return err
}

// AwaitShipped gives a source time to publish what it has committed so far, and more for as long as it is seen to be working through a backlog.
func AwaitShipped(ctx context.Context, brokers kafka.Config, board *control.Board, t control.Task, pause time.Duration) error {
	const sample = 50 // records of each partition
	if upstream, reads := board.Upstream(t); reads {
		t = upstream
	}
	since := time.Now()
	for backlog := true; backlog; {
		before, err := board.Ends(ctx, t)
		if err == nil {
			err = retry.Sleep(ctx, pause)
		}
		desired, _ := board.Desired(t) // Ends has reported any error.
		if err != nil || before == nil {
			return err
		}
		backlog = false
		err = brokers.Recent(ctx, desired.Plan.Topic, sample, func(kr *kgo.Record) {
			fresh := int(kr.Partition) >= len(before) || kr.Offset >= before[kr.Partition]
			if r, err := record.Decode(kr.Value); err == nil && fresh && r.SnapshotId == "" {
				// What was published just after `since` is older too, without being late.
				backlog = backlog || record.Time(r).Before(since) && kr.Timestamp.Sub(record.Time(r)) > pause
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
