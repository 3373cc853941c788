package hbase

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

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

	return in.decode()
}

// The fields of a ReplicateRequest.
const (
	batchField   = 1
	entriesField = 2
	cellsField   = 3
)

// decode is proto.Unmarshal, which with small entries would be a third of the bridge's work.
func (in *inbox) decode() error {
	in.chunk = new(pb.ReplicateRequest)
	names := map[string]string{} // of the chunk's tables and regions, each copied once
	var spare []pb.WalEntry
	for rest := in.buffer; len(rest) > 0; {
		number, typ, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		}
		_, _, tag := protowire.ConsumeTag(rest)
		value, _ := protowire.ConsumeBytes(rest[tag:])
		rest = rest[size:]
		var err error
		switch entries := len(in.chunk.Entries); {
		case typ != protowire.BytesType:
		case number == batchField:
			in.chunk.Batch = cmp.Or(in.chunk.Batch, new(pb.Batch))
			err = proto.UnmarshalOptions{Merge: true}.Unmarshal(value, in.chunk.Batch)
		case number == cellsField:
			in.chunk.Cells = value
		case number == entriesField && entries == maxChunkEntries:
			err = fmt.Errorf("a chunk may hold at most %d entries", maxChunkEntries)
		case number == entriesField:
			if len(spare) == 0 {
				spare = make([]pb.WalEntry, 16+entries/2)
			}
			err = decodeEntry(&spare[0], value, names)
			in.chunk.Entries, spare = append(in.chunk.Entries, &spare[0]), spare[1:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// decodeEntry leaves nothing in e that is the buffer's, since an entry can outlast its chunk.
func decodeEntry(e *pb.WalEntry, value []byte, names map[string]string) error {
	if err := e.UnmarshalVTUnsafe(value); err != nil {
		return err
	}
	for _, name := range [...]*string{&e.Table, &e.Region} {
		kept, known := names[*name]
		if !known {
			if kept = strings.Clone(*name); !utf8.ValidString(kept) {
				return errors.New("an entry's table or region is not UTF-8")
			}
			names[kept] = kept
		}
		*name = kept
	}
	for i, id := range e.EarlierClusterIds {
		e.EarlierClusterIds[i] = bytes.Clone(id)
	}
	return nil
}
