package flows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/retry"
)

const lookEvery = 100 * time.Millisecond

// relay serves the requests for snapshots of the flow's table, until ctx ends. One worker leads while there are any.
func (f *rowFlow) relay(ctx context.Context) {
	for trouble := new(retry.Complaint); retry.Sleep(ctx, 3*lookEvery) == nil; {
		board, err := f.job.Board(ctx)
		if err != nil { // The job makes the topic, and reports on Kafka.
			continue
		}
		if asked, relayed := f.requests(board); len(asked)+len(relayed) > 0 {
			err = board.Lead(ctx, "flows."+f.name, func(ctx context.Context) error { return f.lead(ctx, board) })
		}
		trouble.Warn(ctx, f.job.Log.With("job", f.name), "cannot serve the snapshots of the flow's table", err)
	}
}

// requests returns the open ones for the flow's table, and those that it has made of its sources for them.
func (f *rowFlow) requests(board *control.Board) (asked, relayed []control.Snapshot) {
	open, _ := board.OpenSnapshots() // The job reports a topic that it cannot read.
	for _, s := range open {
		if s.Table == f.name {
			asked = append(asked, s)
		} else if s.RelayedBy(f.name) {
			relayed = append(relayed, s)
		}
	}
	return asked, relayed
}

func (f *rowFlow) lead(ctx context.Context, board *control.Board) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for begun := map[string]bool{}; ; {
		asked, relayed := f.requests(board)
		if len(asked)+len(relayed) == 0 {
			return nil
		}
		for _, request := range asked {
			if !begun[request.ID] {
				begun[request.ID] = true
				serving.Go(func() { (&errand{flow: f, board: board, Snapshot: request}).run(ctx) })
			}
		}
		for _, s := range relayed {
			if s.Cancelled = !slices.ContainsFunc(asked, func(request control.Snapshot) bool {
				task, _ := request.Relay(s.Table, 0)
				return task == s.Task
			}); s.Cancelled {
				if err := board.SetRequest(ctx, s.Task, s.Request); err != nil {
					return err
				}
			}
		}
		if err := retry.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
}

// An errand is one request being served.
type errand struct {
	control.Snapshot
	flow     *rowFlow
	board    *control.Board
	reported time.Time
}

// run returns once the snapshot has ended, or is no longer wanted.
func (e *errand) run(ctx context.Context) {
	for e.Scan.ID = e.ID; ; {
		err := e.serve(ctx)
		if err == nil {
			e.Scan.Ended, e.Scan.Fraction, e.Scan.Error = true, 1, ""
			if err = e.board.SetScan(ctx, e.Task, e.Scan); err == nil {
				return
			}
			e.Scan.Ended = false
		}
		if errors.Is(err, control.ErrSnapshotClosed) || errors.Is(e.report(ctx, err), control.ErrSnapshotClosed) || retry.Sleep(ctx, 5*lookEvery) != nil {
			return
		}
	}
}

// errNotBegun is no trouble of the snapshot's. `status` shows what the flow waits for.
var errNotBegun = errors.New("the flow has yet to begin")

// report fails with control.ErrSnapshotClosed once it is no longer wanted.
func (e *errand) report(ctx context.Context, trouble error) error {
	if now, _ := e.board.Snapshot(e.Task); now.ID != e.ID || !now.Open() {
		return control.ErrSnapshotClosed
	}
	if time.Since(e.reported) < control.BeatEvery {
		return nil
	}
	if e.reported, e.Scan.Error = time.Now(), ""; trouble != nil && !errors.Is(trouble, errNotBegun) {
		e.Scan.Error = trouble.Error()
	}
	return e.board.SetScan(ctx, e.Task, e.Scan)
}

func (e *errand) serve(ctx context.Context) error {
	tables, err := e.flow.tables(ctx)
	switch {
	case err != nil:
		return err
	case len(tables) == 0:
		return errNotBegun
	case e.flow.Lines != nil:
		return e.framed(ctx, e.repeatLog)
	case e.flow.merges():
		return e.framed(ctx, func(ctx context.Context, _ *publisher) error { return e.passOn(ctx, tables) })
	default:
		return e.passOn(ctx, tables)
	}
}

// passOn returns once each source has been scanned, and the flow has published that.
func (e *errand) passOn(ctx context.Context, tables []catalog.Table) error {
	for applied := false; ; {
		scanned, err := e.askSources(ctx, tables)
		if err != nil || scanned && applied { // Had the flow been rewound meanwhile, they would have been asked again.
			return err
		}
		for i := 0; i < len(tables) && scanned && err == nil; i++ {
			// The next round meets any error of the report's.
			err = job.AwaitApplied(ctx, e.board, control.Task{Job: e.flow.name, Table: tables[i].Name}, func(int64) { _ = e.report(ctx, nil) })
		}
		applied = scanned
		if err := cmp.Or(err, e.report(ctx, nil), retry.Sleep(ctx, lookEvery)); err != nil {
			return err
		}
	}
}

// askSources reports whether all of them have ended.
func (e *errand) askSources(ctx context.Context, tables []catalog.Table) (ended bool, trouble error) {
	ended, e.Scan.Rows, e.Scan.Fraction = true, 0, 0
	for _, t := range tables {
		own := control.Task{Job: e.flow.name, Table: t.Name}
		desired, err := e.board.Desired(own)
		if err != nil || desired.Plan == nil {
			return false, cmp.Or(err, errNotBegun)
		}
		task, id := e.Relay(t.Name, desired.Plan.Generation)
		s, _ := e.board.Snapshot(task)
		switch {
		case s.ID != id:
			request := e.Request
			request.ID, request.Time = id, time.Now().UTC()
			ended, trouble = false, cmp.Or(trouble, e.board.SetRequest(ctx, task, request))
			continue
		case s.State() == control.Cancelled:
			e.Cancelled = true
			return false, cmp.Or(e.board.SetRequest(ctx, e.Task, e.Request), control.ErrSnapshotClosed)
		case s.State() == control.Failing:
			trouble = cmp.Or(trouble, fmt.Errorf("table %s: %s", t.Name, s.Scan.Error))
		}
		if upstream, images := e.board.Upstream(own); images { // Until `rows` is seeded, the rows come from its own snapshot.
			seeding, asked := e.board.Snapshot(upstream)
			ended = ended && asked && !seeding.Open()
		}
		ended, e.Scan.Rows, e.Scan.Fraction = ended && s.Scan.Ended, e.Scan.Rows+s.Scan.Rows, e.Scan.Fraction+s.Scan.Fraction/float64(len(tables))
	}
	return ended, trouble
}
