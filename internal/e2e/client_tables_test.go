//go:build servers

package e2e

import (
	"errors"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	native "github.com/tailrace/tailrace/internal/hbase"
	pb "github.com/tailrace/tailrace/proto"
)

func TestClientCreatesAndDescribesTables(t *testing.T) {
	t.Parallel()
	newClientCase(t, hbase, "client_space:made").createAndDescribe()
}

func (c *clientCase) createAndDescribe() {
	schema := native.Schema{
		Table: c.table, Attributes: map[string]string{"DURABILITY": "FSYNC_WAL", "owner": "tëam"},
		Families: []native.Family{
			{Name: "d", Attributes: map[string]string{"VERSIONS": "7", "COMPRESSION": "GZ"}, Configuration: map[string]string{"hbase.hstore.blockingStoreFiles": "33"}},
			{Name: "e"},
		},
	}
	// Two at once, as two workers of one job would.
	results := make(chan error)
	for range 2 {
		go func() { results <- c.client.CreateTable(c.ctx, schema, keysOf("m", "", "c\xff", "m")) }()
	}
	first, second := <-results, <-results
	require.True(c, first == nil || second == nil, "%v; %v", first, second)
	require.ErrorIs(c, errors.Join(first, second), native.ErrTableExists)
	c.apply(mutationOf("row", exactPut("e:q", 1, "v")))
	assert.Equal(c, []string{"row put e:q@1=v"}, c.stored(false))

	judged, err := c.cluster.Describe(c.ctx, c.table)
	require.NoError(c, err)
	assert.Subset(c, judged.Attributes, schema.Attributes)
	assert.Subset(c, judged.Families["d"], schema.Families[0].Attributes)
	assert.Equal(c, schema.Families[0].Configuration, judged.FamilyConfiguration["d"])
	assert.Equal(c, keysOf("", "c\xff", "m"), judged.Starts)

	regions, err := c.client.Regions(c.ctx, c.table)
	require.NoError(c, err)
	named, err := c.cluster.Regions(c.ctx, c.table)
	require.NoError(c, err)
	require.Len(c, regions, 3)
	for i, bounds := range [][]string{{"", "c\xff"}, {"c\xff", "m"}, {"m", ""}} {
		assert.Equal(c, append(bounds, named[i].Name), []string{string(regions[i].Start), string(regions[i].End), regions[i].Name})
	}

	// The copy's name begins with the original's, which must not confuse their regions.
	described, err := c.client.Describe(c.ctx, c.table)
	require.NoError(c, err)
	described.Table += "-copy"
	require.NoError(c, c.client.CreateTable(c.ctx, described, judged.Starts))
	copied, err := c.cluster.Describe(c.ctx, described.Table)
	require.NoError(c, err)
	assert.Equal(c, judged, copied)
	again, err := c.client.Regions(c.ctx, c.table)
	require.NoError(c, err)
	assert.Equal(c, regions, again)

	assert.ErrorContains(c, c.client.CreateTable(c.ctx, native.Schema{Table: c.table + "-bare"}, nil), "at least one column family")
	described.Table = "bad!name"
	err = c.client.CreateTable(c.ctx, described, nil)
	assert.ErrorContains(c, err, "Illegal character")
	assert.NoError(c, c.ctx.Err(), "it was retried")
}

func TestClientNamesWhatIsMissingAndGoesOnOnceItExists(t *testing.T) {
	t.Parallel()
	c := newClientCase(t, hbase, "client_missing")
	c.assertNoTable()
	c.create()
	c.assertNoFamily("new one")
	require.NoError(c, c.cluster.AddFamily(c.ctx, c.table, "new one"))
	require.NoError(c, errors.Join(c.everyCall("new one")...))
	assert.Equal(c, []string{"row put new one:q@2=v"}, c.stored(false))

	require.NoError(c, c.cluster.DropTable(c.ctx, c.table))
	c.assertNoTable()
	c.create()
	require.NoError(c, errors.Join(c.everyCall("d")...))
	require.NoError(c, c.cluster.DisableTable(c.ctx, c.table))
	for _, err := range c.everyCall("d") {
		assert.ErrorIs(c, err, native.ErrTableDisabled)
		assert.ErrorContains(c, err, c.table)
	}
}

// everyCall gets, scans, puts and deletes in a family.
func (c *clientCase) everyCall(family string) []error {
	options := native.ReadOptions{Families: []string{family}}
	_, err := c.client.Get(c.ctx, c.table, keysOf("row"), options)
	return []error{
		err, c.scanError(options),
		c.client.Apply(c.ctx, c.table, []native.Mutation{mutationOf("row", exactPut(family+":q", 2, "v"))}),
		c.client.Apply(c.ctx, c.table, []native.Mutation{mutationOf("row", exactCell(pb.CellKind_CELL_KIND_DELETE_FAMILY, family, 1, ""))}),
	}
}

func (c *clientCase) assertNoTable() {
	_, describing := c.client.Describe(c.ctx, c.table)
	_, listing := c.client.Regions(c.ctx, c.table)
	for _, err := range append(c.everyCall("d"), describing, listing) {
		assert.Equal(c, &native.MissingTableError{Table: c.table}, err)
	}
}

func (c *clientCase) assertNoFamily(family string) {
	for _, err := range c.everyCall(family) {
		assert.Equal(c, &native.MissingFamilyError{Table: c.table, Family: family}, err)
	}
}

func TestClientFindsTheClusterPastADeadZooKeeperAndNamesAWrongZNode(t *testing.T) {
	t.Parallel()
	c := newClientCase(t, hbase, "")
	want, err := hbase.ClusterID(c.ctx)
	require.NoError(t, err)
	client := native.NewClient(native.Config{Quorum: []string{bed.FreeAddress(), hbase.ZooKeeper}, ZNode: "/hbase/"})
	defer client.Close()
	id, err := client.ClusterID(c.ctx)
	require.NoError(t, err)
	assert.Equal(t, want, uuid.UUID(id).String())

	lost := native.NewClient(native.Config{Quorum: []string{hbase.ZooKeeper}, ZNode: "/elsewhere"})
	defer lost.Close()
	_, err = lost.Regions(c.ctx, "table")
	assert.ErrorContains(t, err, "there is no znode /elsewhere")
}
