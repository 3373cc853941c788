package penalty

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/proto/record"
)

// ErrLoading means that a View has yet to read its topic to the end.
var ErrLoading = errors.New("the penalties have not been read from Kafka yet")

// ViewConfig says what a View follows.
type ViewConfig struct {
	Brokers kafka.Config
	Topic   string
	Log     *slog.Logger
	// Now decides what has ended and can be forgotten. By default it is time.Now.
	Now func() time.Time
}

// A View is a live copy in memory of the topic's committed records. A missing topic is an empty one.
// It is safe for concurrent use.
type View struct {
	config ViewConfig
	client *kgo.Client
	stop   func()

	mu       sync.RWMutex
	subjects map[string]Standing
	topicID  [16]byte
	next     int64
	latest   int64 // the last record's time, in milliseconds
	loaded   bool
	err      error // why the topic is not being followed
	recent   recent
	moved    chan struct{} // closed when any of the above changes
}

// OpenView starts following the topic, until Close. It does not wait for Kafka; Sync does.
func OpenView(config ViewConfig) (*View, error) {
	client, err := config.Brokers.Connect()
	if err != nil {
		return nil, err
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	v := &View{config: config, client: client, subjects: map[string]Standing{}, moved: make(chan struct{})}
	v.stop = func() {
		cancel()
		following.Wait()
		client.Close()
	}
	following.Go(func() { v.run(ctx) })
	return v, nil
}

// Close stops following.
func (v *View) Close() { v.stop() }

// Standing returns what is known of a subject. The caller must not change it.
func (v *View) Standing(subject string) Standing {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.standing(subject)
}

func (v *View) standing(subject string) Standing {
	if s, known := v.subjects[subject]; known {
		return s
	}
	return Standing{Version: v.latest}
}

// Len returns how many subjects the View holds.
func (v *View) Len() int {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return len(v.subjects)
}

// Subjects returns those that have a penalty, which has not ended but may be void, in order.
func (v *View) Subjects() []string {
	var subjects []string
	now := v.config.Now()
	v.mu.RLock()
	for subject, s := range v.subjects {
		if slices.ContainsFunc(s.Penalties, func(p Penalty) bool { return p.Until.After(now) }) {
			subjects = append(subjects, subject)
		}
	}
	v.mu.RUnlock()
	slices.Sort(subjects)
	return subjects
}

// Progress is how far a View has got.
type Progress struct {
	TopicID [16]byte
	Offset  int64 // the first that is not applied
	Loaded  bool  // it has reached the topic's end at least once
	Err     error // nil if it is loaded and still follows the topic
}

// Progress returns how far the View has got.
func (v *View) Progress() Progress {
	p, _ := v.progress()
	return p
}

func (v *View) progress() (Progress, <-chan struct{}) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	p := Progress{v.topicID, v.next, v.loaded, v.err}
	if p.Err == nil && !p.Loaded {
		p.Err = ErrLoading
	}
	return p, v.moved
}

// Sync returns once the View has all that was committed before the call. That means waiting for the end
// of any transaction that has written to the topic, so do not call it from within one.
func (v *View) Sync(ctx context.Context) error {
	for {
		log, err := v.look(ctx)
		if err != nil {
			return err
		}
		// The topic may be made, or made anew, meanwhile.
		for again := time.After(time.Second); again != nil; {
			p, moved := v.progress()
			if p.Loaded && p.TopicID == log.ID && p.Offset >= log.End {
				return nil
			}
			if errors.Is(p.Err, record.ErrUnknown) {
				return p.Err
			}
			select {
			case <-moved:
			case <-again:
				again = nil
			case <-ctx.Done():
				return fmt.Errorf("read topic %s to its end: %w", log.Topic, errors.Join(ctx.Err(), p.Err))
			}
		}
	}
}

// look returns the zero Log for a missing topic.
func (v *View) look(ctx context.Context) (kafka.Log, error) {
	log, err := kafka.LogOf(ctx, v.client, v.config.Topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return kafka.Log{Topic: v.config.Topic}, nil
	}
	return log, err
}

func (v *View) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	close(v.moved)
	v.moved = make(chan struct{})
}

func (v *View) run(ctx context.Context) {
	for trouble := new(retry.Complaint); ctx.Err() == nil; {
		err := v.follow(ctx)
		if err != nil && ctx.Err() == nil {
			v.update(func() { v.err = err })
			trouble.Warn(ctx, v.config.Log, "penalties cannot be read from Kafka; trying again", err)
		}
		_ = retry.Sleep(ctx, 100*time.Millisecond) // The loop sees ctx end.
	}
}

func (v *View) follow(ctx context.Context) error {
	log, err := v.look(ctx)
	if err != nil {
		return err
	}
	v.update(func() {
		if log.ID != v.topicID || v.next < log.Start || v.next > log.End {
			if v.next > 0 {
				v.recent.reset()
			}
			v.subjects, v.topicID, v.next, v.loaded = map[string]Standing{}, log.ID, log.Start, false
		}
		if v.next >= log.Committed {
			v.loaded, v.err = true, nil
		}
	})
	if log.End == 0 && log.ID == [16]byte{} {
		return nil
	}
	follower, err := v.config.Brokers.Follow(ctx, log, v.next)
	if err != nil {
		return err
	}
	defer follower.Close()
	for trimmed := time.Now(); ; {
		records, err := follower.Poll(time.Second)
		if err == nil && follower.Next > v.next {
			v.update(func() { err = v.apply(records, follower.Next, log.Committed) })
		}
		if err != nil {
			return err
		}
		if time.Since(trimmed) > time.Minute {
			trimmed = time.Now()
			v.trim()
		}
	}
}

func (v *View) apply(records []*kgo.Record, next, goal int64) error {
	now := v.config.Now()
	for _, r := range records {
		e, err := Decode(r.Key, r.Value)
		switch {
		case errors.Is(err, record.ErrUnknown):
			v.next = r.Offset
			return fmt.Errorf("topic %s, offset %d: %w", r.Topic, r.Offset, err)
		case err != nil:
			// Stopping here would let one stray record keep every later ban and pardon from taking effect.
			v.config.Log.Error("a record among the penalties is ignored; find out what wrote it", "topic", r.Topic, "offset", r.Offset, "error", err)
		default:
			s := v.subjects[e.Subject].With(e).trimmed(now)
			v.latest = r.Timestamp.UnixMilli()
			s.Version = max(v.latest, s.Version+1)
			v.keep(e.Subject, s)
			v.recent.add(e.Subject)
		}
	}
	if v.next = next; next >= goal {
		v.loaded, v.err = true, nil
	}
	return nil
}

func (v *View) keep(subject string, s Standing) {
	if len(s.Penalties) == 0 && s.Pardoned.IsZero() {
		delete(v.subjects, subject)
	} else {
		v.subjects[subject] = s
	}
}

// trim forgets what has ended. Only the following goroutine writes, so it reads with no lock, and holds up no reader for long.
func (v *View) trim() {
	now := v.config.Now()
	for _, subject := range slices.Collect(maps.Keys(v.subjects)) {
		s := v.subjects[subject].trimmed(now)
		v.mu.Lock()
		v.keep(subject, s)
		v.mu.Unlock()
	}
}
