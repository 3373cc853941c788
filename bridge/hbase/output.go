package hbase

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/kafka"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// An output turns one batch's entries into records, and publishes them a wave at a time.
// The next wave is encoded while one is with Kafka, but is sent only if that one succeeded.
type output struct {
	sink      *Sink
	publisher *kafka.Publisher
	peer      peer
	warn      func(string)

	routes      map[string]*route // by HBase's name for the table
	rows        rows
	partitioner *kafka.Partitioner
	record      pb.Record

	filling *kafka.Wave
	sent    chan error // the outcome of the wave that is with Kafka, if one is
}

// A route is where a table's changes go, for the length of a batch.
type route struct {
	table   catalog.Table
	topic   *kafka.Topic
	metrics *tableMetrics
	tally   tally // of what is in the wave being filled
	dropped bool  // the source no longer has the table
}

func newOutput(s *Sink, publisher *kafka.Publisher, b *pb.Batch, p peer, warn func(string)) *output {
	o := &output{
		sink: s, publisher: publisher, peer: p, warn: warn,
		routes: map[string]*route{}, partitioner: kafka.NewPartitioner(), filling: s.waves.Get().(*kafka.Wave),
	}
	o.record.FormatVersion = record.FormatVersion
	o.record.Hbase = &pb.HBaseOrigin{ClusterId: b.ClusterId, PeerId: b.PeerId, WalGroup: b.WalGroup}
	return o
}

func (o *output) add(ctx context.Context, e *pb.WalEntry, cells []byte) error {
	loaded, err := o.rows.load(cells)
	if err != nil {
		return malformed(fmt.Sprintf("%s: %v", position(e), err))
	}
	if loaded == nil && !o.rows.more() {
		return nil // Only markers, and perhaps of a system table, which must not get a topic.
	}
	to, err := o.route(ctx, e)
	if err != nil {
		return err
	}
	r := &o.record
	r.Table, r.CommitTimeMicros = to.table.Name, e.WriteTimeMillis*1000
	r.Hbase.Region, r.Hbase.SequenceId, r.Hbase.EarlierClusterIds = e.Region, e.SequenceId, e.EarlierClusterIds

	if loaded != nil {
		r.Form, r.Row, r.Cells, r.Notice = pb.Form_FORM_NOTICE, nil, nil, &pb.Notice{Kind: &pb.Notice_BulkLoad{BulkLoad: loaded}}
		for partition := range to.topic.Partitions() {
			if err := o.put(ctx, e, to, partition, nil); err != nil {
				return err
			}
		}
		to.tally.bulkLoads++
	}
	var region []byte
	if to.table.Key == catalog.KeyRegion {
		region = []byte(e.Region)
	}
	for o.rows.more() {
		r.Form, r.Notice = pb.Form_FORM_DELTA, nil
		r.Row, r.Cells = o.rows.next()
		key := region
		if key == nil {
			key = r.Row
		}
		if err := o.put(ctx, e, to, o.partitioner.Partition(to.topic, key), key); err != nil {
			return err
		}
		to.tally.add(len(r.Cells), e)
	}
	return nil
}

// put adds the current record to a partition, in parts if it is too large for the topic.
func (o *output) put(ctx context.Context, e *pb.WalEntry, to *route, partition int32, key []byte) error {
	size, room := o.record.SizeVT(), to.topic.Room(key)
	if size <= room {
		return o.encode(ctx, &o.record, size, to, partition, key)
	}
	parts, err := record.Split(&o.record, room)
	if err != nil {
		to.metrics.failures.Inc()
		return status.Errorf(codes.FailedPrecondition, "%s: %v; raise max.message.bytes on topic %s", position(e), err, to.table.Topic.Name)
	}
	for _, part := range parts {
		if err := o.encode(ctx, part, part.SizeVT(), to, partition, key); err != nil {
			return err
		}
	}
	to.tally.split++
	return nil
}

func (o *output) encode(ctx context.Context, r *pb.Record, size int, to *route, partition int32, key []byte) error {
	if o.filling.Size() > 0 && o.filling.Size()+size > waveSize {
		if err := o.send(ctx); err != nil {
			return err
		}
	}
	to.tally.bytes += size
	_, err := r.MarshalToSizedBufferVT(o.filling.Add(to.topic, partition, key, size))
	return err
}

// send hands the filled wave to Kafka, once the one before it is acknowledged.
func (o *output) send(ctx context.Context) error {
	if err := o.wait(); err != nil {
		return err
	}
	w, tallies := o.filling, map[*tableMetrics]tally{}
	for _, to := range o.routes {
		if to.tally != (tally{}) {
			tallies[to.metrics], to.tally = to.tally, tally{}
		}
	}
	sent := make(chan error, 1)
	o.filling, o.sent = o.sink.waves.Get().(*kafka.Wave), sent
	go func() {
		if err := o.publisher.Publish(ctx, w); err != nil {
			for m := range tallies {
				m.failures.Inc()
			}
			sent <- kafkaStatus(err)
			return
		}
		for m, t := range tallies {
			m.published(t, time.Now())
		}
		if w.Size() <= waveSize { // One that a huge record has stretched is not worth keeping.
			w.Reset()
			o.sink.waves.Put(w)
		}
		sent <- nil
	}()
	return nil
}

// wait returns once no wave is with Kafka.
func (o *output) wait() error {
	if o.sent == nil {
		return nil
	}
	defer func() { o.sent = nil }()
	return <-o.sent
}

// finish returns once Kafka has acknowledged everything that was added.
func (o *output) finish(ctx context.Context) error {
	if err := o.send(ctx); err != nil {
		return err
	}
	o.sink.waves.Put(o.filling)
	return o.wait()
}

func position(e *pb.WalEntry) string {
	return fmt.Sprintf("table %s, region %s, sequence %d", e.Table, e.Region, e.SequenceId)
}
