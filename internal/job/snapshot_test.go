package job

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/testbed/fake"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

func TestAGenerationKnowsWhetherItBeganWithinASnapshot(t *testing.T) {
	ctx, broker := fake.Context(t), fake.StartKafka(t, kfake.SeedTopics(1, "t"))
	change := func(snapshot string) *pb.Record {
		return &pb.Record{Form: pb.Form_FORM_IMAGE, Op: pb.Op_OP_INSERT, SnapshotId: snapshot}
	}
	const start = 3
	records := []*pb.Record{
		change(""), change(""),
		change(""), // of another store, and so past the snapshot's version already
		start:      {Form: pb.Form_FORM_NOTICE, SnapshotId: "1", Notice: &pb.Notice{Kind: &pb.Notice_SnapshotStart{SnapshotStart: new(pb.SnapshotStart)}}},
		change(""), change("1"), change(""),
		{Form: pb.Form_FORM_NOTICE, SnapshotId: "1", Notice: &pb.Notice{Kind: &pb.Notice_SnapshotEnd{SnapshotEnd: &pb.SnapshotEnd{SinceVersion: 101}}}},
	}
	client := broker.Client()
	for i, r := range records {
		r.FormatVersion, r.Version, r.CommitTimeMicros = record.FormatVersion, uint64(100+i), int64(100+i)
		value, err := r.MarshalVT()
		require.NoError(t, err)
		require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: value}).FirstErr())
	}
	j, end := Job{Surroundings: Surroundings{Brokers: kafka.Config{Brokers: []setting.Address{setting.Address(broker.ListenAddrs()[0])}}}}, consumers.Message{Record: records[len(records)-1], Offset: int64(len(records) - 1)}
	within := func(offset int, since time.Time) bool {
		within, err := j.beganWithin(ctx, control.Plan{Topic: "t", Offsets: []int64{int64(offset)}, Since: since}, end)
		require.NoError(t, err)
		return within
	}
	for first, r := range records {
		assert.Equal(t, first > start, within(first, time.Time{}), "from offset %d", first)
		assert.Equal(t, first > start, within(0, time.UnixMicro(r.CommitTimeMicros)), "from the time of offset %d", first)
	}

	expired := kadm.Offsets{}
	expired.AddOffset("t", 0, start+1, -1)
	_, err := broker.Admin.DeleteRecords(ctx, expired)
	require.NoError(t, err)
	assert.False(t, within(1, time.Time{}), "the start has been read, and has expired since")
}
