package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/testbed"
)

// A span is a range of moments that a backup can restore.
type span struct {
	Table       string
	From, Until time.Time
}

func (s *soak) backedUp() map[string]*ledger {
	return map[string]*ledger{"messages": &s.messages.ledger, "users": &s.users.ledger, "shop.orders": &s.orders.ledger}
}

// awaitSpans returns the ranges, once each table's has reached the present.
func (s *soak) awaitSpans(ctx context.Context) (spans []span, err error) {
	now := time.Now()
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	err = testbed.Await(ctx, func() (err error) {
		spans, err = testbed.JSONLines[span](s.command(ctx, "backup", "list", "--json"))
		for table := range s.backedUp() {
			if !slices.ContainsFunc(spans, func(r span) bool { return r.Table == table && r.Until.After(now) }) {
				return errors.Join(err, s.alive(), fmt.Errorf("the backup of %s has not reached %s: %v", table, now, spans), retry.Sleep(ctx, 2*time.Second))
			}
		}
		return err
	})
	return spans, err
}

// restore compares a table as it was at a moment.
func (s *soak) restore(table string, m moment) comparison {
	at := m.at.Format("2006-01-02T15:04:05.000Z07:00")
	return comparison{name: "the restore of " + table + " to " + at, want: m.rows.bag(), read: func(ctx context.Context) (bag, error) {
		s.restored++
		name := fmt.Sprint("restored", s.restored)
		if _, err := s.command(ctx, "backup", "restore", "continuous", table, "--at", at, "--to", "main", "--as", name); err != nil {
			return nil, err
		}
		return s.hbaseRows(name)(ctx)
	}}
}

// compareRestores restores each table to the present, and to two moments among the faults.
func (s *soak) compareRestores(ctx context.Context) error {
	for _, l := range s.backedUp() {
		l.mark()
	}
	spans, err := s.awaitSpans(ctx)
	if err != nil {
		return err
	}
	for table, l := range s.backedUp() {
		present, earlier := l.moments[len(l.moments)-1], slices.Clone(l.moments[:len(l.moments)-1])
		if table == "shop.orders" { // A snapshot ends its range until there is a new base. Nothing else here may.
			earlier = slices.DeleteFunc(earlier, func(m moment) bool {
				return !slices.ContainsFunc(spans, func(r span) bool { return r.Table == table && m.at.After(r.From) && m.at.Before(r.Until) })
			})
		}
		if len(earlier) < 2 {
			say("  %s has only %d earlier moments to restore", table, len(earlier))
		}
		s.random(5).Shuffle(len(earlier), func(i, j int) { earlier[i], earlier[j] = earlier[j], earlier[i] })
		for _, m := range append(earlier[:min(2, len(earlier))], present) {
			c := s.restore(table, m)
			if err := c.run(ctx); err != nil {
				return err
			}
			say("%s is equal", c.name)
		}
	}
	_, err = s.command(ctx, "backup", "verify")
	return err
}
