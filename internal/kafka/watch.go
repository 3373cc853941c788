package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/retry"
)

const (
	pingEvery = time.Second
	// pingTimeout leaves time to get past a few brokers that hang.
	pingTimeout = 30 * time.Second
)

// Watch asks every second whether any broker answers, and reports each outcome, until ctx ends.
func (c Config) Watch(ctx context.Context, client *kgo.Client, report func(error)) {
	for {
		asking, cancel := context.WithTimeout(ctx, pingTimeout)
		err := client.Ping(asking)
		cancel()
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			err = c.Unreachable(err)
		}
		report(err)
		if retry.Sleep(ctx, pingEvery) != nil {
			return
		}
	}
}
