package consumers

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/ledger"
	"github.com/tailrace/tailrace/internal/retry"
)

// callTimeout bounds a call of the Handler, well within the minute that a rebalance waits for this worker.
const callTimeout = 30 * time.Second

// A session is a task's membership of one generation's consumer group.
type session struct {
	*task
	plan      control.Plan
	client    *kgo.Client
	dead      control.Letters
	began     time.Time
	checked   time.Time // the topic, last
	handler   Handler
	ledger    ledger.Ledger // nil but in a processor
	restoring atomic.Bool
	lookout   lookout
	share     share
	ownFetch  bool  // the config sets the size of a fetch
	retried   int64 // the last request to retry dead letters that is known to be done

	// mu is held for each step, so partitions come and go only between them.
	mu        sync.Mutex
	decoder   decoder
	desk      *desk // while anything is pending
	owned     map[int32]*owned
	fetched   []*kgo.Record // and not yet decoded
	pending   []item        // decoded, and not yet applied
	limit     int           // the most to apply at once; it shrinks in search of a rejected message
	settled   bool          // it has been given partitions
	broken    error         // from a rebalance; it ends the session
	committed time.Time

	// Only with a Ledger.
	member              string    // under which its partitions were restored
	marked, askedOthers time.Time // when it was last given marks, and the others' retries were last looked at
}

// An item is a message, or a record that could not be made one.
type item struct {
	Message
	value []byte
	err   error
}

func runSession(ctx context.Context, t *task, plan control.Plan) error {
	s := &session{
		task: t, plan: plan, dead: t.sink.board.Letters(t.Task, t.sink.Kafka),
		decoder: newDecoder(t.Table, plan.Since, time.Time{}), owned: map[int32]*owned{}, limit: t.sink.MaxBatch,
		committed: time.Now(), checked: time.Now(), began: time.Now(), handler: t.sink.handler, share: share{shared: &t.sink.shared},
	}
	var err error
	if opener, ok := s.handler.(opener); ok {
		opening, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		if s.handler, s.ledger, err = opener.OpenLedger(opening, t.lease(plan)); err != nil {
			return err
		}
		defer s.ledger.Close()
	}
	s.decoder.raw = t.raw()
	absence := 15 * time.Second // after which a dead worker's partitions move
	if t.sink.InstanceID != "" {
		absence = 45 * time.Second
	}
	defaults := []kgo.Opt{kgo.FetchMaxBytes(leastFetch), kgo.MaxConcurrentFetches(2), kgo.SessionTimeout(absence)}
	options := slices.Concat(defaults, t.sink.Kafka, exactFetching(), []kgo.Opt{
		kgo.ConsumerGroup(t.Group(plan.Generation)), kgo.ConsumeTopics(t.topic), kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(s.lookout.onAssigned), kgo.AdjustFetchOffsetsFn(s.assigned), kgo.OnPartitionsRevoked(s.revoked), kgo.OnPartitionsLost(s.lost),
	})
	if t.sink.InstanceID != "" {
		options = append(options, kgo.InstanceID(t.sink.InstanceID))
	}
	s.mu.Lock() // The callbacks may come before NewClient returns.
	s.client, err = kgo.NewClient(options...)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	defer s.close(ctx)
	s.ownFetch = s.client.OptValue(kgo.FetchMaxBytes) != int32(leastFetch)
	return s.run(ctx)
}

// run returns nil when the generation is replaced, or ctx ends.
func (s *session) run(ctx context.Context) error {
	var pause backoff
	var retryAt time.Time
	var wasPaused bool // a new request to pause does not wait out a backoff
	for ctx.Err() == nil {
		desired, err := s.sink.board.Desired(s.Task)
		if err != nil || desired.Plan == nil || desired.Plan.Generation != s.plan.Generation {
			return err
		}
		if s.checkGeneration(s.plan) != nil {
			return retry.Sleep(ctx, 5*idlePause) // This table's turn usually comes before the next attempt.
		}
		if time.Now().Before(retryAt) && (!desired.Paused || wasPaused) {
			_ = retry.Sleep(ctx, min(idlePause, time.Until(retryAt))) // The loop checks ctx.
			continue
		}
		wasPaused = desired.Paused
		var trouble error
		if !desired.Paused {
			if err := s.poll(ctx); err != nil {
				return err
			}
			if trouble = s.watch(ctx); errors.Is(trouble, ErrTopicChanged) {
				return trouble
			}
			trouble = errors.Join(s.step(ctx, desired.RetryUntil), trouble)
		}
		// Also after a failure, so that what came before it is not applied again.
		switch trouble = errors.Join(trouble, s.commitIfDue(ctx, desired.Paused)); {
		case ctx.Err() != nil:
		case errors.Is(trouble, ErrMoved):
			return trouble
		case trouble != nil:
			s.fail(trouble)
			retryAt = time.Now().Add(pause.next())
		case desired.Paused:
			s.set(control.Paused, "")
			retryAt = time.Now().Add(idlePause)
		default:
			pause = backoff{}
			s.report(s.lookout.look(ctx, s))
		}
	}
	return nil
}

// watch notices what fetching is silent about: brokers that are away, and a changed topic.
func (s *session) watch(ctx context.Context) error {
	if time.Since(s.checked) < layoutEvery {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, layoutEvery)
	defer cancel()
	err := s.checkLayout(ctx, s.plan)
	if err == nil {
		s.checked = time.Now()
	}
	return err
}

// report says how a session that has not failed is doing. After a session that ended in failure, it waits for a sign that this one does better.
func (s *session) report(stranded error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch state, _ := s.status(); {
	case stranded != nil:
		s.set(control.Failing, stranded.Error())
	case s.restoring.Load() && s.unrestorable.Load() && state == control.Failing:
	case s.restoring.Load():
		s.set(control.Restoring, "")
	case s.broken == nil && (s.settled || state != control.Failing || time.Since(s.began) > layoutEvery):
		s.set(control.Running, "")
	}
}

// close commits what was applied, even though ctx may have ended, and leaves the group.
func (s *session) close(ctx context.Context) {
	s.mu.Lock()
	s.release(ctx, s.partitions(), true)
	s.mu.Unlock()
	s.share.setBusy(false)
	s.client.CloseAllowingRebalance()
}
