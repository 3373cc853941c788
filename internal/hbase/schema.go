package hbase

import (
	"maps"
	"slices"
	"strings"

	"github.com/tailrace/tailrace/internal/hbase/hbasepb"
)

// ScopeAttribute is 1 on a family whose changes are replicated.
const ScopeAttribute = "REPLICATION_SCOPE"

// A Schema is a table's definition, with its settings as HBase spells them.
type Schema struct {
	Table         string
	Attributes    map[string]string // such as DURABILITY and coprocessor$1
	Configuration map[string]string // overrides of hbase-site.xml; HBase 2 keeps a table's among its attributes
	Families      []Family
}

// A Family is a column family's definition. HBase gives what is left out its default.
type Family struct {
	Name          string
	Attributes    map[string]string // such as VERSIONS, TTL and REPLICATION_SCOPE
	Configuration map[string]string
}

// Replicated reports whether HBase ships the family to peers that want it.
func (f Family) Replicated() bool { return f.Attributes[ScopeAttribute] == "1" }

// Family returns the one with a name, or nil.
func (s Schema) Family(name string) *Family {
	if i := slices.IndexFunc(s.Families, func(f Family) bool { return f.Name == name }); i >= 0 {
		return &s.Families[i]
	}
	return nil
}

func tableName(table string) *hbasepb.TableName {
	namespace, name, qualified := strings.Cut(table, ":")
	if !qualified {
		namespace, name = "default", table
	}
	return &hbasepb.TableName{Namespace: []byte(namespace), Name: []byte(name)}
}

func (s Schema) message() *hbasepb.TableSchema {
	m := &hbasepb.TableSchema{Name: tableName(s.Table), Attributes: pairsOf(s.Attributes), Configuration: pairsOf(s.Configuration)}
	for _, f := range s.Families {
		attributes := map[string]string{"VERSIONS": "1"} // the one default that HBase 1 does not supply
		maps.Copy(attributes, f.Attributes)
		m.Families = append(m.Families, &hbasepb.FamilySchema{
			Name: []byte(f.Name), Attributes: pairsOf(attributes), Configuration: pairsOf(f.Configuration),
		})
	}
	return m
}

func schemaOf(table string, m *hbasepb.TableSchema) Schema {
	s := Schema{Table: table, Attributes: mapOf(m.Attributes), Configuration: mapOf(m.Configuration)}
	for _, f := range m.Families {
		s.Families = append(s.Families, Family{Name: string(f.Name), Attributes: mapOf(f.Attributes), Configuration: mapOf(f.Configuration)})
	}
	return s
}

func pairsOf(settings map[string]string) (pairs []*hbasepb.Pair) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, &hbasepb.Pair{Key: []byte(key), Value: []byte(settings[key])})
	}
	return pairs
}

func mapOf(pairs []*hbasepb.Pair) map[string]string {
	settings := make(map[string]string, len(pairs))
	for _, p := range pairs {
		settings[string(p.Key)] = string(p.Value)
	}
	return settings
}

// Portable leaves out the settings that belong to a cluster. A class that a RegionServer lacks can abort it,
// and a scope would hand the table to peers whose own targets do not have it.
func Portable(settings map[string]string) map[string]string {
	settings = maps.Clone(settings)
	maps.DeleteFunc(settings, func(key, value string) bool {
		switch key {
		case ScopeAttribute, "ENCRYPTION_KEY", "READONLY", "OWNER", "hbase.rsgroup.name", "hbase.store.file-tracker.impl":
			return true
		case "SPLIT_POLICY", "FLUSH_POLICY":
			return !strings.HasPrefix(value, "org.apache.hadoop.hbase.")
		default:
			return strings.HasPrefix(strings.ToLower(key), "coprocessor$")
		}
	})
	return settings
}
