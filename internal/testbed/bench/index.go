package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
)

const indexConfig = `kafka: {brokers: [%s]}
http: {listen: ${HTTP}}
bridge: {listen: ${BRIDGE}}
redis: %s
stores: {main: %q}
control: {topic: control-%[4]s}
tables: {%[4]s: {store: main, columns: {"d:n": int64}}}
secondaryindex: {%[4]s: {table: %[4]s, value: "row['d:n']", to: %[5]s}}
`

// index times single puts, from before the call to HBase until a checked lookup finds the row by its new value.
// The baseline is the put alone, which an application that kept its own index would make twice.
func (b *bench) index(ctx context.Context) error {
	redis, err := b.bed.StartRedis(ctx, testbed.RedisOptions{})
	if err != nil {
		return err
	}
	defer redis.Kill()
	fmt.Printf("\n| index | Puts a second | The put alone, median | Found, median | Found, 99th percentile | Cores | Peak MiB |\n|---|---|---|---|---|---|---|\n")
	for _, in := range []struct {
		name, store string
		rate        int
	}{{"HBase", "main", 50}, {"HBase", "main", 500}, {"Redis", "redis", 50}, {"Redis", "redis", 500}} {
		progress("index: in " + in.name)
		r := &indexRound{bench: b, table: fmt.Sprint("index_", in.store, in.rate), rate: in.rate}
		if err := r.run(ctx, redis, in.store); err != nil {
			return fmt.Errorf("in %s: %w", in.name, err)
		}
		median := quantile(r.found, 0.5)
		fmt.Printf("| In %s | %d | %.1f ms | %.0f ms | %.0f ms | %.2f | %.0f |\n", in.name, in.rate, quantile(r.written, 0.5), median, quantile(r.found, 0.99), r.cores, r.peak)
		b.judge(median < 500, fmt.Sprintf("index: at %d puts a second, one is visible in %s after a median of %.0f ms; the goal is under 500", in.rate, in.name, median))
	}
	return nil
}

// An indexRound is one table, and its index of the same name.
type indexRound struct {
	*bench
	table  string
	rate   int
	client pb.IndexServiceClient
	// cores and peak are of the process that has the bridge, `rows` and the index, and answers the lookups.
	cores, peak float64

	mu             sync.Mutex // for written
	written, found []float64  // in milliseconds
}

func (r *indexRound) run(ctx context.Context, redis *testbed.Redis, store string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	tailrace, err := r.bed.NewTailrace(fmt.Sprintf(indexConfig, r.kafka.Bootstrap(), redis.URL(), r.hbase.URL, r.table, store))
	if err != nil {
		return err
	}
	peer := testbed.Peer{
		ID: r.table, Endpoint: testbed.TailraceEndpoint, Tables: map[string][]string{r.table: {}}, Config: map[string]string{"bridge.addresses": tailrace.Address},
	}
	if err := cmp.Or(r.hbase.CreateTable(ctx, testbed.Table{Name: r.table, Families: []string{"d"}}), r.hbase.RollLogs(ctx), r.hbase.AddPeer(ctx, peer)); err != nil {
		return err
	}
	if err := tailrace.Start(ctx); err != nil {
		return err
	}
	defer tailrace.Kill()
	conn, err := grpc.NewClient(tailrace.HTTPAddress, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	r.client = pb.NewIndexServiceClient(conn)
	if err := testbed.Await(ctx, func() error { _, err := r.from(ctx, 0); return err }); err != nil {
		return err
	}
	before, err := tailrace.Usage()
	began := time.Now()
	if err := cmp.Or(err, r.measure(ctx)); err != nil {
		return err
	}
	after, err := tailrace.Usage()
	if err != nil {
		return err
	}
	r.cores, r.peak = (after.CPUSeconds-before.CPUSeconds)/time.Since(began).Seconds(), after.PeakMiB
	return r.hbase.RemovePeer(ctx, peer.ID)
}

func (r *indexRound) from(ctx context.Context, least int) (*pb.LookupResponse, error) {
	return r.client.Lookup(ctx, &pb.LookupRequest{Index: r.table, From: new(strconv.Itoa(least)), PageSize: 1000})
}

// measure sends puts on a fixed schedule, so a slow one does not hold back the next. Each that is timed replaces a row's value, and so moves an entry.
func (r *indexRound) measure(ctx context.Context) error {
	const poll, kept = 10 * time.Millisecond, 10 * time.Second
	interval := time.Second / time.Duration(r.rate)
	rows := int(kept / interval)
	puts := 2 * rows
	ctx, fail := context.WithCancelCause(ctx)
	var writers sync.WaitGroup
	defer writers.Wait()
	defer fail(nil)
	start := time.Now()
	due := func(i int) time.Time { return start.Add(time.Duration(i) * interval) }
	put := func(i int) {
		cell := testbed.Cell{Family: "d", Qualifier: []byte("n"), Value: binary.BigEndian.AppendUint64(nil, uint64(i))}
		if err := r.hbase.Write(ctx, r.table, testbed.Write{Op: "put", Row: []byte(strconv.Itoa(i % rows)), Cells: []testbed.Cell{cell}}); err != nil {
			fail(err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.written = append(r.written, time.Since(due(i)).Seconds()*1000)
	}
	writers.Go(func() {
		for i := 0; i < rows+puts && ctx.Err() == nil; i++ { // Each row's first put warms up.
			time.Sleep(time.Until(due(i)))
			writers.Go(func() { put(i) })
		}
	})

	seen := map[int]bool{}
	for least := rows; len(r.found) < puts; time.Sleep(poll) {
		page, err := r.from(ctx, least)
		if err != nil {
			return fmt.Errorf("value %d is not found; a row keeps one for %s: %w", least, kept, cmp.Or(context.Cause(ctx), err))
		}
		for _, hit := range page.Hits {
			if i, _ := strconv.Atoi(hit.Value[0]); !seen[i] {
				seen[i], r.found = true, append(r.found, time.Since(due(i)).Seconds()*1000)
			}
		}
		for seen[least] {
			least++
		}
	}
	return nil
}
