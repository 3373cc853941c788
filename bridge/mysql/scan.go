package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tailrace/tailrace/internal/mysql"
	"github.com/tailrace/tailrace/internal/mysql/column"
	"github.com/tailrace/tailrace/internal/retry"
	pb "github.com/tailrace/tailrace/proto"
)

const (
	// firstChunk is small, since nothing is known yet of the rows' size.
	firstChunk = 256
	// spoiledPause leaves the server alone while a table keeps changing under a scan.
	spoiledPause = 20 * time.Millisecond
	spoiledLimit = 100
	// doubtLimit is how many views of a table without a key are tried before it is locked for one.
	doubtLimit    = 80
	progressEvery = 30 * time.Second
)

var errBusy = errors.New("it keeps changing while it is read; the bridge must catch up with the binlog")

// A scan is a task's goroutine. It touches the stream, the table and the snapshot only in the stream's turns.
type scan struct {
	s *stream
	t *table
	n *snapshotState // nil to read only the columns

	name    mysql.Name
	options column.Options
	conn    *mysql.Conn
	view    mysql.View
	doubted int // views in a row that could not be placed among the inserts
	chunk   chunk
	limit   int // rows to ask for
	rate    int
	logged  time.Time
}

func newScan(s *stream, t *table, n *snapshotState) *scan {
	return &scan{s: s, t: t, n: n, name: t.Name, options: t.options(), limit: firstChunk, logged: time.Now()}
}

// An outcome is what became of one step of a scan.
type outcome int

const (
	spoiled outcome = iota
	advanced
	finished
)

func (sc *scan) run(ctx context.Context) (err error) {
	if sc.conn, err = sc.s.conn.Another(ctx); err != nil {
		return err
	}
	defer sc.conn.Close()
	if err := sc.conn.Do(column.SessionSettings, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"); err != nil {
		return err
	}
	// A row that changed before the start notice must not be left out of a chunk, so that comes in a step of its own.
	for step, failures := sc.begin, 0; failures < spoiledLimit; {
		switch result, err := sc.step(ctx, step); {
		case err != nil || result == finished:
			return err
		case result == advanced:
			step, failures = sc.next, 0
		default:
			failures++
			if err := retry.Sleep(ctx, spoiledPause); err != nil {
				return err
			}
		}
	}
	return errBusy
}

// step opens a window, and calls read with a view of the table that has all that was published before then.
func (sc *scan) step(ctx context.Context, read func(context.Context, *column.Table, column.Bound) (outcome, error)) (result outcome, err error) {
	var published mysql.Position
	var after column.Bound
	if err := sc.s.next(ctx, func() {
		sc.t.window, published = &window{changed: map[string]bool{}}, sc.s.reader.Checkpoint().Position
		if sc.n != nil {
			after, sc.rate = sc.n.Cursor.After, cmp.Or(sc.n.rate, sc.s.SnapshotRate)
		}
	}); err != nil {
		return spoiled, err
	}
	if err := sc.conn.AwaitVisible(published, sc.s.metrics.waits.WithLabelValues(sc.s.store).Inc); err != nil {
		return spoiled, err
	}
	if err := sc.openView(ctx); err != nil {
		return spoiled, err
	}
	layout, cause := look(sc.conn, sc.name, sc.options)
	if cause == nil {
		began := time.Now()
		if result, err = read(ctx, layout, after); err != nil {
			return result, err
		}
		return result, cmp.Or(sc.conn.Do("COMMIT"), sc.pace(ctx, began))
	}
	if _, unreadable := errors.AsType[*unreadableError](cause); !unreadable && !errors.Is(cause, errMissing) {
		return spoiled, cause
	}
	// The server is ahead of the stream, which may yet come to the statement that explains this.
	return sc.close(ctx, nil, true, func() outcome {
		if errors.Is(cause, errMissing) {
			sc.s.drop(sc.t, "")
		} else {
			sc.s.setAside(sc.t, cause)
		}
		return finished
	})
}

func (sc *scan) openView(ctx context.Context) (err error) {
	if sc.doubted < doubtLimit {
		sc.view, err = sc.conn.OpenView()
		return err
	}
	sc.doubted = 0
	if sc.view, err = sc.conn.OpenViewOf(ctx, sc.name); err != nil {
		return fmt.Errorf("it has no key, and no moment without an insert being committed, so it must be locked for one: %w", err)
	}
	return nil
}

// close closes the window, once the stream has passed all that the view can hold. Unless the
// window is spoiled, the stream then adopts the layout, if any, and calls use.
func (sc *scan) close(ctx context.Context, layout *column.Table, release bool, use func() outcome) (outcome, error) {
	end, err := sc.conn.End()
	if err == nil && release {
		err = sc.conn.Do("COMMIT") // Waiting for the stream must not hold DDL back.
	}
	if err != nil {
		return spoiled, err
	}
	var result outcome
	if err := sc.s.at(ctx, end, func() {
		defer func() { sc.t.window = nil }()
		if sc.t.window.spoiled {
			return
		}
		if layout != nil {
			sc.s.adoptSeen(sc.t, layout)
		}
		if ctx.Err() == nil { // Adopting can end this task.
			result = use()
		}
	}); err != nil {
		return spoiled, err
	}
	return result, nil
}

// begin publishes the table's schema, and the start of the snapshot.
func (sc *scan) begin(ctx context.Context, layout *column.Table, _ column.Bound) (outcome, error) {
	if sc.n == nil {
		return sc.close(ctx, layout, true, func() outcome { return finished })
	}
	facts, err := sc.conn.Facts(sc.name)
	if err != nil {
		return spoiled, err
	}
	if len(layout.Schema.Key) == 0 && facts.Engine != "InnoDB" {
		return spoiled, &unreadableError{fmt.Errorf("it has no key, and its engine, %s, gives no consistent view; give it a primary key", facts.Engine)}
	}
	return sc.close(ctx, layout, true, func() outcome {
		// The shards that are left are taken to be like this one.
		sc.n.Estimate = sc.n.DoneRows + facts.Rows*int64(len(sc.n.Members)-sc.n.Done)
		sc.s.start(sc.n, sc.t.schema)
		sc.s.log.Info("a snapshot is running", "table", sc.n.Table, "source", sc.name, "id", sc.n.ID, "rows_so_far", sc.n.DoneRows+sc.n.Cursor.Rows)
		return advanced
	})
}

// next publishes the next chunk, but for the rows that changed in its window.
func (sc *scan) next(ctx context.Context, layout *column.Table, after column.Bound) (outcome, error) {
	if len(layout.Schema.Key) == 0 {
		return sc.whole(ctx, layout)
	}
	limit := min(sc.limit, sc.most())
	query, err := layout.Select(after, limit)
	if errors.Is(err, column.ErrStaleBound) {
		return sc.close(ctx, layout, true, func() outcome {
			sc.n.Cursor = cursor{}
			return advanced
		})
	}
	if err != nil {
		return spoiled, err
	}
	selected, err := sc.chunk.read(sc.conn, layout, query, func() error { return nil })
	if err != nil {
		return spoiled, err
	}
	last := selected < limit && selected == len(sc.chunk.rows)
	sc.limit = max(1, limit/2)
	return sc.close(ctx, layout, true, func() outcome {
		if sc.chunk.lacks(sc.t.window) {
			return spoiled
		}
		sc.limit = min(4*limit, sc.chunk.fitting())
		return sc.publish(last)
	})
}

// whole publishes a table without a key, from one view. Nothing can match its rows up with those that the stream
// has published, so a truncate makes way for them, and those that came after the view are published again.
func (sc *scan) whole(ctx context.Context, layout *column.Table) (outcome, error) {
	query, err := layout.Select(nil, 0)
	if err != nil {
		return spoiled, err
	}
	result, err := sc.close(ctx, layout, false, func() outcome {
		later, sure := sc.t.window.beyond(sc.view)
		if !sure {
			sc.doubted++
			return spoiled
		}
		sc.n.Cursor = cursor{}
		sc.s.announce(sc.t, sc.n.ID, &pb.Notice{Kind: &pb.Notice_Truncate{Truncate: new(pb.Truncate)}})
		for _, cells := range later {
			sc.chunk.add(nil, cells)
		}
		defer sc.chunk.reset()
		return sc.publish(false)
	})
	if result != advanced {
		return result, err
	}
	began := time.Now()
	sc.chunk.most = sc.most()
	_, err = sc.chunk.read(sc.conn, layout, query, func() error {
		if err := sc.s.next(ctx, func() { sc.publish(false) }); err != nil {
			return err
		}
		defer func() { began = time.Now() }()
		return sc.pace(ctx, began)
	})
	if err != nil {
		return spoiled, err
	}
	return finished, sc.s.next(ctx, func() { sc.publish(true) })
}

// most is how many rows a chunk may have. Under a rate, a fifth of a second's keep the load even.
func (sc *scan) most() int {
	if sc.rate > 0 {
		return min(sc.s.ChunkRows, max(1, sc.rate/5))
	}
	return sc.s.ChunkRows
}

// pace waits out the time that the chunk's rows are due, and empties it.
func (sc *scan) pace(ctx context.Context, began time.Time) error {
	rows := len(sc.chunk.rows)
	if sc.chunk.reset(); sc.rate == 0 {
		return nil
	}
	return retry.Sleep(ctx, time.Until(began.Add(time.Duration(rows)*time.Second/time.Duration(sc.rate))))
}

// publish runs in the stream's turn. The rows and the cursor that follows them share a Kafka transaction.
func (sc *scan) publish(last bool) outcome {
	s, t, n := sc.s, sc.t, sc.n
	head := s.headOf(t, n.ID)
	for key, cells := range sc.chunk.all() {
		if len(t.schema.Key) == 0 {
			key = nil
		} else if t.window.changed[string(key)] {
			continue
		}
		if err := s.emit(t, head, nil, image{op: pb.Op_OP_INSERT, key: key, after: cells}); err != nil {
			s.setAside(t, err)
			return finished
		}
		n.Cursor.Rows++
		t.route.pending.snapshotRows++
	}
	n.Cursor.After = append(column.Bound(nil), sc.chunk.bound...)
	s.saveSnapshot(n)
	s.requests.setTrouble(n.key(), nil)
	if time.Since(sc.logged) > progressEvery {
		sc.logged = time.Now()
		s.log.Info("a snapshot is running", "table", n.Table, "id", n.ID, "rows_so_far", n.DoneRows+n.Cursor.Rows, "estimate", n.Estimate)
	}
	if !last {
		return advanced
	}
	s.finishMember(n)
	return finished
}
