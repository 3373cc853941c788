//go:build servers

package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

func TestAPartOfATableIsCopiedUnderOtherNames(t *testing.T) {
	t.Parallel()
	table := testbed.Table{Name: "shaped", Families: []string{"d", "e", "f"}, LocalFamilies: []string{"local"}, Splits: keysOf("m"), Versions: 3}
	c := startCopy(t, table, `create: true, as: "archive:{name}_copy", families: {d: e, e: d}, where: "key.startsWith('eu')",
    columns: ["d:name", "d:tag*", e], exclude_columns: ["e:secret"]`)
	c.write(
		op("put", "eu1", cell("d:name", 5, "a"), cell("d:names", 5, "no"), cell("d:tag1", 5, "b"), cell("e:q", 5, "c"), cell("e:secret", 5, "no"), cell("f:q", 5, "no")),
		op("put", "us1", cell("d:name", 5, "no")),
		op("put", "eu2", cell("d:name", 5, "gone"), cell("e:q", 6, "gone")),
	)
	c.write(op("delete_family", "eu2", cell("d:", 5, ""), cell("f:", 5, "")), op("delete_family_version", "eu2", cell("e:", 6, "")))
	c.write(op("delete_column", "eu1", cell("d:tag2", 7, ""), cell("d:other", 7, "")))
	c.awaitCells(c.target, "archive:shaped_copy", true,
		"eu1 put d:q@5=c", "eu1 put e:name@5=a", "eu1 put e:tag1@5=b", "eu1 delete_column e:tag2@7=",
		"eu2 delete_family_version d:@6=", "eu2 put d:q@6=gone", "eu2 delete_family e:@5=", "eu2 put e:name@5=gone")

	made, err := c.target.Describe(c.ctx, "archive:shaped_copy")
	require.NoError(t, err)
	assert.Equal(t, keysOf("", "m"), made.Starts)
	assert.Len(t, made.Families, 2)
	assert.Equal(t, "3", made.Families["d"]["VERSIONS"])
	assert.NotEqual(t, "1", made.Families["d"]["REPLICATION_SCOPE"])

	// What lies outside the job's part is not its business.
	require.NoError(t, c.target.Write(c.ctx, "archive:shaped_copy", op("put", "us2", cell("d:q", 1, "own")), op("put", "eu1", cell("e:own", 1, "own"))))
	assert.Equal(t, "shaped, shaped: 1 row compared, 0 different\n", c.run("verify", "shaped"))
	assert.Regexp(t, `ok +job shaped, shaped +it is copied to archive:shaped_copy in store standby`, c.run("check"))
}

func TestAJobThatHasNoCopyYetDoesNotPassForCaughtUp(t *testing.T) {
	t.Parallel()
	c := newCopyCase(t, testbed.Table{Name: "early"})
	c.fill(3)
	c.addPeer(c.peer)
	c.startBridge(c.job("create: true"), "bridge")
	c.write(put("makes the topic", "x"))
	c.changes(1)
	assert.Regexp(t, `\nearly +early +stopped +0 +0 +- +unknown`, c.run("status", "early"))
	_, err := c.bridge.Output(c.ctx, "verify", "early")
	require.ErrorContains(t, err, "table early does not exist; the job creates it when it starts or next writes; see `tailrace status early`")

	// With no bridge to take its snapshot, the job runs with no lag and no rows.
	c.startBridge(c.job("create: true"), "replayer")
	c.awaitStatus(`"state":"running","workers":1,"rate":0,"lag":0`, "--json")
	require.ErrorContains(t, c.bridge.Applied(c.ctx), `"snapshot":`)

	c.startBridge(c.job("create: true"))
	c.awaitApplied()
	copied, err := c.target.Count(c.ctx, c.table)
	require.NoError(t, err)
	assert.EqualValues(t, 4, copied)
}

func TestAMissingTableOrFamilyStopsOnlyItsJob(t *testing.T) {
	t.Parallel()
	c := newCopyCase(t, testbed.Table{Name: "awaited", Families: []string{"d", "e"}})
	c.addPeer(c.peer)
	c.startBridge(c.job("start: earliest") + "  beside: {tables: [awaited], to: standby, as: beside, create: true}\n")
	c.write(op("put", "a", cell("d:q", 1, "x")))
	c.awaitStatus("awaited, awaited: store standby: table awaited does not exist; create it, or set the job's `create: true`")
	c.awaitCells(c.target, "beside", false, "a put d:q@1=x")
	out, err := c.bridge.Output(c.ctx, "check")
	require.Error(t, err)
	assert.Regexp(t, `fail +job awaited, awaited +store standby: table awaited does not exist`, out)

	require.NoError(t, c.target.CreateTable(c.ctx, testbed.Table{Name: "awaited", Families: []string{"d"}}))
	c.awaitIdentical(true)
	c.write(op("put", "b", cell("e:q", 1, "y")))
	c.awaitStatus("store standby: table awaited has no column family e; add it with: alter 'awaited', NAME => 'e'")
	require.NoError(t, c.target.AddFamily(c.ctx, "awaited", "e"))
	c.awaitIdentical(true)

	const unseeded = "the copy started without the table's existing rows, or has since lost or skipped some; `tailrace reload awaited --table awaited` copies them"
	status := c.run("status")
	assert.Equal(t, 1, strings.Count(status, unseeded), status)
	assert.NotContains(t, status, "beside, awaited:")
	assert.Contains(t, string(c.bridge.Log()), unseeded)
	assert.Regexp(t, `(?s)family e has VERSIONS => 10, and its copy 1.*warn +job awaited, awaited +the copy started without`, c.run("check"))
}

func TestACellThatTheTargetRefusesIsSetAside(t *testing.T) {
	t.Parallel()
	c := startCopy(t, testbed.Table{Name: "oversize"}, "create: true, dead_letters: true, start: earliest")
	fits := strings.Repeat("x", standbyCellLimit-1000) // and travels in parts
	c.write(op("put", "a", cell("d:q", 1, fits)), op("put", "b", cell("d:q", 1, fits+fits)), op("put", "c", cell("d:q", 1, "z")))
	c.awaitCells(c.target, c.table, true, "a put d:q@1="+fits, "c put d:q@1=z")
	c.awaitStatus("it has dead letters; see `tailrace dead list oversize`")
	assert.Regexp(t, "row b: store standby: .*exceeds limit", c.run("dead", "list", "oversize"))
}

func TestTwoClustersThatReplayIntoEachOtherDoNotLoop(t *testing.T) {
	t.Parallel()
	c := newCopyCase(t, testbed.Table{Name: "east"})
	require.NoError(t, c.target.CreateTable(c.ctx, testbed.Table{Name: "west", Families: []string{"d"}}))
	c.addPeer(c.peer)
	back := c.peer
	back.Tables = map[string][]string{"west": {}}
	require.NoError(t, c.target.AddPeer(c.ctx, back))
	t.Cleanup(func() { require.NoError(t, c.target.RemovePeer(context.Background(), back.ID)) })
	c.startBridge(c.sources() + `tables: {east: {store: main}, west: {store: standby}}
replayer:
  out: {tables: [east], to: standby, as: west, start: earliest}
  back: {tables: [west], to: main, as: east, start: earliest}
  audit: {tables: [west], to: main, as: west_seen_in_east, start: earliest, create: true}
`)
	c.write(op("put", "a", cell("d:q", 1, "from east")))
	require.NoError(t, c.target.Write(c.ctx, "west", op("put", "b", cell("d:q", 1, "from west"))))
	both := []string{"a put d:q@1=from east", "b put d:q@1=from west"}
	c.awaitCells(hbase, "east", true, both...)
	c.awaitCells(c.target, "west", true, both...)
	// Coming back to a cluster is not coming back to a table.
	c.awaitCells(hbase, "west_seen_in_east", true, both...)

	// Each change is written once, comes back once, and ends there.
	for job, table := range map[string]string{"out": "east", "back": "west"} {
		c.awaitMetric(fmt.Sprintf(`tailrace_replayer_rows_total{name=%q,outcome="echo",table=%q} 1`, job, table))
		c.awaitMetric(fmt.Sprintf(`tailrace_replayer_rows_total{name=%q,outcome="written",table=%q} 1`, job, table))
		seen, err := hbase.ReadTopic(c.ctx, c.brokers, record.Topic("tailrace", table, "v1"))
		require.NoError(t, err)
		assert.Len(t, firsts(seen), 2)
	}
}

func TestAPatternFindsIdleAndNewTables(t *testing.T) {
	t.Parallel()
	c := newCopyCase(t, testbed.Table{Name: "fleet:idle"})
	c.fill(1)
	c.peer.Tables["fleet:later"], c.peer.Tables["fleet:tmp"] = []string{}, []string{}
	require.NoError(t, hbase.CreateTable(c.ctx, testbed.Table{Name: "fleet:tmp", Families: []string{"d"}}))
	c.addPeer(c.peer)
	c.startBridge(c.sources() + `tables: {"fleet:*": {store: main}}
replayer: {fleet: {tables: ["fleet:*"], exclude: ["fleet:tmp*"], to: main, as: "mirror:{name}", create: true}}`)
	c.awaitCells(hbase, "mirror:idle", true, "row00000 put d:q@100=old")

	require.NoError(t, hbase.CreateTable(c.ctx, testbed.Table{Name: "fleet:later", Families: []string{"d"}}))
	require.NoError(t, hbase.Write(c.ctx, "fleet:later", op("put", "a", cell("d:q", 1, "x"))))
	c.awaitCells(hbase, "mirror:later", true, "a put d:q@1=x")
	assert.Equal(t, "fleet, fleet:idle: 1 row compared, 0 different\nfleet, fleet:later: 1 row compared, 0 different\n", c.run("verify", "fleet"))
}
