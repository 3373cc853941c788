//go:build servers

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/internal/testbed"
)

// A census is a table of messages with a statistics counter and an abuse counter, and workers apart from the bridge.
type census struct {
	*pipeline
	redis   *testbed.Redis
	workers []*testbed.Tailrace
	written atomic.Int64
}

const censusConfig = `
redis: %[2]s
control: {topic: %[1]s.control}
topics: {partitions: 4}
stats:
  %[1]s_stats: {tables: [%[1]s], per: cell, by: {from: cell.value}}
abuse:
  listen: %[3]s
  topic: %[1]s.penalties
  counters:
    %[1]s_abuse: {tables: [%[1]s], per: cell, subject: cell.value, measure: bytes, partitions: 3}
`

func startCensus(t *testing.T, table string) *census {
	c := &census{pipeline: newPipeline(t, testbed.Table{Name: table, Splits: [][]byte{[]byte("g"), []byte("n"), []byte("t")}})}
	var err error
	c.redis, err = bed.StartRedis(c.ctx, testbed.RedisOptions{})
	require.NoError(t, err)
	t.Cleanup(c.redis.Kill)
	config := func() string { return fmt.Sprintf(censusConfig, table, c.redis.URL(), bed.FreeAddress()) }
	c.startBridge(config(), "bridge")
	c.addPeer(c.peer)
	for range 2 {
		c.workers = append(c.workers, c.newBridge(c.config(config())))
	}
	return c
}

func (c *census) startWorker(i int, flags ...string) {
	require.NoError(c, c.workers[i].Start(c.ctx, append([]string{"stats", "abuse"}, flags...)...))
}

// startWriting puts rows that are all different, with one to three messages each, until the returned function is called.
func (c *census) startWriting() (stop func()) {
	var stopped atomic.Bool
	var running errgroup.Group
	running.Go(func() error {
		random, pace := rand.New(rand.NewPCG(*seed, 0)), time.NewTicker(100*time.Millisecond)
		defer pace.Stop()
		for batch := 0; !stopped.Load(); batch++ {
			var writes []testbed.Write
			for i := range 10 {
				w := op("put", fmt.Sprintf("%c%d.%d", 'a'+random.IntN(26), batch, i))
				for message := range 1 + random.IntN(3) {
					w.Cells = append(w.Cells, cell(fmt.Sprint("d:m", message), 0, fmt.Sprint("user", random.IntN(30))))
				}
				writes = append(writes, w)
			}
			if err := hbase.Write(c.ctx, c.table, writes...); err != nil {
				return err
			}
			c.written.Add(1)
			<-pace.C
		}
		return nil
	})
	c.Cleanup(func() { stopped.Store(true) })
	return func() {
		stopped.Store(true)
		require.NoError(c, running.Wait())
	}
}

// goOn waits until more has been written, and both counters have counted more than they had.
func (c *census) goOn() {
	c.Helper()
	total := func(counts map[string]int64) (sum int64) {
		for _, n := range counts {
			sum += n
		}
		return sum
	}
	stored, batches := c.stored(), c.written.Load()
	c.await(func() error {
		messages, err := c.statistics()
		if err != nil {
			return err
		}
		if size := c.subjects(); c.written.Load() < batches+3 || total(messages) <= total(stored.messages) || total(size) <= total(stored.size) {
			return fmt.Errorf("%d messages of %d are counted, and %d bytes of %d", total(messages), total(stored.messages), total(size), total(stored.size))
		}
		return nil
	})
}

// A headcount is each sender's messages, and their bytes.
type headcount struct{ messages, size map[string]int64 }

// stored counts by HBase's Java client. A put that the client had to send twice is there twice.
func (c *census) stored() headcount {
	cells, err := hbase.Scan(c.ctx, c.table, true)
	require.NoError(c, err)
	h := headcount{map[string]int64{}, map[string]int64{}}
	for _, cell := range cells {
		h.messages[string(cell.Value)]++
		h.size[string(cell.Value)] += int64(len(cell.Row) + len(cell.Family) + len(cell.Qualifier) + len(cell.Value))
	}
	return h
}

func (c *census) statistics() (map[string]int64, error) {
	out, err := c.bridge.Output(c.ctx, "stats", c.table+"_stats", "--json", "--since", "20m", "--step", "1m", "--by", "from")
	counts := map[string]int64{}
	for line := range strings.Lines(out) {
		var point struct {
			From  string
			Count int64
		}
		require.NoError(c, json.Unmarshal([]byte(line), &point))
		counts[point.From] += point.Count
	}
	return counts, err
}

func (c *census) subjects() map[string]int64 {
	return subjectTotals(c.ctx, c.T, "tailrace.state."+c.table+"_abuse.0")
}

func committed(ctx context.Context, t *testing.T, topic string) []*kgo.Record {
	records, err := kafka.Committed(ctx, topic)
	require.NoError(t, err)
	return records
}

func subjectTotals(ctx context.Context, t *testing.T, changelog string) map[string]int64 {
	totals, err := kafka.SubjectTotals(ctx, changelog)
	require.NoError(t, err)
	return totals
}

// redeliver publishes all of the table's records again.
func (c *census) redeliver() {
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addresses...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(c, err)
	defer client.Close()
	var again []*kgo.Record
	for _, r := range committed(c.ctx, c.T, c.topic) {
		again = append(again, &kgo.Record{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value})
	}
	require.NotEmpty(c, again)
	require.NoError(c, client.ProduceSync(c.ctx, again...).FirstErr())
}

func (c *census) killAndWipe(i int) {
	c.workers[i].Kill()
	state := filepath.Join(filepath.Dir(c.workers[i].ConfigFile), "tailrace-data", "state")
	require.DirExists(c, state)
	require.NoError(c, os.RemoveAll(state))
}

// requireExact waits for both counters to reach what HBase has, and for their jobs to have nothing more to count.
func (c *census) requireExact() {
	c.Helper()
	want := c.stored()
	require.Len(c, want.messages, 30)
	equal := func() error {
		messages, err := c.statistics()
		if size := c.subjects(); err == nil && (!maps.Equal(want.messages, messages) || !maps.Equal(want.size, size)) {
			err = fmt.Errorf("counted %v and %v, where HBase has %v", messages, size, want)
		}
		return err
	}
	c.await(equal)
	c.awaitApplied()
	require.NoError(c, equal())
}

// Workers with names take their partitions back at once, which keeps this short.
func TestCountsEqualWhatHBaseHasThroughKillsAndFlushes(t *testing.T) {
	t.Parallel()
	c := startCensus(t, "census")
	stop := c.startWriting()
	c.startWorker(0, "--instance", "a")
	c.goOn()
	c.startWorker(1, "--instance", "b")
	c.redeliver()
	c.goOn()
	c.killAndWipe(0)
	c.redeliver()
	c.startWorker(0, "--instance", "a")
	require.NoError(t, c.redis.Client.FlushAll(c.ctx).Err())
	c.goOn()
	c.workers[1].Kill()
	c.startWorker(1, "--instance", "b")
	c.goOn()
	stop()
	c.redeliver()
	c.requireExact()
}
