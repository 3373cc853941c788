package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

// tenfold takes a MySQL table through the bridge and each job that follows, once at the usual size and once at ten times that.
func (b *bench) tenfold(ctx context.Context) error {
	usual, err := b.wayOfOrders(ctx, "usual", b.mysqlRows)
	if err != nil {
		return err
	}
	large, err := b.wayOfOrders(ctx, "tenfold", 10*b.mysqlRows)
	if err != nil {
		return err
	}
	fmt.Printf("\n| MySQL's rows, once; a job's CPU includes its start | A second, of %d | Of %d | CPU | At ten times | Peak MiB | At ten times |\n%s|\n", b.mysqlRows, 10*b.mysqlRows, strings.Repeat("|---", 7))
	for i, name := range []string{"The bridge's stream", "Its snapshot", "To PostgreSQL", "To Parquet", "A flow with steps"} {
		u, l := usual[i], large[i]
		fmt.Printf("| %s | %.0fk | %.0fk | %.2f | %.2f | %.0f | %.0f |\n", name, u.rate/1000, l.rate/1000, u.cpu, l.cpu, u.peak, l.peak)
	}
	return nil
}

func (b *bench) wayOfOrders(ctx context.Context, database string, rows int) (steps []step, err error) {
	ctx, cancel := context.WithTimeout(ctx, 45*time.Minute)
	defer cancel()
	sized := *b
	sized.mysqlRows, sized.profiles = rows, ""
	w := &warehouseBench{bench: &sized, jobs: 2000 + rows} // so that no name is an earlier job's
	source, err := b.bed.StartMySQL(ctx, testbed.MySQLOptions{Settings: map[string]string{"innodb_buffer_pool_size": "1G"}})
	if err != nil {
		return nil, err
	}
	defer source.Kill()
	if w.postgres, err = b.bed.StartPostgres(ctx, testbed.PostgresOptions{}); err != nil {
		return nil, err
	}
	defer w.postgres.Kill()
	w.configure(source, database)
	streamed, err := w.streamOrders(ctx, source, database)
	if err != nil {
		return nil, err
	}
	scanned, err := w.snapshotOrders(ctx, source, database)
	if err != nil {
		return nil, err
	}
	steps = []step{streamed, scanned}
	source.Kill()
	for _, job := range []func(context.Context) (step, error){w.job("", "to: warehouse"), w.job("", "to: lake"), w.flow("", flowSteps)} {
		s, err := job(ctx)
		if err != nil {
			return nil, err
		}
		steps = append(steps, s)
	}
	topics, err := b.admin.ListTopics(ctx)
	if err != nil {
		return nil, err
	}
	filled := slices.DeleteFunc(topics.Names(), func(topic string) bool {
		return !strings.HasPrefix(topic, database+"-")
	})
	_, err = b.admin.DeleteTopics(ctx, filled...)
	return steps, err
}

// streamOrders has a bridge stream a backlog of inserts.
func (w *warehouseBench) streamOrders(ctx context.Context, source *testbed.MySQL, database string) (step, error) {
	progress(fmt.Sprintf("%s: inserting %d rows", database, w.mysqlRows))
	if err := source.Exec(ctx, "CREATE DATABASE "+database, "USE "+database, ordersTable); err != nil {
		return step{}, err
	}
	bridge, topic, err := w.newBridge(ctx, source, database, database)
	if err == nil {
		err = bridge.Start(ctx)
	}
	if err == nil {
		err = cmp.Or(bridge.AwaitLog(ctx, "a snapshot has ended"), stop(ctx, bridge), w.insertOrders(ctx, source, database, 0))
	}
	if err != nil {
		return step{}, err
	}
	s, err := w.timeBridge(ctx, source, bridge, topic)
	if err != nil {
		return step{}, err
	}
	// The capture's count has notices and markers in it, and the jobs need every row.
	_, err = w.awaitCount(ctx, bridge, "tailrace_mysql_changes_total", float64(w.mysqlRows))
	return s, cmp.Or(err, stop(ctx, bridge))
}

// snapshotOrders has another bridge scan the same rows.
func (w *warehouseBench) snapshotOrders(ctx context.Context, source *testbed.MySQL, database string) (step, error) {
	bridge, topic, err := w.newBridge(ctx, source, database, database+"-again")
	if err != nil {
		return step{}, err
	}
	s, err := w.timeBridge(ctx, source, bridge, topic)
	if err != nil {
		return step{}, err
	}
	return s, stop(ctx, bridge)
}

func (w *warehouseBench) newBridge(ctx context.Context, source *testbed.MySQL, database, prefix string) (_ *testbed.Tailrace, topic string, _ error) {
	topic = record.Topic(prefix, w.table, record.DefaultSuffix)
	if _, err := w.admin.CreateTopic(ctx, partitions, 1, nil, topic); err != nil {
		return nil, "", err
	}
	bridge, err := w.bed.NewTailrace(fmt.Sprintf(mysqlConfig, w.kafka.Bootstrap(), prefix, source.URL(), database))
	return bridge, topic, err
}

func (w *warehouseBench) timeBridge(ctx context.Context, source *testbed.MySQL, bridge *testbed.Tailrace, topic string) (step, error) {
	c, err := w.capture(ctx, source, topic, func() (*testbed.Process, error) {
		err := bridge.Start(ctx)
		return bridge.Process, err
	})
	return step{c.rate, c.ownCPU, c.peak}, err
}
