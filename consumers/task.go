package consumers

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
)

// idlePause is how often a task that has nothing to do looks again.
const idlePause = 100 * time.Millisecond

// A task is a worker's part in one table. It lives as long as the worker, through any number of sessions.
type task struct {
	control.Task
	sink  *sink
	topic string
	start control.Start

	applied, failures, letters, lastCommit atomic.Int64
	longest                                atomic.Int64 // delay since the last heartbeat
	delays                                 prometheus.Observer
	// unrestorable keeps a table failing through the long restores that end at a stranded transaction.
	unrestorable atomic.Bool

	mu    sync.Mutex
	state control.State
	cause string
}

func (t *task) run(ctx context.Context) {
	var pause backoff
	for ctx.Err() == nil {
		applied := t.applied.Load()
		err := t.attempt(ctx)
		if t.applied.Load() > applied {
			pause = backoff{}
		}
		if err != nil && ctx.Err() == nil {
			t.fail(err)
			_ = pause.wait(ctx) // The loop checks ctx.
		}
	}
}

// attempt runs the task's current generation until that is replaced, or something fails.
func (t *task) attempt(ctx context.Context) error {
	desired, err := t.plan(ctx)
	if err != nil {
		return err
	}
	if desired.Paused {
		t.set(control.Paused, "")
		return retry.Sleep(ctx, idlePause)
	}
	plan := *desired.Plan
	if err := t.checkGeneration(plan); err != nil {
		return err
	}
	if plan.Topic != t.topic {
		// A worker with a new config must not quietly read its new topic from the old one's offsets.
		return fmt.Errorf("the job has read this table from topic %s, and is now given %s; correct the topic, or give the job a new name", plan.Topic, t.topic)
	}
	if to := t.sink.Destination(t.Table); plan.Destination == "" && to != "" {
		plan.Destination = to
		return t.sink.board.SetPlan(ctx, t.Task, plan)
	} else if plan.Destination != to && to != "" {
		return fmt.Errorf("the job has written this table to %s, and is now to write it to %s, which lacks what came before; "+
			"correct the config, or start it again with `tailrace reload %s --table %s`", plan.Destination, to, t.Job, t.Table)
	}
	if err := t.sink.board.RequestPlanned(ctx, t.Task, plan); err != nil {
		return err
	}
	if plan.Offsets == nil {
		return t.awaitTopic(ctx, plan)
	}
	if err := t.checkLayout(ctx, plan); err != nil {
		return err
	}
	if preparer, ok := t.sink.handler.(Preparer); ok {
		preparing, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if err := preparer.Prepare(preparing, t.lease(plan)); err != nil {
			return err
		}
	}
	return runSession(ctx, t, plan)
}

func (t *task) lease(plan control.Plan) Lease {
	return Lease{Table: t.Table, Generation: plan.Generation, Topic: t.topic, TopicID: slices.Clone(plan.TopicID), Partitions: int32(len(plan.Offsets))}
}

// raw reports whether another program writes the table. A processor's second stage reads what the first has written.
func (t *task) raw() bool { return t.sink.Raw && t.Table != control.Regrouped }

// plan returns what is wanted of the task, and writes its first plan if it is new.
func (t *task) plan(ctx context.Context) (control.Desired, error) {
	board := t.sink.board
	if desired, err := board.Desired(t.Task); err != nil || desired.Plan != nil {
		return desired, err
	}
	// Offsets first: of two workers that both find no plan, each then has offsets from before the other began.
	plan, err := control.NewPlan(ctx, board.Client(), t.topic, t.start)
	if plan.Destination = t.sink.Destination(t.Table); err == nil {
		err = board.Sync(ctx)
	}
	plan.Generation = board.FirstGeneration(t.Job)
	if desired, _ := board.Desired(t.Task); err == nil && desired.Plan == nil {
		err = board.SetPlan(ctx, t.Task, plan)
	}
	if err != nil {
		return control.Desired{}, err
	}
	if truncated, _ := board.Truncated(ctx, plan); truncated { // Reading will meet any error again.
		t.sink.Log.Warn("Kafka no longer has the topic from as early as the job's start; it begins with the oldest change that is left", "table", t.Table)
	}
	return board.Desired(t.Task)
}

// awaitTopic completes a plan that was made before the table's first change. All that the topic will hold is new.
func (t *task) awaitTopic(ctx context.Context, plan control.Plan) error {
	layout, err := kafka.LayoutOf(ctx, t.sink.board.Client(), t.topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		t.set(control.Waiting, "")
		return retry.Sleep(ctx, 5*idlePause)
	}
	if err != nil {
		return err
	}
	plan.TopicID, plan.Offsets = layout.ID[:], make([]int64, len(layout.Leaders))
	return t.sink.board.SetPlan(ctx, t.Task, plan)
}

// checkGeneration stops a table whose job's second stage has been rewound without it, and so would discard its work.
func (t *task) checkGeneration(plan control.Plan) error {
	if plan.Generation < t.sink.board.FirstGeneration(t.Job) {
		return fmt.Errorf("the job is being rewound; if that was cut short, run `tailrace rewind %s` again", t.Job)
	}
	return nil
}

func (t *task) checkLayout(ctx context.Context, plan control.Plan) error {
	err := plan.Check(ctx, t.sink.board.Client())
	if errors.Is(err, ErrTopicChanged) {
		return fmt.Errorf("topic %s: %w; %s", t.topic, ErrTopicChanged, t.rewindAdvice())
	}
	return err
}

func (t *task) rewindAdvice() string {
	if t.sink.board.Regroups(t.Job) {
		return fmt.Sprintf("to start again from what Kafka has: tailrace rewind %s --to earliest", t.Job)
	}
	if t.Job == control.Rows {
		return fmt.Sprintf("to start again from a snapshot: tailrace reload %s --table %s", t.Job, t.Table)
	}
	return fmt.Sprintf("to start again from a snapshot: tailrace reload %s --table %s; "+
		"to go on from what Kafka has, and mend the rest yourself: tailrace rewind %[1]s --table %[2]s --to earliest", t.Job, t.Table)
}

// noteDelay notes that of a batch's oldest change. A snapshot's rows have none.
func (t *task) noteDelay(applied []item) {
	oldest := int64(math.MaxInt64)
	for i := range applied {
		if r := applied[i].Record; r.SnapshotId == "" && r.CommitTimeMicros > 0 {
			oldest = min(oldest, r.CommitTimeMicros)
		}
	}
	if oldest < math.MaxInt64 {
		delay := max(0, time.Since(time.UnixMicro(oldest)))
		t.delays.Observe(delay.Seconds())
		t.longest.Store(max(t.longest.Load(), int64(delay)))
	}
}

func (t *task) fail(err error) {
	t.failures.Add(1)
	t.set(control.Failing, control.Brief(err.Error()))
}

// set logs and reports a change of state.
func (t *task) set(state control.State, cause string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.state == state && t.cause == cause {
		return
	}
	t.state, t.cause = state, cause
	if state == control.Failing {
		t.sink.Log.Warn("the table is held back, and will be tried again", "table", t.Table, "error", cause)
	} else {
		t.sink.Log.Info("the table is "+string(state), "table", t.Table)
	}
	select {
	case t.sink.changed <- struct{}{}:
	default:
	}
}

func (t *task) status() (state control.State, cause string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state, t.cause
}
