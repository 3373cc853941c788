package hbase

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/proto/record"
)

// A Peer is a replication peer to add to HBase. With no tables and no namespaces it ships every table.
type Peer struct {
	ID         string            `json:"id"`
	Endpoint   string            `json:"endpoint"`
	Tables     []string          `json:"tables,omitempty"`
	Namespaces []string          `json:"namespaces,omitempty"`
	Config     map[string]string `json:"config"`
	Statement  string            `json:"statement"`
}

// PeerPlan says how to share the config's tables among peers.
type PeerPlan struct {
	Store  string              // needed only if the tables live in several
	Groups map[string][]string // a peer's id to its tables
	RestID string              // the id of the peer for the tables in no group
}

// PlanPeers returns the peers that feed the catalogue's tables, and notes on what they cannot cover.
// The endpoint's own keys, in connection, go in each peer's CONFIG.
func PlanPeers(tables *catalog.Catalog, plan PeerPlan, connection map[string]string) (peers []Peer, notes []string, err error) {
	config := peerConfig(tables, connection)
	rest, stores := sourcesOf(tables, plan.Store)
	switch {
	case plan.Store == "" && len(stores) > 1:
		return nil, nil, fmt.Errorf("the tables live in several stores; choose one with --store: %s", strings.Join(stores, ", "))
	case plan.Store != "" && len(rest) == 0 && len(plan.Groups) == 0:
		return nil, nil, fmt.Errorf("no table lives in store %s; list them in `tables`, with `store: %[1]s`", plan.Store)
	case plan.Store != "":
		config[keyStore] = plan.Store
	}
	listed := len(rest) > 0
	for _, p := range tables.Patterns() {
		if len(p.Exclude) > 0 && slices.Contains(rest, p.Text) {
			notes = append(notes, fmt.Sprintf("A peer cannot exclude from %q, so it also ships %s. Give those scope 0 to keep them out of Kafka.", p.Text, strings.Join(p.Exclude, ", ")))
		}
	}

	groups := map[string][]string{}
	for id, names := range plan.Groups {
		for _, name := range names {
			if !catalog.IsPattern(name) {
				t, err := tables.Table(name)
				if err != nil {
					return nil, nil, fmt.Errorf("table %s: %w", name, err)
				}
				if t.MySQL != nil {
					return nil, nil, fmt.Errorf("table %s is not in HBase, so it needs no peer", name)
				}
				if t.Store != "" && plan.Store != "" && t.Store != plan.Store {
					return nil, nil, fmt.Errorf("table %s lives in store %s, not %s", name, t.Store, plan.Store)
				}
				name = t.Source
			} else if _, ok := namespaceOf(name); !ok {
				return nil, nil, fmt.Errorf("HBase cannot match %q; list its tables, or a whole namespace as NAMESPACE:*", name)
			}
			groups[id] = append(groups[id], name)
			rest = slices.DeleteFunc(rest, func(other string) bool { return covers(name, other) })
		}
	}
	everything := len(plan.Groups) == 0 && slices.Contains(rest, "*")
	rest = slices.DeleteFunc(rest, func(name string) bool {
		_, whole := namespaceOf(name)
		unfit := catalog.IsPattern(name) && !whole
		if unfit && !everything {
			notes = append(notes, fmt.Sprintf("HBase cannot match the pattern %q. Name its tables with --group, or add them later with append_peer_tableCFs.", name))
		}
		return unfit || everything
	})
	switch {
	case len(rest) == 0 && len(groups) == 0 && listed && !everything:
		return nil, nil, errors.New("HBase cannot match the config's patterns; name their tables with --group ID=TABLE,TABLE")
	case len(rest) == 0 && len(groups) > 0:
		notes = append(notes, "No table outside these groups is shipped.")
	default:
		groups[plan.RestID] = append(groups[plan.RestID], rest...)
	}

	for _, id := range slices.Sorted(maps.Keys(groups)) {
		p, err := newPeer(id, groups, config)
		if err != nil {
			return nil, nil, err
		}
		if len(groups[id]) == 0 {
			notes = append(notes, "This peer names no tables, so it ships every family whose REPLICATION_SCOPE is 1.")
		}
		peers = append(peers, p)
	}
	return peers, notes, nil
}

// peerConfig adds the topic settings that are not the defaults.
func peerConfig(tables *catalog.Catalog, connection map[string]string) map[string]string {
	config := maps.Clone(connection)
	prefix, suffix, key := tables.Naming()
	if prefix != record.DefaultPrefix {
		config[keyPrefix] = prefix
	}
	if suffix != record.DefaultSuffix {
		config[keySuffix] = suffix
	}
	if key != catalog.KeyRow {
		config[keyKey] = string(key)
	}
	return config
}

// sourcesOf returns HBase's names for a store's tables, patterns included, and all stores that have tables.
func sourcesOf(tables *catalog.Catalog, store string) (names, stores []string) {
	add := func(name, in string) {
		if in != "" && !slices.Contains(stores, in) {
			stores = append(stores, in)
		}
		if cmp.Or(in, store) == cmp.Or(store, in) {
			names = append(names, name)
		}
	}
	for _, t := range tables.Named() {
		if t.MySQL == nil {
			add(t.Source, t.Store)
		}
	}
	for _, p := range tables.Patterns() {
		if !p.MySQL {
			add(p.Text, p.Store)
		}
	}
	return names, stores
}

var peerID = regexp.MustCompile(`^[A-Za-z0-9_]+$`)

func newPeer(id string, groups map[string][]string, config map[string]string) (Peer, error) {
	if !peerID.MatchString(id) {
		return Peer{}, fmt.Errorf("%q cannot be a peer's id; use letters, digits and underscores", id)
	}
	p := Peer{ID: id, Endpoint: hbase.EndpointClass, Config: config}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(groups[id]))) {
		if name == "" {
			return p, errors.New("a table needs a name; write a group as ID=TABLE,TABLE")
		}
		for other, theirs := range groups {
			if other != id && slices.ContainsFunc(theirs, func(their string) bool { return covers(their, name) }) {
				return p, fmt.Errorf("%s would be shipped by peers %s and %s; leave it to one", name, id, other)
			}
		}
		// HBase refuses a table beside its own namespace.
		if namespace, whole := namespaceOf(name); whole {
			p.Namespaces = append(p.Namespaces, namespace)
		} else if !slices.ContainsFunc(groups[id], func(own string) bool { return own != name && covers(own, name) }) {
			p.Tables = append(p.Tables, name)
		}
	}
	p.Statement = p.addPeer()
	return p, nil
}

func namespaceOf(pattern string) (namespace string, whole bool) {
	namespace, whole = strings.CutSuffix(pattern, ":*")
	return namespace, whole && !catalog.IsPattern(namespace)
}

// covers reports whether a peer that ships one name or namespace also ships the other.
func covers(name, other string) bool {
	namespace, whole := namespaceOf(name)
	if whole && !strings.Contains(other, ":") {
		other = "default:" + other
	}
	return name == other || whole && strings.HasPrefix(other, namespace+":")
}

// addPeer writes the statement for HBase's shell.
func (p Peer) addPeer() string {
	join := func(names []string, item func(string) string) string {
		items := make([]string, len(names))
		for i, name := range names {
			items[i] = item(name)
		}
		return strings.Join(items, ", ")
	}
	lines := []string{fmt.Sprintf("add_peer %s, ENDPOINT_CLASSNAME => %s", ruby(p.ID), ruby(p.Endpoint))}
	if len(p.Namespaces) > 0 {
		lines = append(lines, "NAMESPACES => ["+join(p.Namespaces, ruby)+"]")
	}
	if len(p.Tables) > 0 {
		lines = append(lines, "TABLE_CFS => {"+join(p.Tables, func(t string) string { return ruby(t) + " => []" })+"}")
	}
	keys := slices.Sorted(maps.Keys(p.Config))
	lines = append(lines, "CONFIG => {"+join(keys, func(k string) string { return ruby(k) + " => " + ruby(p.Config[k]) })+"}")
	return strings.Join(lines, ",\n  ")
}

// ruby quotes text so that the shell reads it as text.
func ruby(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text) + "'"
}
