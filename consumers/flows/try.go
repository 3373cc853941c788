package flows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/consumers/flows/format"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/setting"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A Sample says which records a flow is tried on.
type Sample struct {
	Table string // empty for all
	Limit int    // of each table's latest
	At    *Place // or else only this one
	// discreet keeps values out of errors, as a worker does.
	discreet bool
}

// A Place is a record's in its topic.
type Place struct {
	Partition int32
	Offset    int64
}

// A Trial is what a flow makes of one record.
type Trial struct {
	Table catalog.Table
	Place
	Input *pb.Record // or else
	Line  []byte

	published time.Time

	Outcome  string
	Rows     []*pb.Record     // of a table
	Messages []format.Message // of any other format
	Err      error
}

// gather returns Trials that have only their input, each table's in order of publishing.
func (s Sample) gather(ctx context.Context, j job.Job, tables []catalog.Table, raw bool) (trials []Trial, _ error) {
	var names []string
	for _, t := range tables {
		names = append(names, t.Name)
	}
	if s.Table != "" && !slices.Contains(names, s.Table) {
		return nil, setting.OneOf("table", s.Table, names...)
	}
	if s.At != nil && s.Table == "" && len(tables) > 1 {
		return nil, errors.New("the flow reads several tables; say which has the record, with --table")
	}
	for _, t := range tables {
		if s.Table != "" && t.Name != s.Table {
			continue
		}
		topic := t.Name
		if !raw {
			topic = t.ImagesTopic()
		}
		records, err := s.read(ctx, j.Brokers, topic, func(kr *kgo.Record) bool {
			r, _ := record.Decode(kr.Value) // `check` reports what cannot be decoded.
			return raw || r.GetForm() == pb.Form_FORM_IMAGE
		})
		if err != nil {
			return nil, fmt.Errorf("topic %s: %w", topic, err)
		}
		for _, kr := range records {
			trial := Trial{Table: t, Place: Place{kr.Partition, kr.Offset}, Line: kr.Value, published: kr.Timestamp}
			if !raw {
				trial.Input, _ = record.Decode(kr.Value)
				trial.Line = nil
			}
			trials = append(trials, trial)
		}
	}
	return trials, nil
}

// read looks further back as long as it finds too few, since an idle table's topic fills with heartbeats.
func (s Sample) read(ctx context.Context, brokers kafka.Config, topic string, wanted func(*kgo.Record) bool) (records []*kgo.Record, err error) {
	if s.At != nil {
		return s.At.read(ctx, brokers, topic, wanted)
	}
	keepLatest := func() {
		slices.SortStableFunc(records, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
		records = slices.Delete(records, 0, max(0, len(records)-s.Limit))
	}
	const furthest = 200_000
	for back := int64(max(200, s.Limit)); back <= furthest && len(records) < s.Limit && err == nil; back *= 30 {
		records = nil
		err = brokers.Recent(ctx, topic, back, func(kr *kgo.Record) {
			if wanted(kr) {
				if records = append(records, kr); len(records) > 2*s.Limit+100 {
					keepLatest()
				}
			}
		})
	}
	if keepLatest(); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	return records, err
}

func (p Place) read(ctx context.Context, brokers kafka.Config, topic string, wanted func(*kgo.Record) bool) (found []*kgo.Record, _ error) {
	scanner, err := brokers.Scan(ctx, topic)
	if err != nil {
		return nil, err
	}
	defer scanner.Close()
	if at := int(p.Partition); at < len(scanner.Ends) && p.Offset >= scanner.Starts[at] && p.Offset < scanner.Ends[at] {
		err = scanner.Read(ctx, at, p.Offset, p.Offset+1, func(kr *kgo.Record) bool {
			found = slices.DeleteFunc([]*kgo.Record{kr}, func(kr *kgo.Record) bool { return !wanted(kr) })
			return false
		})
	}
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("it has no whole change at offset %d of partition %d", p.Offset, p.Partition)
	}
	return found, err
}

func (f *eventFlow) try(ctx context.Context, sample Sample) ([]Trial, error) {
	tables, err := f.job.Find(ctx)
	if err != nil {
		return nil, err
	}
	trials, err := sample.gather(ctx, f.job, tables, false)
	for i := range trials {
		t := &trials[i]
		if t.Outcome = string(untouched); t.Input.SnapshotId != "" && !corrects(t.Input) {
			continue
		}
		e, result, failure := f.makerFor(t.Table).event(t.Input)
		if t.Outcome, t.Err = string(result), failure; e != nil && failure == nil { // Protobuf is shown as JSON too.
			t.Messages = []format.Message{{Key: keyOf(t.Input), Value: f.envelope.json(t.Input, e)}}
		}
	}
	return trials, err
}

// try remembers nothing, so a change's old side has what its lookups give now.
func (f *rowFlow) try(ctx context.Context, sample Sample) ([]Trial, error) {
	defer f.closeJoins()
	tables, err := f.tables(ctx)
	if err != nil {
		return nil, err
	}
	return f.tryOn(ctx, sample, tables)
}

func (f *rowFlow) tryOn(ctx context.Context, sample Sample, tables []catalog.Table) ([]Trial, error) {
	trials, err := sample.gather(ctx, f.job, tables, f.Lines != nil)
	var m *rowMaker
	for i := 0; i < len(trials) && err == nil; i++ {
		t := &trials[i]
		if m == nil || m.source.Name != t.Table.Name {
			plan, planErr := f.job.Plan(ctx, t.Table.Name)
			m, err = f.makerFor(f.sourceOf(t.Table, plan)), cmp.Or(f.fits(t.Table), planErr)
			m.discreet = m.discreet && sample.discreet
		}
		if err == nil {
			if t.Err = f.tryOne(ctx, m, t); t.Err != nil && !consumers.Rejected(t.Err) {
				err = t.Err
			}
		}
	}
	return trials, err
}

func (f *rowFlow) tryOne(ctx context.Context, m *rowMaker, t *Trial) (err error) {
	inputs := []*pb.Record{t.Input}
	if t.Outcome = string(untouched); f.Lines != nil {
		raw := consumers.Message{Record: &pb.Record{Cells: []*pb.Cell{{Value: t.Line}}}, Partition: t.Partition, Offset: t.Offset, Published: t.published}
		if inputs, err = newLogReader(f.Lines, m.source).inserts(raw, time.Now()); err != nil {
			t.Outcome = string(unparsed)
			return consumers.Reject(err)
		}
	}
	var changes []change
	for _, r := range inputs {
		v, err := f.discover(ctx, m.source, r)
		if v == nil || err != nil {
			return consumers.Reject(cmp.Or(err, errors.New("its schema is no longer in Kafka")))
		}
		changes = append(changes, change{in: r, shape: v, snapshot: strings.ReplaceAll(r.SnapshotId, "/", "-")})
	}
	return m.make(ctx, changes, func(c *change, out *pb.Record) (err error) {
		switch t.Outcome = string(c.why); {
		case out == nil:
		case f.IsTable():
			t.Rows = append(t.Rows, proto.CloneOf(out))
		default:
			if t.Messages, err = c.shape.encoder.Append(t.Messages, out); err != nil {
				return consumers.Reject(err)
			}
		}
		return nil
	})
}
