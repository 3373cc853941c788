//go:build servers

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tailrace/tailrace/internal/testbed"
)

func TestAFlowOfAnHBaseTableIsCopiedIndexedCountedAndRestored(t *testing.T) {
	t.Parallel()
	c := &backupCase{copyCase: &copyCase{newPipeline(t, testbed.Table{Name: "milled", Families: []string{"d"}}), hbase}}
	user := func(row, plan, city string, at int64) testbed.Write {
		return op("put", row, cell("d:plan", at, plan), cell("d:city", at, city), cell("d:card", at, "4111"))
	}
	var existing []testbed.Write
	for i := range 12 {
		existing = append(existing, user(fmt.Sprintf("u%02d", i), []string{"paid", "free"}[i%2], []string{"Oslo", "Rome", "Lima"}[i%3], 1))
	}
	c.write(existing...)
	assert.NoError(t, hbase.RollLogs(c.ctx))
	c.addPeer(c.peer)
	start := func(where string) {
		c.startBridge(fmt.Sprintf(`
control: {topic: control-milled}
topics: {partitions: 4}
redis: {url: %q, prefix: milled}
stores: {main: %q, vault: %q}
tables: {milled: {store: main, columns: {"d:plan": string, "d:city": string, "d:card": string}}}
flows: {paying: {tables: [milled], where: %q, select: [{column: "d:city", as: city}, "d:card"], mask: {"d:card": redact}}}
replayer: {paying-copy: {tables: [paying, milled], to: main, rename: {milled: milled_copy}, create: true}}
secondaryindex: {paying-in: {table: paying, value: row.city, to: redis}}
stats: {paying-moves: {tables: [paying], where: "op == 'update'"}}
backup: {paying-kept: {tables: [paying], to: vault, flush: 500ms, settle: 3s, keep: 1h}}
`, redis.URL(), hbase.URL, folder(t), where), "--instance", "only")
	}
	awaitRows := func(table, want string) {
		t.Helper()
		c.settling(func() error {
			cells, err := hbase.Scan(c.ctx, table, false)
			var have []string
			for _, cell := range cells {
				if string(cell.Qualifier) == "city" {
					have = append(have, fmt.Sprintf("%s=%s", cell.Row, cell.Value))
				}
				assert.NotEqual(t, "4111", string(cell.Value))
			}
			if text := strings.Join(have, " "); err == nil && text != want {
				err = fmt.Errorf("%s has %s", table, text)
			}
			return err
		})
	}
	awaitIndex := func(city string, want ...string) {
		t.Helper()
		c.settling(func() error {
			out, err := c.bridge.Output(c.ctx, "index", "get", "paying-in", city)
			if err == nil && !slices.Equal(strings.Fields(out), want) {
				err = fmt.Errorf("the index has %s", out)
			}
			return err
		})
	}
	start("row['d:plan'] == 'paid'")
	awaitRows("paying", "u00=Oslo u02=Lima u04=Rome u06=Oslo u08=Lima u10=Rome")
	awaitIndex("Oslo", "u00", "u06")

	c.write(op("put", "u00", cell("d:plan", 2, "free")), op("put", "u03", cell("d:plan", 2, "paid")), op("put", "u02", cell("d:city", 2, "Oslo")),
		op("delete_family", "u04", cell("d:", 2, "")))
	const want = "u02=Oslo u03=Oslo u06=Oslo u08=Lima u10=Rome"
	awaitRows("paying", want)
	awaitIndex("Oslo", "u02", "u03", "u06")
	c.settling(func() error {
		totals, err := c.bridge.Get(c.ctx, "/metrics/stats")
		if err == nil && !strings.Contains(string(totals), "} 1\n") {
			err = fmt.Errorf("the totals are %s", totals)
		}
		return err
	})
	assert.Contains(t, c.run("tail", "paying", "--row", "u03", "--until", "end"), `insert  row_key="u03"  city="Oslo"  d_card="[redacted]"`)
	c.awaitStored()
	c.run("backup", "restore", "paying-kept", "paying", "--at", "latest", "--to", "main", "--as", "paying_restored")
	awaitRows("paying_restored", want)
	assert.NotContains(t, c.run("check"), "fail")
	c.awaitApplied("paying-copy")
	assert.Contains(t, c.run("verify", "paying-copy", "--settle", "1s"), "milled: 11 rows compared, 0 different")
	_, err := c.bridge.Output(c.ctx, "verify", "paying-copy", "--table", "paying")
	assert.ErrorContains(t, err, "a flow's table is in no database")

	c.bridge.Kill()
	start("row['d:city'] == 'Rome'")
	c.run("reload", "paying")
	awaitRows("paying", "u01=Rome u07=Rome u10=Rome")
	awaitIndex("Oslo")
}
