// Package record decodes, names, splits, joins and prints Tailrace's records.
package record

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	pb "github.com/tailrace/tailrace/proto"
)

// FormatVersion is the newest record format that this package reads, and the one it writes.
const FormatVersion = 1

// ErrUnknown marks data from a newer Tailrace. Skipping it would lose changes.
var ErrUnknown = errors.New("this version of Tailrace does not know it; upgrade the reader")

// Decode parses a Kafka record's value. The result shares data's memory, strings
// included, so data must not change afterwards.
func Decode(data []byte) (*pb.Record, error) { return new(slot).decode(data) }

func (s *slot) decode(data []byte) (*pb.Record, error) {
	r := &s.record
	r.Hbase = &s.origin
	if err := r.UnmarshalVTUnsafe(data); err != nil {
		return nil, fmt.Errorf("not a Tailrace record: %w", err)
	}
	if r.Hbase.Region == "" && r.Hbase.SizeVT() == 0 {
		r.Hbase = nil
	}
	if err := validate(r); err != nil {
		return nil, err
	}
	return r, nil
}

func validate(r *pb.Record) error {
	switch {
	case r.FormatVersion == 0:
		return errors.New("not a Tailrace record: it has no format version")
	case r.FormatVersion > FormatVersion:
		return fmt.Errorf("record format %d: %w", r.FormatVersion, ErrUnknown)
	}
	switch r.Form {
	case pb.Form_FORM_DELTA, pb.Form_FORM_NOTICE, pb.Form_FORM_PART:
	case pb.Form_FORM_IMAGE:
		if r.Op < pb.Op_OP_INSERT || r.Op > pb.Op_OP_DELETE {
			return fmt.Errorf("operation %d: %w", r.Op, ErrUnknown)
		}
	default:
		return fmt.Errorf("record form %d: %w", r.Form, ErrUnknown)
	}
	for _, cells := range [...][]*pb.Cell{r.Cells, r.Before} {
		for _, c := range cells {
			if c.Kind < pb.CellKind_CELL_KIND_PUT || c.Kind > pb.CellKind_CELL_KIND_DELETE_FAMILY {
				return fmt.Errorf("cell kind %d: %w", c.Kind, ErrUnknown)
			}
		}
	}
	return nil
}

// Time returns when the source committed r, in UTC.
func Time(r *pb.Record) time.Time {
	return time.UnixMicro(r.GetCommitTimeMicros()).UTC()
}

// ID returns 32 hex digits that name the change. They are the same however often,
// and by whichever bridge or peer, it is delivered.
func ID(r *pb.Record) string {
	o := r.GetHbase()
	var key []byte
	for _, field := range [...][]byte{
		[]byte(r.GetTable()), r.GetRow(), []byte(r.GetSnapshotId()), o.GetClusterId(), []byte(o.GetRegion()),
	} {
		key = binary.BigEndian.AppendUint32(key, uint32(len(field)))
		key = append(key, field...)
	}
	// The time tells apart the sequence ids that a restored snapshot hands out again.
	for _, n := range [...]uint64{o.GetSequenceId(), uint64(r.GetCommitTimeMicros()), r.GetVersion()} {
		key = binary.BigEndian.AppendUint64(key, n)
	}
	if m := r.GetMysql(); m != nil {
		key = fmt.Appendf(key, "%q%q%q%q%d", m.Store, m.Database, m.Table, Transaction(m), m.RowIndex)
	}
	// One statement, or one snapshot in one millisecond, can cause several notices.
	if n := r.GetNotice(); n != nil && n.GetBulkLoad() == nil {
		key = append(key, noticeJSON(n).Name...)
	}
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:16])
}

// Transaction names the transaction that made a change: its GTID, or else SERVER-ID/FILE:POSITION.
// It is empty for what came from no transaction.
func Transaction(o *pb.MySQLOrigin) string {
	if o.GetGtid() != "" || o.GetFile() == "" {
		return o.GetGtid()
	}
	return fmt.Sprintf("%d/%s:%d", o.ServerId, o.File, o.Position)
}

// Feed names the peer that shipped a change, as CLUSTER-UUID/PEER-ID.
func Feed(o *pb.HBaseOrigin) string {
	return clusterName(o.GetClusterId()) + "/" + o.GetPeerId()
}

func clusterName(id []byte) string {
	if len(id) != len(uuid.UUID{}) {
		return hex.EncodeToString(id)
	}
	return uuid.UUID(id).String()
}
