package hbase

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tailrace/tailrace/internal/catalog"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// route finds an entry's topic, creating it if need be, and warns of what looks wrong about it.
func (o *output) route(ctx context.Context, e *pb.WalEntry) (to *route, err error) {
	if to = o.routes[e.Table]; to == nil {
		if to, err = o.newRoute(ctx, e); err != nil {
			return nil, err
		}
		o.routes[e.Table] = to
	}
	if e.TableDropped && !to.dropped {
		to.dropped = true
		o.warn(fmt.Sprintf("table %s no longer exists in HBase; its queued changes are still published to %s", e.Table, to.table.Topic.Name))
	}
	return to, nil
}

func (o *output) newRoute(ctx context.Context, e *pb.WalEntry) (*route, error) {
	s := o.sink
	table, err := s.catalog.FromSource(o.peer.store, e.Table, o.peer.topics)
	if err != nil {
		s.metrics.table(e.Table).failures.Inc()
		return nil, status.Errorf(codes.FailedPrecondition, "table %s: %v", e.Table, err)
	}
	to := &route{table: table, metrics: s.metrics.table(table.Name)}
	if to.topic, err = o.publisher.Topic(ctx, table.Topic); err != nil {
		to.metrics.failures.Inc()
		return nil, kafkaStatus(fmt.Errorf("table %s: %w", e.Table, err))
	}
	if own, err := s.catalog.Table(table.Name); err == nil && (own.Topic.Name != table.Topic.Name || own.Key != table.Key) {
		o.warn(fmt.Sprintf("its CONFIG sends table %s to topic %s keyed by %s, but the bridge's config, which readers follow, says %s keyed by %s; "+
			"`tailrace peer` prints a CONFIG that agrees", table.Name, table.Topic.Name, table.Key, own.Topic.Name, own.Key))
	}
	if err := table.CheckFeeds(s.feeds.note(table.Topic.Name, record.Feed(o.record.Hbase), time.Now())); err != nil {
		o.warn(fmt.Sprintf("table %s: %v", table.Name, err))
	}
	return to, nil
}

// feeds remembers which peers this bridge has lately seen feeding each topic.
type feeds struct {
	mu   sync.Mutex
	seen map[string]map[string]time.Time
}

// note records a peer, and returns all of the topic's.
func (f *feeds) note(topic, feed string, now time.Time) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.seen == nil {
		f.seen = map[string]map[string]time.Time{}
	}
	if f.seen[topic] == nil {
		f.seen[topic] = map[string]time.Time{}
	}
	f.seen[topic][feed] = now
	maps.DeleteFunc(f.seen[topic], func(_ string, last time.Time) bool { return now.Sub(last) > catalog.FeedMemory })
	return slices.Collect(maps.Keys(f.seen[topic]))
}
