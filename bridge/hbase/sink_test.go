package hbase

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/internal/testbed/fake"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

type fixture struct {
	*testing.T
	ctx     context.Context
	kafka   *fake.Kafka
	sink    *Sink
	bridge  pb.ReplicationServiceClient
	unready atomic.Bool
}

func roomy() Limits {
	return Limits{Buffer: 64 << 20, MaxEntrySize: 32 << 20, MaxCalls: 10, Patience: 30 * time.Second}
}

func newFixture(t *testing.T, limits Limits) *fixture {
	t.Parallel()
	f := &fixture{T: t, ctx: fake.Context(t), kafka: fake.StartKafka(t)}
	tables, err := catalog.New(catalog.TopicConfig{Partitions: new(int32(1))},
		map[string]catalog.TableConfig{"refused": {Topic: catalog.TopicConfig{Replication: new(int16(9))}}}, nil)
	require.NoError(t, err)
	ready := func() error {
		if f.unready.Load() {
			return errors.New("no broker answers")
		}
		return nil
	}
	brokers := kafka.Config{Brokers: []setting.Address{setting.Address(f.kafka.ListenAddrs()[0])}}
	f.sink = NewSink(brokers, ready, tables, limits, prometheus.NewRegistry(), slog.New(slog.DiscardHandler))
	t.Cleanup(f.sink.Close)

	listener, err := new(net.ListenConfig).Listen(f.ctx, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(ServerOptions()...)
	pb.RegisterReplicationServiceServer(server, f.sink)
	go server.Serve(listener)
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	f.bridge = pb.NewReplicationServiceClient(conn)
	return f
}

func (f *fixture) ship(entries ...fake.Entry) error {
	_, err := fake.Ship(f.ctx, f.bridge, fake.Chunks(256<<10, entries...))
	return err
}

func (f *fixture) published(table string) (records []*pb.Record) {
	for _, kr := range f.kafka.Records(record.Topic("tailrace", table, "v1")) {
		r, err := record.Decode(kr.Value)
		require.NoError(f, err)
		records = append(records, r)
	}
	return records
}

func (f *fixture) rows(table string) (rows string) {
	for _, r := range f.published(table) {
		rows += string(r.Row)
	}
	return rows
}

func (f *fixture) awaitGauge(gauge prometheus.Gauge, holds func(float64) bool) {
	f.Helper()
	require.NoError(f, testbed.Await(f.ctx, func() error {
		if value := testutil.ToFloat64(gauge); !holds(value) {
			return fmt.Errorf("%s is %v", gauge.Desc(), value)
		}
		return nil
	}))
}

func requireStatus(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	require.Equal(t, code, status.Code(err), "%v", err)
	require.ErrorContains(t, err, text)
}

// bulky returns enough entries for several waves.
func bulky(table string) (entries []fake.Entry) {
	for i := range 40 {
		entries = append(entries, fake.Entry{Table: table, Sequence: uint64(i), Cells: fake.Cell("r", "d", "q", 1, fake.Put, strings.Repeat("v", 100_000))})
	}
	return entries
}

func TestRowsAreGroupedAndSortedWhereverChunksAreCut(t *testing.T) {
	f := newFixture(t, roomy())
	random := rand.New(rand.NewPCG(1, 0))
	var want []string
	for batch := range 40 {
		var entries []fake.Entry
		for i := range 1 + random.IntN(5) {
			e := fake.Entry{Table: "t", Sequence: uint64(10*batch + i)}
			values := map[string]string{}
			for n := range random.IntN(30) {
				row, value := string(rune('a'+random.IntN(4))), fmt.Sprint(n, ",")
				e.Cells, values[row] = append(e.Cells, fake.Cell(row, "d", "q", 1, fake.Put, value)...), values[row]+value
			}
			for _, row := range []string{"a", "b", "c", "d"} {
				if values[row] != "" {
					want = append(want, fmt.Sprint(e.Sequence, row, values[row]))
				}
			}
			entries = append(entries, e)
		}
		response, err := fake.Ship(f.ctx, f.bridge, fake.Chunks(1+random.IntN(300), entries...))
		require.NoError(t, err)
		require.EqualValues(t, len(entries), response.EntryCount)
	}
	var got []string
	for _, r := range f.published("t") {
		line := fmt.Sprint(r.Hbase.SequenceId, string(r.Row))
		for _, c := range r.Cells {
			line += string(c.Value)
		}
		got = append(got, line)
	}
	assert.Equal(t, want, got)
}

func TestOnlyHBasesOwnFamilyMakesAMarker(t *testing.T) {
	f := newFixture(t, roomy())
	const loaded = "\x1a\x09\x0a\x01d\x1a\x04file"
	require.NoError(t, f.ship(
		fake.Entry{Table: "t", Sequence: 1, Cells: fake.Cell("r", "d", "HBASE::BULK_LOAD", 1, fake.Put, "a user's value")},
		fake.Entry{Table: "t", Sequence: 2, Cells: fake.Cell("\x00", "METAFAMILY", "HBASE::BULK_LOAD", 1, fake.Put, loaded)},
		fake.Entry{Table: "t", Sequence: 3, Cells: fake.Cell("\x00", "METAFAMILY", "HBASE::FLUSH", 1, fake.Put, "")},
		fake.Entry{Table: "hbase:tracker", Sequence: 4, Cells: fake.Cell("r", "METAFAMILY", "HBASE::REPLICATION_MARKER", 1, fake.Put, "")},
		fake.Puts("t", 5, "after"),
	))
	records := f.published("t")
	require.Len(t, records, 3)
	assert.Equal(t, "a user's value", string(records[0].Cells[0].Value))
	_, files := record.DescribeNotice(records[1].Notice)
	assert.Equal(t, []string{"d/file"}, files)
	assert.Equal(t, pb.Form_FORM_DELTA, records[2].Form)
	topics, err := f.kafka.Admin.ListTopics(f.ctx)
	require.NoError(t, err)
	assert.Equal(t, []string{"tailrace-t-v1"}, topics.Names())
}

func TestABadRequestFailsAtOnceAndPublishesNothingOutOfOrder(t *testing.T) {
	f := newFixture(t, roomy())
	type chunks = []*pb.ReplicateRequest
	cellSize := len(fake.Puts("", 0, "a").Cells)
	for name, c := range map[string]struct {
		damage func(chunks) chunks
		code   codes.Code
	}{
		"empty":            {func(chunks) chunks { return nil }, codes.InvalidArgument},
		"no_header":        {func(c chunks) chunks { return c[1:] }, codes.InvalidArgument},
		"two_headers":      {func(c chunks) chunks { c[1].Batch = c[0].Batch; return c }, codes.InvalidArgument},
		"no_cluster":       {func(c chunks) chunks { c[0].Batch.ClusterId = nil; return c }, codes.InvalidArgument},
		"cut_short":        {func(c chunks) chunks { return c[:2] }, codes.InvalidArgument},
		"chunk_missing":    {func(c chunks) chunks { return slices.Delete(c, 1, 2) }, codes.InvalidArgument},
		"more_entries":     {func(c chunks) chunks { c[0].Batch.EntryCount--; return c }, codes.InvalidArgument},
		"understated":      {func(c chunks) chunks { c[0].Batch.LargestEntrySize--; return c }, codes.InvalidArgument},
		"huge_entry":       {func(c chunks) chunks { c[0].Entries[1].CellsSize = 1 << 63; return c }, codes.InvalidArgument},
		"stray_cells":      {func(c chunks) chunks { c[3].Cells = append(c[3].Cells, 0); return c }, codes.InvalidArgument},
		"no_region":        {func(c chunks) chunks { c[0].Entries[1].Region = ""; return c }, codes.InvalidArgument},
		"bad_cell_length":  {func(c chunks) chunks { c[2].Cells[0] = 0xff; return c }, codes.InvalidArgument},
		"bad_cell_type":    {func(c chunks) chunks { c[2].Cells[cellSize-2] = 0; return c }, codes.InvalidArgument},
		"announced_larger": {func(c chunks) chunks { c[0].Batch.LargestEntrySize = 1 << 40; return c }, codes.ResourceExhausted},
		"too_many_entries": {func(c chunks) chunks {
			c[0].Entries = slices.Repeat([]*pb.WalEntry{{}}, maxChunkEntries+2)
			return c
		}, codes.Internal},
		"oversized_chunk": {func(c chunks) chunks { c[1].Cells = make([]byte, maxChunk); return c }, codes.ResourceExhausted},
	} {
		good := func() chunks {
			return fake.Chunks(cellSize, fake.Puts(name, 1, "a"), fake.Puts(name, 2, "b", "c"), fake.Puts(name, 3, "d"))
		}
		_, err := fake.Ship(f.ctx, f.bridge, c.damage(good()))
		assert.Equal(t, c.code, status.Code(err), "%s: %v", name, err)
		_, err = fake.Ship(f.ctx, f.bridge, good())
		require.NoError(t, err)
		assert.Equal(t, "abcd", f.rows(name), name)
	}
	f.awaitGauge(f.sink.metrics.bufferBytes, func(v float64) bool { return v == 0 })
}

func TestAWaveIsNotSentAfterOneThatFailed(t *testing.T) {
	f := newFixture(t, roomy())
	var requests atomic.Int32
	f.kafka.ControlKey(kmsg.Produce.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if requests.Add(1) != 2 {
			return nil, nil, false
		}
		req := r.(*kmsg.ProduceRequest)
		resp := req.ResponseKind().(*kmsg.ProduceResponse)
		resp.Topics = []kmsg.ProduceResponseTopic{{TopicID: req.Topics[0].TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: 29}}}}
		return resp, nil, true
	})
	requireStatus(t, f.ship(bulky("t")...), codes.FailedPrecondition, "grant Tailrace's Kafka user")
	records := f.published("t")
	require.NotEmpty(t, records)
	for i, r := range records {
		require.EqualValues(t, i, r.Hbase.SequenceId)
	}
	assert.Less(t, len(records), 40)
	assert.InDelta(t, 1, testutil.ToFloat64(f.sink.metrics.table("t").failures), 0)

	requireStatus(t, f.ship(bulky("t")...), codes.FailedPrecondition, "grant Tailrace's Kafka user")
	assert.Len(t, f.published("t"), len(records), "the refusal was not remembered")
}

func TestARefusedTopicHoldsBackTheBatchBeforeAnyOfItIsPublished(t *testing.T) {
	f := newFixture(t, roomy())
	chunks := fake.Chunks(256<<10, append(bulky("t"), fake.Puts("refused", 1, "r"))...)
	chunks[0].Batch.Tables = []string{"t", "refused"}
	_, err := fake.Ship(f.ctx, f.bridge, chunks)
	requireStatus(t, err, codes.FailedPrecondition, "table refused: topic tailrace-refused-v1 is refused")
	assert.Empty(t, f.published("t"))
}

func TestWithoutKafkaABatchIsTurnedAwayAtOnce(t *testing.T) {
	f := newFixture(t, roomy())
	f.unready.Store(true)
	requireStatus(t, f.ship(fake.Puts("t", 1, "r")), codes.Unavailable, "no broker answers")
}

func TestAFullBufferHoldsCallersBackUntilThereIsRoom(t *testing.T) {
	limits := roomy()
	limits.Buffer, limits.MaxCalls = 4<<20, 2
	f := newFixture(t, limits)
	chunks := fake.Chunks(256<<10, bulky("first")...)
	first, err := f.bridge.Replicate(f.ctx)
	require.NoError(t, err)
	require.NoError(t, first.Send(chunks[0]))
	f.awaitGauge(f.sink.metrics.bufferBytes, func(v float64) bool { return v == 3<<20 })

	otherPeer := fake.Chunks(100, fake.Puts("other", 1, "r"))
	otherPeer[0].Batch.PeerId = "2"
	_, err = fake.Ship(f.ctx, f.bridge, otherPeer)
	require.NoError(t, err, "one peer took the whole buffer")
	f.awaitGauge(f.sink.metrics.calls, func(v float64) bool { return v == 1 })

	second := make(chan error)
	go func() { second <- f.ship(fake.Puts("second", 1, "r")) }()
	require.NoError(t, testbed.Await(f.ctx, func() error {
		if f.sink.calls.Load() < 2 {
			return errors.New("the second call has not come")
		}
		return nil
	}))
	requireStatus(t, f.ship(fake.Puts("third", 1, "r")), codes.Unavailable, "bridge.max_batches")
	assert.Empty(t, f.published("second"))

	for _, chunk := range chunks[1:] {
		require.NoError(t, first.Send(chunk))
	}
	_, err = first.CloseAndRecv()
	require.NoError(t, err)
	require.NoError(t, <-second)
	assert.Equal(t, "r", f.rows("second"))
}

func TestASilentCallerLosesItsShareOfTheBuffer(t *testing.T) {
	limits := roomy()
	limits.Patience = 200 * time.Millisecond
	f := newFixture(t, limits)
	stream, err := f.bridge.Replicate(f.ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(fake.Chunks(10, fake.Puts("t", 1, "r"))[0]))
	requireStatus(t, stream.RecvMsg(new(pb.ReplicateResponse)), codes.DeadlineExceeded, "sent nothing")
	assert.Zero(t, testutil.ToFloat64(f.sink.metrics.bufferBytes))
}

func TestAPeersConfigIsRefusedOrWarnedOfByKey(t *testing.T) {
	for config, want := range map[[2]string]string{
		{"topic.name.prefx", "x"}:    `topic.name.prefx: unknown key, which '' takes back; did you mean "topic.name.prefix"?`,
		{"topic.name.suffix", "a b"}: "topic.name.suffix: \"a b\" cannot be part of a topic's name",
		{"kafka.key", "table"}:       "choose from region, row",
	} {
		_, _, err := parsePeer(map[string]string{config[0]: config[1]})
		assert.ErrorContains(t, err, want)
	}
	p, warnings, err := parsePeer(map[string]string{"kafka.key": " REGION ", "kafka.config.acks": "1", "kafka.config.linger.ms": "7", "topic.typo": "", "kafka.config.retries": ""})
	require.NoError(t, err)
	assert.Equal(t, catalog.KeyRegion, *p.topics.Key)
	assert.Equal(t, 7*time.Millisecond, p.tuning.Linger)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "kafka.config.acks")
}
