package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kafka's record batch, version 2.
const (
	batchHeader   = 61
	lengthAt      = 8  // the length counts what follows it
	checksumAt    = 17 // so does the checksum
	attributesAt  = 21
	recordFraming = 5 + 1 + 1 + 5 // at most: length, attributes, timestamp delta, offset delta
	bodyFraming   = 5 + 5 + 1     // at most: key length, value length, header count
)

// A batch is the slices of one partition that share a request.
type batch struct {
	slices []*slice
	size   int
}

// appendTo encodes the batch. Every record's timestamp is now, so that an old backlog does not expire on arrival.
func (b *batch) appendTo(dst []byte, now time.Time, compressor kgo.Compressor, scratch *bytes.Buffer) []byte {
	var count int32
	for _, s := range b.slices {
		count += int32(len(s.records))
	}
	start := len(dst)
	dst = (&kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: count - 1,
		FirstTimestamp: now.UnixMilli(), MaxTimestamp: now.UnixMilli(),
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: count,
	}).AppendTo(dst)

	var delta int32
	for _, s := range b.slices {
		for _, r := range s.records {
			dst = kbin.AppendVarint(dst, int32(2+kbin.VarintLen(delta)+r.end-r.start))
			dst = kbin.AppendVarint(append(dst, 0, 0), delta)
			dst = append(dst, s.bodies[r.start:r.end]...)
			delta++
		}
	}
	if compressor != nil {
		records := dst[start+batchHeader:]
		scratch.Reset()
		if packed, codec := compressor.Compress(scratch, records); codec > kgo.CodecNone && len(packed) < len(records) {
			dst = append(dst[:start+batchHeader], packed...)
			binary.BigEndian.PutUint16(dst[start+attributesAt:], uint16(codec))
		}
	}
	encoded := dst[start:]
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-lengthAt-4))
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return dst
}
