package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

const (
	regions    = 8
	partitions = 8
	// warmUps is how many rounds the JVMs need to finish compiling.
	warmUps = 2
)

// A workload is a backlog of rows with 20-byte keys and 100 random bytes.
type workload struct {
	name        string
	rows        int
	cells       int
	clientBatch int
	goal        float64 // times the Java producer's rate
}

func workloads() []workload {
	return []workload{
		{"one_cell", 3_000_000, 1, 1000, 1.5},
		{"five_cells", 1_000_000, 5, 1000, 1},
		{"small_entries", 400_000, 1, 8, 1}, // 8 rows over 8 regions give 1.5 an entry
	}
}

// A contender is a kind of peer.
type contender int

const (
	idle contender = iota
	producer
	tailrace
	tailraceSnappy
	contenders
)

func (c contender) String() string {
	return [...]string{"An endpoint that does nothing", "A tuned Java producer in the RegionServer", "Tailrace", "Tailrace with snappy, its default"}[c]
}

// A trial is one peer, which drains the whole backlog.
type trial struct {
	peer  testbed.Peer
	topic string // empty for the idle endpoint
}

// A result is rows a second, then the CPU of the RegionServer, the bridge and Kafka.
type result [4]float64

const (
	rate = iota
	regionServerCPU
	bridgeCPU
	kafkaCPU
)

func splitTable(name string) testbed.Table {
	table := testbed.Table{Name: name, Families: []string{"d"}}
	for i := 1; i < regions; i++ {
		table.Splits = append(table.Splits, []byte{byte(i * 256 / regions)})
	}
	return table
}

// drain writes one backlog behind a disabled peer for every contender and round, and enables them one at a time.
func (b *bench) drain(ctx context.Context, w workload) error {
	// A new peer starts at the beginning of the current WAL file, which should hold nothing else.
	if err := cmp.Or(b.hbase.CreateTable(ctx, splitTable(w.name)), b.hbase.RollLogs(ctx)); err != nil {
		return err
	}
	var trials []trial
	for round := range warmUps + b.rounds {
		for c := range contenders {
			trials = append(trials, b.trial(w, c, round))
		}
	}
	if b.profiles != "" {
		trials = append(trials, b.trial(w, tailrace, warmUps+b.rounds))
	}
	for _, t := range trials {
		if err := b.hbase.AddPeer(ctx, t.peer); err != nil {
			return err
		}
	}
	progress(fmt.Sprintf("%s: writing %d rows", w.name, w.rows))
	if err := cmp.Or(b.hbase.Fill(ctx, w.name, w.rows, w.cells, w.clientBatch), b.hbase.Flush(ctx, w.name)); err != nil {
		return err
	}
	syscall.Sync() // Or writing it back would slow the first rounds.

	var results [contenders][]result
	for i, t := range trials {
		round, c := i/int(contenders), contender(i)%contenders
		if round == warmUps+b.rounds {
			profile := func() error { return b.profile(ctx, w, t, results[tailrace][0]) }
			if err := b.profileJava(ctx, b.hbase.RegionServers[0].Process, w.name, profile); err != nil {
				return err
			}
			continue
		}
		r, err := b.measure(ctx, w, t)
		if err != nil {
			return fmt.Errorf("%s: %w", c, err)
		}
		progress(fmt.Sprintf("%s, round %d: %.0fk rows a second, CPU %.2f: %s", w.name, round, r[rate]/1000, r[regionServerCPU:], c))
		if round >= warmUps {
			results[c] = append(results[c], r)
		}
	}
	b.report(w, results)
	return b.hbase.DropTable(ctx, w.name)
}

func (b *bench) trial(w workload, c contender, round int) trial {
	id := fmt.Sprintf("%c%d%d", w.name[0], c, round)
	t := trial{
		peer:  testbed.Peer{ID: id, Tables: map[string][]string{w.name: {}}, Disabled: true},
		topic: record.Topic(id, w.name, record.DefaultSuffix),
	}
	switch c {
	case idle:
		t.topic, t.peer.Endpoint = "", "io.tailrace.testbed.IdleEndpoint"
		t.peer.Config = map[string]string{"done.file": filepath.Join(b.bed.Dir, id), "done.cells": strconv.Itoa(w.rows * w.cells)}
	case producer:
		t.peer.Endpoint = "io.tailrace.testbed.ProducerEndpoint"
		t.peer.Config = map[string]string{"brokers": b.kafka.Bootstrap(), "topic": t.topic}
	default:
		t.peer.Endpoint = testbed.TailraceEndpoint
		t.peer.Config = map[string]string{"bridge.addresses": b.tailrace.Address, "topic.name.prefix": id}
		if c == tailrace {
			t.peer.Config["kafka.config.compression.type"] = "none"
		}
	}
	return t
}

// measure times a trial from enabling its peer until the last row is in Kafka.
func (b *bench) measure(ctx context.Context, w workload, t trial) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if t.topic != "" {
		if _, err := b.admin.CreateTopic(ctx, partitions, 1, nil, t.topic); err != nil {
			return result{}, err
		}
	}
	processes := []*testbed.Process{b.hbase.RegionServers[0].Process, b.tailrace.Process, b.kafka.Brokers[0]}
	before, err := cpuSeconds(processes...)
	if err != nil {
		return result{}, err
	}
	start := time.Now()
	enabled := make(chan error, 1)
	go func() { enabled <- b.hbase.EnablePeer(ctx, t.peer.ID) }()
	for done := false; !done; {
		time.Sleep(20 * time.Millisecond)
		if done, err = b.drained(ctx, w, t); cmp.Or(ctx.Err(), err) != nil {
			return result{}, cmp.Or(ctx.Err(), err)
		}
	}
	r := result{rate: float64(w.rows) / time.Since(start).Seconds()}
	after, err := cpuSeconds(processes...)
	if err := cmp.Or(err, <-enabled, b.hbase.RemovePeer(ctx, t.peer.ID)); err != nil {
		return r, err
	}
	for i := range processes {
		r[regionServerCPU+i] = (after[i] - before[i]) / float64(w.rows) * 1e6
	}
	if t.topic != "" {
		_, err = b.admin.DeleteTopic(ctx, t.topic)
	}
	return r, err
}

func (b *bench) drained(ctx context.Context, w workload, t trial) (bool, error) {
	if t.topic == "" {
		_, err := os.Stat(t.peer.Config["done.file"])
		return err == nil, nil
	}
	ends, _ := b.admin.ListEndOffsets(ctx, t.topic) // A new topic has no leaders at first; ctx bounds the wait.
	var count int64
	for _, end := range ends[t.topic] {
		count += max(0, end.Offset)
	}
	if count > int64(w.rows) {
		return false, fmt.Errorf("%d records arrived for %d rows", count, w.rows)
	}
	return count == int64(w.rows), nil
}

// profile runs a trial under the profiler, for about as long as the last one took.
func (b *bench) profile(ctx context.Context, w workload, t trial, last result) error {
	measured := make(chan error, 1)
	go func() {
		_, err := b.measure(ctx, w, t)
		measured <- err
	}()
	err := b.saveProfile(ctx, b.tailrace, w.name, 2+float64(w.rows)/last[rate])
	return cmp.Or(<-measured, err)
}

func (b *bench) report(w workload, results [contenders][]result) {
	fmt.Printf("\n| %s, %d rows | Rows a second | Slowest to fastest | RegionServer CPU | Bridge CPU | Kafka CPU |\n|---|---|---|---|---|---|\n", w.name, w.rows)
	var medians [contenders]result
	for c := range contenders {
		var columns [len(result{})][]float64
		for _, r := range results[c] {
			for i, value := range r {
				columns[i] = append(columns[i], value)
			}
		}
		m := &medians[c]
		for i, column := range columns {
			m[i] = quantile(column, 0.5)
		}
		fmt.Printf("| %s | %.0fk | %.0fk to %.0fk | %.2f | %.2f | %.2f |\n",
			c, m[rate]/1000, quantile(columns[rate], 0)/1000, quantile(columns[rate], 1)/1000, m[regionServerCPU], m[bridgeCPU], m[kafkaCPU])
	}

	// The machine's speed drifts, so each round is compared within itself.
	var ratios, added []float64
	for round, ours := range results[tailrace] {
		theirs, floor := results[producer][round], results[idle][round][regionServerCPU]
		ratios = append(ratios, ours[rate]/theirs[rate])
		added = append(added, (ours[regionServerCPU]-floor)/(theirs[regionServerCPU]-floor))
	}
	ratio, share := quantile(ratios, 0.5), quantile(added, 0.5)
	b.judge(ratio >= w.goal, fmt.Sprintf("%s: %.2f times the Java producer's rate; the goal is %g", w.name, ratio, w.goal))
	b.judge(share <= 1./3, fmt.Sprintf("%s: %.2f of the CPU that the Java producer adds to the RegionServer; the goal is a third", w.name, share))
	for _, c := range []contender{tailrace, tailraceSnappy} {
		cpu := medians[c][bridgeCPU]
		b.judge(cpu < 1.2, fmt.Sprintf("%s: the bridge takes %.2f CPU-seconds a million rows; the goal is under 1.2 (%s)", w.name, cpu, c))
	}
}

// fillTopic has the bridge publish a workload, with its defaults, and drops the table.
func (b *bench) fillTopic(ctx context.Context, w workload, round int) (trial, error) {
	t := b.trial(w, tailraceSnappy, round)
	if err := cmp.Or(b.hbase.CreateTable(ctx, splitTable(w.name)), b.hbase.RollLogs(ctx), b.hbase.AddPeer(ctx, t.peer)); err != nil {
		return t, err
	}
	progress(fmt.Sprintf("%s: writing %d rows", w.name, w.rows))
	if err := cmp.Or(b.hbase.Fill(ctx, w.name, w.rows, w.cells, w.clientBatch), b.hbase.EnablePeer(ctx, t.peer.ID)); err != nil {
		return t, err
	}
	for done, err := false, error(nil); !done; time.Sleep(100 * time.Millisecond) {
		if done, err = b.drained(ctx, w, t); cmp.Or(ctx.Err(), err) != nil {
			return t, cmp.Or(ctx.Err(), err)
		}
	}
	if err := cmp.Or(b.hbase.RemovePeer(ctx, t.peer.ID), b.hbase.DropTable(ctx, w.name)); err != nil {
		return t, err
	}
	return t, nil
}
