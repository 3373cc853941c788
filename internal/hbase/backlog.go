package hbase

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/tailrace/tailrace/internal/hbase/hbasepb"
)

const (
	// lately is how long ago a queue that is moving has shipped, at most.
	lately = 10 * time.Second
	// unread allows for the pause of a WAL's reader at its end, and for the earlier entries of a batch.
	unread = 2 * time.Second
)

// ErrNoBacklogs is what Backlogs returns once Capture has found HBase 1, where a stalled queue can look like an idle one.
var ErrNoBacklogs = errors.New("HBase 1 does not say how far it has shipped")

// A Backlog is what the RegionServers say that they have yet to ship to one peer.
// It lacks a dead server's queue until another server has taken that over.
type Backlog struct {
	// Delay is the age of the changes that the slowest queue is at. A disabled peer's queues are at none.
	Delay  time.Duration
	Server string // which has that queue
	Moving bool   // whether that queue has shipped lately
	// Shipped is when the newest change that was shipped had been written, if any was.
	Shipped time.Time
	// WALs is how many are kept for the peer, beyond the one that each server is writing.
	WALs int64
	// Unstarted is a server that has WALs for the peer, and has not begun to ship them.
	Unstarted string
	// Reported is when the oldest of these reports was made, by its server's clock.
	Reported time.Time
	// Through is a time before which an enabled peer has nothing queued. It is zero if some queue's age is unknown.
	Through time.Time
}

type loadCache struct {
	sync.Mutex
	asked    time.Time
	backlogs map[string]Backlog
}

// Backlogs returns each peer's, by its id. The Master's answer has every region's figures too,
// so it is shared by all who ask within maxAge, and must not be changed.
func (c *Client) Backlogs(ctx context.Context, maxAge time.Duration) (map[string]Backlog, error) {
	if c.isHBase1.Load() {
		return nil, ErrNoBacklogs
	}
	c.loads.Lock()
	asked, backlogs := c.loads.asked, c.loads.backlogs
	c.loads.Unlock()
	if time.Since(asked) < maxAge {
		return backlogs, nil
	}
	ctx, done := c.begin(ctx)
	defer done()
	var reply hbasepb.StatusReply
	request := &hbasepb.StatusRequest{Parts: []hbasepb.StatusRequest_Part{hbasepb.StatusRequest_PART_LIVE_SERVERS}}
	if err := c.askMaster(ctx, "GetClusterStatus", request, &reply); err != nil {
		return nil, fmt.Errorf("ask for the replication queues: %w", err)
	}
	c.loads.Lock()
	defer c.loads.Unlock()
	c.loads.asked, c.loads.backlogs = time.Now(), backlogsOf(reply.Status.GetServers())
	return c.loads.backlogs, nil
}

func backlogsOf(servers []*hbasepb.LiveServer) map[string]Backlog {
	backlogs := map[string]Backlog{}
	for _, s := range servers {
		name := net.JoinHostPort(s.Server.GetHost(), strconv.Itoa(int(s.Server.GetPort())))
		for _, queue := range s.Load.GetQueues() {
			b := backlogs[queue.Peer]
			b.add(queue, name, time.UnixMilli(int64(s.Load.Reported)))
			backlogs[queue.Peer] = b
		}
	}
	return backlogs
}

func (b *Backlog) add(queue *hbasepb.QueueLoad, server string, reported time.Time) {
	written, age := time.UnixMilli(int64(queue.ShippedWriteTime)), time.Duration(queue.ShippedAge)*time.Millisecond
	// HBase gives the highest age of late, which outlasts a backlog by minutes. The last batch is no older than its write.
	age = min(age, max(0, reported.Sub(written)))
	delay, moving := time.Duration(queue.Lag)*time.Millisecond, reported.Sub(written.Add(age)) < lately
	if moving { // Between two batches, the lag is zero however old they are.
		delay = max(delay, age)
	}
	if delay > b.Delay {
		b.Delay, b.Server, b.Moving = delay, server, moving
	}
	if queue.ShippedWriteTime > 0 && written.After(b.Shipped) {
		b.Shipped = written
	}
	unstarted := !queue.Recovered && !queue.Running && queue.Wals > 0
	if unstarted {
		b.Unstarted = server
	}
	if b.WALs += int64(queue.Wals); !queue.Recovered && queue.Wals > 0 {
		b.WALs--
	}
	through := reported.Add(-delay - unread)
	if moving && age > lately {
		through = written
	}
	if queue.Recovered || unstarted { // A dead server's first batch may span any time.
		through = time.Time{}
	}
	if b.Reported.IsZero() || through.Before(b.Through) {
		b.Through = through
	}
	if b.Reported.IsZero() || reported.Before(b.Reported) {
		b.Reported = reported
	}
}
