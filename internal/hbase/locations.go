package hbase

import (
	"bytes"
	"slices"
	"sync"
)

// A Region is a range of a table's rows.
type Region struct {
	Name  string // the encoded name
	Start []byte // its first key; empty in a table's first region
	End   []byte // the key after it; empty in a table's last region
}

func (r *Region) holds(row []byte) bool {
	return bytes.Compare(r.Start, row) <= 0 && before(row, r.End)
}

// before reports whether a row precedes an end key, where empty means no end.
func before(row, end []byte) bool { return len(end) == 0 || bytes.Compare(row, end) < 0 }

// A location is a region and where it was last seen. It never changes.
type location struct {
	Region
	table    string
	fullName []byte
	address  string // empty if the region was never opened
}

func (l *location) endpoint() endpoint { return endpoint{l.address, clientService} }

// A layout is the known locations of a table, in key order, with gaps but no overlaps. It never changes.
type layout []*location

// find returns the index of the location that holds a row, or -1.
func (l layout) find(row []byte) int {
	i, exact := slices.BinarySearchFunc(l, row, func(at *location, row []byte) int { return bytes.Compare(at.Start, row) })
	if !exact {
		i--
	}
	if i < 0 || !before(row, l[i].End) {
		return -1
	}
	return i
}

// locations is the cache of every table's layout.
type locations struct {
	mu     sync.Mutex
	tables map[string]layout
}

func (c *locations) of(table string) layout {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables[table]
}

// add replaces whatever overlaps the location.
func (c *locations) add(at *location) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := slices.DeleteFunc(slices.Clone(c.tables[at.table]), func(old *location) bool {
		return before(old.Start, at.End) && before(at.Start, old.End)
	})
	i, _ := slices.BinarySearchFunc(l, at, func(a, b *location) int { return bytes.Compare(a.Start, b.Start) })
	if c.tables == nil {
		c.tables = map[string]layout{}
	}
	c.tables[at.table] = slices.Insert(l, i, at)
}

// doubt forgets a location if the error suggests so. One that has replaced it stays.
func (c *locations) doubt(at *location, err error) {
	if !mayHaveMoved(err) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.tables[at.table]
	if i := slices.Index(l, at); i >= 0 {
		c.tables[at.table] = slices.Concat(l[:i], l[i+1:])
	}
}
