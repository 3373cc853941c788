package consumers

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// clockSkew is how far a source's clock may run ahead of a bridge's. Kafka seeks by
// the time of publishing, so a Reader starts this much early and filters by commit time.
const clockSkew = 5 * time.Minute

// A Bound is where reading begins or ends.
type Bound struct {
	kind boundKind
	time time.Time
}

type boundKind int

const (
	unbounded boundKind = iota
	atEnd
	atTime
)

// End is the topic's end at the moment the Reader is made.
func End() Bound { return Bound{kind: atEnd} }

// At is a commit time, which is included. Commit times are not in order in a topic, so
// reading until one still goes to the topic's end, as it is once that time has passed.
func At(t time.Time) Bound { return Bound{kind: atTime, time: t} }

// micros returns the bound as a commit time, or otherwise if it is not one.
func (b Bound) micros(otherwise int64) int64 {
	if b.kind == atTime {
		return b.time.UnixMicro()
	}
	return otherwise
}

// starts returns each partition's first offset to read.
func (r *Reader) starts(ctx context.Context) ([]int64, error) {
	switch from := r.config.From; from.kind {
	case atEnd:
		return r.ends(ctx)
	case atTime:
		return r.offsets(r.admin.ListOffsetsAfterMilli(ctx, max(0, from.time.Add(-clockSkew).UnixMilli()), r.config.Topic))
	default:
		return r.offsets(r.admin.ListStartOffsets(ctx, r.config.Topic))
	}
}

// ends returns, for each partition, where committed records end.
func (r *Reader) ends(ctx context.Context) ([]int64, error) {
	return r.offsets(r.admin.ListCommittedOffsets(ctx, r.config.Topic))
}

func (r *Reader) offsets(listed kadm.ListedOffsets, err error) ([]int64, error) {
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("list the offsets of topic %s: %w", r.config.Topic, err)
	}
	offsets := make([]int64, len(r.partitions))
	for partition := range offsets {
		o, ok := listed.Lookup(r.config.Topic, int32(partition))
		if !ok {
			return nil, fmt.Errorf("list the offsets of topic %s: no answer for partition %d", r.config.Topic, partition)
		}
		offsets[partition] = o.Offset
	}
	return offsets, nil
}

// fixEnds settles where reading stops, once that can be known.
func (r *Reader) fixEnds(ctx context.Context) error {
	until := r.config.Until
	if until.kind == unbounded || r.partitions[0].end != math.MaxInt64 || time.Now().Before(until.time) {
		return nil
	}
	ends, err := r.ends(ctx)
	for i, end := range ends {
		r.partitions[i].end = end
	}
	return err
}
