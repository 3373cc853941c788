package job

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// searchBytes bounds the search for a snapshot's start. One that has no record among so many was not running.
const searchBytes = 32 << 20

// BeganWithin reports whether the table's generation began after the start of the snapshot of images that a notice ends.
// It has then passed over rows that the snapshot found, and must not remove those that it has not been given.
func (j Job) BeganWithin(ctx context.Context, t catalog.Table, end consumers.Message) (bool, error) {
	if end.Notice.GetSnapshotEnd().GetSinceVersion() == 0 { // It removes nothing.
		return false, nil
	}
	board, err := j.SyncedBoard(ctx)
	if err != nil {
		return false, err
	}
	task := control.Task{Job: j.Name, Table: t.Name}
	desired, err := board.Desired(task)
	switch plan := desired.Plan; {
	case err != nil:
		return false, err
	case plan == nil || int(end.Partition) >= len(plan.Offsets):
		return false, consumers.ErrMoved
	case end.SnapshotId == task.SnapshotID(plan.Generation):
		return false, nil
	}
	within, err := j.beganWithin(ctx, *desired.Plan, end)
	if err != nil {
		return false, fmt.Errorf("look for the start of snapshot %s: %w", end.SnapshotId, err)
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
	within, left := true, searchBytes
	err = scanner.Read(ctx, int(end.Partition), from, end.Offset, func(kr *kgo.Record) (more bool) {
		r, _ := record.Decode(kr.Value) // The job has reported one that is damaged.
		given := plan.Since.IsZero() || r.GetCommitTimeMicros() >= plan.Since.UnixMicro()
		if isOf(r, end.Record) {
			within = !given || r.Notice.GetSnapshotStart() == nil
			return false
		}
		left -= len(kr.Value)
		within = left > 0 && (!given || !isBefore(r, end.Record))
		return within
	})
	return within, err
}

// isOf reports whether a record belongs to the snapshot that ends. A flow that merges tables puts the shard in the id of its notices alone.
func isOf(r, end *pb.Record) bool {
	id, shard := r.GetSnapshotId(), end.Mysql.GetShard()
	number := id[strings.IndexByte(id, '/')+1:]
	return id == end.SnapshotId || id != "" && shard != "" && r.Mysql.GetShard() == shard && strings.HasSuffix(end.SnapshotId, "-"+number)
}

// isBefore reports whether a record's version shows it to come before the start. Shards have versions of their own.
func isBefore(r, end *pb.Record) bool {
	shard := end.Mysql.GetShard()
	return (shard == "" || r.GetMysql().GetShard() == shard) && r.GetVersion() > 0 && r.Version <= end.Notice.GetSnapshotEnd().SinceVersion
}
