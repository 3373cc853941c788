package control

import (
	"context"
	"time"

	"github.com/tailrace/tailrace/internal/kafka"
)

// Seeded reports whether a task has been given its table's existing rows, or will be, with nothing missed since.
func (b *Board) Seeded(t Task) bool {
	d, _ := b.Desired(t) // Tasks has reported any error.
	if d.Plan == nil {
		return false
	}
	covers := func(asker Task, since time.Time) bool {
		s, asked := b.Snapshot(asker)
		return asked && s.State() != Cancelled && !s.Time.Before(since) && !s.Time.Before(d.Gap)
	}
	return b.owes(t, *d.Plan) || covers(t, time.Time{}) || covers(Task{Table: t.Table}, d.Plan.Covers)
}

// NoteLoss records that what a task has written is gone, unless it has written nothing in this generation.
func (b *Board) NoteLoss(ctx context.Context, t Task) error {
	d, err := b.Desired(t)
	if err != nil || !b.Seeded(t) {
		return err
	}
	committed, err := Committed(ctx, b.client, t.Group(d.Plan.Generation), d.Plan.Topic)
	if err != nil || len(committed) == 0 {
		return err
	}
	return b.noteGap(ctx, t)
}

func (b *Board) noteGap(ctx context.Context, t Task) error {
	return b.write(ctx, t.key(kindGap), &value{Gap: time.Now().UTC()})
}

// skips reports whether a task that changes to a plan passes over anything that it has not applied.
func (b *Board) skips(ctx context.Context, t Task, plan Plan) (_ bool, err error) {
	from := plan.Offsets
	if !plan.Since.IsZero() && from != nil {
		if from, err = kafka.OffsetsPublishedSince(ctx, b.client, plan.Topic, plan.Since); err != nil {
			return false, err
		}
	}
	behind, err := b.Behind(ctx, t, from)
	return behind > 0, err
}

// Truncated reports whether Kafka may have deleted changes from after the time that a plan starts at.
func (b *Board) Truncated(ctx context.Context, plan Plan) (bool, error) {
	if plan.Since.IsZero() || plan.Offsets == nil {
		return false, nil
	}
	starts, err := kafka.StartOffsets(ctx, b.client, plan.Topic)
	if err != nil {
		return false, err
	}
	from, err := kafka.OffsetsPublishedSince(ctx, b.client, plan.Topic, plan.Since)
	for partition := range min(len(starts), len(from)) {
		if starts[partition] > 0 && from[partition] <= starts[partition] {
			return true, nil
		}
	}
	return false, err
}
