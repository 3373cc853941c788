// Package retry is for what is tried until it passes: pausing between tries, and logging their failures.
package retry

import (
	"context"
	"time"
)

// Sleep pauses between tries, or returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
