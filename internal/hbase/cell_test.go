package hbase_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/testbed/fake"
	"github.com/tailrace/tailrace/internal/testbed/fuzz"
	pb "github.com/tailrace/tailrace/proto"
)

func TestACellKeepsItsTags(t *testing.T) {
	block := append(fake.Cell("row", "d", "q", -1, fake.Put, "v", "\x02labels", "\x08"), "next"...)
	kv, rest, err := hbase.NextKeyValue(block)
	require.NoError(t, err)
	assert.Equal(t, "next", string(rest))
	assert.Equal(t, "row", string(kv.Row()))
	got := &pb.Cell{Tags: []*pb.Tag{{Type: 99}}}
	kv.Fill(got)
	want := &pb.Cell{
		Family: []byte("d"), Qualifier: []byte("q"), Timestamp: -1, Kind: pb.CellKind_CELL_KIND_PUT, Value: []byte("v"),
		Tags: []*pb.Tag{{Type: 2, Value: []byte("labels")}, {Type: 8}},
	}
	assert.True(t, proto.Equal(want, got), "got %v", got)
}

// Whatever NextKeyValue accepts can be read without a panic, and serializes alike by hand and by the generated code.
func FuzzNextKeyValue(f *testing.F) {
	good := fake.Cell("row", "d", "q", 1, fake.Put, "value", "\x08ttl")
	f.Add(fake.Cell("r", "", "", 0, fake.DeleteColumn, "", "\x00"))
	f.Add(fake.Cell("r", "d", "q", -1, fake.Put, strings.Repeat("v", 20_000), "\xff"+strings.Repeat("t", 200)))
	for i := range good {
		f.Add(good[:i])
		for _, b := range []byte{0, 1, 20, 0x7f, 0xff} {
			damaged := append([]byte(nil), good...)
			damaged[i] = b
			f.Add(damaged)
		}
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		defer fuzz.Capped(t, len(block))()
		kv, rest, err := hbase.NextKeyValue(block)
		if err != nil {
			return
		}
		var c pb.Cell
		kv.Fill(&c)
		if kv.IsMarker() {
			_, _ = kv.BulkLoad()
		}
		want, err := proto.Marshal(&pb.Record{Row: kv.Row(), Cells: []*pb.Cell{&c}})
		require.NoError(t, err)
		assert.Equal(t, want, kv.AppendCell(kv.AppendRow(nil)))

		tags := 0
		for _, tag := range c.Tags {
			tags += 3 + len(tag.Value)
		}
		// Beside these there are the fixed fields, and the length of the tags if the cell has one.
		assert.Contains(t, []int{24, 26}, len(block)-len(rest)-len(kv.Row())-len(c.Family)-len(c.Qualifier)-len(c.Value)-tags)
	})
}
