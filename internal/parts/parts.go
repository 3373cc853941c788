// Package parts cuts a change that is too large for its topic, and joins it again.
package parts

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// MaxSize is the largest serialized record that can travel in parts.
const MaxSize = 1 << 30

// Split cuts a serialized record into serialized parts of at most limit bytes, unless it is within that itself. An error comes first, or not at all.
func Split(whole []byte, limit int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if len(whole) <= limit {
			yield(whole, nil)
			return
		}
		part, room, err := firstPart(whole, limit)
		if err != nil {
			yield(nil, err)
			return
		}
		for data := range slices.Chunk(whole, room) {
			part.Part.Data = data
			if !yield(part.MarshalVT()) {
				return
			}
			part.Part.Offset += uint64(len(data))
		}
	}
}

// firstPart returns a part with no data yet, and how much data each can have.
func firstPart(whole []byte, limit int) (part *pb.Record, room int, err error) {
	if len(whole) > MaxSize {
		return nil, 0, fmt.Errorf("the change takes %d bytes, and the limit is %d", len(whole), MaxSize)
	}
	r, err := record.Decode(whole)
	if err != nil {
		return nil, 0, err
	}
	digest := sha256.Sum256(whole)
	part = &pb.Record{
		FormatVersion: r.FormatVersion, Form: pb.Form_FORM_PART, Table: r.Table,
		CommitTimeMicros: r.CommitTimeMicros, Hbase: r.Hbase, Mysql: r.Mysql, Row: r.Row, SnapshotId: r.SnapshotId,
		Part: &pb.Part{Digest: digest[:], Size: uint64(len(whole))},
	}
	// The tags and varints of the offset and the data, and the longer length of the Part around them.
	const framing = 2*(1+5) + 4
	// Smaller parts would be mostly header.
	const leastData = 64
	header := part.SizeVT() + framing
	if limit < header+leastData {
		return nil, 0, fmt.Errorf("a part of this change needs %d bytes, and there is room for %d", header+leastData, limit)
	}
	return part, limit - header, nil
}

// A Joiner puts records together from their parts. Parts may repeat, interleave, and
// start again from another producer. The zero value is ready to use.
type Joiner struct {
	// limit bounds the bytes of unfinished records; zero means MaxSize. Past it, the
	// one that has waited longest is given up, and Join fails if it later goes on.
	limit int

	open []*unfinished // the one that grew last comes last
	held int
}

// A Place is where a part is in its topic, and Kafka's timestamp of it.
type Place struct {
	Partition int32
	Offset    int64
	Published time.Time
}

type unfinished struct {
	partition int32
	offset    int64      // of its first part
	latest    time.Time  // when its last one so far was published
	head      *pb.Record // the first part, without its data
	data      []byte
	givenUp   bool
}

// Join takes a partition's next part, and returns the record that it completes, or nil.
// It passes over the tail of a record whose first part it was not given.
func (j *Joiner) Join(at Place, r *pb.Record) (*pb.Record, error) {
	p := r.GetPart()
	if len(p.GetDigest()) != sha256.Size || p.Size > MaxSize || p.Offset > p.Size || uint64(len(p.Data)) > p.Size-p.Offset {
		return nil, errors.New("a part's digest, size or offset is impossible")
	}
	i := slices.IndexFunc(j.open, func(u *unfinished) bool {
		return u.partition == at.Partition && bytes.Equal(u.head.Part.Digest, p.Digest)
	})
	switch {
	case p.Offset == 0:
	case i < 0:
		return nil, nil
	case j.open[i].givenUp:
		return nil, fmt.Errorf("unfinished changes took over %d bytes, and the start of this one was let go; share the table among more workers", cmp.Or(j.limit, MaxSize))
	}
	var u *unfinished
	if i >= 0 {
		u = j.open[i]
		j.open = slices.Delete(j.open, i, i+1)
		j.held -= len(u.data)
		u.givenUp = false
	} else {
		head, err := headOf(r)
		if err != nil {
			return nil, err
		}
		u = &unfinished{partition: at.Partition, offset: at.Offset, head: head}
	}
	u.latest = at.Published
	if have := uint64(len(u.data)); p.Offset <= have && have < p.Offset+uint64(len(p.Data)) {
		u.data = append(u.data, p.Data[have-p.Offset:]...)
	}
	if uint64(len(u.data)) < p.Size {
		j.hold(u)
		return nil, nil
	}
	if sum := sha256.Sum256(u.data); !bytes.Equal(sum[:], p.Digest) {
		return nil, errors.New("a change's parts do not add up to its digest")
	}
	whole, err := record.Decode(u.data)
	if err == nil && whole.Form == pb.Form_FORM_PART {
		return nil, errors.New("a change's parts add up to another part")
	}
	return whole, err
}

// Forget drops a partition's unfinished records that will never be needed. The
// function is given each one's first part, without its data, and when its latest was published.
func (j *Joiner) Forget(partition int32, needless func(part *pb.Record, latest time.Time) bool) {
	j.open = slices.DeleteFunc(j.open, func(u *unfinished) bool {
		if u.partition != partition || !needless(u.head, u.latest) {
			return false
		}
		j.held -= len(u.data)
		return true
	})
}

// Earliest returns the offset at which a partition's oldest unfinished record began, if it has one.
// A reader that resumes after that offset loses the record.
func (j *Joiner) Earliest(partition int32) (offset int64, found bool) {
	for _, u := range j.open {
		if u.partition == partition && (!found || u.offset < offset) {
			offset, found = u.offset, true
		}
	}
	return offset, found
}

func (j *Joiner) hold(u *unfinished) {
	j.held += len(u.data)
	for _, old := range j.open {
		if j.held <= cmp.Or(j.limit, MaxSize) {
			break
		}
		j.held -= len(old.data)
		old.data, old.givenUp = nil, true
	}
	j.open = append(j.open, u)
}

// headOf copies a part without its data, so that keeping it does not keep the fetch it came in.
func headOf(r *pb.Record) (*pb.Record, error) {
	data := r.Part.Data
	r.Part.Data = nil
	head, err := r.MarshalVT()
	r.Part.Data = data
	if err != nil {
		return nil, err
	}
	return record.Decode(head)
}
