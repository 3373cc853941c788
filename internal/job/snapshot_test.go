package job

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/testbed/fake"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// In these tests, a snapshot of the shard east begins after this version.
const since = 1000

func image(shard, snapshot string, version uint64) *pb.Record {
	return &pb.Record{Form: pb.Form_FORM_IMAGE, Op: pb.Op_OP_INSERT, SnapshotId: snapshot, Version: version, Mysql: &pb.MySQLOrigin{Shard: shard}}
}

func start(id string) *pb.Record {
	r := image("east", id, since+1)
	r.Form, r.Notice = pb.Form_FORM_NOTICE, &pb.Notice{Kind: &pb.Notice_SnapshotStart{SnapshotStart: new(pb.SnapshotStart)}}
	return r
}

func end(id string) *pb.Record {
	r := start(id)
	r.Notice.Kind = &pb.Notice_SnapshotEnd{SnapshotEnd: &pb.SnapshotEnd{SinceVersion: since}}
	return r
}

func jobOn(broker *fake.Kafka) Job {
	return Job{Surroundings: Surroundings{Brokers: kafka.Config{Brokers: []setting.Address{setting.Address(broker.ListenAddrs()[0])}}}}
}

// published puts records and a snapshot's end on a topic, each committed in the microsecond of its offset and published in that millisecond.
func published(t *testing.T, id string, records ...*pb.Record) (_ *fake.Kafka, within func(control.Plan) bool) {
	ctx, broker := fake.Context(t), fake.StartKafka(t, kfake.SeedTopics(1, "t"))
	last, client := end(id), broker.Client()
	for i, r := range append(records, last) {
		r.FormatVersion, r.CommitTimeMicros = record.FormatVersion, int64(i)
		value, err := r.MarshalVT()
		require.NoError(t, err)
		require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: value, Timestamp: time.UnixMilli(int64(i))}).FirstErr())
	}
	return broker, func(plan control.Plan) bool {
		plan.Topic = "t"
		within, err := jobOn(broker).beganWithin(ctx, plan, consumers.Message{Record: last, Offset: int64(len(records))})
		require.NoError(t, err)
		return within
	}
}

func from(offset int64) control.Plan { return control.Plan{Offsets: []int64{offset}} }

func TestAGenerationKnowsWhetherItBeganWithinASnapshot(t *testing.T) {
	const started, ended = 3, 8
	broker, within := published(t, "1", image("east", "", since-1), image("east", "", since), image("west", "", since+50),
		start("1"), image("west", "", since-50), image("east", "", since+2), image("east", "1", since+3), image("east", "", since+4))
	for first := range int64(ended + 1) {
		assert.Equal(t, first > started, within(from(first)), "from offset %d", first)
		assert.Equal(t, first > started, within(control.Plan{Offsets: []int64{0}, Since: time.UnixMicro(first)}), "from the time of offset %d", first)
	}
	for _, kept := range []int64{1, started, started + 1} {
		expired := kadm.Offsets{}
		expired.AddOffset("t", 0, kept, -1)
		_, err := broker.Admin.DeleteRecords(t.Context(), expired)
		require.NoError(t, err)
		assert.Equal(t, kept > started, within(from(0)), "with %d expired", kept)
	}
}

// crowd is more of another shard's changes than a search reads.
func crowd() []*pb.Record {
	large := image("west", "", since)
	large.Row = make([]byte, 512<<10)
	return slices.Repeat([]*pb.Record{large}, searchBytes/len(large.Row)+4)
}

func TestTheClockDecidesWhenASearchMeetsNothingOfTheSnapshot(t *testing.T) {
	_, within := published(t, "1", crowd()...)
	assert.False(t, within(from(1)), "published by the time of the snapshot")
	assert.True(t, within(from(2)), "published after it")
}

func TestARowOfAMergingFlowBelongsToItsShardsSnapshot(t *testing.T) {
	_, within := published(t, control.ShareOf("copy/1", "east"), slices.Concat([]*pb.Record{image("east", "copy/1", since+2)}, crowd())...)
	assert.True(t, within(from(0)))
	assert.False(t, within(from(1)))
}

// A job's own snapshot is asked for after its plan, so its start need not be in Kafka any more.
func TestAGenerationNeverBeganWithinItsOwnSnapshot(t *testing.T) {
	ctx, broker := fake.Context(t), fake.StartKafka(t, kfake.SeedTopics(1, "t"))
	j := jobOn(broker)
	j.Name, j.ControlTopic, j.Control, j.Log = "copy", "control", new(SharedBoard), slog.New(slog.DiscardHandler)
	defer j.Control.Close()
	board, err := control.Open(ctx, []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)}, j.ControlTopic, true)
	require.NoError(t, err)
	defer board.Close()
	require.NoError(t, board.SetPlan(ctx, control.Task{Job: j.Name, Table: "t"}, control.Plan{Generation: 2, Topic: "t", Offsets: []int64{0}}))
	for id, want := range map[string]bool{
		"copy/2": false, control.ShareOf("copy/2", "east"): false,
		"copy/1": true, control.ShareOf("copy/1", "east"): true, "2": true,
	} {
		within, err := j.BeganWithin(ctx, catalog.Table{Name: "t"}, consumers.Message{Record: end(id)})
		require.NoError(t, err)
		assert.Equal(t, want, within, id)
	}
}

// Images that are made late are published long after their commit.
func TestABacklogThatIsPassedOverDoesNotVouchForTheStart(t *testing.T) {
	backlog := crowd()
	_, within := published(t, "1", append(backlog, start("1"))...)
	assert.True(t, within(control.Plan{Offsets: []int64{0}, Since: time.UnixMicro(int64(len(backlog) + 1))}))
}
