package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/testbed"
)

// A comparison is one outcome of the pipeline, and what the ledgers say that it must be.
type comparison struct {
	name string
	want bag
	read func(context.Context) (bag, error)
	// counts is set if a change that took effect twice would show.
	counts bool
}

// A difference is an error.
type difference struct {
	name             string
	lacking, surplus bag
}

func (d *difference) Error() string {
	return fmt.Sprintf("%s: lacking %s, surplus %s", d.name, d.lacking, d.surplus)
}

func (c comparison) run(ctx context.Context) error {
	got, err := c.read(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	if d := (&difference{c.name, c.want.without(got), got.without(c.want)}); len(d.lacking)+len(d.surplus) > 0 {
		return d
	}
	return nil
}

// sources compares the ledgers with the sources, so that a server's fault is not taken for Tailrace's.
func (s *soak) sources() []comparison {
	return []comparison{
		{name: "the source messages", want: s.messages.rows.bag(), read: s.hbaseRows("messages")},
		{name: "the source users", want: s.users.rows.bag(), read: s.hbaseRows("users")},
		{name: "the source orders", want: s.orders.rows.bag(), read: sqlRows(s.mysql.DB, "SELECT id, qty, status FROM shop.orders")},
	}
}

func (s *soak) comparisons(ctx context.Context) ([]comparison, error) {
	// A put that HBase's client sent again may have been written twice, which only the source can tell.
	stored, err := s.hbase.Scan(ctx, "messages", false)
	if err != nil {
		return nil, err
	}
	by, floods, ops := map[string]bag{"lang": {}, "sender": {}}, bag{}, bag{}
	for _, cell := range stored {
		by[string(cell.Qualifier)][string(cell.Value)]++
	}
	for sender, n := range by["sender"] {
		if n > floodLimit {
			floods[offence(sender, 1)] = 1
		}
	}
	for change, n := range s.orders.changes {
		ops[strings.Fields(change)[0]] += n
	}
	users, orders := s.users.rows.bag(), s.orders.rows.bag()
	const changes = "SELECT concat_ws(' ', _tailrace_op, id, status) FROM %s WHERE _tailrace_op IN ('insert', 'update', 'delete')"
	all := []comparison{
		{"messages in HBase", versions(stored), s.hbaseVersions("copy:messages"), false},
		{"users in HBase", users, s.hbaseRows("copy:users"), false},
		{"orders in HBase", orders, s.hbaseRows("copy:shop.orders"), false},
		{"users in PostgreSQL", users, sqlRows(s.postgres.DB, "SELECT convert_from(row_key, 'UTF8'), d_city AS city, d_name AS name FROM mirror.users"), false},
		{"orders in PostgreSQL", orders, sqlRows(s.postgres.DB, "SELECT id, qty, status FROM mirror.orders"), false},
		{"the flow in PostgreSQL", s.orders.large().bag(), sqlRows(s.postgres.DB, "SELECT id, qty, status FROM mirror.large"), false},
		{"orders in MySQL", orders, sqlRows(s.mysql.DB, "SELECT id, qty, status FROM mirror.orders"), false},
		{"users in Redis", users, s.redisUsers, false},
		{"the index in HBase", s.users.rows.entries("city", func(key string) string { return key }), s.hbaseIndex, false},
		{"the index in Redis", s.orders.rows.entries("status", orderKey), s.redisIndex, false},
		{"the history in PostgreSQL", s.orders.changes, sqlLines(s.postgres.DB, fmt.Sprintf(changes, "history.orders")), true},
		{"the Parquet files", s.orders.changes, s.duckLines(fmt.Sprintf(changes, "'"+s.bed.Dir+"/lake/shop/orders/*/*.parquet'")), true},
		{"the statistics of messages", by["lang"], s.statistics("sent"), true},
		{"the statistics of orders", ops, s.statistics("ordered"), true},
		{"the senders' counts", by["sender"], s.senderCounts, true},
		{"the penalties issued", floods, s.penaltiesIssued, true},
	}
	for _, w := range s.service("abuse") {
		all = append(all, comparison{"the penalties of " + w.name, floods, penaltiesAt(w), true})
	}
	return all, nil
}

// awaitEqual waits for every comparison to pass with every job caught up. It takes two passes in a row, since a duplicate can come after the last change.
func (s *soak) awaitEqual(ctx context.Context) error {
	deadline := time.Now().Add(s.patience)
	for _, source := range s.sources() {
		if err := source.run(ctx); err != nil {
			return err
		}
	}
	all, err := s.comparisons(ctx)
	if err != nil {
		return err
	}
	for told, passes := time.Now(), 0; ; {
		if err := s.alive(); err != nil {
			return err
		}
		late := time.Now().After(deadline)
		failure := s.caughtUp(ctx)
		for _, c := range all {
			if failure == nil || late {
				failure = errors.Join(failure, c.run(ctx))
			}
		}
		if passes++; failure != nil {
			passes = 0
		}
		if passes == 2 {
			return nil
		}
		if late && failure != nil {
			status, err := s.command(ctx, "status")
			return errors.Join(failure, err, errors.New(status))
		}
		if failure != nil && time.Since(told) > 30*time.Second {
			say("  waiting: %v", failure)
			told = time.Now()
		}
		if err := retry.Sleep(ctx, 3*time.Second); err != nil {
			return err
		}
	}
}

// jobs are those of tailrace.yaml.
const jobs = "rows recovery reporting audit second cache archive sent ordered written by-city by-status continuous large"

// caughtUp names a job that has not recovered. Heartbeats keep some lag from ever being zero.
func (c *cluster) caughtUp(ctx context.Context) error {
	lines, err := testbed.JSONLines[struct {
		Job, Table, State, Pace, Error, Cause string
		Delay                                 float64 `json:"delay_seconds"`
		Workers, Lag                          int
	}](c.command(ctx, "status", "--json"))
	unseen := strings.Fields(jobs)
	for _, task := range lines {
		unseen = slices.DeleteFunc(unseen, func(job string) bool { return job == task.Job })
		if task.Job != "" && (task.State != "running" || task.Workers != 2 || task.Lag > 100 || !slices.Contains([]string{"idle", "current"}, task.Pace)) {
			err = errors.Join(err, fmt.Errorf("not caught up: %+v", task))
		}
	}
	if len(unseen) > 0 {
		err = errors.Join(err, fmt.Errorf("the status lacks %v", unseen))
	}
	return err
}
