// Command bench is `make bench`: Tailrace beside its baselines, in one run, on real servers. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/testbed"
)

const config = `kafka: {brokers: [%s]}
http: {listen: ${HTTP}, profiling: true}
bridge: {listen: ${BRIDGE}}
`

// A bench is the servers, and what the flags ask for.
type bench struct {
	only          string
	rounds        int
	abuseSubjects int
	imagedRows    int
	backupRows    int
	backupStore   string
	mysqlRows     int
	statsRate     int
	profiles      string

	bed      *testbed.Bed
	hbase    *testbed.HBase
	kafka    *testbed.Kafka
	tailrace *testbed.Tailrace
	admin    *kadm.Client
	verdicts []string
}

func main() {
	var b bench
	flag.IntVar(&b.mysqlRows, "mysql-rows", 1_000_000, "rows of MySQL's snapshot, and of its backlog")
	flag.IntVar(&b.statsRate, "stats-rate", 500_000, "changes a second of the statistics' steady load; ten seconds of them are the backlog")
	flag.IntVar(&b.abuseSubjects, "abuse-subjects", 1_000_000, "subjects of the first abuse backlog; the second has ten times as many")
	flag.IntVar(&b.imagedRows, "imaged-rows", 3_300_000, "rows that the rows stage keeps, after a trial with a tenth as many; a round updates a third of them")
	flag.IntVar(&b.backupRows, "backup-rows", 400_000, "rows of the first backup; the second has ten times as many")
	flag.StringVar(&b.backupStore, "backup-store", "folder", "where the backups go: folder, hdfs or s3")
	flag.StringVar(&b.only, "only", "", "run only the parts whose name contains one of these, separated by commas")
	flag.IntVar(&b.rounds, "rounds", 5, "rounds to take the median of, after two that warm up")
	flag.StringVar(&b.profiles, "profiles", "", "a folder for profiles; a drain takes one more round for its own")
	flag.Parse()

	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	release()
	fmt.Printf("\n%s\n", strings.Join(b.verdicts, "\n"))
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func progress(text string) { fmt.Fprintln(os.Stderr, text) }

func (b *bench) run(ctx context.Context) (err error) {
	if b.bed, err = testbed.New(ctx); err != nil {
		return err
	}
	defer b.bed.Close()
	b.bed.Progress, b.bed.FullSpeed = progress, true
	// Compactions would take CPU from whoever happens to be measured.
	options := testbed.HBaseOptions{Heap: "3g", Site: map[string]string{"hbase.regionserver.compaction.enabled": "false", "hbase.hstore.blockingStoreFiles": "1000"}}
	if b.hbase, b.kafka, err = b.bed.StartBoth(ctx, options, testbed.KafkaOptions{}); err != nil {
		return err
	}
	if b.tailrace, err = b.bed.NewTailrace(fmt.Sprintf(config, b.kafka.Bootstrap())); err != nil {
		return err
	}
	if err := b.tailrace.Start(ctx); err != nil {
		return err
	}
	if b.admin, err = kadm.NewOptClient(kgo.SeedBrokers(b.kafka.Addresses...)); err != nil {
		return err
	}
	defer b.admin.Close()

	fmt.Printf("%d cores, shared by all servers. The median of %d rounds. CPU is in seconds a million rows.\n", runtime.NumCPU(), b.rounds)
	var failures error
	for _, p := range b.parts(options) {
		if !slices.ContainsFunc(p.names, b.wants) || ctx.Err() != nil {
			continue
		}
		began := time.Now()
		if err := p.run(ctx); err != nil { // The other parts of an hour's run are still worth having.
			failures = errors.Join(failures, fmt.Errorf("%s: %w", p.names[0], err))
			warning := fmt.Sprintf("FAILED %s: %v; what follows may share the cores with what it left running", p.names[0], err)
			b.verdicts = append(b.verdicts, warning)
			fmt.Println(warning)
		}
		progress(fmt.Sprintf("%s took %s", p.names[0], time.Since(began).Round(time.Second)))
	}
	peak, err := peakMiB(b.tailrace.Process)
	b.judge(peak < 256, fmt.Sprintf("the bridge's peak resident memory is %.0f MiB; the goal is under 256", peak))
	return errors.Join(failures, err, ctx.Err())
}

// A part runs if one of its names is wanted.
type part struct {
	run   func(context.Context) error
	names []string
}

func (b *bench) parts(options testbed.HBaseOptions) []part {
	named := func(run func(context.Context) error, names ...string) part { return part{run, names} }
	parts := []part{named(b.mysql, "mysql"), named(b.warehouse, "warehouse"), named(b.flows, "flows"), named(b.tenfold, "tenfold")}
	for _, w := range workloads() {
		parts = append(parts, named(func(ctx context.Context) error { return b.drain(ctx, w) }, w.name))
	}
	return append(parts, named(b.latency, "latency"), named(b.library, "library"), named(b.stats, "stats_backlog", "stats_delay"),
		named(b.abuse, "abuse"), named(b.gateway, "gateway"), named(b.rows, "rows"), named(b.index, "index"),
		named(func(ctx context.Context) error { return b.replay(ctx, options) }, "replay"), named(b.backup, "backup"),
		named(b.tables, "tables_bridge", "tables_processor", "tables_sink"))
}

func (b *bench) wants(part string) bool {
	return slices.ContainsFunc(strings.Split(b.only, ","), func(name string) bool { return strings.Contains(part, name) })
}

// judge records whether a goal was met. A miss is a result, not an error.
func (b *bench) judge(met bool, text string) {
	verdict := "MISSED "
	if met {
		verdict = "met    "
	}
	b.verdicts = append(b.verdicts, verdict+text)
}
