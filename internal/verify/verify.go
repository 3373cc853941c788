// Package verify compares what a job should have written with what is there, while writes go on.
package verify

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	pb "github.com/tailrace/tailrace/proto"
)

const (
	rangesAtOnce = 4
	// Suspects wait together, until their fingerprints take this much memory, or the first has waited this long.
	suspectBytes = 16 << 20
	suspectWait  = time.Minute
)

// ErrUnsupported is what a job gives for a table that it has no Pair for.
var ErrUnsupported = errors.New("its rows cannot be matched with the copy's; `tailrace reload` copies them again")

// A Row is cells in an order that both sides share. One with none does not exist.
type Row struct {
	Key   []byte
	Cells []*pb.Cell
}

// size is about what the row takes in memory.
func (r Row) size() (bytes int) {
	for _, c := range r.Cells {
		bytes += 200 + len(r.Key) + len(c.Qualifier) + len(c.Value)
	}
	return bytes
}

// Rows is one side of a comparison.
type Rows interface {
	// Scan yields the rows that exist in key order, from start up to but without stop. An empty one is no bound.
	Scan(ctx context.Context, start, stop []byte) iter.Seq2[Row, error]
	// Get returns a Row for each key.
	Get(ctx context.Context, keys [][]byte) ([]Row, error)
}

// A Pair is what a job supplies for one of its tables.
type Pair struct {
	Expected, Actual Rows
	// Unordered is set if Expected scans in an order of its own. It is then scanned once, from a start and with no stop.
	Unordered bool
	// Unsorted is set if Actual does so too. A comparison cannot then be resumed.
	Unsorted bool
	// Splits are keys, in order, that cut the table into ranges to compare side by side.
	Splits [][]byte
	// Omitted says what of the table the job should copy and cannot, if anything. That is not compared.
	Omitted string
	// Show, if set, is how a person is told of a key.
	Show func(key []byte) string
	// Repair makes the actual rows what is expected by then. The job goes on writing meanwhile.
	Repair func(ctx context.Context, keys [][]byte) error
}

// Options say how to compare.
type Options struct {
	From   []byte // the first key
	Rate   int    // rows a second; zero for no limit
	Repair bool
	Force  bool // repair even if that deletes most of the copy
	// CatchUp returns once the job has applied what the source had when it was called, as far as can be told.
	CatchUp func(ctx context.Context) error
	// Report is called from one goroutine.
	Report func(Difference) error
}

// A Difference is a row that is not, or was not, as expected.
type Difference struct {
	Key      []byte
	Kind     Kind
	Columns  []string // the first few that differ
	Repaired bool
}

// A Kind says how a row differs.
type Kind string

// A Busy row changed between all readings. None of its cells was seen to stay wrong, so it does not count as differing.
const (
	Missing Kind = "missing"
	Extra   Kind = "extra"
	Changed Kind = "changed"
	Busy    Kind = "busy"
)

// Totals are how far a comparison has come.
type Totals struct {
	Rows      int64 // on either side
	Differing int64 // the repaired ones too
	Repaired  int64
	Busy      int64
	Fraction  float64
	// Next is a key below which every row is settled.
	Next []byte
}

// A Comparison is run once. Its Totals can be read meanwhile.
type Comparison struct {
	pair    Pair
	options Options
	ranges  []keyRange

	rows, expected, differing, repaired, busy atomic.Int64
	extra                                     int64
}

// New prepares a comparison.
func New(pair Pair, options Options) *Comparison {
	splits := slices.DeleteFunc(slices.Clone(pair.Splits), func(key []byte) bool { return bytes.Compare(key, options.From) <= 0 })
	bounds := slices.Concat([][]byte{options.From}, splits, [][]byte{nil})
	c := &Comparison{pair: pair, options: options, ranges: make([]keyRange, len(bounds)-1)}
	for i := range c.ranges {
		c.ranges[i].start, c.ranges[i].stop = bounds[i], bounds[i+1]
	}
	if pair.Unordered {
		c.ranges = append([]keyRange{{start: options.From, unordered: true}}, c.ranges...)
	}
	return c
}

// Totals returns the counts so far.
func (c *Comparison) Totals() Totals {
	t := Totals{Rows: c.rows.Load(), Differing: c.differing.Load(), Repaired: c.repaired.Load(), Busy: c.busy.Load()}
	settled := 0
	for i := range c.ranges { // An iterator would copy each range without its lock.
		if next, left := c.ranges[i].undecided(); !left {
			settled++
		} else if settled == i {
			t.Next = next
		}
	}
	if c.pair.Unsorted {
		t.Next = nil
	}
	t.Fraction = float64(settled) / float64(len(c.ranges))
	return t
}

// Run scans both sides, and looks again at each row that differs before it reports it.
func (c *Comparison) Run(ctx context.Context) error {
	suspects := make(chan *suspect, 256)
	w := &walk{c, rate.NewLimiter(rate.Inf, 0), suspects}
	if c.options.Rate > 0 {
		w.limiter = rate.NewLimiter(rate.Limit(c.options.Rate), 1+c.options.Rate/10)
	}
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		err := w.all(ctx)
		if err == nil {
			close(suspects)
		}
		return err
	})
	both.Go(func() error { return c.gather(ctx, suspects) })
	return both.Wait()
}

func (c *Comparison) gather(ctx context.Context, suspects <-chan *suspect) error {
	var batch []*suspect
	var due <-chan time.Time
	for size := 0; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-due:
		case s, more := <-suspects:
			if !more {
				return c.decide(ctx, batch)
			}
			if batch == nil {
				due = time.After(suspectWait)
			}
			if batch, size = append(batch, s), size+s.size(); size < suspectBytes {
				continue
			}
		}
		if err := c.decide(ctx, batch); err != nil {
			return err
		}
		batch, size, due = nil, 0, nil
	}
}
