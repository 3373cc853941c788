package flat

import (
	"context"
	"sync"
	"time"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/retry"
)

// Traits say how to feed a Store.
type Traits struct {
	Limits
	// History is set if every change is a row of its own, and none is ever removed.
	History bool
	// Volatile is set if it may lose everything at any time.
	Volatile bool
	// A batch is loaded after this long, or once it has this many rows.
	Flush time.Duration
	Rows  int
	// Mode tells its copies from those of other settings.
	Mode []string
}

// A Target keeps copies of a job's tables in a Store. It is a consumers.Tracker and a consumers.Resumer.
type Target struct {
	*Job
	Traits
	store Store
	// life outlasts the job's own context, since its last batches are loaded after that has ended.
	life context.Context
	end  context.CancelFunc

	mu      sync.Mutex
	loaders map[string]*loader
}

// NewTarget connects to nothing yet.
func NewTarget(j *Job, store Store, traits Traits) *Target {
	t := &Target{Job: j, Traits: traits, store: store, loaders: map[string]*loader{}}
	t.life, t.end = context.WithCancel(context.Background())
	return t
}

// Close gives up what is being loaded, and drops the connections.
func (t *Target) Close() {
	t.end()
	t.store.Close()
}

// Run runs one worker until ctx ends.
func (t *Target) Run(ctx context.Context) error {
	defer t.Close()
	config, err := t.SinkConfig()
	if err != nil {
		return err
	}
	config.Destination = func(table string) string { return t.Destination(table, t.Mode...) }
	config.CommitEvery, config.MaxBatch = t.Traits.Flush, min(t.Traits.Rows, job.CachedBatch)
	return consumers.RunSink(ctx, config, t)
}

func (t *Target) newLoader(table string) (*loader, error) {
	d, err := t.NewDecoder(table, t.Limits)
	if err != nil {
		return nil, err
	}
	l := &loader{target: t, Decoder: d, lanes: map[int32]*lane{}}
	l.epoch.Store(new(Epoch))
	l.copy, err = t.store.Open(d)
	return l, err
}

func (t *Target) loader(table string) (l *loader, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l = t.loaders[table]; l != nil {
		return l, nil
	}
	if l, err = t.newLoader(table); err != nil {
		return nil, err
	}
	if t.loaders[table] = l; t.Volatile && !t.Restoring {
		go l.watch(t.life)
	}
	return l, nil
}

// Prepare implements consumers.Preparer. The other calls then have their table's loader.
func (t *Target) Prepare(_ context.Context, lease consumers.Lease) error {
	_, err := t.loader(lease.Table)
	return err
}

func (t *Target) prepared(table string) *loader {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.loaders[table]
}

// Positions implements consumers.Resumer.
func (t *Target) Positions(ctx context.Context, lease consumers.Lease) (map[int32]consumers.Position, error) {
	return t.prepared(lease.Table).resume(ctx, EpochOf(lease))
}

// Handle implements consumers.Handler.
func (t *Target) Handle(ctx context.Context, batch consumers.Batch) error {
	return t.prepared(batch.Table).take(ctx, batch)
}

// Track implements consumers.Tracker.
func (t *Target) Track(table string, partition int32, applied consumers.Position) {
	if l, e := t.prepared(table), (Event{Partition: partition, Position: applied}); !l.passed(e) {
		l.hold(e)
	}
}

// Flush implements consumers.Holder.
func (t *Target) Flush(ctx context.Context, table string) error { return t.prepared(table).flush(ctx) }

// Drop implements consumers.Holder.
func (t *Target) Drop(table string, partitions []int32) { t.prepared(table).drop(partitions) }

// watch notices a loss while the table is idle. The snapshot's notices then make the workers notice too.
func (l *loader) watch(ctx context.Context) {
	var had, told bool
	for retry.Sleep(ctx, 2*time.Second) == nil {
		epoch := *l.epoch.Load()
		marks, _, err := l.copy.Marks(ctx, epoch)
		switch {
		case err != nil: // Loading reports that.
		case len(marks) > 0:
			had, told = true, false
		case had && !told:
			if committed, err := l.Committed(ctx, l.Table, epoch.Generation); err == nil && len(committed) > 0 {
				told = l.Refresh(ctx, time.Now(), "the store has lost it") == nil
			}
		}
	}
}
