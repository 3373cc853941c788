package hbase

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/parts"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

const (
	// scannerLife is how stale a published row can be. A scanner shows the table as it was when it opened,
	// and a row that trails far behind its own tombstone may find that compacted away in a copy.
	scannerLife = 2 * time.Second
	// waveLife keeps a slow snapshot's progress moving.
	waveLife = 500 * time.Millisecond
)

// A scanner publishes one range of a snapshot after another.
type scanner struct {
	*Snapshot
	left        *ranges
	options     hbase.ReadOptions
	partitioner *kafka.Partitioner
	wave        kafka.Wave
	rows        int // in the wave
	value       []byte
}

func newScanner(s *Snapshot, left *ranges) *scanner {
	// Raw, because an old tombstone also hides what is written under it later.
	options := hbase.ReadOptions{Families: s.Scan.Cursor.Families, Raw: true, AllVersions: true, RowsPerFetch: s.rowsPerFetch()}
	return &scanner{Snapshot: s, left: left, options: options, partitioner: kafka.NewPartitioner()}
}

func (s *scanner) run(ctx context.Context) error {
	for keys := s.left.take(); keys != nil; keys = s.left.take() {
		for more := true; more; more = keys.Start != nil {
			if err := s.scanAWhile(ctx, keys); err != nil {
				return err
			}
		}
	}
	return nil
}

// scanAWhile publishes what one of HBase's scanners gives in its life, and advances the range.
func (s *scanner) scanAWhile(ctx context.Context, keys *control.KeyRange) error {
	topic, err := s.Publisher.Topic(ctx, s.Source.Topic)
	if err != nil {
		return err
	}
	r := s.record(pb.Form_FORM_DELTA)
	r.Hbase.PartitionCount, r.Hbase.KeyedByRegion = uint32(topic.Partitions()), s.Source.Key == catalog.KeyRegion
	opened, sent := time.Now(), time.Now()
	for row, err := range s.client.Scan(ctx, s.Source.Source, keys.Start, keys.Stop, s.options) {
		if err == nil {
			err = s.limiter.Wait(ctx)
		}
		if err == nil {
			err = s.add(topic, r, row)
		}
		if err != nil {
			return err
		}
		if s.wave.Size() < waveSize && time.Since(sent) < waveLife {
			continue
		}
		if err := s.publish(ctx, keys, hbase.Successor(row.Key)); err != nil || keys.Start == nil || time.Since(opened) > scannerLife {
			return err
		}
		sent = time.Now()
	}
	return s.publish(ctx, keys, nil)
}

func (s *scanner) add(topic *kafka.Topic, r *pb.Record, row hbase.Row) error {
	// Of equal cells HBase lists the winner first, and a record last.
	r.Cells = slices.CompactFunc(row.Cells, func(a, b *pb.Cell) bool {
		return a.Timestamp == b.Timestamp && a.Kind == b.Kind && bytes.Equal(a.Qualifier, b.Qualifier) && bytes.Equal(a.Family, b.Family)
	})
	r.Row, r.Hbase.Region, r.Hbase.SequenceId = row.Key, row.Region, row.ReadPoint
	size := r.SizeVT()
	s.value = slices.Grow(s.value[:0], size)[:size]
	if _, err := r.MarshalToSizedBufferVT(s.value); err != nil {
		return err
	}
	key := row.Key
	if r.Hbase.KeyedByRegion {
		key = []byte(row.Region)
	}
	s.rows++
	partition, room := s.partitioner.Partition(topic, key), topic.Room(key)
	for part, err := range parts.Split(s.value, room) {
		if err != nil {
			return fmt.Errorf("row '%s': %w; raise max.message.bytes on topic %s, or make the row smaller", record.Escape(row.Key), err, s.Source.Topic.Name)
		}
		s.wave.Add(topic, partition, key, part)
	}
	return nil
}

func (s *scanner) publish(ctx context.Context, keys *control.KeyRange, next []byte) error {
	if err := s.Publisher.Publish(ctx, &s.wave); err != nil {
		return err
	}
	s.left.advance(keys, next, s.rows)
	s.Published.Add(float64(s.rows))
	s.wave.Reset()
	s.rows = 0
	return nil
}
