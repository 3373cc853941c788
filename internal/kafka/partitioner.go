package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Partitioner places keys as Java's producer does. It is not safe for concurrent use.
type Partitioner struct {
	murmur2 kgo.TopicPartitioner
	record  kgo.Record
}

// NewPartitioner returns a Partitioner.
func NewPartitioner() *Partitioner {
	return &Partitioner{murmur2: kgo.StickyKeyPartitioner(nil).ForTopic("")}
}

// Partition returns the partition of a key, which must not be nil.
func (p *Partitioner) Partition(t *Topic, key []byte) int32 { return p.Among(t.Partitions(), key) }

// Among is Partition for a topic with so many.
func (p *Partitioner) Among(partitions int32, key []byte) int32 {
	p.record.Key = key
	return int32(p.murmur2.Partition(&p.record, int(partitions)))
}
