package hbase

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	quietPeriod = time.Minute
	quietCauses = 100
)

// A quietLog says each cause once a minute. Hundreds of RegionServers may be retrying the same thing.
type quietLog struct {
	log *slog.Logger

	mu    sync.Mutex
	since time.Time
	said  map[string]bool
}

func (q *quietLog) warn(message, cause string, attrs ...slog.Attr) {
	q.mu.Lock()
	if time.Since(q.since) > quietPeriod {
		q.since, q.said = time.Now(), map[string]bool{}
	}
	skip := q.said[cause] || len(q.said) >= quietCauses
	if !skip {
		q.said[cause] = true
	}
	q.mu.Unlock()
	if !skip {
		q.log.LogAttrs(context.Background(), slog.LevelWarn, message, append(attrs, slog.String("cause", cause))...)
	}
}
