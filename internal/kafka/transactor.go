package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// transactionTimeout is how long a dead writer that nobody replaces holds readers back.
const transactionTimeout = time.Minute

// ErrFenced means that a later Transactor of the same id has started.
var ErrFenced = errors.New("another writer has taken over")

// A Transactor writes records all or not at all. Unlike a Publisher it can use franz-go's
// producer, since a transaction with a hole is never committed.
type Transactor struct {
	id      string
	timeout time.Duration
	client  *kgo.Client
	topics  topics
	begun   bool
}

// smallRequest has a large transaction go in several requests, so that one is compressed while the broker writes the last.
const smallRequest = 1<<20 + 64<<10

// NewTransactor returns once every earlier Transactor of the id is fenced, and its last transaction is decided.
// A topic's Room is at most about 1 MiB.
func NewTransactor(ctx context.Context, config Config, id string) (*Transactor, error) {
	options, err := config.Options()
	if err != nil {
		return nil, err
	}
	tuning := DefaultTuning()
	tuning.RequestSize = smallRequest
	const names = 64 << 10 // beside a request's batches
	return openTransactor(ctx, append(options, kgo.BrokerMaxWriteBytes(smallRequest+names)), id, transactionTimeout, tuning)
}

// OpenTransactor is NewTransactor with a client's options, and the longest that a transaction may take. A record may be as large as its topic allows.
func OpenTransactor(ctx context.Context, options []kgo.Opt, id string, timeout time.Duration) (*Transactor, error) {
	return openTransactor(ctx, options, id, timeout, DefaultTuning())
}

func openTransactor(ctx context.Context, options []kgo.Opt, id string, timeout time.Duration, tuning Tuning) (*Transactor, error) {
	t := &Transactor{id: id, timeout: timeout, topics: topics{tuning: tuning, known: map[string]*Topic{}, refusals: map[string]refusal{}}}
	client, err := kgo.NewClient(append(slices.Clip(options),
		kgo.TransactionalID(id), kgo.TransactionTimeout(timeout), kgo.ConcurrentTransactionsBackoff(2*time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(tuning.Compression), kgo.ProducerBatchMaxBytesFn(t.batchLimit),
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(1<<30), kgo.StopProducerOnDataLossDetected(),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.UnknownTopicRetries(20),
	)...)
	if err != nil {
		return nil, err
	}
	t.client, t.topics.client = client, client
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		return nil, t.explain(err)
	}
	return t, nil
}

// Close abandons the transaction in progress, if any. The next Transactor of the id aborts it.
func (t *Transactor) Close() { t.client.Close() }

// Client returns the Transactor's connection, for other requests to the same brokers.
func (t *Transactor) Client() *kgo.Client { return t.client }

// Topic returns a topic to write to, and creates it if it is missing.
func (t *Transactor) Topic(ctx context.Context, spec TopicSpec) (*Topic, error) {
	return t.topics.ensure(ctx, spec)
}

// Existing returns a topic that someone else has made, and keeps batches within its limit. Without the right to read that, it assumes Kafka's default.
func (t *Transactor) Existing(ctx context.Context, name string) (*Topic, error) {
	layout, err := LayoutOf(ctx, t.client, name)
	if err != nil {
		return nil, err
	}
	settings, err := SettingsOf(ctx, t.client, name)
	if err != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) {
		return nil, err
	}
	return t.topics.note(name, layout, settings), nil
}

func (t *Transactor) batchLimit(topic string) int32 {
	t.topics.mu.Lock()
	defer t.topics.mu.Unlock()
	if known := t.topics.known[topic]; known != nil {
		// franz-go counts the length that precedes a batch, for which Room's margin allows.
		return int32(known.maxBatch + batchHeader + 4)
	}
	return 1_000_000
}

// Commit writes records, each to the partition that it names, in one transaction. After an error that may or
// may not have happened, the records may still be read, and the Transactor is of no more use.
func (t *Transactor) Commit(ctx context.Context, records []kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	defer context.AfterFunc(ctx, t.client.Close)() // Beginning takes no context.
	if err := t.begin(); err != nil {
		return err
	}
	t.begun = false
	var promised sync.WaitGroup
	var once sync.Once
	var failure error
	promise := func(r *kgo.Record, err error) {
		if err != nil {
			once.Do(func() { failure = fmt.Errorf("topic %s: %w", r.Topic, err) })
		}
		promised.Done()
	}
	promised.Add(len(records))
	now := time.Now()
	for i := range records {
		records[i].Timestamp = now
		t.client.Produce(context.Background(), &records[i], promise)
	}
	err := t.client.Flush(ctx)
	if err == nil {
		promised.Wait() // Flush does not wait for a record that was refused at once.
		err = failure
	}
	if err == nil {
		err = t.client.EndTransaction(ctx, kgo.TryCommit)
	}
	return t.explain(err)
}

func (t *Transactor) begin() error {
	if t.begun {
		return nil
	}
	t.begun = true
	return t.explain(t.client.BeginTransaction())
}

func (t *Transactor) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.ProducerFenced), errors.Is(err, kerr.InvalidProducerEpoch):
		return fmt.Errorf("%w, or the transaction timed out: %w", ErrFenced, err)
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return fmt.Errorf("%w; grant Tailrace's Kafka user Write and Describe on the transactional id %s", err, t.id)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("%w; grant Tailrace's Kafka user Write on it", err)
	default:
		return fmt.Errorf("write to Kafka in a transaction: %w", err)
	}
}
