package hbase

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/tailrace/tailrace/proto"
)

// maxName bounds the names that every record repeats.
const maxName = 1024

// A call reads one batch, and cuts its chunks back into WAL entries.
type call struct {
	sink   *Sink
	stream pb.ReplicationService_ReplicateServer

	inbox    inbox
	batch    *pb.Batch
	out      *output
	warnings []string

	entries uint32 // begun so far
	size    uint64 // of their cells

	unfinished *pb.WalEntry // continues in the next chunk
	cells      []byte       // what has come of it
}

func (c *call) run() error {
	s := c.sink
	defer s.calls.Add(-1)
	if s.calls.Add(1) > int64(s.limits.MaxCalls) {
		return status.Errorf(codes.Unavailable, "the bridge is busy with %d batches; if Kafka is well, run more bridges or raise bridge.max_batches", s.limits.MaxCalls)
	}
	ctx, cancel := context.WithCancel(c.stream.Context())
	defer cancel()

	chunk, err := c.receive()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if err := c.checkBatch(chunk.GetBatch()); err != nil {
		return err
	}
	c.batch = chunk.Batch
	peer, warnings, err := parsePeer(c.batch.PeerConfig)
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the peer's CONFIG: %v; correct it with update_peer_config", err)
	}
	for _, warning := range warnings {
		c.warn(warning)
	}
	if err := s.ready(); err != nil {
		// At once, so that the caller tries another bridge.
		return status.Error(codes.Unavailable, err.Error())
	}
	release, err := s.reserve(ctx, c.batch)
	if err != nil {
		return err
	}
	defer release()
	publisher, giveBack, err := s.publishers.take(peer.tuning)
	if err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	defer giveBack()

	c.out = newOutput(s, publisher, c.batch, peer, c.warn)
	if err = c.read(ctx, chunk); err == nil {
		err = c.out.finish(ctx)
	}
	cancel()
	_ = c.out.wait() // Only after a failure is anything left, and that failure is the cause.
	return err
}

func (c *call) read(ctx context.Context, chunk *pb.ReplicateRequest) error {
	for _, table := range c.batch.Tables {
		if _, err := c.out.route(ctx, &pb.WalEntry{Table: table}); err != nil {
			return err
		}
	}
	for {
		if err := c.take(ctx, chunk); err != nil {
			return err
		}
		var err error
		switch chunk, err = c.receive(); {
		case errors.Is(err, io.EOF):
			if c.unfinished != nil || c.entries != c.batch.EntryCount || c.size != c.batch.CellsSize {
				return malformed("the batch ends before all that it announced")
			}
			return nil
		case err != nil:
			return err
		case chunk.Batch != nil:
			return malformed("a second chunk describes the batch")
		}
	}
}

// receive gives up on a caller that is connected but silent, since it holds a share of the buffer.
func (c *call) receive() (*pb.ReplicateRequest, error) {
	done := make(chan error, 1)
	c.inbox.chunk = nil
	go func() { done <- c.stream.RecvMsg(&c.inbox) }() // returns at the latest when the call does
	select {
	case err := <-done:
		return c.inbox.chunk, err
	case <-time.After(c.sink.limits.Patience):
		return nil, status.Errorf(codes.DeadlineExceeded, "the caller sent nothing for %s", c.sink.limits.Patience)
	}
}

func (c *call) take(ctx context.Context, chunk *pb.ReplicateRequest) error {
	cells := chunk.Cells
	if e := c.unfinished; e != nil {
		n := min(len(cells), int(e.CellsSize)-len(c.cells))
		c.cells, cells = append(c.cells, cells[:n]...), cells[n:]
		if len(c.cells) == int(e.CellsSize) {
			if err := c.out.add(ctx, e, c.cells); err != nil {
				return err
			}
			c.unfinished = nil
		}
	}
	for _, e := range chunk.Entries {
		if err := c.begin(e); err != nil {
			return err
		}
		if int(e.CellsSize) > len(cells) {
			c.unfinished, c.cells, cells = e, append(slices.Grow(c.cells[:0], int(e.CellsSize)), cells...), nil
			continue
		}
		if err := c.out.add(ctx, e, cells[:e.CellsSize]); err != nil {
			return err
		}
		cells = cells[e.CellsSize:]
	}
	if len(cells) > 0 {
		return malformed("a chunk has cells that belong to no entry")
	}
	return nil
}

func (c *call) checkBatch(b *pb.Batch) error {
	switch limit := c.sink.limits.MaxEntrySize; {
	case b == nil:
		return malformed("the first chunk does not describe the batch")
	case len(b.ClusterId) != 16 || !isName(b.PeerId) || !isName(b.WalGroup):
		return malformed("the batch's cluster id, peer id or WAL group is missing or too long")
	case slices.ContainsFunc(b.Tables, func(table string) bool { return !isName(table) }):
		return malformed("a table's name is missing or too long")
	case b.LargestEntrySize > uint64(limit):
		return status.Errorf(codes.ResourceExhausted, "a WAL entry takes %d bytes, and the bridge's limit is %s; raise bridge.max_entry_size", b.LargestEntrySize, limit)
	}
	return nil
}

// begin holds an entry to what the batch announced, which is what memory was set aside for.
func (c *call) begin(e *pb.WalEntry) error {
	c.entries++
	c.size += e.CellsSize
	switch {
	case c.unfinished != nil:
		return malformed("an entry begins before the last one has ended")
	case c.entries > c.batch.EntryCount || e.CellsSize > c.batch.LargestEntrySize || c.size > c.batch.CellsSize:
		return malformed("the batch holds more than it announced")
	case !isName(e.Table) || !isName(e.Region):
		return malformed("an entry's table or region is missing or too long")
	case slices.ContainsFunc(e.EarlierClusterIds, func(id []byte) bool { return len(id) != 16 }):
		return malformed(fmt.Sprintf("a cluster id in table %s is not 16 bytes", e.Table))
	}
	return nil
}

func isName(name string) bool { return name != "" && len(name) <= maxName }

// warn tells both the bridge's log and, through the response, the RegionServer's.
func (c *call) warn(warning string) {
	c.warnings = append(c.warnings, warning)
	c.sink.log.warn("a peer needs attention", fmt.Sprintf("peer %s: %s", c.batch.PeerId, warning), slog.String("wal_group", c.batch.WalGroup))
}
