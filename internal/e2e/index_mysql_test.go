//go:build servers

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
)

// A shopIndex is indexes of a MySQL table, with a Redis of their own.
type shopIndex struct {
	indexCase
	mysql *testbed.MySQL
	redis *testbed.Redis
}

func newShopIndex(t *testing.T, name string, statements ...string) *shopIndex {
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	t.Cleanup(cancel)
	c := &shopIndex{indexCase: indexCase{&copyCase{pipeline: &pipeline{T: t, ctx: ctx, table: name, brokers: kafka.Bootstrap()}}}}
	var err error
	c.mysql, err = bed.StartMySQL(ctx, testbed.MySQLOptions{})
	require.NoError(t, err)
	t.Cleanup(c.mysql.Kill)
	c.redis, err = bed.StartRedis(ctx, testbed.RedisOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { c.redis.Kill() })
	require.NoError(t, c.mysql.Exec(ctx, "CREATE DATABASE shop"))
	c.exec(statements...)
	c.bridge = c.newBridge("")
	return c
}

func (c *shopIndex) start(source, rest string) {
	c.Helper()
	c.startBridge(indexConfig(c.table, c.redis.URL(), fmt.Sprintf("shop: %q", c.mysql.URL()), fmt.Sprintf("tables: {%s: {store: shop, source: %q}}\n%s", c.table, source, rest)))
}

func (c *shopIndex) exec(statements ...string) {
	c.Helper()
	require.NoError(c, c.mysql.Exec(c.ctx, append([]string{"USE shop"}, statements...)...))
}

func TestIndexesOfAMySQLTableFollowItAndOutliveTheirStores(t *testing.T) {
	t.Parallel()
	c := newShopIndex(t, "sales", "CREATE TABLE t (id INT PRIMARY KEY, city VARCHAR(9), qty INT, price DECIMAL(6,2))",
		"INSERT INTO t VALUES (1, 'Oslo', 5, 1.50), (2, 'Oslo', 40, NULL), (3, '', -7, 2), (4, NULL, 1, 3), (5, 'Osaka', 100, 4)")
	c.start("shop.t", `secondaryindex:
  sales-h: &index {table: sales, value: [row.city, row.qty], covered: [price], to: main}
  sales-r: {<<: *index, to: redis}`)
	both := func(want string, args ...string) {
		t.Helper()
		c.awaitGet(want, append([]string{"sales-h", "--unchecked"}, args...)...)
		c.awaitGet(want, append([]string{"sales-r", "--unchecked"}, args...)...)
	}
	both("1 2", "Oslo")
	both("3", "")
	both("5 1 2", "--prefix", "Os")
	both("2", "Oslo", "--from", "6", "--until", "100")
	assert.JSONEq(t, `{"row":"1","value":["Oslo","5"],"covered":{"price":"1.50"}}`, c.run("index", "get", "sales-h", "Oslo", "5", "--json"))
	c.pagesByEitherProtocol()

	c.exec("BEGIN", "UPDATE t SET city = 'Lima' WHERE id = 1", "UPDATE t SET city = 'Oslo' WHERE id = 1", "UPDATE t SET id = 6 WHERE id = 2", "DELETE FROM t WHERE id = 5", "COMMIT")
	both("3 1 6", "--prefix", "")

	// What the binlog does not tell is caught by the check, found by verify, and mended by either remedy.
	c.exec("SET sql_log_bin = 0", "UPDATE t SET city = 'Rome' WHERE id = 6", "UPDATE t SET price = 9 WHERE id = 1")
	for _, index := range []string{"sales-h", "sales-r"} {
		c.awaitGet("1", index, "Oslo")
		c.fails("the index differs", "verify", index)
		assert.Equal(t, "sales  changed  Oslo,5 -> 1  covered  (repaired)\nsales  extra    Oslo,40 -> 6  (repaired)\nsales  missing  Rome,40 -> 6  (repaired)\n"+
			index+", sales: 4 entries compared, 3 different, 3 repaired\n", c.run("verify", index, "--repair"))
	}
	both("3 1 6", "--prefix", "")
	c.exec("SET sql_log_bin = 0", "DELETE FROM t WHERE id = 3")
	assert.Equal(t, "sales-r, sales: reloaded\n", c.run("reload", "sales-r"))
	assert.Equal(t, "1\n6\n", c.run("index", "get", "sales-r", "--unchecked", "--prefix", ""))
	c.run("snapshot", "sales")
	both("1 6", "--prefix", "")

	c.run("pause", "sales-h")
	c.run("pause", "sales-r")
	require.NoError(t, hbase.DropTable(c.ctx, "tailrace:index-sales-h"))
	require.NoError(t, c.redis.Client.FlushAll(c.ctx).Err())
	c.fails("is building", "index", "get", "sales-h", "Oslo")
	c.fails("is building", "index", "get", "sales-r", "Oslo")
	c.run("resume", "sales-h")
	c.run("resume", "sales-r")
	both("1 6", "--prefix", "")

	// A Redis that comes back from an older save has an index that looks whole.
	require.NoError(t, c.redis.Client.Save(c.ctx).Err())
	c.exec("INSERT INTO t VALUES (7, 'Rome', 50, 1)")
	both("6 7", "Rome")
	c.redis.Kill()
	require.NoError(t, c.redis.Start(c.ctx))
	both("6 7", "Rome")

	c.exec("ALTER TABLE t DROP city, ADD city VARCHAR(9) DEFAULT 'Bern' AFTER price")
	c.exec("ALTER TABLE t RENAME COLUMN city TO town")
	both("", "--prefix", "")
	assert.Contains(t, c.run("check"), "publishes no column city")
	c.exec("ALTER TABLE t RENAME COLUMN town TO city")
	both("4 1 6 7", "Bern") // Row 4 had NULL, and has the default now.
	c.exec("TRUNCATE t", "INSERT INTO t VALUES (8, 0, 0, 'Bern')")
	both("8", "--prefix", "")
	c.settling(func() error { return c.holds("sales-h", []string{textPart("Bern") + "\x04" + "\x05\x80\x01\x51\x00"}) })
	assert.Regexp(t, `ok +index sales-r +it is built, in Redis`, c.run("check"))
}

func (c *shopIndex) pagesByEitherProtocol() {
	conn, err := grpc.NewClient(c.bridge.HTTPAddress, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(c, err)
	defer conn.Close()
	client := pb.NewIndexServiceClient(conn)
	first, err := client.Lookup(c.ctx, &pb.LookupRequest{Index: "sales-r", Prefix: new("Os"), PageSize: 2})
	require.NoError(c, err)
	require.Len(c, first.Hits, 2)
	assert.Equal(c, []string{"5", "1"}, []string{first.Hits[0].Row, first.Hits[1].Row})

	body, err := c.bridge.Get(c.ctx, "/v1/indexes/sales-r?prefix=Os&page_size=2&page_token="+first.NextPageToken)
	require.NoError(c, err)
	assert.JSONEq(c, `{"hits":[{"row":"2","value":["Oslo","40"],"column":"","covered":{}}],"next_page_token":"","earlier_definition":false}`, string(body))

	_, err = client.Lookup(c.ctx, &pb.LookupRequest{Index: "sales"})
	assert.Equal(c, codes.NotFound, status.Code(err))
	for query, want := range map[string]string{"page_size=1001": "at most 1000", "vaule=Oslo": "value", "page_token=x": "page token", "value=%zz": "escape"} {
		_, err = c.bridge.Get(c.ctx, "/v1/indexes/sales-r?"+query)
		assert.ErrorContains(c, err, "400 Bad Request", query)
		assert.ErrorContains(c, err, want)
	}
}

func TestAChangedIndexBuildsWhileTheOldOneStaysCurrent(t *testing.T) {
	t.Parallel()
	c := newShopIndex(t, "people", "CREATE TABLE t1 (id INT PRIMARY KEY, name CHAR(9))", "CREATE TABLE t2 LIKE t1", "INSERT INTO t2 VALUES (1, 'Bob')",
		"INSERT INTO t1 WITH RECURSIVE n AS (SELECT 1 i UNION ALL SELECT i + 1 FROM n WHERE i < 900) SELECT i, IF(i = 1, 'Ann', NULL) FROM n")
	index := func(value string) string {
		return "secondaryindex: {people: {table: people, to: main, value: " + value + "}}\n"
	}
	const ann, bob, cat = `"shop/shop.t1"/1`, `"shop/shop.t2"/1`, `"shop/shop.t1"/901`
	c.start("shop.t*", index("row.name"))
	c.awaitGet(ann, "people", "Ann")
	// The next build could otherwise read one of this one's snapshots again, and be complete at once.
	c.settling(func() error { return c.bridge.Applied(c.ctx, "people") })

	// This snapshot would take a quarter of an hour.
	c.start("shop.t*", index("row.name.lowerAscii()")+"bridge: {listen: ${BRIDGE}, snapshot: {rate: 1}}")
	c.exec("INSERT INTO t1 VALUES (901, 'Cat')")
	c.awaitGet(ann+" "+bob+" "+cat, "people", "--from", "A", "--until", "Z")
	c.awaitMetric(`tailrace_index_building{name="people"} 1`)
	assert.Contains(t, c.run("check"), "its earlier definition answers")

	c.start("shop.t*", index("row.name.lowerAscii()"))
	c.awaitGet(ann+" "+bob+" "+cat, "people", "--from", "a", "--until", "z")
	c.exec("DROP TABLE t1")
	c.awaitGet(bob, "people", "--prefix", "", "--unchecked")
	c.settling(func() error {
		return c.holds("people", []string{textPart("bob") + "\x02shop/shop.t2\x00\x00\x05\x80\x01\x0B\x00"})
	})
}
