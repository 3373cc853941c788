package bridge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/check"
	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/stores"
)

// CheckPeers reports whether HBase ships each family of each table that the config places in it, and ships it once.
func CheckPeers(ctx context.Context, tables *catalog.Catalog, clients *stores.Set) (findings []check.Finding) {
	for _, store := range clients.HBaseNames() {
		if tables.Uses(store) {
			findings = append(findings, checkCluster(ctx, tables, store, clients.HBase(store))...)
		}
	}
	return findings
}

func checkCluster(ctx context.Context, tables *catalog.Catalog, store string, client *hbase.Client) []check.Finding {
	ctx, cancel := context.WithTimeout(ctx, stores.AnswerTimeout)
	defer cancel()
	schemas, err := client.DescribeAll(ctx)
	if err != nil { // The store's own check says so.
		return nil
	}
	all := check.Report{Subject: "store " + store}
	capture, err := client.Capture(ctx)
	if all.Failed(err) {
		return all.Findings
	}
	for _, t := range tables.Named() {
		if t.Store == store && !slices.ContainsFunc(schemas, func(s hbase.Schema) bool { return s.Table == t.Source }) {
			all.Findings = append(all.Findings, check.Finding{Level: check.Warn, Subject: "table " + t.Name,
				Message: fmt.Sprintf("store %s has no table %s; create it, correct the name or its `source`, or grant Tailrace's user A on it", store, t.Source)})
		}
	}
	for _, schema := range schemas {
		if t, unlisted := tables.FromSource(store, schema.Table, catalog.TopicConfig{}); unlisted == nil && t.Store == store {
			report := check.Report{Subject: "table " + t.Name}
			if capture.Hidden {
				report.Add(check.Warn, hbase.ErrPeersHidden.Error()+", so each family with replication scope 1 is taken to be shipped; see that `list_peers` has one for it")
			} else {
				checkShipping(t, schema, capture.Peers(), &report)
			}
			families, _ := capture.Families(schema)
			if err := client.CheckGrants(ctx, schema.Table, families, "R"); err != nil {
				report.Add(check.Warn, "it cannot be scanned for a snapshot or `verify`: "+err.Error())
			}
			all.Findings = append(all.Findings, report.Findings...)
		}
	}
	return all.Findings
}

func checkShipping(t catalog.Table, schema hbase.Schema, peers []hbase.Peer, report *check.Report) {
	if strings.EqualFold(schema.Attributes["DURABILITY"], "SKIP_WAL") {
		report.Add(check.Warn, "its writes skip the WAL, so none reaches Kafka; alter its DURABILITY")
	}
	peers = slices.DeleteFunc(slices.Clone(peers), func(p hbase.Peer) bool { return !p.Lists(schema.Table, hbase.AnyFamily) })
	shipped := map[string][]string{} // each peer's families
	for _, f := range schema.Families {
		listing := slices.DeleteFunc(slices.Clone(peers), func(p hbase.Peer) bool { return !p.Lists(schema.Table, f.Name) })
		switch {
		case !f.Replicated():
			report.Add(check.Warn, fmt.Sprintf("family %s has replication scope 0, so its changes never reach Kafka; if they should, run: alter '%s', NAME => '%[1]s', REPLICATION_SCOPE => 1", f.Name, schema.Table))
			continue
		case len(listing) == 0 && len(peers) > 0:
			report.Add(check.Warn, fmt.Sprintf("no peer lists family %s, so its changes never reach Kafka; if they should, add it with append_peer_tableCFs", f.Name))
		}
		for _, p := range listing {
			shipped[p.ID] = append(shipped[p.ID], f.Name)
		}
	}
	ids := slices.Sorted(maps.Keys(shipped))
	switch {
	case len(peers) == 0:
		report.Add(check.Warn, "no peer ships it, so its changes never reach Kafka; `tailrace peer` prints one to add")
	case len(ids) > 1 && len(t.Feeds) < len(ids):
		report.Add(check.Warn, fmt.Sprintf("peers %s all ship it; unless they feed different deployments, take it out of all but one, or declare them in its `feeds`", strings.Join(ids, " and ")))
	}
	for _, p := range peers {
		if p.Disabled {
			report.Add(check.Warn, fmt.Sprintf("peer %s is disabled, so HBase keeps its WALs and ships nothing; run: enable_peer '%[1]s'", p.ID))
		} else if families := shipped[p.ID]; families != nil {
			report.Add(check.OK, fmt.Sprintf("peer %s ships its families %s", p.ID, strings.Join(families, ", ")))
		}
	}
}
