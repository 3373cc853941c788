package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/retry"
)

// ErrReplaced means that a topic was deleted and made again.
var ErrReplaced = errors.New("the topic was made anew")

// A Log is a topic of one partition, as it was at some moment.
type Log struct {
	Topic     string
	ID        [16]byte
	Start     int64
	Committed int64 // where the oldest open transaction begins, or else End
	End       int64
}

// LogOf asks the brokers. A missing topic gives kerr.UnknownTopicOrPartition.
func LogOf(ctx context.Context, client *kgo.Client, topic string) (Log, error) {
	layout, err := LayoutOf(ctx, client, topic)
	if err != nil {
		return Log{}, err
	}
	if len(layout.Leaders) != 1 {
		return Log{}, fmt.Errorf("topic %s has %d partitions and must have one; delete it, and Tailrace makes it again", topic, len(layout.Leaders))
	}
	log, admin := Log{Topic: topic, ID: layout.ID}, kadm.NewClient(client)
	list := func(list func(context.Context, ...string) (kadm.ListedOffsets, error)) int64 {
		var offsets []int64
		if err == nil {
			offsets, err = listOffsets(ctx, topic, list)
		}
		if len(offsets) == 0 {
			return 0
		}
		return offsets[0]
	}
	log.Start, log.Committed, log.End = list(admin.ListStartOffsets), list(admin.ListCommittedOffsets), list(admin.ListEndOffsets)
	return log, err
}

// A Follower reads a Log's committed records, and fails once it cannot be sure that it still does.
type Follower struct {
	// Next is the offset after all that Poll has returned. Committed is where the readable records were last seen to end.
	Next, Committed int64

	client *kgo.Client
	alive  context.Context
	fail   context.CancelCauseFunc
}

// Follow starts reading at an offset, and goes on until ctx ends or Close.
func (c Config) Follow(ctx context.Context, log Log, from int64) (*Follower, error) {
	client, err := c.Connect(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{log.Topic: {0: kgo.NewOffset().At(from)}}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // A transaction's marker is often the last record, so only it shows that the end is reached.
		kgo.FetchMaxWait(time.Second), kgo.MetadataMinAge(100*time.Millisecond),
	)
	if err != nil {
		return nil, err
	}
	f := &Follower{Next: from, Committed: log.Committed, client: client}
	f.alive, f.fail = context.WithCancelCause(ctx)
	go func() { f.fail(f.watch(log)) }()
	return f, nil
}

// watch returns once the topic is gone or the brokers are. To a consumer, both look like an idle topic.
func (f *Follower) watch(log Log) error {
	for retry.Sleep(f.alive, pingEvery) == nil {
		ctx, cancel := context.WithTimeout(f.alive, 5*time.Second)
		layout, err := LayoutOf(ctx, f.client, log.Topic)
		cancel()
		switch {
		case err != nil:
			return fmt.Errorf("follow topic %s: %w", log.Topic, err)
		case layout.ID != log.ID:
			return fmt.Errorf("follow topic %s: %w", log.Topic, ErrReplaced)
		case layout.Leaders[0] < 0:
			return fmt.Errorf("topic %s has no leader; start a broker that holds it", log.Topic)
		}
	}
	return nil
}

// Poll returns the next records, or none after waiting so long.
func (f *Follower) Poll(wait time.Duration) (records []*kgo.Record, err error) {
	const most = 2000
	ctx, cancel := context.WithTimeout(f.alive, wait)
	defer cancel()
	fetches := f.client.PollRecords(ctx, most)
	if err := context.Cause(f.alive); err != nil {
		return nil, err
	}
	for _, failure := range fetches.Errors() {
		if failure.Partition >= 0 || !errors.Is(failure.Err, context.DeadlineExceeded) {
			return nil, fmt.Errorf("read topic %s at offset %d: %w", failure.Topic, f.Next, failure.Err)
		}
	}
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		f.Committed = max(f.Committed, p.LastStableOffset)
		for _, r := range p.Records {
			if f.Next = r.Offset + 1; !r.Attrs.IsControl() {
				records = append(records, r)
			}
		}
	})
	return records, nil
}

// Close drops the connection.
func (f *Follower) Close() {
	f.fail(nil)
	f.client.Close()
}
