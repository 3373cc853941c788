package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/retry"
)

// A Publisher writes waves with acks=all, and leaves no holes: whatever goes wrong,
// a record is in its partition only if the wave's earlier ones are before it.
//
// It rests on one rule: a caller's next records for a partition are sent only after
// Kafka has acknowledged the last. franz-go's own producer cannot promise that, since
// it reports a failure after later records are on their way. So franz-go supplies the
// connections, security, protocol and compression, and the Publisher the order.
// A request that is sent again may be written twice; readers drop such repeats.
//
// It is safe for concurrent use, and callers share requests.
type Publisher struct {
	client     *kgo.Client
	tuning     Tuning
	compressor kgo.Compressor
	topics     topics
	buffers    sync.Pool

	mu    sync.Mutex
	lanes map[int32]*lane
}

// NewPublisher returns a Publisher with connections of its own. It does not contact the brokers yet.
func NewPublisher(config Config, tuning Tuning) (*Publisher, error) {
	compressor, err := kgo.DefaultCompressor(tuning.Compression)
	if err != nil {
		return nil, err
	}
	config.ClientID = cmp.Or(tuning.ClientID, config.ClientID)
	client, err := config.Connect(kgo.RequiredAcks(kgo.AllISRAcks()))
	if err != nil {
		return nil, err
	}
	p := &Publisher{
		client: client, tuning: tuning, compressor: compressor, lanes: map[int32]*lane{},
		topics: topics{client: client, tuning: tuning, known: map[string]*Topic{}, refusals: map[string]refusal{}},
	}
	p.buffers.New = func() any { return new(requestBuffers) }
	return p, nil
}

// Close fails what is still being published, and drops the connections.
func (p *Publisher) Close() { p.client.Close() }

// Topic returns a topic to add records for, and creates it if it is missing.
func (p *Publisher) Topic(ctx context.Context, spec TopicSpec) (*Topic, error) {
	return p.topics.ensure(ctx, spec)
}

var errStalled = errors.New("the broker does not answer")

// Publish returns once Kafka has acknowledged all of w. After an error, each partition
// has some leading part of its records, and w must not be reused: it may still be read.
func (p *Publisher) Publish(ctx context.Context, w *Wave) error {
	// The timeout is on making no progress, so that a wave of many rounds still passes.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(p.tuning.DeliveryTimeout, func() { cancel(errStalled) })
	defer stalled.Stop()
	var pending []*run
	for _, r := range w.runs {
		if len(r.records) > 0 {
			pending = append(pending, &r)
		}
	}
	var trouble error // the latest reason for a retry
	for len(pending) > 0 {
		failed, err := p.round(ctx, w, pending)
		if err == nil && len(failed) == 0 {
			stalled.Reset(p.tuning.DeliveryTimeout)
		} else if err == nil {
			trouble = failed[0].err
			err = p.recover(ctx, failed)
		}
		if err != nil {
			// What was known of these topics may be the cause.
			for _, r := range pending {
				p.topics.forget(r.topic)
			}
			if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), errStalled) {
				return fmt.Errorf("no acknowledgement from Kafka for topic %s in %s: %w", pending[0].topic.name, p.tuning.DeliveryTimeout, cmp.Or(trouble, errStalled))
			}
			return err
		}
		pending = slices.DeleteFunc(pending, func(r *run) bool { return len(r.records) == 0 })
	}
	return nil
}

// round sends the next slice of each run, waits for every answer, and advances the runs that Kafka took.
func (p *Publisher) round(ctx context.Context, w *Wave, pending []*run) (failed []*slice, err error) {
	done := make(chan *slice, len(pending))
	byLeader := map[int32][]*slice{}
	for _, r := range pending {
		s := &slice{run: r, bodies: w.bodies, done: done}
		count := 0
		for ; count < len(r.records) && (count == 0 || s.size+r.records[count].size() <= r.topic.batchSize); count++ {
			s.size += r.records[count].size()
		}
		s.records, s.full = r.records[:count], count < len(r.records)
		if leader := r.topic.leader(r.partition); leader >= 0 {
			byLeader[leader] = append(byLeader[leader], s)
		} else {
			s.err = topicError(r.topic.name, kerr.LeaderNotAvailable, "")
			done <- s
		}
	}
	for leader, queued := range byLeader {
		p.lane(leader).push(queued)
	}
	for range pending {
		select {
		case s := <-done:
			if s.err != nil {
				failed = append(failed, s)
			} else {
				s.run.records = s.run.records[len(s.records):]
			}
		case <-ctx.Done():
			for leader := range byLeader {
				p.lane(leader).withdraw(done)
			}
			return nil, ctx.Err()
		}
	}
	return failed, nil
}

// recover gets ready to send failed slices again, or says why that is pointless.
func (p *Publisher) recover(ctx context.Context, failed []*slice) error {
	stale := map[*Topic]bool{}
	for _, s := range failed {
		if refusal, ok := errors.AsType[*RefusedError](s.err); ok {
			p.topics.remember(refusal)
			return s.err
		}
		if errors.Is(s.err, kgo.ErrClientClosed) {
			return s.err
		}
		stale[s.run.topic] = true
	}
	if err := retry.Sleep(ctx, p.tuning.RetryBackoff); err != nil {
		return err
	}
	for t := range stale {
		if err := p.topics.findLeaders(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (p *Publisher) lane(broker int32) *lane {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lanes[broker] == nil {
		p.lanes[broker] = &lane{publisher: p, broker: broker}
	}
	return p.lanes[broker]
}
