package hbase

import (
	"sync"

	"github.com/tailrace/tailrace/internal/kafka"
)

// keptPublishers is how many are kept before idle ones are closed.
const keptPublishers = 16

// publishers lends one Publisher to all peers that are tuned alike.
type publishers struct {
	config kafka.Config

	mu       sync.Mutex
	byTuning map[kafka.Tuning]*lent
}

type lent struct {
	*kafka.Publisher
	users int
}

func (ps *publishers) take(tuning kafka.Tuning) (publisher *kafka.Publisher, giveBack func(), err error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byTuning[tuning]
	if p == nil {
		if publisher, err = kafka.NewPublisher(ps.config, tuning); err != nil {
			return nil, nil, err
		}
		for key, old := range ps.byTuning {
			if len(ps.byTuning) >= keptPublishers && old.users == 0 {
				delete(ps.byTuning, key)
				go old.Close()
			}
		}
		if ps.byTuning == nil {
			ps.byTuning = map[kafka.Tuning]*lent{}
		}
		p = &lent{Publisher: publisher}
		ps.byTuning[tuning] = p
	}
	p.users++
	return p.Publisher, func() {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		p.users--
	}, nil
}

func (ps *publishers) close() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.byTuning {
		p.Close()
	}
	clear(ps.byTuning)
}
