package consumers

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	pb "github.com/tailrace/tailrace/proto"
)

// maxLives bounds the rewinds that a mark remembers. Forgetting one can let a repeat through, but loses nothing.
const maxLives = 8

// marks tell one partition's repeats from its latecomers.
//
// Each WAL ships in order, so within one WAL group and region a change is a repeat if it
// is at or below the highest position seen. Across WAL groups nothing can be concluded.
type marks struct {
	horizon time.Duration
	byLog   map[logKey]*mark
	last    *mark // neighbours often come from one WAL entry
	swept   time.Time
}

// A logKey includes the peer, because two peers ship one WAL at different speeds.
type logKey struct{ cluster, peer, group, region string }

type mark struct {
	key logKey
	// A region starts a new life when restoring a snapshot rewinds its sequence ids. The old
	// ones are kept, since a batch that spans the restore can be delivered again.
	lives []life
	used  time.Time
}

// A life is the highest position, and apart from that the highest write time, seen in it.
type life struct {
	sequence uint64
	row      []byte
	written  int64
}

func (l *life) below(r *pb.Record) bool {
	return cmp.Or(cmp.Compare(l.sequence, r.Hbase.SequenceId), bytes.Compare(l.row, r.Row)) < 0
}

func (m *mark) covers(r *pb.Record) bool {
	for i := range m.lives {
		if l := &m.lives[i]; r.CommitTimeMicros <= l.written && !l.below(r) {
			return true
		}
	}
	return false
}

// marked reports whether r can be a repeat at all. Images are published once, and snapshot rows are outside the WAL's order.
func marked(r *pb.Record) bool {
	return r.Hbase != nil && r.SnapshotId == "" && r.Form != pb.Form_FORM_IMAGE
}

func (ms *marks) find(o *pb.HBaseOrigin) *mark {
	if m := ms.last; m != nil && m.key.region == o.Region && m.key.group == o.WalGroup && m.key.peer == o.PeerId && m.key.cluster == string(o.ClusterId) {
		return m
	}
	ms.last = ms.byLog[logKey{string(o.ClusterId), o.PeerId, o.WalGroup, o.Region}]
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
		m = &mark{key: logKey{string(o.ClusterId), strings.Clone(o.PeerId), strings.Clone(o.WalGroup), strings.Clone(o.Region)}}
		if ms.byLog == nil {
			ms.byLog = map[logKey]*mark{}
		}
		ms.byLog[m.key] = m
	}
	m.used = published
	if m.covers(r) {
		return false
	}
	if n := len(m.lives); n == 0 || !m.lives[n-1].below(r) {
		m.lives = append(slices.Delete(m.lives, 0, max(0, n+1-maxLives)), life{written: r.CommitTimeMicros})
	}
	l := &m.lives[len(m.lives)-1]
	l.sequence, l.row, l.written = o.SequenceId, append(l.row[:0], r.Row...), max(l.written, r.CommitTimeMicros)
	return true
}

// sweep lets go of the marks of dead servers and of regions that have moved on.
func (ms *marks) sweep(now time.Time) {
	if now.UnixMilli()-ms.swept.UnixMilli() < ms.horizon.Milliseconds()/8 {
		return
	}
	ms.swept, ms.last = now, nil
	maps.DeleteFunc(ms.byLog, func(_ logKey, m *mark) bool { return now.Sub(m.used) > ms.horizon })
}
