//go:build servers

package mysql

import (
	"bytes"
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/parts"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

var patience = flag.Duration("patience", 2*time.Minute, "how long a trial waits for a condition")

const null = "NULL"

// A copier applies a trial's topics as docs/mysql.md tells a consumer to, and notes every broken promise.
type copier struct {
	mu     sync.Mutex
	tables map[string]*tableCopy
	joiner parts.Joiner
	broken []string
}

type tableCopy struct {
	partitions map[int32]*partitionCopy
	notices    []notice     // those of partition 0
	changes    []*pb.Record // the first of the live ones
	live, read int          // how many changes, and rows of snapshots
}

type notice = *pb.Record

type partitionCopy struct {
	rows     map[string]map[string]string
	versions map[string]uint64
	seen     map[string]bool       // changes, by their place in the binlog
	doomed   map[string]set        // by snapshot: the rows that are gone unless it reads them or they change
	schemas  map[string]*pb.Record // by shard: the last schema change
}

type set = map[string]bool

func newCopier(t *testing.T, brokers, prefix string) *copier {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.ConsumeRegex(), kgo.ConsumeTopics("^"+prefix+"-"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(300*time.Millisecond), kgo.FetchMaxWait(250*time.Millisecond))
	require.NoError(t, err)
	c := &copier{tables: map[string]*tableCopy{}}
	var reading sync.WaitGroup
	reading.Go(func() {
		for t.Context().Err() == nil {
			fetches := client.PollRecords(t.Context(), 5000)
			c.mu.Lock()
			fetches.EachRecord(c.take)
			c.mu.Unlock()
		}
	})
	t.Cleanup(func() {
		reading.Wait()
		client.Close()
	})
	return c
}

func (c *copier) expect(ok bool, r *pb.Record, promise string) {
	if !ok && len(c.broken) < 10 {
		c.broken = append(c.broken, fmt.Sprintf("%s: %.400v", promise, r))
	}
}

func (c *copier) table(name string) *tableCopy {
	if c.tables[name] == nil {
		c.tables[name] = &tableCopy{partitions: map[int32]*partitionCopy{}}
	}
	return c.tables[name]
}

func (c *copier) take(kr *kgo.Record) {
	r, err := record.Decode(kr.Value)
	if err == nil && r.Form == pb.Form_FORM_PART {
		r, err = c.joiner.Join(parts.Place{Partition: kr.Partition}, r)
	}
	if c.expect(err == nil, r, fmt.Sprint(err)); r == nil || strings.Contains(r.SnapshotId, "/") {
		return
	}
	t := c.table(r.Table)
	p := t.partitions[kr.Partition]
	if p == nil {
		p = &partitionCopy{map[string]map[string]string{}, map[string]uint64{}, set{}, map[string]set{}, map[string]*pb.Record{}}
		t.partitions[kr.Partition] = p
	}
	if r.Form == pb.Form_FORM_NOTICE {
		if c.applyNotice(p, r); kr.Partition == 0 {
			t.notices = append(t.notices, r)
		}
		return
	}
	c.expect(bytes.Equal(kr.Key, r.Row), r, "Kafka's key is the row")
	if c.applyImage(p, r); r.SnapshotId != "" {
		t.read++
	} else if t.live++; t.live < 100 {
		t.changes = append(t.changes, r)
	}
}

func (c *copier) applyImage(p *partitionCopy, r *pb.Record) {
	key := string(r.Row)
	c.expect(r.Version > p.versions[key], r, "versions rise")
	c.expect(r.SchemaVersion == p.schemas[r.Mysql.Shard].GetSchemaVersion(), r, "a row follows its schema's notice")
	p.versions[key] = r.Version
	if r.SnapshotId == "" {
		place := fmt.Sprint(r.Mysql.Store, record.Transaction(r.Mysql), " ", r.Mysql.RowIndex)
		c.expect(!p.seen[place], r, "no change comes twice")
		p.seen[place] = true
	} else {
		c.expect(p.doomed[r.SnapshotId] != nil, r, "a snapshot's rows lie between its start and its end")
	}
	// A row that is known, and not awaiting a snapshot, must be as the next record says that it was.
	trusted := p.rows[key] != nil
	for _, doomed := range p.doomed {
		trusted = trusted && !doomed[key]
		delete(doomed, key)
	}
	for _, cell := range r.Before {
		value, known := p.rows[key][string(cell.Qualifier)]
		c.expect(!trusted || !known || p.schemas[r.Mysql.Shard].SchemaVersion > 1 || value == c.text(r, cell), r, "no change is missing")
	}
	if r.Op != pb.Op_OP_UPDATE || p.rows[key] == nil {
		p.rows[key] = map[string]string{}
	}
	for _, cell := range r.Cells {
		p.rows[key][string(cell.Qualifier)] = c.text(r, cell)
	}
	if r.Op == pb.Op_OP_DELETE {
		delete(p.rows, key)
	}
}

// brief stands in for a long value.
func brief(value string) string {
	if len(value) <= 200 {
		return value
	}
	return fmt.Sprintf("%d bytes with checksum %x", len(value), crc32.ChecksumIEEE([]byte(value)))
}

func (c *copier) text(r *pb.Record, cell *pb.Cell) string {
	v, err := record.ValueOf(cell, nil)
	c.expect(err == nil, r, "values fit their types")
	switch text, isText := v.Text(); {
	case v.IsNull():
		return null
	case isText:
		return brief(string(text))
	case v.Type() == pb.ValueType_VALUE_TYPE_BYTES:
		return brief(string(v.Bytes()))
	}
	return v.String()
}

func (c *copier) applyNotice(p *partitionCopy, r *pb.Record) {
	if r.Notice.GetHeartbeat() != nil {
		return
	}
	shard, concerned := r.Mysql.Shard, set{}
	for key := range p.rows {
		if strings.HasPrefix(key, string(record.AppendKeyShard(nil, shard))) {
			concerned[key] = true
		}
	}
	switch kind := r.Notice.Kind.(type) {
	case *pb.Notice_SnapshotStart:
		c.expect(p.doomed[r.SnapshotId] == nil, r, "a snapshot starts once")
		p.doomed[r.SnapshotId] = concerned
	case *pb.Notice_SnapshotEnd:
		c.expect(p.doomed[r.SnapshotId] != nil, r, "a snapshot ends once")
		maps.DeleteFunc(p.rows, func(key string, _ map[string]string) bool { return p.doomed[r.SnapshotId][key] })
		delete(p.doomed, r.SnapshotId)
	case *pb.Notice_Truncate, *pb.Notice_Drop:
		maps.DeleteFunc(p.rows, func(key string, _ map[string]string) bool { return concerned[key] })
	case *pb.Notice_SchemaChange:
		c.expect(r.SchemaVersion == p.schemas[shard].GetSchemaVersion()+1, r, "schema versions rise by one")
		p.schemas[shard] = r
		for key := range concerned {
			p.rows[key] = c.reshape(p.rows[key], r, kind.SchemaChange)
		}
	}
}

func (c *copier) reshape(old map[string]string, r *pb.Record, change *pb.SchemaChange) map[string]string {
	row := map[string]string{}
	for _, column := range change.Schema.Columns {
		if value, has := old[column.Name]; has {
			row[column.Name] = value
		}
	}
	for _, rename := range change.Renames {
		row[rename.To] = old[rename.From]
	}
	for _, cell := range change.Defaults {
		row[string(cell.Qualifier)] = c.text(r, cell)
	}
	return row
}

func (c *copier) rows(table string) (rows []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.table(table)
	if len(t.partitions) == 0 {
		return nil, fmt.Errorf("nothing of %s has come", table)
	}
	for _, p := range t.partitions {
		for _, row := range p.rows {
			rows = append(rows, printRow(row))
		}
	}
	slices.Sort(rows)
	return rows, nil
}

func (c *copier) notices(table, kind string) []notice {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.table(table).notices), func(r notice) bool {
		name, _ := record.DescribeNotice(r.Notice)
		return name != kind
	})
}

// changes returns a table's first live changes, in order.
func (c *copier) changes(table string) []*pb.Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(slices.Values(c.table(table).changes), func(a, b *pb.Record) int { return int(a.Version - b.Version) })
}

// counts returns how many changes a table has had, and how many rows of snapshots.
func (c *copier) counts(table string) (live, read int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.table(table).live, c.table(table).read
}

func (c *copier) faults() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.broken)
}

func (c *copier) tableNames() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.tables)), func(name string) bool { return len(c.tables[name].partitions) == 0 })
}
