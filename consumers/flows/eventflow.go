package flows

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/consumers/processor"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/kafka"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

const (
	// maxEventBytes leaves room within the batches of a million bytes that a Processor writes.
	maxEventBytes = 990_000
	// cacheBytes is small, since the only state is the checkpoints.
	cacheBytes = 8 << 20
)

// An eventFlow publishes CloudEvents. It is a Processor with no state.
type eventFlow struct {
	FlowConfig
	job        job.Job
	selectors  []selector
	whereReads []string // columns
	envelope   cloudEvents
	topic      kafka.TopicSpec
	room       atomic.Int64 // for an event, when the topic was last asked
	changes    *prometheus.CounterVec
}

// A selector is an item of `select`, with the columns that a computed one reads.
type selector struct {
	Selected
	inputs []string
}

func newEventFlow(name string, c FlowConfig, around job.Surroundings, changes *prometheus.CounterVec) (f *eventFlow, err error) {
	c.Start = cmp.Or(c.Start, new(job.Start)) // A snapshot would give no events.
	if c.Select == nil {
		c.Select = Selection{{Column: &Pattern{star: true}}}
	}
	f = &eventFlow{FlowConfig: c, job: job.Job{Name: name, Config: c.Config, Images: true, Surroundings: around}, envelope: newCloudEvents(name, c), changes: changes}
	if c.Where != nil {
		f.whereReads, _ = c.Where.Reads()
	}
	for _, selected := range c.Select {
		s := selector{Selected: selected}
		if s.Value != nil {
			s.inputs, _ = s.Value.Reads()
		}
		f.selectors = append(f.selectors, s)
	}
	f.topic, err = c.topic(name, "", around.Tables)
	return f, err
}

func (f *eventFlow) run(ctx context.Context) error {
	config, err := f.job.ProcessorConfig()
	if err != nil {
		return err
	}
	config.CacheBytes, config.MaxBatch, config.Prepare = cacheBytes, job.CachedBatch, f.prepare
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return processor.Run(ctx, config, processor.Logic{Process: f.process}) })
	running.Go(func() error {
		// Consumers can then subscribe before any table has had a change. Trouble that lasts is reported by prepare.
		_ = f.ensureTopic(ctx)
		return nil
	})
	return running.Wait()
}

// prepare also judges a table that was found by a pattern.
func (f *eventFlow) prepare(ctx context.Context, lease consumers.Lease) error {
	t, err := f.job.Tables.Table(lease.Table)
	if err == nil {
		err = f.fits(t)
	}
	if err != nil {
		return err
	}
	for _, result := range []outcome{published, withUnknown, untouched, filtered, unanswered, skippedUnsure} {
		f.changes.WithLabelValues(f.job.Name, t.Name, string(result)) // A rate needs the zero before the first change.
	}
	return f.ensureTopic(ctx)
}

func (f *eventFlow) ensureTopic(ctx context.Context) error {
	client, err := f.job.Brokers.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	room, err := kafka.EnsureRoom(ctx, client, f.topic)
	if err == nil {
		f.room.Store(int64(min(room, maxEventBytes)))
	}
	return err
}

func (f *eventFlow) process(ctx context.Context, state *processor.State, messages []consumers.Message) error {
	t, err := f.job.Tables.Table(state.Table())
	if err != nil {
		return err
	}
	maker, outcomes := f.makerFor(t), map[outcome]int{}
	for i := range messages {
		r := messages[i].Record
		if r.Form == pb.Form_FORM_NOTICE && state.Partition() == 0 { // Each has a copy.
			f.warnOf(r)
		}
		if r.Form == pb.Form_FORM_NOTICE || r.SnapshotId != "" && !corrects(r) {
			continue
		}
		e, result, err := maker.event(r)
		if err != nil {
			return consumers.Reject(err)
		}
		if outcomes[result]++; e != nil {
			if err := f.emit(ctx, state, r, e); err != nil {
				return err
			}
		}
	}
	for result, count := range outcomes {
		f.changes.WithLabelValues(f.job.Name, t.Name, string(result)).Add(float64(count))
	}
	return nil
}

func (f *eventFlow) emit(ctx context.Context, state *processor.State, r *pb.Record, e *pb.ChangeEvent) error {
	o, err := f.envelope.output(r, e)
	if err != nil {
		return consumers.Reject(err)
	}
	size := sizeOf(o)
	if size > f.room.Load() && size <= maxEventBytes { // The topic's limit may have been raised.
		if err := f.ensureTopic(ctx); err != nil {
			return err
		}
	}
	if room := f.room.Load(); size > room {
		return consumers.Reject(fmt.Errorf("the event of row %s has %d bytes, and topic %s has room for %d; select fewer or smaller columns, "+
			"or for events of up to %d bytes raise the topic's max.message.bytes", record.RowText(r), size, f.topic.Name, room, maxEventBytes))
	}
	o.Topic = f.topic.Name
	state.Emit(o)
	return nil
}

func sizeOf(o processor.Output) int64 {
	const lengths = 4
	size := len(o.Key) + len(o.Value)
	for _, h := range o.Headers {
		size += lengths + len(h.Key) + len(h.Value)
	}
	return int64(size)
}

// warnOf logs a notice that stands for changes which give no events.
func (f *eventFlow) warnOf(r *pb.Record) {
	if n := r.Notice; n.GetTruncate() != nil || n.GetDrop() != nil || n.GetSetAside() != nil || n.GetBulkLoad() != nil || n.GetSchemaChange().GetRenames() != nil {
		name, _ := record.DescribeNotice(n)
		f.job.Log.Warn("rows have changed in a way that gives no events", "job", f.job.Name, "table", r.Table, "notice", name)
	}
}
