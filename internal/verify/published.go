package verify

import (
	"context"
	"fmt"
	"time"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/retry"
)

// A StalledError says that a MySQL store's changes are not being published.
type StalledError struct {
	Store string
	State control.State
}

func (e *StalledError) Error() string {
	return fmt.Sprintf("the bridge is %s on store %s", e.State, e.Store)
}

// AwaitPublished returns once all that some MySQL stores have committed is in Kafka, or with a *StalledError.
func AwaitPublished(ctx context.Context, board *control.Board, stores []string) error {
	// Only the bridge's clock is used: its next report tells what time it is there.
	last, since := map[string]time.Time{}, map[string]time.Time{}
	for _, store := range stores {
		last[store] = board.Source(store).Time
	}
	for len(last) > 0 {
		if err := retry.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
		for store, reported := range last {
			switch s := board.Source(store); {
			case s.State == control.Stopped || s.State == control.Failing:
				return &StalledError{store, s.State}
			case s.Time.Equal(reported):
			case since[store].IsZero():
				since[store] = s.Time
			case !s.Current.Before(since[store]):
				delete(last, store)
			}
		}
	}
	return nil
}
