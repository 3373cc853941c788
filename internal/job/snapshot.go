package job

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// searchBytes keeps the search for a snapshot's start within a handler's time.
const searchBytes = 32 << 20

// BeganWithin reports whether the table's generation began after the start of the snapshot of images that a notice ends.
// It has then passed over rows that the snapshot found, and must not remove those that it has not been given.
func (j Job) BeganWithin(ctx context.Context, t catalog.Table, end consumers.Message) (bool, error) {
	if end.Notice.GetSnapshotEnd().GetSinceVersion() == 0 { // It removes nothing.
		return false, nil
	}
	plan, err := j.Plan(ctx, t.Name)
	switch own := (control.Task{Job: j.Name, Table: t.Name}).SnapshotID(plan.Generation); {
	case err != nil:
		return false, err
	case int(end.Partition) >= len(plan.Offsets):
		return false, consumers.ErrMoved
	case end.SnapshotId == own, end.SnapshotId == control.ShareOf(own, end.Mysql.GetShard()):
		return false, nil
	}
	within, err := j.beganWithin(ctx, plan, end)
	if err != nil {
		return false, fmt.Errorf("look for the start of snapshot %s: %w", end.SnapshotId, err)
	}
	if within {
		j.Log.Info("a snapshot's end removes no rows, since its start came before the job's, or has left Kafka; `tailrace reload` would remove them",
			"job", j.Name, "table", t.Name, "snapshot", end.SnapshotId, "partition", end.Partition)
	}
	return within, nil
}

// beganWithin reads from where the generation began, since a worker may have taken the partition over later. The first record nearly always decides.
func (j Job) beganWithin(ctx context.Context, plan control.Plan, end consumers.Message) (within bool, _ error) {
	scanner, err := j.Brokers.Scan(ctx, plan.Topic)
	if err != nil {
		return false, err
	}
	defer scanner.Close()
	from := max(plan.Offsets[end.Partition], scanner.Starts[end.Partition])
	if !plan.Since.IsZero() {
		published, err := scanner.Since(ctx, plan.Since)
		if err != nil {
			return false, err
		}
		from = max(from, published[end.Partition])
	}
	within, left, began := true, searchBytes, time.Time{}
	err = scanner.Read(ctx, int(end.Partition), from, end.Offset, func(kr *kgo.Record) (more bool) {
		r, _ := record.Decode(kr.Value) // The job has reported one that is damaged.
		given := plan.Since.IsZero() || r.GetCommitTimeMicros() >= plan.Since.UnixMicro()
		if isOf(r, end.Record) {
			within = !given || r.Notice.GetSnapshotStart() == nil
			return false
		}
		if given && isBefore(r, end.Record) {
			within = false
			return false
		}
		began = cmp.Or(began, kr.Timestamp)
		if left -= len(kr.Value); left > 0 {
			return true
		}
		// The snapshot is held back, or its shard is quiet. Versions follow the clock, which now has to decide.
		// It cannot while changes are still being passed over for their commit time, as the start may be too.
		within = !given || began.UnixMicro() > int64(end.Notice.GetSnapshotEnd().SinceVersion)
		return false
	})
	return within, err
}

// isOf reports whether a record belongs to the snapshot that ends.
func isOf(r, end *pb.Record) bool {
	id, shard := r.GetSnapshotId(), end.Mysql.GetShard()
	return id == end.SnapshotId || id != "" && shard != "" && r.Mysql.GetShard() == shard && control.IsShareOf(end.SnapshotId, id)
}

// isBefore reports whether a record's version shows it to come before the start. Shards have versions of their own.
func isBefore(r, end *pb.Record) bool {
	shard := end.Mysql.GetShard()
	return (shard == "" || r.GetMysql().GetShard() == shard) && r.GetVersion() > 0 && r.Version <= end.Notice.GetSnapshotEnd().SinceVersion
}
