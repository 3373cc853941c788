package flows

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace/tailrace/consumers/flows/debezium"
	"github.com/tailrace/tailrace/consumers/flows/lines"
	"github.com/tailrace/tailrace/consumers/flows/ums"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/expr"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/stores"
	"github.com/tailrace/tailrace/proto/record"
)

// Config is the config's `flows` section: its flows by name.
type Config map[string]FlowConfig

// FlowConfig is one flow.
type FlowConfig struct {
	job.Config
	Lines *lines.Config `yaml:"lines"`

	Where   *expr.Condition         `yaml:"where"`
	Lookup  map[string]LookupConfig `yaml:"lookup"`
	Select  Selection               `yaml:"select"`
	Mask    map[string]Mask         `yaml:"mask"`
	MaskKey setting.Secret          `yaml:"mask_key"`

	Format   Format          `yaml:"format"`
	Topic    TopicConfig     `yaml:"topic"`
	Debezium debezium.Config `yaml:"debezium"`
	UMS      ums.Config      `yaml:"ums"`

	// CloudEvents'.
	Event        EventConfig `yaml:"event"`
	WhereUnknown string      `yaml:"where_unknown"`
}

// What becomes of a change that `where` cannot judge.
const (
	unknownPublish = "publish"
	unknownSkip    = "skip"
)

// A Format is what a flow publishes.
type Format string

// Table is the default. CloudEvents are 1.0, in the Kafka binding's structured mode.
const (
	Table               Format = "table"
	Debezium            Format = "debezium"
	UMS                 Format = "ums"
	CloudEventsJSON     Format = "cloudevents_json"
	CloudEventsProtobuf Format = "cloudevents_protobuf"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Format) UnmarshalText(text []byte) error {
	*f = Format(text)
	return setting.OneOf("format", string(text), string(Table), string(Debezium), string(UMS), string(CloudEventsJSON), string(CloudEventsProtobuf))
}

// IsTable reports whether a flow publishes a table of its own name.
func (c FlowConfig) IsTable() bool { return c.Format == "" || c.Format == Table }

func (c FlowConfig) isEvents() bool {
	return c.Format == CloudEventsJSON || c.Format == CloudEventsProtobuf
}

// UsesRedis reports whether a lookup needs the config's.
func (c FlowConfig) UsesRedis() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.Lookup)), LookupConfig.UsesRedis)
}

// several reports whether it may read more than one table.
func (c FlowConfig) several() bool {
	return len(c.Tables) > 1 || slices.ContainsFunc(c.Tables, catalog.IsPattern)
}

// TopicConfig is the topic that a flow publishes to.
type TopicConfig struct {
	Name        string             `yaml:"name"`
	Partitions  *int32             `yaml:"partitions"`
	Replication *int16             `yaml:"replication"`
	Retention   *catalog.Retention `yaml:"retention"`
	Config      map[string]string  `yaml:"config"`
}

// ShorthandKey lets a topic be written as just its name.
func (TopicConfig) ShorthandKey() string { return "name" }

func (c TopicConfig) name(flow string) string { return cmp.Or(c.Name, "tailrace.events."+flow) }

func (c TopicConfig) settings() catalog.TopicConfig {
	return catalog.TopicConfig{Partitions: c.Partitions, Replication: c.Replication, Retention: c.Retention, Config: c.Config}
}

// topicEach reports whether each table has its own, as Debezium's readers expect.
func (c FlowConfig) topicEach() bool { return c.Format == Debezium && c.several() }

// topic returns where a flow publishes a table's changes.
func (c FlowConfig) topic(flow, table string, tables *catalog.Catalog) (kafka.TopicSpec, error) {
	if c.IsTable() {
		own, err := tables.Table(flow)
		return own.Topic, err
	}
	name := c.Topic.name(flow)
	if c.topicEach() && table != "" {
		name += "." + record.Topic("", table, "")
	}
	return tables.OwnTopic(name, c.Topic.settings())
}

// Target returns what a flow publishes, for people: its table, or else its topic.
func (c Config) Target(flow string) string {
	if c[flow].IsTable() {
		return flow
	}
	return c[flow].Topic.name(flow)
}

// Topics returns those of a flow that are no other job's: a log's, and what it publishes to. One that ends in a dot stands for all that start so.
func (c Config) Topics(flow string, tables *catalog.Catalog) (reads, writes []string) {
	f := c[flow]
	if f.Lines != nil {
		reads = []string{f.Lines.Topic}
	}
	spec, _ := f.topic(flow, "", tables) // The config is valid.
	if f.topicEach() {
		spec.Name += "."
	}
	return reads, []string{spec.Name}
}

// EventConfig is the attributes that all of a flow's CloudEvents share.
type EventConfig struct {
	Type   string `yaml:"type"`
	Source string `yaml:"source"`
}

var (
	eventType = regexp.MustCompile(`^[!-~]{0,256}$`)
	// RFC 3986's characters, after a scheme or a slash, which rules out a colon in the wrong place.
	eventSource = regexp.MustCompile(`^$|^([A-Za-z][A-Za-z0-9+.-]*:|/)([A-Za-z0-9._~:/?@!$&'()*+,;=-]|%[0-9A-Fa-f]{2}){0,256}$`)
)

func (c EventConfig) validate() error {
	switch {
	case !eventType.MatchString(c.Type):
		return setting.In("type", errors.New("use up to 256 ASCII characters without spaces, such as com.example.setting.changed"))
	case !eventSource.MatchString(c.Source) || !isURI(c.Source):
		return setting.In("source", errors.New("must be a URI or an absolute path of up to 256 characters, such as https://example.com/users or /users"))
	}
	return nil
}

func isURI(text string) bool {
	_, err := url.Parse(text)
	return err == nil
}

// Names returns the flows' names, in order.
func (c Config) Names() []string { return slices.Sorted(maps.Keys(c)) }

// Images returns what the flows read. They all need images.
func (c Config) Images() (jobs []job.Config) {
	for _, name := range c.Names() {
		jobs = append(jobs, c[name].Config)
	}
	return jobs
}

// Validate judges the section, given the topics that the config has other uses for. The catalogue must have been through Register.
func (c Config) Validate(tables *catalog.Catalog, clients *stores.Set, taken ...string) error {
	for _, name := range c.Names() {
		f := c[name]
		if err := cmp.Or(f.validateInput(name, tables, taken), f.validateOutput(name, tables, taken), setting.In("select", f.Select.validate())); err != nil {
			return setting.In(name, err)
		}
		var err error
		if f.isEvents() {
			err = f.validateEvents(tables)
		} else {
			err = steps{name, f}.validate(tables, clients)
		}
		if err != nil {
			return setting.In(name, err)
		}
	}
	return nil
}

func (c FlowConfig) validateInput(name string, tables *catalog.Catalog, taken []string) error {
	switch {
	case c.Where != nil && c.Where.UsesCell():
		return setting.In("where", expr.ErrNoCell)
	case c.Lines == nil:
		return c.Validate(name, tables)
	case len(c.Tables)+len(c.Exclude) > 0:
		return errors.New("give `tables` or `lines`, not both")
	case c.Start != nil && c.Start.Snapshot:
		return setting.In("start", errors.New("a log has no snapshot; write earliest, latest or a time"))
	}
	if err := c.Lines.Validate(); err != nil {
		return setting.In("lines", err)
	}
	if _, err := tables.OwnTopic(c.Lines.Topic, catalog.TopicConfig{}); err != nil || isReserved(c.Lines.Topic, taken) {
		return setting.In("lines", setting.In("topic", errors.New("name the topic that the shipper writes to, which cannot be one of Tailrace's own")))
	}
	return job.Config{Tables: []string{name}, Rate: c.Rate}.Validate(name, tables)
}

func isReserved(topic string, taken []string) bool {
	ofJobs := func(prefix string) bool { return strings.HasPrefix(topic, prefix) }
	return slices.Contains(taken, topic) || slices.ContainsFunc(append(jobsTopics(), "__"), ofJobs)
}

// jobsTopics is how they start.
func jobsTopics() []string {
	return []string{control.ChangelogTopics, control.RegroupTopics, control.LetterTopics}
}

func (c FlowConfig) validateOutput(name string, tables *catalog.Catalog, taken []string) error {
	for key, misplaced := range map[string]bool{
		"debezium": c.Format != Debezium && c.Debezium != debezium.Config{}, "ums": c.Format != UMS && c.UMS != ums.Config{},
		"event": !c.isEvents() && c.Event != EventConfig{}, "where_unknown": !c.isEvents() && c.WhereUnknown != "",
	} {
		if misplaced {
			return setting.In(key, fmt.Errorf("does not apply to the format %s; remove it, or correct `format`", cmp.Or(c.Format, Table)))
		}
	}
	_, err := c.topic(name, "", tables)
	switch {
	case c.IsTable() && c.Topic.Name != "":
		err = setting.In("name", errors.New("a table's topic is named after it, so rename the flow; to publish events on a topic of your choice, give a `format`"))
	case c.topicEach() && slices.ContainsFunc(append(jobsTopics(), taken...), func(own string) bool { return strings.HasPrefix(own, c.Topic.name(name)+".") }):
		err = setting.In("name", fmt.Errorf("each table's topic would start with `%s.`, as do some of Tailrace's own, which a reader's ACL would then cover; choose another", c.Topic.Name))
	case isReserved(c.Topic.Name, taken):
		err = setting.In("name", fmt.Errorf("topic %s has another use, in Tailrace or in Kafka; choose another", c.Topic.Name))
	}
	return cmp.Or(setting.In("topic", err), setting.In("debezium", c.Debezium.Validate()), setting.In("ums", c.UMS.Validate()))
}

var errNoSnapshot = errors.New("events tell of changes, and a snapshot's rows give none")

func (c FlowConfig) validateEvents(tables *catalog.Catalog) error {
	switch {
	case c.Start != nil && c.Start.Snapshot:
		return setting.In("start", fmt.Errorf("%w; write earliest, latest or a time", errNoSnapshot))
	case c.Lines != nil || len(c.Mask)+len(c.MaskKey)+len(c.Lookup) > 0 || slices.ContainsFunc(c.Select, func(s Selected) bool { return s.Type != nil }):
		return errors.New("`lines`, `mask`, `lookup` and a column's `type` make rows, and CloudEvents tell of columns; " +
			"put those in a flow with no `format`, and list its table in this one's `tables`")
	}
	if err := cmp.Or(
		setting.In("where_unknown", setting.OneOf("outcome", cmp.Or(c.WhereUnknown, unknownPublish), unknownPublish, unknownSkip)),
		setting.In("event", c.Event.validate()),
	); err != nil {
		return err
	}
	named, err := c.Named(tables)
	for _, t := range named {
		err = cmp.Or(err, c.fits(t))
	}
	return err
}

// Restart returns where a flow begins again if it is asked to begin somewhere, and why that is elsewhere, if it is.
func (c FlowConfig) Restart(asked control.Start) (_ control.Start, why string, _ error) {
	switch {
	case c.isEvents() && asked.Snapshot:
		return asked, "", errNoSnapshot
	case c.Lines != nil && asked.Snapshot:
		return control.Start{Anew: true}, "a log has no snapshot, so the flow reads again what Kafka has of it", nil
	case c.Lines != nil:
		asked.Anew = true
	case c.IsTable() && !asked.Snapshot:
		return control.Start{Snapshot: true}, "a table's rows never go back in time, so the flow is filled from a snapshot", nil
	}
	return asked, "", nil
}

// fits refuses a table whose images could not answer the flow.
func (c FlowConfig) fits(t catalog.Table) error {
	return cmp.Or(setting.In("tables", t.CheckImages()), setting.In("where", c.whereFits(t)), setting.In("select", c.Select.fits(t)))
}

// whereFits allows `cells` and loops, which ask about the change. A column that is named is asked of the row.
func (c FlowConfig) whereFits(t catalog.Table) error {
	if c.Where == nil {
		return nil
	}
	return cmp.Or(c.Where.Check(t.Types), t.CheckDeclared(c.Where))
}
