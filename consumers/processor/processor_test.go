package processor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/internal/testbed/fake"
	pb "github.com/tailrace/tailrace/proto"
)

const (
	input      = "tailrace-t-v1"
	partitions = 4
)

var theTask = control.Task{Job: "job", Table: "t"}

type fixture struct {
	*testing.T
	ctx      context.Context
	kafka    *fake.Kafka
	producer *kgo.Client
	dir      string
	written  []*kgo.Record
	want     map[string]int

	mu     sync.Mutex
	totals map[string]int // as last emitted
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	k := fake.StartKafka(t, kfake.SeedTopics(partitions, input, "out"), kfake.GroupMinSessionTimeout(time.Millisecond))
	f := &fixture{T: t, ctx: fake.Context(t), kafka: k, producer: k.Client(), dir: t.TempDir(), want: map[string]int{}, totals: map[string]int{}}
	reader := k.Client(kgo.ConsumeTopics("out"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))
	go func() {
		for f.ctx.Err() == nil {
			reader.PollFetches(f.ctx).EachRecord(func(r *kgo.Record) {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.totals[string(r.Key)], _ = strconv.Atoi(string(r.Value))
			})
		}
	}()
	return f
}

// write publishes a change to each row, over all partitions in turn.
func (f *fixture) write(rows ...string) { f.writeFrom("1", rows...) }

func (f *fixture) writeFrom(peer string, rows ...string) {
	var records []*kgo.Record
	for _, row := range rows {
		n := len(f.written)
		value, err := (&pb.Record{
			FormatVersion: 1, Form: pb.Form_FORM_DELTA, Table: "t", Row: []byte(row), CommitTimeMicros: int64(n),
			Hbase: &pb.HBaseOrigin{PeerId: peer, WalGroup: "wal", Region: "region", SequenceId: uint64(n)},
		}).MarshalVT()
		require.NoError(f, err)
		f.written = append(f.written, &kgo.Record{Value: value, Partition: int32(n % partitions)})
		records = append(records, f.written[n])
		f.want[row]++
	}
	f.deliver(records)
}

func (f *fixture) deliver(records []*kgo.Record) {
	var copies []*kgo.Record
	for _, r := range records {
		copies = append(copies, &kgo.Record{Topic: input, Partition: r.Partition, Value: r.Value})
	}
	require.NoError(f, f.producer.ProduceSync(f.ctx, copies...).FirstErr())
}

// counting counts each row's changes in the second stage, and emits each new total.
func counting() Logic {
	return Logic{
		Process: func(_ context.Context, s *State, messages []consumers.Message) error {
			for _, m := range messages {
				s.Forward(m.Row, nil)
			}
			return nil
		},
		Merge: func(_ context.Context, s *State, entries []Entry) error {
			for _, e := range entries {
				value, err := s.Get(e.Key)
				if err != nil {
					return err
				}
				n, _ := strconv.Atoi(string(value))
				value = []byte(strconv.Itoa(n + 1))
				s.Put(e.Key, value)
				s.Emit(Output{Topic: "out", Key: e.Key, Value: value})
			}
			return nil
		},
	}
}

func (f *fixture) config() Config {
	return Config{Dir: f.dir, RegroupPartitions: 2, SinkConfig: consumers.SinkConfig{
		Job: "job", Tables: []string{"t"}, CommitEvery: 5 * time.Millisecond, Log: slog.New(slog.DiscardHandler),
		Kafka: []kgo.Opt{
			kgo.SeedBrokers(f.kafka.ListenAddrs()...), kgo.HeartbeatInterval(50 * time.Millisecond),
			kgo.FetchMaxWait(50 * time.Millisecond), kgo.MetadataMinAge(10 * time.Millisecond),
		},
	}}
}

func (f *fixture) start(config Config, logic Logic) (stop func()) {
	ctx, cancel := context.WithCancel(f.ctx)
	done := make(chan error, 1)
	go func() { done <- Run(ctx, config, logic) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(f, <-done)
	})
	f.Cleanup(stop)
	return stop
}

func (f *fixture) await(condition func() error) {
	f.Helper()
	require.NoError(f, testbed.Await(f.ctx, condition))
}

func (f *fixture) awaitTotals() {
	f.Helper()
	f.await(func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if !maps.Equal(f.want, f.totals) {
			return fmt.Errorf("got %v, want %v", f.totals, f.want)
		}
		return nil
	})
}

// settle passes a change through each partition, so that any surplus has come out before it looks.
func (f *fixture) settle() {
	f.Helper()
	f.awaitTotals()
	for _, row := range slices.Sorted(maps.Keys(f.want)) {
		f.write(slices.Repeat([]string{row}, partitions)...)
	}
	f.awaitTotals()
}

func (f *fixture) board() *control.Board {
	board, err := control.Open(f.ctx, f.config().Kafka, control.DefaultTopic, true)
	require.NoError(f, err)
	f.Cleanup(board.Close)
	return board
}

func (f *fixture) awaitFailure(text string) {
	f.Helper()
	board := f.board()
	f.await(func() error {
		if s := board.Report(theTask); !strings.Contains(s.Error, text) {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
}

func TestCountsStayExactThroughRepeatsRestartsAndLostCommits(t *testing.T) {
	f := newFixture(t)
	random := rand.New(rand.NewPCG(1, 2))
	var failures atomic.Int32
	// The transaction may or may not have ended when its writer gives up.
	f.kafka.ControlKey(int16(kmsg.EndTxn), func(req kmsg.Request) (kmsg.Response, error, bool) {
		f.kafka.KeepControl()
		resp := req.ResponseKind().(*kmsg.EndTxnResponse)
		resp.ErrorCode = kerr.ProducerFenced.Code
		return resp, nil, failures.Add(-1) >= 0
	})
	stops := []func(){f.start(f.config(), counting())}
	for round := range 12 {
		for range 20 {
			f.write(fmt.Sprint("row", random.IntN(7)))
		}
		f.deliver(f.written[random.IntN(len(f.written)):])
		switch round % 4 {
		case 0:
			stops = append(stops, f.start(f.config(), counting()))
		case 1:
			failures.Store(2)
		case 2:
			stops[0]()
			stops = stops[1:]
		case 3:
			f.awaitTotals()
			stops[0]()
			require.NoError(t, os.RemoveAll(f.dir))
			stops[0] = f.start(f.config(), counting())
		}
	}
	f.settle()
}

// The last owner kept no marks of its last seconds, as after a kill.
func TestANewOwnerLearnsTheLatestMarksAgain(t *testing.T) {
	f := newFixture(t)
	stop := f.start(f.config(), counting())
	f.write("a", "a", "a", "a")
	f.awaitTotals()
	f.write("b", "b", "b", "b")
	f.awaitTotals()
	var dead atomic.Bool
	f.kafka.ControlKey(int16(kmsg.AddOffsetsToTxn), func(req kmsg.Request) (kmsg.Response, error, bool) {
		f.kafka.KeepControl()
		resp := req.ResponseKind().(*kmsg.AddOffsetsToTxnResponse)
		resp.ErrorCode = kerr.ProducerFenced.Code
		return resp, nil, dead.Load()
	})
	dead.Store(true)
	stop()
	dead.Store(false)
	f.deliver(f.written)
	f.start(f.config(), counting())
	f.settle()
}

func TestAStaleOwnerIsFenced(t *testing.T) {
	f := newFixture(t)
	stalled, resume := make(chan struct{}), make(chan struct{})
	stalling, once := counting(), sync.OnceFunc(func() { close(stalled); <-resume })
	stalling.Process = func(ctx context.Context, s *State, messages []consumers.Message) error {
		once()
		return counting().Process(ctx, s, messages)
	}
	f.start(f.config(), stalling)
	f.write("a", "b", "c", "d")
	<-stalled

	// Its place is taken, as if it had not been heard from.
	groups, err := f.kafka.Admin.DescribeGroups(f.ctx, theTask.Group(0))
	require.NoError(t, err)
	leave := kmsg.NewPtrLeaveGroupRequest()
	leave.Group, leave.Members = theTask.Group(0), []kmsg.LeaveGroupRequestMember{{MemberID: groups[theTask.Group(0)].Members[0].MemberID}}
	_, err = leave.RequestWith(f.ctx, f.producer)
	require.NoError(t, err)
	stop := f.start(f.config(), counting())
	f.awaitTotals()
	close(resume)
	stop()
	f.settle()
}

func TestAFailedCallLeavesNothingBehind(t *testing.T) {
	f := newFixture(t)
	var calls atomic.Int32
	logic := counting()
	logic.Merge = func(ctx context.Context, s *State, entries []Entry) error {
		err := counting().Merge(ctx, s, entries)
		if calls.Add(1)%3 == 2 && calls.Load() < 9 {
			return errors.New("not this time")
		}
		return err
	}
	f.write(strings.Split("abcdefghabcd", "")...)
	f.start(f.config(), logic)
	f.settle()
	f.settle()
	assert.Greater(t, calls.Load(), int32(2))
}

func TestADeadLetterTakesEffectOnceInItsOwnPartition(t *testing.T) {
	f := newFixture(t)
	var mended atomic.Bool
	config, logic := f.config(), counting()
	config.DeadLetters = true
	logic.Process = func(ctx context.Context, s *State, messages []consumers.Message) error {
		for _, m := range messages {
			assert.Equal(t, s.Partition(), m.Partition)
			if string(m.Row) == "bad" && !mended.Load() {
				return consumers.Reject(errors.New("bad"))
			}
		}
		return counting().Process(ctx, s, messages)
	}
	f.start(config, logic)
	f.start(config, logic)
	f.write("bad", "bad", "bad", "bad", "a", "a", "a", "a")
	delete(f.want, "bad")
	f.awaitTotals()

	board := f.board()
	letters := board.Letters(theTask, config.Kafka)
	start, end, err := letters.Span(f.ctx)
	require.NoError(t, err)
	for letter, err := range letters.Read(f.ctx, start, end) { // A crash before a commit writes them twice.
		require.NoError(t, errors.Join(err, letters.Add(f.ctx, letter)))
	}
	mended.Store(true)
	require.NoError(t, board.SetRetry(f.ctx, theTask, 2*end))
	f.want["bad"] = 4
	f.await(func() error {
		if start, end, err := letters.Span(f.ctx); err != nil || start < end {
			return fmt.Errorf("letters are left from %d to %d: %w", start, end, err)
		}
		return nil
	})
	f.settle()
}

func TestARewoundJobCountsAfresh(t *testing.T) {
	f := newFixture(t)
	f.start(f.config(), counting())
	f.write("a", "b", "a", "c", "a")
	f.awaitTotals()
	board := f.board()
	tasks, err := board.Tasks("job", "")
	require.NoError(t, err)
	require.NoError(t, board.Rewind(f.ctx, tasks[0], control.Start{}))
	// The first stage has yet to hear of it, and will count these again.
	f.write("a", "b")
	f.awaitFailure("if that was cut short")
	require.NoError(t, board.Rewind(f.ctx, tasks[1], control.Start{}))
	f.settle()
	topics, err := f.kafka.Admin.ListTopics(f.ctx)
	require.NoError(t, err)
	assert.NotContains(t, topics.Names(), control.Task{Job: "job", Table: "t"}.Changelog(0))
	assert.Contains(t, topics.Names(), control.Task{Job: "job", Table: Regrouped}.Changelog(board.FirstGeneration("job")))
}

func TestALostChangelogStopsTheJob(t *testing.T) {
	f := newFixture(t)
	stop := f.start(f.config(), counting())
	f.write("a")
	f.awaitTotals()
	stop()
	_, err := f.kafka.Admin.DeleteTopic(f.ctx, control.Task{Job: "job", Table: "t"}.Changelog(0))
	require.NoError(t, err)
	f.start(f.config(), counting())
	f.awaitFailure("tailrace rewind job --to earliest")
	topics, err := f.kafka.Admin.ListTopics(f.ctx)
	require.NoError(t, err)
	assert.NotContains(t, topics.Names(), control.Task{Job: "job", Table: "t"}.Changelog(0), "an empty one would read as if all state had been deleted")
}

func TestADamagedCopyIsMadeAgain(t *testing.T) {
	f := newFixture(t)
	for _, pattern := range []string{"*.sst", "MANIFEST*"} {
		stop := f.start(f.config(), counting())
		f.write("a", "b", "c")
		f.awaitTotals()
		stop()
		files, err := filepath.Glob(filepath.Join(f.dir, "job", "0", "*", "*", pattern))
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, name := range files {
			data, err := os.ReadFile(name)
			require.NoError(t, err)
			data[10] ^= 0xFF
			require.NoError(t, os.WriteFile(name, data, 0o600))
		}
	}
	f.start(f.config(), counting())
	f.settle()
}

func TestASecondPeerStopsTheTableUntilItIsAllowed(t *testing.T) {
	f := newFixture(t)
	config := f.config()
	stop := f.start(config, counting())
	f.write("a", "a", "a", "a")
	f.awaitTotals()
	f.writeFrom("2", "a")
	f.awaitFailure("all feed the topic")
	stop()
	assert.Equal(t, 4, f.totals["a"])
	config.CheckFeeds = func(string, []string) error { return nil }
	f.start(config, counting())
	f.settle()
}

func TestOnlyTheFirstStageReadsRaw(t *testing.T) {
	f := newFixture(t)
	f.deliver([]*kgo.Record{{Value: []byte("a")}, {Value: []byte("b")}, {Value: []byte("a"), Partition: 1}})
	f.want = map[string]int{"a": 2, "b": 1}
	config, logic := f.config(), counting()
	config.Raw, logic.Process = true, func(_ context.Context, s *State, messages []consumers.Message) error {
		for _, m := range messages {
			s.Forward(m.Cells[0].Value, nil)
		}
		return nil
	}
	f.start(config, logic)
	f.awaitTotals()
}
