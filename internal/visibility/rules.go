package visibility

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace/tailrace/internal/hbase"
)

// Rules are the settings of a family that decide what is visible.
type Rules struct {
	Versions    int
	MinVersions int
	TTL         int64 // in milliseconds, or zero for none
}

// ErrOrderCounts is for a family that these rules do not describe.
var ErrOrderCounts = errors.New("it has NEW_VERSION_BEHAVIOR, under which what is visible depends on the order of writing")

// RulesOf reads a family's definition.
func RulesOf(f hbase.Family) (r Rules, err error) {
	number := func(name, otherwise string) int {
		n, bad := strconv.Atoi(cmp.Or(f.Attributes[name], otherwise))
		if bad != nil {
			err = fmt.Errorf("its %s is %q, which is no number", name, f.Attributes[name])
		}
		return n
	}
	r = Rules{Versions: number("VERSIONS", "1"), MinVersions: number("MIN_VERSIONS", "0")}
	if seconds := number("TTL", "-1"); seconds > 0 && seconds != math.MaxInt32 {
		r.TTL = int64(seconds) * 1000
	}
	if strings.EqualFold(f.Attributes["NEW_VERSION_BEHAVIOR"], "true") {
		err = ErrOrderCounts
	}
	return r, err
}

// Expiry returns when a put stops being visible by age, given how many newer ones are visible, or Never.
func (r Rules) Expiry(c Cell, newer int) int64 {
	if r.TTL == 0 || newer < r.MinVersions || c.Timestamp >= Never-r.TTL {
		return c.Expires
	}
	return min(c.Expires, c.Timestamp+r.TTL+1)
}

// Visible gives the places of the puts that a read of all versions returns at a time, the newest first.
func (r Rules) Visible(column, family Cells, now int64) iter.Seq[int] {
	return func(yield func(int) bool) {
		newer := 0
		for i := 0; i < len(column) && newer < r.Versions && !column[i].andOlder(); i++ {
			c := column[i]
			if !c.IsPut() || i > 0 && column[i-1].Hides(c.Timestamp) || family.Hide(c.Timestamp) || r.Expiry(c, newer) <= now {
				continue
			}
			if newer++; !yield(i) {
				return
			}
		}
	}
}

// Expire removes the puts that are too old at a time to be visible ever again.
func (r Rules) Expire(column Cells, now int64) Cells {
	return slices.DeleteFunc(column, func(c Cell) bool { return c.IsPut() && r.Expiry(c, 0) <= now })
}

// A put that newer ones have pushed beyond Versions comes back if they are deleted or expire, until a flush or a
// compaction drops it. Nothing in the log says when that is, and by default HBase flushes at least hourly.
const (
	SpareVersions = 2
	SpareLife     = 3_600_000
)

// Forget removes from a trimmed column the puts beyond Versions, but for a few that were pushed out shortly before a time.
func (r Rules) Forget(column Cells, now int64) Cells {
	if len(column) <= r.Versions {
		return column
	}
	written := make([]int64, 0, 8) // of each put so far
	return slices.DeleteFunc(column, func(c Cell) bool {
		if !c.IsPut() {
			return false
		}
		beyond := len(written) - r.Versions
		written = append(written, c.Written)
		return beyond >= SpareVersions || beyond >= 0 && max(c.Written, written[beyond]) < now-SpareLife
	})
}
