package hbase

import (
	"bytes"
	"crypto/md5" //nolint:gosec // A name-based UUID, not a signature.
	"slices"

	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// ClusterIDs returns every cluster that has seen a change, oldest first, and last
// the UUID under which HBase knows the peer that shipped it. A write that carries
// them is not replicated back to any of those clusters, nor shipped by that peer again.
func ClusterIDs(o *pb.HBaseOrigin) [][]byte {
	// As Java's UUID.nameUUIDFromBytes, which the endpoint calls.
	peer := md5.Sum([]byte("tailrace:" + record.Feed(o))) //nolint:gosec // See the import.
	peer[6] = peer[6]&0x0f | 0x30
	peer[8] = peer[8]&0x3f | 0x80

	ids := slices.Clone(o.GetEarlierClusterIds())
	if !slices.ContainsFunc(ids, func(id []byte) bool { return bytes.Equal(id, o.GetClusterId()) }) {
		ids = append(ids, o.GetClusterId())
	}
	return append(ids, peer[:])
}
