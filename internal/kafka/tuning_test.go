package kafka

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTuningTakesJavasNames(t *testing.T) {
	tuning := DefaultTuning()
	for key, value := range map[string]string{
		"client.id": "team-a", "compression.type": "ZSTD", "linger.ms": "5", "batch.size": "524288", "max.request.size": "2000000",
		"request.timeout.ms": "1000", "delivery.timeout.ms": "2000", "retry.backoff.ms": "30",
	} {
		require.NoError(t, tuning.Set(key, value))
	}
	assert.Equal(t, Tuning{"team-a", kgo.ZstdCompression(), 5 * time.Millisecond, 524288, 2000000, time.Second, 2 * time.Second, 30 * time.Millisecond}, tuning)

	p, err := NewPublisher(DefaultConfig(), tuning)
	require.NoError(t, err)
	defer p.Close()
	assert.Equal(t, "team-a", p.client.OptValue(kgo.ClientID))

	for _, key := range []string{"acks", "bootstrap.servers", "sasl.jaas.config", "ssl.key.password", "security.protocol", "retries", "partitioner.class"} {
		assert.ErrorIs(t, tuning.Set(key, "0"), ErrFixedKey, key)
	}
	assert.ErrorIs(t, tuning.Set("buffer.memory", "1"), ErrUnknownKey)
	assert.ErrorContains(t, tuning.Set("compression.type", "snapy"), `did you mean "snappy"`)
	assert.ErrorContains(t, tuning.Set("linger.ms", "-1"), "from 0 to 5000")
	require.NoError(t, tuning.Set("linger.ms", "2000"))
	assert.Error(t, tuning.Validate())
}
