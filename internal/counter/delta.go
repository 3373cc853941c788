package counter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tailrace/tailrace/consumers/processor"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

const (
	separator   = "\x00" // which no text has
	deltaFormat = 1
)

// A Delta is something to add to one bucket of one key.
type Delta struct {
	// Key is the values of the Job's Keys; see SplitKey.
	Key   string
	Time  time.Time // when the bucket starts
	Count int64
	Sum   Sum
}

// SplitKey returns the values in the Key of a Job that has Keys.
func SplitKey(key string) []string { return strings.Split(key, separator) }

// ByKey cuts sorted deltas where their key changes.
func ByKey(deltas []Delta) iter.Seq[[]Delta] {
	return func(yield func([]Delta) bool) {
		for rest := deltas; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Key == rest[0].Key {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// appendText adds a value as a label or a subject. It takes any, so that no user can stop a counter by what they write.
func appendText(to []byte, v record.Value) []byte {
	text, isText := v.Text()
	if isText && len(text) <= record.MaxLabel && !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' }) {
		return append(to, text...) // It is its own label.
	}
	if isText || v.Type() == pb.ValueType_VALUE_TYPE_BYTES && !v.IsNull() {
		if !isText {
			text = v.Bytes()
		}
		return append(to, record.Label(string(text))...)
	}
	return append(to, v.String()...)
}

// appendDelta adds the value of a forwarded entry: the format, then as varints the bucket's
// milliseconds and the count, and then the sum unless it is zero.
func appendDelta(to []byte, millis, count int64, sum Sum) []byte {
	to = binary.AppendVarint(binary.AppendVarint(append(to, deltaFormat), millis), count)
	if sum.IsZero() {
		return to
	}
	return sum.Append(to)
}

func parseDelta(e processor.Entry) (d Delta, err error) {
	if len(e.Value) == 0 || e.Value[0] != deltaFormat {
		return d, fmt.Errorf("a forwarded count's format: %w", record.ErrUnknown)
	}
	millis, n := binary.Varint(e.Value[1:])
	count, m := binary.Varint(e.Value[1+max(n, 0):])
	if n <= 0 || m <= 0 {
		return d, errors.New("a forwarded count is cut short")
	}
	d = Delta{Key: string(e.Key), Time: time.UnixMilli(millis).UTC(), Count: count}
	if rest := e.Value[1+n+m:]; len(rest) > 0 {
		d.Sum, _, err = ParseSum(rest)
	}
	return d, err
}

// merged returns entries as deltas, one for each key and bucket, in that order.
func merged(entries []processor.Entry) ([]Delta, error) {
	// Sorting small things with the key's start at hand is several times faster.
	type place struct {
		start uint64
		index int
	}
	places := make([]place, len(entries))
	for i, e := range entries {
		var start [8]byte
		copy(start[:], e.Key)
		places[i] = place{binary.BigEndian.Uint64(start[:]), i}
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return bytes.Compare(entries[a.index].Key, entries[b.index].Key)
	})
	deltas := make([]Delta, len(entries))
	for i, p := range places {
		var err error
		if deltas[i], err = parseDelta(entries[p.index]); err != nil {
			return nil, err
		}
	}
	all := deltas[:0]
	for same := range ByKey(deltas) {
		slices.SortFunc(same, func(a, b Delta) int { return a.Time.Compare(b.Time) })
		for i, d := range same {
			if last := len(all) - 1; i > 0 && all[last].Time.Equal(d.Time) {
				all[last].Count, all[last].Sum = all[last].Count+d.Count, all[last].Sum.Add(d.Sum)
			} else {
				all = append(all, d)
			}
		}
	}
	return all, nil
}
