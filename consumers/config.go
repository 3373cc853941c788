package consumers

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/proto/record"
)

// SinkConfig describes a job. Only Job, and Tables or Discover, are required.
type SinkConfig struct {
	// Job is letters, digits, hyphens and underscores. Workers with the same name share the work, and its offsets.
	Job    string
	Tables []string
	// Discover, if set, is asked now and then for more tables. Those that it returns beside an error count too.
	Discover func(ctx context.Context) ([]string, error)
	// Topic gives a table's topic, if they have other than the default prefix and suffix. See [record.Topic].
	Topic func(table string) string
	// Kafka says how to reach the brokers: kgo.SeedBrokers, and any TLS and SASL. The default is localhost:9092.
	// The job sizes its fetches itself, those of a partition too, unless this has kgo.FetchMaxBytes.
	Kafka []kgo.Opt
	// ControlTopic defaults to tailrace.control.
	ControlTopic string

	// Start is where a table begins the first time that the job sees it. The default is the oldest change that Kafka has.
	// With End, a table that is discovered later begins when the job did.
	Start Bound
	// StartOf, if set, gives each table its own Start.
	StartOf func(table string) Bound
	// Destination, if set, names where a table is written. If that changes, the table stops until it is reloaded.
	Destination func(table string) string
	// Rate limits this worker's changes a second, over all its tables. Zero is no limit.
	Rate float64
	// MaxBatch is the most messages in a batch. The default is 5,000.
	MaxBatch int
	// CommitEvery is how often offsets are committed, and a Holder flushed. The default is a second.
	CommitEvery time.Duration
	// Reuse makes reading faster. A batch's messages, records and cells are then overwritten
	// once Handle has returned, so a Handler may keep only the bytes and strings in them.
	Reuse bool
	// AllSnapshots gives the job also the snapshots that other jobs asked for, so that it can pass them on.
	AllSnapshots bool
	// DeadLetters sends what a Handler rejects, and what cannot be decoded, to a topic, and goes on.
	DeadLetters bool
	// BareLetters leaves the record out of a dead letter, for a job that must not spread its values. A retry reads it from the table's topic.
	BareLetters bool
	// Raw is for topics that other programs write. Each record's value is given as the one cell of a delta, committed at Kafka's timestamp.
	Raw bool
	// InstanceID names this worker across restarts, so that one that is back within 45 seconds moves no partition.
	InstanceID string

	// Log defaults to slog.Default().
	Log *slog.Logger
	// Metrics, if set, gets the job's metrics while it runs.
	Metrics prometheus.Registerer
}

func (c *SinkConfig) complete() error {
	if err := control.CheckJobName(c.Job); err != nil {
		return err
	}
	switch {
	case len(c.Tables) == 0 && c.Discover == nil || slices.Contains(c.Tables, ""):
		return fmt.Errorf("job %s needs Tables", c.Job)
	case c.Rate < 0 || c.MaxBatch < 0 || c.CommitEvery < 0:
		return fmt.Errorf("job %s: Rate, MaxBatch and CommitEvery cannot be negative", c.Job)
	}
	if c.Destination == nil {
		c.Destination = func(string) string { return "" }
	}
	if c.StartOf == nil {
		c.StartOf = func(string) Bound { return c.Start }
	}
	if c.Topic == nil {
		c.Topic = func(table string) string { return record.Topic(record.DefaultPrefix, table, record.DefaultSuffix) }
	}
	c.ControlTopic = cmp.Or(c.ControlTopic, control.DefaultTopic)
	c.MaxBatch, c.CommitEvery = cmp.Or(c.MaxBatch, 5000), cmp.Or(c.CommitEvery, time.Second)
	if c.Rate > 0 {
		c.MaxBatch = min(c.MaxBatch, 1+int(c.Rate/10)) // or the changes would come in bursts
	}
	c.Log = cmp.Or(c.Log, slog.Default()).With("job", c.Job)
	return nil
}
