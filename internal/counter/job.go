package counter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/consumers/processor"
	"github.com/tailrace/tailrace/internal/check"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/expr"
	"github.com/tailrace/tailrace/internal/job"
)

// A Job is a counter in its place.
type Job struct {
	job.Job
	Config

	// Keys give the values that a change is counted under.
	Keys []expr.Expression
	// OfSubjects is for counts that someone is judged by. A change is skipped if its key is empty or NULL, or if it is dated well
	// after it was published; otherwise it counts as made no later than that. Each sum is rounded to a whole number.
	OfSubjects bool
	// SumsBytes sums the size of what is written, in place of Config.Sum.
	SumsBytes bool
	// Bucket is a whole number of milliseconds.
	Bucket time.Duration

	// Tally is the second stage. Its deltas are in order of key and time, one for each.
	Tally func(context.Context, *processor.State, []Delta) error
	Timer func(ctx context.Context, state *processor.State, key []byte) error

	// These are as in processor.Config.
	Partitions int32
	CacheBytes int64
	Now        func() time.Time
	Prepare    func(context.Context, consumers.Lease) error
}

// Run runs one worker until ctx ends.
func (j Job) Run(ctx context.Context) error {
	skipped := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tailrace_counter_skipped_total", Help: "Changes or cells not counted, since a value was absent, NULL or unknown, or a clock wrong.", ConstLabels: prometheus.Labels{"name": j.Name},
	}, []string{"table"})
	if err := j.Registry.Register(skipped); err != nil {
		return err
	}
	defer j.Registry.Unregister(skipped)
	config, err := j.config()
	if err != nil {
		return err
	}
	config.Prepare = func(ctx context.Context, lease consumers.Lease) error {
		if lease.Table != processor.Regrouped {
			skipped.WithLabelValues(lease.Table) // A rate needs the zero before the first skip.
		}
		return j.prepare(ctx, lease)
	}
	var told atomic.Bool
	return processor.Run(ctx, config, j.logic(func(table string, count int, cause error) {
		skipped.WithLabelValues(table).Add(float64(count))
		if !told.Swap(true) {
			j.Log.Info("some changes are not counted; tailrace_counter_skipped_total says how many", "job", j.Name, "table", table, "cause", cause)
		}
	}))
}

// Try is a dry run, which returns how many changes or cells it skipped.
func (j Job) Try(ctx context.Context, run processor.DryRun) (skipped int, err error) {
	config, err := j.config()
	if err != nil {
		return 0, err
	}
	if j.DeadLetters {
		run.SetAside = func(consumers.Message, error) { skipped++ }
	}
	err = run.Run(ctx, config, j.logic(func(_ string, count int, _ error) { skipped += count }))
	return skipped, err
}

func (j Job) config() (processor.Config, error) {
	if j.Job.Config.Start == nil {
		j.Job.Config.Start = new(job.Start) // A snapshot would be ignored.
	}
	config, err := j.ProcessorConfig()
	if j.OfSubjects { // Few changes share a key, so a large batch saves nothing, and falls out of the processor's cache.
		config.MaxBatch = 1000
	}
	config.CacheBytes, config.RegroupPartitions, config.Now, config.Prepare = j.CacheBytes, j.Partitions, j.Now, j.prepare
	return config, err
}

func (j Job) prepare(ctx context.Context, lease consumers.Lease) error {
	if lease.Table != processor.Regrouped {
		t, err := j.Surroundings.Tables.Table(lease.Table)
		if err = cmp.Or(err, j.fits(t)); err != nil {
			return err
		}
	}
	if j.Prepare == nil {
		return nil
	}
	return j.Prepare(ctx, lease)
}

func (j Job) logic(skipped func(table string, count int, cause error)) processor.Logic {
	batches := &sync.Pool{New: func() any { return &batch{index: map[string]int{}} }}
	return processor.Logic{
		Process: func(_ context.Context, state *processor.State, messages []consumers.Message) error {
			table, err := j.Surroundings.Tables.Table(state.Table())
			if err != nil {
				return err
			}
			b := batches.Get().(*batch)
			defer batches.Put(b)
			clear(b.index)
			*b = batch{Job: &j, types: table.Types, index: b.index, sums: b.sums[:0]}
			if err := b.add(messages); err != nil {
				return err
			}
			b.forward(state.Forward)
			if b.skipped.count > 0 {
				skipped(table.Name, b.skipped.count, b.skipped.cause)
			}
			return nil
		},
		Merge: func(ctx context.Context, state *processor.State, entries []processor.Entry) error {
			deltas, err := merged(entries)
			if err != nil || len(deltas) == 0 {
				return err
			}
			return j.Tally(ctx, state, deltas)
		},
		Timer: j.Timer,
	}
}

// Changelog returns the topic that holds the second stage's state now. It may not exist yet.
func (j Job) Changelog(ctx context.Context) (string, error) {
	var generation int64
	if board, err := j.Board(ctx); err == nil {
		generation = board.FirstGeneration(j.Name)
	} else if !errors.Is(err, control.ErrNoJobs) {
		return "", err
	}
	return control.Task{Job: j.Name, Table: processor.Regrouped}.Changelog(generation), nil
}

// Check tries the counter's expressions on each table's latest changes.
func (j Job) Check(ctx context.Context) []check.Finding {
	report := check.Report{Subject: "job " + j.Name}
	tables, err := j.Find(ctx)
	if !report.Failed(err) && len(tables) == 0 {
		report.Add(check.Warn, "no table matches its `tables` yet")
	}
	for _, t := range tables {
		if report.Failed(j.fits(t)) {
			continue
		}
		b := &batch{Job: &j, types: t.Types, index: map[string]int{}}
		changes, err := j.Latest(ctx, t)
		if err == nil {
			if err = b.add(changes); err != nil && j.DeadLetters {
				report.Add(check.Warn, fmt.Sprintf("one of the latest changes of %s becomes a dead letter: %v", t.Name, err))
				continue
			}
		}
		var counted int64
		for _, s := range b.sums {
			counted += s.count
		}
		switch {
		case err != nil:
			report.Add(check.Fail, fmt.Sprintf("on the latest changes of %s: %v", t.Name, err))
		case len(changes) == 0:
			report.Add(check.OK, t.Name+" has no changes to try it on yet")
		case counted == 0 && b.skipped.count > 0:
			report.Add(check.Warn, fmt.Sprintf("it counts none of the latest %d changes of %s: %v", len(changes), t.Name, b.skipped.cause))
		default:
			report.Add(check.OK, fmt.Sprintf("it counts %d in the latest %d changes of %s", counted, len(changes), t.Name))
		}
	}
	return report.Findings
}
