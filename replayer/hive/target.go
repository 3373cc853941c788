package hive

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/check"
	"github.com/tailrace/tailrace/internal/files"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/verify"
	"github.com/tailrace/tailrace/replayer/flat"
)

// settings are what a job's tables share.
type settings struct {
	store  files.Store
	format string
	config Config
	// life outlasts the job's own context, since its last files are published after that has ended.
	life context.Context
	// These bound its memory: how many tables share it, and which are writing a file.
	count      atomic.Int32
	publishers *semaphore.Weighted
}

// A Target writes a job's tables to a store of files. It is a consumers.Tracker and a consumers.Resumer.
type Target struct {
	settings
	job   *flat.Job
	flush time.Duration
	end   context.CancelFunc

	mu     sync.Mutex
	tables map[string]*table
}

// New returns a job's target. It connects when it is first used.
func New(j *flat.Job, format string, config Config, flush time.Duration) *Target {
	t := &Target{job: j, flush: cmp.Or(flush, time.Minute), tables: map[string]*table{}}
	t.store, t.format, t.config = j.Stores.Files(j.Store), cmp.Or(format, parquetFormat), config
	t.publishers = semaphore.NewWeighted(4)
	t.life, t.end = context.WithCancel(context.Background())
	return t
}

// Close gives up what is being published.
func (t *Target) Close() { t.end() }

// Run runs one worker until ctx ends.
func (t *Target) Run(ctx context.Context) error {
	defer t.Close()
	config, err := t.job.SinkConfig()
	if err != nil {
		return err
	}
	config.Destination = func(table string) string { return t.job.Destination(table) }
	config.CommitEvery, config.MaxBatch = t.flush, job.CachedBatch
	go func() { _ = t.store.Sweep(t.life, 24*time.Hour) }() // What is older than any writer, such as half an intent.
	return consumers.RunSink(ctx, config, t)
}

func (t *Target) newTable(name string) (*table, error) {
	d, err := t.job.NewDecoder(name, flat.Limits{InvalidDates: true, PartialUpdates: true, PartialInserts: true})
	if err != nil {
		return nil, err
	}
	root := files.Escape(cmp.Or(d.Name.Space, "default")) + "/" + files.Escape(d.Name.Table)
	if err := files.CheckName(root); err != nil {
		return nil, fmt.Errorf("%s: %w; choose a shorter name with `as` or `rename`", d.Name, err)
	}
	return &table{settings: &t.settings, Decoder: d, root: root, books: "_tailrace/" + root, placer: placer{Partitioning: t.config.Partition}, lanes: map[int32]*lane{}}, nil
}

// Prepare implements consumers.Preparer. The other calls then have their table.
func (t *Target) Prepare(_ context.Context, lease consumers.Lease) error {
	name := lease.Table
	if t.prepared(name) != nil {
		return nil
	}
	table, err := t.newTable(name)
	if err != nil {
		return err
	}
	if t.config.Trino != nil {
		table.declarer = newDeclarer()
		go table.keepDeclared(t.life)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tables[name] = table
	t.count.Add(1)
	return nil
}

func (t *Target) prepared(name string) *table {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.tables[name]
}

// Positions implements consumers.Resumer.
func (t *Target) Positions(ctx context.Context, lease consumers.Lease) (map[int32]consumers.Position, error) {
	return t.prepared(lease.Table).resume(ctx, flat.EpochOf(lease))
}

// Handle implements consumers.Handler.
func (t *Target) Handle(ctx context.Context, batch consumers.Batch) error {
	return t.prepared(batch.Table).take(ctx, batch)
}

// Track implements consumers.Tracker.
func (t *Target) Track(table string, partition int32, applied consumers.Position) {
	t.prepared(table).add(entry{Event: flat.Event{Partition: partition, Position: applied}})
}

// Flush implements consumers.Holder.
func (t *Target) Flush(ctx context.Context, table string) error { return t.prepared(table).flush(ctx) }

// Drop implements consumers.Holder.
func (t *Target) Drop(table string, partitions []int32) { t.prepared(table).drop(partitions) }

// Pair refuses, since Tailrace does not read the files back.
func (*Target) Pair(context.Context, string) (verify.Pair, error) {
	return verify.Pair{}, fmt.Errorf("the copy is files of changes, so %w", verify.ErrUnsupported)
}

// planned returns a table's layout, with the source's present schemas if it has no files yet.
func (t *Target) planned(ctx context.Context, name string) (*table, *layout, error) {
	table, err := t.newTable(name)
	if err != nil {
		return nil, nil, err
	}
	l, err := table.readLayout(ctx)
	if err != nil || len(l.Mappings) > 0 {
		return table, l, err
	}
	current, err := table.Current(ctx)
	for _, s := range current {
		l, _ = l.with(&flat.Change{Schema: s}, t.config.Partition.column())
	}
	return table, l, err
}

// Check reports whether a table's files can be written, and declared.
func (t *Target) Check(ctx context.Context, name string, report *check.Report) {
	table, l, err := t.planned(ctx, name)
	if report.Failed(err) {
		return
	}
	var schemas []*flat.Schema
	for _, m := range l.current() {
		if schemas = append(schemas, m.Schema); t.config.Partition.Column != "" {
			if _, err := t.config.Partition.find(m.Schema); report.Failed(err) {
				return
			}
		}
	}
	table.CheckColumns(schemas, report)
	report.Add(check.OK, fmt.Sprintf("it is written to %s, as %s", t.store.URL(table.root), table.files()))
	if t.config.Trino != nil && !report.Failed(table.checkTrino(ctx, l)) {
		report.Add(check.OK, "Trino answers, and has the catalog "+t.config.Trino.catalog())
	}
}

// DDL returns the statements that declare a table's files, and the view of its latest rows, to hive or trino.
func (t *Target) DDL(ctx context.Context, name, engine string) ([]string, error) {
	table, l, err := t.planned(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(l.Mappings) == 0 {
		return nil, fmt.Errorf("no bridge has published the columns of table %s yet; start one with `tailrace run`", name)
	}
	return table.declaration(l, strings.EqualFold(engine, "trino")).statements(), nil
}
