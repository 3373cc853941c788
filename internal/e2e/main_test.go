//go:build servers

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/files/filestest"
	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

var (
	hbaseVersion = flag.String("hbase", "2.6", "the HBase to test on: 2.5 or 2.6")
	seed         = flag.Uint64("seed", 1, "of the random histories")
	multiWAL     = flag.Bool("multiwal", false, "give each RegionServer several WALs, compressed on 2.6, and no replication markers")
)

// All tests share these. One that disturbs them is not parallel, and puts them back.
var (
	bed   *testbed.Bed
	hbase *testbed.HBase
	kafka *testbed.Kafka
	redis *testbed.Redis // Give each test a `prefix` of its own. One that flushes Redis starts another.
	certs *testbed.Certs
)

func TestMain(m *testing.M) {
	filestest.BeVictim()
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	testbed.RunTests(m.Run, startServers)
}

func startServers(ctx context.Context, made *testbed.Bed) (err error) {
	bed = made
	if certs, err = testbed.NewCerts(bed.Dir); err != nil {
		return err
	}
	if redis, err = bed.StartRedis(ctx, testbed.RedisOptions{}); err != nil {
		return err
	}
	site := map[string]string{"hbase.replication.bulkload.enabled": "true", "hbase.replication.cluster.id": "source"}
	if *multiWAL {
		site["hbase.wal.provider"], site["hbase.wal.regiongrouping.delegate.provider"] = "multiwal", "filesystem"
		site["hbase.regionserver.wal.enablecompression"] = strconv.FormatBool(*hbaseVersion != "2.5") // which misreads them on a local disk
	} else {
		// Markers pass all of HBase's filters, so every test's peer gets them.
		site["hbase.regionserver.replication.marker.enabled"], site["hbase.regionserver.replication.marker.chore.duration"] = "true", "500"
	}
	hbase, kafka, err = bed.StartBoth(ctx, testbed.HBaseOptions{Version: *hbaseVersion, RegionServers: 2, Site: site}, testbed.KafkaOptions{Certs: certs})
	return err
}

// A pipeline is one test's own table, peer and bridge.
type pipeline struct {
	*testing.T
	ctx     context.Context
	table   string
	topic   string
	brokers string
	peer    testbed.Peer
	bridge  *testbed.Tailrace
}

var lastPeer atomic.Int32

// newPipeline creates the table, with the family d unless it names others. It starts nothing.
func newPipeline(t *testing.T, table testbed.Table) *pipeline {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	t.Cleanup(cancel)
	if table.Families == nil {
		table.Families = []string{"d"}
	}
	require.NoError(t, hbase.CreateTable(ctx, table))
	p := &pipeline{T: t, ctx: ctx, table: table.Name, topic: record.Topic("tailrace", table.Name, "v1"), brokers: kafka.Bootstrap()}
	p.bridge = p.newBridge(p.config(""))
	p.peer = testbed.Peer{
		ID: fmt.Sprint(lastPeer.Add(1)), Endpoint: testbed.TailraceEndpoint,
		Tables: map[string][]string{table.Name: {}}, Config: map[string]string{"bridge.addresses": p.bridge.Address},
	}
	return p
}

// startPipeline is newPipeline with the bridge running and the peer added.
func startPipeline(t *testing.T, table testbed.Table, config string) *pipeline {
	t.Helper()
	p := newPipeline(t, table)
	p.startBridge(config)
	p.addPeer(p.peer)
	return p
}

// config completes a config with the sections that it lacks.
func (p *pipeline) config(text string) string {
	for _, section := range []string{"kafka: {brokers: [" + p.brokers + "]}", "http: {listen: ${HTTP}}", "bridge: {listen: ${BRIDGE}}"} {
		if name, _, _ := strings.Cut(section, " "); !strings.Contains(text, name) {
			text += "\n" + section
		}
	}
	return text
}

func (p *pipeline) newBridge(config string) *testbed.Tailrace {
	b, err := bed.NewTailrace(config)
	require.NoError(p, err)
	p.Cleanup(func() {
		if b.Process != nil {
			b.Kill()
		}
	})
	return b
}

// startBridge starts the bridge, or starts it again with another config.
func (p *pipeline) startBridge(config string, flags ...string) {
	p.Helper()
	if p.bridge.Process != nil {
		p.bridge.Kill()
	}
	require.NoError(p, p.bridge.Configure(p.config(config)))
	require.NoError(p, p.bridge.Start(p.ctx, flags...))
}

func (p *pipeline) addPeer(peer testbed.Peer) {
	p.Helper()
	require.NoError(p, hbase.AddPeer(p.ctx, peer))
	p.Cleanup(func() {
		require.NoError(p, hbase.RemovePeer(context.Background(), peer.ID))
		for _, rs := range hbase.RegionServers {
			require.NoError(p, rs.Exited())
		}
	})
}

// reconfigure changes keys of the peer's CONFIG, given in pairs.
func (p *pipeline) reconfigure(pairs ...string) {
	p.Helper()
	for i := 0; i < len(pairs); i += 2 {
		p.peer.Config[pairs[i]] = pairs[i+1]
	}
	require.NoError(p, hbase.UpdatePeer(p.ctx, p.peer))
}

func (p *pipeline) write(writes ...testbed.Write) {
	p.Helper()
	require.NoError(p, hbase.Write(p.ctx, p.table, writes...))
}

func (p *pipeline) await(condition func() error) {
	p.Helper()
	require.NoError(p, testbed.Await(p.ctx, condition))
}

// awaitApplied waits until every job, or those named, have applied their snapshots and all else that is published.
func (p *pipeline) awaitApplied(jobs ...string) {
	p.Helper()
	p.await(func() error { return p.bridge.Applied(p.ctx, jobs...) })
}

// awaitServerLog waits for a RegionServer to say something about this test's peer.
func (p *pipeline) awaitServerLog(text string) {
	p.Helper()
	p.await(func() error { return p.serverSays(text) })
}

func (p *pipeline) serverSays(text string) error {
	for _, rs := range hbase.RegionServers {
		for line := range strings.Lines(string(rs.Log())) {
			if strings.Contains(line, "Tailrace peer "+p.peer.ID+": ") && strings.Contains(line, text) {
				return nil
			}
		}
	}
	return fmt.Errorf("no RegionServer says %q of peer %s", text, p.peer.ID)
}

func (p *pipeline) awaitMetric(line string) {
	p.Helper()
	p.await(func() error {
		metrics, err := p.bridge.Get(p.ctx, "/metrics")
		if err == nil && !strings.Contains(string(metrics), "\n"+line+"\n") {
			err = fmt.Errorf("the metrics lack %q", line)
		}
		return err
	})
}

// region returns the table's first region.
func (p *pipeline) region() testbed.Region {
	p.Helper()
	regions, err := hbase.Regions(p.ctx, p.table)
	require.NoError(p, err)
	return regions[0]
}

// moveAway moves a region to the other server.
func (p *pipeline) moveAway(region testbed.Region) {
	p.Helper()
	servers, err := hbase.Servers(p.ctx)
	require.NoError(p, err)
	for _, server := range servers {
		if server != region.Server {
			require.NoError(p, hbase.Move(p.ctx, region.Name, server))
			return
		}
	}
	p.Fatal("there is no other server")
}

func cell(column string, timestamp int64, value string) testbed.Cell {
	family, qualifier, _ := strings.Cut(column, ":")
	return testbed.Cell{Family: family, Qualifier: []byte(qualifier), Timestamp: timestamp, Value: []byte(value)}
}

func op(op, row string, cells ...testbed.Cell) testbed.Write {
	return testbed.Write{Op: op, Row: []byte(row), Cells: cells}
}

func put(row, value string) testbed.Write { return op("put", row, cell("d:q", 0, value)) }
