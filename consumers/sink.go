package consumers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
)

// A sink is one worker of a job.
type sink struct {
	SinkConfig
	handler Handler
	board   *control.Board
	limiter *rate.Limiter
	delays  *prometheus.HistogramVec
	changed chan struct{} // a task's state has
	running sync.WaitGroup
	shared  shared

	strandedAfter time.Duration

	mu     sync.Mutex
	tasks  []*task // it only grows
	looked bool    // Discover has been asked
}

// RunSink runs one worker of a job until ctx ends. It then commits what was applied, and returns nil.
//
// It returns an error only for a wrong config. Any other trouble holds back just the table that
// it concerns, is logged and shown by `tailrace status`, and is tried again until it passes.
func RunSink(ctx context.Context, config SinkConfig, handler Handler) error {
	return (&sink{SinkConfig: config, handler: handler}).run(ctx)
}

func (s *sink) run(ctx context.Context) error {
	if err := s.complete(); err != nil {
		return err
	}
	if err := kgo.ValidateOpts(s.Kafka...); err != nil {
		return err
	}
	s.changed, s.strandedAfter = make(chan struct{}, 1), cmp.Or(s.strandedAfter, kafka.StrandedAfter)
	s.limiter = rate.NewLimiter(rate.Limit(cmp.Or(s.Rate, float64(rate.Inf))), s.MaxBatch)
	s.delays = newDelays(s.Job)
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

	s.add(ctx, s.Tables, false)
	if s.Discover != nil {
		s.running.Go(func() { s.discover(ctx) })
	}
	worker := s.InstanceID
	if worker == "" {
		host, _ := os.Hostname() // It only helps a person to find the worker.
		worker = fmt.Sprintf("%s-%d-%d", host, os.Getpid(), time.Now().UnixNano())
	}
	s.beat(ctx, worker)
	s.running.Wait()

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
	since, counts, rates, delays := time.Now(), map[*task]int64{}, map[*task]float64{}, map[*task]time.Duration{}
	for {
		tables := map[string]control.Progress{}
		for _, t := range s.allTasks() {
			state, cause := t.status()
			tables[t.Table] = control.Progress{State: state, Error: cause, Rate: rates[t], Delay: delays[t].Seconds(), Holds: s.CommitEvery.Seconds()}
		}
		if err := s.board.Beat(ctx, s.Job, worker, tables); err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			s.Log.Warn("cannot report to the control topic", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		case now := <-ticks.C:
			for _, t := range s.allTasks() {
				count := t.applied.Load()
				counts[t], rates[t] = count, float64(count-counts[t])/now.Sub(since).Seconds()
				delays[t] = time.Duration(t.longest.Swap(0))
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

func (b *backoff) wait(ctx context.Context) error { return retry.Sleep(ctx, b.next()) }
