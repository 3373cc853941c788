package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Recent visits about the last count records of each of a topic's partitions.
func (c Config) Recent(ctx context.Context, topic string, count int64, visit func(*kgo.Record)) error {
	client, err := c.Connect(kgo.KeepControlRecords(), kgo.FetchMaxBytes(8<<20))
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	starts, startsErr := admin.ListStartOffsets(ctx, topic)
	ends, endsErr := admin.ListEndOffsets(ctx, topic)
	if err := errors.Join(startsErr, endsErr, starts.Error(), ends.Error()); err != nil {
		return err
	}
	from, left := map[int32]kgo.Offset{}, map[int32]int64{}
	for partition, end := range ends[topic] {
		if start := max(starts[topic][partition].Offset, end.Offset-count); start < end.Offset {
			from[partition], left[partition] = kgo.NewOffset().At(start), end.Offset
		}
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: from})
	for len(left) > 0 {
		fetches := client.PollFetches(ctx)
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				visit(r)
			}
			if end, reading := left[r.Partition]; reading && r.Offset+1 >= end {
				delete(left, r.Partition)
				client.PauseFetchPartitions(map[string][]int32{topic: {r.Partition}})
			}
		}
		if err := fetches.Err(); err != nil {
			return err
		}
	}
	return nil
}
