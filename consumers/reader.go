// Package consumers reads Tailrace's topics. [RunSink] runs a job that applies them to an outside
// store, shared among workers. A [Reader] reads one table by itself, and commits nothing.
package consumers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

const (
	layoutEvery = 10 * time.Second
	maxBatch    = 10_000
)

// Errors that callers may want to tell apart, with errors.Is.
var (
	ErrNoTopic      = errors.New("the topic does not exist")
	ErrTopicChanged = control.ErrTopicChanged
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
	// Retried is set on a dead letter that is handled again. It comes after later changes of its row, and has no Position.
	Retried   bool
	Offset    int64 // of its last part, if it travelled in parts
	Published time.Time
	// Position is where its partition stands once it is applied.
	Position Position
}

// A Reader reads one table's committed changes from all partitions, each partition in
// order. It joins parts, drops repeats and skips notices that it does not know. It gives
// every job's snapshots too. It joins no group and commits nothing. It is not safe for concurrent use.
type Reader struct {
	config     ReaderConfig
	client     *kgo.Client
	plan       control.Plan
	decoder    decoder
	partitions []partition
	ends       []int64 // nil until it is known where to stop
	checked    time.Time
	err        error // once set, reading has ended
}

// exactFetching is what any client of a table's topic needs in order to miss nothing, and see nothing uncommitted.
func exactFetching() []kgo.Opt {
	return []kgo.Opt{
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// A transaction's marker may be a partition's last offset, and the only sign of having reached it.
		kgo.KeepControlRecords(),
	}
}

// NewReader finds the topic and the place to begin. It fails with ErrNoTopic if nothing was ever published for the table.
func NewReader(ctx context.Context, config ReaderConfig) (*Reader, error) {
	if config.Table == "" {
		return nil, errors.New("ReaderConfig needs a Table")
	}
	if config.From.snapshot || config.Until.snapshot {
		return nil, errors.New("only a job can ask for a snapshot; use RunSink, or read one that `tailrace snapshot` publishes")
	}
	config.Topic = cmp.Or(config.Topic, record.Topic(record.DefaultPrefix, config.Table, record.DefaultSuffix))
	config.Log = cmp.Or(config.Log, slog.Default())
	client, err := kgo.NewClient(slices.Concat([]kgo.Opt{kgo.FetchMaxBytes(16 << 20), kgo.MaxConcurrentFetches(4)}, config.Kafka, exactFetching())...)
	if err != nil {
		return nil, err
	}
	r := &Reader{config: config, client: client, decoder: newDecoder(config.Table, config.From.time, config.Until.time), checked: time.Now()}
	if err := r.open(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(ctx context.Context) error {
	plan, err := control.NewPlan(ctx, r.client, r.config.Topic, r.config.From.start())
	if err != nil {
		return err
	}
	if plan.Offsets == nil {
		return fmt.Errorf("table %s, topic %s: %w", r.config.Table, r.config.Topic, ErrNoTopic)
	}
	r.plan = plan
	offsets := map[int32]kgo.Offset{}
	for i, start := range plan.Offsets {
		r.partitions = append(r.partitions, partition{next: start})
		offsets[int32(i)] = kgo.NewOffset().At(start)
	}
	r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{r.config.Topic: offsets})
	return r.fixEnds(ctx)
}

// fixEnds settles where reading stops, once that can be known.
func (r *Reader) fixEnds(ctx context.Context) (err error) {
	if until := r.config.Until; until != (Bound{}) && r.ends == nil && !time.Now().Before(until.time) {
		r.ends, err = kafka.EndOffsets(ctx, r.client, r.config.Topic)
	}
	return err
}

func (r *Reader) finished() bool {
	for i := range r.partitions {
		if r.ends == nil || r.partitions[i].next < r.ends[i] {
			return false
		}
	}
	return true
}

// Read waits for the next messages, and returns at least one or an error. At Until it
// returns io.EOF. After ctx's error it can be called again; any other error is final.
func (r *Reader) Read(ctx context.Context) ([]Message, error) {
	var messages []Message
	for len(messages) == 0 {
		if r.err == nil && r.finished() {
			r.err = io.EOF
		}
		if err := cmp.Or(r.err, ctx.Err()); err != nil {
			return nil, err
		}
		messages, r.err = r.poll(ctx)
	}
	return messages, nil
}

// Close drops the Reader's connections.
func (r *Reader) Close() { r.client.Close() }

func (r *Reader) poll(ctx context.Context) (messages []Message, err error) {
	wait, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	fetches := r.client.PollRecords(wait, maxBatch)
	messages = make([]Message, 0, fetches.NumRecords())
	for kr := range fetches.RecordsAll() {
		p := &r.partitions[kr.Partition]
		if r.ends != nil && kr.Offset >= r.ends[kr.Partition] {
			p.next = kr.Offset
			r.client.PauseFetchPartitions(map[string][]int32{kr.Topic: {kr.Partition}})
			continue
		}
		whole, err := r.decoder.take(p, kr)
		if err != nil {
			return messages, r.at(kr.Partition, kr.Offset, err)
		}
		if whole != nil {
			messages = append(messages, p.message(whole, kr))
		}
	}
	for _, failure := range fetches.Errors() {
		if err := r.fetchError(failure); err != nil {
			return messages, err
		}
	}
	return messages, r.watch(ctx)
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
		if err = r.plan.Check(ctx, r.client); errors.Is(err, ErrTopicChanged) {
			return fmt.Errorf("table %s, topic %s: %w; read again from a time", r.config.Table, r.config.Topic, ErrTopicChanged)
		}
	}
	if err != nil && ctx.Err() == nil {
		r.config.Log.Warn("waiting for Kafka", "table", r.config.Table, "error", err)
	}
	return nil
}

func (r *Reader) at(partition int32, offset int64, err error) error {
	return at(r.config.Table, r.config.Topic, partition, offset, err)
}
