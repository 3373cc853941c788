package hbase

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tailrace/tailrace/internal/hbase/hbasepb"
)

func TestAPeersBacklogIsThatOfItsSlowestQueue(t *testing.T) {
	const now, second = 1_800_000_000_000, 1000
	ago := func(seconds int64) time.Time { return time.UnixMilli(now - seconds*second) }
	for name, c := range map[string]struct {
		queue *hbasepb.QueueLoad
		want  Backlog
	}{
		"idle for an hour, after a slow batch": {
			&hbasepb.QueueLoad{Running: true, Wals: 1, ShippedWriteTime: now - 3600*second, ShippedAge: 60 * second}, Backlog{Shipped: ago(3600), Through: ago(2)},
		},
		"stalled": {
			&hbasepb.QueueLoad{Running: true, Wals: 4, ShippedWriteTime: now - 100*second, Lag: 90 * second},
			Backlog{Delay: 90 * time.Second, Server: "b:2", WALs: 3, Shipped: ago(100), Through: ago(92)},
		},
		"between two old batches": {
			&hbasepb.QueueLoad{Running: true, Wals: 2, ShippedWriteTime: now - 505*second, ShippedAge: 500 * second},
			Backlog{Delay: 500 * time.Second, Server: "b:2", Moving: true, WALs: 1, Shipped: ago(505), Through: ago(505)},
		},
		"caught up, with the age of an earlier batch": {
			&hbasepb.QueueLoad{Running: true, Wals: 1, ShippedWriteTime: now - second, ShippedAge: 315 * second},
			Backlog{Delay: time.Second, Server: "b:2", Moving: true, Shipped: ago(1), Through: ago(3)},
		},
		"a dead server's": {&hbasepb.QueueLoad{Running: true, Recovered: true, Wals: 2}, Backlog{WALs: 2}},
		"not started":     {&hbasepb.QueueLoad{Wals: 1}, Backlog{Unstarted: "b:2"}},
		"with no WAL yet": {&hbasepb.QueueLoad{}, Backlog{Through: ago(2)}},
	} {
		c.queue.Peer, c.want.Reported = "1", ago(0)
		server := func(host string, queues ...*hbasepb.QueueLoad) *hbasepb.LiveServer {
			return &hbasepb.LiveServer{Server: &hbasepb.Server{Host: host, Port: 2}, Load: &hbasepb.ServerLoad{Reported: now, Queues: queues}}
		}
		well := &hbasepb.QueueLoad{Peer: "1", Running: true, Wals: 1}
		got := backlogsOf([]*hbasepb.LiveServer{server("a", well, &hbasepb.QueueLoad{Peer: "other", Lag: now}), server("b", c.queue), server("c", well)})
		assert.Equal(t, c.want, got["1"], name)
	}
}
