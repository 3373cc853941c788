// Package consumers reads Tailrace's topics.
package consumers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/kafka"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// DefaultMarkHorizon is how long after a WAL's last change to a partition its repeats are still recognised.
const DefaultMarkHorizon = 7 * 24 * time.Hour

const (
	layoutEvery = 10 * time.Second
	maxBatch    = 10_000
)

// Errors that callers may want to tell apart, with errors.Is.
var (
	ErrNoTopic      = errors.New("the topic does not exist")
	ErrTopicChanged = errors.New("the topic was deleted or given more partitions, so rows have changed places")
	ErrOffsetsLost  = errors.New("changes were deleted from Kafka before they were read")
)

// ReaderConfig says what to read. Only Table is required.
type ReaderConfig struct {
	Table string
	// Topic is the table's topic, if it has other than the default prefix and suffix. See [record.Topic].
	Topic string
	// Kafka says how to reach the brokers: kgo.SeedBrokers, and any TLS and SASL. The default is localhost:9092.
	Kafka []kgo.Opt

	// From is where to begin. The default is the oldest change that Kafka has.
	From Bound
	// Until is where to end. By default a Reader follows the topic for ever.
	Until Bound

	// MarkHorizon defaults to DefaultMarkHorizon. It is measured by Kafka's timestamps.
	MarkHorizon time.Duration
	// Log is told while Kafka is away. The default is slog.Default().
	Log *slog.Logger
}

// A Message is a whole change or notice, and its place in the topic.
//
// Its record shares memory with the others that were fetched with it. To keep one
// for long without keeping them all, clone its fields.
type Message struct {
	*pb.Record
	Partition int32
	Offset    int64 // of its last part, if it travelled in parts
	Published time.Time
}

// A Reader reads one table's committed changes from all partitions, each partition in
// order. It joins parts, drops repeats and skips notices that it does not know. It
// joins no group and commits nothing. It is not safe for concurrent use.
type Reader struct {
	config     ReaderConfig
	client     *kgo.Client
	admin      *kadm.Client
	layout     kafka.Layout
	partitions []partition
	joiner     record.Joiner
	repeats    int64
	checked    time.Time
	err        error // once set, reading has ended
}

type partition struct {
	marks     marks
	next, end int64
}

// NewReader finds the topic and the place to begin. It fails with ErrNoTopic if nothing was ever published for the table.
func NewReader(ctx context.Context, config ReaderConfig) (*Reader, error) {
	if config.Table == "" {
		return nil, errors.New("ReaderConfig needs a Table")
	}
	config.Topic = cmp.Or(config.Topic, record.Topic(record.DefaultPrefix, config.Table, record.DefaultSuffix))
	config.Log = cmp.Or(config.Log, slog.Default())
	client, err := kgo.NewClient(slices.Concat(
		[]kgo.Opt{kgo.FetchMaxBytes(16 << 20), kgo.MaxConcurrentFetches(4)},
		config.Kafka,
		[]kgo.Opt{
			kgo.FetchIsolationLevel(kgo.ReadCommitted()),
			kgo.ConsumeResetOffset(kgo.NoResetOffset()),
			// A transaction's marker may be a partition's last offset, and the only sign of having reached it.
			kgo.KeepControlRecords(),
		},
	)...)
	if err != nil {
		return nil, err
	}
	r := &Reader{config: config, client: client, admin: kadm.NewClient(client), checked: time.Now()}
	if err := r.open(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(ctx context.Context) (err error) {
	r.layout, err = kafka.LayoutOf(ctx, r.client, r.config.Topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("table %s, topic %s: %w", r.config.Table, r.config.Topic, ErrNoTopic)
	}
	if err != nil {
		return err
	}
	r.partitions = make([]partition, len(r.layout.Leaders))
	starts, err := r.starts(ctx)
	// A topic made a moment ago may have no leaders yet.
	for tries := 0; kerr.IsRetriable(err) && tries < 50 && ctx.Err() == nil; tries++ {
		time.Sleep(200 * time.Millisecond)
		starts, err = r.starts(ctx)
	}
	if err != nil {
		return err
	}
	offsets := map[int32]kgo.Offset{}
	for i, start := range starts {
		r.partitions[i] = partition{marks{horizon: cmp.Or(r.config.MarkHorizon, DefaultMarkHorizon)}, start, math.MaxInt64}
		offsets[int32(i)] = kgo.NewOffset().At(start)
	}
	r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{r.config.Topic: offsets})
	return r.fixEnds(ctx)
}

// Read waits for the next messages, and returns at least one or an error. At Until it
// returns io.EOF. After ctx's error it can be called again; any other error is final.
func (r *Reader) Read(ctx context.Context) ([]Message, error) {
	var messages []Message
	for len(messages) == 0 {
		if r.err == nil && !slices.ContainsFunc(r.partitions, func(p partition) bool { return p.next < p.end }) {
			r.err = io.EOF
		}
		if err := cmp.Or(r.err, ctx.Err()); err != nil {
			return nil, err
		}
		messages, r.err = r.poll(ctx)
	}
	return messages, nil
}

// Repeats returns how many changes were dropped because they had been read before.
func (r *Reader) Repeats() int64 { return r.repeats }

// Close drops the Reader's connections.
func (r *Reader) Close() { r.client.Close() }

func (r *Reader) poll(ctx context.Context) (messages []Message, err error) {
	wait, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	fetches := r.client.PollRecords(wait, maxBatch)
	messages = make([]Message, 0, fetches.NumRecords())
	for kr := range fetches.RecordsAll() {
		whole, err := r.take(kr)
		if err != nil {
			return messages, r.at(kr.Partition, kr.Offset, err)
		}
		if whole != nil {
			messages = append(messages, Message{whole, kr.Partition, kr.Offset, kr.Timestamp})
		}
	}
	for _, failure := range fetches.Errors() {
		if err := r.fetchError(failure); err != nil {
			return messages, err
		}
	}
	return messages, r.watch(ctx)
}

// take returns what a Kafka record gives the caller, which may be nothing.
func (r *Reader) take(kr *kgo.Record) (*pb.Record, error) {
	p := &r.partitions[kr.Partition]
	p.next = kr.Offset + 1
	if kr.Offset >= p.end {
		r.client.PauseFetchPartitions(map[string][]int32{kr.Topic: {kr.Partition}})
		return nil, nil
	}
	if kr.Attrs.IsControl() {
		return nil, nil
	}
	rec, err := record.Decode(kr.Value)
	if err != nil {
		return nil, err
	}
	if rec.Table != r.config.Table {
		return nil, fmt.Errorf("the record belongs to table %q; give each table a topic of its own", rec.Table)
	}
	if rec.Form == pb.Form_FORM_PART {
		if p.marks.seen(rec) {
			return nil, nil
		}
		if rec, err = r.joiner.Join(kr.Partition, rec); rec == nil {
			return nil, err
		}
	}
	if !p.marks.admit(rec, kr.Timestamp) {
		r.repeats++
		return nil, nil
	}
	if r.joiner.Unfinished() > 0 {
		r.joiner.Forget(kr.Partition, p.marks.seen)
	}
	if rec.CommitTimeMicros < r.config.From.micros(math.MinInt64) || rec.CommitTimeMicros > r.config.Until.micros(math.MaxInt64) ||
		rec.Form == pb.Form_FORM_NOTICE && rec.Notice.GetKind() == nil {
		return nil, nil
	}
	return rec, nil
}

func (r *Reader) fetchError(failure kgo.FetchError) error {
	err := failure.Err
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return nil
	case errors.Is(err, kerr.UnknownTopicID), errors.Is(err, kerr.UnknownTopicOrPartition):
		r.checked = time.Time{} // A restarting broker says so too; watch finds out which.
		return nil
	case errors.Is(err, kerr.OffsetOutOfRange):
		err = fmt.Errorf("%w; read from a later time, and raise the topic's retention", ErrOffsetsLost)
	}
	if failure.Partition < 0 || int(failure.Partition) >= len(r.partitions) {
		return fmt.Errorf("table %s: %w", r.config.Table, err)
	}
	return r.at(failure.Partition, r.partitions[failure.Partition].next, err)
}

// watch notices what fetching is silent about: brokers that are away, and a changed topic.
func (r *Reader) watch(ctx context.Context) error {
	err := r.fixEnds(ctx)
	if err == nil && time.Since(r.checked) >= layoutEvery {
		r.checked = time.Now()
		var layout kafka.Layout
		layout, err = kafka.LayoutOf(ctx, r.client, r.config.Topic)
		if err == nil && !layout.Same(r.layout) || errors.Is(err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("table %s, topic %s: %w; read again from a time", r.config.Table, r.config.Topic, ErrTopicChanged)
		}
	}
	if err != nil && ctx.Err() == nil {
		r.config.Log.Warn("waiting for Kafka", "table", r.config.Table, "error", err)
	}
	return nil
}

func (r *Reader) at(partition int32, offset int64, err error) error {
	return fmt.Errorf("table %s, topic %s, partition %d, offset %d: %w", r.config.Table, r.config.Topic, partition, offset, err)
}
