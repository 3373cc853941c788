package control

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tailrace/tailrace/internal/setting"
)

const (
	// BeatEvery is how often a worker reports.
	BeatEvery = 2 * time.Second
	// A worker that has been silent for this long no longer counts. It allows for some clock skew.
	silentAfter = 15 * time.Second
	// After this long, another worker removes its heartbeat.
	forgottenAfter = time.Hour
)

var jobName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckJobName refuses a name that cannot be part of a group's, a topic's or a snapshot's.
func CheckJobName(job string) error {
	if !jobName.MatchString(job) {
		return fmt.Errorf("%q cannot name a job; use up to 64 letters, digits, hyphens and underscores", job)
	}
	return nil
}

// Desired is what the operator wants of a task.
type Desired struct {
	Plan       *Plan // nil until a worker has first seen the task
	Paused     bool
	RetryUntil int64
	Reloading  bool      // its stale rows have yet to be removed
	Gap        time.Time // when it was last found to lack something, if ever
}

func (t Task) key(kind string) key { return key{Kind: kind, Job: t.Job, Table: t.Table} }

// Desired returns what is wanted of a task. It fails if the topic has a record that this version cannot read.
func (b *Board) Desired(t Task) (Desired, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	d := Desired{
		Plan: b.values[t.key(kindPlan)].Plan, Paused: b.values[t.key(kindPause)].Pause,
		Reloading: b.values[t.key(kindReload)].Reload, Gap: b.values[t.key(kindGap)].Gap,
	}
	if retry := b.values[t.key(kindRetry)].Retry; retry != nil {
		d.RetryUntil = retry.Until
	}
	return d, b.err
}

// Began returns the time since which a job has followed any table, if it has.
func (b *Board) Began(job string) (began time.Time, ever bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for k, v := range b.values {
		if k.Job == job && v.Plan != nil && (!ever || v.Plan.Covers.Before(began)) {
			began, ever = v.Plan.Covers, true
		}
	}
	return began, ever
}

// SetPlan replaces a task's plan.
func (b *Board) SetPlan(ctx context.Context, t Task, plan Plan) error {
	return b.write(ctx, t.key(kindPlan), &value{Plan: &plan})
}

// Rewind starts a new generation of a task.
func (b *Board) Rewind(ctx context.Context, t Task, start Start) error {
	old, err := b.Desired(t)
	if err != nil {
		return err
	}
	if t.Table == Regrouped { // Its tables fill it again.
		start = Start{Latest: true}
	}
	plan, err := NewPlan(ctx, b.client, old.Plan.Topic, start)
	if err != nil {
		return err
	}
	// By the clock, so that two rewinds at once do not share a consumer group.
	last, _ := b.Snapshot(t)
	plan.Generation = max(b.lastGeneration(t.Job)+1, last.number()+1, time.Now().UnixMilli())
	if old.Plan.Covers.Before(plan.Covers) {
		plan.Covers = old.Plan.Covers
	}
	if plan.Rewinds = old.Plan.Rewinds + 1; !start.Snapshot && !start.Anew {
		plan.Destination = old.Plan.Destination
	}
	skips, err := b.skips(ctx, t, plan)
	if err == nil && (skips || start.Snapshot) { // Should the snapshot be cancelled, no earlier one will do.
		err = b.noteGap(ctx, t)
	}
	if err == nil {
		err = b.SetPlan(ctx, t, plan)
	}
	if err != nil {
		return err
	}
	return b.RequestPlanned(ctx, t, plan)
}

// SetReloading notes that a reload has begun, or is complete.
func (b *Board) SetReloading(ctx context.Context, t Task, reloading bool) error {
	if !reloading {
		return b.write(ctx, t.key(kindReload), nil)
	}
	return b.write(ctx, t.key(kindReload), &value{Reload: true})
}

// SetPaused pauses or resumes a task.
func (b *Board) SetPaused(ctx context.Context, t Task, paused bool) error {
	if !paused {
		return b.write(ctx, t.key(kindPause), nil)
	}
	return b.write(ctx, t.key(kindPause), &value{Pause: true})
}

// SetRetry asks for a task's dead letters below an offset to be handled again.
func (b *Board) SetRetry(ctx context.Context, t Task, until int64) error {
	return b.write(ctx, t.key(kindRetry), &value{Retry: &Retry{until}})
}

// Beat publishes a worker's heartbeat, and clears away those of the job's workers that died long ago.
func (b *Board) Beat(ctx context.Context, job, worker string, tables map[string]Progress) error {
	for other, beat := range b.heartbeats(job) {
		if time.Since(beat.Time) > forgottenAfter {
			if err := b.Leave(ctx, job, other); err != nil {
				return err
			}
		}
	}
	return b.write(ctx, key{Kind: kindWorker, Job: job, Worker: worker}, &value{Worker: &Heartbeat{time.Now().UTC(), tables}})
}

// Leave removes a worker's heartbeat.
func (b *Board) Leave(ctx context.Context, job, worker string) error {
	return b.write(ctx, key{Kind: kindWorker, Job: job, Worker: worker}, nil)
}

func (b *Board) heartbeats(job string) map[string]Heartbeat {
	b.mu.Lock()
	defer b.mu.Unlock()
	beats := map[string]Heartbeat{}
	for k, v := range b.values {
		if k.Kind == kindWorker && k.Job == job && v.Worker != nil {
			beats[k.Worker] = *v.Worker
		}
	}
	return beats
}

// Tasks returns the tasks that have ever run, in order: of one job, or of one of its tables, if those are named.
func (b *Board) Tasks(job, table string) ([]Task, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var tasks []Task
	var jobs, tables []string
	for k, v := range b.values {
		if k.Kind != kindPlan || v.Plan == nil {
			continue
		}
		jobs = append(jobs, k.Job)
		if job == "" || job == k.Job {
			tables = append(tables, k.Table)
			if table == "" || table == k.Table {
				tasks = append(tasks, Task{k.Job, k.Table})
			}
		}
	}
	// A job's second stage comes first, since it must be rewound first.
	rank := func(t Task) string { return strings.TrimPrefix(t.Table, Regrouped) }
	slices.SortFunc(tasks, func(a, b Task) int { return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(rank(a), rank(b))) })
	switch {
	case len(tasks) > 0, job == "":
		return tasks, b.err
	case len(tables) == 0:
		return nil, setting.OneOf("job", job, slices.Compact(slices.Sorted(slices.Values(jobs)))...)
	default:
		return nil, fmt.Errorf("job %s: %w", job, setting.OneOf("table", table, tables...))
	}
}
