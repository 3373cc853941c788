//go:build servers && long

package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed"
)

func TestLongLeadersFailOverWithoutAHole(t *testing.T) {
	p := newPipeline(t, testbed.Table{Name: "replicated", Splits: [][]byte{[]byte("n")}})
	cluster, err := bed.StartKafka(p.ctx, testbed.KafkaOptions{Brokers: 3})
	require.NoError(t, err)
	t.Cleanup(func() {
		for _, broker := range cluster.Brokers {
			broker.Kill()
		}
	})
	p.brokers = cluster.Bootstrap()
	p.startBridge("topics: {partitions: 6, replication: 3, config: {min.insync.replicas: 2, max.message.bytes: 100000}}")
	p.addPeer(p.peer)
	w := p.startWriters()
	w.goOn()
	w.catchUp()

	t.Log("kill a leader; the others go on")
	cluster.Brokers[1].Kill()
	w.goOn()
	w.catchUp()

	t.Log("kill another; one replica is too few to acknowledge")
	cluster.Brokers[2].Kill()
	p.awaitServerLog("NOT_ENOUGH_REPLICAS")
	require.NoError(t, cluster.StartBroker(p.ctx, 1))
	require.NoError(t, cluster.StartBroker(p.ctx, 2))
	w.catchUp()

	t.Log("freeze a leader, and wake it after it was replaced")
	admin := p.admin()
	p.await(func() error {
		_, _ = admin.ElectLeaders(p.ctx, 0, nil) // It fails until the returned brokers are in sync.
		topics, err := admin.ListTopics(p.ctx, p.topic)
		for _, partition := range topics[p.topic].Partitions {
			if len(partition.ISR) < 3 || partition.Leader != partition.Replicas[0] {
				return fmt.Errorf("partition %d has not recovered", partition.Partition)
			}
		}
		return err
	})
	w.goOn()
	require.NoError(t, cluster.Brokers[1].Signal(syscall.SIGSTOP))
	w.goOn()
	p.brokers = cluster.Addresses[0]
	w.catchUp()
	require.NoError(t, cluster.Brokers[1].Signal(syscall.SIGCONT))
	w.goOn()
	w.finish()
}

// The broker hangs with a backlog waiting, which is when a bridge without backpressure would fill up.
func TestLongABacklogBehindAFrozenBrokerTakesBoundedMemory(t *testing.T) {
	const rows = 1_000_000
	p := startPipeline(t, testbed.Table{Name: "backlog", Splits: [][]byte{{0x40}, {0x80}, {0xc0}}}, "")
	p.write(put("first", "v"))
	p.changes(1)
	require.NoError(t, kafka.Brokers[0].Signal(syscall.SIGSTOP))
	defer kafka.Brokers[0].Signal(syscall.SIGCONT)
	require.NoError(t, hbase.Fill(p.ctx, p.table, rows, 1, 1000))
	p.awaitServerLog("Kafka")
	require.NoError(t, kafka.Brokers[0].Signal(syscall.SIGCONT))

	p.await(func() error {
		if n := len(p.read()); n != rows+1 {
			return fmt.Errorf("%d changes of %d have arrived", n, rows+1)
		}
		return nil
	})
	proc, err := procfs.NewProc(p.bridge.PID())
	require.NoError(t, err)
	status, err := proc.NewStatus()
	require.NoError(t, err)
	assert.Less(t, status.VmHWM, uint64(256<<20))
}

// It needs -multiwal: a replication marker for hbase:meta stalls any serial peer, inside HBase.
func TestLongASerialPeerShipsARegionInOrderAcrossAMove(t *testing.T) {
	p := newPipeline(t, testbed.Table{Name: "serial"})
	p.peer.Serial = true
	p.startBridge(onePartition)
	p.addPeer(p.peer)
	p.write(put("before", "v"))
	p.moveAway(p.region())
	p.write(put("after", "v"))
	p.changes(2)
	assert.Equal(t, []string{"before", "after"}, p.readRows())
}
