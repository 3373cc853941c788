package processor

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
)

// messageLimit is Kafka's default. It is set all the same, since a broker's may be lower.
const messageLimit = "1048588"

// A changelog is the topic of one Lease.
type changelog struct {
	topic string
	id    [16]byte
	// A copy that is older than this may have missed a deletion, whose record compaction has since removed.
	copyLasts time.Duration
}

func openChangelog(ctx context.Context, client *kgo.Client, topic string, partitions int32, replicas int) (changelog, error) {
	layout, err := ensure(ctx, client, kafka.TopicSpec{Name: topic, Partitions: partitions, Replication: int16(replicas), Config: map[string]string{
		// Short segments let compaction keep a restore short.
		"cleanup.policy": "compact", "segment.ms": "600000", "segment.bytes": fmt.Sprint(128 << 20), "max.message.bytes": messageLimit,
	}})
	if err != nil {
		return changelog{}, err
	}
	settings, err := kafka.SettingsOf(ctx, client, topic)
	if err != nil {
		return changelog{}, err
	}
	if settings["cleanup.policy"] != "compact" {
		return changelog{}, fmt.Errorf("the changelog %s would lose state; set its cleanup.policy to compact", topic)
	}
	const kafkaDefault = 86_400_000
	return changelog{topic, layout.ID, time.Duration(min(settings.Int("delete.retention.ms", kafkaDefault), 365*kafkaDefault)) * time.Millisecond / 2}, nil
}

// ensure creates a topic if it is missing, and refuses one whose keys would be placed otherwise.
func ensure(ctx context.Context, client *kgo.Client, spec kafka.TopicSpec) (kafka.Layout, error) {
	if len(spec.Name) > kafka.MaxTopicName {
		return kafka.Layout{}, fmt.Errorf("the name of topic %s is too long for Kafka; shorten the job's or the table's", spec.Name)
	}
	if err := kafka.Ensure(ctx, client, spec); err != nil {
		return kafka.Layout{}, err
	}
	layout, err := kafka.LayoutOf(ctx, client, spec.Name)
	for kerr.IsRetriable(err) && retry.Sleep(ctx, 20*time.Millisecond) == nil { // Not all brokers know of it yet.
		layout, err = kafka.LayoutOf(ctx, client, spec.Name)
	}
	if err == nil && len(layout.Leaders) != int(spec.Partitions) {
		err = fmt.Errorf("topic %s has %d partitions, and the job needs %d; undo what changed, or delete the topic and rewind the job", spec.Name, len(layout.Leaders), spec.Partitions)
	}
	return layout, err
}

// deleteEarlier removes the changelogs of the generations before one.
func deleteEarlier(ctx context.Context, client *kgo.Client, prefix string, generation int64) error {
	topics, err := kafka.TopicNames(ctx, client)
	topics = slices.DeleteFunc(topics, func(topic string) bool {
		rest, ours := strings.CutPrefix(topic, prefix)
		other, err := strconv.ParseInt(rest, 10, 64)
		return !ours || err != nil || other >= generation
	})
	if err != nil || len(topics) == 0 {
		return err
	}
	deleted, err := kadm.NewClient(client).DeleteTopics(ctx, topics...)
	if err := errors.Join(err, deleted.Error()); !errors.Is(err, kerr.UnknownTopicOrPartition) { // Another worker was first.
		return err
	}
	return nil
}

// copied says how much of a changelog's partition the disk has.
type copied struct {
	next  int64
	whole time.Time // every deletion from before then has been copied
}

func (c copied) store(batch *pebble.Batch, partition int32) error {
	return batch.Set(diskKey(nil, partition, keyCopied), binary.BigEndian.AppendUint64([]byte(numbered("", c.next)), uint64(c.whole.Unix())), nil)
}

// catchUp brings a partition's copy up to the changelog's end. That waits for the last owner's transaction to be decided.
func (b *book) catchUp(ctx context.Context, s *State) error {
	ends, err := kafka.WrittenOffsets(ctx, b.writer.Client(), b.changelog.topic)
	if err != nil {
		return err
	}
	end := ends[s.partition]
	value, err := s.get(keyCopied)
	if err := s.finish(err); err != nil {
		return err
	}
	var have copied
	if len(value) == 16 {
		have = copied{int64(binary.BigEndian.Uint64(value)), time.Unix(int64(binary.BigEndian.Uint64(value[8:])), 0)}
	}
	if have.next > end || time.Since(have.whole) > b.changelog.copyLasts {
		have = copied{0, time.Now()}
		if value != nil {
			if err := b.db.DeleteRange(diskKey(nil, s.partition, ""), diskKey(nil, s.partition+1, ""), pebble.NoSync); err != nil {
				return err
			}
		}
	}
	if have.next == end {
		return nil
	}
	client, err := kgo.NewClient(append(slices.Clip(b.Kafka),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{b.changelog.topic: {s.partition: kgo.NewOffset().At(have.next)}}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
	)...)
	if err != nil {
		return err
	}
	defer client.Close()
	for have.next < end {
		waiting, cancel := context.WithTimeoutCause(ctx, kafka.StrandedAfter, errSilent)
		fetches := client.PollFetches(waiting)
		cancel()
		if errors.Is(context.Cause(waiting), errSilent) && fetches.NumRecords() == 0 {
			return b.explainSilence(ctx, s.partition, have.next)
		}
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read the changelog %s: %w", b.changelog.topic, err)
		}
		if have, err = b.copy(fetches, s.partition, have); err != nil {
			return err
		}
	}
	return nil
}

var errSilent = errors.New("the brokers give nothing")

func (b *book) explainSilence(ctx context.Context, partition int32, next int64) error {
	decided, err := kafka.EndOffsets(ctx, b.writer.Client(), b.changelog.topic)
	if err == nil && decided[partition] <= next {
		return kafka.StrandedAt(b.changelog.topic, partition, next)
	}
	return fmt.Errorf("read the changelog %s: %w", b.changelog.topic, cmp.Or(err, errSilent))
}

func (b *book) copy(fetches kgo.Fetches, partition int32, have copied) (copied, error) {
	batch := b.db.NewBatch()
	defer batch.Close()
	var key []byte
	for r := range fetches.RecordsAll() {
		if have.next = r.Offset + 1; r.Attrs.IsControl() {
			continue
		}
		key = diskKey(key[:0], partition, r.Key)
		if err := write(batch, key, r.Value); err != nil {
			return have, err
		}
	}
	b.metrics.restored.WithLabelValues(b.lease.Table).Add(float64(batch.Count()))
	if err := have.store(batch, partition); err != nil {
		return have, err
	}
	return have, batch.Commit(pebble.NoSync)
}
