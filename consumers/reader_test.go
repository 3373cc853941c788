package consumers

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace/tailrace/internal/parts"
	"github.com/tailrace/tailrace/internal/testbed/fake"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

const topic = "tailrace-t-v1"

type fixture struct {
	*testing.T
	ctx      context.Context
	kafka    *fake.Kafka
	producer *kgo.Client
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	k := fake.StartKafka(t, kfake.SeedTopics(2, topic))
	return &fixture{t, fake.Context(t), k, k.Client()}
}

func (f *fixture) produce(records ...*pb.Record) {
	for _, r := range records {
		value, err := r.MarshalVT()
		require.NoError(f, err)
		require.NoError(f, f.producer.ProduceSync(f.ctx, &kgo.Record{Topic: record.Topic("tailrace", r.Table, "v1"), Value: value}).FirstErr())
	}
}

func (f *fixture) reader(from, until Bound) *Reader {
	r, err := NewReader(f.ctx, ReaderConfig{Table: "t", From: from, Until: until, Kafka: []kgo.Opt{kgo.SeedBrokers(f.kafka.ListenAddrs()...)}})
	require.NoError(f, err)
	f.Cleanup(r.Close)
	return r
}

// rows reads until an error, and returns the row keys end to end.
func (f *fixture) rows(r *Reader) (rows string, err error) {
	for {
		messages, err := r.Read(f.ctx)
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return rows, err
		}
		for _, m := range messages {
			rows += string(m.Row)
		}
	}
}

func (f *fixture) requireRows(want string, r *Reader) {
	f.Helper()
	got, err := f.rows(r)
	require.NoError(f, err)
	require.Equal(f, want, got)
}

func split(t *testing.T, r *pb.Record) []*pb.Record { return splitAt(t, r, 400) }

func splitAt(t *testing.T, r *pb.Record, limit int) (cut []*pb.Record) {
	whole, err := r.MarshalVT()
	require.NoError(t, err)
	for value, err := range parts.Split(whole, limit) {
		require.NoError(t, err)
		part, err := record.Decode(value)
		require.NoError(t, err)
		cut = append(cut, part)
	}
	return cut
}

func TestPartsAreJoinedAndRepeatsDropped(t *testing.T) {
	f := newFixture(t)
	large := change("wal", 2, "b", 2)
	large.Cells = []*pb.Cell{{Kind: pb.CellKind_CELL_KIND_PUT, Value: make([]byte, 1000)}}
	parts := split(t, large)
	a := change("wal", 1, "a", 1)
	f.produce(a, parts[0], parts[1], change("other", 1, "x", 1), a)
	f.produce(parts...)
	f.produce(parts[0], change("wal", 3, "c", 3))

	// A producer died halfway, and the change came again smaller, with fewer families.
	large.Hbase.SequenceId, large.Row = 4, []byte("d")
	f.produce(split(t, large)[0], change("wal", 4, "d", 2))

	r := f.reader(Bound{}, End())
	f.requireRows("axbcd", r)
	_, unfinished := r.decoder.joiner.Earliest(0)
	assert.False(t, unfinished)
}

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	f := newFixture(t)
	f.producer = f.kafka.Client(kgo.TransactionalID("id"))
	for i, commit := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		require.NoError(t, f.producer.BeginTransaction())
		f.produce(change("wal", uint64(i), string(rune('a'+i)), 1))
		require.NoError(t, f.producer.EndTransaction(f.ctx, commit))
	}
	require.NoError(t, f.producer.BeginTransaction())
	f.produce(change("wal", 9, "open", 1))
	f.requireRows("ac", f.reader(Bound{}, End()))
}

func TestBoundsAreCommitTimesWhereverTheChangeStands(t *testing.T) {
	f := newFixture(t)
	f.produce(change("a", 1, "1", 1), change("a", 2, "3", 3), change("a", 3, "5", 5), change("late", 1, "2", 2))
	f.requireRows("32", f.reader(At(time.UnixMicro(2)), At(time.UnixMicro(3))))
	f.requireRows("", f.reader(At(time.Now().Add(time.Hour)), End()))

	fromEnd, untilEnd := f.reader(End(), Bound{}), f.reader(Bound{}, End())
	soon := f.reader(End(), At(time.Now().Add(2*time.Second)))
	f.produce(change("a", 4, "6", 6))
	f.requireRows("1352", untilEnd)
	messages, err := fromEnd.Read(f.ctx)
	require.NoError(t, err)
	assert.Equal(t, "6", string(messages[0].Row))
	assert.EqualValues(t, 4, messages[0].Offset)
	f.requireRows("6", soon)
}

func TestAnUnknownNoticeIsSkippedAndUnknownDataStops(t *testing.T) {
	f := newFixture(t)
	notice, newer := change("wal", 2, "notice", 1), change("wal", 4, "newer", 1)
	notice.Form, notice.Notice, newer.Form = pb.Form_FORM_NOTICE, new(pb.Notice), 9
	f.produce(change("wal", 1, "a", 1), notice, change("wal", 3, "b", 1), newer, change("wal", 5, "c", 1))

	r := f.reader(Bound{}, End())
	rows, err := f.rows(r)
	assert.Equal(t, "ab", rows)
	require.ErrorIs(t, err, record.ErrUnknown)
	require.ErrorContains(t, err, "table t, topic tailrace-t-v1, partition 0, offset 3")
	_, again := r.Read(f.ctx)
	assert.Equal(t, err, again)
}

func TestAnotherTablesRecordStops(t *testing.T) {
	f := newFixture(t)
	stray := change("wal", 1, "a", 1)
	stray.Table = "u"
	value, err := stray.MarshalVT()
	require.NoError(t, err)
	require.NoError(t, f.producer.ProduceSync(f.ctx, &kgo.Record{Topic: topic, Value: value}).FirstErr())
	_, err = f.rows(f.reader(Bound{}, End()))
	assert.ErrorContains(t, err, `belongs to table "u"`)
}

func TestOffsetsLostToRetentionStop(t *testing.T) {
	f := newFixture(t)
	deleted := make(chan struct{})
	f.kafka.ControlKey(int16(kmsg.Fetch), func(kmsg.Request) (kmsg.Response, error, bool) {
		f.kafka.SleepControl(func() { <-deleted })
		return nil, nil, false
	})
	r := f.reader(Bound{}, Bound{})
	f.produce(change("wal", 1, "a", 1), change("wal", 2, "b", 1), change("wal", 3, "c", 1))
	var cut kadm.Offsets
	cut.AddOffset(topic, 0, 3, -1)
	_, err := f.kafka.Admin.DeleteRecords(f.ctx, cut)
	require.NoError(t, err)
	f.produce(change("wal", 4, "d", 1))
	close(deleted)
	rows, err := f.rows(r)
	assert.Empty(t, rows)
	assert.ErrorIs(t, err, ErrOffsetsLost)
}

func TestMorePartitionsStop(t *testing.T) {
	f := newFixture(t)
	r := f.reader(Bound{}, Bound{})
	_, err := f.kafka.Admin.CreatePartitions(f.ctx, 1, topic)
	require.NoError(t, err)
	r.checked = time.Time{}
	_, err = f.rows(r)
	assert.ErrorIs(t, err, ErrTopicChanged)
}

func TestReadingGoesOnAfterACancelledCall(t *testing.T) {
	f := newFixture(t)
	r := f.reader(Bound{}, Bound{})
	short, cancel := context.WithTimeout(f.ctx, time.Millisecond)
	defer cancel()
	_, err := r.Read(short)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	f.produce(change("wal", 1, "a", 1))
	messages, err := r.Read(f.ctx)
	require.NoError(t, err)
	assert.Len(t, messages, 1)

	_, err = NewReader(f.ctx, ReaderConfig{Table: "missing", Kafka: r.config.Kafka})
	assert.ErrorIs(t, err, ErrNoTopic)
}
