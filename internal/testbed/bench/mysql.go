package main

import (
	"cmp"
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

const (
	// mostMySQLRounds keeps the case short, since Debezium takes a minute a round.
	mostMySQLRounds = 3
	transactionRows = 1000

	ordersTable = `CREATE TABLE orders (id BIGINT PRIMARY KEY, customer INT, status ENUM('new','paid','sent'), qty SMALLINT,
		price DECIMAL(12,2), sku VARCHAR(32), note VARCHAR(255), created DATETIME(6))`
	insertOrders = `INSERT INTO orders WITH RECURSIVE n (i) AS (SELECT %d UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		SELECT i, i %% 9973, 1 + i %% 3, i %% 100, i / 700, CONCAT('SKU-', i), SHA2(i, 256), '2026-01-01' + INTERVAL i * 1234567 MICROSECOND FROM n`

	mysqlConfig = `kafka: {brokers: [%s]}
topics: {prefix: %s}
control: {topic: %[2]s.control}
http: {listen: "${HTTP}", profiling: true}
bridge: {listen: "${BRIDGE}", snapshot: {rate: 0}}
stores: {shop: %[3]q}
tables: {%[4]s.orders: {store: shop}}
`
)

// A capture is one contender at one job: rows a second, then CPU, then its peak resident MiB.
type capture struct{ rate, ownCPU, mysqlCPU, kafkaCPU, peak float64 }

// A mysqlRound has Tailrace's and then Debezium's capture of a snapshot, and the same of a stream.
type mysqlRound [2][2]capture

// mysql has Tailrace and Debezium each snapshot a table of eight columns, and then drain a backlog of inserts into it.
func (b *bench) mysql(ctx context.Context) error {
	// The server must wait for a frozen Debezium.
	server, err := b.bed.StartMySQL(ctx, testbed.MySQLOptions{Settings: map[string]string{"innodb_buffer_pool_size": "1G", "net_write_timeout": "600"}})
	if err != nil {
		return err
	}
	defer server.Kill()
	rounds := make([]mysqlRound, min(b.rounds, mostMySQLRounds))
	for i := range rounds {
		if rounds[i], err = b.mysqlRound(ctx, server, fmt.Sprint("shop", i)); err != nil {
			return err
		}
	}
	b.reportMySQL(rounds)
	return nil
}

func (b *bench) mysqlRound(ctx context.Context, server *testbed.MySQL, database string) (r mysqlRound, err error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
	defer cancel()
	table := database + ".orders"
	ours, theirs := record.Topic(database, table, record.DefaultSuffix), "debezium."+table
	if _, err := b.admin.CreateTopics(ctx, partitions, 1, nil, ours, theirs); err != nil {
		return r, err
	}
	bridge, err := b.bed.NewTailrace(fmt.Sprintf(mysqlConfig, b.kafka.Bootstrap(), database, server.URL(), database))
	if err != nil {
		return r, err
	}
	var debezium *testbed.Process
	// Debezium is frozen between its jobs, so that its JVM stays warm. The bridge starts anew.
	starts := [2][2]func() (*testbed.Process, error){}
	starts[0][0] = func() (*testbed.Process, error) {
		err := bridge.Start(ctx)
		return bridge.Process, err
	}
	starts[0][1] = func() (_ *testbed.Process, err error) {
		debezium, err = b.bed.StartDebezium(ctx, tunedDebezium(server, b.kafka, table))
		return debezium, err
	}
	starts[1][0] = starts[0][0]
	starts[1][1] = func() (*testbed.Process, error) { return debezium, debezium.Signal(syscall.SIGCONT) }

	if err := server.Exec(ctx, "CREATE DATABASE "+database, "USE "+database, ordersTable); err != nil {
		return r, err
	}
	for job := range starts {
		if err := b.insertOrders(ctx, server, database, job*b.mysqlRows); err != nil {
			return r, err
		}
		var profiled errgroup.Group
		r[job][0], err = b.capture(ctx, server, ours, func() (*testbed.Process, error) {
			p, err := starts[job][0]()
			profiled.Go(func() error { return b.saveProfile(ctx, bridge, "mysql-"+mysqlJobs[job], 4) })
			return p, err
		})
		if err := cmp.Or(err, profiled.Wait()); err != nil {
			return r, fmt.Errorf("with Tailrace: %w", err)
		}
		if err := stop(ctx, bridge); err != nil {
			return r, err
		}
		if r[job][1], err = b.capture(ctx, server, theirs, starts[job][1]); err != nil {
			return r, fmt.Errorf("with Debezium: %w", err)
		}
		if err := cmp.Or(debezium.AwaitLog(ctx, "Connected to binlog"), debezium.Signal(syscall.SIGSTOP)); err != nil {
			return r, err
		}
		progress(fmt.Sprintf("%s, %s: Tailrace %.0fk rows a second, Debezium %.0fk", database, mysqlJobs[job], r[job][0].rate/1000, r[job][1].rate/1000))
	}
	debezium.Kill()
	_, err = b.admin.DeleteTopics(ctx, ours, theirs)
	return r, cmp.Or(err, server.Exec(ctx, "DROP DATABASE "+database))
}

func tunedDebezium(server *testbed.MySQL, kafka *testbed.Kafka, table string) testbed.DebeziumOptions {
	return testbed.DebeziumOptions{
		MySQL: server, Kafka: kafka, Table: table, Prefix: "debezium",
		Worker: map[string]string{
			"producer.linger.ms": "5", "producer.batch.size": "524288", "producer.buffer.memory": "134217728",
			"producer.compression.type": "snappy", // as Tailrace's default
		},
		Connector: map[string]string{"max.batch.size": "8192", "max.queue.size": "32768", "poll.interval.ms": "10"},
	}
}

func (b *bench) insertOrders(ctx context.Context, server *testbed.MySQL, database string, first int) error {
	statements, end := []string{"USE " + database}, first+b.mysqlRows
	for id := first; id < end; id += transactionRows {
		statements = append(statements, fmt.Sprintf(insertOrders, id, min(id+transactionRows, end)-1))
	}
	defer syscall.Sync() // Or writing it back would slow the first contender.
	return server.Exec(ctx, statements...)
}

// capture times a contender from when a fifth of the rows are in Kafka, which leaves out its start, until all are committed.
func (b *bench) capture(ctx context.Context, server *testbed.MySQL, topic string, start func() (*testbed.Process, error)) (c capture, err error) {
	// Notices and transactions' markers count as rows here. They are under a thousandth.
	count := func(list func(context.Context, ...string) (kadm.ListedOffsets, error)) (n int) {
		ends, _ := list(ctx, topic) // A new topic has no leaders at first; ctx bounds the wait.
		for _, end := range ends[topic] {
			n += int(max(0, end.Offset))
		}
		return n
	}
	earlier := count(b.admin.ListEndOffsets)
	p, err := start()
	if err != nil {
		return c, err
	}
	reach := func(list func(context.Context, ...string) (kadm.ListedOffsets, error), goal int) (rows int, at time.Time, cpu []float64, err error) {
		for ; rows < goal; rows = count(list) - earlier {
			if err := cmp.Or(ctx.Err(), p.Exited()); err != nil {
				return rows, at, nil, err
			}
			time.Sleep(20 * time.Millisecond)
		}
		cpu, err = cpuSeconds(p, server.Process, b.kafka.Brokers[0])
		return rows, time.Now(), cpu, err
	}
	skipped, began, before, err := reach(b.admin.ListEndOffsets, b.mysqlRows/5)
	if err != nil {
		return c, err
	}
	_, ended, after, err := reach(b.admin.ListCommittedOffsets, b.mysqlRows)
	if err != nil {
		return c, err
	}
	rows := float64(b.mysqlRows - skipped)
	if rows <= 0 {
		return c, fmt.Errorf("%d rows came too quickly to time; raise -mysql-rows", b.mysqlRows)
	}
	cpu := func(i int) float64 { return (after[i] - before[i]) / rows * 1e6 }
	peak, err := peakMiB(p)
	return capture{rows / ended.Sub(began).Seconds(), cpu(0), cpu(1), cpu(2), peak}, err
}

var mysqlJobs = [2]string{"snapshot", "stream"}

func (b *bench) reportMySQL(rounds []mysqlRound) {
	at := func(q float64, of func(r mysqlRound) float64) float64 {
		var values []float64
		for _, r := range rounds {
			values = append(values, of(r))
		}
		return quantile(values, q)
	}
	for job, name := range mysqlJobs {
		fmt.Printf("\n| MySQL %s, %d rows, %d rounds | Rows a second | Slowest to fastest | Own CPU | MySQL CPU | Kafka CPU | Peak MiB |\n|---|---|---|---|---|---|---|\n", name, b.mysqlRows, len(rounds))
		for who, contender := range []string{"Tailrace", "Debezium, tuned, with a heap of 1 GiB"} {
			thousands := func(r mysqlRound) float64 { return r[job][who].rate / 1000 }
			fmt.Printf("| %s | %.0fk | %.0fk to %.0fk | %.2f | %.2f | %.2f | %.0f |\n", contender, at(0.5, thousands), at(0, thousands), at(1, thousands),
				at(0.5, func(r mysqlRound) float64 { return r[job][who].ownCPU }), at(0.5, func(r mysqlRound) float64 { return r[job][who].mysqlCPU }),
				at(0.5, func(r mysqlRound) float64 { return r[job][who].kafkaCPU }), at(1, func(r mysqlRound) float64 { return r[job][who].peak }))
		}
		ratio := at(0.5, func(r mysqlRound) float64 { return r[job][0].rate / r[job][1].rate })
		b.judge(ratio >= 8, fmt.Sprintf("mysql %s: %.1f times Debezium's rate; the goal is 8", name, ratio))
		peak := at(1, func(r mysqlRound) float64 { return r[job][0].peak })
		b.judge(peak < 150, fmt.Sprintf("mysql %s: the bridge's peak resident memory is %.0f MiB; the goal is under 150", name, peak))
	}
}
