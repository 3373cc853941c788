//go:build servers

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

// awaitTopic reads the topic with Java's client until the condition holds.
func (p *pipeline) awaitTopic(condition func([]testbed.Seen) error) (seen []testbed.Seen) {
	p.Helper()
	p.await(func() (err error) {
		if seen, err = hbase.ReadTopic(p.ctx, p.brokers, p.topic); err != nil {
			return err
		}
		return condition(seen)
	})
	return seen
}

// changes waits for count distinct records, and returns them in the order written.
func (p *pipeline) changes(count int) []testbed.Seen {
	p.Helper()
	seen := firsts(p.awaitTopic(func(seen []testbed.Seen) error {
		if n := len(firsts(seen)); n < count {
			return fmt.Errorf("topic %s has %d changes of %d", p.topic, n, count)
		}
		return nil
	}))
	require.Len(p, seen, count)
	slices.SortStableFunc(seen, compare)
	return seen
}

func compare(a, b testbed.Seen) int {
	return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), bytes.Compare(a.Row, b.Row))
}

func identity(partition int32, peer, region string, sequence uint64, micros int64, row []byte) string {
	return fmt.Sprintf("%d %s %s %d %d %q", partition, peer, region, sequence, micros, row)
}

func identityOf(s testbed.Seen) string {
	return identity(s.Partition, s.Peer, s.Region, s.Sequence, s.CommitMicros, s.Row)
}

// firsts drops repeats by remembering everything, which marks must equal.
func firsts(seen []testbed.Seen) []testbed.Seen {
	known := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(seen), func(s testbed.Seen) bool {
		id := identityOf(s)
		defer func() { known[id] = true }()
		return known[id]
	})
}

// orderBreaks returns the changes that first appear below an earlier one of their WAL
// group, region and partition. A hole that a redelivery fills shows as such a change.
func orderBreaks(seen []testbed.Seen) (breaks []testbed.Seen) {
	highest := map[string]testbed.Seen{}
	for _, s := range firsts(seen) {
		log := fmt.Sprint(s.Partition, s.Peer, s.WALGroup, s.Region)
		if last, ok := highest[log]; ok && compare(last, s) >= 0 {
			breaks = append(breaks, s)
		} else {
			highest[log] = s
		}
	}
	return breaks
}

// read returns what the Go library makes of the topic, each partition in order.
func (p *pipeline) read() (messages []consumers.Message) {
	p.Helper()
	reader, err := consumers.NewReader(p.ctx, consumers.ReaderConfig{
		Table: p.table, Topic: p.topic, Until: consumers.End(), Kafka: []kgo.Opt{kgo.SeedBrokers(strings.Split(p.brokers, ",")...)},
	})
	require.NoError(p, err)
	defer reader.Close()
	for {
		more, err := reader.Read(p.ctx)
		if errors.Is(err, io.EOF) {
			return messages
		}
		require.NoError(p, err)
		messages = append(messages, more...)
	}
}

// requireEachOnce checks that the Go library gives exactly the distinct changes that Java saw.
func (p *pipeline) requireEachOnce(seen []testbed.Seen) {
	p.Helper()
	counts := map[string]int{}
	for _, m := range p.read() {
		counts[identity(m.Partition, m.Hbase.PeerId, m.Hbase.Region, m.Hbase.SequenceId, m.CommitTimeMicros, m.Row)]++
	}
	distinct := firsts(seen)
	for _, s := range distinct {
		require.Equal(p, 1, counts[identityOf(s)], "times that the Reader gave %s", identityOf(s))
	}
	require.Len(p, counts, len(distinct))
}

// describe writes a change on one line. A timestamp that the server chose is "now".
func describe(s testbed.Seen) string {
	text := record.Escape(s.Row)
	for _, c := range s.Cells {
		timestamp := fmt.Sprint(c.Timestamp)
		if age := s.CommitMicros/1000 - c.Timestamp; age > -5_000 && age < 30_000 {
			timestamp = "now"
		}
		text += fmt.Sprintf(" %s %s:%s@%s=%s",
			strings.ToLower(strings.TrimPrefix(c.Kind, "CELL_KIND_")), c.Family, record.Escape(c.Qualifier), timestamp, record.Escape(c.Value))
	}
	return text
}

func describeAll(seen []testbed.Seen) (lines []string) {
	for _, s := range seen {
		lines = append(lines, describe(s))
	}
	return lines
}

// A tailLine is a line of `tailrace tail --json`.
type tailLine struct {
	Table, Row, Time, ID, Notice string
	Files                        []string
	Cells                        []struct {
		Family, Qualifier, Kind string
		Timestamp               int64
		Value                   json.RawMessage
		Tags                    []struct {
			Type  int
			Value string
		}
	}
}

func (p *pipeline) tail(flags ...string) (lines []tailLine) {
	p.Helper()
	out, err := p.bridge.Output(p.ctx, append([]string{"tail", p.table, "--json", "--from", "start"}, flags...)...)
	require.NoError(p, err)
	for text := range strings.Lines(out) {
		var line tailLine
		require.NoError(p, json.Unmarshal([]byte(text), &line))
		lines = append(lines, line)
	}
	return lines
}
