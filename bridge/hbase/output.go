package hbase

import (
	"context"
	"fmt"
	"slices"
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
	record      pb.Record // what the current entry's records share
	shared      []byte    // the same, serialized
	own         pb.Record // the rest of the current one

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
		return nil // Only markers, perhaps of a table that the peer does not ship and that must not get a topic.
	}
	to, err := o.route(ctx, e)
	if err != nil {
		return err
	}
	r := &o.record
	r.Form, r.Table, r.CommitTimeMicros = pb.Form_FORM_DELTA, to.table.Name, e.WriteTimeMillis*1000
	r.Hbase.Region, r.Hbase.SequenceId, r.Hbase.EarlierClusterIds = e.Region, e.SequenceId, e.EarlierClusterIds
	if loaded != nil {
		if err := o.addNotice(ctx, e, to, &pb.Notice{Kind: &pb.Notice_BulkLoad{BulkLoad: loaded}}); err != nil {
			return err
		}
		to.tally.bulkLoads++
	}
	return o.addRows(ctx, e, to)
}

// addNotice gives every partition a copy.
func (o *output) addNotice(ctx context.Context, e *pb.WalEntry, to *route, notice *pb.Notice) error {
	r := o.whole()
	r.Form, r.Notice = pb.Form_FORM_NOTICE, notice
	for partition := range to.topic.Partitions() {
		if err := o.put(ctx, e, r, to, partition, nil); err != nil {
			return err
		}
	}
	return nil
}

// addRows is the hot path. What an entry's rows share is serialized once, since protobuf messages may be concatenated.
func (o *output) addRows(ctx context.Context, e *pb.WalEntry, to *route) (err error) {
	size := o.record.SizeVT()
	o.shared = slices.Grow(o.shared[:0], size)[:size]
	if _, err := o.record.MarshalToSizedBufferVT(o.shared); err != nil {
		return err
	}
	var region []byte
	if to.table.Key == catalog.KeyRegion {
		region = []byte(e.Region)
	}
	for own := &o.own; o.rows.more(); {
		own.Row, own.Cells = o.rows.next()
		key := region
		if key == nil {
			key = own.Row
		}
		partition := o.partitioner.Partition(to.topic, key)
		if size := len(o.shared) + own.SizeVT(); size <= to.topic.Room(key) {
			err = o.encode(ctx, o.shared, own, size, to, partition, key)
		} else {
			r := o.whole()
			r.Row, r.Cells = own.Row, own.Cells
			err = o.put(ctx, e, r, to, partition, key)
		}
		if err != nil {
			return err
		}
		to.tally.add(len(own.Cells), e)
	}
	return nil
}

// whole returns a new record with the fields that the current entry's records share.
func (o *output) whole() *pb.Record {
	r := &o.record
	return &pb.Record{FormatVersion: r.FormatVersion, Form: r.Form, Table: r.Table, CommitTimeMicros: r.CommitTimeMicros, Hbase: r.Hbase}
}

// put adds a record to a partition, in parts if it is too large for the topic.
func (o *output) put(ctx context.Context, e *pb.WalEntry, r *pb.Record, to *route, partition int32, key []byte) (err error) {
	parts := []*pb.Record{r}
	if room := to.topic.Room(key); r.SizeVT() > room {
		if parts, err = record.Split(r, room); err != nil {
			to.metrics.failures.Inc()
			return status.Errorf(codes.FailedPrecondition, "%s: %v; raise max.message.bytes on topic %s", position(e), err, to.table.Topic.Name)
		}
		to.tally.split++
	}
	for _, part := range parts {
		if err := o.encode(ctx, nil, part, part.SizeVT(), to, partition, key); err != nil {
			return err
		}
	}
	return nil
}

// encode adds a Kafka record of the given size, whose value is some serialized fields and then r's.
func (o *output) encode(ctx context.Context, fields []byte, r *pb.Record, size int, to *route, partition int32, key []byte) error {
	if o.filling.Size() > 0 && o.filling.Size()+size > waveSize {
		if err := o.send(ctx); err != nil {
			return err
		}
	}
	to.tally.bytes += size
	value := o.filling.Add(to.topic, partition, key, size)
	_, err := r.MarshalToSizedBufferVT(value[copy(value, fields):])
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
		if w.Size() <= 2*waveSize { // One that a huge record has stretched is not worth keeping.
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
