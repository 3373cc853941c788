// Package backup is the service that keeps tables' changes in files, from which any moment can be restored.
package backup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/backup/archive"
	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/files"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/kafka"
)

// A Service is the section's jobs, in order of name.
type Service []*Job

// A Job is one of the section's.
type Job struct {
	job.Job
	config  JobConfig
	store   files.Store
	metrics *metrics
}

// New connects to nothing yet.
func New(config Config, around job.Surroundings) (s Service) {
	metrics := newMetrics(around.Registry)
	for _, name := range config.Names() {
		c := config[name]
		s = append(s, &Job{job.Job{Name: name, Config: c.reading, Surroundings: around}, c, around.Stores.Files(c.To), metrics})
	}
	return s
}

// Run runs a worker of each job until ctx ends. One of a job's workers is also its keeper.
func (s Service) Run(ctx context.Context) error {
	all, ctx := errgroup.WithContext(ctx)
	for _, j := range s {
		// The keeper outlasts the writer, so that a clean stop leaves its last segments in the manifest.
		keeping, written := context.WithCancel(context.WithoutCancel(ctx))
		all.Go(func() error {
			defer written()
			return j.write(ctx)
		})
		all.Go(func() error {
			j.standForKeeper(keeping)
			return nil
		})
	}
	return all.Wait()
}

func (j *Job) write(ctx context.Context) error {
	config, err := j.SinkConfig()
	if err != nil {
		return err
	}
	config.CommitEvery, config.Destination = j.config.flush(), func(string) string { return j.config.To }
	config.MaxBatch = job.CachedBatch
	return consumers.RunSink(ctx, config, &writer{Job: j})
}

func (j *Job) table(name string) archive.Table {
	return archive.Table{Store: j.store, Job: j.Name, Name: name}
}

func (j *Job) scratch() string {
	if j.StateDir == "" {
		return ""
	}
	return filepath.Join(filepath.Dir(j.StateDir), "sort")
}

var errNotBegun = errors.New("the job has not begun the table")

// plan returns that of a table's current generation, once it has a topic.
func (j *Job) plan(board *control.Board, table string) (control.Plan, error) {
	desired, err := board.Desired(control.Task{Job: j.Name, Table: table})
	if err != nil {
		return control.Plan{}, err
	}
	if desired.Plan == nil || desired.Plan.Offsets == nil {
		return control.Plan{}, errNotBegun
	}
	return *desired.Plan, nil
}

// resume returns the chain of a table's generation and how far it reaches. It begins the chain if that is new.
func (j *Job) resume(ctx context.Context, table string, generation int64) (chain archive.Chain, _ []archive.Partition, err error) {
	board, err := j.SyncedBoard(ctx)
	if err != nil {
		return chain, nil, err
	}
	plan, err := j.plan(board, table)
	if err == nil && plan.Generation != generation {
		err = fmt.Errorf("the job has been rewound to generation %d", plan.Generation)
	}
	if err != nil {
		return chain, nil, err
	}
	source, err := j.Tables.Table(table)
	if err != nil {
		return chain, nil, err
	}
	origin := archive.Origin{Generation: generation, Offsets: plan.Offsets, SQL: source.MySQL != nil}
	if !plan.Snapshot && !j.Config.StartOf(source).Snapshot && !origin.SQL {
		// Only a first plan's own time says since when it has every change.
		if origin.Bare = time.Now(); generation == 0 && plan.Since.IsZero() && !plan.Covers.IsZero() {
			origin.Bare = plan.Covers
		}
	}
	chain = j.table(table).Chain(generation, plan.TopicID)
	m, err := chain.Begin(ctx, origin)
	if err != nil {
		return chain, nil, err
	}
	ends, err := kafka.EndOffsets(ctx, board.Client(), plan.Topic)
	if err != nil {
		return chain, nil, err
	}
	partitions, err := chain.Resume(ctx, m, ends)
	return chain, partitions, err
}
