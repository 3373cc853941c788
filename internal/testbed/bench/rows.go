package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
)

const rowsConfig = `kafka: {brokers: [%s]}
http: {listen: ${HTTP}, profiling: true}
bridge: {listen: ${BRIDGE}}
control: {topic: control-%[3]s}
stores: {main: %[2]q}
tables: {%[3]s: {store: main, columns: {"d:room": string, "d:size": int64}}}
rows: {tables: [%[3]s], cache: %[4]dMiB}
`

const rowsCacheMiB = 64

// A rowsBench has one worker make a table's images.
type rowsBench struct {
	*statsBench
	table      string
	worker     *testbed.Tailrace
	kept, sent int
}

// rows fills the stage's state to about its cache, and then to ten times that. Each time it takes backlogs of updates all over it.
func (b *bench) rows(ctx context.Context) error {
	if err := b.image(ctx, b.imagedRows/10); err != nil {
		return err
	}
	return b.image(ctx, b.imagedRows)
}

func (b *bench) image(ctx context.Context, kept int) (err error) {
	r := &rowsBench{statsBench: &statsBench{bench: b}, table: fmt.Sprint("imaged", kept), kept: kept}
	peer := testbed.Peer{
		ID: r.table, Endpoint: testbed.TailraceEndpoint, Tables: map[string][]string{r.table: {}}, Config: map[string]string{"bridge.addresses": b.tailrace.Address},
	}
	if err := cmp.Or(b.hbase.CreateTable(ctx, splitTable(r.table)), b.hbase.RollLogs(ctx), b.hbase.AddPeer(ctx, peer)); err != nil {
		return err
	}
	if r.worker, err = b.bed.NewTailrace(fmt.Sprintf(rowsConfig, b.kafka.Bootstrap(), b.hbase.URL, r.table, rowsCacheMiB)); err != nil {
		return err
	}
	err = r.withMessages(ctx, r.table, func(m *messages) error {
		if err := r.seed(ctx); err != nil {
			return err
		}
		if err := r.worker.Start(ctx, "rows"); err != nil {
			return err
		}
		defer r.worker.Kill()
		return r.measure(ctx, m)
	})
	return cmp.Or(err, b.hbase.RemovePeer(ctx, peer.ID), b.hbase.DropTable(ctx, r.table))
}

// seed runs the stage beside a bridge, until that has scanned the empty table.
func (r *rowsBench) seed(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if err := r.worker.Start(ctx); err != nil {
		return err
	}
	err := testbed.Await(ctx, func() error {
		out, err := r.worker.Output(ctx, "tail", r.table, "--images", "--until", "end")
		if err == nil && !strings.Contains(out, "snapshot_end") {
			err = errors.New("the snapshot has not ended")
		}
		return err
	})
	return cmp.Or(err, stop(ctx, r.worker))
}

func (r *rowsBench) measure(ctx context.Context, m *messages) error {
	progress(fmt.Sprintf("rows: inserting %d rows", r.kept))
	inserts, _, err := r.drain(ctx, m, r.kept, false)
	if err != nil {
		return err
	}
	state, err := metric(ctx, r.worker, "tailrace_job_state_bytes") // It is up to 5 seconds old, so never too high.
	if err != nil {
		return err
	}
	library, err := r.count(ctx, workload{name: r.table, rows: r.kept}, m.topic, r.table+"-baseline", true)
	var rates, cpus []float64
	for round := 0; round < min(r.rounds, 3) && err == nil; round++ {
		var rate, cpu float64
		rate, cpu, err = r.drain(ctx, m, r.kept/3, false)
		progress(fmt.Sprintf("rows: %.0fk updates a second, %.2f of CPU", rate, cpu))
		rates, cpus = append(rates, rate), append(cpus, cpu)
	}
	peak, peakErr := peakMiB(r.worker.Process)
	if err := cmp.Or(err, peakErr); err != nil {
		return err
	}
	times := state / (rowsCacheMiB << 20)
	r.judge(quantile(rates, 0.5) >= 100 && (times >= 10 || r.kept < r.imagedRows) && peak < 512, fmt.Sprintf(
		"rows: with %d, whose state is at least %.1f times its cache, it takes %.0fk updates a second (%.0fk to %.0fk), with %.2f of CPU, in %.0f MiB; inserts took %.0fk, and the library alone reads %.0fk; the goal is 100k in 512 MiB",
		r.kept, times, quantile(rates, 0.5), quantile(rates, 0), quantile(rates, 1), quantile(cpus, 0.5), peak, inserts, library/1000))
	if r.profiles != "" {
		_, _, err = r.drain(ctx, m, r.kept/3, true)
	}
	return err
}

// drain publishes changes while the job is paused, and times it from its first commit to its last. Each must give an image.
func (r *rowsBench) drain(ctx context.Context, m *messages, changes int, profiled bool) (rate, cpu float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	if _, err := r.worker.Output(ctx, "pause", "rows"); err != nil {
		return 0, 0, err
	}
	done := r.committed(ctx, "rows", r.table)
	if err := r.publish(ctx, m, changes); err != nil {
		return 0, 0, err
	}
	before, cpuErr := cpuSeconds(r.worker.Process)
	_, err = r.worker.Output(ctx, "resume", "rows")
	var start time.Time
	for first, read := done, done; read < done+int64(changes); time.Sleep(50 * time.Millisecond) {
		if err := cmp.Or(err, cpuErr, ctx.Err(), r.worker.Exited()); err != nil {
			return 0, 0, err
		}
		if read = r.committed(ctx, "rows", r.table); first == done {
			first, start = read, time.Now()
		} else if profiled {
			return 0, 0, r.saveProfile(ctx, r.worker, r.table, 8)
		}
		rate = float64(read-first) / time.Since(start).Seconds() / 1000
	}
	after, cpuErr := cpuSeconds(r.worker.Process)
	images, err := metric(ctx, r.worker, `tailrace_rows_total{outcome="changed"`)
	if err := cmp.Or(err, cpuErr); err != nil || int(images) < r.sent {
		return 0, 0, cmp.Or(err, fmt.Errorf("%d changes gave %.0f images", r.sent, images))
	}
	return rate, (after[0] - before[0]) / float64(changes) * 1e6, nil
}

// publish inserts each row in turn, and after that gives rows a new body, at random.
func (r *rowsBench) publish(ctx context.Context, m *messages, changes int) error {
	random := rand.NewChaCha8([32]byte{1, byte(r.sent), byte(r.sent >> 8), byte(r.sent >> 16), byte(r.sent >> 24)})
	change := &m.origin
	change.Row = make([]byte, 20)
	body, room, size := &pb.Cell{Qualifier: []byte("body"), Value: make([]byte, 160)}, &pb.Cell{Qualifier: []byte("room")}, &pb.Cell{Qualifier: []byte("size")}
	for end := r.sent + changes; r.sent < end; r.sent++ {
		n := uint64(r.sent)
		if change.Cells = []*pb.Cell{body, room, size}; r.sent >= r.kept {
			n, change.Cells = random.Uint64()%uint64(r.kept), change.Cells[:1]
		}
		key := rand.NewPCG(n, 1)
		binary.BigEndian.PutUint64(change.Row[12:], key.Uint64())
		binary.BigEndian.PutUint64(change.Row[6:], key.Uint64())
		binary.BigEndian.PutUint64(change.Row, key.Uint64())
		random.Read(body.Value)
		room.Value, size.Value = strconv.AppendUint(room.Value[:0], n%1000, 10), binary.BigEndian.AppendUint64(size.Value[:0], n%500)
		now := time.Now().UnixMilli()
		for _, cell := range change.Cells {
			cell.Family, cell.Kind, cell.Timestamp = []byte("d"), pb.CellKind_CELL_KIND_PUT, now
		}
		change.CommitTimeMicros = now * 1000
		change.Hbase.SequenceId++
		value, err := change.MarshalVT()
		if err != nil {
			return err
		}
		m.client.Produce(ctx, &kgo.Record{Topic: m.topic, Partition: int32(n % partitions), Value: value}, m.sent.Promise())
	}
	return m.flush(ctx)
}
