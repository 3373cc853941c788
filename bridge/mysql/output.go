package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/parts"
)

const (
	// A Kafka transaction ends at about these limits.
	batchBytes   = 8 << 20
	batchRecords = 20_000
	blockSize    = 1 << 20
	// stopGrace lets the last transaction finish. One left open would hold readers back until it timed out.
	stopGrace = 5 * time.Second
)

// A route is where a logical table's records go.
type route struct {
	catalog.Table
	topic   *kafka.Topic
	metrics tableMetrics
	pending tally // of the batch being filled
}

// A batch is one Kafka transaction. Its records' keys and values lie end to end in blocks.
type batch struct {
	blocks    [][]byte
	size      int
	records   []kgo.Record
	committed []func() // to call afterwards
	began     time.Time
}

// An output fills one batch while the last is being committed. Its first error sticks,
// and nothing is committed after it, so most callers need not look.
type output struct {
	ctx         context.Context // it outlasts the attempt by stopGrace
	writer      *kafka.Transactor
	partitioner *kafka.Partitioner
	err         error

	batch
	spare [][]byte // blocks
	sent  batch
	busy  bool
	done  chan error // gives the outcome of sent, for finish
}

func newOutput(ctx context.Context, writer *kafka.Transactor) *output {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	return &output{ctx: graceful, writer: writer, partitioner: kafka.NewPartitioner(), done: make(chan error, 1)}
}

func (o *output) fail(err error) { o.err = cmp.Or(o.err, err) }

func (o *output) full() bool { return o.size >= batchBytes || len(o.records) >= batchRecords }

// room returns an empty slice to append at most size bytes to. They last as long as the batch.
func (o *output) room(size int) []byte {
	if size > blockSize/4 {
		return make([]byte, 0, size)
	}
	if n := len(o.blocks); n == 0 || len(o.blocks[n-1])+size > blockSize {
		if len(o.spare) == 0 {
			o.spare = append(o.spare, make([]byte, 0, blockSize))
		}
		last := len(o.spare) - 1
		o.blocks, o.spare = append(o.blocks, o.spare[last][:0]), o.spare[:last]
	}
	block := &o.blocks[len(o.blocks)-1]
	start := len(*block)
	*block = (*block)[:start+size]
	return (*block)[start : start : start+size]
}

// add puts a record on its key's partition.
func (o *output) add(to *route, key, value []byte) error {
	return o.put(to, o.partitioner.Partition(to.topic, key), key, value)
}

// broadcast gives every partition a copy of a notice.
func (o *output) broadcast(to *route, value []byte) {
	for partition := range to.topic.Partitions() {
		o.fail(o.put(to, partition, nil, value))
	}
}

func (o *output) put(to *route, partition int32, key, value []byte) error {
	if len(o.records) == 0 {
		o.began = time.Now()
	}
	if len(o.records) == cap(o.records) {
		o.records = slices.Grow(o.records, min(len(o.records), batchRecords/2)) // append alone leaves more garbage
	}
	to.pending.bytes += len(value)
	o.size += len(key) + len(value)
	room := to.topic.Room(key)
	if len(value) <= room {
		o.records = append(o.records, kgo.Record{Topic: to.Topic.Name, Partition: partition, Key: key, Value: value})
		return nil
	}
	for part, err := range parts.Split(value, room) {
		if err != nil {
			return fmt.Errorf("%w; exclude its largest column, or raise max.message.bytes on topic %s", err, to.Topic.Name)
		}
		o.records = append(o.records, kgo.Record{Topic: to.Topic.Name, Partition: partition, Key: key, Value: part})
	}
	to.pending.split++
	return nil
}

// send starts to commit the batch, once the last is committed.
func (o *output) send() {
	if o.wait(); o.err != nil {
		return
	}
	o.batch, o.sent, o.busy = o.sent, o.batch, true
	go func(records []kgo.Record) { o.done <- o.writer.Commit(o.ctx, records) }(o.sent.records)
}

func (o *output) wait() {
	if o.busy {
		o.finish(<-o.done)
	}
}

func (o *output) finish(err error) {
	o.busy = false
	if o.fail(err); err != nil {
		return
	}
	for _, committed := range o.sent.committed {
		committed()
	}
	o.spare = append(o.spare, o.sent.blocks...)
	o.sent = batch{records: slices.Delete(o.sent.records, 0, len(o.sent.records))}
}
