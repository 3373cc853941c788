package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/status"
	"github.com/tailrace/tailrace/internal/verify"
	"github.com/tailrace/tailrace/proto/record"
)

// VerifyOptions say what `tailrace verify` compares.
type VerifyOptions struct {
	JobOptions
	Repair bool
	Force  bool   // repair even if that deletes most of a copy
	From   string // a key, as HBase's shell writes it
	Rate   int
	Settle time.Duration // how long a change may take from its source to Kafka
}

// Verify compares a job's tables with their copies, and fails if any row is left that differs.
func (a *App) Verify(ctx context.Context, options VerifyOptions) error {
	s, err := a.services(RunOptions{})
	if err != nil {
		return err
	}
	defer s.Close()
	if _, backs := a.Config.Backup[options.Job]; backs {
		return fmt.Errorf("job %s is a backup; run `tailrace backup verify %[1]s`", options.Job)
	}
	j, ok := s.verifiable(options.Job)
	if !ok {
		return fmt.Errorf("only a copy or an index in the config can be verified: %w",
			setting.OneOf("job", options.Job, slices.Concat(a.Config.Replayer.Names(), a.Config.Indexes.Names())...))
	}
	tables, err := chosenTables(ctx, j.Job, options.Table)
	if err != nil {
		return err
	}
	board, err := a.openBoard(ctx, true)
	if err != nil {
		return err
	}
	defer board.Close()
	isFlows := func(table string) bool {
		flow, named := a.Config.Flows[table]
		return named && flow.IsTable()
	}
	onlyFlows := !slices.ContainsFunc(tables, func(table string) bool { return !isFlows(table) })
	var failures []error
	for i := 0; i < len(tables) && ctx.Err() == nil; i++ {
		v := &verification{App: a, job: j, board: board, task: control.Task{Job: j.Name, Table: tables[i]}, progress: progress{app: a}}
		// A flow's table must not make the check of a job's others fail for ever.
		if err := v.run(ctx, options); errors.Is(err, verify.ErrUnsupported) && isFlows(tables[i]) && !onlyFlows {
			fmt.Fprintln(a.Notes, "#", err)
		} else {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// A verifiable is a job whose work can be held against its source.
type verifiable struct {
	job.Job
	pair func(ctx context.Context, table string) (verify.Pair, error)
	nouns
}

func (s *services) verifiable(name string) (verifiable, bool) {
	if j, ok := s.replayer.Job(name); ok {
		return verifiable{j.Job, j.Pair, nouns{"copy", "row", "rows"}}, true
	}
	if x, ok := s.indexes.Index(name); ok {
		return verifiable{x.Job, x.Pair, nouns{"index", "entry", "entries"}}, true
	}
	return verifiable{}, false
}

// chosenTables returns a job's tables, or the one that is named.
func chosenTables(ctx context.Context, j job.Job, only string) (names []string, err error) {
	if t, err := j.Tables.Table(only); err == nil && only != "" && !catalog.IsPattern(only) && j.Config.Reads(t.Name) {
		return []string{t.Name}, nil
	}
	tables, err := j.Find(ctx)
	for _, t := range tables {
		names = append(names, t.Name)
	}
	switch {
	case err != nil:
		return nil, err
	case only != "" && !slices.Contains(names, only):
		return nil, fmt.Errorf("job %s: %w", j.Name, setting.OneOf("table", only, names...))
	case len(names) == 0:
		return nil, fmt.Errorf("job %s: no table matches its `tables`", j.Name)
	}
	return names, nil
}

// A verification is of one table.
type verification struct {
	*App
	job      verifiable
	board    *control.Board
	task     control.Task
	progress progress
	waiting  atomic.Pointer[string] // for what, if it is
}

func (v *verification) run(ctx context.Context, options VerifyOptions) error {
	from, err := record.Unescape(options.From)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var pair verify.Pair
	if err = v.checkAside(options.Repair); err == nil {
		pair, err = v.job.pair(ctx, v.task.Table)
	}
	if err != nil {
		return fmt.Errorf("%s, %s: %w", v.task.Job, v.task.Table, err)
	}
	if s := status.OpenSnapshot(v.board, v.task); s != nil {
		v.progress.note(fmt.Sprintf("%s has a snapshot under way, so rows that it has not reached show as missing", v.task.Table))
	}
	comparison := verify.New(pair, verify.Options{
		From: from, Rate: options.Rate, Repair: options.Repair, Force: options.Force,
		CatchUp: func(ctx context.Context) error { return v.catchUp(ctx, options.Settle) },
		Report: func(d verify.Difference) error {
			return v.progress.aside(func() error { return v.printDifference(d, pair.Show) })
		},
	})
	showing, stop := context.WithCancel(ctx)
	var shown sync.WaitGroup
	shown.Go(func() { v.show(showing, comparison) })
	err = comparison.Run(ctx)
	stop()
	shown.Wait()

	totals := comparison.Totals()
	if err != nil {
		return v.stopped(ctx, err, totals)
	}
	// The images that misled the job would do so again.
	if upstream, reads := v.board.Upstream(v.task); reads && totals.Repaired > 0 {
		if err := v.board.RequestSince(ctx, upstream, time.Now()); err != nil {
			return err
		}
		v.progress.note("`rows` may have been wrong too, so it takes a snapshot; see `tailrace status`")
	}
	if err := v.printTotals(totals, pair.Omitted); err != nil || totals.Differing == totals.Repaired {
		return err
	}
	if options.Repair {
		return fmt.Errorf("%s, %s: %s could not be repaired", v.task.Job, v.task.Table, v.job.count(totals.Differing-totals.Repaired))
	}
	return fmt.Errorf("%s, %s: the %s differs; `tailrace verify %[1]s --table %[2]s --repair` mends it", v.task.Job, v.task.Table, v.job.whole)
}

// mysqlStores returns those that the table is in, if any.
func (v *verification) mysqlStores() []string {
	if t, err := v.job.Tables.Table(v.task.Table); err == nil && t.MySQL != nil {
		return t.MySQL.Stores
	}
	return nil
}

// checkAside refuses to repair from a table that is set aside, since that may be to keep a column from getting out.
func (v *verification) checkAside(repair bool) error {
	for _, store := range v.mysqlStores() {
		for _, aside := range v.board.Asides(store) {
			switch {
			case aside.Table != v.task.Table:
			case repair:
				return errors.New(printable(fmt.Sprintf("nothing is repaired while %s is set aside: %s", aside.Source, aside.Reason)))
			default:
				v.progress.note(printable(aside.Source) + " is set aside, so its changes since then show as differences")
			}
		}
	}
	return nil
}

func (v *verification) stopped(ctx context.Context, cause error, totals verify.Totals) error {
	if ctx.Err() != nil {
		cause = errors.New("interrupted")
	}
	if len(totals.Next) > 0 {
		key := strings.ReplaceAll(record.Escape(totals.Next), "'", `\x27`)
		cause = fmt.Errorf("%w; to go on from here, add --table %s --from '%s'", cause, v.task.Table, key)
	}
	return fmt.Errorf("%s, %s: %w", v.task.Job, v.task.Table, cause)
}

func (v *verification) show(ctx context.Context, comparison *verify.Comparison) {
	defer v.progress.clear()
	for retry.Sleep(ctx, watchEvery) == nil {
		totals := comparison.Totals()
		text := fmt.Sprintf("%s: %s compared, about %.0f%%", v.task.Table, v.job.count(totals.Rows), 100*totals.Fraction)
		if what := v.waiting.Load(); what != nil {
			text += "; " + *what
		}
		v.progress.show(text)
	}
}

// catchUp waits for a job only while that is at work.
func (v *verification) catchUp(ctx context.Context, settle time.Duration) error {
	defer v.waiting.Store(nil)
	v.waiting.Store(new("waiting for changes in flight"))
	if err := v.awaitPublished(ctx, settle); err != nil {
		return err
	}
	err := job.AwaitApplied(ctx, v.board, v.task, func(left int64) { v.waiting.Store(new("the job is " + humanize.Comma(left) + " records behind")) })
	if stuck, ok := errors.AsType[*job.StuckError](err); ok {
		v.progress.note(stuck.Error() + ", so changes that it has yet to apply show as differences")
		return nil
	}
	return err
}

// awaitPublished goes by MySQL's heartbeat. HBase has none, and is given time to settle.
func (v *verification) awaitPublished(ctx context.Context, settle time.Duration) error {
	stores := v.mysqlStores()
	if stores == nil {
		return job.AwaitShipped(ctx, v.Config.Kafka, v.board, v.task, settle)
	}
	err := verify.AwaitPublished(ctx, v.board, stores)
	if stalled, ok := errors.AsType[*verify.StalledError](err); ok {
		v.progress.note(stalled.Error() + ", so changes that it has yet to publish show as differences")
		return nil
	}
	return err
}
