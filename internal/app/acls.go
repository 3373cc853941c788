package app

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tailrace/tailrace/abuse/penalty"
	"github.com/tailrace/tailrace/internal/acl"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/proto/record"
	"github.com/tailrace/tailrace/stats"
)

// What it takes to create a topic and write to it, and to read it back too.
const (
	publishing = acl.Create | acl.Write | acl.DescribeConfigs
	owning     = publishing | acl.Read
)

// ACLOptions choose whose ACLs are printed. With no choice, it is everyone's but readers'.
type ACLOptions struct {
	Jobs      []string
	Services  []string
	Operator  bool
	Readers   []string
	Images    bool
	Groups    []string
	Principal string
}

// A party is one who needs rights in Kafka.
type party struct {
	title, principal string
	subject          string // the job that it runs, or what it reads
	isJob            bool
	notes            []string
	acl.Set
	// concerns reports whether it has business with a table. It is nil if it has with all that it is granted.
	concerns func(catalog.Table) bool
}

// ACLs prints the least that Kafka must allow, as a script or as JSON. It asks no server.
func (a *App) ACLs(options ACLOptions) error {
	parties, err := a.Config.parties(options)
	if err != nil {
		return err
	}
	for i, p := range parties {
		for _, excess := range append(p.notes, a.Config.excesses(p)...) {
			fmt.Fprintf(a.Notes, "%s: %s\n", p.title, excess)
		}
		principal := cmp.Or(options.Principal, "User:"+p.principal)
		if err := a.printACLs(p, principal, i == 0); err != nil {
			return err
		}
	}
	return nil
}

func (a *App) printACLs(p party, principal string, first bool) (err error) {
	if !a.JSON {
		head := "\n"
		if first {
			head = "# Run this with kafka-acls.sh's options, as in: sh acls.sh --bootstrap-server HOST:9092 --command-config admin.properties\nset -e\n\n"
		}
		_, err = fmt.Fprintf(a.Out, "%s# %s\n%s", head, printable(p.title), p.Script(principal))
		return err
	}
	for _, grant := range p.Grants() {
		err = cmp.Or(err, jsonLines(a.Out).Encode(struct {
			For       string `json:"for"`
			Principal string `json:"principal"`
			acl.Grant
		}{p.title, principal, grant}))
	}
	return err
}

func (c *Config) parties(o ACLOptions) (parties []party, _ error) {
	for _, name := range o.Jobs {
		if err := setting.OneOf("job", name, c.JobNames()...); err != nil {
			return nil, err
		}
	}
	if err := c.canRun(o.Services); err != nil {
		return nil, err
	}
	all := len(o.Jobs)+len(o.Services)+len(o.Readers) == 0 && !o.Operator
	for _, u := range c.units {
		if all || slices.Contains(o.Services, u.service) || slices.Contains(o.Jobs, u.job) {
			parties = append(parties, c.partyOf(u))
		}
	}
	if all || o.Operator || slices.Contains(o.Services, "console") {
		parties = append(parties, c.operatorParty())
	}
	for _, name := range o.Readers {
		reader, err := c.readerParty(name, o)
		if err != nil {
			return nil, err
		}
		parties = append(parties, reader)
	}
	return parties, nil
}

func (c *Config) partyOf(u unit) party {
	switch {
	case u.job != "":
		return c.jobParty(u)
	case u.service == "bridge":
		return c.bridgeParty()
	}
	p := party{title: "the penalty gateway", principal: "tailrace-gateway"}
	p.Add(owning, acl.Topic(c.Abuse.Topic), acl.Topic(penalty.AuditSpec(c.Abuse.Topic).Name))
	p.Add(acl.Write, acl.Transaction(c.Abuse.Topic+".gateway.").AsPrefix())
	return p
}

// A job's name has no dot, so a prefix that ends in one covers no other job's.
func jobGroups(job string) acl.Resource { return acl.Group(control.Groups(job)).AsPrefix() }
func changelogs(job string) acl.Resource {
	return acl.Topic(control.ChangelogTopics + job + ".").AsPrefix()
}
func deadLetters(job string) acl.Resource {
	return acl.Topic(control.LetterTopics + job + ".").AsPrefix()
}
func regrouped(job string) acl.Resource { return acl.Topic(control.RegroupTopics + job) }

func (c *Config) leaderGroup(role string) acl.Resource {
	return acl.Group(c.Control.Topic + "." + role)
}

func (c *Config) mysqlState(store string) acl.Resource {
	return acl.Topic(c.Control.Topic + ".mysql." + record.Topic("", store, ""))
}

func (c *Config) bridgeParty() party {
	p := party{title: "the bridge", principal: "tailrace-bridge", concerns: func(t catalog.Table) bool { return t.Flow == nil }}
	p.Add(owning, acl.Topic(c.Control.Topic))
	p.Add(publishing, c.topicsOf(c.knownTables(), func(t catalog.Table) string {
		if t.Flow != nil {
			return ""
		}
		return t.Topic.Name
	})...)
	for _, store := range c.catalog.MySQLStores() {
		p.Add(owning, c.mysqlState(store))
		p.Add(acl.Write, acl.Transaction(c.mysqlState(store).Name))
		p.Add(acl.Read, c.leaderGroup("mysql."+store))
	}
	for _, store := range c.storeNames() {
		if c.Stores[store].IsHBase() {
			p.Add(acl.Read, c.leaderGroup("snapshots."+store))
		}
	}
	return p
}

func (c *Config) jobParty(u unit) party {
	p := party{title: "job " + u.job, principal: "job-" + u.job, subject: u.job, isJob: true, concerns: func(t catalog.Table) bool {
		return t.Flow != nil && t.Name == u.job || slices.ContainsFunc(u.reads, func(r job.Config) bool { return r.Reads(t.Name) })
	}}
	p.Add(owning, acl.Topic(c.Control.Topic))
	p.Add(acl.Read, jobGroups(u.job))
	if c.keepsDeadLetters(u) {
		p.Add(acl.Create|acl.Write|acl.Read|acl.Delete, deadLetters(u.job))
	}
	for _, reading := range u.reads {
		c.addTables(&p, u, reading)
	}
	switch u.service {
	case "secondaryindex":
		p.Add(acl.Read, c.leaderGroup("index."+u.job+".").AsPrefix())
	case "backup":
		p.Add(acl.Read, c.leaderGroup("backup."+u.job))
	case "abuse":
		p.Add(owning, acl.Topic(c.Abuse.Topic))
	case "flows":
		c.addFlow(&p, u.job)
	}
	if u.counts() {
		p.Add(owning, regrouped(u.job))
	}
	if u.counts() || u.service == "flows" || u.service == control.Rows {
		p.Add(owning|acl.Delete, changelogs(u.job))
		p.Add(acl.Write, acl.Transaction(jobGroups(u.job).Name).AsPrefix())
	}
	return p
}

func (c *Config) addTables(to *party, u unit, reading job.Config) {
	switch {
	case u.service == control.Rows:
		to.Add(acl.Read|acl.DescribeConfigs, c.topicsOf(reading, ofHBase(deltasOf))...)
		to.Add(publishing, c.topicsOf(reading, ofHBase(imagesOf))...)
	case c.readsImages(u):
		to.Add(acl.Read, c.topicsOf(reading, imagesOf)...)
	default:
		to.Add(acl.Read, c.topicsOf(reading, deltasOf)...)
	}
	if c.readsImages(u) && (u.service == "replayer" || u.service == "flows") {
		c.addSchemas(to, reading)
	}
}

// addSchemas allows the search for a schema whose notice a job has missed. A flow's is worked out from those of its sources.
func (c *Config) addSchemas(to *party, reading job.Config) {
	for _, store := range c.mysqlStoresOf(reading) {
		to.Add(acl.Read, c.mysqlState(store))
	}
	for _, t := range c.namedTables(reading) {
		if t.Flow == nil {
			continue
		}
		sources := c.Flows[t.Name].Config
		if slices.ContainsFunc(sources.Tables, catalog.IsPattern) { // They are found by their topics.
			to.Add(acl.Describe, c.topicsOf(sources, deltasOf)...)
		}
		if announcing := c.topicsOf(sources, announcesSchemas); len(announcing) > 0 {
			to.Add(acl.Read, announcing...)
			to.notes = append(to.notes, fmt.Sprintf("it is granted the sources of flow %s too, unmasked, since it finds that table's columns there", t.Name))
		}
		c.addSchemas(to, sources)
	}
}

func (c *Config) addFlow(to *party, name string) {
	flow := c.Flows[name]
	reads, writes := c.flowTopics(name)
	to.Add(acl.Read, reads...)
	to.Add(publishing, writes...)
	if flow.IsTable() {
		to.Add(acl.Read, c.leaderGroup("flows."+name))
	}
	if deltas := c.topicsOf(flow.Config, ofHBase(deltasOf)); flow.IsTable() && len(deltas) > 0 { // A snapshot waits for `rows`.
		to.Add(acl.Describe, append(deltas, jobGroups(control.Rows))...)
	}
	if flow.IsTable() && flow.Lines != nil { // A log's snapshot repeats its table.
		to.Add(acl.Read, writes...)
	}
}

func (u unit) counts() bool { return u.service == "stats" || u.service == "abuse" }

func (c *Config) readsImages(u unit) bool {
	switch u.service {
	case "replayer":
		return !c.Stores[c.Replayer[u.job].To].IsHBase()
	case "stats":
		return len(stats.Config{u.job: c.Stats[u.job]}.Images(c.catalog)) > 0
	case "abuse":
		counter := c.Abuse.Counters[u.job]
		return counter.ReadsImages(c.catalog, *counter.Subject)
	}
	return u.service != "backup"
}

func (c *Config) keepsDeadLetters(u unit) bool {
	if u.service == control.Rows {
		return c.Rows.DeadLetters
	}
	return c.Flows[u.job].Lines != nil || slices.ContainsFunc(u.reads, func(r job.Config) bool { return r.DeadLetters })
}

// operatorParty may create topics because `check` has Kafka judge, in a dry run, those that are not there yet.
func (c *Config) operatorParty() party {
	const inspecting = acl.Read | acl.DescribeConfigs
	p := party{title: "the operator's commands, and the console", principal: "tailrace-operator"}
	p.Add(owning, acl.Topic(c.Control.Topic))
	p.Add(inspecting|acl.Create, c.topicsOf(c.knownTables(), deltasOf)...)
	p.Add(inspecting, c.topicsOf(c.knownTables(), imagesOf)...)
	for _, store := range c.catalog.MySQLStores() {
		p.Add(acl.Read, c.mysqlState(store))
	}
	if c.Abuse != nil {
		p.Add(inspecting|acl.Create, acl.Topic(c.Abuse.Topic), acl.Topic(penalty.AuditSpec(c.Abuse.Topic).Name))
	}
	for name, u := range c.jobs {
		p.Add(acl.Describe, jobGroups(name))
		p.Add(acl.Read, deadLetters(name))
		if u.counts() {
			p.Add(inspecting, regrouped(name), changelogs(name))
		}
		if u.service == "flows" {
			reads, writes := c.flowTopics(name)
			p.Add(inspecting, reads...)
			p.Add(inspecting|acl.Create, writes...)
		}
	}
	return p
}

// readerParty names its group exactly, since a table's name may be the start of another's, dots included.
func (c *Config) readerParty(name string, o ACLOptions) (party, error) {
	p := party{title: "a reader of " + name, principal: "reader-" + name, subject: name, concerns: func(t catalog.Table) bool { return catalog.Match(name, t.Name) }}
	_, isFlow := c.Flows[name]
	t, err := c.catalog.Table(name)
	switch known := c.knownTables(); {
	case isFlow:
		_, writes := c.flowTopics(name)
		p.Add(acl.Read, writes...)
	case catalog.IsPattern(name):
		return p, fmt.Errorf("--reader takes one table or flow, not the pattern %s; repeat it for each", name)
	case err != nil:
		return p, fmt.Errorf("table %s: %w", name, err)
	case !known.Reads(t.Name):
		return p, setting.OneOf("table or flow", name, slices.Concat(known.Tables, c.Flows.Names())...)
	case o.Images:
		p.Add(acl.Read, acl.Topic(t.ImagesTopic()))
	default:
		p.Add(acl.Read, acl.Topic(t.Topic.Name))
	}
	for _, group := range o.Groups {
		p.Add(acl.Read, acl.Group(group))
	}
	if len(o.Groups) == 0 {
		p.Add(acl.Read, acl.Group(p.principal))
	}
	return p, nil
}
