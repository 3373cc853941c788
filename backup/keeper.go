package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace/tailrace/backup/archive"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
)

// lastSeal bounds how long a keeper holds up a stop.
const lastSeal = 3 * time.Second

// standForKeeper has one worker keep the job's manifests. That only saves work: a second keeper could do no harm.
func (j *Job) standForKeeper(ctx context.Context) {
	for trouble := new(retry.Complaint); ; {
		board, err := j.Board(ctx) // It fails until the sink has made the control topic, and the sink reports why.
		if err == nil {
			err = board.Lead(ctx, "backup."+j.Name, func(ctx context.Context) error { return j.keepAll(ctx, board) })
			trouble.Warn(ctx, j.Log.With("job", j.Name), "no longer keeping the backup's manifests; will stand again", err)
		}
		if retry.Sleep(ctx, 500*time.Millisecond) != nil {
			return
		}
	}
}

// keepAll keeps each of the job's tables, until ctx ends.
func (j *Job) keepAll(ctx context.Context, board *control.Board) error {
	defer j.metrics.forget(j.Name)
	var running sync.WaitGroup
	defer running.Wait()
	kept, turn := map[string]bool{}, make(chan struct{}, 1)
	for {
		tasks, _ := board.Tasks(j.Name, "") // It fails while there are none.
		for _, task := range tasks {
			source, err := j.Tables.Table(task.Table)
			if err != nil || kept[task.Table] || !j.Config.Reads(task.Table) {
				continue
			}
			kept[task.Table] = true
			k := &keeper{Job: j, board: board, source: source}
			k.unlooked.Store(true)
			running.Go(func() {
				k.every(ctx, j.config.flush()/2, "seal", k.seal)
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSeal)
				defer cancel()
				_ = k.seal(ctx) // The next keeper does it otherwise.
			})
			running.Go(func() { k.every(ctx, j.config.flush()/2, "describe", k.describe) })
			running.Go(func() { k.every(ctx, j.config.flush()/2, "fold", (&folder{keeper: k, turn: turn}).step) })
		}
		if err := retry.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
}

// A keeper looks after one table's backup.
type keeper struct {
	*Job
	board  *control.Board
	source catalog.Table
	latest atomic.Pointer[state]
	seen   atomic.Pointer[sighting]
	// unlooked is set until the first attempt at a sighting has ended.
	unlooked atomic.Bool

	// Only seal uses these.
	samples  []sample
	searched time.Time // when it last listed every segment
}

// A state is a chain and a manifest of it, which nobody changes.
type state struct {
	chain archive.Chain
	*archive.Manifest
}

// A sample is where the topic ended just after some time.
type sample struct {
	time time.Time
	ends []int64
	// shipped is HBase's word on how far that was, if it gave any.
	shipped *time.Time
}

// published returns its time, or an earlier one if HBase was behind by more than settle. Zero is for a backlog of unknown age.
func (s sample) published(settle time.Duration) time.Time {
	switch {
	case s.shipped == nil || s.shipped.Add(settle).After(s.time):
		return s.time
	case s.shipped.IsZero():
		return time.Time{}
	default:
		return s.shipped.Add(settle)
	}
}

// every repeats a step until ctx ends.
func (k *keeper) every(ctx context.Context, pause time.Duration, name string, step func(context.Context) error) {
	failures := k.metrics.failures.WithLabelValues(k.Name, k.source.Name, name)
	log := k.Log.With("job", k.Name, "table", k.source.Name, "step", name)
	for trouble := new(retry.Complaint); ctx.Err() == nil; {
		wait := pause
		switch err := step(ctx); {
		case err == nil, ctx.Err() != nil:
		case errors.Is(err, errNotBegun), errors.Is(err, archive.ErrNoManifest):
			wait = min(pause, time.Second)
		default:
			failures.Inc()
			trouble.Warn(ctx, log, "a step of the backup failed, and will be tried again", err)
		}
		_ = retry.Sleep(ctx, wait) // The loop checks ctx.
	}
}

// seal adds the new segments to the manifest, and moves the last moment that can be restored.
func (k *keeper) seal(ctx context.Context) error {
	plan, err := k.plan(k.board, k.source.Name)
	if err != nil {
		return err
	}
	chain := k.table(k.source.Name).Chain(plan.Generation, plan.TopicID)
	if last := k.latest.Load(); last != nil && last.chain.ID != chain.ID {
		return k.leave(ctx, last.chain)
	}
	ends, sampling := k.sample(ctx, plan)
	if len(k.samples) > 0 && time.Since(k.samples[0].time) > 3*k.config.flush() && time.Since(k.searched) > 10*k.config.flush() {
		ends, k.searched = nil, time.Now()
	}
	m, trouble := k.record(ctx, chain, ends)
	if m == nil {
		return trouble
	}
	return errors.Join(sampling, trouble, k.askForBase(ctx, plan, m))
}

// leave seals a chain for the last time, once the job has been rewound.
func (k *keeper) leave(ctx context.Context, chain archive.Chain) error {
	_, err := k.record(ctx, chain, nil)
	k.samples = nil
	k.latest.Store(nil)
	return err
}

// record publishes the next manifest. It returns that with any trouble that did not prevent it.
func (k *keeper) record(ctx context.Context, chain archive.Chain, ends []int64) (*archive.Manifest, error) {
	var stranded error
	var reached int // how many samples the segments have caught up with
	unlooked, seen := k.unlooked.Load(), k.seen.Load()
	m, err := chain.Update(ctx, func(m *archive.Manifest) (err error) {
		if stranded, err = chain.Seal(ctx, m, ends); err != nil {
			return err
		}
		seen.noteIn(m)
		reached = k.complete(m, unlooked || m.Paused)
		return nil
	})
	if errors.Is(err, archive.ErrNoManifest) && k.latest.Load() != nil {
		return nil, fmt.Errorf("the manifests in %s are gone; put them back, or begin afresh with `tailrace reload %s --table %s`", k.store.URL(""), k.Name, k.source.Name)
	}
	if err != nil {
		return nil, err
	}
	k.samples = k.samples[reached:]
	k.latest.Store(&state{chain, m})
	k.report(chain, m)
	return m, errors.Join(stranded, chain.Tidy(ctx, m))
}

// sample notes where the topic ends now, if it is still the one that the job reads.
func (k *keeper) sample(ctx context.Context, plan control.Plan) ([]int64, error) {
	const most = 1000
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var shipped *time.Time
	if through, answered := k.shipped(ctx); answered {
		shipped = &through
	}
	now := time.Now()
	ends, err := kafka.EndOffsets(ctx, k.board.Client(), plan.Topic)
	if err == nil {
		err = plan.Check(ctx, k.board.Client())
	}
	if err != nil {
		return nil, err
	}
	k.samples = append(k.samples[:min(len(k.samples), most)], sample{now, ends, shipped})
	return ends, nil
}

func (k *keeper) complete(m *archive.Manifest, still bool) (reached int) {
	var published time.Time
	for ; reached < len(k.samples) && m.Reaches(k.samples[reached].ends); reached++ {
		published = k.samples[reached].published(k.config.settle())
	}
	if still {
		published = time.Time{}
	}
	if m.SQL && !unordered(k.source) {
		m.CompleteSQL(func(store string) bool {
			return k.source.MySQL == nil || k.source.Flow != nil || slices.Contains(k.source.MySQL.Stores, store)
		})
	} else {
		m.Complete(published, k.config.settle())
	}
	return reached
}

// unordered reports whether a table has a SQL table's rows, and no binlog to tell how far they have come.
func unordered(t catalog.Table) bool { return t.Flow != nil && !t.Flow.Ordered }

func (k *keeper) report(chain archive.Chain, m *archive.Manifest) {
	var from, until float64
	if joined := (archive.History{Ranges: chain.Ranges(m, m.Until)}).Joined(); joined != nil {
		last := joined[len(joined)-1]
		from, until = float64(last.From.UnixMilli())/1000, float64(last.Until.UnixMilli())/1000
	}
	k.metrics.from.WithLabelValues(k.Name, k.source.Name).Set(from)
	k.metrics.until.WithLabelValues(k.Name, k.source.Name).Set(until)
}

// askForBase has the table scanned if the job was rewound without a snapshot, or a SQL table's base no longer leads to the present.
// After a bulk load that is left to the operator, who knows whether more will follow.
func (k *keeper) askForBase(ctx context.Context, plan control.Plan, m *archive.Manifest) error {
	sound := func(b *archive.Base) bool { return m.BreakOf(b, time.Time{}) == nil }
	switch {
	case !k.Config.StartOf(k.source).Snapshot, slices.ContainsFunc(m.Bases, sound):
		return nil
	case len(m.Bases) == 0 && !plan.Snapshot:
		return k.Refresh(ctx, k.source.Name, m.Began)
	case m.SQL && len(m.Breaks) > 0:
		return k.Refresh(ctx, k.source.Name, m.Breaks[len(m.Breaks)-1].Seen)
	}
	return nil
}
