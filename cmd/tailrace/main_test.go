package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/internal/testbed/fake"
	pb "github.com/tailrace/tailrace/proto"
)

// A terminal runs commands with one config.
type terminal struct {
	*testing.T
	ctx    context.Context
	config string
}

func newTerminal(t *testing.T, config string) *terminal {
	t.Parallel()
	term := &terminal{t, fake.Context(t), filepath.Join(t.TempDir(), "tailrace.yaml")}
	require.NoError(t, os.WriteFile(term.config, []byte(config), 0o600))
	return term
}

func (term *terminal) env(name string) (string, bool) { return term.config, name == "TAILRACE_CONFIG" }

func (term *terminal) run(args ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	status = run(term.ctx, args, term.env, &out, &errs)
	return status, out.String(), errs.String()
}

func (term *terminal) output(args ...string) string {
	term.Helper()
	status, stdout, stderr := term.run(args...)
	require.Zero(term, status, "%s%s", stdout, stderr)
	return stdout
}

func (term *terminal) fails(status int, text string, args ...string) {
	term.Helper()
	got, _, stderr := term.run(args...)
	assert.Equal(term, status, got, args)
	assert.Contains(term, stderr, text)
}

// A screen can be read while a command writes to it.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) shows(text string) func() error {
	return func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !strings.Contains(s.text.String(), text) {
			return fmt.Errorf("%q is not in: %s", text, &s.text)
		}
		return nil
	}
}

// start runs a command until it prints some text. The returned function is Ctrl-C, and gives the exit status.
func (term *terminal) start(awaited string, args ...string) (*screen, func() int) {
	ctx, cancel := context.WithCancel(term.ctx)
	out, done := new(screen), make(chan int, 1)
	go func() { done <- run(ctx, args, term.env, out, out) }()
	stop := sync.OnceValue(func() int {
		cancel()
		return <-done
	})
	term.Cleanup(func() { stop() })
	require.NoError(term, testbed.Await(term.ctx, out.shows(awaited)))
	return out, stop
}

func (term *terminal) get(url, token string) (int, string) {
	req, err := http.NewRequestWithContext(term.ctx, http.MethodGet, url, nil)
	require.NoError(term, err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(term, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(term, err)
	return resp.StatusCode, string(body)
}

func TestATrialWithTheEmbeddedKafka(t *testing.T) {
	var ports testbed.Ports
	broker, bridge, web := ports.FreeAddress(), ports.FreeAddress(), ports.FreeAddress()
	term := newTerminal(t, fmt.Sprintf(`
kafka: {brokers: [%s]}
bridge: {listen: %s, token_file: token}
http: {listen: %s, token_file: token}
topics: {partitions: 1}
tables: {messages: {columns: {"d:text": string, "d:n": int16}}}`, broker, bridge, web))
	dir := filepath.Dir(term.config)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte("sesame\n"), 0o600))
	embedded := []string{"run", "--embedded", "--data-dir", filepath.Join(dir, "data")}
	log, stop := term.start("Kafka answers", embedded...)
	require.NoError(t, testbed.Await(term.ctx, log.shows("metrics and health")))
	term.fails(1, "another Tailrace is using", embedded...)
	assert.Regexp(t, `(?s)will be created when the first change arrives.*ok +bridge +running at`, term.output("check"))
	live, stopTail := term.start("waiting for its first change", "tail", "messages")

	conn, err := grpc.NewClient(bridge, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	health, err := grpc_health_v1.NewHealthClient(conn).Check(term.ctx, new(grpc_health_v1.HealthCheckRequest))
	require.NoError(t, err)
	assert.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, health.Status)
	chunks := fake.Chunks(100, fake.Puts("messages", 1, "a", "b\xff"), fake.Entry{Table: "messages", Sequence: 60, Cells: bytes.Join([][]byte{
		fake.Cell("a", "d", "text", 60_000, fake.Put, "two\nlines \x1b[31m"), fake.Cell("a", "d", "n", 5, fake.Put, "\x01\x00"),
		fake.Cell("a", "d", "n", 60_000, fake.Put, "odd"), fake.Cell("a", "d", "q", 9, fake.DeleteColumn, ""),
	}, nil)})
	client := pb.NewReplicationServiceClient(conn)
	_, err = fake.Ship(term.ctx, client, chunks)
	require.Equal(t, codes.Unauthenticated, status.Code(err))
	for range 2 {
		_, err = fake.Ship(metadata.AppendToOutgoingContext(term.ctx, "authorization", "Bearer sesame"), client, chunks)
		require.NoError(t, err)
	}

	const first, second = "1970-01-01T00:00:01.000Z  a  d:q=\"v\"\n", "1970-01-01T00:00:01.000Z  b\\xFF  d:q=\"v\"\n"
	const third = `1970-01-01T00:01:00.000Z  a  d:text="two\nlines \x1b[31m"  d:n@5=256  d:n="odd"(type int16 needs 2 bytes, and this value has 3)  delete_column(d:q@9)` + "\n"
	require.NoError(t, testbed.Await(term.ctx, live.shows(first+second+third)))
	assert.Zero(t, stopTail())

	code, _ := term.get("http://"+web+"/metrics", "wrong")
	assert.Equal(t, http.StatusUnauthorized, code)
	_, metrics := term.get("http://"+web+"/metrics", "sesame")
	assert.Contains(t, metrics, `tailrace_bridge_changes_total{table="messages"} 6`)
	assert.Contains(t, metrics, `tailrace_bridge_batches_total{outcome="unauthenticated"} 1`)
	code, _ = term.get("http://"+web+"/readyz", "")
	assert.Equal(t, http.StatusOK, code)

	require.Zero(t, stop())
	term.start("Kafka answers", embedded...)
	assert.Equal(t, first+second+third, term.output("tail", "messages", "--until", "end"))
	assert.Equal(t, first, term.output("tail", "messages", "--from", "start", "--limit", "1"))
	assert.Equal(t, second, term.output("tail", "messages", "--until", "end", "--row", `b\xff`))
	assert.Equal(t, first+second, term.output("tail", "messages", "--until", "1970-01-01T00:00:01Z"))
	assert.Equal(t, third, term.output("tail", "messages", "--from", "1970-01-01 00:00:30 UTC", "--until", "-1m"))
	assert.Contains(t, term.output("tail", "messages", "--json", "--from", "start", "--limit", "1"), `{"table":"messages","row":"a","time":"1970-01-01T00:00:01.000Z","id":"`)
	term.fails(1, `did you mean "messages"?`, "tail", "mesages", "--until", "end")
}

func TestMistakesAtTheCommandLine(t *testing.T) {
	var ports testbed.Ports
	term := newTerminal(t, fmt.Sprintf("kafka: {brokers: [%s], tls: true}\nbridge: {listen: %s}\nstores: {main: 'hbase://%s'}",
		ports.FreeAddress(), ports.FreeAddress(), ports.FreeAddress()))
	term.fails(2, `did you mean "tail"?`, "tial")
	term.fails(2, "--limit cannot be negative", "tail", "t", "--limit", "-1")
	term.fails(1, "no such file", "check", "--config", term.config+".missing")
	term.fails(1, `unknown service "brigde"; did you mean "bridge"?`, "run", "brigde")
	term.fails(1, "the config names a real Kafka", "run", "--embedded")
	term.fails(1, `--from: "yesterday" is not a time`, "tail", "t", "--from", "yesterday")
	term.fails(1, "--until is before --from", "tail", "t", "--from", "1m", "--until", "2m")
	term.fails(1, "cannot use Kafka at", "tail", "t")

	status, report, _ := term.run("check", "--json")
	assert.Equal(t, 1, status)
	assert.Contains(t, report, `{"level":"fail","subject":"kafka","message":"cannot use Kafka at`)
	assert.Contains(t, report, `{"level":"fail","subject":"store main","message":"cannot reach ZooKeeper`)
	assert.Contains(t, term.output("version", "--json"), `"record_format":1`)
	assert.Contains(t, term.output(), "Usage: tailrace")
}

func TestPeerPrintsStatementsThatAgreeWithTheConfig(t *testing.T) {
	term := newTerminal(t, `
topics: {prefix: cdc, key: region}
bridge: {advertise: [b1:7070, b2:7070], token_file: token}
stores: {main: 'hbase://zk', standby: 'hbase://dr', empty: 'hbase://e', odd: 'hbase://o'}
tables:
  messages: {store: main}
  friends: {store: main, source: "it's"}
  "chat:*": {store: main, exclude: "chat:secret"}
  "odd_*": {store: odd}
  "chat:rooms": {store: main}
  "log_*": {store: main}
  copy: {store: standby}`)
	const config = `CONFIG => {'bridge.addresses' => 'b1:7070,b2:7070', 'bridge.token.file' => '/etc/tailrace/token', ` +
		`'kafka.key' => 'region', 'store.name' => 'main', 'topic.name.prefix' => 'cdc'}`
	status, out, notes := term.run("peer", "--store", "main", "--group", "busy=messages,log_a")
	require.Zero(t, status, notes)
	assert.Equal(t, `add_peer '1', ENDPOINT_CLASSNAME => 'io.tailrace.hbase.TailraceEndpoint',
  NAMESPACES => ['chat'],
  TABLE_CFS => {'it\'s' => []},
  `+config+`
add_peer 'busy', ENDPOINT_CLASSNAME => 'io.tailrace.hbase.TailraceEndpoint',
  TABLE_CFS => {'log_a' => [], 'messages' => []},
  `+config+"\n", out)
	assert.Contains(t, notes, `HBase cannot match the pattern "log_*"`)

	assert.Contains(t, notes, "so it also ships chat:secret")

	term.fails(1, "no table lives in store empty", "peer", "--store", "empty")
	term.fails(1, "name their tables with --group", "peer", "--store", "odd")
	term.fails(1, "lives in store main, not standby", "peer", "--store", "standby", "--group", "a=messages")
	term.fails(1, "choose one with --store", "peer")
	term.fails(1, "chat:rooms would be shipped by peers 2 and 1", "peer", "--store", "main", "--group", "2=chat:rooms")
	term.fails(1, "cannot be a peer's id", "peer", "--store", "main", "--id", "a-b")
	term.fails(1, "ID=TABLE,TABLE", "peer", "--store", "main", "--group", "messages")
}
