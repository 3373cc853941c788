package kafka

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// sendersPerLane lets one request be encoded while another is with the broker.
const sendersPerLane = 2

// A slice is the next records of one caller's run. Kafka takes all of it or none.
type slice struct {
	run     *run
	bodies  []byte
	records []span
	size    int
	full    bool // the run has more, so waiting for other callers gains nothing
	err     error
	done    chan<- *slice // has room for it
}

// A lane sends the slices of all callers to one broker, merging those of a partition into one batch.
// It keeps no order: no caller has two slices of a partition out at once.
type lane struct {
	publisher *Publisher
	broker    int32

	mu      sync.Mutex
	queue   []*slice
	senders int
}

func (l *lane) push(more []*slice) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, more...)
	if l.senders < sendersPerLane {
		l.senders++
		go l.drain()
	}
}

// withdraw drops a caller's slices that have not been sent.
func (l *lane) withdraw(done chan<- *slice) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = slices.DeleteFunc(l.queue, func(s *slice) bool { return s.done == done })
}

func (l *lane) drain() {
	for {
		if tuning := l.publisher.tuning; tuning.Linger > 0 && l.queuedUnder(tuning.BatchSize) {
			time.Sleep(tuning.Linger)
		}
		batches := l.take()
		if len(batches) == 0 {
			return
		}
		err := l.send(batches)
		for _, b := range batches {
			for _, s := range b.slices {
				s.err = cmp.Or(err, s.err)
				s.done <- s
			}
		}
	}
}

func (l *lane) queuedUnder(size int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.queue {
		if size -= s.size; s.full {
			return false
		}
	}
	return len(l.queue) > 0 && size > 0
}

type partitionKey struct {
	topic     string
	partition int32
}

// take removes what fits in one request. When there is nothing, the sender is counted out.
func (l *lane) take() map[partitionKey]*batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		l.senders--
		return nil
	}
	batches := map[partitionKey]*batch{}
	ids := map[string][16]byte{} // a request names a topic once, so it cannot serve both a deleted one and its successor
	total := 0
	l.queue = slices.DeleteFunc(l.queue, func(s *slice) bool {
		t := s.run.topic
		key := partitionKey{t.name, s.run.partition}
		b := batches[key]
		if id, ok := ids[t.name]; ok && id != t.layout.ID ||
			total > 0 && total+s.size > l.publisher.tuning.RequestSize ||
			b != nil && b.size+s.size > t.batchSize {
			return false
		}
		if b == nil {
			b = new(batch)
			batches[key], ids[t.name] = b, t.layout.ID
		}
		b.slices = append(b.slices, s)
		b.size += s.size
		total += s.size
		return true
	})
	return batches
}

// requestBuffers are what encoding one request needs.
type requestBuffers struct {
	batches []byte
	packed  bytes.Buffer
}

// send makes one request, and sets the error of each slice that the broker did not take.
func (l *lane) send(batches map[partitionKey]*batch) error {
	p := l.publisher
	buffers := p.buffers.Get().(*requestBuffers)
	defer p.buffers.Put(buffers)
	size := 0
	for _, b := range batches {
		size += batchHeader + b.size
	}
	encoded := slices.Grow(buffers.batches[:0], size)
	buffers.batches = encoded

	req := kmsg.NewPtrProduceRequest()
	req.Acks, req.TimeoutMillis = -1, int32(p.tuning.RequestTimeout.Milliseconds())
	places := map[string]int{}
	names := map[[16]byte]string{} // newer brokers answer by id alone
	now := time.Now()
	for key, b := range batches {
		place, ok := places[key.topic]
		if !ok {
			id := b.slices[0].run.topic.layout.ID
			place, places[key.topic], names[id] = len(req.Topics), len(req.Topics), key.topic
			req.Topics = append(req.Topics, kmsg.ProduceRequestTopic{Topic: key.topic, TopicID: id})
		}
		start := len(encoded)
		encoded = b.appendTo(encoded, now, p.compressor, &buffers.packed)
		req.Topics[place].Partitions = append(req.Topics[place].Partitions,
			kmsg.ProduceRequestTopicPartition{Partition: key.partition, Records: encoded[start:]})
		b.settle(errUnanswered)
	}

	resp, err := req.RequestWith(p.client.Context(), p.client.Broker(int(l.broker)))
	if err != nil {
		return fmt.Errorf("broker %d: %w", l.broker, err)
	}
	for _, t := range resp.Topics {
		name := cmp.Or(t.Topic, names[t.TopicID])
		for _, answer := range t.Partitions {
			if b := batches[partitionKey{name, answer.Partition}]; b != nil {
				b.settle(topicError(name, kerr.ErrorForCode(answer.ErrorCode), *cmp.Or(answer.ErrorMessage, new(""))))
			}
		}
	}
	return nil
}

var errUnanswered = errors.New("the broker's answer left out a partition")

func (b *batch) settle(err error) {
	for _, s := range b.slices {
		s.err = err
	}
}
