// Package rows is the stage that turns HBase's deltas into images, with the values before and after. docs/rows.md describes them.
package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/consumers/processor"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/stores"
	pb "github.com/tailrace/tailrace/proto"
)

// describeEvery is how soon a change to a family's settings is noticed.
const describeEvery = 5 * time.Second

// A Service is the stage, for all the tables that need it.
type Service struct {
	job.Surroundings
	config  Config
	readers []job.Config
	results *prometheus.CounterVec

	mu     sync.Mutex
	tables map[string]table // that have been taken up
}

type table struct {
	*stage
	terms *terms
}

// New connects to nothing yet. The readers are the jobs that need images.
func New(config Config, readers []job.Config, around job.Surroundings) *Service {
	return &Service{
		Surroundings: around, config: config, readers: append(slices.Clip(readers), config.own()), tables: map[string]table{},
		results: promauto.With(around.Registry).NewCounterVec(prometheus.CounterOpts{
			Name: "tailrace_rows_total", Help: "Images, by their cause: changed, expired or scanned; and the deltas that gave none, as unchanged.",
		}, []string{"table", "outcome"}),
	}
}

// Run runs one worker until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	// Each table is given below, and begins with a snapshot.
	config, err := job.Job{
		Name: control.Rows, Config: job.Config{Start: &job.Start{Snapshot: true}, DeadLetters: s.config.DeadLetters}, Surroundings: s.Surroundings,
	}.ProcessorConfig()
	if err != nil {
		return err
	}
	config.AllSnapshots, config.MaxBatch, config.ByCommitTime = true, 4000, true
	config.CacheBytes, config.Prepare = int64(s.config.Cache), s.prepare
	for _, reader := range s.readers {
		named, _ := reader.Named(s.Tables) // Each has been validated.
		if config.Tables = append(config.Tables, inHBase(named)...); len(named) < len(reader.Tables) {
			config.Discover = s.find
		}
	}
	config.Tables = slices.Compact(slices.Sorted(slices.Values(config.Tables)))

	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() { s.watchTerms(ctx) })
	return processor.Run(ctx, config, processor.Logic{
		Process: func(_ context.Context, state *processor.State, messages []consumers.Message) error {
			return s.do(state, func(c *call) error { return c.process(messages) })
		},
		Timer: func(_ context.Context, state *processor.State, key []byte) error {
			return s.do(state, func(c *call) error { return c.timer(key) })
		},
		Tick: func(ctx context.Context, state *processor.State) error {
			return s.do(state, func(c *call) error { return s.seed(ctx, c) })
		},
	})
}

func inHBase(tables []catalog.Table) (names []string) {
	for _, t := range tables {
		if t.MySQL == nil {
			names = append(names, t.Name)
		}
	}
	return names
}

// find returns the tables as they are now, in order. With an error it returns those that it could find.
func (s *Service) find(ctx context.Context) (names []string, err error) {
	for _, reader := range s.readers {
		found, findErr := job.Job{Config: reader, Surroundings: s.Surroundings}.Find(ctx)
		names, err = append(names, inHBase(found)...), cmp.Or(err, findErr)
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), err
}

func (s *Service) table(name string) table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tables[name]
}

func (s *Service) do(state *processor.State, work func(*call) error) error {
	t := s.table(state.Table())
	c, err := t.do(state, t.terms, work)
	for i, name := range [labels]string{changed: "changed", unchanged: "unchanged", expired: "expired", scanned: "scanned"} {
		if err == nil { // Zeros too, which a rate needs before the first image.
			s.results.WithLabelValues(t.table.Name, name).Add(float64(c.counts[i]))
		}
	}
	return err
}

// seed asks for a snapshot if a partition needs one.
func (s *Service) seed(ctx context.Context, c *call) error {
	if c.Seeded {
		return nil
	}
	board, err := s.Board(ctx)
	if err != nil {
		return err
	}
	own, _ := board.Snapshot(control.Task{Job: control.Rows, Table: c.table.Name})
	if public, _ := board.Snapshot(control.Task{Table: c.table.Name}); c.needsSnapshot(own, public) {
		return board.RequestAfter(ctx, own.Task, own.ID)
	}
	return nil
}

func newStage(t catalog.Table, config Config, around job.Surroundings) *stage {
	return &stage{
		table: t, topic: t.ImagesTopic(), horizon: time.Duration(config.Horizon).Milliseconds(), log: around.Log,
		declared: slices.DeleteFunc(t.Types.Named(), func(c *pb.Cell) bool { return !t.Keep.Has(c.Family, c.Qualifier) }),
	}
}

// prepare learns a table's terms, and makes its second topic.
func (s *Service) prepare(ctx context.Context, lease consumers.Lease) error {
	t, err := s.Tables.Table(lease.Table)
	if err == nil {
		err = t.CheckImages()
	}
	if err == nil && s.table(t.Name).stage == nil {
		err = s.describe(ctx, newStage(t, s.config, s.Surroundings))
	}
	if err != nil {
		return err
	}
	client, err := s.Brokers.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	return ensureImagesTopic(ctx, client, t)
}

func (s *Service) describe(ctx context.Context, of *stage) error {
	client := s.Stores.HBase(of.table.Store)
	if client == nil {
		return fmt.Errorf("store %s is not HBase; correct the table's `store`", of.table.Store)
	}
	ctx, cancel := context.WithTimeout(ctx, stores.AnswerTimeout)
	defer cancel()
	schema, err := client.Describe(ctx, of.table.Source)
	if err != nil {
		return fmt.Errorf("images need the table's definition from store %s: %w", of.table.Store, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[of.table.Name] = table{of, termsOf(schema, of.table.Keep)}
	return nil
}

func (s *Service) watchTerms(ctx context.Context) {
	for failing := map[string]bool{}; retry.Sleep(ctx, describeEvery) == nil; {
		s.mu.Lock()
		tables := maps.Clone(s.tables)
		s.mu.Unlock()
		for name, t := range tables {
			err := s.describe(ctx, t.stage)
			if err != nil && !failing[name] && !errors.Is(ctx.Err(), context.Canceled) {
				s.Log.Warn("the table's last known definition is used", "job", control.Rows, "table", name, "error", err)
			}
			failing[name] = err != nil
		}
	}
}
