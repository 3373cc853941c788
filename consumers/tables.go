package consumers

import (
	"context"
	"slices"
	"time"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/retry"
)

const discoverEvery = 10 * time.Second

// add starts a task for each table that has none.
func (s *sink) add(ctx context.Context, tables []string, discovered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	began, ever := s.board.Began(s.Job)
	for _, table := range tables {
		if slices.ContainsFunc(s.tasks, func(t *task) bool { return t.Table == table }) {
			continue
		}
		t := &task{sink: s, Task: control.Task{Job: s.Job, Table: table}, topic: s.Topic(table), start: s.StartOf(table).start(), state: control.Starting}
		t.delays = s.delays.WithLabelValues(table)
		// A new table is found only after its first changes.
		if discovered && t.start.Latest && ever {
			t.start = control.Start{Time: began}
		} else if discovered && t.start.Latest && s.looked {
			t.start = control.Start{}
		}
		s.tasks = append(s.tasks, t)
		s.running.Go(func() { t.run(ctx) })
	}
	s.looked = discovered
}

func (s *sink) allTasks() []*task {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tasks
}

func (s *sink) discover(ctx context.Context) {
	for trouble := new(retry.Complaint); ctx.Err() == nil; {
		tables, err := s.Discover(ctx)
		trouble.Warn(ctx, s.Log, "cannot look for new tables; it is tried again", err)
		s.add(ctx, tables, true)
		_ = retry.Sleep(ctx, discoverEvery) // The loop checks ctx.
	}
}
