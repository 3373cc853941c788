package control

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/kafka"
)

// Status is a task as a whole.
type Status struct {
	Task
	Progress
	Workers int `json:"workers"`
	// Lag is the Kafka records not yet applied, by the committed offsets. It is known with no worker running.
	Lag int64 `json:"lag"`
}

// Report adds up what a task's live workers say. It asks Kafka nothing, and so leaves out the lag.
func (b *Board) Report(t Task) Status {
	s := Status{Task: t, Progress: Progress{State: Stopped}}
	rank := func(state State) int {
		return slices.Index(States(), state)
	}
	beats := b.heartbeats(t.Job)
	for _, worker := range slices.Sorted(maps.Keys(beats)) {
		p, ok := beats[worker].Tables[t.Table]
		if !ok || time.Since(beats[worker].Time) > silentAfter {
			continue
		}
		s.Workers++
		s.Rate, s.Delay, s.Holds = s.Rate+p.Rate, max(s.Delay, p.Delay), max(s.Holds, p.Holds)
		if rank(p.State) < rank(s.State) {
			s.State, s.Error = p.State, p.Error
		}
	}
	if d, _ := b.Desired(t); d.Paused && s.Workers == 0 { // Tasks has reported any error.
		s.State = Paused
	}
	return s
}

// Status is Report with the lag.
func (b *Board) Status(ctx context.Context, t Task) (Status, error) {
	s := b.Report(t)
	ends, err := b.Ends(ctx, t)
	if err == nil {
		s.Lag, err = b.Behind(ctx, t, ends)
	}
	return s, err
}

// Ends returns where the partitions of a task's topic end, or nothing if it has no plan or no topic.
func (b *Board) Ends(ctx context.Context, t Task) ([]int64, error) {
	d, err := b.Desired(t)
	if err != nil || d.Plan == nil {
		return nil, err
	}
	if _, err := kafka.LayoutOf(ctx, b.client, d.Plan.Topic); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	return kafka.EndOffsets(ctx, b.client, d.Plan.Topic)
}

// Behind returns how many Kafka records before some ends a task has yet to apply.
func (b *Board) Behind(ctx context.Context, t Task, ends []int64) (records int64, err error) {
	reached, err := b.Reached(ctx, t, len(ends))
	for partition, offset := range reached {
		records += max(0, ends[partition]-offset)
	}
	return records, err
}

// Reached returns a task's first offset not yet applied, in each of its topic's partitions.
func (b *Board) Reached(ctx context.Context, t Task, partitions int) ([]int64, error) {
	d, err := b.Desired(t)
	if err != nil || partitions == 0 {
		return nil, err
	}
	committed, err := Committed(ctx, b.client, t.Group(d.Plan.Generation), d.Plan.Topic)
	reached := make([]int64, partitions)
	copy(reached, d.Plan.Offsets)
	for partition := range reached {
		if o, ok := committed[int32(partition)]; ok {
			reached[partition] = o.At
		}
	}
	return reached, err
}

// Committed returns a group's offsets, for those partitions of a topic that have one.
func Committed(ctx context.Context, client *kgo.Client, group, topic string) (map[int32]kadm.OffsetResponse, error) {
	offsets, err := kadm.NewClient(client).FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	maps.DeleteFunc(offsets[topic], func(_ int32, o kadm.OffsetResponse) bool { return o.Err == nil && o.At < 0 })
	return offsets[topic], errors.Join(err, offsets.Error())
}
