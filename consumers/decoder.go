package consumers

import (
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/parts"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// partHorizon is when a producer that stopped halfway through a change counts as dead. Its source was
// never acknowledged, so the change comes again from its first part. It is measured by Kafka's timestamps.
const partHorizon = time.Hour

// A decoder turns a table's Kafka records into whole changes, each once.
type decoder struct {
	table        string
	since, until int64 // commit times in microseconds, both included
	joiner       parts.Joiner
	parse        func([]byte) (*pb.Record, error)
	raw          bool
}

// A partition is what a decoder remembers of one.
type partition struct {
	next    int64 // the offset after the last record taken
	marks   marks
	joining bool  // whether a change is unfinished
	begun   int64 // the offset of the oldest such change's first part
}

// newDecoder takes a zero time for no limit.
func newDecoder(table string, since, until time.Time) decoder {
	d := decoder{table: table, since: math.MinInt64, until: math.MaxInt64, parse: record.Decode}
	if !since.IsZero() {
		d.since = since.UnixMicro()
	}
	if !until.IsZero() {
		d.until = until.UnixMicro()
	}
	return d
}

// take returns what a Kafka record gives the caller, which may be nothing.
func (d *decoder) take(p *partition, kr *kgo.Record) (*pb.Record, error) {
	p.next = kr.Offset + 1
	if kr.Attrs.IsControl() {
		return nil, nil
	}
	r, err := d.recordOf(kr)
	if err == nil && r.Form == pb.Form_FORM_PART {
		r, err = d.join(p, kr, r)
	}
	if r == nil {
		return nil, err
	}
	if !p.marks.admit(r, kr.Timestamp) {
		return nil, nil
	}
	if p.joining {
		d.forget(p, kr.Partition, func(part *pb.Record, latest time.Time) bool {
			return p.marks.seen(part) || kr.Timestamp.Sub(latest) > partHorizon
		})
	}
	if r.CommitTimeMicros < d.since || r.CommitTimeMicros > d.until || r.Form == pb.Form_FORM_NOTICE && r.Notice.GetKind() == nil {
		return nil, nil
	}
	return r, nil
}

func (d *decoder) recordOf(kr *kgo.Record) (*pb.Record, error) {
	if !d.raw {
		return d.decode(kr.Value)
	}
	return &pb.Record{
		FormatVersion: record.FormatVersion, Form: pb.Form_FORM_DELTA, Table: d.table, CommitTimeMicros: kr.Timestamp.UnixMicro(),
		Cells: []*pb.Cell{{Kind: pb.CellKind_CELL_KIND_PUT, Value: kr.Value}},
	}, nil
}

func (d *decoder) decode(value []byte) (*pb.Record, error) {
	r, err := d.parse(value)
	if err == nil && r.Table != d.table {
		return nil, fmt.Errorf("the record belongs to table %q; give each table a topic of its own", r.Table)
	}
	return r, err
}

func (d *decoder) join(p *partition, kr *kgo.Record, part *pb.Record) (*pb.Record, error) {
	if p.marks.seen(part) {
		return nil, nil
	}
	whole, err := d.joiner.Join(parts.Place{Partition: kr.Partition, Offset: kr.Offset, Published: kr.Timestamp}, part)
	p.begun, p.joining = d.joiner.Earliest(kr.Partition)
	return whole, err
}

// forget drops the unfinished changes that will never be needed.
func (d *decoder) forget(p *partition, id int32, needless func(part *pb.Record, latest time.Time) bool) {
	d.joiner.Forget(id, needless)
	p.begun, p.joining = d.joiner.Earliest(id)
}

// message is of the record that was taken last.
func (p *partition) message(r *pb.Record, kr *kgo.Record) Message {
	return Message{Record: r, Partition: kr.Partition, Offset: kr.Offset, Published: kr.Timestamp, Position: p.position()}
}

func (p *partition) position() Position {
	if p.joining {
		return Position{Next: p.next, Reread: p.begun}
	}
	return Position{Next: p.next, Reread: p.next}
}

// at says where in a table's topic an error arose.
func at(table, topic string, partition int32, offset int64, err error) error {
	return fmt.Errorf("table %s, topic %s, partition %d, offset %d: %w", table, topic, partition, offset, err)
}
