package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/testbed/fake"
)

func newPublisher(t *testing.T, k *fake.Kafka, tune func(*kafka.Tuning)) *kafka.Publisher {
	t.Helper()
	tuning := kafka.DefaultTuning()
	tuning.RetryBackoff = time.Millisecond
	if tune != nil {
		tune(&tuning)
	}
	p, err := kafka.NewPublisher(kafka.Config{Brokers: []setting.Address{setting.Address(k.ListenAddrs()[0])}}, tuning)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

// A small limit makes each wave many batches.
var spec = kafka.TopicSpec{Name: "t", Partitions: 3, Replication: -1, Config: map[string]string{"max.message.bytes": "600"}}

// publish sends a caller's records 0 to count-1 to every partition.
func publish(ctx context.Context, p *kafka.Publisher, caller, count int) error {
	topic, err := p.Topic(ctx, spec)
	if err != nil {
		return err
	}
	var w kafka.Wave
	for i := range count {
		for partition := range topic.Partitions() {
			w.Add(topic, partition, nil, fmt.Appendf(nil, "%d %d", caller, i))
		}
	}
	return p.Publish(ctx, &w)
}

// A lossyConn now and then dies instead of giving an answer, after the broker has acted.
type lossyConn struct {
	net.Conn
	lose func() bool
}

func (c lossyConn) Write(answer []byte) (int, error) {
	if c.lose() {
		return 0, errors.Join(errors.New("lost by the test"), c.Close())
	}
	return c.Conn.Write(answer)
}

type lossyListener struct {
	net.Listener
	lose func() bool
}

func (l lossyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return lossyConn{conn, l.lose}, err
}

func failAll(req *kmsg.ProduceRequest, code *kerr.Error) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ProduceResponse)
	for _, topic := range req.Topics {
		answer := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, p := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.ProduceResponseTopicPartition{Partition: p.Partition, ErrorCode: code.Code})
		}
		resp.Topics = append(resp.Topics, answer)
	}
	return resp
}

func TestNoFaultLeavesAHole(t *testing.T) {
	const callers, count = 4, 300
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var loseNext, calm atomic.Bool
			k := fake.StartKafka(t, kfake.ListenFn(func(network, address string) (net.Listener, error) {
				listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
				return lossyListener{listener, func() bool { return loseNext.Swap(false) && !calm.Load() }}, err
			}))
			random := rand.New(rand.NewPCG(seed, 0))
			k.ControlKey(kmsg.Produce.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
				k.KeepControl()
				req := r.(*kmsg.ProduceRequest)
				assert.EqualValues(t, -1, req.Acks)
				switch random.IntN(40) {
				case 0:
					return failAll(req, kerr.MessageTooLarge), nil, true
				case 1, 2:
					return failAll(req, kerr.NotEnoughReplicas), nil, true
				case 3:
					return req.ResponseKind(), nil, true // says nothing of any partition
				case 4:
					return nil, errors.New("cut"), true
				case 5, 6:
					loseNext.Store(true)
				case 7:
					go k.ShufflePartitionLeaders()
				}
				return nil, nil, false
			})

			ctx, p := fake.Context(t), newPublisher(t, k, nil)
			var running errgroup.Group
			for caller := range callers {
				running.Go(func() error {
					// Like HBase, start again after any failure. The first tries are cut short as well.
					for try := 1; ctx.Err() == nil; try++ {
						attempt, cancel := context.WithTimeout(ctx, time.Duration(try*try)*2*time.Millisecond)
						err := publish(attempt, p, caller, count)
						cancel()
						if err == nil {
							return nil
						}
					}
					return ctx.Err()
				})
			}
			require.NoError(t, running.Wait())
			calm.Store(true)

			var next [callers][3]int
			records := k.Records("t")
			for _, r := range records {
				var caller, i int
				_, err := fmt.Sscan(string(r.Value), &caller, &i)
				require.NoError(t, err)
				require.LessOrEqual(t, i, next[caller][r.Partition], "a hole at offset %d of partition %d", r.Offset, r.Partition)
				next[caller][r.Partition] = max(next[caller][r.Partition], i+1)
			}
			for caller := range callers {
				assert.Equal(t, [3]int{count, count, count}, next[caller])
			}
			assert.Greater(t, len(records), callers*3*count, "no fault made anything repeat")
		})
	}
}

func TestBrokersThatAnswerByNameWorkToo(t *testing.T) {
	k := fake.StartKafka(t, kfake.MaxVersions(kversion.V2_4_0()))
	require.NoError(t, publish(fake.Context(t), newPublisher(t, k, nil), 0, 100))
	assert.Len(t, k.Records("t"), 300)
}

func TestLingeringCallersShareARequest(t *testing.T) {
	k := fake.StartKafka(t, kfake.NumBrokers(1))
	var requests atomic.Int32
	k.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		requests.Add(1)
		return nil, nil, false
	})
	ctx, p := fake.Context(t), newPublisher(t, k, func(t *kafka.Tuning) { t.Linger = time.Second })
	var running errgroup.Group
	for caller := range 10 {
		running.Go(func() error { return publish(ctx, p, caller, 1) })
	}
	require.NoError(t, running.Wait())
	assert.Len(t, k.Records("t"), 30)
	assert.Less(t, requests.Load(), int32(5))
}

func TestFullBatchesDoNotLingerAndProgressIsNoTimeout(t *testing.T) {
	k := fake.StartKafka(t, kfake.NumBrokers(1))
	k.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		time.Sleep(20 * time.Millisecond)
		return nil, nil, false
	})
	// Over 150 rounds: longer than the timeout, and with a linger each, longer than the test may take.
	p := newPublisher(t, k, func(t *kafka.Tuning) { t.Linger, t.DeliveryTimeout = 500*time.Millisecond, 2500*time.Millisecond })
	assert.NoError(t, publish(fake.Context(t), p, 0, 4000))
}

func TestGivingUpNamesTheCause(t *testing.T) {
	k := fake.StartKafka(t)
	k.ControlKey(kmsg.Produce.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		return failAll(r.(*kmsg.ProduceRequest), kerr.NotEnoughReplicas), nil, true
	})
	err := publish(fake.Context(t), newPublisher(t, k, func(t *kafka.Tuning) { t.DeliveryTimeout = time.Second }), 0, 1)
	assert.ErrorIs(t, err, kerr.NotEnoughReplicas)
}

func TestADeletedTopicIsMadeAgainForTheNextTry(t *testing.T) {
	k := fake.StartKafka(t)
	ctx, p := fake.Context(t), newPublisher(t, k, nil)
	require.NoError(t, publish(ctx, p, 0, 5))
	_, err := k.Admin.DeleteTopic(ctx, "t")
	require.NoError(t, err)
	require.ErrorContains(t, publish(ctx, p, 0, 1), "was deleted")
	require.NoError(t, publish(ctx, p, 0, 1))
	assert.Len(t, k.Records("t"), 3)
}

func TestACompactedTopicIsRefused(t *testing.T) {
	k := fake.StartKafka(t)
	ctx := fake.Context(t)
	_, err := k.Admin.CreateTopic(ctx, 1, 1, map[string]*string{"cleanup.policy": new("compact")}, "t")
	require.NoError(t, err)
	var refused *kafka.RefusedError
	require.ErrorAs(t, publish(ctx, newPublisher(t, k, nil), 0, 1), &refused)
	assert.ErrorContains(t, refused, "set its cleanup.policy to delete")
}

func TestARecordOfExactlyTheRoomFits(t *testing.T) {
	k := fake.StartKafka(t)
	ctx, p := fake.Context(t), newPublisher(t, k, nil)
	topic, err := p.Topic(ctx, spec)
	require.NoError(t, err)
	var w kafka.Wave
	key := []byte("key")
	value := make([]byte, topic.Room(key))
	rand.NewChaCha8([32]byte{}).Read(value)
	w.Add(topic, 0, key, value)
	require.NoError(t, p.Publish(ctx, &w))
	assert.Equal(t, value, k.Records("t")[0].Value)
}
