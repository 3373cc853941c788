package hbase

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// AppendRow appends the cell's row key as a serialized Record's `row`.
func (kv KeyValue) AppendRow(dst []byte) []byte { return appendBytes(dst, 6, kv.Row()) }

// AppendCell appends the cell as one of a serialized Record's `cells`. It gives the bytes
// that Fill and the generated code give, without their steps between, for the bridge's hot path.
func (kv KeyValue) AppendCell(dst []byte) []byte {
	keyEnd := keyStart + int(binary.BigEndian.Uint32(kv))
	valueEnd := keyEnd + int(binary.BigEndian.Uint32(kv[4:]))
	column := kv[keyStart+2+len(kv.Row()) : keyEnd-9]

	dst, cell := openField(dst, 7)
	dst = appendBytes(dst, 1, column[1:][:column[0]])
	dst = appendBytes(dst, 2, column[1:][column[0]:])
	if timestamp := binary.BigEndian.Uint64(kv[keyEnd-9:]); timestamp != 0 {
		dst = protowire.AppendVarint(append(dst, 3<<3), timestamp)
	}
	dst = append(dst, 4<<3, byte(kindOf(kv[keyEnd-1])))
	dst = appendBytes(dst, 5, kv[keyEnd:valueEnd])
	for tags := kv[min(valueEnd+2, len(kv)):]; len(tags) > 0; {
		end := 2 + int(binary.BigEndian.Uint16(tags))
		var tag int
		if dst, tag = openField(dst, 6); tags[2] != 0 {
			dst = protowire.AppendVarint(append(dst, 1<<3), uint64(tags[2]))
		}
		dst = closeField(appendBytes(dst, 2, tags[3:end]), tag)
		tags = tags[end:]
	}
	return closeField(dst, cell)
}

func appendBytes(dst []byte, field byte, value []byte) []byte {
	if len(value) == 0 {
		return dst
	}
	return append(binary.AppendUvarint(append(dst, field<<3|byte(protowire.BytesType)), uint64(len(value))), value...)
}

// openField begins a nested message, hoping that one byte will do for its length.
func openField(dst []byte, field byte) (_ []byte, start int) {
	return append(dst, field<<3|byte(protowire.BytesType), 0), len(dst) + 2
}

func closeField(dst []byte, start int) []byte {
	size := len(dst) - start
	if size < 0x80 {
		dst[start-1] = byte(size)
		return dst
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Replace(dst, start-1, start, binary.AppendUvarint(length[:0], uint64(size))...)
}
