package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
)

const (
	// beat is how often an idle worker looks at Redis, and so how soon it notices a flush.
	beat = 200 * time.Millisecond
	// lease is how long a dead or frozen worker holds up the others.
	lease = 1500 * time.Millisecond
)

// A Source is what a Mirror copies.
type Source struct {
	Brokers kafka.Config
	// Topic names the topic, or returns "" while there is none. It is called five times a second.
	// After an error the copy stays as it is; with another name it is filled anew.
	Topic func(context.Context) (string, error)
	// Translate adds the commands for a record, which may be a tombstone. After an error the copy goes no further.
	Translate func(*Batch, *kgo.Record) error

	Registry prometheus.Registerer // may be nil
	Log      *slog.Logger
}

// A worker is one process's part in keeping a Mirror.
type worker struct {
	*Mirror
	Source
	id    string
	kafka *kgo.Client
	last  state // as this worker last wrote it

	lag, leading     prometheus.Gauge
	refills, failure prometheus.Counter
}

// Run keeps the Mirror until ctx ends. Any number may run: one works, and the others stand by.
// Trouble with Kafka or Redis is logged and outlasted.
func (m *Mirror) Run(ctx context.Context, source Source) error {
	client, err := source.Brokers.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	metrics, labels := promauto.With(source.Registry), prometheus.Labels{"mirror": m.name}
	w := &worker{
		Mirror: m, Source: source, id: rand.Text(), kafka: client,
		lag:     metrics.NewGauge(prometheus.GaugeOpts{Name: "tailrace_mirror_lag_records", Help: "Kafka offsets that Redis has yet to be given.", ConstLabels: labels}),
		leading: metrics.NewGauge(prometheus.GaugeOpts{Name: "tailrace_mirror_leading", Help: "1 in the process that writes to Redis.", ConstLabels: labels}),
		refills: metrics.NewCounter(prometheus.CounterOpts{Name: "tailrace_mirror_refills_total", Help: "Times that Redis was filled from the topic's start.", ConstLabels: labels}),
		failure: metrics.NewCounter(prometheus.CounterOpts{Name: "tailrace_mirror_errors_total", Help: "Failures of Kafka, Redis or a record.", ConstLabels: labels}),
	}
	w.Log = source.Log.With("mirror", m.name)
	var trouble retry.Complaint
	for ctx.Err() == nil {
		pause := beat
		switch err := w.turn(ctx); {
		case errors.Is(err, errMoved), errors.Is(err, kafka.ErrReplaced):
			pause = beat / 20
		case err != nil && ctx.Err() == nil:
			w.failure.Inc()
			trouble.Warn(ctx, w.Log, "Redis is not being kept up to date; trying again", err)
			m.client.reroute(ctx)
			pause = 2 * beat // Longer than the others wait, since one of them may do better.
		}
		_ = retry.Sleep(ctx, pause) // The loop sees ctx end.
	}
	return nil
}

// turn works for as long as this worker has the lease and nothing is amiss.
func (w *worker) turn(ctx context.Context) error {
	s, err := w.claim(ctx, lease)
	if s == nil {
		return err
	}
	w.leading.Set(1)
	err = s.run(ctx)
	w.leading.Set(0)
	if !errors.Is(err, errMoved) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), beat)
		defer cancel()
		_, _ = w.claim(ctx, 0) // Failing that, the lease runs out.
	} else {
		w.lag.Set(0)
	}
	return err
}
