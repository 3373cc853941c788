package hbase

import (
	"bytes"
	"slices"

	"github.com/google/uuid"

	"github.com/tailrace/tailrace/internal/hbase"
	pb "github.com/tailrace/tailrace/proto"
)

// tableID names a table of a cluster, in the form of a cluster's id. HBase carries those along with a change,
// so a change that comes round to a table where it has been can be told from one that only revisits its cluster.
func tableID(cluster []byte, table string) []byte {
	id := uuid.NewMD5(uuid.Nil, slices.Concat([]byte("tailrace table:"), cluster, []byte(table)))
	return id[:]
}

// A trail gives the ids to write with a change. Neighbours nearly always share them.
type trail struct {
	table string // at the source
	of    *pb.HBaseOrigin
	ids   [][]byte
}

func (t *trail) after(o *pb.HBaseOrigin) [][]byte {
	if t.of == nil || o.PeerId != t.of.PeerId || !bytes.Equal(o.ClusterId, t.of.ClusterId) || !slices.EqualFunc(o.EarlierClusterIds, t.of.EarlierClusterIds, bytes.Equal) {
		t.of, t.ids = o, append(hbase.ClusterIDs(o), tableID(o.ClusterId, t.table))
	}
	return t.ids
}

// isEcho reports whether a change came from the copy in the first place.
func (c *replica) isEcho(o *pb.HBaseOrigin) bool {
	replayed, visited := false, false
	for _, id := range o.EarlierClusterIds {
		if bytes.Equal(id, c.id) {
			return true
		}
		// Clusters' own ids are random, and Tailrace's are made from names.
		replayed = replayed || len(id) == len(uuid.Nil) && uuid.UUID(id).Version() == 3
		visited = visited || bytes.Equal(id, c.cluster)
	}
	// HBase's own replication leaves only the cluster's id, and never renames a table.
	return visited && !replayed && c.name == c.source.Source
}
