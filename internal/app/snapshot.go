package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace/tailrace/bridge"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/status"
)

const watchEvery = 100 * time.Millisecond

// SnapshotOptions say what `tailrace snapshot` asks for.
type SnapshotOptions struct {
	Table   string
	Rate    int // zero leaves it to the bridge
	Regions int // likewise
	NoPeer  bool
	Detach  bool
	Cancel  bool
}

// Snapshot has a bridge publish a table's existing rows, or follows the snapshot that is under way.
func (a *App) Snapshot(ctx context.Context, options SnapshotOptions) error {
	if err := (bridge.SnapshotConfig{Rate: options.Rate, Regions: cmp.Or(options.Regions, 1)}).Validate(); err != nil {
		return fmt.Errorf("--%w", err)
	}
	table, err := a.sourceTable(options.Table)
	if err != nil {
		return err
	}
	board, err := a.openBoard(ctx, true)
	if err != nil {
		return err
	}
	defer board.Close()
	if options.Cancel {
		return a.cancelSnapshots(ctx, board, table.Name)
	}

	task, p := control.Task{Table: table.Name}, &progress{app: a}
	s, asked := board.Snapshot(task)
	if asked && s.Open() {
		p.note("following the snapshot that was asked for at " + s.Time.Local().Format(setting.MomentLayout))
	} else {
		now := time.Now().UTC()
		s.Request = control.Request{ID: task.SnapshotID(now.UnixMilli()), Time: now}
	}
	s.Rate, s.Regions, s.NoPeer = cmp.Or(options.Rate, s.Rate), cmp.Or(options.Regions, s.Regions), options.NoPeer || s.NoPeer
	if err := board.SetRequest(ctx, task, s.Request); err != nil {
		return err
	}
	if !options.Detach {
		if err := awaitSnapshot(ctx, board, task, p); err != nil {
			return err
		}
	}
	s, _ = board.Snapshot(task)
	return a.printSnapshot(s)
}

// sourceTable returns a table whose store is known.
func (a *App) sourceTable(name string) (catalog.Table, error) {
	if catalog.IsPattern(name) {
		return catalog.Table{}, fmt.Errorf("%s is a pattern; name one table", name)
	}
	table, err := a.Config.table(name)
	if err != nil {
		return table, err
	}
	if err = job.NeedsStore(table, "a snapshot"); err != nil {
		var known []string
		for _, t := range a.Config.catalog.Named() {
			known = append(known, t.Name)
		}
		if len(known) > 0 && !slices.Contains(known, table.Name) {
			err = fmt.Errorf("%w, or %s", err, setting.Suggest(name, known))
		}
	}
	return table, err
}

func (a *App) cancelSnapshots(ctx context.Context, board *control.Board, table string) error {
	open, err := board.OpenSnapshots()
	open = slices.DeleteFunc(open, func(s control.Snapshot) bool { return s.Table != table })
	if err == nil && len(open) == 0 {
		fmt.Fprintf(a.Notes, "# table %s has no snapshot under way\n", table)
	}
	for i := 0; i < len(open) && err == nil; i++ {
		open[i].Cancelled = true
		if err = board.SetRequest(ctx, open[i].Task, open[i].Request); err == nil {
			err = a.printSnapshot(open[i])
		}
	}
	return err
}

// awaitSnapshot returns nil once every partition has the end notice of a task's snapshot.
func awaitSnapshot(ctx context.Context, board *control.Board, task control.Task, p *progress) error {
	defer p.clear()
	first, _ := board.Snapshot(task)
	const onward = "run this command again to follow it, or stop it with `tailrace snapshot %s --cancel`"
	for began := time.Now(); ; {
		s, _ := board.Snapshot(task)
		switch state := s.State(); {
		case state == control.Cancelled:
			return fmt.Errorf("the snapshot of %s was cancelled", task.Table)
		case state == control.Ended:
			return nil
		// An earlier failure may have been mended since.
		case state == control.Failing && !s.Scan.Time.Equal(first.Scan.Time):
			return fmt.Errorf("the snapshot of %s is held back: %s\nThe bridge keeps trying; "+onward, task.Table, printable(s.Scan.Error), task.Table)
		case state == control.Waiting && time.Since(began) > 10*time.Second:
			p.note(fmt.Sprintf("waiting for a bridge: one must be running with the store of table %s in its config, and have room for another snapshot; "+
				"a flow's table needs the flow too", task.Table))
		}
		p.show(task.Table + ": " + printable(status.SnapshotOf(s).String()))
		if err := retry.Sleep(ctx, watchEvery); errors.Is(err, context.Canceled) {
			return fmt.Errorf("interrupted; the snapshot goes on in the bridge: "+onward, task.Table)
		} else if err != nil {
			return err
		}
	}
}

func (a *App) printSnapshot(s control.Snapshot) error {
	if a.JSON {
		return jsonLines(a.Out).Encode(status.SnapshotOf(s))
	}
	_, err := fmt.Fprintf(a.Out, "%s: %s\n", s.Table, printable(status.SnapshotOf(s).String()))
	return err
}
