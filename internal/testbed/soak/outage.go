package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/internal/retry"
)

// outages stops all of Kafka, and later the targets, while the writers go on.
func (s *soak) outages(ctx context.Context) error {
	noise := make([]byte, 2048) // 4 KiB a change, so that a worker that gathered them would show.
	_, _ = rand.Read(noise)     // It never fails.
	ballast := hex.EncodeToString(noise)

	err := s.tryWith(ctx, ballast, func(ctx context.Context) error {
		say("stop Kafka for %s", s.outage)
		for _, broker := range s.kafka.Brokers {
			broker.Kill()
		}
		if err := s.watchMemory(ctx); err != nil {
			return err
		}
		starting, ctx := errgroup.WithContext(ctx)
		for id := range s.kafka.Brokers {
			starting.Go(func() error { return s.kafka.StartBroker(ctx, id) })
		}
		return starting.Wait()
	})
	if err != nil {
		return err
	}
	return s.tryWith(ctx, ballast, func(ctx context.Context) error {
		say("stop PostgreSQL and Redis for %s", s.outage)
		s.redis.Kill()
		return errors.Join(s.postgres.Crash(ctx), s.watchMemory(ctx), s.postgres.Start(ctx), s.redis.Start(ctx))
	})
}

// growthMiB is how much higher a worker's memory may peak in an outage's second half than in its first, when buffers fill.
const growthMiB = 24

func (s *soak) watchMemory(ctx context.Context) (grown error) {
	peaks := make([][2]float64, len(s.workers))
	for half := range 2 {
		for range s.outage / 2 / time.Second {
			for i, w := range s.workers {
				usage, err := w.Usage()
				if err != nil {
					return errors.Join(w.Exited(), err)
				}
				peaks[i][half] = max(peaks[i][half], usage.ResidentMiB)
			}
			if err := retry.Sleep(ctx, time.Second); err != nil {
				return err
			}
		}
	}
	for i, w := range s.workers {
		say("  %s peaked at %.0f MiB, and then at %.0f", w.name, peaks[i][0], peaks[i][1])
		if peaks[i][1] > peaks[i][0]+growthMiB {
			grown = errors.Join(grown, fmt.Errorf("the memory of %s grows during an outage", w.name))
		}
	}
	return grown
}
