package processor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
)

// A DryRun tries a Logic on what Kafka has, with fresh state in a temporary folder. It writes nothing to Kafka.
// It reads the job's tables one after another, with a single partition in the second stage, and stops at the first error.
type DryRun struct {
	// From defaults to the oldest change that Kafka has, and Until to the end.
	From, Until consumers.Bound
	// Emit, if set, takes the job's output.
	Emit func(Output) error
	// SetAside, if set, takes each message that Process rejects, and the run goes on.
	SetAside func(consumers.Message, error)
	// Inspect, if set, is given each State at the end.
	Inspect func(*State) error
}

// dry is a DryRun in progress.
type dry struct {
	DryRun
	*worker
	second *State
}

// Run uses the config's Job, Tables, Discover, Topic, Kafka, AllSnapshots, CacheBytes, Now and Log, and refuses Raw. A table that has no topic yet is empty.
func (d DryRun) Run(ctx context.Context, config Config, logic Logic) error {
	config.Dir = ""
	if err := config.complete(logic); err != nil {
		return err
	}
	if config.Raw {
		return errors.New("a dry run reads only Tailrace's own topics; unset Raw")
	}
	if config.Discover != nil {
		found, err := config.Discover(ctx)
		if err != nil {
			return err
		}
		config.Tables = slices.Compact(slices.Sorted(slices.Values(slices.Concat(config.Tables, found))))
	}
	if d.Until == (consumers.Bound{}) {
		d.Until = consumers.End()
	}
	if d.Emit == nil {
		d.Emit = func(Output) error { return nil }
	}
	if d.Inspect == nil {
		d.Inspect = func(*State) error { return nil }
	}
	disk, err := openDisk(config)
	if err != nil {
		return err
	}
	defer disk.close()
	db, err := disk.open(Regrouped, "dry", 1)
	if err != nil {
		return err
	}
	defer db.Close()
	run := &dry{DryRun: d, worker: &worker{Config: config, Logic: logic, disk: disk}}
	run.second = newState(run.worker, db, Regrouped, 0)
	for _, table := range config.Tables {
		if err := run.read(ctx, table); err != nil {
			return err
		}
	}
	if logic.Merge == nil {
		return nil
	}
	return run.end(ctx, run.second)
}

func (d *dry) read(ctx context.Context, table string) error {
	reader, err := consumers.NewReader(ctx, consumers.ReaderConfig{Table: table, Topic: d.Topic(table), Kafka: d.Kafka, From: d.From, Until: d.Until, Log: d.Log})
	if errors.Is(err, consumers.ErrNoTopic) {
		return nil
	} else if err != nil {
		return err
	}
	defer reader.Close()
	db, err := d.disk.open(table, "dry", 1)
	if err != nil {
		return err
	}
	defer db.Close()
	var states []*State
	for {
		messages, err := reader.Read(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		messages = slices.DeleteFunc(messages, func(m consumers.Message) bool { return !d.AllSnapshots && !control.SnapshotFor(d.Job, m.SnapshotId) })
		for run := range runs(messages) {
			i := slices.IndexFunc(states, func(s *State) bool { return s.partition == run[0].Partition })
			if i < 0 {
				i, states = len(states), append(states, newState(d.worker, db, table, run[0].Partition))
			}
			if err := d.settle(ctx, states[i], d.process(ctx, states[i], run)); err != nil {
				return fmt.Errorf("table %s, partition %d: %w", table, run[0].Partition, err)
			}
		}
	}
	for _, s := range states {
		if err := d.end(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// process halves messages in search of those that are rejected.
func (d *dry) process(ctx context.Context, s *State, messages []consumers.Message) error {
	if err := s.tick(ctx); err != nil {
		return err
	}
	saved := s.savepoint()
	err := s.finish(d.Process(ctx, s, messages))
	if !consumers.Rejected(err) {
		return err
	}
	s.uncommitted = saved
	switch half := len(messages) / 2; {
	case half > 0:
		if err := d.process(ctx, s, messages[:half]); err != nil {
			return err
		}
		return d.process(ctx, s, messages[half:])
	case d.SetAside != nil:
		d.SetAside(messages[0], err)
		return nil
	default:
		return fmt.Errorf("offset %d: %w", messages[0].Offset, err)
	}
}

func (d *dry) end(ctx context.Context, s *State) error {
	if err := d.settle(ctx, s, nil); err != nil {
		return err
	}
	return s.finish(d.Inspect(s))
}

// settle ends a call, calls the timers that are due, and stands in for a commit.
func (d *dry) settle(ctx context.Context, s *State, err error) error {
	err = s.finish(err)
	for fired := 1; fired > 0 && err == nil; {
		fired, err = s.fire(ctx, s.Now())
	}
	for i := 0; i < len(s.outputs) && err == nil; i++ {
		err = d.Emit(s.outputs[i])
	}
	if err == nil && len(s.forwarded) > 0 {
		err = d.settle(ctx, d.second, d.Merge(ctx, d.second, s.forwarded))
	}
	if err != nil {
		return err
	}
	defer s.reset()
	batch := s.db.NewBatch()
	defer batch.Close()
	if err := s.flush(batch); err != nil {
		return err
	}
	return batch.Commit(pebble.NoSync)
}
