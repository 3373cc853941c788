package processor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// Forwarded entries travel in packs, since a Kafka record costs far more than an entry. A pack is an
// image of the table Regrouped, with a cell for each entry, whose version is its sender's generation.
const packBytes = 256 << 10

func regroupTopic(job string) string { return control.RegroupTopics + job }

// withSecondStage adds the forwarded entries as one more table.
func withSecondStage(c consumers.SinkConfig) consumers.SinkConfig {
	first := c
	c.Tables = append(slices.Clip(c.Tables), Regrouped)
	c.Topic = func(table string) string {
		if table == Regrouped {
			return regroupTopic(first.Job)
		}
		return first.Topic(table)
	}
	c.Destination = func(table string) string {
		if table == Regrouped || first.Destination == nil {
			return ""
		}
		return first.Destination(table)
	}
	c.StartOf = func(table string) consumers.Bound {
		switch {
		case table == Regrouped:
			return consumers.Bound{}
		case first.StartOf != nil:
			return first.StartOf(table)
		default:
			return first.Start
		}
	}
	return c
}

func (w *worker) ensureRegroupTopic(ctx context.Context, client *kgo.Client, replicas int) error {
	spec := kafka.TopicSpec{Name: regroupTopic(w.Job), Partitions: w.RegroupPartitions, Replication: int16(replicas), Config: map[string]string{
		"cleanup.policy": "delete", "retention.ms": fmt.Sprint((3 * 24 * time.Hour).Milliseconds()), "max.message.bytes": messageLimit,
	}}
	_, err := ensure(ctx, client, spec)
	return err
}

// A packer sorts entries into packs for the partitions of the second stage.
type packer struct {
	topic      string
	generation int64
	placer     *kafka.Partitioner
	open       []pack // by partition
	records    []kgo.Record
}

type pack struct {
	cells []pb.Cell
	size  int
}

func (p *packer) add(e Entry) error {
	const cellCost = 16
	id := p.placer.Among(int32(len(p.open)), nonNil(e.Key))
	open := &p.open[id]
	open.cells = append(open.cells, pb.Cell{Kind: pb.CellKind_CELL_KIND_PUT, Qualifier: e.Key, Value: e.Value})
	if open.size += len(e.Key) + len(e.Value) + cellCost; open.size >= packBytes {
		return p.seal(id)
	}
	return nil
}

func (p *packer) seal(id int32) error {
	open := &p.open[id]
	if len(open.cells) == 0 {
		return nil
	}
	r := &pb.Record{
		FormatVersion: record.FormatVersion, Form: pb.Form_FORM_IMAGE, Op: pb.Op_OP_INSERT, Table: Regrouped,
		Version: uint64(p.generation), CommitTimeMicros: time.Now().UnixMicro(), Cells: make([]*pb.Cell, len(open.cells)),
	}
	for i := range open.cells {
		r.Cells[i] = &open.cells[i]
	}
	value, err := r.MarshalVT()
	p.records = append(p.records, kgo.Record{Topic: p.topic, Partition: id, Value: value})
	clear(open.cells)
	open.cells, open.size = open.cells[:0], 0
	return err
}

// finish returns all the packs.
func (p *packer) finish() ([]kgo.Record, error) {
	for id := range p.open {
		if err := p.seal(int32(id)); err != nil {
			return nil, err
		}
	}
	records := p.records
	p.records = nil
	return records, nil
}

// unpack leaves out what a worker sent before it learnt of a rewind.
func unpack(packs []consumers.Message, generation int64) []Entry {
	count := 0
	for _, m := range packs {
		count += len(m.Cells)
	}
	entries := make([]Entry, 0, count)
	for _, m := range packs {
		if int64(m.Version) < generation {
			continue
		}
		for _, c := range m.Cells {
			entries = append(entries, Entry{c.Qualifier, c.Value})
		}
	}
	return entries
}

// nonNil keeps the partitioner from placing an empty key at random.
func nonNil(key []byte) []byte {
	if key == nil {
		return []byte{}
	}
	return key
}
