package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/retry"
)

// clockSkew is how far a source's clock may run ahead of a bridge's.
const clockSkew = 5 * time.Minute

// StartOffsets returns each partition's oldest offset.
func StartOffsets(ctx context.Context, client *kgo.Client, topic string) ([]int64, error) {
	return listOffsets(ctx, topic, kadm.NewClient(client).ListStartOffsets)
}

// EndOffsets returns where each partition's committed records end.
func EndOffsets(ctx context.Context, client *kgo.Client, topic string) ([]int64, error) {
	return listOffsets(ctx, topic, kadm.NewClient(client).ListCommittedOffsets)
}

// WrittenOffsets returns where each partition ends, with the transactions that are still open.
func WrittenOffsets(ctx context.Context, client *kgo.Client, topic string) ([]int64, error) {
	return listOffsets(ctx, topic, kadm.NewClient(client).ListEndOffsets)
}

// OffsetsSince returns offsets before every change that was committed at t or later. Kafka
// seeks by the time of publishing, so they are a little early, and the reader filters.
func OffsetsSince(ctx context.Context, client *kgo.Client, topic string, t time.Time) ([]int64, error) {
	return OffsetsPublishedSince(ctx, client, topic, t.Add(-clockSkew))
}

// OffsetsPublishedSince returns each partition's first offset of t or later, or else its end.
func OffsetsPublishedSince(ctx context.Context, client *kgo.Client, topic string, t time.Time) ([]int64, error) {
	return listOffsets(ctx, topic, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
		return kadm.NewClient(client).ListOffsetsAfterMilli(ctx, max(0, t.UnixMilli()), topics...)
	})
}

func listOffsets(ctx context.Context, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) ([]int64, error) {
	const tries, pause = 50, 200 * time.Millisecond
	for try := 1; ; try++ {
		listed, err := list(ctx, topic)
		if err == nil {
			err = listed.Error()
		}
		// A topic made a moment ago may have no leaders yet.
		if kerr.IsRetriable(err) && try < tries && retry.Sleep(ctx, pause) == nil {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("list the offsets of topic %s: %w", topic, err)
		}
		offsets := make([]int64, len(listed[topic]))
		for partition := range offsets {
			o, ok := listed.Lookup(topic, int32(partition))
			if !ok {
				return nil, fmt.Errorf("list the offsets of topic %s: no answer for partition %d", topic, partition)
			}
			offsets[partition] = o.Offset
		}
		return offsets, nil
	}
}
