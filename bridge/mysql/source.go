package mysql

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/mysql"
	"github.com/tailrace/tailrace/internal/mysql/binlog"
	"github.com/tailrace/tailrace/internal/retry"
)

// A source is a store that this process leads.
type source struct {
	*Service
	store    string
	requests *requests
	metrics  *metrics
	health   *health
	log      *slog.Logger

	leap bool // the operator has chosen to go on after a gap
}

// follow runs one stream after another, until ctx ends.
func (s *source) follow(ctx context.Context) {
	s.log.Info("the bridge leads MySQL")
	defer s.metrics.forget(s.store)
	var reporting sync.WaitGroup
	defer reporting.Wait()
	reporting.Go(func() { s.report(ctx, s.requests.board) })
	up, failures := s.metrics.lead(s.store)
	for trouble := new(retry.Complaint); ; {
		err := s.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		up.Set(0)
		failures.Inc()
		s.health.failed(err)
		if s.requests.setTrouble(s.store, err); s.leap {
			s.requests.setTrouble(s.store, nil)
		}
		if _, final := errors.AsType[*binlog.GapError](err); final {
			trouble.Make(s.log, slog.LevelError, "MySQL's changes have stopped", err)
		} else {
			trouble.Make(s.log, slog.LevelWarn, "MySQL's changes are held back; it is tried again", err)
		}
		if retry.Sleep(ctx, retryPause) != nil {
			return
		}
	}
}

func (s *source) attempt(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	topic := stateTopic(s.ControlTopic, s.store)
	// Only once the last writer is fenced is its state final.
	writer, err := kafka.NewTransactor(ctx, s.Brokers, topic)
	if err != nil {
		return err
	}
	defer writer.Close()
	state, err := claimState(ctx, s.Brokers, writer, topic)
	if err != nil {
		return err
	}
	config, _ := s.Stores.MySQL(s.store) // The catalogue names only such stores.
	conn, err := config.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.FitToFollow(); err != nil {
		return err
	}

	stream := newStream(s, state, conn, newOutput(ctx, writer))
	err = stream.run(ctx)
	if stream.out.err == nil && state.progress != nil && wasReset(ctx, conn, state.progress.Position) {
		err = binlog.ErrReset
	}
	if _, final := errors.AsType[*binlog.GapError](err); final {
		return stream.meetGap(err)
	}
	return fmt.Errorf("following %s: %w", conn.Address(), err)
}

// wasReset looks at once, before the server's numbers can pass a position again.
func wasReset(ctx context.Context, followed *mysql.Conn, position mysql.Position) bool {
	conn, err := followed.Another(ctx)
	if err != nil {
		return false // The next attempt looks too.
	}
	defer conn.Close()
	now, err := conn.Now()
	return err == nil && binlog.WasReset(now, position)
}

// captured returns the logical table that a store's table feeds, if any.
func captured(tables *catalog.Catalog, store string, name mysql.Name) (catalog.Table, bool, error) {
	return tables.FromMySQL(store, name.String(), name.IsInternal())
}

func (s *source) wanted(name mysql.Name) bool {
	_, ok, _ := captured(s.Tables, s.store, name) // The error is reported when the table joins.
	return ok
}

func now() int64 { return time.Now().UnixMicro() }
