package hbase

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/parts"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// An output turns one batch's entries into records, and shares them among its streams by partition.
type output struct {
	sink      *Sink
	publisher *kafka.Publisher
	peer      peer
	warn      func(string)

	routes      map[string]*route // by HBase's name for the table
	rows        rows
	partitioner *kafka.Partitioner
	record      pb.Record // what the current entry's records share
	value       []byte    // the record being serialized
	streams     [streamCount]stream
}

// A route is where a table's changes go, for the length of a batch.
type route struct {
	table   catalog.Table
	topic   *kafka.Topic
	metrics *tableMetrics
	dropped bool // the source no longer has the table
}

func newOutput(s *Sink, publisher *kafka.Publisher, b *pb.Batch, p peer, warn func(string)) *output {
	o := &output{sink: s, publisher: publisher, peer: p, warn: warn, routes: map[string]*route{}, partitioner: kafka.NewPartitioner()}
	for i := range o.streams {
		o.streams[i] = stream{publisher: publisher, spare: &s.waves}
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
	r.Table, r.CommitTimeMicros = to.table.Name, e.WriteTimeMillis*1000
	r.Hbase.Region, r.Hbase.SequenceId, r.Hbase.EarlierClusterIds = e.Region, e.SequenceId, e.EarlierClusterIds
	r.Hbase.PartitionCount, r.Hbase.KeyedByRegion = uint32(to.topic.Partitions()), to.table.Key == catalog.KeyRegion
	if loaded != nil {
		if err := o.addNotice(ctx, e, to, &pb.Notice{Kind: &pb.Notice_BulkLoad{BulkLoad: loaded}}); err != nil {
			return err
		}
		o.stream(0).tally(to).bulkLoads++
	}
	return o.addRows(ctx, e, to)
}

// addNotice gives every partition a copy.
func (o *output) addNotice(ctx context.Context, e *pb.WalEntry, to *route, notice *pb.Notice) error {
	o.record.Form, o.record.Notice = pb.Form_FORM_NOTICE, notice
	value, err := o.record.MarshalVT()
	for partition := int32(0); partition < to.topic.Partitions() && err == nil; partition++ {
		err = o.put(ctx, e, to, partition, nil, value)
	}
	return err
}

// addRows is the hot path. What an entry's rows share is serialized once, and each row's own fields follow it.
func (o *output) addRows(ctx context.Context, e *pb.WalEntry, to *route) error {
	o.record.Form, o.record.Notice = pb.Form_FORM_DELTA, nil
	shared := o.record.SizeVT()
	o.value = slices.Grow(o.value[:0], shared)[:shared]
	if _, err := o.record.MarshalToSizedBufferVT(o.value); err != nil {
		return err
	}
	var region []byte
	if o.record.Hbase.KeyedByRegion {
		region = []byte(e.Region)
	}
	for o.rows.more() {
		value, key, cells := o.rows.next(o.value[:shared])
		if o.value = value; region != nil {
			key = region
		}
		partition := o.partitioner.Partition(to.topic, key)
		if err := o.put(ctx, e, to, partition, key, value); err != nil {
			return err
		}
		o.stream(partition).tally(to).add(cells, e)
	}
	return nil
}

// put adds a serialized record to a partition, in parts if it is too large for the topic.
func (o *output) put(ctx context.Context, e *pb.WalEntry, to *route, partition int32, key, value []byte) error {
	s, room := o.stream(partition), to.topic.Room(key)
	if len(value) <= room {
		return s.add(ctx, to, partition, key, value)
	}
	for part, err := range parts.Split(value, room) {
		if err != nil {
			to.metrics.failures.Inc()
			return status.Errorf(codes.FailedPrecondition, "%s: %v; raise max.message.bytes on topic %s", position(e), err, to.table.Topic.Name)
		}
		if err := s.add(ctx, to, partition, key, part); err != nil {
			return err
		}
	}
	s.tally(to).split++
	return nil
}

func (o *output) stream(partition int32) *stream { return &o.streams[partition%streamCount] }

// finish returns once Kafka has acknowledged everything that was added.
func (o *output) finish(ctx context.Context) error {
	for i := range o.streams {
		if err := o.streams[i].send(ctx); err != nil {
			return err
		}
	}
	return o.wait()
}

// wait returns once no wave is with Kafka.
func (o *output) wait() (err error) {
	for i := range o.streams {
		err = cmp.Or(err, o.streams[i].wait())
	}
	return err
}

func position(e *pb.WalEntry) string {
	return fmt.Sprintf("table %s, region %s, sequence %d", e.Table, e.Region, e.SequenceId)
}
