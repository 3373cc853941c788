package mysql

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/mysql/binlog"
	"github.com/tailrace/tailrace/internal/retry"
)

// farewellTimeout bounds what the last report adds to a stop.
const farewellTimeout = time.Second

// health is what `status` is told of a store. It outlasts each stream, and is safe for concurrent use.
type health struct {
	mu     sync.Mutex
	report control.Source
	asides []control.Aside
}

// newHealth goes on from the last leader's reports, until a stream knows better.
func newHealth(board *control.Board, store string) *health {
	h := &health{report: board.Source(store), asides: board.Asides(store)}
	h.report.State, h.report.Leader, h.report.Error = control.Starting, processName(), ""
	return h
}

func processName() string {
	host, _ := os.Hostname() // It only informs.
	return fmt.Sprintf("%s, process %d", host, os.Getpid())
}

func (h *health) following(server string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.report.State, h.report.Server, h.report.Error, h.report.Gap = control.Running, server, "", ""
}

func (h *health) failed(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.report.State, h.report.Error = control.Failing, err.Error()
	if _, final := errors.AsType[*binlog.GapError](err); final {
		h.report.Gap, h.report.Error = err.Error(), ""
	}
}

func (h *health) setAsides(asides []control.Aside) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.asides = asides
}

func (h *health) read() (control.Source, []control.Aside) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.report, h.asides
}

// assessing returns what makes the stream's present health known, once Kafka has committed it.
func (s *stream) assessing() func() {
	var asides []control.Aside
	for _, t := range s.byName {
		switch {
		case t.Gone:
		case t.route == nil:
			asides = append(asides, control.Aside{Source: t.String(), Reason: t.unrouted + "; then restart the bridge"})
		case t.Aside != "":
			asides = append(asides, control.Aside{Source: t.String(), Table: t.route.Name, Reason: t.Aside})
		}
	}
	// Each attempt comes as far as its gap, which is no sign of health.
	following := s.reading && s.gapHere() == nil
	return func() {
		if s.health.setAsides(asides); following {
			s.health.following(string(s.conn.Address()))
		}
	}
}

// report keeps the control topic up to date, until ctx ends.
func (s *source) report(ctx context.Context, board *control.Board) {
	write := func(ctx context.Context, stopped bool) error {
		report, asides := s.health.read()
		if current := s.metrics.lag.moment(s.store); current.After(report.Current) {
			report.Current = current.UTC()
		}
		if stopped {
			report.State = control.Stopped
		}
		if err := board.SetAsides(ctx, s.store, asides); err != nil {
			return err
		}
		return board.SetSource(ctx, s.store, report)
	}
	for trouble := new(retry.Complaint); ctx.Err() == nil; _ = retry.Sleep(ctx, probeEvery) {
		trouble.Make(s.log, slog.LevelWarn, "cannot report on the store", write(ctx, false))
	}
	if errors.Is(context.Cause(ctx), context.Canceled) { // After any other end, a successor may be reporting.
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
		defer cancel()
		_ = write(last, true) // Silence soon says the same.
	}
}
