package processor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/ledger"
)

// Commit writes to Kafka, and only then to the disk, which so never holds what Kafka does not.
func (b *book) Commit(ctx context.Context, commit ledger.Commit) error {
	if b.damaged.Load() {
		return errors.New("the local copy of the state is damaged, and is made again; check the disk")
	}
	began := time.Now()
	if err := b.writer.AddOffsets(ctx, b.offsets(commit)); errors.Is(err, kafka.ErrStaleMember) {
		return fmt.Errorf("%w: %w", ledger.ErrRebalancing, err)
	} else if err != nil {
		return err
	}
	var changed []*partition
	writes := 0
	for i, id := range slices.Sorted(maps.Keys(commit.Checkpoints)) {
		p, checkpoint := b.partition(id), commit.Checkpoints[id]
		// The first is always there, since a transaction needs a record.
		if i == 0 || p.size > 0 || checkpoint.Marks != nil || checkpoint.Next != p.position.next {
			p.storeCheckpoint(checkpoint)
			changed, writes = append(changed, p), writes+p.writes.Len()+len(p.outputs)
		}
	}
	records := make([]kgo.Record, 0, writes+len(b.packer.open))
	lasts := make([]int, len(changed))
	for i, p := range changed {
		p.writes.Scan(func(key string, value []byte) bool {
			records = append(records, kgo.Record{Topic: b.changelog.topic, Partition: p.partition, Key: []byte(key), Value: value})
			return true
		})
		lasts[i] = len(records) - 1
	}
	records, err := b.appendOutput(ctx, records, changed)
	if err == nil {
		err = b.writer.Commit(ctx, records)
	}
	if err != nil {
		return err
	}

	batch := b.db.NewBatch()
	defer batch.Close()
	for i, p := range changed {
		if err := errors.Join(p.flush(batch), copied{records[lasts[i]].Offset + 1, began}.store(batch, p.partition)); err != nil {
			return err
		}
		p.reset()
	}
	defer b.measure(began)
	return b.watch(batch.Commit(pebble.NoSync))
}

func (b *book) offsets(commit ledger.Commit) *kmsg.TxnOffsetCommitRequest {
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.Group, req.MemberID, req.Generation = b.group(), commit.Member, commit.Generation
	if commit.InstanceID != "" {
		req.InstanceID = &commit.InstanceID
	}
	topic := kmsg.NewTxnOffsetCommitRequestTopic()
	topic.Topic, topic.TopicID = b.lease.Topic, b.input
	for id, checkpoint := range commit.Checkpoints {
		p := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		p.Partition, p.Offset, p.Metadata = id, checkpoint.Next, &checkpoint.Metadata
		topic.Partitions = append(topic.Partitions, p)
	}
	req.Topics = append(req.Topics, topic)
	return req
}

// appendOutput adds what was emitted and forwarded.
func (b *book) appendOutput(ctx context.Context, records []kgo.Record, changed []*partition) ([]kgo.Record, error) {
	for _, p := range changed {
		for _, o := range p.outputs {
			if b.outputs[o.Topic] == 0 {
				topic, err := b.writer.Existing(ctx, o.Topic)
				if err != nil {
					return nil, fmt.Errorf("the job emits to a topic that it cannot use: %w", err)
				}
				b.outputs[o.Topic] = topic.Partitions()
			}
			var partition int32
			if o.Partition == nil {
				partition = b.packer.placer.Among(b.outputs[o.Topic], nonNil(o.Key))
			} else if partition = *o.Partition; partition >= b.outputs[o.Topic] {
				return nil, fmt.Errorf("the job emits to partition %d of topic %s, which has %d; give it as many as the table's", partition, o.Topic, b.outputs[o.Topic])
			}
			records = append(records, kgo.Record{Topic: o.Topic, Partition: partition, Key: o.Key, Value: o.Value, Headers: o.Headers})
		}
		for _, e := range p.forwarded {
			if err := b.packer.add(e); err != nil {
				return nil, err
			}
		}
	}
	packs, err := b.packer.finish()
	return append(records, packs...), err
}

func (b *book) measure(began time.Time) {
	b.metrics.commits.WithLabelValues(b.lease.Table).Observe(time.Since(began).Seconds())
	if time.Since(b.measured) > 5*time.Second {
		b.measured = time.Now()
		b.metrics.size.WithLabelValues(b.lease.Table).Set(float64(b.db.Metrics().DiskSpaceUsage()))
	}
}
