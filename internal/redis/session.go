package redis

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
)

// maxAbsence is how long a copy may go unkept and still be continued. Kafka drops tombstones in the end, by default after a day.
const maxAbsence = time.Hour

var (
	//go:embed claim.lua
	claimSource string
	//go:embed mirror.lua
	mirrorSource string

	claimScript, mirrorScript = goredis.NewScript(claimSource), goredis.NewScript(mirrorSource)
)

// errMoved means that Redis or the topic is not as the worker left it.
var errMoved = errors.New("the mirror has moved")

// A session is a worker's time with the lease.
type session struct {
	*worker
	stored  state
	claimed time.Time // by Redis's clock
	cursor  uint64    // of the search for earlier generations' keys
	swept   bool
}

// claim returns nil if another worker has the lease.
func (w *worker) claim(ctx context.Context, lease time.Duration) (*session, error) {
	reply, err := claimScript.Run(ctx, w.client, []string{w.stateKey()}, w.id, lease.Milliseconds()).StringSlice()
	if err != nil || len(reply) == 0 {
		return nil, w.client.Explain(err)
	}
	fields := map[string]string{}
	for pair := range slices.Chunk(reply, 2) {
		fields[pair[0]] = pair[1]
	}
	now, nowErr := strconv.ParseInt(fields["now"], 10, 64)
	stored, err := parseState(fields)
	if err := errors.Join(err, nowErr); err != nil {
		return nil, err
	}
	return &session{worker: w, stored: stored, claimed: time.UnixMilli(now)}, nil
}

func (s *session) run(ctx context.Context) error {
	log, err := s.awaitTopic(ctx)
	if err != nil {
		return err
	}
	if err := s.attach(ctx, log); err != nil {
		return err
	}
	follower, err := s.Brokers.Follow(ctx, log, s.stored.offset)
	if err != nil {
		return err
	}
	defer follower.Close()
	for named, wait := time.Now(), time.Duration(0); ; {
		records, err := follower.Poll(wait)
		if err == nil {
			err = s.apply(ctx, records, follower, log.Committed)
		}
		if wait = beat; err == nil && !s.swept {
			wait, err = time.Millisecond, s.sweep(ctx)
		}
		if err != nil {
			return err
		}
		if time.Since(named) >= beat {
			named = time.Now()
			if topic, err := s.Topic(ctx); err != nil {
				return err
			} else if topic != log.Topic {
				return errMoved
			}
		}
	}
}

// awaitTopic keeps readers off the copy while there is nothing that it could be a copy of.
func (s *session) awaitTopic(ctx context.Context) (kafka.Log, error) {
	for {
		topic, err := s.Topic(ctx)
		if err != nil {
			return kafka.Log{}, err
		}
		if topic != "" {
			if log, err := kafka.LogOf(ctx, s.kafka, topic); !errors.Is(err, kerr.UnknownTopicOrPartition) {
				return log, err
			}
		}
		next := s.stored
		next.ready = false
		if err := s.commit(ctx, next, false, new(Batch)); err != nil {
			return kafka.Log{}, err
		}
		if err := retry.Sleep(ctx, beat); err != nil {
			return kafka.Log{}, err
		}
	}
}

// attach decides whether the copy can go on from where it is, and starts a new generation if not.
func (s *session) attach(ctx context.Context, log kafka.Log) error {
	next, id, reason := s.stored, hex.EncodeToString(log.ID[:]), ""
	switch {
	case next.generation == "":
		reason = "it is empty"
	case next.topic != log.Topic || next.topicID != id:
		reason = "the topic is new"
	case next.offset < log.Start || next.offset > log.End || s.claimed.Sub(next.current) > maxAbsence:
		reason = "the topic may no longer have what it missed"
	case next.generation == s.last.generation && next.offset < s.last.offset:
		s.Log.Warn("Redis has lost its latest writes, as in a failover; repeating them", "from", next.offset, "to", s.last.offset)
		next.ready = false
	}
	if reason != "" {
		next = state{generation: rand.Text()[:10], topic: log.Topic, topicID: id, offset: log.Start}
	}
	if err := s.commit(ctx, next, reason != "", new(Batch)); err != nil {
		return err
	}
	if reason != "" {
		s.refills.Inc()
		s.Log.Info("filling Redis from Kafka, since "+reason, "topic", log.Topic)
	}
	return nil
}

// apply writes what a poll returned. With no records it renews the lease, and notices a flush.
// The copy is ready once it has reached goal.
func (s *session) apply(ctx context.Context, records []*kgo.Record, follower *kafka.Follower, goal int64) error {
	batch := &Batch{Prefix: s.prefixOf(s.stored.generation)}
	flush := func(offset int64) error {
		next := s.stored
		next.offset, next.ready = offset, next.ready || offset >= goal
		err := s.commit(ctx, next, offset >= follower.Committed, batch)
		s.lag.Set(float64(max(0, follower.Committed-s.stored.offset)))
		batch.words = batch.words[:0]
		return err
	}
	for _, r := range records {
		if batch.full() {
			if err := flush(r.Offset); err != nil {
				return err
			}
		}
		before := len(batch.words)
		if err := errors.Join(s.Translate(batch, r), batch.err); err != nil {
			batch.words = batch.words[:before]
			return errors.Join(fmt.Errorf("topic %s, offset %d: %w", r.Topic, r.Offset, err), flush(r.Offset))
		}
	}
	return flush(follower.Next)
}

// commit applies a batch and stores the next state, or returns errMoved. Current says that Kafka has nothing more.
func (s *session) commit(ctx context.Context, next state, current bool, batch *Batch) error {
	args := append([]any{
		s.id, lease.Milliseconds(), s.stored.generation, s.stored.offset,
		stateFormat, next.generation, next.topic, next.topicID, next.offset, next.ready, current,
	}, batch.words...)
	applied, err := mirrorScript.Run(ctx, s.client, []string{s.stateKey()}, args...).Bool()
	if err != nil {
		return s.client.Explain(err)
	}
	if !applied {
		return errMoved
	}
	s.stored, s.last = next, next
	return nil
}

// sweep removes some keys of earlier generations. It does so in a batch, so a stale worker removes nothing.
func (s *session) sweep(ctx context.Context) error {
	server, err := s.client.serverOf(ctx, s.stateKey())
	if err != nil {
		return s.client.Explain(err)
	}
	keys, cursor, err := server.Scan(ctx, s.cursor, s.root+"*:*", 1000).Result()
	if err != nil {
		return s.client.Explain(err)
	}
	s.cursor, s.swept = cursor, cursor == 0
	batch, prefix := new(Batch), s.prefixOf(s.stored.generation)
	for _, key := range keys {
		if !strings.HasPrefix(key, prefix) {
			batch.Add("UNLINK", key)
		}
	}
	return s.commit(ctx, s.stored, false, batch)
}
