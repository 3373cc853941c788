package consumers

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tailrace/tailrace/proto"
)

func change(wal string, sequence uint64, row string, written int64) *pb.Record {
	return &pb.Record{
		FormatVersion: 1, Form: pb.Form_FORM_DELTA, Table: "t", Row: []byte(row), CommitTimeMicros: written,
		Hbase: &pb.HBaseOrigin{ClusterId: []byte("cluster"), PeerId: "1", WalGroup: wal, Region: "region", SequenceId: sequence},
	}
}

// randomWAL has write times that jitter against sequence ids, and now and then a restored snapshot.
func randomWAL(random *rand.Rand, name string) (wal []*pb.Record) {
	sequence, now := uint64(100), int64(1000)
	for restores := 0; len(wal) < 60; {
		if restores < 4 && random.IntN(15) == 0 {
			sequence, now = uint64(random.IntN(100)), now+100
			restores++
		}
		sequence, now = sequence+1+uint64(random.IntN(3)), now+int64(random.IntN(3))
		written := now - int64(random.IntN(10))
		for row := range 1 + random.IntN(3) {
			wal = append(wal, change(name, sequence, fmt.Sprint(row), written))
		}
	}
	return wal
}

// deliveries interleaves producers that each start at or before the first change not yet published, and stop anywhere.
func deliveries(random *rand.Rand, wals [][]*pb.Record) (topic []*pb.Record) {
	type producer struct{ wal, next int }
	producers := make([]producer, 3*len(wals))
	for i := range producers {
		producers[i].wal = i % len(wals)
	}
	published := make([]int, len(wals))
	for done := 0; done < len(wals); {
		p := &producers[random.IntN(len(producers))]
		if p.next == len(wals[p.wal]) || random.IntN(20) == 0 {
			p.next = random.IntN(min(published[p.wal]+1, len(wals[p.wal])))
		}
		topic = append(topic, wals[p.wal][p.next])
		if p.next++; p.next > published[p.wal] {
			if published[p.wal]++; p.next == len(wals[p.wal]) {
				done++
			}
		}
	}
	return topic
}

func TestMarksDropExactlyTheRepeats(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		topic := deliveries(random, [][]*pb.Record{randomWAL(random, "a"), randomWAL(random, "b")})
		whole, late := marks{}, marks{}
		joinsAt := random.IntN(len(topic))
		known := map[*pb.Record]bool{}
		for i, r := range topic {
			if whole.seen(r) != known[r] || whole.admit(r, time.Time{}) == known[r] {
				t.Fatalf("seed %d, offset %d: %v was seen before: %v", seed, i, r, known[r])
			}
			// A reader that starts in the middle may take a repeat for new, but never the reverse.
			if i >= joinsAt && !late.admit(r, time.Time{}) && !known[r] {
				t.Fatalf("seed %d, offset %d: a reader from offset %d lost %v", seed, i, joinsAt, r)
			}
			known[r] = true
		}
	}
}

func TestAMarkStaysSmallAndExactWhileWriteTimesFall(t *testing.T) {
	ms := marks{}
	for round := range 2 {
		for i := range uint64(100) {
			require.Equal(t, round == 0, ms.admit(change("wal", i, "r", int64(1000-i)), time.Time{}))
		}
	}
	assert.Len(t, ms.last.steps, maxSteps)
}

func TestMarksAreKeptApart(t *testing.T) {
	for name, differ := range map[string]func(*pb.Record){
		"cluster":    func(r *pb.Record) { r.Hbase.ClusterId = []byte("other") },
		"peer":       func(r *pb.Record) { r.Hbase.PeerId = "2" },
		"WAL":        func(r *pb.Record) { r.Hbase.WalGroup = "other" },
		"region":     func(r *pb.Record) { r.Hbase.Region = "other" },
		"partitions": func(r *pb.Record) { r.Hbase.PartitionCount = 3 },
		"key":        func(r *pb.Record) { r.Hbase.KeyedByRegion = true },
		"snapshot":   func(r *pb.Record) { r.SnapshotId = "s" },
		"image":      func(r *pb.Record) { r.Form = pb.Form_FORM_IMAGE },
	} {
		ms := marks{}
		require.True(t, ms.admit(change("wal", 100, "r", 100), time.Time{}))
		older := change("wal", 90, "r", 90)
		require.True(t, ms.seen(older))
		differ(older)
		assert.True(t, ms.admit(older, time.Time{}), name)
	}
}

func TestOnlyIdleMarksExpire(t *testing.T) {
	ms := marks{}
	start := time.Unix(1e9, 0)
	ms.admit(change("dead", 1, "r", 1), start)
	for step := range 70 {
		ms.admit(change("live", uint64(step), "r", 1), start.Add(time.Duration(step)*markHorizon/60))
		if step == 59 {
			assert.True(t, ms.seen(change("dead", 1, "r", 1)))
		}
	}
	assert.Len(t, ms.byLog, 1)
	assert.True(t, ms.seen(change("live", 0, "r", 1)))
}
