// Package fold works out a table as it was at a moment, from a backup's files, in bounded memory. It also stores the result.
package fold

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/tailrace/tailrace/backup/archive"
	"github.com/tailrace/tailrace/backup/extsort"
	"github.com/tailrace/tailrace/backup/segment"
	pb "github.com/tailrace/tailrace/proto"
)

// DefaultMemory is how much is sorted at a time.
const DefaultMemory = 32 << 20

// A Recipe says what to work out.
type Recipe struct {
	archive.Range
	Point archive.Point
	At    time.Time
	// Ends leaves out the records from these offsets on, so that the result is the same whatever arrives later.
	Ends []int64
	// Since, if set, leaves out the point's own content, and the changes committed earlier. It must be after the point.
	Since time.Time
	// Start and Stop limit the rows. Either may be empty, and Stop is excluded.
	Start, Stop []byte
	// Skip, if set, is asked about each live change that was committed after the point.
	Skip func(*pb.Record) (bool, error)

	Scratch string // a folder; empty for the system's
	Memory  int    // zero for the default
	// Progress, if set, is told how many bytes of segments have been read, and of how many.
	Progress func(read, total int64)
}

// A Tally is what was found among the changes.
type Tally struct {
	Scanned        int64 // rows of the base
	Changes        int64
	Skipped        int64
	Latest         int64           // the commit time of the last change that counts, in microseconds, or zero
	Families       map[string]bool // of HBase cells
	archive.Traits                 // of those, and of the fold's
}

// Changes are what a point lacks of a moment, sorted.
type Changes struct {
	Recipe
	Tally
	Contents archive.Contents // of the point's fold: those files that have rows within the limits

	sorter     *extsort.Sorter
	key, value []byte
	added      uint64
	notices    []*pb.Record // of a SQL table
}

// Gather reads and checks every segment that is needed. The result can be used once, and must be closed.
func Gather(ctx context.Context, r Recipe) (_ *Changes, err error) {
	if r.Scratch != "" {
		if err := os.MkdirAll(r.Scratch, 0o750); err != nil {
			return nil, err
		}
	}
	c := &Changes{Recipe: r, Tally: Tally{Families: map[string]bool{}}, sorter: extsort.New(r.Scratch, cmp.Or(r.Memory, DefaultMemory))}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	reader := new(segment.Reader)
	if r.Point.Fold != nil && r.Since.IsZero() {
		if err := c.openFold(ctx, reader); err != nil {
			return nil, err
		}
	}
	entries, total, err := r.Entries(ctx)
	if err != nil {
		return nil, err
	}
	since, at, read := r.Since.UnixMicro(), r.At.UnixMicro(), int64(0)
	for _, e := range entries {
		err := r.Chain.ReadRecords(ctx, reader, e.File(), e.Summary, func(record *pb.Record, offset int64) error {
			if offset < e.Begin || offset >= r.Ends[e.Partition] || record.CommitTimeMicros < since || !r.Point.Lacks(record, e.Partition, offset, at) {
				return nil
			}
			return c.take(ctx, record, e.Partition)
		})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if read += e.Bytes; r.Progress != nil {
			r.Progress(read, total)
		}
	}
	return c, nil
}

// Entries returns the segments that must be read, and their size.
func (r Recipe) Entries(ctx context.Context) (needed []archive.Entry, size int64, err error) {
	entries, err := r.Chain.Entries(ctx, r.Manifest)
	for _, e := range entries {
		if r.Point.Reads(e, r.At) && e.Begin < r.Ends[e.Partition] && e.Newest >= r.Since.UnixMicro() {
			needed, size = append(needed, e), size+e.Bytes
		}
	}
	return needed, size, err
}

// Close frees the files that it sorted in.
func (c *Changes) Close() { c.sorter.Close() }

func (r *Recipe) within(row []byte) bool { return r.overlaps(row, row) }

func (r *Recipe) overlaps(first, last []byte) bool {
	return bytes.Compare(last, r.Start) >= 0 && (len(r.Stop) == 0 || bytes.Compare(first, r.Stop) < 0)
}

// openFold reads a SQL table's rows at once. HFiles are in order already, and are merged later.
func (c *Changes) openFold(ctx context.Context, reader *segment.Reader) error {
	all, err := c.Chain.Contents(ctx, *c.Point.Fold)
	if err != nil {
		return err
	}
	c.Contents.Schema = all.Schema
	for _, f := range all.HFiles {
		if c.overlaps(f.First, f.Last) {
			c.Contents.HFiles = append(c.Contents.HFiles, f)
			c.Families[f.Family] = true
			c.Include(f.Traits)
		}
	}
	for _, f := range all.Rows {
		err := c.Chain.ReadRecords(ctx, reader, f.Name, f.Summary, func(r *pb.Record, _ int64) error {
			if !c.within(r.Row) {
				return nil
			}
			return c.addImage(ctx, r, false)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Changes) take(ctx context.Context, r *pb.Record, partition int32) error {
	if r.Form == pb.Form_FORM_NOTICE {
		if r.Mysql != nil && partition == 0 { // Every partition has a copy.
			return c.addNotice(r)
		}
		return nil
	}
	if (r.Form == pb.Form_FORM_IMAGE) != c.Manifest.SQL {
		return fmt.Errorf("the backup of table %s has changes from both HBase and MySQL; give each table a name of its own", c.Chain.Name)
	}
	if !c.within(r.Row) {
		return nil
	}
	skipped, err := c.count(r)
	switch {
	case err != nil:
		return err
	case c.Manifest.SQL:
		return c.addImage(ctx, r, skipped)
	case skipped:
		return nil
	default:
		return c.addDelta(ctx, r)
	}
}

func (c *Changes) count(r *pb.Record) (skipped bool, err error) {
	if r.SnapshotId != "" {
		c.Scanned++
		return false, nil
	}
	if c.Skip != nil && r.CommitTimeMicros > c.Point.Time().UnixMicro() {
		skipped, err = c.Skip(r)
	}
	if skipped {
		c.Skipped++
	} else {
		c.Changes, c.Latest = c.Changes+1, max(c.Latest, r.CommitTimeMicros)
	}
	return skipped, err
}

// appendOrdered appends bytes so that keys sort by them first, whatever follows.
func appendOrdered(key, part []byte) []byte {
	for {
		i := bytes.IndexByte(part, 0)
		if i < 0 {
			return append(append(key, part...), 0, 0)
		}
		key, part = append(append(key, part[:i]...), 0, 0xff), part[i+1:]
	}
}
