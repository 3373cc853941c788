package mysql

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tailrace/tailrace/internal/mysql"
	"github.com/tailrace/tailrace/internal/retry"
)

// tasksAtOnce bounds the load on the server, and the bridge's memory. One more may look at a schema.
const tasksAtOnce = 2

// lockPause follows a wait for a lock that was in vain, and may have held the table's writers back.
const lockPause = time.Minute

// A task reads one table beside the stream: its rows for a snapshot, or else only its columns.
type task struct {
	snapshot *snapshotState
	cancel   context.CancelFunc
}

// A rest is a pause after a failure.
type rest struct {
	until   time.Time
	trouble retry.Complaint
}

// schedule starts whatever tasks are needed and have room.
func (s *stream) schedule(ctx context.Context) {
	if !s.listed {
		return
	}
	s.origin = origin{micros: now()}
	s.takeRequests()
	free := func(t *table, most int) bool {
		return t != nil && len(s.tasks) < most && s.tasks[t] == nil && time.Now().After(t.rest.until)
	}
	covered := map[mysql.Name]bool{}
	for _, n := range slices.SortedFunc(maps.Values(s.snapshots), func(a, b *snapshotState) int { return cmp.Compare(a.Since, b.Since) }) {
		if t := s.advance(n); free(t, tasksAtOnce) {
			s.launch(ctx, t, n)
		}
		for _, name := range n.Members {
			covered[name] = covered[name] || n.shared() && !n.Ended
		}
	}
	owed := 0
	for _, t := range s.byName {
		if t.live() && t.Owed != 0 {
			owed++
		}
		switch {
		case !t.live():
		case t.Owed != 0 && !covered[t.Name] && free(t, tasksAtOnce):
			s.launch(ctx, t, s.repay(t))
		case t.Change != nil && t.Owed == 0 && free(t, tasksAtOnce+1):
			s.launch(ctx, t, nil)
		}
	}
	s.metrics.owed.WithLabelValues(s.store).Set(float64(owed))
}

func (s *stream) launch(ctx context.Context, t *table, n *snapshotState) {
	taskCtx, cancel := context.WithCancel(ctx)
	s.tasks[t] = &task{n, cancel}
	scan := newScan(s, t, n)
	s.helpers.Go(func() {
		err := scan.run(taskCtx)
		_ = s.next(ctx, func() { // It fails only when the stream is ending.
			if taskCtx.Err() == nil {
				s.conclude(t, n, err)
			}
			cancel()
			t.window = nil
			delete(s.tasks, t)
			s.schedule(ctx)
		})
	})
}

// conclude takes a task's outcome.
func (s *stream) conclude(t *table, n *snapshotState, err error) {
	if n != nil {
		s.requests.setTrouble(n.key(), err)
	}
	if unreadable, ok := errors.AsType[*unreadableError](err); ok {
		s.setAside(t, unreadable)
	} else if err != nil {
		t.route.metrics.snapshotFailures.Inc()
		t.rest.until = time.Now().Add(retryPause)
		if mysql.Code(err) == gomysql.ER_LOCK_WAIT_TIMEOUT {
			t.rest.until = time.Now().Add(lockPause)
		}
		t.rest.trouble.Make(s.log.With("table", t.Name), slog.LevelWarn, "a table cannot be read now; it is tried again", err)
	}
}
