package consumers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
)

// A store is a Handler that writes down the rows it applies, end to end.
type store struct {
	mu      sync.Mutex
	rows    string
	refuses func(Message) error
}

func (s *store) Handle(_ context.Context, batch Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := ""
	for _, m := range batch.Messages {
		if s.refuses != nil {
			if err := s.refuses(m); err != nil {
				return err
			}
		}
		rows += string(m.Row)
	}
	s.rows += rows
	return nil
}

func (s *store) refuse(refuses func(Message) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuses = refuses
}

func (s *store) applied() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows
}

var theTask = control.Task{Job: "job", Table: "t"}

func (f *fixture) brokers() []kgo.Opt {
	return []kgo.Opt{kgo.SeedBrokers(f.kafka.ListenAddrs()...), kgo.HeartbeatInterval(50 * time.Millisecond), kgo.FetchMaxWait(50 * time.Millisecond)}
}

// startSink runs a worker until the returned function is called.
func (f *fixture) startSink(config SinkConfig, handler Handler) (stop func()) {
	config.Job, config.Kafka, config.Log = "job", f.brokers(), slog.New(slog.DiscardHandler)
	config.Tables = append(config.Tables, "t")
	if config.CommitEvery == 0 {
		config.CommitEvery = time.Millisecond
	}
	ctx, cancel := context.WithCancel(f.ctx)
	done := make(chan error, 1)
	go func() { done <- RunSink(ctx, config, handler) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(f, <-done)
	})
	f.Cleanup(stop)
	return stop
}

func (f *fixture) board() *control.Board {
	board, err := control.Open(f.ctx, f.brokers(), control.DefaultTopic, true)
	require.NoError(f, err)
	f.Cleanup(board.Close)
	return board
}

func (f *fixture) awaitText(want string, got func() string) {
	f.Helper()
	require.NoError(f, testbed.Await(f.ctx, func() error {
		if got := got(); got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	}))
}

func (f *fixture) awaitStatus(board *control.Board, task control.Task, state control.State, lag int64) (status control.Status) {
	f.Helper()
	require.NoError(f, testbed.Await(f.ctx, func() (err error) {
		if _, err := board.Tasks(task.Job, task.Table); err != nil {
			return err
		}
		if status, err = board.Status(f.ctx, task); err == nil && (status.State != state || status.Lag != lag) {
			err = fmt.Errorf("the status is %+v", status)
		}
		return err
	}))
	return status
}

// changes produces one change for each letter. Its place in the alphabet is its sequence id and commit time.
func (f *fixture) changes(rows string) {
	for _, row := range rows {
		f.produce(change("wal", uint64(row), string(row), int64(row)))
	}
}

func large(row rune, size int) *pb.Record {
	r := change("wal", uint64(row), string(row), int64(row))
	r.Cells = []*pb.Cell{{Kind: pb.CellKind_CELL_KIND_PUT, Value: make([]byte, size)}}
	return r
}

func TestARestartKeepsTheMarksAndThePartsBegun(t *testing.T) {
	f := newFixture(t)
	var s store
	parts := split(t, large('c', 1000))
	f.changes("ab")
	f.produce(parts[0], change("other", 1, "x", 1))
	stop := f.startSink(SinkConfig{}, &s)
	f.awaitText("abx", s.applied)
	stop()

	f.changes("a")
	f.produce(parts[1:]...)
	f.changes("d")
	f.startSink(SinkConfig{}, &s)
	f.awaitText("abxcd", s.applied)
	f.awaitStatus(f.board(), theTask, control.Running, 0)
}

func TestAFailingTableIsNotCommittedAndHoldsUpNoOther(t *testing.T) {
	f := newFixture(t)
	board, registry := f.board(), prometheus.NewRegistry()
	s := store{refuses: func(m Message) error {
		if m.Table == "t" {
			return errors.New("the target table is missing")
		}
		return nil
	}}
	f.changes("ab")
	f.startSink(SinkConfig{Tables: []string{"u"}, Start: At(time.UnixMicro(1)), Metrics: registry}, &s)
	assert.Equal(t, "the target table is missing", f.awaitStatus(board, theTask, control.Failing, 2).Error)

	f.awaitStatus(board, control.Task{Job: "job", Table: "u"}, control.Waiting, 0)
	_, err := f.kafka.Admin.CreateTopic(f.ctx, 1, 1, nil, "tailrace-u-v1")
	require.NoError(t, err)
	other := change("wal", 1, "U", 1)
	other.Table = "u"
	f.produce(other)
	f.awaitText("U", s.applied)

	s.refuse(nil)
	f.awaitStatus(board, theTask, control.Running, 0)
	assert.Equal(t, "Uab", s.applied())
	assert.NoError(t, testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP tailrace_job_changes_total Changes and notices that the handler applied.
# TYPE tailrace_job_changes_total counter
tailrace_job_changes_total{name="job",table="t"} 2
tailrace_job_changes_total{name="job",table="u"} 1
`), "tailrace_job_changes_total"))
}

func TestStartingAtTheEndIsDecidedOnce(t *testing.T) {
	f := newFixture(t)
	var s store
	board := f.board()
	f.changes("a")
	stop := f.startSink(SinkConfig{Start: End()}, &s)
	f.awaitStatus(board, theTask, control.Running, 0)
	stop()
	f.changes("b") // Nothing was ever committed.
	f.awaitStatus(board, theTask, control.Stopped, 1)
	f.startSink(SinkConfig{Start: End()}, &s)
	f.awaitText("b", s.applied)
}

func TestPauseResumeAndRewind(t *testing.T) {
	f := newFixture(t)
	var s store
	board := f.board()
	f.changes("abc")
	f.startSink(SinkConfig{CommitEvery: time.Hour}, &s)
	f.awaitText("abc", s.applied)

	require.NoError(t, board.SetPaused(f.ctx, theTask, true))
	f.awaitStatus(board, theTask, control.Paused, 0)
	f.changes("d")
	f.awaitStatus(board, theTask, control.Paused, 1)
	require.NoError(t, board.Rewind(f.ctx, theTask, control.Start{Time: time.UnixMicro('b')}))
	f.awaitStatus(board, theTask, control.Paused, 4)
	assert.Equal(t, "abc", s.applied())

	require.NoError(t, board.SetPaused(f.ctx, theTask, false))
	f.awaitText("abcbcd", s.applied)
}

func TestLostOffsetsAndMorePartitionsStopUntilARewind(t *testing.T) {
	f := newFixture(t)
	var s store
	board := f.board()
	f.changes("a")
	stop := f.startSink(SinkConfig{}, &s)
	f.awaitText("a", s.applied)
	stop()
	f.changes("bc")
	var cut kadm.Offsets
	cut.AddOffset(topic, 0, 2, -1)
	_, err := f.kafka.Admin.DeleteRecords(f.ctx, cut)
	require.NoError(t, err)

	stop = f.startSink(SinkConfig{}, &s)
	cause := f.awaitStatus(board, theTask, control.Failing, 2).Error
	assert.Contains(t, cause, "partition 0, offset 1: changes were deleted from Kafka before they were read")
	assert.Contains(t, cause, "tailrace rewind job --table t --to earliest")
	require.NoError(t, board.Rewind(f.ctx, theTask, control.Start{}))
	f.awaitText("ac", s.applied)
	stop()

	_, err = f.kafka.Admin.CreatePartitions(f.ctx, 1, topic)
	require.NoError(t, err)
	f.startSink(SinkConfig{}, &s)
	assert.Contains(t, f.awaitStatus(board, theTask, control.Failing, 0).Error, "given more partitions")
}

func rejectRows(rows string) func(Message) error {
	return func(m Message) error {
		if strings.Contains(rows, string(m.Row)) {
			return Reject(errors.New("does not fit"))
		}
		return nil
	}
}

func TestARejectedMessageStopsItsTableExactlyThere(t *testing.T) {
	f := newFixture(t)
	s := store{refuses: rejectRows("f")}
	f.changes("abcdefghij")
	f.startSink(SinkConfig{}, &s)
	cause := f.awaitStatus(f.board(), theTask, control.Failing, 5).Error
	assert.Contains(t, cause, "table t, topic tailrace-t-v1, partition 0, offset 5: does not fit")
	assert.Equal(t, "abcde", s.applied())
	s.refuse(nil)
	f.awaitText("abcdefghij", s.applied)
}

func TestDeadLettersAreKeptWholeUntilARetrySucceeds(t *testing.T) {
	f := newFixture(t)
	s := store{refuses: rejectRows("bd")}
	board := f.board()
	f.changes("abc")
	f.produce(splitAt(t, large('d', 3<<20), 900_000)...)
	require.NoError(t, f.producer.ProduceSync(f.ctx, &kgo.Record{Topic: topic, Value: []byte("junk")}).FirstErr())
	f.changes("e")
	f.startSink(SinkConfig{DeadLetters: true}, &s)
	f.awaitText("ace", s.applied)

	letters := board.Letters(theTask, f.brokers())
	var end int64
	list := func() (text string) {
		start, stop, err := letters.Span(f.ctx)
		require.NoError(t, err)
		end = stop
		for letter, err := range letters.Read(f.ctx, start, end) {
			require.NoError(t, err)
			text += fmt.Sprintf("%d:%dM ", letter.Offset, len(letter.Value)>>20)
		}
		return text
	}
	assert.Equal(t, "1:0M 6:3M 7:0M ", list())

	s.refuse(rejectRows("b"))
	require.NoError(t, board.SetRetry(f.ctx, theTask, end))
	f.awaitText("aced", s.applied)
	f.awaitText("1:0M 7:0M ", list)
}

// A journal holds batches, and keeps its own positions with what it flushes.
type journal struct {
	store
	failing   atomic.Bool
	held      []Message
	positions map[int32]Position
	lease     Lease
}

func (l *journal) Handle(_ context.Context, batch Batch) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = append(l.held, batch.Messages...)
	return nil
}

func (l *journal) Flush(context.Context, string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failing.Load() {
		return errors.New("the disk is full")
	}
	for _, m := range l.held {
		l.rows, l.positions[m.Partition] = l.rows+string(m.Row), m.Position
	}
	l.held = nil
	return nil
}

func (l *journal) Drop(string, []int32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = nil
}

func (l *journal) Positions(_ context.Context, lease Lease) (map[int32]Position, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lease = lease
	return maps.Clone(l.positions), nil
}

func TestAHandlerThatHoldsBatchesAndKeepsPositionsAppliesEachChangeOnce(t *testing.T) {
	f := newFixture(t)
	l := &journal{positions: map[int32]Position{0: {1, 1}}}
	board := f.board()
	f.changes("abc")
	l.failing.Store(true)
	stop := f.startSink(SinkConfig{}, l)
	assert.Equal(t, "the disk is full", f.awaitStatus(board, theTask, control.Failing, 3).Error)
	stop()

	l.failing.Store(false)
	f.startSink(SinkConfig{}, l)
	f.awaitStatus(board, theTask, control.Running, 0)
	assert.Equal(t, "bc", l.applied())
	layout, err := kafka.LayoutOf(f.ctx, board.Client(), "tailrace-t-v1")
	require.NoError(t, err)
	l.mu.Lock()
	defer l.mu.Unlock()
	assert.Equal(t, Lease{Table: "t", Topic: "tailrace-t-v1", TopicID: layout.ID[:], Partitions: int32(len(layout.Leaders))}, l.lease)
}

func TestRejectingNothingIsNoError(t *testing.T) {
	assert.NoError(t, Reject(nil))
}

func TestAnotherJobsSnapshotIsGivenOnlyOnRequest(t *testing.T) {
	for all, want := range map[bool]string{false: "acd", true: "abcd"} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			for i, id := range []string{"job/1", "other/1", "1", ""} {
				r := change("wal", uint64(i), string(rune('a'+i)), 1)
				r.SnapshotId = id
				f.produce(r)
			}
			var s store
			f.startSink(SinkConfig{AllSnapshots: all}, &s)
			f.awaitText(want, s.applied)
		})
	}
}

func TestARateLimitSpreadsChangesOut(t *testing.T) {
	f := newFixture(t)
	f.changes("abcdefghijklmnopqrstuvwxyz")
	var s store
	start := time.Now()
	f.startSink(SinkConfig{Rate: 50}, &s)
	f.awaitText("abcdefghijklmnopqrstuvwxyz", s.applied)
	assert.GreaterOrEqual(t, time.Since(start), 400*time.Millisecond)
}

func TestAWrongConfigIsTheOnlyError(t *testing.T) {
	for want, config := range map[string]SinkConfig{
		"cannot name a job": {Job: "a.b", Tables: []string{"t"}},
		"needs Tables":      {Job: "job"},
		"negative":          {Job: "job", Tables: []string{"t"}, Rate: -1},
	} {
		assert.ErrorContains(t, RunSink(t.Context(), config, new(store)), want)
	}
}
