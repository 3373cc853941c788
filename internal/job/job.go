package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/consumers/processor"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/stores"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A Job is a valid Config in its place.
type Job struct {
	Name   string
	Config Config
	// Images has it read an HBase table's images, in place of its deltas.
	Images bool
	Surroundings
}

// A Schema is one that a SQL table, or a shard of it, has had lately.
type Schema struct {
	Shard  string
	Number uint32
	Schema *pb.Schema
}

// A Finder returns at least the current schema of each of a table's shards, the newest first.
type Finder func(context.Context, catalog.Table) ([]Schema, error)

// Topic returns the one that the job reads a table from.
func (j Job) Topic(t catalog.Table) string {
	if j.Images {
		return t.ImagesTopic()
	}
	return t.Topic.Name
}

// table takes a name that has come from the catalogue, and so cannot fail.
func (j Job) table(name string) catalog.Table {
	t, _ := j.Tables.Table(name)
	return t
}

// CachedBatch is a MaxBatch for a job that gains nothing from more at once. That many records stay in a core's cache from decoding until they are handled.
const CachedBatch = 400

// A Writer is a job's handler, which can say where a table goes. It keeps no record beyond its call.
type Writer interface {
	consumers.Handler
	Destination(table string) string
}

// Run runs one worker until ctx ends.
func (j Job) Run(ctx context.Context, handler Writer) error {
	config, err := j.SinkConfig()
	if err != nil {
		return err
	}
	config.Destination = handler.Destination
	return consumers.RunSink(ctx, config, handler)
}

// SinkConfig returns how the job reads. Whoever handles its records keeps none beyond the call.
func (j Job) SinkConfig() (consumers.SinkConfig, error) {
	brokers, err := j.Brokers.Options()
	if err != nil {
		return consumers.SinkConfig{}, err
	}
	config := consumers.SinkConfig{
		Job: j.Name, Kafka: brokers, ControlTopic: j.ControlTopic, Rate: float64(j.Config.Rate), DeadLetters: j.Config.DeadLetters,
		InstanceID: j.Instance, Log: j.Log, Metrics: j.Registry, Reuse: true,
		Topic: func(name string) string { return j.Topic(j.table(name)) },
		StartOf: func(name string) consumers.Bound {
			switch start := j.Config.StartOf(j.table(name)); {
			case start.Snapshot:
				return consumers.Snapshot()
			case start.Latest:
				return consumers.End()
			default:
				return consumers.At(start.Time)
			}
		},
	}
	named, err := j.Config.Named(j.Tables)
	config.Tables = namesOf(named)
	if len(named) < len(j.Config.Tables) {
		config.Discover = func(ctx context.Context) ([]string, error) {
			tables, err := j.Find(ctx)
			return namesOf(tables), err
		}
	}
	return config, err
}

// ProcessorConfig is SinkConfig for a job that keeps state.
func (j Job) ProcessorConfig() (processor.Config, error) {
	reading, err := j.SinkConfig()
	return processor.Config{SinkConfig: reading, Dir: j.StateDir, CheckFeeds: func(name string, feeds []string) error {
		return j.table(name).CheckFeeds(feeds)
	}}, err
}

// Refresh has the job given a snapshot of a table, unless one has been asked for since some time. The job goes on meanwhile.
func (j Job) Refresh(ctx context.Context, table string, since time.Time) error {
	return j.tell(ctx, func(board *control.Board) error {
		return board.RequestSince(ctx, control.Task{Job: j.Name, Table: table}, since)
	})
}

// NoteLoss lets `status` and `check` know that what the job wrote of a table is gone.
func (j Job) NoteLoss(ctx context.Context, table string) error {
	return j.tell(ctx, func(board *control.Board) error { return board.NoteLoss(ctx, control.Task{Job: j.Name, Table: table}) })
}

// Spare leaves to a reload the many rows that a snapshot did not find in a partition. That says how many they are, and takes --force.
func (j Job) Spare(ctx context.Context, table string, partition int32) error {
	j.Log.Warn(fmt.Sprintf("the source lacks most of the copy's rows, and they are kept; if the source is the one that is right, "+
		"run `tailrace reload %s --table %s --force`", j.Name, table), "partition", partition)
	return j.tell(ctx, func(board *control.Board) error {
		return board.SetReloading(ctx, control.Task{Job: j.Name, Table: table}, true)
	})
}

// Plan returns that of a table's present generation, or the zero Plan if the job has not begun the table.
func (j Job) Plan(ctx context.Context, table string) (control.Plan, error) {
	board, err := j.SyncedBoard(ctx)
	if errors.Is(err, control.ErrNoJobs) {
		return control.Plan{}, nil
	} else if err != nil {
		return control.Plan{}, err
	}
	desired, err := board.Desired(control.Task{Job: j.Name, Table: table})
	return *cmp.Or(desired.Plan, new(control.Plan)), err
}

// Committed returns the offsets that Kafka has for a generation of a table.
func (j Job) Committed(ctx context.Context, t catalog.Table, generation int64) (map[int32]int64, error) {
	board, err := j.Board(ctx)
	if err != nil {
		return nil, err
	}
	committed, err := control.Committed(ctx, board.Client(), control.Task{Job: j.Name, Table: t.Name}.Group(generation), j.Topic(t))
	offsets := map[int32]int64{}
	for partition, o := range committed {
		offsets[partition] = o.At
	}
	return offsets, err
}

// SyncedBoard returns the Board, once it has all that was written to it.
func (s Surroundings) SyncedBoard(ctx context.Context) (*control.Board, error) {
	board, err := s.Board(ctx)
	if err != nil {
		return nil, err
	}
	return board, board.Sync(ctx)
}

func (j Job) tell(ctx context.Context, write func(*control.Board) error) error {
	board, err := j.SyncedBoard(ctx)
	if err != nil {
		return err
	}
	return write(board)
}

// Latest returns some of the last changes of each of a table's partitions, for `check` to try things on.
func (j Job) Latest(ctx context.Context, t catalog.Table) (changes []consumers.Message, err error) {
	const each = 200
	ctx, cancel := context.WithTimeout(ctx, stores.AnswerTimeout)
	defer cancel()
	err = j.Brokers.Recent(ctx, j.Topic(t), each, func(kr *kgo.Record) {
		// The catalogue's check reports what cannot be decoded.
		if r, _ := record.Decode(kr.Value); (r.GetForm() == pb.Form_FORM_DELTA || r.GetForm() == pb.Form_FORM_IMAGE) && r.SnapshotId == "" {
			changes = append(changes, consumers.Message{Record: r, Partition: kr.Partition, Offset: kr.Offset, Published: kr.Timestamp})
		}
	})
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	return changes, err
}
