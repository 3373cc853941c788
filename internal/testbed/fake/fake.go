// Package fake stands in for Kafka and the endpoint, in quick tests and for injected faults.
package fake

import (
	"context"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	pb "github.com/tailrace/tailrace/proto"
)

// Context returns one that ends a hung test with an error.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// A Kafka is three brokers in this process, which end with the test.
type Kafka struct {
	*kfake.Cluster
	Admin *kadm.Client

	t testing.TB
}

// StartKafka starts one.
func StartKafka(t testing.TB, options ...kfake.Opt) *Kafka {
	cluster, err := kfake.NewCluster(options...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	k := &Kafka{Cluster: cluster, t: t}
	k.Admin = kadm.NewClient(k.Client())
	return k
}

// Client returns a client that produces to the partition that each record names.
func (k *Kafka) Client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(k.ListenAddrs()...), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))...)
	require.NoError(k.t, err)
	k.t.Cleanup(client.Close)
	return client
}

// Records returns all that a topic holds, each partition in order. A missing topic holds nothing.
func (k *Kafka) Records(topic string) (records []*kgo.Record) {
	ctx := Context(k.t)
	client := k.Client(kgo.ConsumeTopics(topic))
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	require.NoError(k.t, err)
	var count int64
	for _, end := range ends[topic] {
		count += max(0, end.Offset)
	}
	for int64(len(records)) < count {
		fetches := client.PollFetches(ctx)
		require.NoError(k.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// HBase's codes for a cell's type.
const (
	Put          = 4
	DeleteColumn = 12
)

// Cell serializes a cell for a cell block. Each tag is its type and then its payload.
func Cell(row, family, qualifier string, timestamp int64, typ byte, value string, tags ...string) []byte {
	sized16 := func(text string) []byte {
		return append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...)
	}
	length := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
	key := slices.Concat(sized16(row), []byte{byte(len(family))}, []byte(family+qualifier), binary.BigEndian.AppendUint64(nil, uint64(timestamp)), []byte{typ})
	kv := slices.Concat(length(len(key)), length(len(value)), key, []byte(value))
	var all []byte
	for _, tag := range tags {
		all = append(all, sized16(tag)...)
	}
	if all != nil {
		kv = append(kv, sized16(string(all))...)
	}
	return append(length(len(kv)), kv...)
}

// An Entry is a WAL entry of the region "region", written at as many seconds as its sequence id.
type Entry struct {
	Table    string
	Sequence uint64
	Cells    []byte
}

// Puts returns an entry that puts d:q = "v" to each row.
func Puts(table string, sequence uint64, rows ...string) Entry {
	e := Entry{Table: table, Sequence: sequence}
	for _, row := range rows {
		e.Cells = append(e.Cells, Cell(row, "d", "q", int64(sequence)*1000, Put, "v")...)
	}
	return e
}

// Chunks cuts a batch of peer 1 as the endpoint does, with size bytes of cells in each chunk.
func Chunks(size int, entries ...Entry) []*pb.ReplicateRequest {
	batch := &pb.Batch{ClusterId: make([]byte, 16), PeerId: "1", WalGroup: "wal", EntryCount: uint32(len(entries)), PeerConfig: map[string]string{}}
	chunks := []*pb.ReplicateRequest{{Batch: batch}}
	for _, e := range entries {
		batch.CellsSize += uint64(len(e.Cells))
		batch.LargestEntrySize = max(batch.LargestEntrySize, uint64(len(e.Cells)))
		last := chunks[len(chunks)-1]
		last.Entries = append(last.Entries, &pb.WalEntry{
			Table: e.Table, Region: "region", SequenceId: e.Sequence, WriteTimeMillis: int64(e.Sequence) * 1000, CellsSize: uint64(len(e.Cells)),
		})
		for cells := e.Cells; len(cells) > 0; {
			if len(last.Cells) == size {
				last = new(pb.ReplicateRequest)
				chunks = append(chunks, last)
			}
			n := min(len(cells), size-len(last.Cells))
			last.Cells, cells = append(last.Cells, cells[:n]...), cells[n:]
		}
	}
	return chunks
}

// Ship makes one call with the chunks.
func Ship(ctx context.Context, bridge pb.ReplicationServiceClient, chunks []*pb.ReplicateRequest) (*pb.ReplicateResponse, error) {
	stream, err := bridge.Replicate(ctx)
	if err != nil {
		return nil, err
	}
	for _, chunk := range chunks {
		if stream.Send(chunk) != nil {
			break // CloseAndRecv has the reason.
		}
	}
	return stream.CloseAndRecv()
}
