package testbed

import (
	"context"
	"fmt"
	"slices"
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

// Begun is a condition for Await: that every job, or those named, run on each of their tables, and that their snapshots are published.
func (t *Tailrace) Begun(ctx context.Context, jobs ...string) error {
	return t.everyTask(ctx, jobs, task.begun)
}

// Applied is Begun, and that they have applied all that is published. Name `rows` too for a job that reads its images.
func (t *Tailrace) Applied(ctx context.Context, jobs ...string) error {
	// Each stage once more, since a status takes the topics' ends first, and a snapshot or a stage may publish more before it is asked.
	for range 1 + max(1, len(jobs)) {
		if err := t.everyTask(ctx, jobs, task.applied); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tailrace) everyTask(ctx context.Context, jobs []string, is func(task) bool) error {
	out, err := t.Output(ctx, "status", "--json")
	lines, err := JSONLines[task](out, err)
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, each := range lines {
		if each.Job == "" || jobs != nil && !slices.Contains(jobs, each.Job) { // Sources and tables have none.
			continue
		}
		if seen[each.Job] = true; !is(each) {
			return fmt.Errorf("job %s is not that far: %s", each.Job, out)
		}
	}
	if len(seen) < max(1, len(jobs)) {
		return fmt.Errorf("the status lacks a job: %s", out)
	}
	return nil
}
