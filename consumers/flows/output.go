package flows

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/consumers/flows/format"
	"github.com/tailrace/tailrace/consumers/processor"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/parts"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A target is the topic that a source's rows go to.
//
// A table's notices hold for the rows around them, so each of its partitions is fed by one of the
// source's: that of its number, modulo how many the source has. A row's key is given a place there.
type target struct {
	topic      kafka.TopicSpec
	partitions []int32 // each one's number, for an Output to point to
	sources    int32
	room       int
	placer     *kafka.Partitioner
	messages   []format.Message
}

func (f *rowFlow) openTarget(ctx context.Context, t catalog.Table, sources int32) (*target, error) {
	client, err := f.job.Brokers.Connect()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	to := &target{sources: sources, placer: kafka.NewPartitioner()}
	if to.topic, err = f.topic(f.name, t.Name, f.job.Tables); err != nil {
		return nil, err
	}
	if f.IsTable() && f.Topic.Partitions == nil {
		if to.topic.Partitions, err = f.mostPartitions(ctx, client); err != nil {
			return nil, err
		}
	}
	if err := to.open(ctx, client); err != nil {
		return nil, err
	}
	if count := int32(len(to.partitions)); f.IsTable() && count < sources {
		return nil, fmt.Errorf("topic %s has %d partitions, and needs at least the %d of its source; add some, and reload the flow and then its readers", to.topic.Name, count, sources)
	}
	return to, nil
}

func (to *target) open(ctx context.Context, client *kgo.Client) error {
	room, err := kafka.EnsureRoom(ctx, client, to.topic)
	if err != nil {
		return err
	}
	layout, err := kafka.LayoutOf(ctx, client, to.topic.Name)
	if err != nil {
		return err
	}
	to.room, to.partitions = min(room, maxEventBytes), nil
	for partition := range layout.Leaders {
		to.partitions = append(to.partitions, int32(partition))
	}
	return nil
}

// mostPartitions goes by the config for a source that has no topic yet.
func (f *rowFlow) mostPartitions(ctx context.Context, client *kgo.Client) (most int32, _ error) {
	tables, err := f.tables(ctx)
	for i := 0; i < len(tables) && err == nil; i++ {
		var layout kafka.Layout
		if layout, err = kafka.LayoutOf(ctx, client, f.topicOf(tables[i])); errors.Is(err, kerr.UnknownTopicOrPartition) {
			most, err = max(most, tables[i].Topic.Partitions), nil
		}
		most = max(most, int32(len(layout.Leaders)))
	}
	return most, err
}

// place returns a key that Java's partitioner would send to one of a source partition's own.
func (to *target) place(key []byte, source int32) (placed []byte, partition int32) {
	count := int32(len(to.partitions))
	parts, _ := record.CutKeyPlace(key)
	placed = key
	for n := 0; ; n++ {
		if partition = to.placer.Among(count, placed); partition%to.sources == source {
			return placed, partition
		}
		if n == 0 {
			parts = append(make([]byte, 0, len(parts)+4), parts...)
		}
		placed = record.AppendKeyPlace(parts, n)
	}
}

func (c *call) emit(ctx context.Context, v *view, r *pb.Record) error {
	if !c.flow.IsTable() {
		return c.emitEncoded(ctx, v, r)
	}
	to, own := c.target, c.state.Partition()
	first, step := own, to.sources
	if r.Form == pb.Form_FORM_IMAGE {
		r.Row, first = to.place(r.Row, own)
		step = int32(len(to.partitions))
	}
	key := bytes.Clone(r.Row)
	for value, err := range to.values(r) {
		if err != nil {
			return consumers.Reject(fmt.Errorf("%w; select fewer or smaller columns", err))
		}
		for partition := first; int(partition) < len(to.partitions); partition += step {
			c.state.Emit(processor.Output{Topic: to.topic.Name, Partition: &to.partitions[partition], Key: key, Value: value})
		}
	}
	return nil
}

// values gives a record, in parts if it is large.
func (to *target) values(r *pb.Record) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		value, err := r.MarshalVT()
		if err == nil {
			parts.Split(value, to.room-len(r.Row))(yield)
		} else {
			yield(nil, err)
		}
	}
}

func (c *call) emitEncoded(ctx context.Context, v *view, r *pb.Record) (err error) {
	if v == nil {
		return nil
	}
	to := c.target
	if to.messages, err = v.encoder.Append(to.messages[:0], r); err != nil {
		return consumers.Reject(err)
	}
	for _, m := range to.messages {
		o := processor.Output{Topic: to.topic.Name, Key: m.Key, Value: m.Value, Headers: m.Headers}
		if m.Key == nil || c.flow.Format == UMS { // Its key says nothing of the row.
			o.Partition = &to.partitions[int(c.state.Partition())%len(to.partitions)]
		}
		if err := c.checkRoom(ctx, int(sizeOf(o))); err != nil {
			return err
		}
		c.state.Emit(o)
	}
	return nil
}

func (c *call) checkRoom(ctx context.Context, size int) error {
	to := c.target
	if size > to.room && size <= maxEventBytes { // The topic's limit may have been raised.
		client, err := c.flow.job.Brokers.Connect()
		if err != nil {
			return err
		}
		defer client.Close()
		if err := to.open(ctx, client); err != nil {
			return err
		}
	}
	if size > to.room {
		return consumers.Reject(fmt.Errorf("its message has %d bytes, and topic %s has room for %d; select fewer or smaller columns, "+
			"or for messages of up to %d bytes raise the topic's max.message.bytes", size, to.topic.Name, to.room, maxEventBytes))
	}
	return nil
}
