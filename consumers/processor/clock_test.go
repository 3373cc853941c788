package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace/tailrace/consumers"
)

func TestTimersOutliveARestartAndFollowTheClock(t *testing.T) {
	f := newFixture(t)
	var clock atomic.Int64
	config := f.config()
	config.Now = func() time.Time { return time.Unix(clock.Load(), 0) }
	logic := Logic{
		Process: func(_ context.Context, s *State, messages []consumers.Message) error {
			for _, m := range messages {
				s.SetTimer(time.Unix(int64(len(m.Row)), 0), m.Row)
				s.CancelTimer(time.Unix(5, 0), []byte("never"))
				s.Emit(Output{Topic: "out", Key: m.Row, Value: []byte("-1")})
			}
			return nil
		},
		Timer: func(_ context.Context, s *State, key []byte) error {
			s.Emit(Output{Topic: "out", Key: key, Value: fmt.Append(nil, s.Now().Unix())})
			return nil
		},
	}
	stop := f.start(config, logic)
	f.write("a", "later", "never")
	f.want = map[string]int{"a": -1, "later": -1, "never": -1}
	f.awaitTotals()
	stop()
	config.Dir = ""
	f.start(config, logic)
	clock.Store(2)
	f.want["a"] = 2
	f.awaitTotals()
	clock.Store(9)
	f.want["later"] = 9
	f.awaitTotals()
}

func TestByCommitTimeATimerWaitsForTheBacklog(t *testing.T) {
	f := newFixture(t)
	// Commit times are in 1970, so by the clock the timer is due from the start.
	f.write(slices.Repeat([]string{"a"}, 40*partitions)...)
	config := f.config()
	config.ByCommitTime, config.MaxBatch = true, 1
	f.start(config, Logic{
		Process: func(_ context.Context, s *State, messages []consumers.Message) error {
			seen, err := s.Get([]byte("seen"))
			if seen == nil {
				s.SetTimer(time.Unix(1, 0), nil)
			}
			s.Put([]byte("seen"), append(slices.Clone(seen), make([]byte, len(messages))...))
			return err
		},
		Timer: func(_ context.Context, s *State, _ []byte) error {
			seen, err := s.Get([]byte("seen"))
			s.Emit(Output{Topic: "out", Key: fmt.Append(nil, s.Partition()), Value: fmt.Append(nil, len(seen))})
			return err
		},
	})
	f.want = map[string]int{"0": 40, "1": 40, "2": 40, "3": 40}
	f.awaitTotals()
}

func TestByCommitTimeATimerWaitsForABacklogThatCannotBeFetched(t *testing.T) {
	f := newFixture(t)
	f.write("a")
	var away atomic.Bool
	away.Store(true)
	id := f.kafka.TopicInfo(input).TopicID
	ofInput := func(topic kmsg.FetchRequestTopic) bool { return topic.Topic == input || topic.TopicID == id }
	f.kafka.ControlKey(int16(kmsg.Fetch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		f.kafka.KeepControl()
		if away.Load() && slices.ContainsFunc(req.(*kmsg.FetchRequest).Topics, ofInput) {
			return nil, errors.New("the leader is away"), true
		}
		return nil, nil, false
	})
	config := f.config()
	config.ByCommitTime = true
	f.start(config, Logic{
		Tick: func(_ context.Context, s *State) error {
			s.SetTimer(time.Unix(1, 0), nil)
			return nil
		},
		Process: func(_ context.Context, s *State, _ []consumers.Message) error {
			s.Put([]byte("seen"), []byte("1"))
			return nil
		},
		Timer: func(_ context.Context, s *State, _ []byte) error {
			seen, err := s.Get([]byte("seen"))
			assert.False(t, s.Partition() == 0 && seen == nil, "the timer overtook the change")
			s.Emit(Output{Topic: "out", Key: fmt.Append(nil, s.Partition()), Value: fmt.Append(nil, len(seen))})
			return err
		},
	})
	f.want = map[string]int{"1": 0, "2": 0, "3": 0}
	f.awaitTotals()
	away.Store(false)
	f.want["0"] = 1
	f.awaitTotals()
}

func TestATickComesBeforeTheFirstChangeAndWithoutAny(t *testing.T) {
	f := newFixture(t)
	f.write("a")
	var setting atomic.Int32
	setting.Store(1)
	f.start(f.config(), Logic{
		Tick: func(_ context.Context, s *State) error {
			value := fmt.Append(nil, setting.Load())
			s.Put([]byte("setting"), value)
			s.Emit(Output{Topic: "out", Key: []byte("tick"), Value: value})
			return nil
		},
		Process: func(_ context.Context, s *State, messages []consumers.Message) error {
			value, err := s.Get([]byte("setting"))
			s.Emit(Output{Topic: "out", Key: messages[0].Row, Value: value})
			return err
		},
	})
	f.want = map[string]int{"a": 1, "tick": 1}
	f.awaitTotals()
	setting.Store(2)
	f.want["tick"] = 2
	f.awaitTotals()
}
