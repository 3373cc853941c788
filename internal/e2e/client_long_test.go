//go:build servers && long

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	native "github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/testbed"
)

func TestLongTheClientSpeaksToHBase1(t *testing.T) {
	own, err := testbed.New(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() {
		if own.Stop(); t.Failed() {
			t.Log("the servers' logs are in", own.Dir)
		} else {
			own.Close()
		}
	})
	old, err := own.StartHBase(t.Context(), testbed.HBaseOptions{Version: "1.4", RegionServers: 2})
	require.NoError(t, err)

	// The Driver cannot create tables there, so our client does.
	run := func(table string, splits []string, test func(*clientCase)) {
		t.Run(table, func(t *testing.T) {
			c := newClientCase(t, old, table)
			c.assertNoTable()
			versions := map[string]string{"VERSIONS": "10"}
			schema := native.Schema{Table: table, Families: []native.Family{{Name: "d", Attributes: versions}, {Name: "e", Attributes: versions}}}
			require.NoError(t, c.client.CreateTable(c.ctx, schema, keysOf(splits...)))
			test(c)
		})
	}
	t.Run("created", func(t *testing.T) { newClientCase(t, old, "space:made").createAndDescribe() })
	run("exact", []string{"m"}, (*clientCase).exactCells)
	run("reads", []string{"b,", "m\x00"}, (*clientCase).boundsAndReadPoints)
	run("equal", []string{"5"}, (*clientCase).equalTimestamps)
	run("wide", nil, (*clientCase).wideRows)
	run("missing", nil, func(c *clientCase) { c.assertNoFamily("new one") })
	run("faults", []string{"0200", "0400", "0600", "0800"}, func(c *clientCase) {
		c.throughFaults(func() { c.move(0) }, func() { c.killServerOf(1) })
	})
}
