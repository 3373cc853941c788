package control

import (
	"bytes"
	"context"
	"time"

	"github.com/tailrace/tailrace/internal/kafka"
)

// Redirect starts a generation, later than some other, that writes to a destination of its own and begins with a snapshot.
// Workers with another destination stop. It reads on from where the task was, if it can, so that what they wrote can be kept current.
func (b *Board) Redirect(ctx context.Context, t Task, topic, destination string, after int64) error {
	old, err := b.Desired(t)
	if err != nil {
		return err
	}
	plan, err := NewPlan(ctx, b.client, topic, Start{Snapshot: true})
	if err != nil {
		return err
	}
	last, _ := b.Snapshot(t)
	plan.Generation = max(after+1, b.lastGeneration(t.Job)+1, last.number()+1, time.Now().UnixMilli())
	plan.Destination = destination
	if old.Plan != nil && plan.Offsets != nil && bytes.Equal(old.Plan.TopicID, plan.TopicID) && len(old.Plan.Offsets) == len(plan.Offsets) {
		if err := b.continueFrom(ctx, t, *old.Plan, plan.Offsets); err != nil {
			return err
		}
	}
	return b.SetPlan(ctx, t, plan)
}

// continueFrom lowers offsets to those that an earlier generation reached, where Kafka still has them.
func (b *Board) continueFrom(ctx context.Context, t Task, old Plan, offsets []int64) error {
	starts, err := kafka.StartOffsets(ctx, b.client, old.Topic)
	if err != nil {
		return err
	}
	committed, err := Committed(ctx, b.client, t.Group(old.Generation), old.Topic)
	for partition, reached := range old.Offsets {
		if o, ok := committed[int32(partition)]; ok {
			reached = o.At
		}
		if partition < len(starts) && reached >= starts[partition] {
			offsets[partition] = min(offsets[partition], reached)
		}
	}
	return err
}
