package consumers

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// markHorizon is how long after a WAL's last change to a partition its repeats are still recognised.
const markHorizon = 7 * 24 * time.Hour

// maxSteps bounds a mark. It takes that many write times falling in a row, or restores, to reach it.
const maxSteps = 16

// marks tell one partition's repeats from its latecomers.
//
// Each WAL ships in order, so within one WAL group and region a change is a repeat if it
// is at or below the highest position seen. Across WAL groups nothing can be concluded.
type marks struct {
	byLog map[logKey]*mark
	last  *mark // neighbours often come from one WAL entry
	swept time.Time
	feeds []string // the peers that have marks, as record.Feed names them
}

// A logKey is all that must be equal for two changes to be in order. Two peers ship one WAL at
// different speeds, and a batch that is placed otherwise when sent again fills other partitions.
type logKey struct {
	cluster             [16]byte
	peer, group, region string
	partitions          uint32
	byRegion            bool
}

func keyOf(o *pb.HBaseOrigin) logKey {
	key := logKey{peer: o.PeerId, group: o.WalGroup, region: o.Region, partitions: o.PartitionCount, byRegion: o.KeyedByRegion}
	copy(key.cluster[:], o.ClusterId)
	return key
}

// A mark takes a change for a repeat if one was seen at or above its position and written no earlier.
//
// Position alone would not do: restoring a snapshot rewinds a region's sequence ids, and what
// is written afterwards is told by its later time. So a mark keeps each change that no other
// outdoes in both, which is nearly always just the latest.
type mark struct {
	key   logKey
	steps []step // by rising position, and so by falling time
	used  time.Time
}

type step struct {
	sequence uint64
	row      []byte
	written  int64
}

func (s *step) compare(r *pb.Record) int {
	if s.sequence != r.Hbase.SequenceId {
		return cmp.Compare(s.sequence, r.Hbase.SequenceId)
	}
	return bytes.Compare(s.row, r.Row)
}

func (m *mark) covers(r *pb.Record) bool {
	for i := range m.steps {
		if s := &m.steps[i]; s.written >= r.CommitTimeMicros && s.compare(r) >= 0 {
			return true
		}
	}
	return false
}

// raise adds a change that the mark does not cover, in place of the steps that it outdoes.
func (m *mark) raise(r *pb.Record) {
	from := 0
	for from < len(m.steps) && m.steps[from].written > r.CommitTimeMicros {
		from++
	}
	to := from
	for to < len(m.steps) && m.steps[to].compare(r) <= 0 {
		to++
	}
	var row []byte
	if to > from {
		row = m.steps[from].row[:0]
	}
	m.steps = slices.Replace(m.steps, from, to, step{r.Hbase.SequenceId, append(row, r.Row...), r.CommitTimeMicros})
	if len(m.steps) <= maxSteps {
		return
	}
	// The two closest in time have no restore between them, so one step can stand for both.
	gap := func(i int) int64 { return m.steps[i].written - m.steps[i+1].written }
	closest := 0
	for i := range maxSteps {
		if gap(i) < gap(closest) {
			closest = i
		}
	}
	m.steps[closest+1].written = m.steps[closest].written
	m.steps = slices.Delete(m.steps, closest, closest+1)
}

// marked reports whether r can be a repeat at all. Images are published once, and snapshot rows are outside the WAL's order.
func marked(r *pb.Record) bool {
	return r.Hbase != nil && r.SnapshotId == "" && r.Form != pb.Form_FORM_IMAGE
}

func (ms *marks) find(o *pb.HBaseOrigin) *mark {
	if key := keyOf(o); ms.last == nil || ms.last.key != key {
		ms.last = ms.byLog[key]
	}
	return ms.last
}

// seen reports whether r, or the record that it is a part of, was admitted before.
func (ms *marks) seen(r *pb.Record) bool {
	if !marked(r) {
		return false
	}
	m := ms.find(r.Hbase)
	return m != nil && m.covers(r)
}

// admit reports whether r is new, and remembers it. The clock is Kafka's timestamps, so a replay decides alike.
func (ms *marks) admit(r *pb.Record, published time.Time) bool {
	if !marked(r) {
		return true
	}
	defer ms.sweep(published)
	o := r.Hbase
	m := ms.find(o)
	if m == nil {
		// The record's strings share a whole fetch's memory.
		key := keyOf(o)
		key.peer, key.group, key.region = strings.Clone(o.PeerId), strings.Clone(o.WalGroup), strings.Clone(o.Region)
		m = ms.add(key)
	}
	m.used = published
	if m.covers(r) {
		return false
	}
	m.raise(r)
	return true
}

func (ms *marks) add(key logKey) *mark {
	if ms.byLog == nil {
		ms.byLog = map[logKey]*mark{}
	}
	ms.byLog[key] = &mark{key: key}
	ms.noteFeed(key)
	return ms.byLog[key]
}

func (ms *marks) noteFeed(key logKey) {
	if feed := record.Feed(&pb.HBaseOrigin{ClusterId: key.cluster[:], PeerId: key.peer}); !slices.Contains(ms.feeds, feed) {
		ms.feeds = append(ms.feeds, feed)
	}
}

// sweep lets go of the marks of dead servers and of regions that have moved on.
func (ms *marks) sweep(now time.Time) {
	if now.UnixMilli()-ms.swept.UnixMilli() < markHorizon.Milliseconds()/8 {
		return
	}
	ms.swept, ms.last = now, nil
	maps.DeleteFunc(ms.byLog, func(_ logKey, m *mark) bool { return now.Sub(m.used) > markHorizon })
	ms.feeds = nil
	for key := range ms.byLog {
		ms.noteFeed(key)
	}
}
