package hbase

import (
	"bytes"
	"errors"
	"slices"

	"github.com/tailrace/tailrace/internal/hbase"
	pb "github.com/tailrace/tailrace/proto"
)

// rows cuts WAL entries into rows. It reuses its memory from one entry to the next.
type rows struct {
	left []hbase.KeyValue // of the current entry, in row order
	all  []hbase.KeyValue
}

// load checks a whole entry before any of it is used, and returns what it says was bulk-loaded, if anything.
//
// Rows come out in key order, each once, with their cells in the order written. That order
// does not depend on which families the peer ships, so a redelivery has it too.
func (r *rows) load(block []byte) (loaded *pb.BulkLoad, err error) {
	r.all = r.all[:0]
	sorted := true
	var previous []byte
	for len(block) > 0 {
		var kv hbase.KeyValue
		if kv, block, err = hbase.NextKeyValue(block); err != nil {
			return nil, err
		}
		if kv.IsMarker() {
			more, err := kv.BulkLoad()
			if err != nil {
				return nil, err
			}
			if more != nil {
				loaded = &pb.BulkLoad{Files: append(loaded.GetFiles(), more.Files...)}
			}
			continue
		}
		row := kv.Row()
		if len(row) == 0 {
			return nil, errors.New("a cell has no row key")
		}
		sorted = sorted && bytes.Compare(previous, row) <= 0
		previous = row
		r.all = append(r.all, kv)
	}
	if !sorted {
		slices.SortStableFunc(r.all, func(a, b hbase.KeyValue) int { return bytes.Compare(a.Row(), b.Row()) })
	}
	r.left = r.all
	return loaded, nil
}

func (r *rows) more() bool { return len(r.left) > 0 }

// next appends the next row's key and cells to a serialized record.
func (r *rows) next(record []byte) (_, row []byte, cells int) {
	row = r.left[0].Row()
	record = r.left[0].AppendRow(record)
	for ; cells < len(r.left) && (cells == 0 || bytes.Equal(r.left[cells].Row(), row)); cells++ {
		record = r.left[cells].AppendCell(record)
	}
	r.left = r.left[cells:]
	return record, row, cells
}
