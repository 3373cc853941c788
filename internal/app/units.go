package app

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tailrace/tailrace/abuse/penalty"
	"github.com/tailrace/tailrace/bridge"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/stores"
	"github.com/tailrace/tailrace/replayer/claims"
)

// A unit is what a new config restarts by itself: a job, the bridge or the penalty gateway.
type unit struct {
	service string
	job     string // empty if it is none
	target  string // where a job writes, for people
	// load reads the files that open would, and is nil if there are none.
	load func() error
	open func(job.Surroundings, *common) (runner, error)

	// What it depends on in the config, beside Kafka.
	keys   []*setting.Source
	reads  []job.Config
	stores []string // beside those of its tables
	redis  bool
	other  string
}

// A runner is a unit at work.
type runner interface{ Run(context.Context) error }

// A callee is a runner with callers, which /readyz keeps away until it is ready.
type callee interface{ Ready() error }

// common is what a process's units share, whichever config each is from.
type common struct {
	claims    claims.Set
	penalties penalty.Shared
}

func (u unit) name() string {
	if u.job == "" || u.job == u.service {
		return u.service
	}
	return u.service + "." + u.job
}

// unitsOf returns one for each job of a section. The function is given a section with only that job.
func unitsOf[Section ~map[string]Job, Job any](c *Config, service string, section Section, of func(Section, Job) unit) (units []unit) {
	for _, name := range slices.Sorted(maps.Keys(section)) {
		u := of(Section{name: section[name]}, section[name])
		u.service, u.job, u.keys = service, name, []*setting.Source{c.source.At(service, name)}
		units = append(units, u)
	}
	return units
}

func (c *Config) bridgeUnit() unit {
	// It must not take a flow's table for one of a pattern's.
	claimed := slices.DeleteFunc(c.Flows.Names(), func(flow string) bool {
		return !c.Flows[flow].IsTable() || !slices.ContainsFunc(slices.Collect(maps.Keys(c.Tables)), func(entry string) bool { return catalog.Match(entry, flow) })
	})
	return unit{
		other:   fmt.Sprint(claimed),
		service: "bridge", keys: []*setting.Source{c.source.Only("bridge", "tables")}, stores: stores.DatabaseNames(c.Stores),
		load: func() error {
			_, err := c.Bridge.Load()
			return setting.In("bridge", err)
		},
		open: func(around job.Surroundings, _ *common) (runner, error) {
			return bridge.Open(context.Background(), c.Bridge, around)
		},
	}
}

// fingerprint differs between two configs if the unit might behave differently.
func (c *Config) fingerprint(u unit) string {
	named := slices.Clone(u.stores)
	var entries []string
	for entry, table := range c.Tables {
		if slices.ContainsFunc(u.reads, func(reader job.Config) bool { return mayRead(reader, entry) }) {
			entries, named = append(entries, entry), append(append(named, table.Store), table.Stores...)
		}
	}
	shared := []string{"kafka", "control", "topics"}
	if u.redis {
		shared = append(shared, "redis")
	}
	if slices.ContainsFunc(c.Flows.Names(), func(flow string) bool { // Its columns follow from those of all that is before it.
		return c.Flows[flow].IsTable() && slices.ContainsFunc(u.reads, func(reader job.Config) bool { return reader.Reads(flow) })
	}) {
		shared = append(shared, "flows", "tables")
	}
	sources := append(slices.Clip(u.keys), c.source.Only(shared...), c.source.At("tables").Only(entries...), c.source.At("stores").Only(named...))
	return fmt.Sprintf("%x %s", setting.Digest(sources...), u.other)
}

// mayRead reports whether an entry of `tables` could apply to a table of a job's. Any two patterns may overlap.
func mayRead(reader job.Config, entry string) bool {
	return slices.ContainsFunc(reader.Tables, func(name string) bool {
		return catalog.IsPattern(name) && catalog.IsPattern(entry) || catalog.Match(name, entry) || catalog.Match(entry, name)
	})
}
