package hbase

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/tailrace/tailrace/proto"
)

// An inbox receives a call's chunks into one buffer. A chunk's cells are valid until the next one is received.
type inbox struct {
	chunk  *pb.ReplicateRequest
	buffer []byte
}

// codec is gRPC's usual one, except that it fills an inbox without clearing or allocating memory for the cells.
type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	in, ok := v.(*inbox)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	in.buffer = slices.Grow(in.buffer[:0], data.Len())[:data.Len()]
	data.CopyTo(in.buffer)

	// Serializers write the cells last. If one does not, they are merely copied.
	const cellsField = 3
	fields, cells := in.buffer, []byte(nil)
	for rest, count := in.buffer, 0; len(rest) > 0; count++ {
		if count > maxChunkEntries+1 {
			return fmt.Errorf("a chunk may hold at most %d entries", maxChunkEntries)
		}
		number, typ, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if number == cellsField && typ == protowire.BytesType && size == len(rest) {
			_, _, tag := protowire.ConsumeTag(rest)
			cells, _ = protowire.ConsumeBytes(rest[tag:])
			fields = in.buffer[:len(in.buffer)-size]
		}
		rest = rest[size:]
	}
	in.chunk = new(pb.ReplicateRequest)
	err := proto.Unmarshal(fields, in.chunk)
	if cells != nil {
		in.chunk.Cells = cells
	}
	return err
}
