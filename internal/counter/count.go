package counter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/expr"
	"github.com/tailrace/tailrace/internal/layout"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A batch is the sums of some of one table's changes.
type batch struct {
	*Job
	types *layout.Table

	index   map[string]int // of sums, by key and then bucket
	sums    []sum
	last    int // the one added to last, as the next change often is
	key     []byte
	at      int64     // when the change counts as made, in microseconds
	single  pb.Record // a change with just one of its cells
	skipped struct {
		count int
		cause error
	}
}

type sum struct {
	id    string // its key in the index
	count int64
	total Sum
}

const bucketBytes = 8

// furthestAhead is how far a source's clock may be ahead of its bridge's, where subjects are judged by it.
const furthestAhead = 30 * time.Second

var errAhead = fmt.Errorf("it is dated more than %s after it was published; set the clocks of the source and the bridge right", furthestAhead)

func (b *batch) add(messages []consumers.Message) error {
	for i := range messages {
		r := messages[i].Record
		if r.Form == pb.Form_FORM_NOTICE || r.SnapshotId != "" || b.OfSubjects && unwritten(r) {
			continue
		}
		if b.at = r.CommitTimeMicros; b.OfSubjects {
			published := messages[i].Published.UnixMicro()
			if b.at > published+furthestAhead.Microseconds() {
				b.skipped.count, b.skipped.cause = b.skipped.count+1, errAhead
				continue
			}
			b.at = min(b.at, published)
		}
		if b.Per != PerCell {
			if err := b.count(r); err != nil {
				return err
			}
			continue
		}
		one := &b.single
		one.Form, one.Table, one.Row, one.CommitTimeMicros = r.Form, r.Table, r.Row, r.CommitTimeMicros
		one.Hbase, one.Mysql, one.Op, one.Before, one.BeforeUnknown = r.Hbase, r.Mysql, r.Op, r.Before, r.BeforeUnknown
		for i := range r.Cells {
			if carried(r, r.Cells[i]) {
				continue
			}
			one.Cells = r.Cells[i : i+1]
			if err := b.count(one); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *batch) count(r *pb.Record) error {
	counts, amount, err := b.evaluate(r)
	switch {
	case err != nil && expr.NoAnswer(err):
		b.skipped.count, b.skipped.cause = b.skipped.count+1, err
		return nil
	case errors.Is(err, expr.ErrNeedsImages):
		return consumers.Reject(fmt.Errorf("%w; or to count images, list the table in `tables` with its `store`, and give the counter a new name", err))
	case err != nil:
		return consumers.Reject(err)
	case !counts:
		return nil
	}
	width := b.Bucket.Microseconds()
	start := b.at - (b.at%width+width)%width
	b.key = binary.BigEndian.AppendUint64(b.key, uint64(start/1000))
	if len(b.sums) == 0 || b.sums[b.last].id != string(b.key) {
		var known bool
		if b.last, known = b.index[string(b.key)]; !known {
			id := string(b.key)
			b.last, b.index[id], b.sums = len(b.sums), len(b.sums), append(b.sums, sum{id: id})
		}
	}
	s := &b.sums[b.last]
	s.count, s.total = s.count+1, s.total.Add(amount)
	return nil
}

// evaluate leaves the change's key in b.key.
func (b *batch) evaluate(r *pb.Record) (counts bool, amount Sum, err error) {
	if b.Where != nil {
		if matches, err := b.match(r); !matches {
			return false, amount, blame("where", err)
		}
	}
	b.key = b.key[:0]
	for i, e := range b.Keys {
		v, err := b.scalar(e, r)
		if err == nil && b.OfSubjects && (v.IsNull() || len(v.Bytes()) == 0) {
			err = errNobody
		}
		if err != nil {
			return false, amount, blame(b.keyName(), err)
		}
		if i > 0 {
			b.key = append(b.key, separator...)
		}
		b.key = appendText(b.key, v)
	}
	switch {
	case b.SumsBytes:
		amount = Whole(size(r))
	case b.Sum != nil:
		var v record.Value
		if v, err = b.scalar(*b.Sum, r); err == nil {
			amount, err = sumOf(v)
		}
		if b.OfSubjects {
			amount = amount.rounded()
		}
	}
	return err == nil, amount, blame("sum", err)
}

func (b *batch) match(r *pb.Record) (bool, error) {
	if r.BeforeUnknown && b.Per != PerCell { // The row may have columns that `rows` has yet to scan.
		return b.Where.MatchPartial(r, b.types)
	}
	return b.Where.Match(r, b.types)
}

var errNobody = fmt.Errorf("it is empty or NULL, and so as good as %w", expr.ErrAbsent)

func (b *batch) keyName() string {
	if b.OfSubjects {
		return "subject"
	}
	return "by"
}

func (b *batch) scalar(e expr.Expression, r *pb.Record) (record.Value, error) {
	if v, ok := e.Peek(r, b.types); ok {
		return v, nil
	}
	v, err := e.Eval(r, b.types)
	if err == nil && v.List != nil {
		err = errors.New("this gives a list where one value is needed; pick an item, or count with `per: cell`")
	}
	return v.Scalar, err
}

// A keyError names the key in the config whose expression it comes from. Absent columns are common, so its text is made late.
type keyError struct {
	key string
	err error
}

func blame(key string, err error) error {
	if err == nil {
		return nil
	}
	return &keyError{key, err}
}

func (e *keyError) Error() string { return "`" + e.key + "`: " + e.err.Error() }

func (e *keyError) Unwrap() error { return e.err }

// size is what a change writes. HBase stores the row key and the column with each value.
func size(r *pb.Record) (bytes int64) {
	for _, c := range r.Cells {
		if carried(r, c) {
			continue
		}
		if r.Mysql == nil {
			bytes += int64(len(r.Row) + len(c.Family) + len(c.Qualifier))
		}
		bytes += int64(len(c.Value))
	}
	return bytes
}

// forward passes each sum on.
func (b *batch) forward(send func(key, value []byte)) {
	room := make([]byte, 0, 48*len(b.sums))
	for _, s := range b.sums {
		from, key := len(room), len(s.id)-bucketBytes
		room = append(room, s.id...)
		millis := int64(binary.BigEndian.Uint64(room[from+key:]))
		room = appendDelta(room[:from+key], millis, s.count, s.total)
		send(room[from:from+key], room[from+key:])
	}
}
