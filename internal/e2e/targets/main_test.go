//go:build servers

package targets

import (
	"context"
	"flag"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/internal/testbed"
)

var (
	postgresVersion = flag.String("postgres", testbed.Postgres18, "the PostgreSQL to test on: 18 or 9.5")
	patience        = flag.Duration("patience", 2*time.Minute, "how long to wait for anything")
	seed            = flag.Uint64("seed", 1, "of the random histories")
)

// All tests share these. MySQL is the source, and a target too.
var (
	bed            *testbed.Bed
	certs          *testbed.Certs
	kafka          *testbed.Kafka
	mysql, mariadb *testbed.MySQL
	postgres       *testbed.Postgres
	redis          *testbed.Redis
)

func TestMain(m *testing.M) {
	testbed.RunTests(m.Run, startServers)
}

func startServers(ctx context.Context, made *testbed.Bed) (err error) {
	bed = made
	if certs, err = testbed.NewCerts(bed.Dir); err != nil {
		return err
	}
	var starting errgroup.Group
	starting.Go(func() (err error) {
		mysql, err = bed.StartMySQL(ctx, testbed.MySQLOptions{})
		return err
	})
	starting.Go(func() (err error) {
		mariadb, err = bed.StartMySQL(ctx, testbed.MySQLOptions{Version: testbed.MariaDB})
		return err
	})
	starting.Go(func() (err error) {
		kafka, err = bed.StartKafka(ctx, testbed.KafkaOptions{})
		return err
	})
	starting.Go(func() (err error) {
		postgres, err = bed.StartPostgres(ctx, testbed.PostgresOptions{Version: *postgresVersion, Certs: certs})
		return err
	})
	starting.Go(func() (err error) {
		redis, err = bed.StartRedis(ctx, testbed.RedisOptions{})
		return err
	})
	return starting.Wait()
}

// A trial is a database, and a process with a job for each of some targets. In its statements and config, DB stands for the database.
type trial struct {
	*testing.T
	ctx      context.Context
	db, lake string
	targets  []*target
	tables   string // the config's section
	reads    string // the jobs' tables
	more     string
	process  *testbed.Tailrace
}

var trials atomic.Int32

func newTrial(t *testing.T, targets []*target, statements ...string) *trial {
	tr := &trial{T: t, ctx: t.Context(), db: fmt.Sprint("trial", trials.Add(1)), lake: t.TempDir(), targets: targets, tables: `{"DB.*": {store: shop}}`, reads: `"DB.*"`}
	require.NoError(t, mysql.Exec(tr.ctx, "CREATE DATABASE "+tr.db+" CHARACTER SET utf8mb4"))
	tr.exec(statements...)
	return tr
}

var dbWord = regexp.MustCompile(`\bDB`)

func (tr *trial) expand(text string) string { return dbWord.ReplaceAllString(text, tr.db) }

// exec runs statements on the source, in one session.
func (tr *trial) exec(statements ...string) {
	tr.Helper()
	all := []string{"USE " + tr.db, "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'"}
	for _, statement := range statements {
		all = append(all, tr.expand(statement))
	}
	require.NoError(tr, mysql.Exec(tr.ctx, all...))
}

func (tr *trial) config() string {
	var jobs strings.Builder
	for _, to := range tr.targets {
		fmt.Fprintf(&jobs, "  DB-%s: {tables: [%s], as: \"DB_%[1]s.{name}\", %[3]s}\n", to.name, tr.reads, to.keys)
	}
	return tr.expand(fmt.Sprintf(`
kafka: {brokers: [%s]}
topics: {prefix: DB, partitions: 3}
control: {topic: DB.control}
http: {listen: "${HTTP}"}
bridge: {listen: "${BRIDGE}"}
redis: %s
stores:
  shop: %s
  maria: %s
  warehouse: {url: %q, tls: {ca_file: %q}}
  lake: file://%s
tables: %s
%s
replayer:
%s`, kafka.Bootstrap(), redis.URL(), mysql.URL(), mariadb.URL(), postgres.URL(), certs.CA, tr.lake, tr.tables, tr.more, &jobs))
}

func (tr *trial) newProcess() *testbed.Tailrace {
	p, err := bed.NewTailrace(tr.config())
	require.NoError(tr, err)
	tr.Cleanup(func() {
		if p.Process == nil {
			return
		}
		if p.Kill(); tr.Failed() {
			warnings := regexp.MustCompile(`(?m)^.*(level=(WARN|ERROR)|^panic|^tailrace:).*$`).FindAllString(string(p.Log()), -1)
			tr.Logf("its last warnings:\n%.5000s", strings.Join(warnings[max(0, len(warnings)-8):], "\n"))
		}
	})
	return p
}

func (tr *trial) start(flags ...string) *trial {
	tr.Helper()
	tr.process = tr.newProcess()
	require.NoError(tr, tr.process.Start(tr.ctx, flags...))
	return tr
}

// startInTurn starts the jobs after the bridge's own snapshot of DB.t, which a history would otherwise log beside the job's.
func (tr *trial) startInTurn() *trial {
	tr.Helper()
	tr.start("bridge").await(func() error {
		if out, err := tr.try("tail", "DB.t", "--until", "end", "--json"); !strings.Contains(out, "snapshot_end") {
			return fmt.Errorf("the topic has %s (%w)", out, err)
		}
		return nil
	})
	return tr.start("replayer")
}

func (tr *trial) try(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(tr.ctx, *patience)
	defer cancel()
	for i, arg := range args {
		args[i] = tr.expand(arg)
	}
	return tr.process.Output(ctx, args...)
}

func (tr *trial) command(args ...string) string {
	tr.Helper()
	out, err := tr.try(args...)
	require.NoError(tr, err, out)
	return out
}

func (tr *trial) await(condition func() error) {
	tr.Helper()
	ctx, cancel := context.WithTimeout(tr.ctx, *patience)
	defer cancel()
	require.NoError(tr, testbed.Await(ctx, condition))
}

// awaitTrouble returns what a pattern's last group matches in the error that has stopped a job's table.
func (tr *trial) awaitTrouble(to *target, table, pattern string) (found string) {
	tr.Helper()
	want := regexp.MustCompile(`(?m)^` + tr.expand("DB-"+to.name+", DB."+table) + ": .*" + pattern)
	tr.await(func() error {
		out, err := tr.try("status", "DB-"+to.name)
		match := want.FindStringSubmatch(out)
		if match == nil {
			return fmt.Errorf("no %s in: %s (%w)", want, out, err)
		}
		found = match[len(match)-1]
		return nil
	})
	return found
}

// numbers is a subquery with the column n, from 1 to count.
func numbers(count int) string {
	return fmt.Sprintf(`JSON_TABLE(CONCAT('[', REPEAT('0,', %d), '0]'), '$[*]' COLUMNS (n FOR ORDINALITY)) numbers`, count-1)
}
