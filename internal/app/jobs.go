package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
)

// pauseTimeout is longer than a worker may take over one batch.
const pauseTimeout = 45 * time.Second

// JobOptions choose tasks: those of a job, or of one of its tables.
type JobOptions struct {
	Job   string
	Table string
}

// eachTask opens the control topic, and calls do for each chosen task.
func (a *App) eachTask(ctx context.Context, options JobOptions, do func(*control.Board, control.Task) error) error {
	brokers, err := a.Config.Kafka.Options()
	if err != nil {
		return err
	}
	board, err := control.Open(ctx, brokers, a.Config.Control.Topic, false)
	if _, network := errors.AsType[net.Error](err); network {
		return a.Config.Kafka.Unreachable(err)
	}
	if err != nil {
		return err
	}
	defer board.Close()
	tasks, err := board.Tasks(options.Job, options.Table)
	for i := 0; i < len(tasks) && err == nil; i++ {
		err = do(board, tasks[i])
	}
	return err
}

// Status prints each task's state, rate, lag and error.
func (a *App) Status(ctx context.Context, options JobOptions) error {
	var all []control.Status
	err := a.eachTask(ctx, options, func(board *control.Board, t control.Task) error {
		s, err := board.Status(ctx, t)
		all = append(all, s)
		return err
	})
	if options.Job == "" && errors.Is(err, control.ErrNoJobs) {
		fmt.Fprintln(a.Notes, "#", err)
		return nil
	}
	if err != nil {
		return err
	}
	if a.JSON {
		for i := 0; i < len(all) && err == nil; i++ {
			err = a.encoder().Encode(all[i])
		}
		return err
	}
	table := tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JOB\tTABLE\tSTATE\tWORKERS\tCHANGES/S\tLAG")
	for _, s := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%.0f\t%d\n", s.Job, s.Table, s.State, s.Workers, s.Rate, s.Lag)
	}
	err = table.Flush()
	for _, s := range slices.DeleteFunc(all, func(s control.Status) bool { return s.Error == "" }) {
		fmt.Fprintf(a.Out, "\n%s, %s: %s\n", s.Job, s.Table, printable(s.Error))
	}
	return err
}

// printable keeps newlines and terminal codes in someone's text as text.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Pause returns once every worker has stopped applying the chosen tasks, and has committed.
func (a *App) Pause(ctx context.Context, options JobOptions) error {
	if err := a.eachTask(ctx, options, func(board *control.Board, t control.Task) error { return board.SetPaused(ctx, t, true) }); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, pauseTimeout)
	defer cancel()
	return a.eachTask(ctx, options, func(board *control.Board, t control.Task) error {
		for s := board.Report(t); s.State != control.Paused; s = board.Report(t) {
			if kafka.Sleep(waiting, 20*time.Millisecond) != nil {
				return fmt.Errorf("job %s, table %s is told to pause, but a worker is still %s; see `tailrace status`", t.Job, t.Table, s.State)
			}
		}
		return a.done(t, "paused")
	})
}

// Resume lets the chosen tasks go on.
func (a *App) Resume(ctx context.Context, options JobOptions) error {
	return a.eachTask(ctx, options, func(board *control.Board, t control.Task) error {
		if err := board.SetPaused(ctx, t, false); err != nil {
			return err
		}
		return a.done(t, "resumed")
	})
}

// Rewind starts the chosen tasks again, from earliest, latest or a time.
func (a *App) Rewind(ctx context.Context, options JobOptions, to string) (err error) {
	start := control.Start{Latest: to == "latest"}
	if to != "earliest" && to != "latest" {
		if start.Time, err = parseMoment(to, time.Now()); err != nil {
			return fmt.Errorf("--to: %w, or earliest, or latest", err)
		}
		if to = start.Time.Format(momentLayout); start.Time.After(time.Now()) {
			return fmt.Errorf("--to: %s is in the future, and the job would pass over every change until then; check the time and its zone", to)
		}
	}
	return a.eachTask(ctx, options, func(board *control.Board, t control.Task) error {
		if err := board.Rewind(ctx, t, start); err != nil {
			return err
		}
		return a.done(t, "rewound to "+to)
	})
}

func (a *App) done(t control.Task, result string) error {
	if a.JSON {
		return a.encoder().Encode(struct {
			control.Task
			Result string `json:"result"`
		}{t, result})
	}
	_, err := fmt.Fprintf(a.Out, "%s, %s: %s\n", t.Job, t.Table, result)
	return err
}
