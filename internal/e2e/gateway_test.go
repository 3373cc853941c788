//go:build servers

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	penaltyclient "github.com/tailrace/tailrace/abuse/client"
	"github.com/tailrace/tailrace/internal/testbed"
)

// A gatewayProcess is `tailrace run abuse` with no counters.
type gatewayProcess struct {
	*testbed.Tailrace
	t   *testing.T
	ctx context.Context
}

// startGateway adds keys to the abuse section, and sections to the config.
func startGateway(t *testing.T, keys, sections string) gatewayProcess {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	process, err := bed.NewTailrace(fmt.Sprintf("kafka: {brokers: [%s]}\nhttp: {listen: ${HTTP}}\nbridge: {listen: ${BRIDGE}}\nabuse: {listen: ${GATEWAY}, token_file: token, %s}\n%s",
		kafka.Bootstrap(), keys, sections))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(process.ConfigFile), "token"), []byte("sesame"), 0o600))
	g := gatewayProcess{process, t, ctx}
	g.start()
	t.Cleanup(func() { g.Kill() })
	return g
}

func (g gatewayProcess) await(condition func() error) {
	g.t.Helper()
	require.NoError(g.t, testbed.Await(g.ctx, condition))
}

func (g gatewayProcess) start() {
	require.NoError(g.t, g.Start(g.ctx, "abuse"))
	g.await(func() error {
		_, err := g.Get(g.ctx, "/readyz")
		return err
	})
}

func (g gatewayProcess) penalty(args ...string) string {
	g.t.Helper()
	out, err := g.Output(g.ctx, append([]string{"--json", "penalty"}, args...)...)
	require.NoError(g.t, err)
	return out
}

func (g gatewayProcess) penalized(subject string) bool {
	g.t.Helper()
	var answer struct{ Penalized bool }
	require.NoError(g.t, json.Unmarshal([]byte(g.penalty("check", subject)), &answer))
	return answer.Penalized
}

// awaitAnswerFrom checks a penalized subject until redis or memory answers.
func (g gatewayProcess) awaitAnswerFrom(source, subject string) {
	g.t.Helper()
	g.checkUntil(source, subject, true)
}

func (g gatewayProcess) checkUntil(source, subject string, penalized bool) {
	g.t.Helper()
	lookups := func() string {
		metrics, err := g.Get(g.ctx, "/metrics")
		require.NoError(g.t, err)
		_, rest, _ := strings.Cut(string(metrics), `tailrace_gateway_lookups_total{source="`+source+`"} `)
		count, _, _ := strings.Cut(rest, "\n")
		return count
	}
	before := lookups()
	g.await(func() error {
		require.Equal(g.t, penalized, g.penalized(subject), subject)
		if lookups() == before {
			return fmt.Errorf("%s has not answered", source)
		}
		return nil
	})
}

func TestTwoGatewaysAgreeThroughFlushesAndRestarts(t *testing.T) {
	t.Parallel()
	server := ownRedis(t, testbed.RedisOptions{})
	a, b := startGateway(t, "topic: two.penalties", "redis: "+server.URL()), startGateway(t, "topic: two.penalties", "redis: "+server.URL())
	application, err := penaltyclient.New(penaltyclient.Config{Addresses: []string{a.GatewayAddress, b.GatewayAddress}, WhenStale: penaltyclient.FailClosed})
	require.NoError(t, err)
	defer application.Close()
	awaitAllowed := func(subject string, want bool) {
		t.Helper()
		a.await(func() error {
			if v := application.Check(subject); v.Stale || v.Allowed != want {
				return fmt.Errorf("%s: %+v", subject, v)
			}
			return nil
		})
	}

	const mallory = "mal/{lory} *ü"
	// Until Redis is filled, each follows Kafka by itself.
	a.checkUntil("redis", mallory, false)
	b.checkUntil("redis", mallory, false)
	a.penalty("ban", mallory, "--reason", "spam")
	b.awaitAnswerFrom("redis", mallory)
	for range 3 {
		a.penalty("ban", "bob")
		require.True(t, b.penalized("bob"))
		b.penalty("pardon", "bob")
		require.False(t, a.penalized("bob"))
	}
	awaitAllowed(mallory, false)
	awaitAllowed("bob", true)
	for suffix, life := range map[string]time.Duration{"ü": time.Hour, ":bob": 455 * 24 * time.Hour} {
		keys := server.Client.Keys(a.ctx, "*"+suffix).Val()
		require.Len(t, keys, 1)
		assert.InDelta(t, life.Minutes(), server.Client.TTL(a.ctx, keys[0]).Val().Minutes(), 5, "when %s leaves Redis", keys[0])
	}

	require.NoError(t, server.Client.FlushAll(a.ctx).Err())
	a.awaitAnswerFrom("redis", mallory)
	assert.False(t, a.penalized("bob"))

	require.NoError(t, server.Signal(syscall.SIGSTOP))
	a.awaitAnswerFrom("memory", mallory)
	server.Kill()
	a.penalty("ban", "carol")
	assert.True(t, a.penalized("carol"))
	require.NoError(t, server.Start(a.ctx))
	b.awaitAnswerFrom("redis", "carol")

	for i, pair := range [][2]gatewayProcess{{a, b}, {b, a}} {
		victim, survivor, subject := pair[0], pair[1], fmt.Sprint("dave", i)
		victim.Kill()
		survivor.penalty("ban", subject)
		awaitAllowed(subject, false)
		victim.start()
		victim.awaitAnswerFrom("redis", subject)
	}

	assert.Equal(t, 10, strings.Count(a.penalty("audit"), "\n"))
	assert.Regexp(t, `^{"time":"[^"]+","credential":"token_file","address":"127.0.0.1:\d+","ban":{.*"reason":"spam".*}}\n$`, b.penalty("audit", mallory))
	findings, err := a.Output(a.ctx, "check")
	require.NoError(t, err, findings)
	assert.Contains(t, findings, "topic two.penalties keeps what it must")

	// One that starts while it cannot reach Kafka has only Redis to go by.
	b.Kill()
	config, err := os.ReadFile(b.ConfigFile)
	require.NoError(t, err)
	require.NoError(t, b.Configure(strings.Replace(string(config), kafka.Bootstrap(), bed.FreeAddress(), 1)))
	b.start()
	b.awaitAnswerFrom("redis", mallory)
}
