package gateway

import (
	"context"
	"encoding/hex"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tailrace/tailrace/abuse/penalty"
	"github.com/tailrace/tailrace/internal/redis"
	"github.com/tailrace/tailrace/internal/retry"
)

const (
	// redisTimeout is how long a check waits for Redis, and redisRest how long the next ones then leave it alone.
	redisTimeout = 100 * time.Millisecond
	redisRest    = time.Second
	// staleAge outlasts a change of the mirror's worker.
	staleAge = 3 * time.Second
)

// lookup answers from Redis, which all gateways share, unless this one's View knows better.
type lookup struct {
	topic   string
	view    *penalty.View
	mirror  *redis.Mirror // nil without Redis
	metrics *metrics

	failed atomic.Pointer[time.Time] // when Redis last did
}

func (l *lookup) standings(ctx context.Context, subjects []string) (standings []penalty.Standing, stale bool, err error) {
	seen := l.view.Progress()
	if standings, at, ok := l.askRedis(ctx, subjects); ok && (!seen.Loaded || covers(at, seen)) {
		l.metrics.fromRedis.Inc()
		return standings, seen.Err != nil && at.Age > staleAge, nil
	}
	for _, subject := range subjects {
		standings = append(standings, l.view.Standing(subject))
	}
	// The View is emptied if its topic is replaced, which may have been just now.
	now := l.view.Progress()
	if !seen.Loaded || !now.Loaded || now.TopicID != seen.TopicID {
		return nil, false, errors.Join(now.Err, errors.New("neither Kafka nor Redis can tell yet"))
	}
	l.metrics.fromMemory.Inc()
	return standings, now.Err != nil, nil
}

// covers reports whether Redis has all that the View has.
func covers(at redis.Position, seen penalty.Progress) bool {
	return at.TopicID == hex.EncodeToString(seen.TopicID[:]) && at.Offset >= seen.Offset
}

func (l *lookup) askRedis(ctx context.Context, subjects []string) ([]penalty.Standing, redis.Position, bool) {
	if failed := l.failed.Load(); l.mirror == nil || failed != nil && time.Since(*failed) < redisRest {
		return nil, redis.Position{}, false
	}
	asking, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	standings, at, err := fromRedis(asking, l.mirror, subjects)
	if err != nil && !errors.Is(err, redis.ErrNotReady) && ctx.Err() == nil {
		l.failed.Store(new(time.Now()))
	}
	return standings, at, err == nil
}

func (l *lookup) ready(ctx context.Context) error {
	seen := l.view.Progress()
	if seen.Loaded {
		return nil
	}
	if _, _, ok := l.askRedis(ctx, nil); ok {
		return nil
	}
	return seen.Err
}

// settle returns once checks see all that has been committed: here, and at every gateway that reads Redis.
// It gives up on a Redis that is away or not being kept, since the others then answer from their Views.
func (l *lookup) settle(ctx context.Context) error {
	if err := l.view.Sync(ctx); err != nil {
		return err
	}
	seen := l.view.Progress()
	ctx, cancel := context.WithTimeout(ctx, staleAge)
	defer cancel()
	for {
		if _, at, ok := l.askRedis(ctx, nil); !ok || covers(at, seen) || at.Age > staleAge || retry.Sleep(ctx, 2*time.Millisecond) != nil {
			return nil
		}
	}
}
