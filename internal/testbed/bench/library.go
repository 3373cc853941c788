package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
)

// library has a job that only counts read a topic that the bridge has filled.
func (b *bench) library(ctx context.Context) error {
	w := workload{name: "library", rows: 1_000_000, cells: 1, clientBatch: 1000}
	t, err := b.fillTopic(ctx, w, 0)
	if err != nil {
		return err
	}
	rates := map[bool][]float64{}
	for round := range warmUps + b.rounds {
		for _, reuse := range []bool{false, true} {
			rate, err := b.count(ctx, w, t.topic, fmt.Sprint(reuse, "-", round), reuse)
			if rates[reuse] = append(rates[reuse], rate/1000); err != nil {
				return err
			}
		}
	}
	for i, name := range []string{"by default", "with Reuse"} {
		r := rates[i == 1][warmUps:]
		b.judge(quantile(r, 0.5) >= 800, fmt.Sprintf("library: it decodes %.0fk changes a second %s (%.0fk to %.0fk); the goal is 800k",
			quantile(r, 0.5), name, quantile(r, 0), quantile(r, 1)))
	}
	if b.profiles == "" {
		return nil
	}
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return err
	}
	_, err = b.count(ctx, w, t.topic, "profiled", false)
	pprof.StopCPUProfile()
	return cmp.Or(err, os.MkdirAll(b.profiles, 0o750), os.WriteFile(filepath.Join(b.profiles, "library.pprof"), profile.Bytes(), 0o600))
}

// count times a job, but for its first batch, which waits for it to join its group.
func (b *bench) count(ctx context.Context, w workload, topic, job string, reuse bool) (rate float64, err error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	config := consumers.SinkConfig{
		Job: job, Reuse: reuse, Tables: []string{w.name}, Topic: func(string) string { return topic },
		Kafka: []kgo.Opt{kgo.SeedBrokers(b.kafka.Addresses...)}, Log: slog.New(slog.DiscardHandler),
	}
	var start time.Time
	first, count := 0, 0
	err = consumers.RunSink(running, config, consumers.HandlerFunc(func(_ context.Context, batch consumers.Batch) error {
		if count += len(batch.Messages); first == 0 {
			first, start = count, time.Now()
		}
		if count >= w.rows && rate == 0 {
			rate = float64(count-first) / time.Since(start).Seconds()
			stop()
		}
		return nil
	}))
	return rate, cmp.Or(err, ctx.Err())
}
