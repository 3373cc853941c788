package hbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/stores"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A Snapshot is one attempt to publish a table's existing rows, from wherever the last one stopped.
type Snapshot struct {
	control.Snapshot // with its Rate and Regions settled
	Source           catalog.Table
	Stores           *stores.Set
	Publisher        *kafka.Publisher
	Board            *control.Board
	Published        prometheus.Counter

	client    *hbase.Client
	clusterID []byte
	limiter   *rate.Limiter
}

// Run returns nil once every partition has the end notice. Otherwise it saves how far it came, and why it stopped.
func (s *Snapshot) Run(ctx context.Context) error {
	s.Scan.ID, s.Scan.Error = s.ID, ""
	err := s.run(ctx)
	if err != nil && ctx.Err() == nil {
		s.Scan.Error = err.Error()
	}
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	return cmp.Or(err, s.Board.SetScan(saving, s.Task, s.Scan))
}

func (s *Snapshot) run(ctx context.Context) error {
	regions, err := s.begin(ctx)
	if err != nil {
		return err
	}
	left := newRanges(s.Scan, regions)
	err = s.scanAll(ctx, left)
	if s.Scan = left.checkpoint(); err != nil {
		return err
	}
	err = s.announce(ctx, &pb.Notice{Kind: &pb.Notice_SnapshotEnd{SnapshotEnd: &pb.SnapshotEnd{Rows: uint64(s.Scan.Rows)}}})
	s.Scan.Ended = err == nil
	return err
}

// begin finds the table, and publishes the start notice unless an earlier attempt has.
func (s *Snapshot) begin(ctx context.Context) (regions []hbase.Region, err error) {
	if s.clusterID, err = s.Stores.Reach(ctx, s.Source.Store); err != nil {
		return nil, err
	}
	s.client = s.Stores.HBase(s.Source.Store)
	asking, cancel := context.WithTimeout(ctx, stores.AnswerTimeout)
	defer cancel()
	regions, err = s.client.Regions(asking, s.Source.Source)
	if _, missing := errors.AsType[*hbase.MissingTableError](err); missing {
		return nil, fmt.Errorf("store %s: %w; create it, or correct its entry in `tables`", s.Source.Store, err)
	}
	if err != nil || s.Scan.Cursor != nil {
		return regions, err
	}
	families, err := s.families(asking)
	if err != nil {
		return nil, err
	}
	start := new(pb.SnapshotStart)
	for _, family := range families {
		start.Families = append(start.Families, []byte(family))
	}
	if err := s.announce(ctx, &pb.Notice{Kind: &pb.Notice_SnapshotStart{SnapshotStart: start}}); err != nil {
		return nil, err
	}
	s.Scan.Cursor = &control.Cursor{Families: families, Rest: new(control.KeyRange)}
	return regions, s.Board.SetScan(ctx, s.Task, s.Scan)
}

// families insists on a peer, since what is written between a scan and a later add_peer would be in neither.
func (s *Snapshot) families(ctx context.Context) ([]string, error) {
	schema, err := s.client.Describe(ctx, s.Source.Source)
	if err != nil {
		return nil, err
	}
	capture, err := s.client.Capture(ctx)
	families, shipped := capture.Families(schema)
	switch {
	case s.NoPeer:
		return families, nil
	case err == nil && !shipped:
		err = fmt.Errorf("no peer ships table %s to Tailrace yet, so changes after the scan would be missed; "+
			"add the one that `tailrace peer` prints, and give the table's families REPLICATION_SCOPE => 1", s.Source.Source)
	}
	return families, err
}

// scanAll runs the scanners, and saves their progress meanwhile.
func (s *Snapshot) scanAll(ctx context.Context, left *ranges) error {
	s.limiter = rate.NewLimiter(rate.Limit(cmp.Or(float64(s.Rate), float64(rate.Inf))), s.rowsPerFetch())
	all, ctx := errgroup.WithContext(ctx)
	var scanning sync.WaitGroup
	for range s.Regions {
		scanning.Add(1)
		all.Go(func() error {
			defer scanning.Done()
			return newScanner(s, left).run(ctx)
		})
	}
	saving, stop := context.WithCancel(ctx)
	all.Go(func() error {
		for retry.Sleep(saving, control.BeatEvery/2) == nil {
			if err := s.Board.SetScan(ctx, s.Task, left.checkpoint()); err != nil {
				return err
			}
		}
		return nil
	})
	scanning.Wait()
	stop()
	return all.Wait()
}

// rowsPerFetch keeps a slow snapshot's rows from waiting in memory.
func (s *Snapshot) rowsPerFetch() int {
	if s.Rate == 0 {
		return 1000
	}
	return min(1000, 1+s.Rate/s.Regions/4)
}

func (s *Snapshot) record(form pb.Form) *pb.Record {
	return &pb.Record{
		FormatVersion: record.FormatVersion, Form: form, Table: s.Source.Name, CommitTimeMicros: time.Now().UnixMilli() * 1000,
		SnapshotId: s.ID, Hbase: &pb.HBaseOrigin{ClusterId: s.clusterID},
	}
}

// announce gives every partition a notice.
func (s *Snapshot) announce(ctx context.Context, notice *pb.Notice) error {
	topic, err := s.Publisher.Topic(ctx, s.Source.Topic)
	if err != nil {
		return err
	}
	r := s.record(pb.Form_FORM_NOTICE)
	r.Notice = notice
	value, err := r.MarshalVT()
	if err != nil {
		return err
	}
	wave := new(kafka.Wave)
	for partition := range topic.Partitions() {
		wave.Add(topic, partition, nil, value)
	}
	return s.Publisher.Publish(ctx, wave)
}
