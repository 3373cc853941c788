package testbed

import "context"

// A Table is what to create. Its namespace is made if missing.
type Table struct {
	Name          string            `json:"name"`
	Families      []string          `json:"families"`                // replicated
	LocalFamilies []string          `json:"localFamilies,omitempty"` // with scope 0
	Splits        [][]byte          `json:"splits,omitempty"`
	MirrorRow     string            `json:"mirrorRow,omitempty"`     // a coprocessor copies each put to this row, in the same WAL entry
	Versions      int               `json:"versions,omitempty"`      // ten by default
	Configuration map[string]string `json:"configuration,omitempty"` // of each family
	Attributes    map[string]string `json:"attributes,omitempty"`    // likewise, such as TTL
}

// CreateTable makes a table.
func (d *Driver) CreateTable(ctx context.Context, t Table) error { return d.do(ctx, "createTable", t) }

// DropTable disables and deletes a table.
func (d *Driver) DropTable(ctx context.Context, table string) error {
	return d.do(ctx, "dropTable", table)
}

// Grant is the shell's grant, of permissions such as RW. With no table they are global.
func (d *Driver) Grant(ctx context.Context, user, permissions, table string) error {
	return d.do(ctx, "grant", user, permissions, table)
}

// Flush writes a table's memstores to files.
func (d *Driver) Flush(ctx context.Context, table string) error { return d.do(ctx, "flush", table) }

// Servers returns HBase's names for its live RegionServers.
func (d *Driver) Servers(ctx context.Context) ([]string, error) {
	return ask[[]string](ctx, d, "servers")
}

// A Region is an encoded name, and the server that has it.
type Region struct {
	Name   string `json:"name"`
	Server string `json:"server"`
}

// Regions returns a table's regions in key order.
func (d *Driver) Regions(ctx context.Context, table string) ([]Region, error) {
	return ask[[]Region](ctx, d, "regions", table)
}

// Move gives a region to a server.
func (d *Driver) Move(ctx context.Context, region, server string) error {
	return d.do(ctx, "move", region, server)
}

// Split cuts a region in two at a row.
func (d *Driver) Split(ctx context.Context, table string, row []byte) error {
	return d.do(ctx, "split", table, row)
}

// RollLogs makes every server start a new WAL file.
func (d *Driver) RollLogs(ctx context.Context) error {
	d.rolling.Lock()
	defer d.rolling.Unlock()
	return d.do(ctx, "rollLogs")
}

// Snapshot takes one of HBase's own snapshots.
func (d *Driver) Snapshot(ctx context.Context, name, table string) error {
	return d.do(ctx, "snapshot", name, table)
}

// RecreateFromSnapshot drops a table and clones it back, which rewinds its sequence ids under the same region names.
func (d *Driver) RecreateFromSnapshot(ctx context.Context, name, table string) error {
	return d.do(ctx, "recreateFromSnapshot", name, table)
}

// TailraceEndpoint is the class that a Peer names to ship to Tailrace.
const TailraceEndpoint = "io.tailrace.hbase.TailraceEndpoint"

// A Peer is a replication peer.
type Peer struct {
	ID         string              `json:"id"`
	Endpoint   string              `json:"endpoint,omitempty"`
	ClusterKey string              `json:"clusterKey,omitempty"` // in place of an endpoint, for HBase's own replication
	Tables     map[string][]string `json:"tables"`               // to their families; none means all
	Config     map[string]string   `json:"config,omitempty"`
	Disabled   bool                `json:"disabled"`
	Serial     bool                `json:"serial"`
}

// AddPeer is the shell's add_peer.
func (d *Driver) AddPeer(ctx context.Context, p Peer) error {
	d.rolling.RLock()
	defer d.rolling.RUnlock()
	return d.do(ctx, "addPeer", p)
}

// UpdatePeer replaces a peer's tables, and merges in its CONFIG.
func (d *Driver) UpdatePeer(ctx context.Context, p Peer) error { return d.do(ctx, "updatePeer", p) }

// EnablePeer is the shell's enable_peer.
func (d *Driver) EnablePeer(ctx context.Context, id string) error { return d.do(ctx, "enablePeer", id) }

// RemovePeer is the shell's remove_peer.
func (d *Driver) RemovePeer(ctx context.Context, id string) error { return d.do(ctx, "removePeer", id) }

// A Write is one mutation of a row.
type Write struct {
	// Op is put, increment, append, delete_row, or a kind of tombstone such as delete_column.
	Op         string   `json:"op"`
	Row        []byte   `json:"row"`
	Cells      []Cell   `json:"cells,omitempty"`
	TTLMillis  int64    `json:"ttlMillis,omitempty"`
	SkipWAL    bool     `json:"skipWal,omitempty"`
	ClusterIDs [][]byte `json:"clusterIds,omitempty"`
}

// A Cell is written or read by Java. When written, a zero timestamp is left to the server.
type Cell struct {
	Family    string `json:"family"`
	Qualifier []byte `json:"qualifier,omitempty"`
	Timestamp int64  `json:"timestamp,omitempty"`
	Kind      string `json:"kind,omitempty"` // as record.proto names it; only when read
	Value     []byte `json:"value,omitempty"`
}

// Write sends one client batch, and returns once HBase has acknowledged all of it.
func (d *Driver) Write(ctx context.Context, table string, writes ...Write) error {
	return d.do(ctx, "write", table, writes)
}

// BulkLoad loads a file with one cell, which it writes in an empty folder.
func (d *Driver) BulkLoad(ctx context.Context, table, family string, row []byte, folder string) error {
	return d.do(ctx, "bulkLoad", table, family, row, folder)
}

// Fill writes rows with random 20-byte keys and 100 random bytes, shared among the cells of family d.
func (d *Driver) Fill(ctx context.Context, table string, rows, cellsPerRow, rowsPerBatch int) error {
	return d.do(ctx, "fill", table, rows, cellsPerRow, rowsPerBatch)
}

// Seen is a change or notice as Kafka's Java client and protoc's Java classes read it.
type Seen struct {
	Partition       int32  `json:"partition"`
	Key             []byte `json:"key"`
	PublishedMillis int64  `json:"publishedMillis"`
	Parts           int    `json:"parts"`
	Form            string `json:"form"`
	Table           string `json:"table"`
	CommitMicros    int64  `json:"commitMicros"`
	Peer            string `json:"peer"`
	WALGroup        string `json:"walGroup"`
	Region          string `json:"region"`
	Sequence        uint64 `json:"sequence"`
	Row             []byte `json:"row"`
	Cells           []Cell `json:"cells"`
}

// ReadTopic returns all that a topic holds, repeats included, each partition in order.
func (d *Driver) ReadTopic(ctx context.Context, brokers, topic string) ([]Seen, error) {
	return ask[[]Seen](ctx, d, "readTopic", brokers, topic)
}

// ProduceKeys returns the partition that Java's producer gives each key.
func (d *Driver) ProduceKeys(ctx context.Context, brokers, topic string, keys [][]byte) ([]int32, error) {
	return ask[[]int32](ctx, d, "produceKeys", brokers, topic, keys)
}
