//go:build servers

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	native "github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
)

func TestClientWritesAndReadsExactCells(t *testing.T) {
	t.Parallel()
	newClientCase(t, hbase, "client_exact").create("m").exactCells()
}

func (c *clientCase) exactCells() {
	const century = 100 * 365 * 24 * time.Hour
	tagged, expired := exactPut("d:tagged", 7, "t"), exactPut("d:expired", 7, "gone")
	tagged.Tags = []*pb.Tag{{Type: 8, Value: []byte(int64Bytes(uint64(century.Milliseconds())))}, {Type: 200, Value: []byte{1}}}
	expired.Tags = []*pb.Tag{{Type: 8, Value: []byte(int64Bytes(1000))}}
	tombstone := exactCell(pb.CellKind_CELL_KIND_DELETE_COLUMN, "d:c", 2, "")
	tombstone.Tags = []*pb.Tag{{Type: 201, Value: []byte{2}}}
	c.apply(
		mutationOf("z\x00\xff", exactPut("d:", 0, ""), tagged, expired),
		mutationOf("a",
			exactPut("d:c", 1, "c1"), exactPut("d:c", 3, "c3"), tombstone, exactPut("d:v", 4, "v4"), exactPut("d:v", 5, "v5"),
			exactCell(pb.CellKind_CELL_KIND_DELETE_VERSION, "d:v", 5, ""),
			exactCell(pb.CellKind_CELL_KIND_DELETE_FAMILY, "e", 10, ""), exactCell(pb.CellKind_CELL_KIND_DELETE_FAMILY_VERSION, "e", 12, ""),
			exactPut("e:q", 10, "10"), exactPut("e:q", 11, "11"), exactPut("e:q", 12, "12"), exactPut("e:q", 13, "13"),
		),
		mutationOf("a"), // must not delete the row
	)
	last := []string{`z\x00\xFF put d:@0=`, `z\x00\xFF put d:tagged@7=t tag8=000002de41353000 tag200=01`}
	raw := append([]string{
		"a put d:c@3=c3", "a delete_column d:c@2= tag201=02", "a put d:c@1=c1", "a delete_version d:v@5=", "a put d:v@5=v5", "a put d:v@4=v4",
		"a delete_family_version e:@12=", "a delete_family e:@10=", "a put e:q@13=13", "a put e:q@12=12", "a put e:q@11=11", "a put e:q@10=10",
	}, last...)
	visible := append([]string{"a put d:c@3=c3", "a put d:v@4=v4", "a put e:q@13=13", "a put e:q@11=11"}, last...)
	assert.Equal(c, raw, c.stored(true))
	assert.Equal(c, visible, c.stored(false))

	for _, read := range []struct {
		options native.ReadOptions
		want    []string
	}{
		{native.ReadOptions{Raw: true, AllVersions: true}, raw},
		{native.ReadOptions{AllVersions: true, RowsPerFetch: 1}, visible},
		{native.ReadOptions{}, slices.Delete(slices.Clone(visible), 3, 4)},
		{native.ReadOptions{Families: []string{"e"}}, []string{"a put e:q@13=13"}},
	} {
		assert.Equal(c, read.want, rowLines(c.scan("", "", read.options)), "scan %+v", read.options)
		assert.Equal(c, read.want, rowLines(c.get(read.options, "a", "absent", "z\x00\xff")), "get %+v", read.options)
	}
}

func TestClientReadsWhatJavaWrote(t *testing.T) {
	t.Parallel()
	newClientCase(t, hbase, "client_reads").create("b,", "m\x00").boundsAndReadPoints()
}

func (c *clientCase) boundsAndReadPoints() {
	keys := []string{"\x00", "a", "b", "b,", "b,,", "b,:", "m", "m\x00", "z", strings.Repeat("z", 32767), strings.Repeat("\xff", 32767)}
	for _, key := range keys {
		write := put(key, "v")
		write.TTLMillis = 3_600_000
		require.NoError(c, c.cluster.Write(c.ctx, c.table, write))
	}
	// From the end, so that the longest key is what hbase:meta is first asked for.
	backward := slices.Clone(keys)
	slices.Reverse(backward)
	got := c.get(native.ReadOptions{}, backward...)
	slices.Reverse(got)
	rows := c.scan("", "", native.ReadOptions{RowsPerFetch: 2})
	assert.Equal(c, c.stored(false), rowLines(rows))
	assert.Equal(c, rowLines(rows), rowLines(got))
	assert.Len(c, rows[0].Cells[0].Tags, 1)

	assert.Equal(c, keys[2:7], rowKeys(c.scan("b", "m\x00", native.ReadOptions{})))
	assert.Equal(c, keys[3:8], rowKeys(c.scan("b,", "z", native.ReadOptions{})))
	assert.Empty(c, c.scan("a", "a", native.ReadOptions{}))
	assert.Empty(c, c.scan("z", "a", native.ReadOptions{}))
	some := c.get(native.ReadOptions{}, "z", "absent", "z")
	assert.Equal(c, []string{"z", "absent", "z"}, rowKeys(some))
	assert.Equal(c, []int{1, 0, 1}, []int{len(some[0].Cells), len(some[1].Cells), len(some[2].Cells)})

	regions, err := c.cluster.Regions(c.ctx, c.table)
	require.NoError(c, err)
	for i, region := range []int{0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2} {
		assert.Equal(c, regions[region].Name, rows[i].Region)
		assert.Equal(c, regions[region].Name, got[i].Region)
		assert.NotZero(c, rows[i].ReadPoint)
	}
}

func TestClientLetsTheLaterOfTwoEqualPutsWin(t *testing.T) {
	t.Parallel()
	c := newClientCase(t, hbase, "client_equal").create("5")
	c.equalTimestamps()
	before := c.stored(false)
	require.NoError(t, hbase.Flush(c.ctx, c.table))
	assert.Equal(t, before, c.stored(false))
}

func (c *clientCase) equalTimestamps() {
	// They fill several requests, and change their cluster ids on the way.
	var mutations []native.Mutation
	var want []string
	for i := range 30_000 {
		m := mutationOf(fmt.Sprint(i*7%10), exactPut("d:q", 1, "overwritten"), exactPut("d:q", 1, fmt.Sprint(i)))
		if i > 29_900 && i%3 == 0 {
			m.ClusterIDs = keysOf("0123456789abcdef")
		}
		if mutations = append(mutations, m); i >= 29_990 {
			want = append(want, cellLine(m.Row, m.Cells[1]))
		}
	}
	slices.Sort(want)
	c.apply(mutations...)
	assert.Equal(c, want, c.stored(false))
}

func TestClientHandlesRowsWiderThanARequestOrAReply(t *testing.T) {
	t.Parallel()
	newClientCase(t, hbase, "client_wide").create().wideRows()
}

func (c *clientCase) wideRows() {
	mutations := []native.Mutation{mutationOf("a"), mutationOf("b", exactPut("d:q", 1, "narrow")), mutationOf("c", exactPut("d:q", 1, strings.Repeat("c", 3<<20)))}
	for i := range 70 {
		mutations[0].Cells = append(mutations[0].Cells, exactPut(fmt.Sprintf("%c:%02d", "de"[i/35], i), 1, strings.Repeat(fmt.Sprint(i%10), 100_000)))
	}
	var want []string
	for _, m := range mutations {
		want = append(want, rowLines([]native.Row{{Key: m.Row, Cells: m.Cells}})...)
	}
	c.apply(mutations...)
	assert.Equal(c, want, c.stored(false))
	rows := c.scan("", "", native.ReadOptions{})
	assert.Equal(c, []string{"a", "b", "c"}, rowKeys(rows))
	assert.Equal(c, want, rowLines(rows))
	assert.Equal(c, want, rowLines(c.get(native.ReadOptions{}, "a", "b", "c")))

	// A server cuts a Multi's reply short at 100 MiB.
	for _, row := range c.get(native.ReadOptions{}, slices.Repeat([]string{"c"}, 40)...) {
		require.Len(c, row.Cells, 1)
		assert.Len(c, row.Cells[0].Value, 3<<20)
	}

	err := c.client.Apply(c.ctx, c.table, []native.Mutation{mutationOf("huge", exactPut("d:q", 1, strings.Repeat("h", 11<<20)))})
	assert.ErrorContains(c, err, "exceeds limit")
}

// The judge is the WAL, as HBase hands it to the endpoint.
func TestClientLogsEachMutationUnderItsOwnClusterIDs(t *testing.T) {
	t.Parallel()
	p := startPipeline(t, testbed.Table{Name: "client_ids"}, onePartition)
	c := newClientCase(t, hbase, p.table)
	lists := [][][]byte{nil, keysOf("0123456789abcdef"), keysOf("fedcba9876543210", "0123456789abcdef")}
	var mutations []native.Mutation
	for i := range 9 {
		m := mutationOf(fmt.Sprint(i), exactPut("d:q", 1, "v"))
		if m.ClusterIDs = lists[i%3]; i > 5 {
			m.Cells[0] = exactCell(pb.CellKind_CELL_KIND_DELETE_FAMILY, "d", 1, "")
		}
		mutations = append(mutations, m)
	}
	c.apply(mutations...)

	var lastSequence uint64
	for _, seen := range p.changes(9) {
		lastSequence = max(lastSequence, seen.Sequence)
	}
	id, err := c.client.ClusterID(c.ctx)
	require.NoError(t, err)
	for _, m := range p.read() {
		assert.Equal(t, lists[(m.Row[0]-'0')%3], m.Hbase.EarlierClusterIds, "row %s", m.Row)
		assert.Equal(t, id, m.Hbase.ClusterId)
	}
	assert.Equal(t, lastSequence, c.scan("", "", native.ReadOptions{})[0].ReadPoint)
}
