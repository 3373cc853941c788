package secondaryindex

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/secondaryindex/store"
)

// stepTimeout bounds one look at the state, with what that leads to.
const stepTimeout = 30 * time.Second

// A worker is one process's part in keeping an index. Each generation of the job makes a build of its own.
type worker struct {
	*Index
	board *control.Board
	log   *slog.Logger

	targets atomic.Pointer[targets]
	lost    atomic.Bool // the store has lost writes, and the state does not yet say so

	mu sync.Mutex // held while the state is tended
}

// targets are the builds that changes are written to.
type targets struct {
	own     *build
	earlier *view // the one that answers until own is complete, if any
}

func (x *Index) run(ctx context.Context) error {
	brokers, err := x.Job.Brokers.Options()
	if err != nil {
		return err
	}
	w := &worker{Index: x, log: x.Job.Log.With("job", x.Job.Name)}
	w.repeat(ctx, "the index cannot start yet", func(ctx context.Context) (done bool, err error) {
		if w.board == nil {
			if w.board, err = control.Open(ctx, brokers, x.Job.ControlTopic, true); err != nil {
				return false, err
			}
		}
		err = w.takeOver(ctx)
		return err == nil, err
	})
	if w.board == nil {
		return nil
	}
	defer w.board.Close()

	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return x.Job.Run(ctx, w) })
	parts.Go(func() error {
		w.repeat(ctx, "cannot tend the index's state", func(ctx context.Context) (bool, error) { return false, w.tend(ctx) })
		return nil
	})
	parts.Go(func() error {
		w.repeat(ctx, "cannot lead the index", func(ctx context.Context) (bool, error) {
			return false, w.board.Lead(ctx, "index."+x.Job.Name+"."+x.own.hash, w.lead)
		})
		return nil
	})
	return parts.Wait()
}

// repeat takes a step until it is done or ctx ends.
func (w *worker) repeat(ctx context.Context, trouble string, step func(context.Context) (done bool, err error)) {
	for failure := new(retry.Complaint); ; {
		done, err := step(ctx)
		failure.Warn(ctx, w.log, trouble, err)
		if done || retry.Sleep(ctx, stateEvery) != nil {
			return
		}
	}
}

// takeOver begins a build if the job's last was of another definition. A worker does so only as it starts, so two with different configs do not take turns.
func (w *worker) takeOver(ctx context.Context) error {
	if err := w.board.Sync(ctx); err != nil {
		return err
	}
	desired, err := w.board.Desired(w.task())
	if plan := desired.Plan; err != nil || plan != nil && plan.Topic == w.Job.Topic(w.own.table) && (plan.Destination == w.destination() || plan.Destination == "") {
		return err
	}
	if desired.Plan != nil && !strings.HasPrefix(desired.Plan.Destination, w.to+" ") {
		// The index was elsewhere meanwhile, so a build that is left here has missed changes.
		s, err := readState(ctx, w.store)
		if err == nil && s.active.Version != 0 {
			err = w.write(ctx, store.Write{Item: s.active, Remove: true})
		}
		if err != nil {
			return err
		}
	}
	return w.beginBuild(ctx, 0)
}

func (w *worker) beginBuild(ctx context.Context, after buildID) error {
	return w.board.Redirect(ctx, w.task(), w.Job.Topic(w.own.table), w.destination(), int64(after))
}

// plan returns the job's, if this worker has a part in it.
func (w *worker) plan() (*control.Plan, bool) {
	desired, err := w.board.Desired(w.task()) // The job reports any error.
	return desired.Plan, err == nil && desired.Plan != nil && desired.Plan.Destination == w.destination()
}

// write notes a loss, which the store tells of only once.
func (w *worker) write(ctx context.Context, writes ...store.Write) error {
	err := w.store.Write(ctx, writes)
	if errors.Is(err, store.ErrLost) {
		w.lost.Store(true)
	}
	return err
}

// tend sees to it that the generation has a build, and a snapshot to fill it, and finds the targets.
func (w *worker) tend(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	w.mu.Lock()
	defer w.mu.Unlock()
	plan, ours := w.plan()
	if !ours {
		return nil
	}
	if err := w.write(ctx); err != nil && !errors.Is(err, store.ErrLost) {
		return err
	}
	s, err := readState(ctx, w.store)
	if err != nil {
		return err
	}
	own := s.build(buildID(plan.Generation))
	if s.newest() != own.id || !bytes.Equal(own.stored, w.own.stored) || w.lost.Load() {
		if registered, err := w.register(ctx, *plan, s); !registered {
			return err
		}
	}

	t, serving := &targets{own: own}, s.serving()
	if serving != nil && serving != own {
		if d, err := w.definitionOf(serving); err == nil {
			t.earlier = &view{build: serving, definition: d}
		}
	}
	w.targets.Store(t)
	w.metrics.show(serving == own, t.earlier != nil)
	if own.complete() || own.version == own.id.firstVersion() {
		return nil
	}
	return w.board.RequestSince(ctx, w.task(), time.UnixMicro(own.version))
}

// register stores the definition of a plan's build, which is new or has lost writes. It may find that another plan is due.
func (w *worker) register(ctx context.Context, plan control.Plan, s *state) (registered bool, err error) {
	if err := w.board.Sync(ctx); err != nil {
		return false, err
	}
	own := s.build(buildID(plan.Generation))
	if latest, ours := w.plan(); !ours || latest.Generation != plan.Generation {
		return false, nil
	}
	// A worker for another table has another task, so this one's plan stands.
	var newest spec
	if w.targets.Load() != nil && s.newest() > own.id && json.Unmarshal(s.build(s.newest()).stored, &newest) == nil && newest.Table != w.own.Table {
		w.targets.Store(&targets{own: new(build)})
		return false, fmt.Errorf("another worker has made it an index of table %s; restart this one with that config", newest.Table)
	}
	// The control topic is not the one that the store has known, or two workers began at once.
	if own.id == 0 || s.newest() > own.id || own.version != 0 && !bytes.Equal(own.stored, w.own.stored) {
		return false, w.beginBuild(ctx, s.newest())
	}

	committed, err := control.Committed(ctx, w.board.Client(), w.task().Group(plan.Generation), plan.Topic)
	if err != nil {
		return false, err
	}
	last := w.targets.Load()
	lost := len(committed) > 0 || last != nil && last.own.id == own.id
	version := own.id.firstVersion()
	if lost || !plan.Snapshot { // Only a snapshot that is asked for from now on will do.
		version = max(version+1, own.version+1, time.Now().UnixMicro())
	}
	writes := []store.Write{{Item: store.Item{Key: own.id.stateKey(kindDefinition), Value: w.own.stored, Version: version}}}
	if w.lost.Load() {
		writes = append(writes, store.Write{Item: store.Item{Key: []byte(keyActive), Version: version - 1}, Remove: true})
		s.active = store.Item{}
	}
	if err := w.store.Create(ctx); err != nil {
		return false, err
	}
	if err := w.write(ctx, writes...); err != nil {
		return false, err
	}
	w.lost.Store(false)
	own.version, own.stored = version, w.own.stored
	if lost {
		w.metrics.losses.Inc()
		w.log.Warn(fmt.Sprintf("%s has lost the index, or some of it, so it is built again", w.store))
	} else {
		w.log.Info("the index is building", "in", w.store.String(), "build", own.id)
	}
	return true, nil
}

// targetsOf returns a generation's. With fresh, or if those at hand will not do, it reads the state first.
func (w *worker) targetsOf(ctx context.Context, generation int64, fresh bool) (*targets, error) {
	usable := func(t *targets) bool { return t != nil && t.own.id == buildID(generation) && !w.lost.Load() }
	if t := w.targets.Load(); !fresh && usable(t) {
		return t, nil
	}
	if err := w.board.Sync(ctx); err != nil {
		return nil, err
	}
	if err := w.tend(ctx); err != nil {
		return nil, err
	}
	if t := w.targets.Load(); usable(t) {
		return t, nil
	}
	return nil, errors.New("the index is starting another build")
}

// Destination implements job.Writer.
func (w *worker) Destination(string) string { return w.destination() }

// Prepare implements consumers.Preparer, so that `status` shows a store that cannot be used.
func (w *worker) Prepare(ctx context.Context, _ consumers.Lease) error { return w.tend(ctx) }
