package hbase

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/internal/hbase/hbasepb"
	pb "github.com/tailrace/tailrace/proto"
)

const (
	maxActions      = 5000 // beyond this a server warns, or refuses
	maxRequestBytes = 2 << 20

	wholeName = 1 // a RegionName's form
)

// A multi is a Multi request in the making. It and its reply are serialized by hand,
// since generated code would allocate several times for each row.
//
//	request:  1 regions {1 name, 3 actions {1 index, 2 mutation or 3 get}}
//	mutation: 1 row, 2 type, 5 attributes {1 name, 2 value}, 8 cell count
//	reply:    1 regions {1 outcomes {1 index, 2 result {2 cell count}, 3 exception}, 2 exception}
type multi struct {
	payload
	counts  []int // of each region's actions
	actions int
	region  int // where the open region's message starts

	outcomes []outcome
}

// An outcome is what became of one action.
type outcome struct {
	cells uint64 // in the reply's cell block
	err   error
}

func (m *multi) reset() {
	m.body, m.cells, m.counts, m.actions = m.body[:0], m.cells[:0], m.counts[:0], 0
}

func (m *multi) size() int { return len(m.body) + len(m.cells) }

func (m *multi) openRegion(name []byte) {
	m.body, m.region = openField(m.body, 1)
	body, start := openField(m.body, 1)
	m.body = closeField(appendBytes(appendNumber(body, 1, wholeName), 2, name), start)
	m.counts = append(m.counts, 0)
}

func (m *multi) closeRegion() { m.body = closeField(m.body, m.region) }

func (m *multi) openAction() (body []byte, start int) {
	body, start = openField(m.body, 3)
	body = appendNumber(body, 1, m.actions)
	m.actions++
	m.counts[len(m.counts)-1]++
	return body, start
}

// addGet takes serialized GetOptions.
func (m *multi) addGet(row, options []byte) {
	body, action := m.openAction()
	body, get := openField(body, 3)
	m.body = closeField(closeField(append(appendBytes(body, 1, row), options...), get), action)
}

// addMutation takes either puts or tombstones, and at least one: a Delete without cells deletes the row.
func (m *multi) addMutation(row []byte, cells []*pb.Cell, attributes []byte) {
	const put, del = 2, 3
	kind := del
	if isPut(cells[0]) {
		kind = put
	}
	body, action := m.openAction()
	body, mutation := openField(body, 2)
	body = append(appendNumber(appendBytes(body, 1, row), 2, kind), attributes...)
	m.body = closeField(closeField(appendNumber(body, 8, len(cells)), mutation), action)
	for _, c := range cells {
		m.cells = appendKeyValue(m.cells, row, c)
	}
}

// clusterAttribute serializes the field of a mutation that says which clusters have it already.
func clusterAttribute(ids [][]byte) []byte {
	if len(ids) == 0 {
		return nil
	}
	value := binary.BigEndian.AppendUint32(nil, uint32(len(ids)))
	for _, id := range ids {
		value = append(value, id...)
	}
	return appendBytes(nil, 5, appendBytes(appendBytes(nil, 1, []byte("_cs.id")), 2, value))
}

func appendNumber(dst []byte, field byte, n int) []byte {
	return binary.AppendUvarint(append(dst, field<<3), uint64(n))
}

var (
	errUnanswered = errors.New("a reply to Multi leaves out an action")
	errBadMulti   = errors.New("a reply to Multi does not parse")
)

// readReply sets an outcome for each action.
func (m *multi) readReply(server string, body []byte) error {
	m.outcomes = m.outcomes[:0]
	for range m.actions {
		m.outcomes = append(m.outcomes, outcome{err: errUnanswered})
	}
	first, counts := 0, m.counts
	f := fields{rest: body}
	for f.next() {
		if f.number != 1 {
			continue
		}
		if len(counts) == 0 || !readRegion(server, f.bytes, m.outcomes[first:][:counts[0]], first) {
			return errBadMulti
		}
		first, counts = first+counts[0], counts[1:]
	}
	if f.broken {
		return errBadMulti
	}
	return nil
}

// readRegion fills the outcomes of one region's actions, whose indexes begin at first.
func readRegion(server string, message []byte, outcomes []outcome, first int) bool {
	f := fields{rest: message}
	for f.next() {
		switch f.number {
		case 1:
			index, o, ok := readOutcome(server, f.bytes)
			if index -= uint64(first); !ok || index >= uint64(len(outcomes)) {
				return false
			}
			outcomes[index] = o
		case 2:
			err := readException(server, f.bytes)
			for i := range outcomes {
				outcomes[i].err = err
			}
		}
	}
	return !f.broken
}

func readOutcome(server string, message []byte) (index uint64, o outcome, ok bool) {
	f := fields{rest: message}
	for f.next() {
		switch f.number {
		case 1:
			index = f.integer
		case 2:
			result := fields{rest: f.bytes}
			for result.next() {
				if result.number == 2 {
					o.cells = result.integer
				}
			}
			if result.broken {
				return 0, o, false
			}
		case 3:
			o.err = readException(server, f.bytes)
		}
	}
	return index, o, !f.broken
}

func readException(server string, message []byte) error {
	var e hbasepb.Exception
	if proto.Unmarshal(message, &e) != nil {
		return errBadMulti
	}
	return newServerError(server, &e)
}

// fields steps through a serialized message.
type fields struct {
	rest   []byte
	broken bool

	number  protowire.Number
	integer uint64
	bytes   []byte
}

func (f *fields) next() bool {
	if len(f.rest) == 0 {
		return false
	}
	number, kind, n := protowire.ConsumeTag(f.rest)
	if n >= 0 {
		f.rest, f.number, f.integer, f.bytes = f.rest[n:], number, 0, nil
		switch kind {
		case protowire.VarintType:
			f.integer, n = protowire.ConsumeVarint(f.rest)
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(f.rest)
		default:
			n = protowire.ConsumeFieldValue(number, kind, f.rest)
		}
	}
	if f.broken = n < 0; f.broken {
		return false
	}
	f.rest = f.rest[n:]
	return true
}
