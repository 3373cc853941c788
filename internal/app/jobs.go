package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/retry"
)

// pauseTimeout is longer than a worker may take over one batch.
const pauseTimeout = 45 * time.Second

// JobOptions choose tasks: those of a job, or of one of its tables.
type JobOptions struct {
	Job   string
	Table string
}

func (a *App) openBoard(ctx context.Context, create bool) (*control.Board, error) {
	brokers, err := a.Config.Kafka.Options()
	if err != nil {
		return nil, err
	}
	board, err := control.Open(ctx, brokers, a.Config.Control.Topic, create)
	if _, network := errors.AsType[net.Error](err); network {
		return nil, a.Config.Kafka.Unreachable(err)
	}
	return board, err
}

// eachTask opens the control topic, and takes the chosen tasks through each step in turn.
func (a *App) eachTask(ctx context.Context, options JobOptions, steps ...func(*control.Board, control.Task) error) error {
	board, err := a.openBoard(ctx, false)
	if err != nil {
		return err
	}
	defer board.Close()
	tasks, err := board.Tasks(options.Job, options.Table)
	if _, configured := a.Config.jobs[options.Job]; configured && err != nil {
		if _, ran := board.Began(options.Job); !ran {
			return fmt.Errorf("job %s has not run yet; start it with `tailrace run`", options.Job)
		}
	}
	for _, step := range steps {
		for i := 0; i < len(tasks) && err == nil; i++ {
			err = step(board, tasks[i])
		}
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
	tell := func(board *control.Board, t control.Task) error { return board.SetPaused(ctx, t, true) }
	waiting, cancel := context.WithTimeout(ctx, pauseTimeout)
	defer cancel()
	return a.eachTask(ctx, options, tell, func(board *control.Board, t control.Task) error {
		for s := board.Report(t); s.State != control.Paused; s = board.Report(t) {
			if retry.Sleep(waiting, 20*time.Millisecond) != nil {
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

// Rewind starts the chosen tasks again, from a snapshot, earliest, latest or a time.
func (a *App) Rewind(ctx context.Context, options JobOptions, to string) error {
	start, err := control.ParseStart(to, time.Now())
	if err != nil {
		return refusal{fmt.Errorf("--to: %w", err)}
	}
	if start, err = a.restart(options.Job, start); err != nil {
		return err
	}
	to = start.String()
	return a.eachTask(ctx, options, func(board *control.Board, t control.Task) error {
		if board.Regroups(t.Job) && (options.Table != "" || start.Snapshot) {
			return refusal{fmt.Errorf("job %s adds up its tables' changes, so it is rewound as a whole, without --table, to earliest, latest or a time", t.Job)}
		}
		if t.Job == control.Rows && !start.Snapshot {
			return refusal{errors.New("`rows` would publish old changes again, with no previous values; it starts again only from a snapshot, with `tailrace reload rows`")}
		}
		return board.Rewind(ctx, t, start)
	}, func(board *control.Board, t control.Task) error {
		if t.Table == control.Regrouped {
			return nil
		}
		desired, _ := board.Desired(t) // Rewind has reported any error.
		truncated, err := board.Truncated(ctx, *desired.Plan)
		if err != nil {
			return err
		}
		if truncated {
			return a.done(t, "rewound to the oldest change that Kafka has, which is later than "+to)
		}
		return a.done(t, "rewound to "+to)
	})
}

// An outcome is what a command did to a task.
type outcome struct {
	control.Task
	Result string `json:"result"`
}

func (a *App) done(t control.Task, result string) error {
	if a.outcomes != nil {
		*a.outcomes = append(*a.outcomes, outcome{t, result})
		return nil
	}
	if a.JSON {
		return jsonLines(a.Out).Encode(outcome{t, result})
	}
	_, err := fmt.Fprintf(a.Out, "%s, %s: %s\n", t.Job, t.Table, result)
	return err
}
