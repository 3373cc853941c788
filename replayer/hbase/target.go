package hbase

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/replayer/claims"
)

// A Target keeps copies of a job's tables in an HBase store. It is a consumers.Handler.
type Target struct {
	job    job.Job
	store  string
	client *hbase.Client
	config Config
	shape  shape
	claims *claims.Set
	rows   *prometheus.CounterVec // by table and outcome
	// restoring is set if it is given a SQL table's rows from a backup, and may have neither Kafka nor the source.
	restoring bool

	mu       sync.Mutex
	replicas map[string]*replica
}

// A replica is one table's copy.
type replica struct {
	*Target
	source  catalog.Table
	name    string
	cluster []byte // the store's id
	id      []byte // the copy's, as tableID gives it

	// Only the table's own goroutine uses these.
	sweeping   sweep
	sweepEnded chan error
	swept      map[sweep]bool // for the batch that is being tried
}

// New returns a job's target. It connects when it is first used.
func New(j job.Job, store string, config Config, taken *claims.Set, rows *prometheus.CounterVec) (*Target, error) {
	shape, err := newShape(config)
	return &Target{
		job: j, store: store, client: j.Stores.HBase(store), config: config, shape: shape, rows: rows,
		replicas: map[string]*replica{}, claims: taken,
	}, err
}

// NewRestoring returns a target for the rows of a SQL table from a backup. It creates their table if that is missing.
func NewRestoring(j job.Job, store, table string) (*Target, error) {
	uncounted := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "rows"}, []string{"table", "outcome"})
	t, err := New(j, store, Config{As: table, Create: true}, new(claims.Set), uncounted)
	t.restoring = true
	return t, err
}

func (t *Target) replica(ctx context.Context, table string) (c *replica, err error) {
	t.mu.Lock()
	c = t.replicas[table]
	t.mu.Unlock()
	if c != nil {
		return c, nil
	}
	c = &replica{Target: t, swept: map[sweep]bool{}}
	if c.source, err = t.job.Tables.Table(table); err != nil {
		return nil, err
	}
	if c.name, err = t.config.nameOf(c.source, t.store); err != nil {
		return nil, err
	}
	if c.cluster, err = t.job.Stores.Reach(ctx, t.store); err != nil {
		return nil, err
	}
	c.id = tableID(c.cluster, c.name)
	if err := t.claims.Take(claims.Claim{Store: string(c.cluster), Name: c.name, Job: t.job.Name}, table); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replicas[table] = c
	return c, nil
}

// Run runs one worker until ctx ends.
func (t *Target) Run(ctx context.Context) error { return t.job.Run(ctx, t) }

// Close has nothing to drop, since the client is the store's.
func (*Target) Close() {}

// Destination implements job.Writer. Handle reports a name that is not valid.
func (t *Target) Destination(table string) string {
	source, _ := t.job.Tables.Table(table)
	name, err := t.config.nameOf(source, t.store)
	if err != nil {
		return ""
	}
	return t.store + "/" + name
}

// Prepare implements consumers.Preparer. A job that has committed anything has therefore seen its copy.
func (t *Target) Prepare(ctx context.Context, lease consumers.Lease) error {
	return t.withCopy(ctx, lease.Table, func(c *replica) error {
		_, err := t.client.Regions(ctx, c.name)
		return err
	})
}

// Handle implements consumers.Handler.
func (t *Target) Handle(ctx context.Context, batch consumers.Batch) error {
	return t.withCopy(ctx, batch.Table, func(c *replica) error { return c.write(ctx, batch) })
}

// withCopy does something to a table's copy, and again after creating it if it is missing.
func (t *Target) withCopy(ctx context.Context, table string, do func(*replica) error) error {
	c, err := t.replica(ctx, table)
	if err != nil {
		return err
	}
	err = do(c)
	if _, missing := errors.AsType[*hbase.MissingTableError](err); !missing {
		return c.explain(err)
	}
	if !t.restoring {
		if err := t.job.NoteLoss(ctx, table); err != nil {
			return err
		}
	}
	if !t.config.Create {
		return c.explain(err)
	}
	if err := c.create(ctx); err != nil {
		return fmt.Errorf("create table %s in store %s: %w", c.name, t.store, err)
	}
	t.job.Log.Info("created the copy", "job", t.job.Name, "table", table, "store", t.store, "copy", c.name)
	return c.explain(do(c))
}

// explain gives an error from the copy its remedy, and marks those that are one change's fault.
func (c *replica) explain(err error) error {
	if _, missing := errors.AsType[*hbase.MissingTableError](err); missing && c.config.Create && !c.restoring {
		return fmt.Errorf("store %s: %w; the job creates it when it starts or next writes; see `tailrace status %s`", c.store, err, c.job.Name)
	} else if missing {
		return fmt.Errorf("store %s: %w; create it, or set the job's `create: true`", c.store, err)
	}
	if missing, ok := errors.AsType[*hbase.MissingFamilyError](err); ok {
		return fmt.Errorf("store %s: %w; add it with: alter '%s', NAME => '%s'; or use the job's `families` or `exclude_columns`", c.store, err, c.name, missing.Family)
	}
	if errors.Is(err, hbase.ErrTableDisabled) {
		return fmt.Errorf("store %s: %w; enable it", c.store, err)
	}
	if hbase.IsBadWrite(err) {
		return consumers.Reject(fmt.Errorf("store %s: %w", c.store, err))
	}
	return err
}
