package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

const (
	usualRooms     = 1000
	ticksPerSecond = 100
	tickInterval   = time.Second / ticksPerSecond
)

// messages publishes what a bridge would for a messenger: a 20-byte key, one of some rooms, a size, and 100 random bytes.
type messages struct {
	client *kgo.Client
	topic  string
	sent   kgo.FirstErrPromise
	origin pb.Record
	rows   [][]byte // serialized, to be used over and over, so that publishing leaves the CPU to what is measured
	next   int
	rooms  uint64
	random *rand.ChaCha8
	sender func(to []byte, n int) []byte // if set, gives the nth message a column d:from
}

func newMessages(kafka *testbed.Kafka, table, topic string) (m *messages, err error) {
	m = &messages{topic: topic, rooms: usualRooms, rows: make([][]byte, 50_000), random: rand.NewChaCha8([32]byte{})}
	m.origin.FormatVersion, m.origin.Form, m.origin.Table = record.FormatVersion, pb.Form_FORM_DELTA, table
	m.origin.Hbase = &pb.HBaseOrigin{ClusterId: make([]byte, 16), PeerId: "1", WalGroup: "rs1%2C16020%2C1767225000000", Region: fmt.Sprintf("%032x", 1), PartitionCount: partitions}
	if err := m.renew(); err != nil {
		return nil, err
	}
	m.client, err = kgo.NewClient(kgo.SeedBrokers(kafka.Addresses...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()), kgo.ProducerLinger(tickInterval), kgo.MaxBufferedRecords(200_000))
	return m, err
}

// renew replaces the rows with others.
func (m *messages) renew() (err error) {
	put := func(qualifier string, value []byte) *pb.Cell {
		return &pb.Cell{Family: []byte("d"), Qualifier: []byte(qualifier), Timestamp: time.Now().UnixMilli(), Kind: pb.CellKind_CELL_KIND_PUT, Value: value}
	}
	for i := 0; i < len(m.rows) && err == nil; i++ {
		noise := make([]byte, 120)
		m.random.Read(noise)
		m.rows[i], err = (&pb.Record{Row: noise[:20], Cells: []*pb.Cell{
			put("body", noise[20:]), put("room", strconv.AppendUint(nil, m.random.Uint64()%m.rooms, 10)), put("size", binary.BigEndian.AppendUint64(nil, m.random.Uint64()%500)),
		}}).MarshalVT()
	}
	return err
}

// publish does not wait for Kafka. Each change is a WAL entry of its own.
func (m *messages) publish(ctx context.Context, committed time.Time, count int) {
	m.origin.CommitTimeMicros = committed.UnixMilli() * 1000
	records, room := make([]kgo.Record, count), make([]byte, 0, 320*count)
	author := &pb.Cell{Family: []byte("d"), Qualifier: []byte("from"), Timestamp: committed.UnixMilli(), Kind: pb.CellKind_CELL_KIND_PUT}
	if m.sender != nil {
		m.origin.Cells = []*pb.Cell{author}
	}
	for i := range records {
		m.next++
		m.origin.Hbase.SequenceId++
		if m.sender != nil {
			author.Value = m.sender(author.Value[:0], m.next)
		}
		from := len(room)
		room = append(room, make([]byte, m.origin.SizeVT())...)
		_, _ = m.origin.MarshalToSizedBufferVT(room[from:]) // It has the room.
		room = append(room, m.rows[m.next%len(m.rows)]...)
		records[i].Topic, records[i].Partition, records[i].Value = m.topic, int32(m.next%partitions), room[from:]
		m.client.Produce(ctx, &records[i], m.sent.Promise())
	}
}

func (m *messages) flush(ctx context.Context) error { return cmp.Or(m.client.Flush(ctx), m.sent.Err()) }
