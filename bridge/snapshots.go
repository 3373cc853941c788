package bridge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"github.com/tailrace/tailrace/bridge/hbase"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
)

const (
	// snapshotsAtOnce bounds the load on a store, and the bridge's memory.
	snapshotsAtOnce = 2
	lookEvery       = 200 * time.Millisecond
	retryPause      = 2 * time.Second
)

// snapshots runs the requests for HBase tables. Of the bridges that know a store, one at a time does so.
type snapshots struct {
	job.Surroundings
	config   SnapshotConfig
	rows     *prometheus.CounterVec
	failures *prometheus.CounterVec

	board     *control.Board
	publisher *kafka.Publisher
}

func newSnapshots(config SnapshotConfig, around job.Surroundings) *snapshots {
	counter := func(name, help string) *prometheus.CounterVec {
		return promauto.With(around.Registry).NewCounterVec(prometheus.CounterOpts{Name: "tailrace_bridge_snapshot_" + name, Help: help}, []string{"table"})
	}
	return &snapshots{
		Surroundings: around, config: config,
		rows:     counter("rows_total", "Existing rows that snapshots published."),
		failures: counter("failures_total", "Attempts at a snapshot that failed."),
	}
}

// run returns when ctx ends. No trouble here holds live changes back.
func (s *snapshots) run(ctx context.Context) {
	if len(s.Stores.HBaseNames()) == 0 || !persist(ctx, s.Log, "cannot take snapshot requests", s.open) {
		return
	}
	defer s.board.Close()
	defer s.publisher.Close()
	var serving sync.WaitGroup
	for _, store := range s.Stores.HBaseNames() {
		serving.Go(func() {
			persist(ctx, s.Log.With("store", store), "cannot take snapshot requests", func(ctx context.Context) error { return s.serve(ctx, store) })
		})
	}
	serving.Wait()
}

// persist repeats an attempt until it succeeds, or ctx ends.
func persist(ctx context.Context, log *slog.Logger, trouble string, attempt func(context.Context) error) (succeeded bool) {
	for failure := new(retry.Complaint); ; {
		err := attempt(ctx)
		if err == nil {
			return true
		}
		failure.Warn(ctx, log, trouble+"; it is tried again", err)
		if retry.Sleep(ctx, retryPause) != nil {
			return false
		}
	}
}

// open waits for the control topic, which whoever first asks for something creates.
func (s *snapshots) open(ctx context.Context) error {
	options, err := s.Brokers.Options()
	for err == nil {
		if s.board, err = control.Open(ctx, options, s.ControlTopic, false); !errors.Is(err, control.ErrNoJobs) {
			break
		}
		err = retry.Sleep(ctx, time.Second)
	}
	if err != nil {
		return err
	}
	if s.publisher, err = kafka.NewPublisher(s.Brokers, kafka.DefaultTuning()); err != nil {
		s.board.Close()
	}
	return err
}

// serve stands for election whenever the store has requests.
func (s *snapshots) serve(ctx context.Context, store string) error {
	for {
		open, err := s.requests(store)
		if len(open) > 0 && err == nil {
			err = s.board.Lead(ctx, "snapshots."+store, func(ctx context.Context) error { return s.lead(ctx, store) })
		}
		if err = cmp.Or(err, retry.Sleep(ctx, lookEvery)); err != nil {
			return err
		}
	}
}

func (s *snapshots) requests(store string) ([]control.Snapshot, error) {
	open, err := s.board.OpenSnapshots()
	return slices.DeleteFunc(open, func(snapshot control.Snapshot) bool {
		table, err := s.Tables.Table(snapshot.Table)
		return err != nil || table.Store != store
	}), err
}

// lead keeps a goroutine for each open request, until there are none.
func (s *snapshots) lead(ctx context.Context, store string) error {
	type attempt struct {
		control.Request
		stop func()
	}
	running, slots := map[control.Task]attempt{}, semaphore.NewWeighted(snapshotsAtOnce)
	defer func() {
		for _, a := range running {
			a.stop()
		}
	}()
	for {
		open, err := s.requests(store)
		if len(open) == 0 || err != nil {
			return err
		}
		for task, a := range running {
			if now, _ := s.board.Snapshot(task); !now.Open() || now.Request != a.Request {
				a.stop()
				delete(running, task)
			}
		}
		for _, snapshot := range open {
			if _, known := running[snapshot.Task]; !known {
				running[snapshot.Task] = attempt{snapshot.Request, s.start(ctx, snapshot.Task, slots)}
			}
		}
		if err := retry.Sleep(ctx, lookEvery); err != nil {
			return err
		}
	}
}

// start works on a snapshot until it ends, or stop is called. One that fails gives up its slot between attempts.
func (s *snapshots) start(ctx context.Context, task control.Task, slots *semaphore.Weighted) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		persist(ctx, s.Log.With("table", task.Table), "a snapshot is held back", func(ctx context.Context) error {
			if err := slots.Acquire(ctx, 1); err != nil {
				return err
			}
			defer slots.Release(1)
			return s.attempt(ctx, task)
		})
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *snapshots) attempt(ctx context.Context, task control.Task) error {
	snapshot, _ := s.board.Snapshot(task)
	table, err := s.Tables.Table(task.Table)
	if err != nil || !snapshot.Open() {
		return err
	}
	snapshot.Rate, snapshot.Regions = cmp.Or(snapshot.Rate, s.config.Rate), cmp.Or(snapshot.Regions, s.config.Regions)
	if snapshot.Scan.Error == "" {
		s.Log.Info("a snapshot is running", "table", task.Table, "id", snapshot.ID, "rows_so_far", snapshot.Scan.Rows)
	}
	failures := s.failures.WithLabelValues(table.Name)
	scan := &hbase.Snapshot{Snapshot: snapshot, Source: table, Stores: s.Stores, Publisher: s.publisher, Board: s.board, Published: s.rows.WithLabelValues(table.Name)}
	switch err = scan.Run(ctx); {
	case err == nil:
		s.Log.Info("a snapshot has ended", "table", task.Table, "id", snapshot.ID, "rows", scan.Scan.Rows)
	case errors.Is(err, control.ErrSnapshotClosed):
		return nil
	case ctx.Err() == nil:
		failures.Inc()
	}
	return err
}
