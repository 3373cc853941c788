package mysql

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/retry"
)

// requests are the snapshots that people and jobs have asked of a group of stores. Each store posts its share of one
// here, so that a table with shards in several gets one start and one end. It is safe for concurrent use.
type requests struct {
	board  *control.Board
	tables *catalog.Catalog
	group  []string

	mu      sync.Mutex
	shares  map[string]map[string]share // by snapshot and store
	trouble map[string]string           // by store
}

// A share is what one store has committed of a snapshot.
type share struct {
	started, scanned, ended bool
	rows, estimate          int64
}

// A request is an open one, with its table.
type request struct {
	control.Snapshot
	logical catalog.Table
}

func (r request) key() string { return snapshotKey(r.Table, r.ID) }

func newRequests(board *control.Board, tables *catalog.Catalog, group []string) *requests {
	return &requests{board: board, tables: tables, group: group, shares: map[string]map[string]share{}, trouble: map[string]string{}}
}

// open returns the requests that concern any of some stores, the oldest first.
func (r *requests) open(stores ...string) (open []request, err error) {
	all, err := r.board.OpenSnapshots()
	for _, snapshot := range all {
		t, unfit := r.tables.Table(snapshot.Table)
		if unfit == nil && t.MySQL != nil && slices.ContainsFunc(stores, func(store string) bool { return slices.Contains(t.MySQL.Stores, store) }) {
			open = append(open, request{snapshot, t})
		}
	}
	return open, err
}

func (r *requests) post(key, store string, s share) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shares[key] == nil {
		r.shares[key] = map[string]share{}
	}
	r.shares[key][store] = s
}

// setTrouble says why a store, or a snapshot, is held back. Nil says that it is not.
func (r *requests) setTrouble(storeOrKey string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.trouble, storeOrKey); err != nil {
		r.trouble[storeOrKey] = err.Error()
	}
}

// A standing is how far all of a table's stores have come. The first of them starts and ends the snapshot.
type standing struct {
	share
	accepted     bool
	trouble      string
	storeTrouble bool
}

func (r *requests) standing(key string, stores []string) standing {
	r.mu.Lock()
	defer r.mu.Unlock()
	first := r.shares[key][stores[0]]
	all := standing{share: share{started: first.started, ended: first.ended, scanned: true}, accepted: true, trouble: r.trouble[key]}
	for _, store := range stores {
		s, posted := r.shares[key][store]
		all.accepted, all.scanned = all.accepted && posted, all.scanned && s.scanned
		all.rows, all.estimate = all.rows+s.rows, all.estimate+s.estimate
		if trouble := r.trouble[store]; trouble != "" {
			all.trouble, all.storeTrouble = trouble, true
		}
	}
	return all
}

func (r *requests) ended(key string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.group, func(store string) bool { return r.shares[key][store].ended })
}

func (s share) fraction() float64 {
	if s.ended {
		return 1
	}
	return min(0.99, float64(s.rows)/float64(max(1, s.estimate)))
}

// report keeps the control topic up to date, until ctx ends.
func (r *requests) report(ctx context.Context, log *slog.Logger) {
	for trouble := new(retry.Complaint); retry.Sleep(ctx, tickEvery) == nil; {
		open, err := r.open(r.group...)
		for _, request := range open {
			all := r.standing(request.key(), request.logical.MySQL.Stores)
			if time.Since(request.Time) < 3*retryPause && all.storeTrouble {
				continue // The request may be the remedy, and the store has yet to see it.
			}
			if all.ended || time.Since(request.Scan.Time) >= control.BeatEvery {
				scan := control.Scan{ID: request.ID, Rows: all.rows, Fraction: all.fraction(), Ended: all.ended, Error: all.trouble}
				if failure := r.board.SetScan(ctx, request.Task, scan); !errors.Is(failure, control.ErrSnapshotClosed) {
					err = cmp.Or(err, failure)
				}
			}
		}
		trouble.Make(log, slog.LevelWarn, "cannot report on snapshots", err)
	}
}
