package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace/tailrace/bridge/mysql"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/console"
	"github.com/tailrace/tailrace/internal/stores"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

func (b *consoleBackend) Schema(ctx context.Context, name string) (schema console.Schema, _ error) {
	table, err := b.around.Tables.Table(name)
	if err != nil {
		return schema, console.Refuse(err)
	}
	if table.MySQL == nil {
		return b.hbaseSchema(ctx, table), nil
	}
	if table.Flow != nil {
		return b.flowSchema(ctx, table)
	}
	versions, err := mysql.SchemaVersions(ctx, b.around, table)
	for _, v := range versions {
		schema.Versions = append(schema.Versions, console.Version{Number: v.Number, Shard: v.Shard, Time: v.Time, Statement: v.Change.Statement, Columns: comparedColumns(v.Change)})
	}
	switch {
	case len(versions) == 0:
		schema.Note = "No bridge has published this table's schema yet."
	case table.MySQL.Sharded:
		schema.Note = "Each shard numbers its own versions, and this is the current one of each. `tailrace tail` shows the earlier ones."
	case versions[len(versions)-1].Number > 1:
		schema.Note = "Earlier versions have left Kafka, or are not among the latest 50."
	}
	return schema, err
}

func (b *consoleBackend) flowSchema(ctx context.Context, table catalog.Table) (schema console.Schema, _ error) {
	found, err := b.app.Config.schemas(b.around)(ctx, table)
	for _, s := range found {
		if !slices.ContainsFunc(schema.Versions, func(v console.Version) bool { return v.Shard == s.Shard }) {
			schema.Versions = append(schema.Versions, console.Version{Number: s.Number, Shard: s.Shard, Columns: comparedColumns(&pb.SchemaChange{Schema: s.Schema})})
		}
	}
	schema.Note = "A flow publishes this table, and these are the columns that its steps make now."
	return schema, err
}

// comparedColumns returns a schema's columns, and after them those that it has dropped.
func comparedColumns(change *pb.SchemaChange) (columns []console.Column) {
	describe := func(c *pb.Column, of *pb.Schema) console.Column {
		return console.Column{Name: c.Name, Type: record.SQLType(c), Key: slices.Contains(of.Key, c.Name), Nullable: c.Nullable}
	}
	var before []console.Column
	for _, c := range change.Previous.GetColumns() {
		before = append(before, describe(c, change.Previous))
	}
	first, renamed, earlier := before == nil, map[string]bool{}, map[string]string{}
	for _, r := range change.Renames {
		renamed[r.From], earlier[r.To] = true, r.From
	}
	for _, c := range change.Schema.GetColumns() {
		column, name := describe(c, change.Schema), cmp.Or(earlier[c.Name], c.Name)
		i := slices.IndexFunc(before, func(old console.Column) bool { return old.Name == name && renamed[name] == (name != c.Name) })
		switch {
		case first:
		case i < 0:
			column.Change = "added"
		case name != c.Name:
			column.Change, column.Was = "renamed", name
		case before[i].Type != column.Type:
			column.Change, column.Was = "changed", before[i].Type
		case before[i] != column:
			column.Change = "changed"
		}
		if columns = append(columns, column); i >= 0 {
			before = slices.Delete(before, i, i+1)
		}
	}
	for _, old := range before {
		old.Change = "dropped"
		columns = append(columns, old)
	}
	return columns
}

// hbaseSchema still has what the config declares while HBase is away.
func (b *consoleBackend) hbaseSchema(ctx context.Context, table catalog.Table) (schema console.Schema) {
	declared := table.Types.ColumnDeclarations(func(string) bool { return true })
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		schema.Declared = append(schema.Declared, console.Column{Name: strings.TrimPrefix(key, "columns."), Type: declared[key]})
	}
	client := b.around.Stores.HBase(table.Store)
	if client == nil {
		schema.Note = "The config names no `store` for this table, so there is nobody to ask for its families."
		return schema
	}
	ctx, cancel := context.WithTimeout(ctx, stores.AnswerTimeout)
	defer cancel()
	described, err := client.Describe(ctx, table.Source)
	if schema.Note = "HBase has no schema versions: its cells are bytes, which the config's `columns` give a type."; err != nil {
		schema.Note = fmt.Sprintf("Store %s cannot describe the table: %v", table.Store, err)
	}
	for _, f := range described.Families {
		schema.Families = append(schema.Families, console.Family{
			Name: f.Name, Versions: cmp.Or(f.Attributes["VERSIONS"], "1"), TTL: f.Attributes["TTL"], Replicated: f.Replicated(),
		})
	}
	return schema
}
