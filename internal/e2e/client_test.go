//go:build servers

package e2e

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	native "github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A clientCase is one test's own client and table. Java's client judges what ours does.
type clientCase struct {
	*testing.T
	ctx     context.Context
	cluster *testbed.HBase
	client  *native.Client
	table   string
}

func newClientCase(t *testing.T, cluster *testbed.HBase, table string) *clientCase {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	client := native.NewClient(native.Config{Quorum: []string{cluster.ZooKeeper}})
	t.Cleanup(client.Close)
	return &clientCase{T: t, ctx: ctx, cluster: cluster, client: client, table: table}
}

// create has Java make the table, with the families d and e.
func (c *clientCase) create(splits ...string) *clientCase {
	c.Helper()
	require.NoError(c, c.cluster.CreateTable(c.ctx, testbed.Table{Name: c.table, Families: []string{"d", "e"}, Splits: keysOf(splits...)}))
	return c
}

func (c *clientCase) apply(mutations ...native.Mutation) {
	c.Helper()
	require.NoError(c, c.client.Apply(c.ctx, c.table, mutations))
}

// stored returns a line for each cell that Java finds.
func (c *clientCase) stored(raw bool) (lines []string) {
	c.Helper()
	cells, err := c.cluster.Scan(c.ctx, c.table, raw)
	require.NoError(c, err)
	for _, s := range cells {
		cell := &pb.Cell{Family: []byte(s.Family), Qualifier: s.Qualifier, Timestamp: s.Timestamp, Kind: pb.CellKind(pb.CellKind_value[s.Kind]), Value: s.Value}
		for _, tag := range s.Tags {
			cell.Tags = append(cell.Tags, &pb.Tag{Type: tag.Type, Value: tag.Value})
		}
		lines = append(lines, cellLine(s.Row, cell))
	}
	return lines
}

func (c *clientCase) scan(start, stop string, options native.ReadOptions) (rows []native.Row) {
	c.Helper()
	for row, err := range c.client.Scan(c.ctx, c.table, []byte(start), []byte(stop), options) {
		require.NoError(c, err)
		rows = append(rows, row)
	}
	return rows
}

func (c *clientCase) get(options native.ReadOptions, keys ...string) []native.Row {
	c.Helper()
	rows, err := c.client.Get(c.ctx, c.table, keysOf(keys...), options)
	require.NoError(c, err)
	return rows
}

func (c *clientCase) scanError(options native.ReadOptions) error {
	for _, err := range c.client.Scan(c.ctx, c.table, nil, nil, options) {
		if err != nil {
			return err
		}
	}
	return nil
}

func rowLines(rows []native.Row) (lines []string) {
	for _, row := range rows {
		for _, cell := range row.Cells {
			lines = append(lines, cellLine(row.Key, cell))
		}
	}
	return lines
}

func cellLine(row []byte, c *pb.Cell) string {
	short := func(data []byte) string {
		if len(data) > 40 {
			return fmt.Sprintf("%d#%.8x", len(data), sha256.Sum256(data))
		}
		return record.Escape(data)
	}
	var line strings.Builder
	kind := strings.ToLower(strings.TrimPrefix(c.Kind.String(), "CELL_KIND_"))
	fmt.Fprintf(&line, "%s %s %s:%s@%d=%s", short(row), kind, c.Family, short(c.Qualifier), c.Timestamp, short(c.Value))
	for _, tag := range c.Tags {
		fmt.Fprintf(&line, " tag%d=%x", tag.Type, tag.Value)
	}
	return line.String()
}

func keysOf(texts ...string) (keys [][]byte) {
	for _, text := range texts {
		keys = append(keys, []byte(text))
	}
	return keys
}

func rowKeys(rows []native.Row) (keys []string) {
	for _, row := range rows {
		keys = append(keys, string(row.Key))
	}
	return keys
}

func exactCell(kind pb.CellKind, column string, timestamp int64, value string) *pb.Cell {
	family, qualifier, _ := bytes.Cut([]byte(column), []byte(":"))
	return &pb.Cell{Kind: kind, Family: family, Qualifier: qualifier, Timestamp: timestamp, Value: []byte(value)}
}

func exactPut(column string, timestamp int64, value string) *pb.Cell {
	return exactCell(pb.CellKind_CELL_KIND_PUT, column, timestamp, value)
}

func mutationOf(row string, cells ...*pb.Cell) native.Mutation {
	return native.Mutation{Row: []byte(row), Cells: cells}
}
