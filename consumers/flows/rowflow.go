package flows

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/consumers/flows/lookup"
	"github.com/tailrace/tailrace/consumers/processor"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
	pb "github.com/tailrace/tailrace/proto"
)

// toldCacheBytes is for a flow with lookups, which has state for each row.
const toldCacheBytes = 64 << 20

// A rowFlow publishes whole rows: as a table, or in Debezium's or UMS's format.
type rowFlow struct {
	steps
	job                   job.Job
	find                  job.Finder
	joins                 []*join
	changes, lookupCounts *prometheus.CounterVec

	mu    sync.Mutex
	tasks map[string]*task
}

// A task is a source that this worker has taken up.
type task struct {
	*source
	maker  *rowMaker
	target *target
	log    *logReader // nil unless it has lines
	batch  []change
}

func newRowFlow(s steps, around job.Surroundings, find job.Finder, m metrics) (*rowFlow, error) {
	f := &rowFlow{steps: s, job: s.jobIn(around), find: find, changes: m.changes, lookupCounts: m.lookups, tasks: map[string]*task{}}
	for _, name := range s.lookups() {
		j, err := f.newJoin(name)
		if err != nil {
			return nil, err
		}
		f.joins = append(f.joins, j)
	}
	return f, nil
}

func (s steps) jobIn(around job.Surroundings) job.Job {
	j := job.Job{Name: s.name, Config: s.Config, Images: true, Surroundings: around}
	if s.Lines != nil {
		j.Config.Start, j.Config.DeadLetters = cmp.Or(s.Start, new(job.Start)), true
	}
	return j
}

func (f *rowFlow) tables(ctx context.Context) ([]catalog.Table, error) {
	if f.Lines != nil {
		return []catalog.Table{f.logTable()}, nil
	}
	return f.job.Find(ctx)
}

func (f *rowFlow) table(name string) (catalog.Table, error) {
	if f.Lines != nil {
		return f.logTable(), nil
	}
	return f.job.Tables.Table(name)
}

func (f *rowFlow) topicOf(t catalog.Table) string {
	if f.Lines != nil {
		return f.Lines.Topic
	}
	return t.ImagesTopic()
}

func (f *rowFlow) run(ctx context.Context) error {
	defer f.closeJoins()
	config, err := f.job.ProcessorConfig()
	if err != nil {
		return err
	}
	config.AllSnapshots, config.BareLetters = true, len(f.Mask) > 0
	config.Destination = func(name string) string {
		t, _ := f.table(name) // Each name has come from the catalogue.
		return f.destination(t)
	}
	if f.Lines != nil {
		config.Raw, config.Tables, config.Topic = true, []string{f.Lines.Topic}, func(topic string) string { return topic }
	}
	config.CacheBytes, config.MaxBatch, config.Prepare = cacheBytes, job.CachedBatch, f.prepare
	if len(f.joins) > 0 {
		config.CacheBytes, config.MaxBatch = toldCacheBytes, lookup.KeysInOneRound
	}
	var relaying sync.WaitGroup
	defer relaying.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if f.IsTable() {
		relaying.Go(func() { f.relay(ctx) })
	}
	return processor.Run(ctx, config, processor.Logic{
		Process: func(ctx context.Context, state *processor.State, messages []consumers.Message) error {
			return f.call(state, func(c *call) error { return c.process(ctx, messages) })
		},
		Tick: func(ctx context.Context, state *processor.State) error {
			return f.call(state, func(c *call) error { return c.tick(ctx) })
		},
		Timer: func(_ context.Context, state *processor.State, _ []byte) error {
			return f.call(state, (*call).sweep)
		},
	})
}

// prepare also judges a table that was found by a pattern.
func (f *rowFlow) prepare(ctx context.Context, lease consumers.Lease) error {
	t, err := f.table(lease.Table)
	if err == nil {
		err = f.fits(t)
	}
	if err != nil {
		return err
	}
	plan, err := f.job.Plan(ctx, t.Name)
	if err != nil || plan.Generation != lease.Generation {
		return cmp.Or(err, errors.New("the flow has been rewound meanwhile"))
	}
	taken := &task{source: f.sourceOf(t, plan)}
	if taken.target, err = f.openTarget(ctx, t, lease.Partitions); err != nil {
		return err
	}
	outcomes := []outcome{published, untouched, filtered, unanswered, missed}
	if taken.maker = f.makerFor(taken.source); f.Lines != nil {
		taken.log, outcomes = newLogReader(f.Lines, taken.source), append(outcomes, unparsed)
	}
	for _, result := range outcomes {
		f.changes.WithLabelValues(f.name, t.Name, string(result)) // A rate needs the zero before the first change.
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.tasks[t.Name] = taken
	return nil
}

// A call is one of the Processor's, on one partition.
type call struct {
	*task
	flow  *rowFlow
	state *processor.State
	standing
	current map[string]*view // by shard, as the state has them
	counts  map[outcome]int
}

func (f *rowFlow) call(state *processor.State, work func(*call) error) error {
	f.mu.Lock()
	c := &call{task: f.tasks[state.Table()], flow: f, state: state, current: map[string]*view{}, counts: map[outcome]int{}}
	f.mu.Unlock()
	stored, err := c.load(state)
	if err == nil {
		err = work(c)
	}
	if err != nil {
		return err
	}
	for result, count := range c.counts {
		f.changes.WithLabelValues(f.name, c.Name, string(result)).Add(float64(count))
	}
	return c.save(state, stored)
}

func (c *call) process(ctx context.Context, messages []consumers.Message) error {
	if c.log != nil {
		return c.lines(ctx, messages)
	}
	for len(messages) > 0 {
		count := slices.IndexFunc(messages, func(m consumers.Message) bool { return m.Form == pb.Form_FORM_NOTICE })
		var err error
		switch {
		case messages[0].Retried:
			// A retried dead letter may be older than what the table has had since.
			count, err = 1, c.flow.job.Refresh(ctx, c.Name, c.state.Now().Add(-control.BeatEvery))
		case count == 0:
			count, err = 1, c.notice(ctx, messages[0])
		case count < 0:
			count, err = len(messages), c.rows(ctx, messages)
		default:
			err = c.rows(ctx, messages[:count])
		}
		if messages = messages[count:]; err != nil {
			return err
		}
	}
	return nil
}

func (c *call) rows(ctx context.Context, messages []consumers.Message) error {
	defer func() { clear(c.batch) }()
	c.batch = c.batch[:0]
	for _, m := range messages {
		id, passed := control.PassedOn(c.flow.name, c.plan.Generation, m.SnapshotId)
		if !passed {
			continue
		}
		v, err := c.viewFor(ctx, m.Record)
		if err != nil {
			return err
		} else if v != nil {
			c.batch = append(c.batch, change{in: m.Record, shape: v, snapshot: id})
		}
	}
	return c.publish(ctx, c.batch)
}

func (c *call) publish(ctx context.Context, changes []change) error {
	m := c.maker
	if m.memory, m.seeded, m.always = nil, c.Seeded, len(c.Open) > 0; len(c.flow.joins) > 0 && c.log == nil {
		m.memory, m.sweeps = c.state, c.Sweeps
	}
	return m.make(ctx, changes, func(made *change, out *pb.Record) error {
		if c.counts[made.why]++; out == nil {
			return nil
		}
		return c.emit(ctx, made.shape, out)
	})
}
