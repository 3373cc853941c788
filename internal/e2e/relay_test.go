//go:build servers

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/tailrace/tailrace/proto"
)

// A relay stands between the real endpoint and the real bridge, to hold a WAL back or lose acknowledgements.
type relay struct {
	pb.UnimplementedReplicationServiceServer
	bridge pb.ReplicationServiceClient

	holding atomic.Pointer[string] // a WAL group, or "*" for all
	losing  atomic.Bool
	lost    atomic.Int32
}

// interpose points the peer, which must not be added yet, at a new relay.
func (p *pipeline) interpose() *relay {
	listener, err := new(net.ListenConfig).Listen(p.ctx, "tcp", "127.0.0.1:0")
	require.NoError(p, err)
	r, server := &relay{bridge: p.dial()}, grpc.NewServer()
	r.hold("")
	pb.RegisterReplicationServiceServer(server, r)
	go server.Serve(listener)
	p.Cleanup(server.Stop)
	p.peer.Config["bridge.addresses"] = listener.Addr().String()
	return r
}

func (r *relay) hold(walGroup string) { r.holding.Store(&walGroup) }

func (r *relay) hasLost(count int32) func() error {
	return func() error {
		if lost := r.lost.Load(); lost < count {
			return fmt.Errorf("the relay has lost %d acknowledgements of %d", lost, count)
		}
		return nil
	}
}

func (r *relay) Replicate(from pb.ReplicationService_ReplicateServer) error {
	chunk, err := from.Recv()
	if err != nil {
		return err
	}
	batch := chunk.Batch
	if held := *r.holding.Load(); len(batch.Tables) > 0 && (held == "*" || held == batch.WalGroup) {
		return status.Error(codes.Unavailable, "held by the test")
	}
	to, err := r.bridge.Replicate(from.Context())
	for err == nil && to.Send(chunk) == nil {
		chunk, err = from.Recv()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	response, err := to.CloseAndRecv()
	if err != nil {
		return err
	}
	if len(batch.Tables) > 0 && r.losing.Load() {
		r.lost.Add(1)
		return status.Error(codes.Unavailable, "lost by the test")
	}
	return from.SendAndClose(response)
}
