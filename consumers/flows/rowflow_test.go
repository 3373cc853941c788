package flows

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/internal/testbed/fake"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

const ordersTopic = "tailrace-shop.orders-v1"

// A race is a running flow, on a fake Kafka whose topics have one partition.
type race struct {
	*mill
	ctx     context.Context
	kafka   *fake.Kafka
	client  *kgo.Client
	board   *control.Board
	reader  *consumers.Reader
	version uint64
}

func newRace(t *testing.T, keys string) *race {
	t.Parallel()
	r := &race{mill: newMill(t, keys), ctx: fake.Context(t), kafka: fake.StartKafka(t, kfake.SeedTopics(1, ordersTopic, "log", "tailrace-f-v1"))}
	r.job.Brokers, r.job.ControlTopic = kafka.Config{Brokers: []setting.Address{setting.Address(r.kafka.ListenAddrs()[0])}}, control.DefaultTopic
	r.client = r.kafka.Client()
	ctx, stop := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, r.run(ctx)) })
	t.Cleanup(func() { stop(); running.Wait(); r.job.Control.Close() })
	r.await(func() (err error) {
		if r.board, err = r.job.Board(r.ctx); err == nil {
			_, err = r.board.Tasks("f", "")
		}
		return err
	})
	var err error
	r.reader, err = consumers.NewReader(r.ctx, consumers.ReaderConfig{Table: "f", Kafka: []kgo.Opt{kgo.SeedBrokers(r.kafka.ListenAddrs()...)}})
	require.NoError(t, err)
	t.Cleanup(r.reader.Close)
	return r
}

func (r *race) await(condition func() error) {
	r.Helper()
	require.NoError(r, testbed.Await(r.ctx, condition))
}

func (r *race) write(records ...*pb.Record) {
	for _, change := range records {
		r.version++
		change.Version = 100 + r.version
		value, err := change.MarshalVT()
		require.NoError(r, err)
		require.NoError(r, r.client.ProduceSync(r.ctx, &kgo.Record{Topic: ordersTopic, Key: change.Row, Value: value}).FirstErr())
	}
}

// next fails unless the table goes on with records that start so.
func (r *race) next(want ...string) (got []*pb.Record) {
	r.Helper()
	var texts []string
	for len(got) < len(want) {
		messages, err := r.reader.Read(r.ctx)
		require.NoError(r, err, texts)
		for _, m := range messages {
			text, details := record.DescribeNotice(m.Notice)
			if text = strings.Join(append([]string{text}, details...), " "); m.Form == pb.Form_FORM_IMAGE {
				text = imageText(m.Record)
			}
			text = strings.Join(strings.Fields(m.SnapshotId+" "+text), " ")
			if len(got) < len(want) && strings.HasPrefix(text, want[len(got)]) {
				text = want[len(got)]
			}
			got, texts = append(got, m.Record), append(texts, text)
		}
	}
	require.Equal(r, want, texts)
	return got
}

func (r *race) awaitTrouble(want string) {
	r.await(func() error {
		if trouble := r.board.Report(control.Task{Job: "f", Table: "shop.orders"}).Error; !strings.Contains(trouble, want) {
			return fmt.Errorf("its trouble is %q", trouble)
		}
		return nil
	})
}

// awaitRequest returns the id of a task's snapshot, once that is not an earlier one.
func (r *race) awaitRequest(task control.Task, earlier string) (id string) {
	r.await(func() error {
		if s, _ := r.board.Snapshot(task); s.ID != earlier {
			id = s.ID
			return nil
		}
		return fmt.Errorf("%v has asked for no snapshot", task)
	})
	return id
}

func told(id string, number uint32, notice *pb.Notice) *pb.Record {
	return &pb.Record{
		FormatVersion: 1, Form: pb.Form_FORM_NOTICE, Table: "shop.orders", Mysql: &pb.MySQLOrigin{Store: "shop"}, SnapshotId: id, SchemaVersion: number, Notice: notice,
	}
}

func starts(id string) *pb.Record {
	return told(id, 1, &pb.Notice{Kind: &pb.Notice_SnapshotStart{SnapshotStart: &pb.SnapshotStart{Schema: schemaOf("id", "who", "note")}}})
}

func ends(id string) *pb.Record {
	return told(id, 0, &pb.Notice{Kind: &pb.Notice_SnapshotEnd{SnapshotEnd: &pb.SnapshotEnd{Rows: 1, SinceVersion: 100}}})
}

func alters(number uint32, change *pb.SchemaChange) *pb.Record {
	return told("", number, &pb.Notice{Kind: &pb.Notice_SchemaChange{SchemaChange: change}})
}

func TestATableHasTheSnapshotsThatAreForItsReaders(t *testing.T) {
	r := newRace(t, "tables: shop.orders, select: [who]")
	own := control.Task{Job: "f", Table: "shop.orders"}
	require.Equal(t, "f/0", r.awaitRequest(own, ""))
	r.write(ends("begun-earlier"), starts("other/1"), scanned(sale("", "k ann x"), "other/1"), ends("other/1"),
		starts("f/0"), sale("k ann x", "k ann y"), ends("f/0"), sale("k ann y", "k ann z"), sale("k ann z", ""))
	r.next("f-0 snapshot_start", "update k", "f-0 snapshot_end", "delete k")

	reader := control.Task{Job: "copy", Table: "f"}
	require.NoError(t, r.board.SetRequest(r.ctx, reader, control.Request{ID: "copy/7"}))
	relay := control.Task{Job: "f~copy", Table: "shop.orders"}
	first := r.awaitRequest(relay, "")
	r.write(starts(first))
	r.next("copy/7 snapshot_start")

	require.NoError(t, r.board.Rewind(r.ctx, own, control.Start{Snapshot: true}))
	second := r.awaitRequest(relay, first)
	r.next("stale")
	r.write(ends(first), starts(second), scanned(sale("", "k ann x"), second), ends(second))
	got := r.next("copy/7 snapshot_start", "copy/7 insert k [id=k who=ann]", "copy/7 snapshot_end")
	assert.EqualValues(t, 2, got[1].SchemaVersion)
	require.NoError(t, r.board.SetScan(r.ctx, relay, control.Scan{ID: second, Rows: 1, Ended: true}))
	r.await(func() error {
		if s, _ := r.board.Snapshot(reader); !s.Scan.Ended || s.Scan.Rows != 1 {
			return fmt.Errorf("%+v", s)
		}
		return nil
	})

	require.NoError(t, r.board.SetRequest(r.ctx, reader, control.Request{ID: "copy/8"}))
	r.awaitRequest(relay, second)
	require.NoError(t, r.board.SetRequest(r.ctx, reader, control.Request{ID: "copy/8", Cancelled: true}))
	r.await(func() error {
		if s, _ := r.board.Snapshot(relay); !s.Cancelled {
			return fmt.Errorf("%+v", s)
		}
		return nil
	})
}

func TestAChangeOfSchemaIsToldInTheFlowsColumns(t *testing.T) {
	r := newRace(t, `tables: shop.orders, where: "row.note != 'x'", mask: {who: drop, "pin?": redact}`)
	own := control.Task{Job: "f", Table: "shop.orders"}
	r.awaitRequest(own, "")
	first, second := schemaOf("id", "who", "note"), schemaOf("no", "who", "note", "pin")
	r.write(sale("", "k ann y"), alters(2, &pb.SchemaChange{
		Previous: first, Schema: second, Renames: []*pb.SchemaChange_Rename{{From: "id", To: "no"}}, Defaults: cells("pin=secret"), Statement: "ADD pin DEFAULT 'secret'",
	}))
	change := r.next("schema_change", "insert k [id=k note=y]", "schema_change")[2].Notice.GetSchemaChange()
	assert.Equal(t, []string{"no"}, change.Schema.Key)
	assert.Len(t, change.Schema.Columns, 3)
	assert.Equal(t, "id no [redacted]", fmt.Sprint(change.Renames[0].From, " ", change.Renames[0].To, " ", string(change.Defaults[0].Value)))
	assert.NotContains(t, change.String(), "secret")

	r.write(alters(3, &pb.SchemaChange{Previous: second, Schema: second, Defaults: cells("note=x")}))
	r.next("schema_change", "stale")
	r.awaitRequest(own, "f/0")

	r.write(alters(4, &pb.SchemaChange{Previous: second, Schema: schemaOf("no", "who", "note", "code"), Renames: []*pb.SchemaChange_Rename{{From: "pin", To: "code"}}}))
	r.awaitTrouble("column pin, which is masked, has been renamed to code")
}

// entries returns what the changelog has of the flow's own state.
func (r *race) entries() (lines []string) {
	last := map[string][]byte{}
	client := r.kafka.Client(kgo.ConsumeTopics(control.Task{Job: "f", Table: "shop.orders"}.Changelog(0)), kgo.KeepControlRecords())
	ends, err := kafka.EndOffsets(r.ctx, client, control.Task{Job: "f", Table: "shop.orders"}.Changelog(0))
	require.NoError(r, err)
	for next := int64(0); next < ends[0]; {
		for kr := range client.PollFetches(r.ctx).RecordsAll() {
			if next = kr.Offset + 1; !kr.Attrs.IsControl() {
				last[string(kr.Key)] = kr.Value
			}
		}
		require.NoError(r, r.ctx.Err())
	}
	for key, value := range last {
		if key[0] > 1 && value != nil {
			lines = append(lines, record.Escape([]byte(key))+"\t"+record.Escape(value)+"\n")
		}
	}
	slices.Sort(lines)
	return lines
}

func TestStateIsAsTheGoldenFileHasItAndATruncationClearsIt(t *testing.T) {
	r := newRace(t, byPerson+"}}")
	r.write(starts("f/0"), scanned(sale("", "k ann x"), "f/0"), ends("f/0"), starts("2"))
	r.next("f-0 snapshot_start", "f-0 insert k", "f-0 snapshot_end", "2 snapshot_start")
	golden, err := os.ReadFile("testdata/v1/state.tsv")
	require.NoError(t, err)
	r.await(func() error { // The end's sweep takes a moment.
		if have := strings.Join(r.entries(), ""); have != string(golden) {
			return fmt.Errorf("the state is\n%s", have)
		}
		return nil
	})
	r.write(told("", 1, &pb.Notice{Kind: &pb.Notice_Truncate{Truncate: new(pb.Truncate)}}))
	r.await(func() error {
		if have := r.entries(); len(have) != 2 {
			return fmt.Errorf("the state is %q", have)
		}
		return nil
	})
}

func TestALogsBadLineIsSetAsideWithoutItsText(t *testing.T) {
	r := newRace(t, "lines: {topic: log, columns: [who, {name: n, type: int32}]}, mask: {who: redact}")
	for _, line := range []string{`{"who":"secret","n":1}` + "\n" + `{"n":2}`, `{"who":"secret","n":`, `{"n":3}`} {
		require.NoError(t, r.client.ProduceSync(r.ctx, &kgo.Record{Topic: "log", Value: []byte(line)}).FirstErr())
	}
	r.next("schema_change", "insert 0,0,0 [log_partition=0 log_offset=0 log_line=0 who=[redacted] n=1]", "insert 0,0,1", "insert 0,2,0")
	assert.InDelta(t, 1, testutil.ToFloat64(r.changes.WithLabelValues("f", "log", "unparsed")), 0)

	task := control.Task{Job: "f", Table: "log"}
	require.NoError(t, r.board.SetRetry(r.ctx, task, 1))
	r.await(func() error { // It is read from the log, and fails again.
		if start, end, err := r.board.Letters(task, nil).Span(r.ctx); start != 1 || end != 2 {
			return fmt.Errorf("the letters are from %d to %d (%w)", start, end, err)
		}
		return nil
	})
	for letter, err := range r.board.Letters(task, []kgo.Opt{kgo.SeedBrokers(r.kafka.ListenAddrs()...)}).Read(r.ctx, 1, 2) {
		require.NoError(t, err)
		assert.Contains(t, letter.Error, "cut short")
		assert.NotContains(t, fmt.Sprintf("%s %s", letter.Value, letter.Error), "secret")
	}

	require.NoError(t, r.board.SetRequest(r.ctx, control.Task{Job: "copy", Table: "f"}, control.Request{ID: "copy/1"}))
	r.next("copy/1 snapshot_start", "copy/1 insert 0,0,0", "copy/1 insert 0,0,1", "copy/1 insert 0,2,0", "copy/1 snapshot_end")
}

func TestAKeyIsPlacedOnAPartitionThatItsSourceFeeds(t *testing.T) {
	for _, counts := range [][2]int32{{1, 1}, {8, 8}, {3, 8}, {500, 500}} {
		to := &target{sources: counts[0], partitions: make([]int32, counts[1]), placer: kafka.NewPartitioner()}
		for n := range int32(200) {
			key := record.AppendKeyUint(nil, uint64(n))
			placed, partition := to.place(key, n%to.sources)
			require.Equal(t, n%to.sources, partition%to.sources)
			require.Equal(t, partition, kafka.NewPartitioner().Among(counts[1], placed))
			require.Equal(t, fmt.Sprint(n), record.KeyText(placed))
		}
	}
}

func TestASnapshotWithNoEndDoesNotStayOpen(t *testing.T) {
	r := newRace(t, "tables: shop.orders, select: [who]")
	r.write(starts("1"), starts("f/0"), ends("f/0"), sale("k ann x", "k ann y"), starts("2"))
	r.next("1 snapshot_start", "f-0 snapshot_start", "f-0 snapshot_end", "update k", "2 snapshot_start")
	r.write(ends("2"), sale("k ann y", "k ann z"), starts("3"))
	r.next("2 snapshot_end", "3 snapshot_start")

	require.NoError(t, r.board.SetRequest(r.ctx, control.Task{Table: "shop.orders"}, control.Request{ID: "3", Cancelled: true}))
	r.await(func() error {
		if have := r.entries(); !strings.Contains(have[0], `"seeded":true}`) {
			return fmt.Errorf("the state is %q", have)
		}
		return nil
	})
}

func TestAShardsSnapshotIsPassedOnByTheNextFlow(t *testing.T) {
	r := newRace(t, "tables: ['shop.o*'], select: [who]")
	task, id := control.Snapshot{Task: control.Task{Job: "copy", Table: "g"}, Request: control.Request{ID: "copy/7"}}.Relay("f", 2)
	_, id = control.Snapshot{Task: task, Request: control.Request{ID: id}}.Relay("shop.orders", 0)
	r.write(starts(id))
	passed, ours := control.PassedOn("g", 2, r.next("g~copy/")[0].SnapshotId)
	assert.True(t, ours)
	assert.Equal(t, "copy/shop.orders-7", passed)
}
