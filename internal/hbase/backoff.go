package hbase

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tailrace/tailrace/internal/retry"
)

const (
	firstPause   = 10 * time.Millisecond
	longestPause = 2 * time.Second
)

// A backoff paces one operation's attempts.
type backoff struct {
	client *Client
	table  string // if the operation reads or writes one

	failures int
	since    time.Time
	last     error
}

// progress forgets the failures so far.
func (b *backoff) progress() { b.failures, b.last = 0, nil }

// wait returns nil when it is time for another attempt, or else the error to give up with.
func (b *backoff) wait(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return b.interrupted(ctx)
	}
	if IsFinal(err) {
		return err
	}
	if b.failures == 0 {
		b.since = time.Now()
	}
	b.failures, b.last = b.failures+1, err
	if time.Since(b.since) >= b.client.retryFor {
		return fmt.Errorf("still failing after %s: %w", b.client.retryFor, err)
	}
	// A disabled table's regions look like regions on the move, but for longer.
	if b.table != "" && b.failures > 4 && b.client.isDisabled(ctx, b.table) {
		return ErrTableDisabled
	}
	pause := min(firstPause<<min(b.failures-1, 16), longestPause)
	if retry.Sleep(ctx, pause/2+rand.N(pause/2)) != nil { //nolint:gosec // Jitter guards nothing.
		return b.interrupted(ctx)
	}
	return nil
}

// interrupted says why the context ended, and what had held the operation up.
func (b *backoff) interrupted(ctx context.Context) error {
	cause := context.Cause(ctx)
	if !errors.Is(cause, ErrClosed) {
		cause = ctx.Err()
	}
	if b.last == nil {
		return cause
	}
	return fmt.Errorf("%w while retrying: %w", cause, b.last)
}

// retry repeats an attempt until it succeeds or the backoff gives up.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	for b := (backoff{client: c}); ; {
		err := attempt()
		if err == nil {
			return nil
		}
		if err := b.wait(ctx, err); err != nil {
			return err
		}
	}
}
