package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/singleflight"

	"github.com/tailrace/tailrace/internal/retry"
)

const (
	// topicMaxAge is how soon a Publisher notices a topic's new size limit, partitions or rights.
	topicMaxAge = time.Minute
	// topicLoadTimeout covers a new topic's way to all brokers.
	topicLoadTimeout = 15 * time.Second
)

// A Topic is a Publisher's view of a topic. Its partition count and limit never change.
type Topic struct {
	name      string
	layout    Layout
	leaders   atomic.Pointer[[]int32]
	maxBatch  int // what the broker takes, less the batch's header
	batchSize int // what a batch is filled to
	loaded    time.Time
}

// Partitions returns how many the topic has.
func (t *Topic) Partitions() int32 { return int32(len(t.layout.Leaders)) }

// ID differs once the topic has been deleted and made again.
func (t *Topic) ID() []byte { return t.layout.ID[:] }

// Room returns the largest value that a record with this key can have.
func (t *Topic) Room(key []byte) int { return t.maxBatch - recordFraming - bodyFraming - len(key) }

func (t *Topic) leader(partition int32) int32 { return (*t.leaders.Load())[partition] }

// topics creates and remembers a Publisher's topics.
type topics struct {
	client   *kgo.Client
	tuning   Tuning
	loads    singleflight.Group
	searches singleflight.Group

	mu       sync.Mutex
	known    map[string]*Topic
	refusals map[string]refusal
}

type refusal struct {
	err   error
	until time.Time
}

// remember makes a refusal to write known before the next try begins. Only writing shows
// it, and until then every try would publish the records of other topics again.
func (ts *topics) remember(refused *RefusedError) {
	if errors.Is(refused, kerr.MessageTooLarge) || errors.Is(refused, kerr.RecordListTooLarge) {
		return // Loading the topic's new limit mends that.
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.refusals[refused.Topic] = refusal{refused, time.Now().Add(topicMaxAge)}
}

func (ts *topics) ensure(ctx context.Context, spec TopicSpec) (*Topic, error) {
	ts.mu.Lock()
	t, refused := ts.known[spec.Name], ts.refusals[spec.Name]
	ts.mu.Unlock()
	if time.Now().Before(refused.until) {
		return nil, refused.err
	}
	if t != nil && time.Since(t.loaded) < topicMaxAge {
		return t, nil
	}
	return shared(ctx, &ts.loads, spec.Name, func() (*Topic, error) {
		ctx, cancel := context.WithTimeout(ts.client.Context(), topicLoadTimeout)
		defer cancel()
		for {
			t, err := ts.load(ctx, spec)
			if !errors.Is(err, kerr.UnknownTopicOrPartition) && !errors.Is(err, kerr.LeaderNotAvailable) || retry.Sleep(ctx, 50*time.Millisecond) != nil {
				return t, err
			}
		}
	})
}

// EnsureRoom creates a topic unless it exists, refuses a compacted one, and returns how many bytes a record's key, value and headers may have in it.
func EnsureRoom(ctx context.Context, client *kgo.Client, spec TopicSpec) (int, error) {
	ts := topics{client: client, tuning: DefaultTuning(), known: map[string]*Topic{}, refusals: map[string]refusal{}}
	t, err := ts.ensure(ctx, spec)
	if err != nil {
		return 0, err
	}
	return t.Room(nil), nil
}

func (ts *topics) load(ctx context.Context, spec TopicSpec) (*Topic, error) {
	layout, err := LayoutOf(ctx, ts.client, spec.Name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		if err = create(ctx, ts.client, spec, false); err == nil {
			layout, err = LayoutOf(ctx, ts.client, spec.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	settings, err := SettingsOf(ctx, ts.client, spec.Name)
	if err != nil {
		return nil, err
	}
	if err := settings.keepsEverything(spec.Name); err != nil {
		return nil, err
	}
	return ts.note(spec.Name, layout, settings), nil
}

func (ts *topics) note(name string, layout Layout, settings Settings) *Topic {
	const kafkaDefault = 1_048_588
	limit := int(min(settings.Int("max.message.bytes", kafkaDefault), settings.Int("segment.bytes", 1<<30), int64(ts.tuning.RequestSize)))
	// A topic that compresses for itself can make random bytes a little longer.
	limit -= limit/128 + batchHeader

	t := &Topic{name: name, layout: layout, maxBatch: limit, batchSize: min(limit, max(ts.tuning.BatchSize, 16<<10)), loaded: time.Now()}
	t.leaders.Store(&layout.Leaders)
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.known[name] = t
	return t
}

// findLeaders asks again where t's partitions are. It fails only if t's records can
// no longer be placed as they were; while the brokers are away, the old leaders stand.
func (ts *topics) findLeaders(ctx context.Context, t *Topic) error {
	layout, err := shared(ctx, &ts.searches, t.name, func() (Layout, error) {
		return LayoutOf(ts.client.Context(), ts.client, t.name)
	})
	switch {
	case err == nil && layout.Same(t.layout):
		t.leaders.Store(&layout.Leaders)
	case err == nil, errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("topic %s was deleted or given more partitions while in use", t.name)
	}
	return nil
}

func (ts *topics) forget(t *Topic) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.known[t.name] == t {
		delete(ts.known, t.name)
	}
}

// shared runs one call for all who want it at once, and lets each stop waiting by itself.
func shared[T *Topic | Layout](ctx context.Context, group *singleflight.Group, key string, call func() (T, error)) (result T, err error) {
	select {
	case r := <-group.DoChan(key, func() (any, error) { return call() }):
		return r.Val.(T), r.Err
	case <-ctx.Done():
		return result, ctx.Err()
	}
}
