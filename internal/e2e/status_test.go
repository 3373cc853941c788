//go:build servers

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/status"
	"github.com/tailrace/tailrace/internal/testbed"
)

// awaitPaces waits for one process's word on some peers, tables and jobs, each "pace: the end of its cause".
func (c *copyCase) awaitPaces(from *testbed.Tailrace, want map[string]string) (all map[string]status.Freshness) {
	c.Helper()
	c.settling(func() error {
		var view status.Overview
		body, err := from.Get(c.ctx, "/v1/status")
		if err != nil {
			return err
		}
		require.NoError(c, json.Unmarshal(body, &view))
		all = map[string]status.Freshness{}
		for _, s := range view.Sources {
			all["peer "+s.Peer] = s.Freshness
		}
		for _, t := range view.Tables {
			all["table "+t.Name] = t.Freshness
		}
		for _, t := range view.Tasks {
			all[t.Job+" "+t.Table] = t.Freshness
		}
		for name, text := range want {
			if pace, cause, _ := strings.Cut(text, ": "); string(all[name].Pace) != pace || !strings.Contains(all[name].Cause, cause) {
				return fmt.Errorf("%s is %+v, and not %s", name, all[name], text)
			}
		}
		return nil
	})
	return all
}

func TestStatusTellsAnIdleTableFromAStalledPeerAndAPausedJob(t *testing.T) {
	t.Parallel()
	b := newBackupCase(t, testbed.Table{Name: "pace_cut"}, folder(t), "")
	c, other := b.copyCase, b.peer
	other.ID, other.Tables, other.Config = fmt.Sprint(lastPeer.Add(1)), map[string][]string{}, map[string]string{"bridge.addresses": c.bridge.Address}
	for _, table := range []string{"pace_busy", "pace_idle"} {
		require.NoError(t, hbase.CreateTable(c.ctx, testbed.Table{Name: table, Families: []string{"d"}}))
		other.Tables[table] = []string{}
	}
	c.addPeer(other)
	settings := strings.Replace(b.settings, "{pace_cut:", "{'pace_*':", 1) +
		"replayer: {copy: {tables: [pace_cut, pace_busy, pace_idle], to: main, as: 'paced:{table}', create: true}}\n"
	c.startBridge(settings)
	observer := c.newBridge(c.config(settings))
	require.NoError(t, observer.Start(c.ctx, "console"))
	b.awaitRange(func(listed) bool { return true })
	c.write(op("put", "a", cell("d:q", 1, "shipped")))
	c.awaitCells(hbase, "paced:pace_cut", true, "a put d:q@1=shipped")

	c.awaitApplied("copy")
	c.run("pause", "copy", "--table", "pace_busy")
	began := time.Now()
	c.reconfigure("bridge.addresses", bed.FreeAddress())
	c.settling(func() error { // The endpoint takes up the address a little later, and shows that only when it has something to ship.
		c.write(op("put", "b", cell("d:q", 1, "held")))
		return c.serverSays(c.peer.Config["bridge.addresses"])
	})
	require.NoError(t, hbase.Write(c.ctx, "pace_busy", put("a", "x")))
	written, stalled := time.Now(), "stuck: peer "+c.peer.ID+" of store main cannot ship from localhost:"
	all := c.awaitPaces(observer, map[string]string{
		"peer " + c.peer.ID: stalled, "table pace_cut": stalled, "copy pace_cut": stalled,
		"table pace_busy": "idle", "copy pace_busy": "stuck: job copy is paused",
		"table pace_idle": "idle", "copy pace_idle": "idle",
	})
	for _, name := range []string{"copy pace_cut", "copy pace_busy"} {
		assert.GreaterOrEqual(t, all[name].Delay, status.Late.Seconds(), name)
		assert.LessOrEqual(t, all[name].Delay, time.Since(began).Seconds()+1, name)
	}
	blamed := regexp.MustCompile(`\n! peer \d+ of store main cannot ship .*\n +main \(stuck \w+\)\n +table pace_cut \(stuck \w+\)\n +copy, pace_cut \(stuck`)
	c.settling(func() error { // A busy Master may not answer a new process in time.
		if out := c.run("status"); !blamed.MatchString(out) {
			return fmt.Errorf("the status is %s", out)
		}
		return nil
	})
	metrics, err := observer.Get(c.ctx, "/metrics/status")
	require.NoError(t, err)
	assert.Contains(t, string(metrics), `tailrace_task_pace{name="copy",pace="stuck",table="pace_busy"} 1`)
	assert.Contains(t, string(metrics), `tailrace_task_lag_records{name="copy",table="pace_busy"} 1`)
	// By now `settle` alone would claim moments that HBase has yet to ship. It decides only while the Master is slow to answer.
	b.awaitRange(func(r listed) bool { return r.Until.Before(written) })

	c.reconfigure("bridge.addresses", c.bridge.Address)
	c.run("resume", "copy")
	c.awaitPaces(observer, map[string]string{"copy pace_cut": "idle", "copy pace_busy": "idle"})
	b.awaitStored()
	metrics, err = c.bridge.Get(c.ctx, "/metrics")
	require.NoError(t, err)
	count := func(le string) string {
		_, rest, _ := strings.Cut(string(metrics), `tailrace_job_delay_seconds_bucket{name="copy",table="pace_busy",le="`+le+`"} `)
		return strings.Fields(rest)[0]
	}
	assert.Equal(t, []string{"0", "1"}, []string{count("30"), count("1800")})
}

func TestCheckWarnsOfWhatHBaseDoesNotShipOrShipsTwice(t *testing.T) {
	t.Parallel()
	c := &copyCase{newPipeline(t, testbed.Table{Name: "audit_twice", Families: []string{"d", "e"}}), hbase}
	for _, table := range []string{"audit_part", "audit_none"} {
		require.NoError(t, hbase.CreateTable(c.ctx, testbed.Table{Name: table, Families: []string{"d", "e"}}))
	}
	require.NoError(t, hbase.CreateTable(c.ctx, testbed.Table{Name: "audit_local", Families: []string{"d"}, Attributes: map[string]string{"REPLICATION_SCOPE": "0"}}))
	c.addPeer(c.peer)
	second := c.peer
	second.ID, second.Disabled, second.Tables = fmt.Sprint(lastPeer.Add(1)), true, map[string][]string{"audit_twice": {}, "audit_part": {"d"}, "audit_local": {}}
	c.addPeer(second)
	c.startBridge(c.sources() + "tables: {'audit_*': {store: main}, audit_typo: {store: main}, audit_part: {store: main}, audit_twice: {store: main, topic: {retention: 1h}}}")
	c.write(put("a", "x"))
	c.run("tail", c.table, "--from", "start", "--limit", "1")

	out, _ := c.bridge.Output(c.ctx, "check") // Other tests' topics may fail it.
	for _, want := range []string{
		"warn +table audit_twice +peers " + `\d+ and \d+ all ship it`,
		"ok +table audit_twice +peer " + c.peer.ID + " ships its families d, e",
		"warn +table audit_twice +a job that is down for over 1h loses changes",
		"warn +table audit_part +no peer lists family e",
		"warn +table audit_part +peer " + second.ID + " is disabled",
		"warn +table audit_none +no peer ships it",
		"warn +table audit_local +family d has replication scope 0",
		"warn +table audit_typo +store main has no table audit_typo",
	} {
		assert.Regexp(t, want, out)
	}
	c.awaitPaces(c.bridge, map[string]string{"table audit_part": "stuck: enable_peer '" + second.ID + "'", "table audit_typo": "unknown: no peer"})
}

func (c *copyCase) post(path, token string) (int, string) {
	c.Helper()
	req, err := http.NewRequestWithContext(c.ctx, http.MethodPost, "http://"+c.bridge.HTTPAddress+path, nil)
	require.NoError(c, err)
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(c, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(c, err)
	return resp.StatusCode, string(body)
}

func TestAHangupRestartsOnlyWhatChangedAndHTTPSteersIt(t *testing.T) {
	t.Parallel()
	c := &copyCase{newPipeline(t, testbed.Table{Name: "hung"}), hbase}
	c.addPeer(c.peer)
	dir, hangups := filepath.Dir(c.bridge.ConfigFile), 0
	require.NoError(t, c.bridge.Configure(c.config(c.sources()+"tables: {hung: {store: main}}\nhttp: {listen: ${HTTP}, admin_token_file: admin}")))
	put := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	job := func(name, keys string) {
		put(name+".yaml", fmt.Sprintf("replayer:\n  %s: {tables: [hung], to: main, as: hung_%[1]s, create: true, %s}", name, keys))
	}
	hangUp := func() (said string) {
		require.NoError(t, c.bridge.Signal(syscall.SIGHUP))
		hangups++
		c.await(func() error {
			lines := slices.DeleteFunc(strings.Split(string(c.bridge.Log()), "\n"), func(line string) bool { return !strings.Contains(line, `"the new config is`) })
			if len(lines) < hangups {
				return fmt.Errorf("it has answered %d hangups", len(lines))
			}
			said = lines[hangups-1]
			return nil
		})
		return said
	}
	rows := []string{}
	copied := func(jobs ...string) {
		row := rowName(len(rows))
		c.write(op("put", row, cell("d:q", 1, "x")))
		rows = append(rows, row+" put d:q@1=x")
		for _, name := range jobs {
			c.awaitCells(hbase, "hung_"+name, false, rows...)
		}
	}
	put("admin", "first")
	job("steady", "start: earliest")
	job("altered", "")
	job("dropped", "")
	c.bridge.ConfigFile = filepath.Join(dir, ".") + "/"
	require.NoError(t, c.bridge.Start(c.ctx))
	copied("steady", "altered", "dropped")

	job("altered", "rat: 1000")
	assert.Regexp(t, `refused.*altered.yaml:2: replayer.altered.rat: unknown key`, hangUp())
	c.awaitMetric("tailrace_config_reload_ok 0")
	copied("steady", "altered", "dropped")

	job("altered", "rate: 1000")
	job("added", "")
	put("dropped.yaml", "")
	put("admin", "second")
	assert.Contains(t, hangUp(), `stopped="[replayer.altered replayer.dropped]" started="[replayer.added replayer.altered]"`)
	c.awaitMetric("tailrace_config_reload_ok 1")
	copied("steady", "altered", "added")
	c.awaitMetric(`tailrace_replayer_rows_total{name="steady",outcome="written",table="hung"} 3`)
	c.awaitCells(hbase, "hung_dropped", false, rows[:2]...)

	for _, step := range []struct {
		path, token string
		status      int
		text        string
	}{
		{"steady/pause", "first", 401, "token"},
		{"stedy/pause", "second", 404, `did you mean "steady"`},
		{"steady/pause?tabel=hung", "second", 400, `did you mean "table"`},
		{"steady/pause?table=", "second", 400, "with a value"},
		{"steady/rewind", "second", 400, "`to`"},
		{"steady/rewind?to=soon", "second", 400, "earliest"},
		{"steady/pause?table=hung", "second", 200, `{"results":[{"job":"steady","table":"hung","result":"paused"}]}`},
		{"steady/rewind?to=earliest", "second", 200, "rewound to earliest"},
		{"steady/resume", "second", 200, "resumed"},
		{"dropped/pause", "second", 200, "paused"},
	} {
		status, text := c.post("/v1/jobs/"+step.path, step.token)
		assert.Equal(t, step.status, status, step.path)
		assert.Contains(t, text, step.text)
	}
	c.awaitMetric(`tailrace_replayer_rows_total{name="steady",outcome="written",table="hung"} 6`)
	assert.NotRegexp(t, `dropped,? +hung`, c.run("status"), "a job that is out of the config, and paused")
}
