package rows

import (
	"bytes"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/btree"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/consumers/processor"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/layout"
	"github.com/tailrace/tailrace/internal/parts"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// memory is a state with a clock of its own, which counts what is asked of it.
type memory struct {
	*testing.T
	values, timers *btree.Map[string, []byte]
	now            int64
	outputs        []processor.Output
	reads, bytes   int
}

func (m *memory) Get(key []byte) ([]byte, error) {
	value, _ := m.values.Get(string(key))
	m.reads, m.bytes = m.reads+1, m.bytes+len(value)
	return value, nil
}

func (m *memory) GetAll(keys [][]byte) (values [][]byte, _ error) {
	for _, key := range keys {
		value, _ := m.Get(key)
		values = append(values, value)
	}
	return values, nil
}

func (m *memory) Put(key, value []byte) {
	if len(key)+len(value) > processor.MaxEntryBytes {
		m.Fatalf("key %.20q is too large with its value", key)
	}
	m.bytes += len(value)
	m.values.Set(string(key), value)
}

func (m *memory) Delete(key []byte) { m.values.Delete(string(key)) }

func (m *memory) Scan(from, to []byte) iter.Seq2[processor.Entry, error] {
	return func(yield func(processor.Entry, error) bool) {
		m.values.Copy().Ascend(string(from), func(key string, value []byte) bool {
			m.reads++
			return key < string(to) && yield(processor.Entry{Key: []byte(key), Value: value}, nil)
		})
	}
}

func timerAt(millis int64, key []byte) string { return fmt.Sprintf("%020d%s", millis, key) }

func (m *memory) SetTimer(at time.Time, key []byte)    { m.timers.Set(timerAt(at.UnixMilli(), key), key) }
func (m *memory) CancelTimer(at time.Time, key []byte) { m.timers.Delete(timerAt(at.UnixMilli(), key)) }
func (m *memory) Now() time.Time                       { return time.UnixMilli(m.now) }
func (m *memory) Emit(o processor.Output)              { m.outputs = append(m.outputs, o) }

const (
	start   = 1_800_000_000_000
	horizon = 60_000
)

// A fixture is one partition of a table with the families d and e, and a reader that follows its images.
type fixture struct {
	*memory
	stage    *stage
	terms    *terms
	sequence uint64

	joiner   parts.Joiner
	rows     map[string]map[string]string
	versions map[string]uint64
	version  uint64
	last     *pb.Record
}

// newFixture declares d:name as a string, and d:age as an int16. The settings are those of d, in pairs.
func newFixture(t *testing.T, settings ...string) *fixture {
	f := &fixture{memory: &memory{T: t, now: start, values: new(btree.Map[string, []byte]), timers: new(btree.Map[string, []byte])}, rows: map[string]map[string]string{}, versions: map[string]uint64{}}
	f.configure(nil, settings...)
	return f
}

func newSeeded(t *testing.T, settings ...string) *fixture {
	f := newFixture(t, settings...)
	f.snapshot("rows/0")
	return f
}

func (f *fixture) configure(keep []string, settings ...string) {
	types, err := layout.New(layout.Config{Columns: map[string]layout.ColumnConfig{"d:name": {Type: "string"}, "d:age": {Type: "int16"}}})
	require.NoError(f, err)
	table := catalog.Table{Name: "t", Types: types, Keep: make(catalog.Selection, len(keep))}
	for i, text := range keep {
		require.NoError(f, table.Keep[i].UnmarshalText([]byte(text)))
	}
	d := map[string]string{hbase.ScopeAttribute: "1"}
	for pair := range slices.Chunk(settings, 2) {
		d[pair[0]] = pair[1]
	}
	f.stage = newStage(table, Config{Horizon: horizon * 1e6}, job.Surroundings{Log: slog.New(slog.DiscardHandler)})
	f.terms = termsOf(hbase.Schema{Families: []hbase.Family{{Name: "d", Attributes: d}, {Name: "e", Attributes: map[string]string{hbase.ScopeAttribute: "1", "VERSIONS": "30"}}}}, table.Keep)
}

func kind(kind pb.CellKind, column string, timestamp int64) *pb.Cell {
	family, qualifier, _ := strings.Cut(column, ":")
	return &pb.Cell{Kind: kind, Family: []byte(family), Qualifier: []byte(qualifier), Timestamp: timestamp}
}

const (
	deleteVersion       = pb.CellKind_CELL_KIND_DELETE_VERSION
	deleteColumn        = pb.CellKind_CELL_KIND_DELETE_COLUMN
	deleteFamilyVersion = pb.CellKind_CELL_KIND_DELETE_FAMILY_VERSION
	deleteFamily        = pb.CellKind_CELL_KIND_DELETE_FAMILY
)

func put(column string, timestamp int64, value string) *pb.Cell {
	c := kind(pb.CellKind_CELL_KIND_PUT, column, timestamp)
	c.Value = []byte(value)
	return c
}

func deleteRow(timestamp int64) []*pb.Cell {
	return []*pb.Cell{kind(deleteFamily, "d", timestamp), kind(deleteFamily, "e", timestamp)}
}

func (f *fixture) delta(row string, cells ...*pb.Cell) *pb.Record {
	f.sequence++
	return &pb.Record{Form: pb.Form_FORM_DELTA, Row: []byte(row), Cells: cells, CommitTimeMicros: f.now * 1000, Hbase: &pb.HBaseOrigin{SequenceId: f.sequence}}
}

func (f *fixture) try(records ...*pb.Record) error {
	var messages []consumers.Message
	for _, r := range records {
		messages = append(messages, consumers.Message{Record: r, Published: f.Now()})
	}
	values, timers, outputs := f.values.Copy(), f.timers.Copy(), f.outputs
	_, err := f.stage.do(f.memory, f.terms, func(c *call) error { return c.process(messages) })
	if err != nil {
		f.values, f.timers, f.outputs = values, timers, outputs
	}
	return err
}

// send returns a line for each image or notice.
func (f *fixture) send(records ...*pb.Record) []string {
	f.Helper()
	require.NoError(f, f.try(records...))
	return f.pass(0)
}

func (f *fixture) write(row string, cells ...*pb.Cell) []string {
	return f.send(f.delta(row, cells...))
}

// pass lets time go by.
func (f *fixture) pass(millis int64) []string {
	f.now += millis
	for fired := true; fired; {
		fired = f.fire()
	}
	return f.read()
}

// fire calls a timer, if one is due.
func (f *fixture) fire() bool {
	at, key, found := f.timers.Min()
	if !found || at >= timerAt(f.now+1, nil) {
		return false
	}
	f.timers.Delete(at)
	_, err := f.stage.do(f.memory, f.terms, func(c *call) error { return c.timer(key) })
	require.NoError(f, err)
	return true
}

func (f *fixture) notice(id string, notice *pb.Notice) []string {
	return f.send(&pb.Record{Form: pb.Form_FORM_NOTICE, SnapshotId: id, CommitTimeMicros: f.now * 1000, Notice: notice})
}

func (f *fixture) begin(id string) []string {
	return f.notice(id, &pb.Notice{Kind: &pb.Notice_SnapshotStart{SnapshotStart: &pb.SnapshotStart{Families: [][]byte{[]byte("d"), []byte("e")}}}})
}

func (f *fixture) scan(id string, row *pb.Record) []string {
	row.SnapshotId = id
	return f.send(row)
}

func (f *fixture) end(id string) []string {
	return f.notice(id, &pb.Notice{Kind: &pb.Notice_SnapshotEnd{SnapshotEnd: new(pb.SnapshotEnd)}})
}

// snapshot leaves out the notices.
func (f *fixture) snapshot(id string, rows ...*pb.Record) (lines []string) {
	f.begin(id)
	for _, row := range rows {
		lines = append(lines, f.scan(id, row)...)
	}
	return slices.DeleteFunc(append(lines, f.end(id)...), func(line string) bool { return strings.HasPrefix(line, "snapshot_end") })
}

func (f *fixture) partition() partition {
	p, _, err := readPartition(f.memory)
	require.NoError(f, err)
	return p
}

// needsSnapshot takes the scan of rows/0 to have ended.
func (f *fixture) needsSnapshot() bool {
	return new(f.partition()).needsSnapshot(control.Snapshot{Request: control.Request{ID: "rows/0"}, Scan: control.Scan{Ended: true}}, control.Snapshot{})
}

func (f *fixture) read() (lines []string) {
	for _, o := range f.outputs {
		require.Less(f, len(o.Value), 950<<10)
		r, err := record.Decode(o.Value)
		if err == nil && r.Form == pb.Form_FORM_PART {
			r, err = f.joiner.Join(parts.Place{}, r)
		}
		require.NoError(f, err)
		if r != nil {
			f.last, lines = r, append(lines, f.follow(r))
		}
	}
	f.outputs = nil
	return lines
}

// follow keeps rows as docs/rows.md tells a reader to, and holds each image against the earlier ones.
func (f *fixture) follow(r *pb.Record) string {
	if r.Form == pb.Form_FORM_NOTICE {
		if end := r.Notice.GetSnapshotEnd(); end != nil && !strings.Contains(r.SnapshotId, "/") {
			maps.DeleteFunc(f.rows, func(key string, _ map[string]string) bool { return f.versions[key] <= end.SinceVersion })
		}
		name, _ := record.DescribeNotice(r.Notice)
		return strings.TrimSpace(name + " " + r.SnapshotId)
	}
	require.Greater(f, r.Version, f.version)
	key, line := string(r.Row), record.OpName(r.Op)+" "+string(r.Row)
	row, before := f.rows[key], map[string]string{}
	if !r.BeforeUnknown && r.SnapshotId == "" {
		require.Equal(f, r.Op == pb.Op_OP_INSERT, len(row) == 0, line)
	}
	for _, c := range r.Before {
		before[record.Column(c)], line = string(c.Value), fmt.Sprintf("%s %s<%.10s", line, record.Column(c), c.Value)
		require.Contains(f, row, record.Column(c))
		require.Equal(f, row[record.Column(c)], string(c.Value), line)
	}
	if r.Op == pb.Op_OP_DELETE {
		require.Len(f, before, len(row), line)
	}
	next := maps.Clone(row)
	if row == nil || r.SnapshotId != "" || r.Op == pb.Op_OP_DELETE {
		next = map[string]string{}
	}
	for _, c := range r.Cells {
		name := record.Column(c)
		if old, had := row[name]; had && (c.Kind == deleteColumn || old != string(c.Value)) {
			require.Contains(f, before, name, line)
		}
		if c.Kind == deleteColumn {
			delete(next, name)
			line += " -" + name
		} else {
			next[name], line = string(c.Value), fmt.Sprintf("%.200s %s=%.10s", line, name, c.Value)
		}
	}
	for _, c := range f.stage.declared {
		told := slices.ContainsFunc(r.Cells, func(cell *pb.Cell) bool { return record.Column(cell) == record.Column(c) })
		require.Equal(f, r.Op == pb.Op_OP_UPDATE && !told, has(r.Absent, []byte(record.Column(c))), line)
	}
	require.True(f, slices.IsSortedFunc(r.Cells, func(a, b *pb.Cell) int {
		return bytes.Compare(slices.Concat(a.Family, a.Qualifier), slices.Concat(b.Family, b.Qualifier))
	}))
	if f.rows[key], f.versions[key], f.version = next, r.Version, r.Version; r.Op == pb.Op_OP_DELETE {
		delete(f.rows, key)
	}
	if r.BeforeUnknown {
		line += " ?"
	}
	return strings.TrimSpace(line + " " + r.SnapshotId)
}

func (f *fixture) gives(got []string, want ...string) {
	f.Helper()
	require.Equal(f, strings.Join(want, "\n"), strings.Join(got, "\n"))
}

func (*memory) Partition() int32 { return 0 }
