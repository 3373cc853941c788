package job

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/proto/record"
)

// BeganWithin reports whether the table's generation began after the start of the snapshot of images that a notice ends.
// It has then passed over rows that the snapshot found, and must not remove those that it has not been given.
func (j Job) BeganWithin(ctx context.Context, t catalog.Table, end consumers.Message) (bool, error) {
	if control.AskerOf(end.SnapshotId) != "" { // It is the generation's own.
		return false, nil
	}
	board, err := j.SyncedBoard(ctx)
	if err != nil {
		return false, err
	}
	desired, err := board.Desired(control.Task{Job: j.Name, Table: t.Name})
	if err != nil {
		return false, err
	} else if desired.Plan == nil || int(end.Partition) >= len(desired.Plan.Offsets) {
		return false, consumers.ErrMoved
	}
	within, err := j.beganWithin(ctx, *desired.Plan, end)
	if err != nil {
		return false, fmt.Errorf("look for the start of snapshot %s: %w", end.SnapshotId, err)
	}
	return within, nil
}

// beganWithin reads from where the generation began, since a worker may have taken the partition over later. The first record nearly always decides.
func (j Job) beganWithin(ctx context.Context, plan control.Plan, end consumers.Message) (within bool, _ error) {
	from := plan.Offsets[end.Partition]
	if from == 0 && plan.Since.IsZero() {
		return false, nil
	}
	scanner, err := j.Brokers.Scan(ctx, plan.Topic)
	if err != nil {
		return false, err
	}
	defer scanner.Close()
	if from < scanner.Starts[end.Partition] { // The generation is older than all that Kafka keeps.
		return false, nil
	}
	within = true
	err = scanner.Read(ctx, int(end.Partition), from, end.Offset, func(kr *kgo.Record) (more bool) {
		r, err := record.Decode(kr.Value)
		switch {
		case err != nil, !plan.Since.IsZero() && r.CommitTimeMicros < plan.Since.UnixMicro(): // The job was not given it.
			return true
		case r.SnapshotId == end.SnapshotId:
			within = r.Notice.GetSnapshotStart() == nil
			return false
		case r.Version > 0 && r.Version <= end.Notice.GetSnapshotEnd().GetSinceVersion():
			within = false
		}
		return within
	})
	return within, err
}
