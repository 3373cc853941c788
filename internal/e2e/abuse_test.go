//go:build servers

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed"
)

// A floodCase is a table whose writers are counted, and the example server that turns offenders away.
type floodCase struct {
	*pipeline
	gateway, server, token string
	rows                   int
}

const floodConfig = `
redis: {url: %q, prefix: flood}
control: {topic: flood.control}
topics: {partitions: 3}
abuse:
  listen: %s
  token_file: %q
  topic: flood.penalties
  exempt: [robot-*]
  counters:
    flood_written: {tables: [flood], subject: "row['d:from']", partitions: 2}
  rules:
    %s
`

func (c *floodCase) restart(rules string) {
	if c.bridge.Process != nil {
		require.NoError(c, c.bridge.Signal(syscall.SIGTERM))
		_, err := c.bridge.Wait(c.ctx)
		require.NoError(c, err)
	}
	c.startBridge(fmt.Sprintf(floodConfig, redis.URL(), c.gateway, c.token, rules))
}

// send returns once the messages are counted.
func (c *floodCase) send(user string, count int) {
	c.Helper()
	const changelog = "tailrace.state.flood_written.0"
	want := subjectTotals(c.ctx, c.T, changelog)[user] + int64(count)
	var writes []testbed.Write
	for range count {
		c.rows++
		writes = append(writes, op("put", fmt.Sprint(c.rows), cell("d:from", 0, user)))
	}
	c.write(writes...)
	c.await(func() error {
		if got := subjectTotals(c.ctx, c.T, changelog)[user]; got != want {
			return fmt.Errorf("%s has %d of %d", user, got, want)
		}
		return nil
	})
}

func (c *floodCase) visit(user string) int {
	req, err := http.NewRequestWithContext(c.ctx, http.MethodGet, "http://"+c.server+"/?user="+user, nil)
	require.NoError(c, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(c, err)
	defer resp.Body.Close()
	return resp.StatusCode
}

func (c *floodCase) awaitVisit(user string, welcome bool) {
	c.Helper()
	c.await(func() error {
		if status := c.visit(user); (status == http.StatusOK) != welcome {
			return fmt.Errorf("%s gets status %d", user, status)
		}
		return nil
	})
}

type listedPenalty struct {
	Subject, Rule  string
	Issued, Until  time.Time
	Offence, Count int
}

func (c *floodCase) penalties(args ...string) (all []listedPenalty) {
	c.Helper()
	out, err := c.bridge.Output(c.ctx, append([]string{"--json", "penalty"}, args...)...)
	require.NoError(c, err)
	for line := range strings.Lines(out) {
		all = append(all, listedPenalty{})
		require.NoError(c, json.Unmarshal([]byte(line), &all[len(all)-1]))
	}
	return all
}

// awaitNextSecond passes the second in which a pardon or a penalty's end fell, which counts against nobody.
func awaitNextSecond(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second))):
	}
}

func TestAFloodIsBlockedOnTimeEscalatedAndPardoned(t *testing.T) {
	t.Parallel()
	c := &floodCase{pipeline: newPipeline(t, testbed.Table{Name: "flood"}), gateway: bed.FreeAddress(), server: bed.FreeAddress(), token: filepath.Join(t.TempDir(), "token")}
	require.NoError(t, os.WriteFile(c.token, []byte("secret\n"), 0o600))
	example := filepath.Join(t.TempDir(), "example")
	out, err := exec.CommandContext(c.ctx, "go", "build", "-o", example, bed.Path("abuse/client/example")).CombinedOutput()
	require.NoError(t, err, string(out))

	t.Log("counts from before a rule hold against it")
	c.restart("watch: {counter: flood_written, window: 1h, over: 30, for: 1h, shadow: true}")
	c.addPeer(c.peer)
	c.send("careful", 40)
	c.send("mallory", 40)
	c.restart("flood: {counter: flood_written, window: 1h, over: 40, for: 20s, escalate: [1h]}")
	server, err := bed.Start("example", exec.CommandContext(c.ctx, example, "-listen", c.server, "-gateway", c.gateway))
	require.NoError(t, err)
	t.Cleanup(server.Kill)
	require.NoError(t, server.AwaitLog(c.ctx, "listening on"))
	assert.Len(t, c.penalties("list", "--shadow"), 2)
	assert.Equal(t, http.StatusOK, c.visit("mallory"))
	c.send("robot-1", 50)
	c.send("mallory", 1)
	c.awaitVisit("mallory", false)
	first := c.penalties("list")
	require.Len(t, first, 1)
	assert.Equal(t, listedPenalty{"mallory", "flood", first[0].Issued, first[0].Issued.Add(20 * time.Second), 1, 41}, first[0])

	t.Log("the block lasts until its end, and no longer")
	c.await(func() error {
		asked := time.Now()
		if c.visit("mallory") == http.StatusOK {
			assert.False(t, time.Now().Before(first[0].Until))
			return nil
		}
		require.True(t, asked.Before(first[0].Until))
		return fmt.Errorf("mallory is blocked until %s", first[0].Until)
	})

	t.Log("a second offence lasts longer")
	awaitNextSecond(c.ctx)
	c.send("mallory", 41)
	c.awaitVisit("mallory", false)
	second := c.penalties("list")[0]
	assert.Equal(t, listedPenalty{"mallory", "flood", second.Issued, second.Issued.Add(time.Hour), 2, 41}, second)

	t.Log("a pardon holds against the old counts, also when they are counted again")
	c.penalties("pardon", "mallory")
	c.awaitVisit("mallory", true)
	awaitNextSecond(c.ctx)
	c.send("mallory", 40)
	_, err = c.bridge.Output(c.ctx, "rewind", "flood_written", "--to", "earliest", "--table", "flood")
	require.ErrorContains(t, err, "as a whole")
	_, err = c.bridge.Output(c.ctx, "rewind", "flood_written", "--to", "earliest")
	require.NoError(t, err)
	for range 41 {
		c.rows++
		c.write(op("put", fmt.Sprint(c.rows), cell("d:from", 0, "eve")))
	}
	c.awaitVisit("eve", false)
	c.awaitApplied()
	assert.Len(t, c.penalties("list"), 1)
	for _, user := range []string{"mallory", "careful", "robot-1"} {
		assert.Equal(t, http.StatusOK, c.visit(user), user)
	}

	t.Log("a draft shows whom it would have hit")
	var hit []string
	for _, p := range c.penalties("simulate", "--window", "1h", "--over", "39") {
		hit = append(hit, p.Subject)
	}
	assert.Equal(t, []string{"careful", "eve", "mallory"}, hit)
	assert.Empty(t, c.penalties("simulate", "flood", "--over", "122"))
	assert.Len(t, c.penalties("simulate", "flood", "--over", "121"), 1)
	assert.Len(t, c.penalties("list"), 1)
}
