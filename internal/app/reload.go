package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/verify"
	"github.com/tailrace/tailrace/secondaryindex"
)

// Reload starts the chosen tasks again from fresh snapshots, and then mends what else their copies hold.
// If an earlier reload of any is unfinished, it goes on with just those.
func (a *App) Reload(ctx context.Context, options VerifyOptions) error {
	if start, err := a.restart(options.Job, control.Start{Snapshot: true}); err != nil {
		return err
	} else if !start.Snapshot {
		return a.Rewind(ctx, options.JobOptions, start.String())
	}
	s, err := a.services(RunOptions{})
	if err != nil {
		return err
	}
	defer s.Close()
	reloading := func(board *control.Board, t control.Task) bool {
		desired, _ := board.Desired(t) // Tasks has reported any error.
		return desired.Reloading
	}
	resuming := false
	look := func(board *control.Board, t control.Task) error {
		if a.Config.dropped(t) {
			if options.Table != "" {
				return fmt.Errorf("job %s no longer reads table %s; list it in the job's `tables` again, or choose another", t.Job, t.Table)
			}
			return nil
		}
		resuming = resuming || reloading(board, t)
		_, err := a.sourceTable(t.Table)
		return err
	}
	begin := func(board *control.Board, t control.Task) error {
		if resuming && !reloading(board, t) || a.Config.dropped(t) {
			return nil
		}
		return a.beginReload(ctx, board, t, options)
	}
	finish := func(board *control.Board, t control.Task) error {
		if !reloading(board, t) || a.Config.dropped(t) {
			return nil
		}
		v := &verification{App: a, board: board, task: t, progress: progress{app: a}}
		if note := a.reloadNote(t.Job); note != "" {
			v.progress.note(note)
		}
		j, mendable := s.verifiable(t.Job)
		v.job = j
		err := v.awaitLoad(ctx)
		index, isIndex := s.indexes.Index(t.Job)
		if err == nil && isIndex { // It is built afresh, so there is nothing to mend.
			err = v.awaitSwitch(ctx, index)
		}
		if ctx.Err() != nil {
			return errors.New("interrupted; run this command again to complete the reload")
		}
		if err == nil && mendable && !isIndex {
			err = v.run(ctx, options)
		}
		// A copy that cannot be compared has removed its stale rows at the snapshot's end.
		if err == nil || errors.Is(err, verify.ErrUnsupported) {
			err = board.SetReloading(ctx, t, false)
		}
		if err != nil {
			return err
		}
		return a.done(t, "reloaded")
	}
	return a.eachTask(ctx, options.JobOptions, look, begin, finish)
}

// dropped reports whether a task has run, and its job's config has since lost the table. No worker would take it up.
func (c *Config) dropped(t control.Task) bool {
	reads := c.jobs[t.Job].reads
	return len(reads) > 0 && t.Job != control.Rows && t.Table != control.Regrouped && !slices.ContainsFunc(reads, func(j job.Config) bool { return j.Reads(t.Table) })
}

// reloadNote says what a reload leaves to others, if anything.
func (a *App) reloadNote(name string) string {
	switch _, configured := a.Config.jobs[name]; {
	case name == control.Rows:
		return "`rows` starts again from a snapshot, which every job that reads its images is given; until that ends, previous values are unknown"
	case !configured:
		return fmt.Sprintf("job %s is not in this config, so removing stale rows is left to its handler", name)
	default:
		return ""
	}
}

func (a *App) beginReload(ctx context.Context, board *control.Board, t control.Task, options VerifyOptions) error {
	desired, err := board.Desired(t)
	switch {
	case err != nil:
		return err
	case options.From == "" && a.backupGoesOn(ctx, board, t, *desired.Plan):
		return a.beginRebase(ctx, board, t, desired.Reloading)
	case desired.Reloading && desired.Plan.Snapshot && board.Seeded(t) && board.Report(t).State != control.Failing:
		fmt.Fprintf(a.Notes, "# going on with the reload of %s that was begun earlier\n", t.Table)
		return board.RequestPlanned(ctx, t, *desired.Plan)
	case options.From != "":
		return errors.New("--from resumes a reload, and this one starts anew; leave it out")
	}
	if err := board.Rewind(ctx, t, control.Start{Snapshot: true}); err != nil {
		return err
	}
	return board.SetReloading(ctx, t, true)
}

// awaitLoad returns once the task has applied its own snapshot.
func (v *verification) awaitLoad(ctx context.Context) error {
	board, t := v.board, v.task
	if err := awaitSnapshot(ctx, board, t, &v.progress); err != nil {
		return err
	}
	defer v.progress.clear()
	// What the workers last said may be about the generation before.
	for patience := time.Now().Add(3 * time.Second); ; {
		err := job.AwaitApplied(ctx, board, t, func(left int64) {
			v.progress.show(fmt.Sprintf("%s: %s records to apply", t.Table, humanize.Comma(left)))
		})
		stuck, ok := errors.AsType[*job.StuckError](err)
		if !ok {
			return err
		}
		if time.Now().After(patience) {
			v.progress.note(stuck.Error() + ", and the reload waits for it; see `tailrace status`")
		}
		if err := retry.Sleep(ctx, 5*watchEvery); err != nil {
			return err
		}
	}
}

// awaitSwitch returns once the build that the reload began is the one that answers.
func (v *verification) awaitSwitch(ctx context.Context, index *secondaryindex.Index) error {
	defer v.progress.clear()
	for {
		desired, err := v.board.Desired(v.task)
		if err != nil {
			return err
		}
		if switched, err := index.Switched(ctx, desired.Plan.Generation); switched || err != nil {
			return err
		}
		if s := v.board.Report(v.task); s.State == control.Stopped || s.State == control.Failing {
			v.progress.note((&job.StuckError{Status: s}).Error() + ", and the reload waits for it; see `tailrace status`")
		}
		v.progress.show(v.task.Table + ": waiting for the new build to be switched in")
		if err := retry.Sleep(ctx, watchEvery); err != nil {
			return err
		}
	}
}
