package hbase

import (
	"context"
	"sync"
	"time"

	"github.com/tailrace/tailrace/internal/kafka"
)

const (
	// streamCount is two so that a broker has one stream's request to work on while it answers the other's.
	streamCount = 2
	// waveSize is how much a stream encodes before it publishes. Larger waves fall out of the CPU's caches.
	waveSize = 512 << 10
)

// A stream publishes the records of some partitions, a wave at a time. The next wave
// is filled while one is with Kafka, but is sent only if that one succeeded.
type stream struct {
	publisher *kafka.Publisher
	spare     *sync.Pool

	filling *kafka.Wave       // nil while there is nothing to send
	tallies map[*route]*tally // of what is in it
	sent    chan error        // the outcome of the wave that is with Kafka, if one is
}

func (s *stream) add(ctx context.Context, to *route, partition int32, key, value []byte) error {
	if s.filling != nil && s.filling.Size()+len(value) > waveSize {
		if err := s.send(ctx); err != nil {
			return err
		}
	}
	if s.filling == nil {
		s.filling, s.tallies = s.spare.Get().(*kafka.Wave), map[*route]*tally{}
	}
	s.filling.Add(to.topic, partition, key, value)
	s.tally(to).bytes += len(value)
	return nil
}

// tally returns a table's counts in the wave that the last record went to.
func (s *stream) tally(to *route) *tally {
	t := s.tallies[to]
	if t == nil {
		t = new(tally)
		s.tallies[to] = t
	}
	return t
}

// send hands the filled wave to Kafka, once the one before it is acknowledged.
func (s *stream) send(ctx context.Context) error {
	if s.filling == nil {
		return nil
	}
	if err := s.wait(); err != nil {
		return err
	}
	w, tallies, sent := s.filling, s.tallies, make(chan error, 1)
	s.filling, s.tallies, s.sent = nil, nil, sent
	go func() {
		if err := s.publisher.Publish(ctx, w); err != nil {
			for to := range tallies {
				to.metrics.failures.Inc()
			}
			sent <- kafkaStatus(err)
			return
		}
		for to, t := range tallies {
			to.metrics.published(*t, time.Now())
		}
		if w.Size() <= 2*waveSize { // One that a huge record has stretched is not worth keeping.
			w.Reset()
			s.spare.Put(w)
		}
		sent <- nil
	}()
	return nil
}

func (s *stream) wait() error {
	if s.sent == nil {
		return nil
	}
	defer func() { s.sent = nil }()
	return <-s.sent
}
