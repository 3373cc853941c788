package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace/tailrace/internal/testbed"
)

// A warehouseBench has jobs drain a topic of MySQL's inserts, each from its start.
type warehouseBench struct {
	*bench
	table    string
	config   string // without the job
	postgres *testbed.Postgres
	jobs     int
}

func (b *bench) warehouse(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	w := &warehouseBench{bench: b}
	err := w.publish(ctx, "depot")
	if err != nil {
		return err
	}
	defer w.postgres.Kill()
	rates, peak, err := w.race(ctx, "warehouse", []racer{
		{"PostgreSQL", w.job("postgres", "to: warehouse")},
		{"A bare COPY of the same rows, into a table with the same key", w.bareCopy},
		{"Parquet", w.job("parquet", "to: lake")},
		{"Parquet, in 1,000 partitions", w.job("parquet_partitions", "to: lake, partition: {column: customer}")},
	})
	if err != nil {
		return err
	}
	b.judge(rates[0] >= min(100, rates[1]/2), fmt.Sprintf("warehouse: PostgreSQL takes %.0fk rows a second, and a bare COPY %.0fk; the goal is 100k, or half of that", rates[0], rates[1]))
	b.judge(rates[2] >= 200, fmt.Sprintf("warehouse: Parquet takes %.0fk rows a second; the goal is 200k", rates[2]))
	b.judge(peak < 512, fmt.Sprintf("warehouse: a job takes up to %.0f MiB; the goal is under 512", peak))
	return nil
}

// A racer is one way to drain the topic.
type racer struct {
	name string
	run  func(context.Context) (step, error)
}

// race prints a table. It returns each racer's thousands of rows a second, and the most memory that any took.
func (w *warehouseBench) race(ctx context.Context, part string, contenders []racer) (rates []float64, peak float64, _ error) {
	steps := make([][3][]float64, len(contenders))
	for range min(w.rounds, mostMySQLRounds) {
		for i, c := range contenders {
			s, err := c.run(ctx)
			if err != nil {
				return nil, 0, fmt.Errorf("%s: %w", c.name, err)
			}
			progress(fmt.Sprintf("%s: %s: %+.2f", part, c.name, s))
			steps[i] = [3][]float64{append(steps[i][0], s.rate), append(steps[i][1], s.cpu), append(steps[i][2], s.peak)}
		}
	}
	fmt.Printf("\n| %d inserts of eight columns | Rows a second | Slowest to fastest | CPU | Peak MiB |\n%s|\n", w.mysqlRows, strings.Repeat("|---", 5))
	for i, c := range contenders {
		rates, peak = append(rates, quantile(steps[i][0], 0.5)/1000), max(peak, quantile(steps[i][2], 1))
		fmt.Printf("| %s | %.0fk | %.0fk to %.0fk | %.2f | %.0f |\n", c.name, rates[i], quantile(steps[i][0], 0)/1000, quantile(steps[i][0], 1)/1000, quantile(steps[i][1], 0.5), quantile(steps[i][2], 1))
	}
	return rates, peak, nil
}

func (w *warehouseBench) lake() string { return filepath.Join(w.bed.Dir, "lake") }

func (w *warehouseBench) configure(source *testbed.MySQL, database string) {
	w.table = database + ".orders"
	w.config = strings.Replace(fmt.Sprintf(mysqlConfig, w.kafka.Bootstrap(), database, source.URL(), database),
		"stores: {", fmt.Sprintf(`stores: {warehouse: %q, lake: "file://%s", `, w.postgres.URL(), w.lake()), 1)
}

// publish stops MySQL and the bridge once the topic is full.
func (w *warehouseBench) publish(ctx context.Context, database string) (err error) {
	source, err := w.bed.StartMySQL(ctx, testbed.MySQLOptions{Settings: map[string]string{"innodb_buffer_pool_size": "1G"}})
	if err != nil {
		return err
	}
	defer source.Kill()
	if w.postgres, err = w.bed.StartPostgres(ctx, testbed.PostgresOptions{}); err != nil {
		return err
	}
	w.configure(source, database)
	bridge, err := w.bed.NewTailrace(w.config)
	if err := cmp.Or(err, source.Exec(ctx, "CREATE DATABASE "+database, "USE "+database, ordersTable)); err != nil {
		return err
	}
	if err := bridge.Start(ctx); err != nil {
		return err
	}
	defer bridge.Kill()
	statements := []string{"USE " + database}
	for first := 1; first <= w.mysqlRows; first += transactionRows {
		statements = append(statements, strings.Replace(fmt.Sprintf(insertOrders, first, min(first+transactionRows-1, w.mysqlRows)), "% 9973", "% 1000", 1))
	}
	if err := cmp.Or(bridge.AwaitLog(ctx, "a snapshot has ended"), source.Exec(ctx, statements...)); err != nil {
		return err
	}
	_, err = w.awaitCount(ctx, bridge, "tailrace_mysql_changes_total", float64(w.mysqlRows))
	return err
}

func (w *warehouseBench) awaitCount(ctx context.Context, of *testbed.Tailrace, name string, least float64) (count float64, _ error) {
	for ; count < least; time.Sleep(50 * time.Millisecond) {
		count, _ = metric(ctx, of, name) // It is missing at first.
		if err := cmp.Or(ctx.Err(), of.Exited()); err != nil {
			return 0, err
		}
	}
	return count, nil
}

// job times one from its first change until `pause` says that the last is in the store. The CPU includes starting up.
func (w *warehouseBench) job(profile, keys string) func(context.Context) (step, error) {
	return w.drainer(profile, "replayer", "tables: ["+w.table+"], as: NAME, "+keys, `tailrace_replayer_rows_total{name="NAME",outcome="written"`)
}

// drainer is job for any service. NAME stands for the job's, and the metric counts the changes that it has handled.
func (w *warehouseBench) drainer(profile, service, keys, handled string) func(context.Context) (step, error) {
	return func(ctx context.Context) (s step, _ error) {
		w.jobs++
		name, rows := fmt.Sprint("round", w.jobs), float64(w.mysqlRows)
		job, err := w.bed.NewTailrace(w.config + fmt.Sprintf("%s: {%s: {start: earliest, %s}}\n", service, name, strings.ReplaceAll(keys, "NAME", name)))
		if syscall.Sync(); err != nil {
			return s, err
		}
		if err := job.Start(ctx, service); err != nil {
			return s, err
		}
		defer os.RemoveAll(w.lake())
		defer job.Kill()
		first, err := w.awaitCount(ctx, job, "tailrace_job_changes_total", 1)
		start, profiled := time.Now(), make(chan error, 1)
		go func() { profiled <- w.saveProfile(ctx, job, profile, 5) }()
		if err == nil {
			_, err = w.awaitCount(ctx, job, strings.ReplaceAll(handled, "NAME", name), rows)
		}
		if err == nil {
			_, err = job.Output(ctx, "pause", name)
		}
		s.rate = (rows - first) / time.Since(start).Seconds()
		used, cpuErr := cpuSeconds(job.Process)
		if err := cmp.Or(err, cpuErr, <-profiled); err != nil {
			return s, err
		}
		s.cpu = used[0] / rows * 1e6
		s.peak, err = peakMiB(job.Process)
		return s, err
	}
}

// bareCopy loads the last job's table again, from memory, in one statement.
func (w *warehouseBench) bareCopy(ctx context.Context) (s step, _ error) {
	conn, err := pgconn.Connect(ctx, w.postgres.URL()+"?sslmode=disable")
	if err != nil {
		return s, err
	}
	defer conn.Close(ctx)
	var text bytes.Buffer
	const columns = "(id, customer, status, qty, price, sku, note, created)"
	table := fmt.Sprint("round", w.jobs)
	tag, err := conn.CopyTo(ctx, &text, "COPY (SELECT "+strings.Trim(columns, "()")+" FROM "+table+" ORDER BY id) TO STDOUT")
	if err == nil && tag.RowsAffected() != int64(w.mysqlRows) {
		err = fmt.Errorf("the job has written %d rows", tag.RowsAffected())
	}
	if err := cmp.Or(err, conn.Exec(ctx, "TRUNCATE "+table).Close(), conn.Exec(ctx, "CHECKPOINT").Close()); err != nil {
		return s, err
	}
	start := time.Now()
	_, err = conn.CopyFrom(ctx, &text, "COPY "+table+" "+columns+" FROM STDIN")
	s.rate = float64(w.mysqlRows) / time.Since(start).Seconds()
	return s, cmp.Or(err, conn.Exec(ctx, "DROP TABLE "+table).Close(), conn.Exec(ctx, "CHECKPOINT").Close())
}
