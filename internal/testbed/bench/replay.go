package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

const (
	replayTable = "replay"
	replayRows  = 500_000
)

const replayConfig = `kafka: {brokers: [%s]}
http: {listen: ${HTTP}, profiling: true}
topics: {prefix: %s}
stores: {standby: %q}
replayer: {%s: {tables: [replay], to: standby, start: earliest}}
`

// A replayBench copies one backlog to a second cluster, by Tailrace and by HBase itself.
type replayBench struct {
	*bench
	target *testbed.HBase
	rows   int
	peak   float64 // of any replayer, in MiB
}

// A copied is one copy's rate, and the CPU of the target's RegionServer and of the replayer.
type copied struct{ rate, targetCPU, replayerCPU float64 }

type replayRound struct {
	builtIn, fromKafka, endToEnd copied
}

func (b *bench) replay(ctx context.Context, options testbed.HBaseOptions) (err error) {
	r := &replayBench{bench: b, rows: replayRows}
	if r.target, err = b.bed.StartHBase(ctx, options); err != nil {
		return err
	}
	defer r.target.Stop()
	if err := cmp.Or(b.hbase.CreateTable(ctx, splitTable(replayTable)), b.hbase.RollLogs(ctx)); err != nil {
		return err
	}
	tables := map[string][]string{replayTable: {}}
	for round := range warmUps + b.rounds {
		own := testbed.Peer{ID: fmt.Sprint("own", round), Tables: tables, Disabled: true, ClusterKey: r.target.ZooKeeper + ":/hbase"}
		ours := testbed.Peer{ID: fmt.Sprint("r", round), Tables: tables, Disabled: true, Endpoint: testbed.TailraceEndpoint}
		ours.Config = map[string]string{"bridge.addresses": b.tailrace.Address, "topic.name.prefix": ours.ID}
		if err := cmp.Or(b.hbase.AddPeer(ctx, own), b.hbase.AddPeer(ctx, ours)); err != nil {
			return err
		}
	}
	progress(fmt.Sprintf("replay: writing %d rows", replayRows))
	if err := cmp.Or(b.hbase.Fill(ctx, replayTable, replayRows, 1, 1000), b.hbase.Flush(ctx, replayTable)); err != nil {
		return err
	}
	var rounds []replayRound
	for round := range warmUps + b.rounds {
		result, err := r.round(ctx, round)
		if err != nil {
			return err
		}
		progress(fmt.Sprintf("replay, round %d: %+.2f", round, result))
		rounds = append(rounds, result)
	}
	r.report(rounds[warmUps:])
	return cmp.Or(b.hbase.DropTable(ctx, replayTable), r.tenfold(ctx))
}

// tenfold has the replayer copy ten times as many rows from Kafka, once.
func (r *replayBench) tenfold(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
	defer cancel()
	r.rows, r.peak = 10*replayRows, 0
	w := workload{name: replayTable, rows: r.rows, cells: 1, clientBatch: 1000}
	t, err := r.fillTopic(ctx, w, warmUps+r.rounds)
	if err != nil {
		return err
	}
	replayer, err := r.bed.NewTailrace(fmt.Sprintf(replayConfig, r.kafka.Bootstrap(), t.peer.ID, r.target.URL, "tenfold"))
	if err != nil {
		return err
	}
	c, err := r.copy(ctx, replayer, "")
	if err != nil {
		return err
	}
	fmt.Printf("| The replayer, from Kafka, once, with %d rows, in %.0f MiB | %.0fk | | %.2f | %.2f |\n", r.rows, r.peak, c.rate/1000, c.targetCPU, c.replayerCPU)
	_, err = r.admin.DeleteTopic(ctx, t.topic)
	return err
}

func (r *replayBench) round(ctx context.Context, round int) (result replayRound, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	own, ours := fmt.Sprint("own", round), fmt.Sprint("r", round)
	topic := record.Topic(ours, replayTable, record.DefaultSuffix)
	if _, err := r.admin.CreateTopic(ctx, partitions, 1, nil, topic); err != nil {
		return result, err
	}
	if result.builtIn, err = r.copy(ctx, nil, own); err != nil {
		return result, fmt.Errorf("HBase's own replication: %w", err)
	}
	for i, peer := range []string{ours, ""} { // The first fills the topic for the second.
		replayer, err := r.bed.NewTailrace(fmt.Sprintf(replayConfig, r.kafka.Bootstrap(), ours, r.target.URL, fmt.Sprint(ours, "-", i)))
		if err == nil {
			*[]*copied{&result.endToEnd, &result.fromKafka}[i], err = r.copy(ctx, replayer, peer)
		}
		if err != nil {
			return result, err
		}
	}
	_, err = r.admin.DeleteTopic(ctx, topic)
	return result, err
}

// copy times a copy into a new table, from starting the replayer and enabling the peer, if there is either.
func (r *replayBench) copy(ctx context.Context, replayer *testbed.Tailrace, peer string) (result copied, err error) {
	if err := r.target.CreateTable(ctx, splitTable(replayTable)); err != nil {
		return result, err
	}
	syscall.Sync()
	processes := []*testbed.Process{r.target.RegionServers[0].Process}
	before, err := cpuSeconds(processes...)
	start, enabled := time.Now(), make(chan error, 1)
	if err == nil && replayer != nil {
		if err = replayer.Start(ctx, "replayer"); err == nil {
			defer replayer.Kill()
			processes, before = append(processes, replayer.Process), append(before, 0)
		}
	}
	if err != nil {
		return result, err
	}
	go func() { enabled <- r.drive(ctx, replayer, peer) }()
	for written := 0; written < r.rows; {
		time.Sleep(50 * time.Millisecond)
		if written, err = r.target.Writes(ctx, replayTable); err != nil {
			return result, err
		}
	}
	result.rate = float64(r.rows) / time.Since(start).Seconds()
	after, err := cpuSeconds(processes...)
	if err := cmp.Or(err, <-enabled); err != nil {
		return result, err
	}
	if result.targetCPU = (after[0] - before[0]) / float64(r.rows) * 1e6; replayer != nil {
		result.replayerCPU = after[1] / float64(r.rows) * 1e6
		peak, err := peakMiB(replayer.Process)
		if r.peak = max(r.peak, peak); err != nil {
			return result, err
		}
	}
	// HBase counts a write when it begins, which flatters whoever has the most under way.
	counting, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	err = testbed.Await(counting, func() error {
		if count, err := r.target.Count(ctx, replayTable); err != nil || count != r.rows {
			return cmp.Or(err, fmt.Errorf("the copy has %d rows of %d", count, r.rows))
		}
		return nil
	})
	if err == nil && peer != "" {
		err = r.hbase.RemovePeer(ctx, peer)
	}
	return result, cmp.Or(err, r.target.DropTable(ctx, replayTable))
}

// drive enables the peer. With none, it can profile the replayer.
func (r *replayBench) drive(ctx context.Context, replayer *testbed.Tailrace, peer string) error {
	if peer != "" {
		return r.hbase.EnablePeer(ctx, peer)
	}
	return r.saveProfile(ctx, replayer, fmt.Sprint("replay", r.rows), 4)
}

func (r *replayBench) report(rounds []replayRound) {
	at := func(q float64, of func(replayRound) float64) float64 {
		var values []float64
		for _, round := range rounds {
			values = append(values, of(round))
		}
		return quantile(values, q)
	}
	fmt.Printf("\n| replay, %d rows | Rows a second | Slowest to fastest | Target's CPU | Replayer's CPU |\n%s|\n", replayRows, strings.Repeat("|---", 5))
	row := func(name string, of func(replayRound) copied) {
		rate := func(round replayRound) float64 { return of(round).rate / 1000 }
		fmt.Printf("| %s | %.0fk | %.0fk to %.0fk | %.2f | %.2f |\n", name, at(0.5, rate), at(0, rate), at(1, rate),
			at(0.5, func(round replayRound) float64 { return of(round).targetCPU }), at(0.5, func(round replayRound) float64 { return of(round).replayerCPU }))
	}
	row("HBase's own replication", func(round replayRound) copied { return round.builtIn })
	row("The replayer, from Kafka", func(round replayRound) copied { return round.fromKafka })
	row("Endpoint, bridge, Kafka and replayer at once", func(round replayRound) copied { return round.endToEnd })

	ratio := at(0.5, func(round replayRound) float64 { return round.fromKafka.rate / round.builtIn.rate })
	whole := at(0.5, func(round replayRound) float64 { return round.endToEnd.rate / round.builtIn.rate })
	r.judge(ratio >= 1, fmt.Sprintf("replay: %.2f times the rate of HBase's own replication, and %.2f from end to end; the goal is 1", ratio, whole))
	r.judge(r.peak < 256, fmt.Sprintf("replay: the replayer's peak resident memory is %.0f MiB; the goal is under 256", r.peak))
}
