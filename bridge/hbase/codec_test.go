package hbase

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/internal/testbed/fuzz"
	pb "github.com/tailrace/tailrace/proto"
)

// An inbox reads a chunk as protobuf's own library does, and only its cells are in the inbox's buffer.
func FuzzChunk(f *testing.F) {
	good, err := proto.Marshal(&pb.ReplicateRequest{
		Batch: &pb.Batch{PeerId: "1", Tables: []string{"t"}},
		Entries: []*pb.WalEntry{
			{Table: "t", Region: "a", SequenceId: 7, WriteTimeMillis: 9, EarlierClusterIds: [][]byte{[]byte("id")}, CellsSize: 2},
			{Table: "t", Region: "b", TableDropped: true},
		},
		Cells: []byte("kv"),
	})
	require.NoError(f, err)
	fuzz.AddDamaged(f, good)
	f.Fuzz(func(t *testing.T, data []byte) {
		defer fuzz.Capped(t, len(data))()
		var in inbox
		if err := (codec{}).Unmarshal(mem.BufferSlice{mem.SliceBuffer(data)}, &in); err != nil {
			require.NotEqual(t, good, data, err)
			return
		}
		want := new(pb.ReplicateRequest)
		for _, e := range in.chunk.Entries {
			require.True(t, utf8.ValidString(e.Table) && utf8.ValidString(e.Region))
		}
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, want) != nil {
			return // The generated code lets some malformed varints and unknown fields pass.
		}
		require.Equal(t, string(want.Cells), string(in.chunk.Cells))
		clear(in.buffer)
		in.chunk.Cells = want.Cells
		again, err := proto.Marshal(in.chunk)
		require.NoError(t, err)
		got := new(pb.ReplicateRequest)
		require.NoError(t, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(again, got))
		require.True(t, proto.Equal(want, got), "%v and %v", want, got)
	})
}
