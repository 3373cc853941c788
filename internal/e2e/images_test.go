//go:build servers

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

// An imageCase copies MySQL tables to the shared HBase.
type imageCase struct {
	*copyCase
	servers []*testbed.MySQL
}

func startImages(t *testing.T, name string, servers int, statements []string, tables string) *imageCase {
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	t.Cleanup(cancel)
	c := &imageCase{copyCase: &copyCase{pipeline: &pipeline{T: t, ctx: ctx, table: name, brokers: kafka.Bootstrap()}}}
	config := fmt.Sprintf("control: {topic: control-%s}\ntopics: {partitions: 4}\ntables: {%s}\nreplayer: {copy: {tables: [%[1]s], to: main, create: true}}\n"+
		"stores:\n  main: %[3]s\n", name, tables, hbase.URL)
	for i := range servers {
		server, err := bed.StartMySQL(ctx, testbed.MySQLOptions{})
		require.NoError(t, err)
		t.Cleanup(server.Kill)
		require.NoError(t, server.Exec(ctx, append([]string{"CREATE DATABASE shop", "USE shop"}, statements...)...))
		c.servers = append(c.servers, server)
		config += fmt.Sprintf("  s%d: %q\n", i, server.URL())
	}
	c.bridge = c.newBridge("")
	c.startBridge(config)
	return c
}

func (c *imageCase) exec(statements ...string) {
	c.Helper()
	require.NoError(c, c.servers[0].Exec(c.ctx, append([]string{"USE shop"}, statements...)...))
}

// awaitRows waits until Java's client reads these, each a key and its columns.
func (c *imageCase) awaitRows(want ...string) {
	c.Helper()
	c.settling(func() error {
		cells, err := hbase.Scan(c.ctx, c.table, false)
		var got []string
		for i, cell := range cells {
			if i == 0 || string(cell.Row) != string(cells[i-1].Row) {
				got = append(got, string(cell.Row))
			}
			got[len(got)-1] += fmt.Sprintf(" %s=%s", cell.Qualifier, record.Escape(cell.Value))
		}
		if err != nil {
			return err
		}
		return sameLines(want, got)
	})
}

func TestAMySQLTableIsKeptInHBase(t *testing.T) {
	t.Parallel()
	c := startImages(t, "shop.items", 1, []string{
		"CREATE TABLE items (id VARCHAR(9) PRIMARY KEY, n SMALLINT, state ENUM('new','paid'))",
		"INSERT INTO items VALUES ('a', 1, 'new'), ('b', 2, NULL), ('c', 3, 'paid')",
	}, "shop.items: {store: s0}")
	c.awaitRows(`a id=a n=\x00\x01 state=new`, `b id=b n=\x00\x02`, `c id=c n=\x00\x03 state=paid`)

	// One transaction, and so one commit time.
	c.exec("BEGIN", "DELETE FROM items WHERE id = 'a'", "INSERT INTO items VALUES ('a', NULL, 'paid')",
		"UPDATE items SET id = 'B' WHERE id = 'b'", "UPDATE items SET n = NULL WHERE id = 'c'", "COMMIT")
	c.awaitRows(`B id=B n=\x00\x02`, "a id=a state=paid", "c id=c state=paid")
	c.run("rewind", "copy", "--to", "earliest")

	c.exec("ALTER TABLE items RENAME COLUMN state TO status, DROP n, ADD note VARCHAR(9) DEFAULT 'none'")
	c.awaitRows("B id=B note=none", "a id=a note=none status=paid", "c id=c note=none status=paid")

	c.exec("SET sql_log_bin = 0", "DELETE FROM items WHERE id = 'c'", "SET sql_log_bin = 1")
	assert.Equal(t, "copy, shop.items: 2 rows compared, 0 different\ncopy, shop.items: reloaded\n", c.run("reload", "copy"))
	c.awaitRows("B id=B note=none", "a id=a note=none status=paid")

	c.exec("TRUNCATE items", "INSERT INTO items (id) VALUES ('a')")
	c.awaitRows("a id=a note=none")
	assert.NotContains(t, c.run("status"), "copy, shop.items:")
	assert.Regexp(t, `ok +job copy, shop.items +it is copied to shop.items`, c.run("check"))

	// Without a key there is nothing to compare by, and a reload is the whole remedy.
	c.exec("ALTER TABLE items DROP PRIMARY KEY")
	_, err := c.bridge.Output(c.ctx, "verify", "copy")
	assert.ErrorContains(t, err, "shop.items has no key")
	assert.Equal(t, "copy, shop.items: reloaded\n", c.run("reload", "copy"))
}

func TestShardsOfSeveralServersKeepEachOthersRowsInHBase(t *testing.T) {
	t.Parallel()
	c := startImages(t, "merged", 2, []string{"CREATE TABLE t (id CHAR(1) PRIMARY KEY)", "INSERT INTO t VALUES ('a'), ('b')"},
		"merged: {stores: [s0, s1], source: shop.t}")
	row := func(store, id string) string {
		return strings.NewReplacer("S", store, "I", id).Replace(`"S/shop.t"/I id=I`)
	}
	c.awaitRows(row("s0", "a"), row("s0", "b"), row("s1", "a"), row("s1", "b"))

	// Each store counts versions by itself. One is now ahead of the other.
	c.exec("INSERT INTO t VALUES ('c')")
	for range 20 {
		c.exec("UPDATE t SET id = 'd' WHERE id = 'c'", "UPDATE t SET id = 'c' WHERE id = 'd'")
	}
	require.NoError(t, c.servers[1].Exec(c.ctx, "SET sql_log_bin = 0", "DELETE FROM shop.t WHERE id = 'a'", "SET sql_log_bin = 1"))
	c.run("reload", "copy")
	c.awaitRows(row("s0", "a"), row("s0", "b"), row("s0", "c"), row("s1", "b"))

	c.exec("TRUNCATE t")
	c.awaitRows(row("s1", "b"))

	// A row of one shard does not stand in for another's, nor b for B.
	c.exec("SET sql_log_bin = 0", "INSERT INTO t VALUES ('b')")
	require.NoError(t, c.servers[1].Exec(c.ctx, "SET sql_log_bin = 0", "UPDATE shop.t SET id = 'B'"))
	assert.Equal(t, `merged  missing  "s0/shop.t"/b  (repaired)
merged  missing  "s1/shop.t"/B  (repaired)
merged  extra    "s1/shop.t"/b  (repaired)
copy, merged: 3 rows compared, 3 different, 3 repaired
`, c.run("verify", "copy", "--repair"))
	c.awaitRows(row("s0", "b"), row("s1", "B"))
}

func TestARewindIntoASnapshotRemovesNoRowsFromHBase(t *testing.T) {
	t.Parallel()
	var values, want []string
	for i := range 340 {
		values, want = append(values, fmt.Sprintf("('r%03d')", i)), append(want, fmt.Sprintf("r%03d id=r%03[1]d", i))
	}
	c := startImages(t, "shop.rewound", 1, []string{
		"CREATE TABLE rewound (id VARCHAR(9) PRIMARY KEY)", "INSERT INTO rewound VALUES " + strings.Join(values[:300], ", "),
	}, "shop.rewound: {store: s0}")
	c.awaitRows(want[:300]...)
	c.run("pause", "copy")
	scans := func() int {
		return strings.Count(c.run("tail", c.table, "--from", "start", "--until", "end", "--row", "r000", "--json"), `"row":"r000"`)
	}
	earlier := scans()
	c.run("snapshot", c.table, "--rate", "1", "--detach")
	c.settling(func() error {
		if scans() == earlier {
			return errors.New("the first row has yet to be scanned again")
		}
		return nil
	})
	spared := func() int { return strings.Count(string(c.bridge.Log()), "end removes no rows") }
	before := spared()
	c.run("rewind", "copy", "--to", "latest")
	c.run("resume", "copy")
	c.run("snapshot", c.table, "--rate", "100000")
	c.exec("INSERT INTO rewound VALUES " + strings.Join(values[300:], ", ")) // These follow its end on every partition.
	c.awaitRows(want...)
	assert.GreaterOrEqual(t, spared()-before, 4, "each partition has an end")
}
