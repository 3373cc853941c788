package consumers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/proto/record"
)

// SinkConfig describes a job. Only Job and Tables are required.
type SinkConfig struct {
	// Job is letters, digits, hyphens and underscores. Workers with the same name share the work, and its offsets.
	Job    string
	Tables []string
	// Topic gives a table's topic, if they have other than the default prefix and suffix. See [record.Topic].
	Topic func(table string) string
	// Kafka says how to reach the brokers: kgo.SeedBrokers, and any TLS and SASL. The default is localhost:9092.
	Kafka []kgo.Opt
	// ControlTopic defaults to tailrace.control.
	ControlTopic string

	// Start is where a table begins the first time that the job sees it. The default is the oldest change that Kafka has.
	Start Bound
	// Rate limits this worker's changes a second, over all its tables. Zero is no limit.
	Rate float64
	// MaxBatch is the most messages in a batch. The default is 5,000.
	MaxBatch int
	// CommitEvery is how often offsets are committed, and a Holder flushed. The default is a second.
	CommitEvery time.Duration
	// DeadLetters sends what a Handler rejects, and what cannot be decoded, to a topic, and goes on.
	DeadLetters bool
	// InstanceID names this worker across restarts, so that one that is back within 45 seconds moves no partition.
	InstanceID string

	// Log defaults to slog.Default().
	Log *slog.Logger
	// Metrics, if set, gets the job's metrics while it runs.
	Metrics prometheus.Registerer
}

var jobName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (c *SinkConfig) complete() error {
	switch {
	case !jobName.MatchString(c.Job):
		return fmt.Errorf("%q cannot name a job; use up to 64 letters, digits, hyphens and underscores", c.Job)
	case len(c.Tables) == 0 || slices.Contains(c.Tables, ""):
		return fmt.Errorf("job %s needs Tables", c.Job)
	case c.Rate < 0 || c.MaxBatch < 0 || c.CommitEvery < 0:
		return fmt.Errorf("job %s: Rate, MaxBatch and CommitEvery cannot be negative", c.Job)
	}
	c.Tables = slices.Compact(slices.Sorted(slices.Values(c.Tables)))
	if c.Topic == nil {
		c.Topic = func(table string) string { return record.Topic(record.DefaultPrefix, table, record.DefaultSuffix) }
	}
	c.ControlTopic = cmp.Or(c.ControlTopic, control.DefaultTopic)
	c.MaxBatch, c.CommitEvery = cmp.Or(c.MaxBatch, 5000), cmp.Or(c.CommitEvery, time.Second)
	if c.Rate > 0 {
		c.MaxBatch = min(c.MaxBatch, 1+int(c.Rate/10)) // or the changes would come in bursts
	}
	c.Log = cmp.Or(c.Log, slog.Default()).With("job", c.Job)
	return nil
}

// A sink is one worker of a job.
type sink struct {
	SinkConfig
	handler Handler
	board   *control.Board
	limiter *rate.Limiter
	tasks   []*task
	changed chan struct{} // a task's state has
}

// RunSink runs one worker of a job until ctx ends. It then commits what was applied, and returns nil.
//
// It returns an error only for a wrong config. Any other trouble holds back just the table that
// it concerns, is logged and shown by `tailrace status`, and is tried again until it passes.
func RunSink(ctx context.Context, config SinkConfig, handler Handler) error {
	if err := config.complete(); err != nil {
		return err
	}
	if err := kgo.ValidateOpts(config.Kafka...); err != nil {
		return err
	}
	s := &sink{SinkConfig: config, handler: handler, changed: make(chan struct{}, 1)}
	s.limiter = rate.NewLimiter(rate.Limit(cmp.Or(s.Rate, float64(rate.Inf))), s.MaxBatch)
	for _, table := range s.Tables {
		s.tasks = append(s.tasks, &task{sink: s, Task: control.Task{Job: s.Job, Table: table}, topic: s.Topic(table), state: control.Starting})
	}
	if s.Metrics != nil {
		metrics := newSinkMetrics(s)
		if err := s.Metrics.Register(metrics); err != nil {
			return fmt.Errorf("job %s: %w", s.Job, err)
		}
		defer s.Metrics.Unregister(metrics)
	}
	if !s.openBoard(ctx) {
		return nil
	}
	defer s.board.Close()

	var running sync.WaitGroup
	for _, t := range s.tasks {
		running.Go(func() { t.run(ctx) })
	}
	worker := s.InstanceID
	if worker == "" {
		host, _ := os.Hostname() // It only helps a person to find the worker.
		worker = fmt.Sprintf("%s-%d-%d", host, os.Getpid(), time.Now().UnixNano())
	}
	s.beat(ctx, worker)
	running.Wait()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.board.Leave(ctx, s.Job, worker) // Otherwise the worker is soon seen to be silent.
	return nil
}

func (s *sink) openBoard(ctx context.Context) bool {
	var pause backoff
	for {
		var err error
		if s.board, err = control.Open(ctx, s.Kafka, s.ControlTopic, true); err == nil || ctx.Err() != nil {
			return err == nil
		}
		s.Log.Warn("cannot start yet", "error", err)
		if pause.wait(ctx) != nil {
			return false
		}
	}
}

// beat reports every few seconds, and at once when a task's state changes, until ctx ends.
func (s *sink) beat(ctx context.Context, worker string) {
	ticks := time.NewTicker(control.BeatEvery)
	defer ticks.Stop()
	since, counts, rates := time.Now(), make([]int64, len(s.tasks)), make([]float64, len(s.tasks))
	for {
		tables := map[string]control.Progress{}
		for i, t := range s.tasks {
			state, cause := t.status()
			tables[t.Table] = control.Progress{State: state, Error: cause, Rate: rates[i]}
		}
		if err := s.board.Beat(ctx, s.Job, worker, tables); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			s.Log.Warn("cannot report to the control topic", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		case now := <-ticks.C:
			for i, t := range s.tasks {
				count := t.applied.Load()
				counts[i], rates[i] = count, float64(count-counts[i])/now.Sub(since).Seconds()
			}
			since = now
		}
	}
}

// A backoff doubles its pause from 50 ms to 5 s. The zero value is ready to use.
type backoff struct{ pause time.Duration }

func (b *backoff) next() time.Duration {
	b.pause = min(max(2*b.pause, 50*time.Millisecond), 5*time.Second)
	return b.pause
}

func (b *backoff) wait(ctx context.Context) error { return kafka.Sleep(ctx, b.next()) }
