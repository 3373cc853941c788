package kafka

import (
	"encoding/binary"
	"slices"
)

// A Wave is records to publish together. They are stored end to end, already in
// Kafka's encoding, so that a wave costs no allocation a record and can be reused.
// The zero value is ready to use.
type Wave struct {
	bodies []byte
	runs   []run
	first  map[*Topic]int // the index in runs of each topic's partition 0
}

// A run is a wave's records for one partition, in order.
type run struct {
	topic     *Topic
	partition int32
	records   []span
}

// A span is where a record's key, value and header count lie in a wave's bodies.
type span struct{ start, end int }

// size is an upper bound on what the record takes in a batch.
func (s span) size() int { return s.end - s.start + recordFraming }

// Add copies a record to the end of a partition. The value must be within t.Room(key).
func (w *Wave) Add(t *Topic, partition int32, key, value []byte) {
	start, b := len(w.bodies), w.bodies
	if key == nil {
		b = binary.AppendVarint(b, -1)
	} else {
		b = append(binary.AppendVarint(b, int64(len(key))), key...)
	}
	b = append(binary.AppendVarint(b, int64(len(value))), value...)
	b = append(b, 0) // no headers
	w.bodies = b

	r := &w.runs[w.runsOf(t)+int(partition)]
	r.records = append(r.records, span{start, len(b)})
}

func (w *Wave) runsOf(t *Topic) int {
	first, ok := w.first[t]
	if ok {
		return first
	}
	if w.first == nil {
		w.first = map[*Topic]int{}
	}
	first = len(w.runs)
	w.first[t] = first
	w.runs = slices.Grow(w.runs, int(t.Partitions()))[:first+int(t.Partitions())]
	for partition := range t.Partitions() {
		r := &w.runs[first+int(partition)]
		*r = run{t, partition, r.records[:0]}
	}
	return first
}

// Size returns the bytes that the wave holds.
func (w *Wave) Size() int { return len(w.bodies) }

// Reset empties the wave and keeps its memory.
func (w *Wave) Reset() {
	w.bodies, w.runs = w.bodies[:0], w.runs[:0]
	clear(w.first)
}
