package control

import (
	"net/url"
	"strconv"
	"strings"
)

// A flow passes a request for a snapshot of its table on to each of its sources, under these names.
// They have its generation, since a flow that is rewound meanwhile has missed the start.
const relayMark = "~"

// Relay returns the task that asks a flow's source for a snapshot of the flow's table, and that snapshot's id at the source.
func (s Snapshot) Relay(source string, generation int64) (Task, string) {
	t := Task{s.Table + relayMark + s.Job, source}
	return t, t.Job + "/" + strings.TrimPrefix(s.ID, s.Job+"/") + relayMark + strconv.FormatInt(generation, 10)
}

// RelayedBy reports whether a flow has asked for a snapshot for one of its readers.
func (t Task) RelayedBy(flow string) bool { return strings.HasPrefix(t.Job, flow+relayMark) }

// PassedOn returns what a generation of a flow calls a snapshot of its source, unless that is none of its business.
// Its own is for all of its readers, since it may correct what they have.
func PassedOn(flow string, generation int64, id string) (_ string, passed bool) {
	switch AskerOf(id) {
	case "":
		return id, true
	case flow:
		return strings.Replace(id, "/", "-", 1), true
	}
	id, ours := strings.CutPrefix(id, flow+relayMark)
	id, current := strings.CutSuffix(id, relayMark+strconv.FormatInt(generation, 10))
	return strings.TrimPrefix(id, "/"), ours && current
}

// ShareOf returns what the notices of one table call a snapshot, in a flow that merges tables. The rows, and the notices of the whole, have the plain id.
func ShareOf(id, shard string) string {
	own := strings.IndexByte(id, '/') + 1 // An id's start says who has asked, and its end for which generation.
	return id[:own] + url.PathEscape(shard) + "-" + id[own:]
}

// IsShareOf reports whether ShareOf could have made one id from another.
func IsShareOf(share, id string) bool {
	return strings.HasSuffix(share, "-"+id[strings.IndexByte(id, '/')+1:])
}
