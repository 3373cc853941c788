package hbase

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/internal/hbase/hbasepb"
	pb "github.com/tailrace/tailrace/proto"
)

// IsMarker reports whether the cell is a note that HBase wrote to its WAL, and no table's data.
// The qualifier alone does not tell: a user's column may have the same.
func (kv KeyValue) IsMarker() bool {
	const start = "\x0aMETAFAMILY" + "HBASE::" // the family's length, the family, and how the qualifier begins
	afterRow := kv[keyStart+2+len(kv.Row()) : keyStart+binary.BigEndian.Uint32(kv)-9]
	return len(afterRow) >= len(start) && string(afterRow[:len(start)]) == start
}

// BulkLoad returns what a marker says was bulk-loaded, or nil if it is about something else.
func (kv KeyValue) BulkLoad() (*pb.BulkLoad, error) {
	var c pb.Cell
	kv.Fill(&c)
	if string(c.Qualifier) != "HBASE::BULK_LOAD" {
		return nil, nil
	}
	var marker hbasepb.BulkLoad
	if err := proto.Unmarshal(c.Value, &marker); err != nil {
		return nil, fmt.Errorf("a bulk-load marker does not parse: %w", err)
	}
	load := new(pb.BulkLoad)
	for _, family := range marker.Families {
		for _, name := range family.Files {
			load.Files = append(load.Files, &pb.BulkLoad_File{Family: family.Name, Name: name})
		}
	}
	return load, nil
}
