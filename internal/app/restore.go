package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tailrace/tailrace/backup/archive"
	"github.com/tailrace/tailrace/backup/restore"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/stores"
	"github.com/tailrace/tailrace/replayer"
	"github.com/tailrace/tailrace/replayer/flat"
)

// RestoreOptions are the arguments of `backup restore`.
type RestoreOptions struct {
	Job                 string
	Tables              []string
	At, To, As, Staging string
	Puts                bool
	StartRow, StopRow   string
	Skip, SkipSince     string
	OntoClone           string
	Replay, NoTTL       bool
	Force, Replicate    bool
	CopyLabels          bool
	DryRun, Resume      bool
	DataDir             string
	InvalidDates, NUL   string
}

// A restoration is one run of the command.
type restoration struct {
	*App
	RestoreOptions
	around  job.Surroundings
	clients *stores.Set
	loaders []replayer.Loader
	journal *restore.Journal
	line    progress
}

// Restore writes tables as they were at one moment. It writes none unless it has a plan and a fit target for each.
func (a *App) Restore(ctx context.Context, options RestoreOptions) error {
	s, err := a.services(RunOptions{})
	if err != nil {
		return err
	}
	defer s.Close()
	r := &restoration{App: a, RestoreOptions: options, around: s.Surroundings, clients: s.Stores, line: progress{app: a}}
	defer func() {
		for _, loader := range r.loaders {
			loader.Close()
		}
	}()
	defer r.line.clear()
	if err := r.openJournal(); err != nil {
		return err
	}
	tables, err := a.backups(ctx, r.clients, BackupSelection{r.Job, r.Tables})
	if err != nil {
		return err
	}
	runs, err := r.plan(ctx, tables)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if err := r.run(ctx, run); err != nil {
			if err = fmt.Errorf("%s: %w", run.Recipe.Chain.Name, cmp.Or(ctx.Err(), err)); run.Checkpoint.Begun && !r.DryRun {
				err = fmt.Errorf("%w; %s is incomplete until the same command is run with --resume", err, run.Table)
			}
			return err
		}
	}
	if r.DryRun {
		return nil
	}
	return r.journal.Remove()
}

func (r *restoration) openJournal() error {
	now := time.Now()
	at, atErr := momentOf("--at", r.At, now)
	since, sinceErr := momentOf("--skip-since", r.SkipSince, now)
	cloned, clonedErr := momentOf("--onto-clone", r.OntoClone, now)
	// These may differ when it is resumed, since none changes what is written.
	same := r.RestoreOptions
	same.Resume, same.DryRun, same.Force, same.Replicate, same.CopyLabels, same.DataDir = false, false, false, false, false, ""
	r.journal = restore.NewJournal(r.DataDir, fmt.Sprintf("%#v", same), restore.Moments{At: at, SkipSince: since, Cloned: cloned})
	if r.At == "" {
		return errors.New("--at needs a time, or latest")
	}
	if err := cmp.Or(atErr, sinceErr, clonedErr); err != nil || !r.RestoreOptions.Resume {
		return err
	}
	return r.journal.Load()
}

func (r *restoration) plan(ctx context.Context, tables []archive.Table) (runs []*restore.Run, err error) {
	if r.journal.At.IsZero() { // the last that all of them can be restored to
		var lasts []time.Time
		for _, t := range tables {
			h, err := t.History(ctx, r.journal.Cloned)
			if err != nil {
				return nil, err
			}
			lasts = append(lasts, lastMoment(h))
		}
		r.journal.At = slices.MinFunc(lasts, time.Time.Compare)
	}
	r.line.note("the moment is " + r.journal.At.Format(setting.MomentLayout))
	for _, t := range tables {
		run := &restore.Run{Checkpoint: r.journal.Table(t.Name), Save: r.journal.Save, DryRun: r.DryRun}
		run.Progress = func(text string) { r.line.show(t.Name + ": " + text) }
		if run.Restore, err = r.awaitPlan(ctx, t); err == nil {
			run.Target, err = r.target(ctx, t.Name, run.Recipe.Manifest.SQL)
		}
		if slices.ContainsFunc(runs, func(other *restore.Run) bool { return other.Table == run.Table }) {
			err = cmp.Or(err, fmt.Errorf("another table would be restored to %s too; put {table} in --as", run.Table))
		}
		if err == nil {
			err = run.Check(ctx, run.Target, run.Checkpoint)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.Name, err)
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// awaitPlan gives a job that is running the time that it needs to reach a recent moment.
func (r *restoration) awaitPlan(ctx context.Context, t archive.Table) (*restore.Restore, error) {
	options := restore.Options{
		Moments: r.journal.Moments, StartRow: r.StartRow, StopRow: r.StopRow, Skip: r.Skip, Replay: r.Replay, NoTTL: r.NoTTL,
		Force: r.Force, Replicate: r.Replicate, CopyLabels: r.CopyLabels, Scratch: filepath.Join(r.DataDir, "sort"),
	}
	source, err := r.Config.catalog.Table(t.Name)
	if err != nil {
		return nil, err
	}
	for delay := r.Config.Backup[t.Job].Delay(); ; {
		h, err := t.History(ctx, options.Cloned)
		if err != nil {
			return nil, err
		}
		plan, err := restore.Plan(h, options, source.Types)
		if !errors.Is(err, archive.ErrNotYet) || time.Since(options.At) > delay || time.Since(h.Written) > delay {
			return plan, err
		}
		r.line.note(fmt.Sprintf("waiting for the backup of %s to reach that moment", t.Name))
		if err := retry.Sleep(ctx, min(time.Second, delay/100)); err != nil {
			return nil, err
		}
	}
}

func (r *restoration) target(ctx context.Context, table string, sql bool) (t restore.Target, err error) {
	name := strings.NewReplacer("{table}", table, "{name}", table[strings.IndexByte(table, ':')+1:]).Replace(r.As)
	t = restore.Target{Store: r.To, Table: strings.TrimPrefix(name, "default:"), HBase: r.clients.HBase(r.To), Folder: r.clients.Files(r.To)}
	if t.HBase == nil && t.Folder == nil {
		return r.rowsTarget(ctx, t, table)
	}
	if err := replayer.CheckTableName(name); err != nil {
		return t, err
	}
	if t.HBase != nil {
		if _, err := r.clients.Reach(ctx, r.To); err != nil {
			return t, err
		}
	}
	if sql && t.HBase != nil {
		t.Handler, err = replayer.Restoring(r.around, r.To, t.Table)
	} else if staging := cmp.Or(r.Staging, r.Config.Backup[r.Job].Staging); staging != "" && !r.Puts {
		t.Staging, err = r.clients.Files(staging), setting.OneOf("store of files", staging, r.clients.FilesNames()...)
	}
	return t, err
}

// rowsTarget completes one in a SQL store or in Redis.
func (r *restoration) rowsTarget(ctx context.Context, t restore.Target, table string) (restore.Target, error) {
	loader, err := replayer.RestoringRows(r.around, r.To, table, t.Table, flat.Policy{InvalidDates: r.InvalidDates, NUL: r.NUL})
	if err != nil {
		return t, err
	}
	r.loaders, t.Handler = append(r.loaders, loader), loader
	t.Taken, err = loader.Exists(ctx, table)
	return t, err
}

// A restoreView is what became of one table.
type restoreView struct {
	Job        string    `json:"job"`
	Table      string    `json:"table"`
	At         time.Time `json:"at"`
	Store      string    `json:"store"`
	As         string    `json:"as"`
	Fold       time.Time `json:"fold,omitzero"`
	Changes    int64     `json:"changes"`
	Skipped    int64     `json:"skipped"`
	LastChange time.Time `json:"last_change,omitzero"`
	DryRun     bool      `json:"dry_run,omitempty"`
}

func (r *restoration) run(ctx context.Context, run *restore.Run) error {
	table := run.Recipe.Chain.Name
	if run.Checkpoint.Done {
		r.line.note(table + " was restored before the interruption")
		return nil
	}
	if err := run.Do(ctx); err != nil {
		return err
	}
	if run.Checkpoint.Done = true; !r.DryRun {
		if err := r.journal.Save(); err != nil {
			return err
		}
	}
	for _, note := range run.Notes {
		r.line.note(table + ": " + note)
	}
	show := func(t time.Time) string { return t.In(run.At.Location()).Format(setting.MomentLayout) }
	v := restoreView{Job: r.Job, Table: table, At: run.At, Store: r.To, As: run.Table, Changes: run.Tally.Changes, Skipped: run.Tally.Skipped, DryRun: r.DryRun}
	verb, from := "restored", "its base"
	if r.DryRun {
		verb = "would be restored"
	}
	if f := run.Recipe.Point.Fold; f != nil && run.Recipe.Since.IsZero() {
		v.Fold, from = f.At, "the fold of "+show(f.At)
	} else if run.Recipe.Base.Bare() {
		from = "the clone"
	}
	text := fmt.Sprintf("%s: %s to %s in store %s, as at %s, from %s and %s changes", table, verb, run.Table, r.To, show(run.At), from, humanize.Comma(v.Changes))
	if run.Tally.Latest != 0 {
		v.LastChange = time.UnixMicro(run.Tally.Latest).UTC()
		text += ", the last at " + show(v.LastChange)
	}
	if r.Skip != "" {
		text += fmt.Sprintf("; %s skipped", humanize.Comma(v.Skipped))
	}
	return r.line.aside(func() error { return r.result(v, text) })
}
