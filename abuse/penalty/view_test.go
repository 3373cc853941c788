package penalty

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/testbed/fake"
	"github.com/tailrace/tailrace/proto/record"
)

type viewCase struct {
	*testing.T
	*View
	ctx     context.Context
	cluster *fake.Kafka
}

func newViewCase(t *testing.T) viewCase {
	t.Parallel()
	cluster := fake.StartKafka(t)
	view, err := OpenView(ViewConfig{
		Brokers: kafka.Config{Brokers: []setting.Address{setting.Address(cluster.ListenAddrs()[0])}}, Topic: DefaultTopic,
		Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return newYear },
	})
	require.NoError(t, err)
	t.Cleanup(view.Close)
	c := viewCase{t, view, fake.Context(t), cluster}
	require.NoError(t, view.Sync(c.ctx), "a missing topic is an empty one")
	require.NoError(t, EnsureTopic(c.ctx, cluster.Client(), DefaultTopic))
	return c
}

func (c viewCase) produce(client *kgo.Client, encode func() (key, value []byte, err error)) {
	key, value, err := encode()
	require.NoError(c, err)
	require.NoError(c, client.ProduceSync(c.ctx, &kgo.Record{Topic: DefaultTopic, Key: key, Value: value}).FirstErr())
}

func raw(key string, value []byte) func() ([]byte, []byte, error) {
	return func() ([]byte, []byte, error) { return []byte(key), value, nil }
}

func TestAViewWaitsForOpenTransactionsAndSkipsAbortedOnes(t *testing.T) {
	c := newViewCase(t)
	rules := c.cluster.Client(kgo.TransactionalID("rules"))
	require.NoError(t, rules.BeginTransaction())
	c.produce(rules, flood.Encode)
	c.produce(c.cluster.Client(), pardon.Encode)
	brief, cancel := context.WithTimeout(c.ctx, 300*time.Millisecond)
	defer cancel()
	require.Error(t, c.Sync(brief))

	require.NoError(t, rules.EndTransaction(c.ctx, kgo.TryAbort))
	require.NoError(t, c.Sync(c.ctx))
	assert.Equal(t, pardon.Time, c.Standing(pardon.Subject).Pardoned)
	assert.Empty(t, c.Subjects())
}

func TestAViewPassesStrayRecordsAndStopsAtANewerFormat(t *testing.T) {
	c := newViewCase(t)
	client := c.cluster.Client()
	c.produce(client, raw("stray", []byte("text")))
	c.produce(client, ban.Encode)
	c.produce(client, flood.Encode)
	c.produce(client, raw("penalty/flood/a/ü", nil))
	require.NoError(t, c.Sync(c.ctx))
	assert.Equal(t, []Penalty{ban}, c.Standing(ban.Subject).Penalties)

	c.produce(client, raw("later", []byte{1 << 3, 2}))
	assert.ErrorIs(t, c.Sync(c.ctx), record.ErrUnknown)
}

func TestAViewStartsAgainWithANewTopic(t *testing.T) {
	c := newViewCase(t)
	c.produce(c.cluster.Client(), ban.Encode)
	require.NoError(t, c.Sync(c.ctx))
	cursor := c.Cursor()
	_, err := c.cluster.Admin.DeleteTopic(c.ctx, DefaultTopic)
	require.NoError(t, err)
	require.NoError(t, EnsureTopic(c.ctx, c.cluster.Client(), DefaultTopic))
	require.NoError(t, c.Sync(c.ctx))
	assert.Zero(t, c.Len())
	_, _, err = c.Changed(&cursor, 1)
	assert.ErrorIs(t, err, ErrBehind)
}

func TestAViewForgetsWhatHasEndedAndKeepsNothingForASlowReader(t *testing.T) {
	now := newYear
	v := &View{config: ViewConfig{Now: func() time.Time { return now }}, subjects: map[string]Standing{}}
	apply := func(encode func() ([]byte, []byte, error)) {
		key, value, err := encode()
		require.NoError(t, err)
		require.NoError(t, v.apply([]*kgo.Record{{Key: key, Value: value, Timestamp: newYear}}, 0, 0))
	}
	slow := v.Cursor()
	apply(ban.Encode)
	apply(pardon.Encode)
	assert.Equal(t, newYear.UnixMilli()+1, v.Standing(ban.Subject).Version, "two changes in one millisecond")
	subjects, _, err := v.Changed(&slow, 1)
	require.NoError(t, err)
	assert.Equal(t, []string{ban.Subject}, subjects)
	for range recentSize {
		v.recent.add("other")
	}
	_, _, err = v.Changed(&slow, 1)
	require.ErrorIs(t, err, ErrBehind)

	now = pardon.Time.Add(PardonLife)
	v.trim()
	assert.Empty(t, v.Subjects())
	assert.Equal(t, pardon.Time, v.Standing(ban.Subject).Pardoned)
	now = now.Add(time.Second)
	v.trim()
	assert.Zero(t, v.Len())
}
