// Package mysql carries tables from MySQL and MariaDB to Kafka: their existing rows, and then every change, each once.
//
// One goroutine, the stream, owns all that is known of a store, and writes it to Kafka in the same
// transactions as the records. After any failure it is thrown away, and built again from what Kafka has.
package mysql

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/retry"
)

// retryPause is longer than a deposed leader needs to learn of it, so that it does not fence its successor.
const retryPause = 2 * time.Second

// A Service follows every MySQL store that has tables.
type Service struct {
	Config
	SnapshotRate int // rows a second, unless a request sets its own; zero for no limit
	job.Surroundings
}

// Run returns when ctx ends. Trouble with one store does not hold the others back.
func (s *Service) Run(ctx context.Context) {
	metrics := newMetrics(s.Registry)
	var running sync.WaitGroup
	for _, group := range storeGroups(s.Tables) {
		running.Go(func() {
			var trouble retry.Complaint
			for {
				trouble.Warn(ctx, s.Log.With("stores", group), "the bridge does not lead MySQL; it stands by again", s.stand(ctx, group, metrics))
				if retry.Sleep(ctx, retryPause) != nil {
					return
				}
			}
		})
	}
	running.Wait()
}

// storeGroups joins the stores that hold shards of one table. One process must lead them all, to start and end its snapshots.
func storeGroups(tables *catalog.Catalog) (groups [][]string) {
	for _, store := range tables.MySQLStores() {
		groups = append(groups, []string{store})
	}
	for _, t := range tables.Named() {
		if t.MySQL == nil || t.Flow != nil {
			continue
		}
		var joined []string
		groups = slices.DeleteFunc(groups, func(group []string) bool {
			shares := slices.ContainsFunc(group, func(store string) bool { return slices.Contains(t.MySQL.Stores, store) })
			if shares {
				joined = append(joined, group...)
			}
			return shares
		})
		groups = append(groups, slices.Sorted(slices.Values(joined)))
	}
	return groups
}

// stand waits to be elected, and then follows a group's stores until it is deposed.
func (s *Service) stand(ctx context.Context, group []string, metrics *metrics) error {
	options, err := s.Brokers.Options()
	if err != nil {
		return err
	}
	board, err := control.Open(ctx, options, s.ControlTopic, true)
	if err != nil {
		return err
	}
	defer board.Close()
	s.Log.Info("the bridge stands by for MySQL", "stores", group)
	return board.Lead(ctx, "mysql."+group[0], func(ctx context.Context) error {
		requests := newRequests(board, s.Tables, group)
		var following sync.WaitGroup
		for _, store := range group {
			source := &source{Service: s, store: store, requests: requests, metrics: metrics, health: newHealth(board, store), log: s.Log.With("store", store)}
			following.Go(func() { source.follow(ctx) })
		}
		requests.report(ctx, s.Log)
		following.Wait()
		return ctx.Err()
	})
}
