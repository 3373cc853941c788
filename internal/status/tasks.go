package status

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/proto/record"
)

// tasks returns those that have run, but for any that was paused and taken out of the config, and those that have yet to.
func (l *look) tasks(ctx context.Context, names []control.Task, tasks []Task, tables []Table) []Task {
	readings := make([]reading, len(names))
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for i, name := range names {
		asking.Go(func() error {
			readings[i] = l.task(ctx, name)
			return nil
		})
	}
	_ = asking.Wait() // Each reading has its own error.
	judgeAll(readings, tasks, tables)
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for _, r := range readings {
		r.Note = cmp.Or(r.remark(ctx), r.Note)
		j, known := l.Jobs[r.Job]
		if r.State != control.Paused || r.Workers > 0 || known && r.Table == control.Regrouped || j.reads(catalog.Table{Name: r.Table}) {
			tasks = append(tasks, r.Task)
		}
	}
	rank := func(t Task) string { return strings.TrimPrefix(t.Table, control.Regrouped) }
	slices.SortFunc(tasks, func(a, b Task) int { return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(rank(a), rank(b))) })
	return tasks
}

func (l *look) notBegun(begun []control.Task, tables []catalog.Table) []Task {
	tasks := []Task{}
	for name, j := range l.Jobs {
		candidates := tables
		if j.Log != "" {
			candidates = []catalog.Table{{Name: j.Log}}
		}
		for _, table := range candidates {
			if t := (control.Task{Job: name, Table: table.Name}); j.reads(table) && !slices.Contains(begun, t) {
				tasks = append(tasks, Task{Task: t, Service: j.Service, Log: j.Log != "", Target: j.Target, State: control.Stopped, Unmeasured: true,
					Freshness: Freshness{Pace: Unknown, Cause: "job " + name + " has not begun this table; start it with `tailrace run " + j.Service + "`"}})
			}
		}
	}
	return tasks
}

// A reading is a task before it is judged.
type reading struct {
	Task
	report control.Progress
	wait   wait
	remark func(context.Context) string
	err    error // of asking Kafka
}

// judgeAll judges each task after those that it reads from: `rows`, or a flow, whose table is as fresh as its worst task.
func judgeAll(readings []reading, notBegun []Task, tables []Table) {
	judged := make([]bool, len(readings))
	var judge func(i int) Freshness
	// worst is of a job's tasks, or of one of them. One that has not begun has no delay of its own, and is told apart.
	worst := func(job, table string) (all, unbegun Freshness) {
		for i := range readings {
			if r := &readings[i]; r.Job == job && cmp.Or(table, r.Table) == r.Table && judge(i).compare(all) > 0 {
				all = r.Freshness
			}
		}
		if i := slices.IndexFunc(notBegun, func(t Task) bool { return t.Job == job && cmp.Or(table, t.Table) == t.Table }); i >= 0 {
			unbegun = notBegun[i].Freshness
		}
		return all, unbegun
	}
	judge = func(i int) Freshness {
		r := &readings[i]
		if judged[i] {
			return r.Freshness
		}
		judged[i] = true
		var before, unbegun Freshness
		switch at := slices.IndexFunc(tables, func(t Table) bool { return t.Name == r.Table }); {
		case r.Images:
			before, unbegun = worst(control.Rows, r.Table)
		case at < 0 || r.Log:
		case tables[at].Flow:
			before, unbegun = worst(r.Table, "")
		default:
			before = tables[at].Freshness
		}
		if r.judge(r.report, r.wait, before); r.err != nil && !r.IsLate() {
			r.Freshness = unanswered(r.err)
		}
		if unbegun.Pace != "" && !r.IsLate() {
			r.Freshness = unbegun
		}
		return r.Freshness
	}
	for i := range readings {
		judge(i)
	}
	for i, t := range tables {
		if !t.Flow {
			continue
		}
		if all, unbegun := worst(t.Name, ""); all.IsLate() {
			tables[i].Freshness = all
		} else if unbegun.Pace != "" {
			tables[i].Freshness = unbegun
		}
	}
}

func (l *look) task(ctx context.Context, name control.Task) (r reading) {
	s, j := l.board.Report(name), l.Jobs[name.Job]
	r = reading{report: s.Progress, Task: Task{
		Task: name, Service: j.Service, Log: j.Log == name.Table, Target: j.Target, State: s.State, Workers: s.Workers, Rate: s.Rate, Error: s.Error, Snapshot: OpenSnapshot(l.board, name),
	}}
	_, r.Images = l.board.Upstream(name)
	r.Lag, r.wait, r.err = l.behind(ctx, name)
	r.Unmeasured = r.err != nil && r.Lag == 0
	reason, idle := awaitsRows(l.board, name)
	if idle && r.State == control.Running && r.Lag == 0 {
		r.State = control.Waiting
	}
	r.Note, r.remark = cmp.Or(reason, l.Note(l.board, name)), l.Slow.on(ctx, name)
	start, end, err := l.board.Letters(name, nil).Span(ctx)
	r.DeadLetters, r.err = start < end, cmp.Or(r.err, err)
	return r
}

func (l *look) behind(ctx context.Context, name control.Task) (lag int64, w wait, err error) {
	desired, err := l.board.Desired(name)
	if err != nil {
		return 0, w, err
	}
	topic := l.topics[desired.Plan.Topic]
	reached, err := l.board.Reached(ctx, name, len(topic.Ends))
	if err = cmp.Or(topic.Err, err); err != nil {
		return 0, w, err
	}
	for partition, offset := range reached {
		lag += max(0, topic.Ends[partition]-offset)
	}
	waiting, err := l.Brokers.Waiting(ctx, l.client, desired.Plan.Topic, reached, window, topic.Since)
	for _, kr := range waiting {
		committed := kr.Timestamp // of a transaction's marker, a snapshot's row, or what cannot be decoded
		if r, _ := record.Decode(kr.Value); !kr.Attrs.IsControl() && r.GetCommitTimeMicros() > 0 && r.SnapshotId == "" {
			committed = record.Time(r)
		}
		w.sincePublished = max(w.sincePublished, time.Since(kr.Timestamp))
		w.sinceCommit = max(w.sinceCommit, w.sincePublished, time.Since(committed))
	}
	return lag, w, err
}
