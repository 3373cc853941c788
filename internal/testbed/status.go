package testbed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// A task is what `status --json` says of one table of one job.
type task struct {
	Job, State string
	Lag        int64
	Unmeasured bool
	Snapshot   *struct{}
}

// Until it runs, a task may not have asked for its snapshot.
func (t task) begun() bool { return t.State == "running" && t.Snapshot == nil }

// No lag is not enough: a task has none before its snapshot is published either.
func (t task) applied() bool { return t.begun() && t.Lag == 0 && !t.Unmeasured }

// Begun is a condition for Await: that every job, or the one named, runs on each of its tables, and that their snapshots are published.
func (t *Tailrace) Begun(ctx context.Context, job ...string) error {
	return t.everyTask(ctx, job, task.begun)
}

// Applied is Begun, and that they have applied all that is published.
func (t *Tailrace) Applied(ctx context.Context, job ...string) error {
	// Twice, since a status takes the topics' ends first, and a snapshot or a first stage may publish more before it is asked.
	if err := t.everyTask(ctx, job, task.applied); err != nil {
		return err
	}
	return t.everyTask(ctx, job, task.applied)
}

func (t *Tailrace) everyTask(ctx context.Context, job []string, is func(task) bool) error {
	out, err := t.Output(ctx, append([]string{"status", "--json"}, job...)...)
	if err != nil {
		return err
	}
	err = errors.New("the status has no job")
	for line := range strings.Lines(out) {
		var each task
		if err := json.Unmarshal([]byte(line), &each); err != nil {
			return err
		}
		if each.Job == "" { // a source or a table
			continue
		}
		if !is(each) {
			return fmt.Errorf("the status has %s", line)
		}
		err = nil
	}
	return err
}
