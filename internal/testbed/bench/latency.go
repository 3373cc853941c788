package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/testbed"
)

// latency times single puts, from before the call to HBase until a Reader has the change.
// They are sent on a fixed schedule, so a slow one does not hold back the next.
func (b *bench) latency(ctx context.Context) error {
	const table, warmUp, puts, interval = "latency", 200, 1000, 20 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	put := func(i int) error {
		return b.hbase.Write(ctx, table, testbed.Write{Op: "put", Row: []byte(strconv.Itoa(i)), Cells: []testbed.Cell{{Family: "d", Value: make([]byte, 100)}}})
	}
	peer := testbed.Peer{
		ID: table, Endpoint: testbed.TailraceEndpoint, Tables: map[string][]string{table: {}}, Config: map[string]string{"bridge.addresses": b.tailrace.Address},
	}
	progress("latency: writing 50 rows a second")
	err := cmp.Or(b.hbase.CreateTable(ctx, testbed.Table{Name: table, Families: []string{"d"}}), b.hbase.RollLogs(ctx), b.hbase.AddPeer(ctx, peer), put(-1))
	if err != nil {
		return err
	}
	var reader *consumers.Reader
	if err := testbed.Await(ctx, func() (err error) {
		reader, err = consumers.NewReader(ctx, consumers.ReaderConfig{Table: table, Kafka: []kgo.Opt{kgo.SeedBrokers(b.kafka.Addresses...)}})
		return err
	}); err != nil {
		return err
	}
	defer reader.Close()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	start := time.Now()
	due := func(i int) time.Time { return start.Add(time.Duration(i) * interval) }
	for i := range warmUp + puts {
		time.AfterFunc(time.Until(due(i)), func() {
			if err := put(i); err != nil {
				fail(err)
			}
		})
	}
	var millis []float64
	for len(millis) < puts {
		messages, err := reader.Read(ctx)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		for _, m := range messages {
			if i, _ := strconv.Atoi(string(m.Row)); i >= warmUp {
				millis = append(millis, time.Since(due(i)).Seconds()*1000)
			}
		}
	}
	median := quantile(millis, 0.5)
	fmt.Printf("\nFrom put to consumer, at 50 puts a second: median %.1f ms, 99th percentile %.1f ms\n", median, quantile(millis, 0.99))
	b.judge(median < 50, fmt.Sprintf("latency: a median of %.1f ms; the goal is under 50", median))
	return nil
}
