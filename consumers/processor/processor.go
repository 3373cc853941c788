// Package processor runs jobs that keep state. Each change takes effect exactly once: state, output
// and offsets commit in one Kafka transaction.
//
// Each partition has its own keyed state, whose record is a compacted changelog topic. A copy on local
// disk lets it outgrow memory, and spares a restart from reading it all; deleting that loses nothing.
package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/proto/record"
)

// Regrouped stands for a table in the second stage's State, status and metrics.
const Regrouped = "(regrouped)"

// Config describes a job.
type Config struct {
	// CommitEvery defaults to 100 ms here, since output is seen only once it is committed.
	consumers.SinkConfig

	// Dir is where the local copy of the state is kept. Workers and jobs may share it. The default is a temporary folder.
	Dir string
	// CacheBytes bounds the memory that holds state. The default is 128 MiB.
	CacheBytes int64
	// RegroupPartitions is how many the second stage has. The default is 1. It cannot change later.
	RegroupPartitions int32
	// Now is the clock of timers and of State.Now. The default is time.Now.
	Now func() time.Time
	// ByCommitTime keeps timers from overtaking a backlog. While a table's changes keep coming, none is due later
	// than their commit time, and the clock counts only in a partition that has been read to its end.
	ByCommitTime bool
	// CheckFeeds is asked when a table turns out to be fed by several peers, as [record.Feed] names them.
	// An error stops the table. By default that is always so.
	CheckFeeds func(table string, feeds []string) error
	// Prepare, if set, is called whenever a worker takes up a table, until it returns nil. It may create the topics that the job emits to.
	Prepare func(context.Context, consumers.Lease) error
}

// Logic is what a job does. Each function is called with one partition's State, and from one goroutine for each table.
//
// If it returns an error, all that it did to the State is undone, and it is called again as a
// [consumers.Handler] is; see also [consumers.Reject]. So it should have no other effects.
type Logic struct {
	// Process takes changes and notices, in order, without repeats.
	Process func(ctx context.Context, state *State, messages []consumers.Message) error
	// Merge, if set, is a second stage. It takes what Process forwards, from all tables and partitions,
	// with all of a key's entries in one partition.
	Merge func(ctx context.Context, state *State, entries []Entry) error
	// Timer takes the key of a timer that is due, in either stage.
	Timer func(ctx context.Context, state *State, key []byte) error
	// Tick, if set, is called before anything else when a worker takes up a partition, and then about every second.
	// It lets a job notice what no change tells it, such as a new config.
	Tick func(ctx context.Context, state *State) error
}

func (c *Config) complete(logic Logic) error {
	switch {
	case logic.Process == nil:
		return errors.New("a processor's Logic needs Process")
	case c.CacheBytes < 0 || c.RegroupPartitions < 0:
		return fmt.Errorf("job %s: CacheBytes and RegroupPartitions cannot be negative", c.Job)
	case len(c.Tables) == 0 && c.Discover == nil || slices.Contains(c.Tables, Regrouped):
		return fmt.Errorf("job %s needs Tables", c.Job)
	}
	c.CommitEvery, c.CacheBytes = cmp.Or(c.CommitEvery, 100*time.Millisecond), cmp.Or(c.CacheBytes, 128<<20)
	c.RegroupPartitions, c.Log = cmp.Or(c.RegroupPartitions, 1), cmp.Or(c.Log, slog.Default())
	if c.Now == nil {
		c.Now = time.Now
	}
	if c.Topic == nil {
		c.Topic = func(table string) string { return record.Topic(record.DefaultPrefix, table, record.DefaultSuffix) }
	}
	return control.CheckJobName(c.Job)
}

// A worker is what a job's tables share in one process.
type worker struct {
	Config
	Logic
	disk    *disk
	metrics *metrics
	id      string
}

// Run runs one worker of a job until ctx ends. As with [consumers.RunSink], it returns an error only for a wrong config, or a Dir that it cannot use.
func Run(ctx context.Context, config Config, logic Logic) error {
	if err := config.complete(logic); err != nil {
		return err
	}
	disk, err := openDisk(config)
	if err != nil {
		return fmt.Errorf("job %s cannot keep its state: %w", config.Job, err)
	}
	defer disk.close()
	// With a lasting name, a restart ends its predecessor's transaction at once.
	w := &worker{config, logic, disk, newMetrics(config.Job), cmp.Or(config.InstanceID, uuid.NewString())}
	if config.Metrics != nil {
		if err := config.Metrics.Register(w.metrics); err != nil {
			return fmt.Errorf("job %s: %w", config.Job, err)
		}
		defer config.Metrics.Unregister(w.metrics)
	}
	reading := config.SinkConfig
	if logic.Merge != nil {
		reading = withSecondStage(reading)
	}
	return consumers.RunSink(ctx, reading, opener{worker: w})
}
