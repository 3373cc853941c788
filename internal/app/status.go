package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/tailrace/tailrace/backup/archive"
	"github.com/tailrace/tailrace/consumers/rows"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/status"
	"github.com/tailrace/tailrace/replayer"
	"github.com/tailrace/tailrace/secondaryindex"
)

func (a *App) observer(s *services) *status.Observer {
	o := &status.Observer{Surroundings: s.Surroundings, Jobs: map[string]status.Job{}, Note: a.noteOn, Slow: status.NewRemarks(func(ctx context.Context, t control.Task) string {
		config, ours := a.Config.Backup[t.Job]
		if !ours {
			return ""
		}
		// A job can be running and have no lag, and yet restore nothing.
		_, standing := config.Standing(ctx, archive.Table{Store: s.Stores.Files(config.To), Job: t.Job, Name: t.Table})
		return standing
	}, 5*time.Second)}
	for name, u := range a.Config.jobs {
		j := status.Job{Service: u.service, Target: u.target, Reads: u.reads}
		if lines := a.Config.Flows[name].Lines; lines != nil {
			j.Log = lines.Topic
		}
		o.Jobs[name] = j
	}
	return o
}

// Status prints how each source, table and task keeps up, or the tasks of one job.
func (a *App) Status(ctx context.Context, job string) error {
	s, err := a.services(RunOptions{})
	if err != nil {
		return err
	}
	defer s.Close()
	view, err := a.observer(s).Look(ctx, job)
	if _, network := errors.AsType[net.Error](err); network {
		return a.Config.Kafka.Unreachable(err)
	} else if err != nil {
		return err
	}
	if job != "" {
		known := slices.Collect(maps.Keys(a.Config.jobs))
		if board, err := s.Board(ctx); err == nil { // There is none if no job has run.
			tasks, _ := board.Tasks("", "") // Look has reported any error.
			for _, t := range tasks {
				known = append(known, t.Job)
			}
		}
		if err := setting.OneOf("job", job, slices.Compact(slices.Sorted(slices.Values(known)))...); err != nil {
			return err
		}
		view = status.Overview{Tasks: slices.DeleteFunc(view.Tasks, func(t status.Task) bool { return t.Job != job })}
	}
	if len(view.Tasks) == 0 {
		fmt.Fprintln(a.Notes, "# no job has begun a table yet")
	}
	if a.JSON {
		return errors.Join(encodeEach(a, view.Sources), encodeEach(a, view.Tables), encodeEach(a, view.Tasks))
	}
	return a.printOverview(view)
}

func encodeEach[T any](a *App, all []T) error {
	for _, each := range all {
		if err := jsonLines(a.Out).Encode(each); err != nil {
			return err
		}
	}
	return nil
}

// noteOn says why a copy may be wrong although its job is well.
func (a *App) noteOn(board *control.Board, t control.Task) string {
	if desired, _ := board.Desired(t); desired.Reloading { // Tasks has reported any error.
		return fmt.Sprintf("a reload has yet to remove stale rows; if its command was interrupted, or they were too many to remove unasked, "+
			"run `tailrace reload %s --table %s`", t.Job, t.Table)
	}
	if t.Job == control.Rows {
		return rows.Unseeded(board, t.Table)
	}
	if _, isIndex := a.Config.Indexes[t.Job]; isIndex {
		return secondaryindex.Remark(board, t)
	}
	table, err := a.Config.catalog.Table(t.Table)
	if _, copies := a.Config.Replayer[t.Job]; copies && err == nil && !board.Seeded(t) {
		return replayer.Unseeded(t.Job, table)
	}
	return ""
}
