//go:build servers

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/internal/testbed/fake"
	pb "github.com/tailrace/tailrace/proto"
)

// These make requests that the real endpoint never would, or cannot be made to at will.

func (p *pipeline) dial() pb.ReplicationServiceClient {
	conn, err := grpc.NewClient(p.bridge.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(p, err)
	p.Cleanup(func() { conn.Close() })
	return pb.NewReplicationServiceClient(conn)
}

const bulkyRows = 200

// bulkyBatch takes many waves, so that some are in Kafka before its end is read.
func (p *pipeline) bulkyBatch() []*pb.ReplicateRequest {
	var entries []fake.Entry
	for i := range bulkyRows {
		entries = append(entries, fake.Entry{Table: p.table, Sequence: uint64(i), Cells: fake.Cell(fmt.Sprint(i), "d", "q", 1, fake.Put, strings.Repeat("v", 20_000))})
	}
	return fake.Chunks(256<<10, entries...)
}

func TestABadRequestFailsAndPublishesNothingOutOfOrder(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "malformed"})
	p.startBridge("")
	bridge := p.dial()

	cut, oversized := p.bulkyBatch(), p.bulkyBatch()
	_, err := fake.Ship(p.ctx, bridge, cut[:len(cut)-1])
	require.Equal(t, codes.InvalidArgument, status.Code(err), err)
	oversized[len(oversized)/2].Cells = make([]byte, 2<<20)
	_, err = fake.Ship(p.ctx, bridge, oversized)
	require.Equal(t, codes.ResourceExhausted, status.Code(err), err)
	_, err = fake.Ship(p.ctx, bridge, p.bulkyBatch())
	require.NoError(t, err)

	p.changes(bulkyRows)
	seen := p.awaitTopic(anyRecords)
	assert.Greater(t, len(seen), bulkyRows, "the bad requests published nothing, so they show nothing")
	assert.Empty(t, orderBreaks(seen))
}

func TestABatchThatIsPlacedOtherwiseWhenSentAgainLosesNothing(t *testing.T) {
	t.Parallel()
	for name, again := range map[string]func(*pipeline, []*pb.ReplicateRequest){
		"rekeyed": func(_ *pipeline, chunks []*pb.ReplicateRequest) { chunks[0].Batch.PeerConfig["kafka.key"] = "region" },
		"regrown": func(p *pipeline, _ []*pb.ReplicateRequest) {
			_, err := p.admin().CreatePartitions(p.ctx, 1, p.topic)
			require.NoError(p, err)
			p.await(func() error {
				if ends, _ := p.admin().ListEndOffsets(p.ctx, p.topic); len(ends[p.topic]) < 3 {
					return errors.New("the new partition is not there")
				}
				return nil
			})
			p.startBridge("")
		},
	} {
		p := newPipeline(t, testbed.Table{Name: name})
		p.startBridge("topics: {partitions: 2}")
		_, err := fake.Ship(p.ctx, p.dial(), p.bulkyBatch())
		require.NoError(t, err)
		chunks := p.bulkyBatch()
		again(p, chunks)
		_, err = fake.Ship(p.ctx, p.dial(), chunks)
		require.NoError(t, err)

		// Any of the first delivery may have failed, so none of the second can be taken for a repeat.
		assert.Len(t, p.read(), 2*bulkyRows, name)
	}
}
