package hbase

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tailrace/tailrace/proto"
)

func TestWhatFollowsARefusedMutationIsSentAgainAfterIt(t *testing.T) {
	var refused atomic.Bool
	s := startServer(t, func(w write) string {
		if w.values[0] == "2" && !refused.Swap(true) {
			return "RegionTooBusyException"
		}
		return ""
	})
	c, ctx := clientOf(t, Config{}, s)
	require.NoError(t, c.Apply(ctx, "default:t", []Mutation{putOf("a", "1"), putOf("a", "2"), putOf("a", "3")}))
	assert.Equal(t, []string{"1", "3", "2", "3"}, s.history("a"))
}

func TestClusterIDListsGetRequestsOfTheirOwnAndRowsKeepTheirOrder(t *testing.T) {
	s := startServer(t, takeAll)
	c, ctx := clientOf(t, Config{}, s)
	var mutations []Mutation
	for i := range 100 {
		m := putOf(fmt.Sprint(i), "v")
		if i >= 97 {
			m = putOf("shared", fmt.Sprint(i))
		}
		if i%2 == 1 {
			m.ClusterIDs = [][]byte{[]byte("0123456789abcdef")}
		}
		mutations = append(mutations, m)
	}
	require.NoError(t, c.Apply(ctx, "t", mutations))
	assert.Equal(t, []string{"97", "98", "99"}, s.history("shared"))
	assert.Len(t, s.taken, 100)
	assert.Len(t, s.requests, 4)
	for _, request := range s.requests {
		assert.False(t, slices.ContainsFunc(request, func(w write) bool { return w.clusterIDs != request[0].clusterIDs }))
	}
}

func TestRequestsAreBounded(t *testing.T) {
	s := startServer(t, takeAll)
	c, ctx := clientOf(t, Config{}, s)
	mutations := slices.Repeat([]Mutation{putOf("small", "v")}, 3*maxActions)
	mutations = append(mutations, putOf("wide", slices.Repeat([]string{strings.Repeat("v", 100_000)}, 100)...))
	require.NoError(t, c.Apply(ctx, "t", mutations))
	assert.Len(t, s.history("small"), 3*maxActions)
	assert.Len(t, s.history("wide"), 100)
	for i, request := range s.requests {
		assert.LessOrEqual(t, len(request), maxActions)
		assert.LessOrEqual(t, s.sizes[i], 2*maxRequestBytes)
	}
}

func TestServersAreWrittenToAtOnce(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	meet := func(write) string {
		both.Done()
		both.Wait()
		return ""
	}
	c, ctx := clientOf(t, Config{}, startServer(t, meet), startServer(t, meet))
	require.NoError(t, c.Apply(ctx, "t", []Mutation{putOf("a", "v"), putOf("b", "v")}))
}

func TestAFinalRefusalOutranksABusyRegion(t *testing.T) {
	s := startServer(t, func(w write) string { return w.values[0] })
	c, ctx := clientOf(t, Config{}, s)
	err := c.Apply(ctx, "t", []Mutation{putOf("a", "RegionTooBusyException"), putOf("b", "security.AccessDeniedException")})
	assert.ErrorContains(t, err, "table t: "+s.address+" says AccessDeniedException")
	assert.Empty(t, s.history("a"))
	assert.Len(t, s.requests, 1)
}

func TestRetriesBackOffAndEndWithTheirCause(t *testing.T) {
	var tries atomic.Int32
	s := startServer(t, func(write) string {
		tries.Add(1)
		return "RegionTooBusyException"
	})
	c, ctx := clientOf(t, Config{RetryFor: 200 * time.Millisecond}, s)
	err := c.Apply(ctx, "t", []Mutation{putOf("a", "v")})
	assert.ErrorContains(t, err, "still failing after 200ms")
	assert.Equal(t, "RegionTooBusyException", classOf(err))
	assert.Less(t, tries.Load(), int32(10))
}

func TestAContextOrCloseEndsACallToAHungServer(t *testing.T) {
	arrived := make(chan struct{})
	s := startServer(t, func(write) string {
		arrived <- struct{}{}
		<-t.Context().Done()
		return ""
	})
	c, ctx := clientOf(t, Config{}, s)
	short, cancel := context.WithCancel(ctx)
	go func() {
		<-arrived
		cancel()
		<-arrived
		c.Close()
	}()
	mutations := []Mutation{putOf("a", "v")}
	assert.ErrorIs(t, c.Apply(short, "t", mutations), context.Canceled)
	assert.ErrorIs(t, c.Apply(ctx, "t", mutations), ErrClosed)
	_, err := c.ClusterID(ctx)
	assert.ErrorIs(t, err, ErrClosed)
}

func TestAHungServerTimesOut(t *testing.T) {
	s := startServer(t, func(write) string {
		<-t.Context().Done()
		return ""
	})
	c, ctx := clientOf(t, Config{CallTimeout: 20 * time.Millisecond, RetryFor: -1}, s)
	assert.ErrorContains(t, c.Apply(ctx, "t", []Mutation{putOf("a", "v")}), "no reply from "+s.address)
	assert.Empty(t, c.locations.of("t"))
}

func TestAnUnreachableZooKeeperIsNamed(t *testing.T) {
	var address string
	t.Run("free a port", func(t *testing.T) { address = startServer(t, takeAll).address })
	c, ctx := clientOf(t, Config{Quorum: []string{address}, RetryFor: 50 * time.Millisecond})
	_, err := c.Describe(ctx, "t")
	assert.ErrorContains(t, err, "ZooKeeper at "+address)
	assert.ErrorContains(t, err, "connection refused")
}

func TestWhatHBaseCannotHoldIsRefusedBeforeAnythingIsSent(t *testing.T) {
	s := startServer(t, takeAll)
	c, ctx := clientOf(t, Config{}, s)
	for want, spoil := range map[string]func(*Mutation){
		"key has 0 bytes":      func(m *Mutation) { m.Row = nil },
		"key has 32768 bytes":  func(m *Mutation) { m.Row = make([]byte, 32768) },
		"id has 3 bytes":       func(m *Mutation) { m.ClusterIDs = [][]byte{{1, 2, 3}} },
		"UNSPECIFIED":          func(m *Mutation) { m.Cells[0] = nil },
		"family has 0 bytes":   func(m *Mutation) { m.Cells[0].Family = nil },
		"family has 128 bytes": func(m *Mutation) { m.Cells[0].Family = make([]byte, 128) },
		"negative timestamp":   func(m *Mutation) { m.Cells[0].Timestamp = -1 },
		"type 256":             func(m *Mutation) { m.Cells[0].Tags = []*pb.Tag{{Type: 256}} },
		"tags have 65536":      func(m *Mutation) { m.Cells[0].Tags = []*pb.Tag{{Value: make([]byte, 65533)}} },
	} {
		m := putOf("bad", "v")
		spoil(&m)
		assert.ErrorContains(t, c.Apply(ctx, "t", []Mutation{putOf("good", "v"), m}), want)
	}
	assert.Empty(t, s.history("good"))
}

func TestPreparingAndReadingARequestAllocatesNothingForEachRow(t *testing.T) {
	c, _ := clientOf(t, Config{}, startServer(t, takeAll))
	mutations := slices.Repeat([]Mutation{putOf("row", strings.Repeat("v", 100))}, 1000)
	var outcomes []byte
	for i := range mutations {
		outcomes = appendBytes(outcomes, 1, appendNumber(nil, 1, i))
	}
	m, reply := new(multi), appendBytes(nil, 1, outcomes)
	assert.Less(t, testing.AllocsPerRun(10, func() {
		actions, _ := actionsOf(mutations)
		b := batch{
			client: c, table: "t", maxActions: maxActions,
			row: func(i int) []byte { return actions[i].of.Row },
			add: func(m *multi, i int) { m.addMutation(actions[i].of.Row, actions[i].cells, nil) },
		}
		shares, _ := b.place(stagesOf(actions)[0].actions)
		b.fill(m, shares)
		require.NoError(t, m.readReply("server", reply))
	}), 20.0)
}
