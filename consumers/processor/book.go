package processor

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/ledger"
)

// transactionTimeout is how long a worker that dies in a commit holds readers back, beside the 10 seconds that Kafka may take to notice.
const transactionTimeout = 10 * time.Second

// A book is a worker's state for one Lease. It is the session's Handler and its Ledger.
type book struct {
	*worker
	lease     consumers.Lease
	task      control.Task
	input     [16]byte // the id of the table's topic
	writer    *kafka.Transactor
	changelog changelog
	db        *pebble.DB
	damaged   atomic.Bool // the disk has returned something other than what was written
	packer    packer
	outputs   map[string]int32 // the partitions of each topic emitted to
	measured  time.Time
	looked    time.Time // where the topic ends, last
	reading   progress  // of the partition that was last handled

	mu         sync.Mutex // only for the map, which Restore adds to
	partitions map[int32]*partition
}

// A partition is a State with its checkpoint.
type partition struct {
	*State
	position position
	reading  progress
	drained  int64 // when it was last seen to have no backlog, in microseconds
}

// An opener is given to RunSink, which looks for this method, and then needs no Handler but the book.
type opener struct {
	consumers.Handler
	worker *worker
}

func (o opener) OpenLedger(ctx context.Context, lease consumers.Lease) (consumers.Handler, ledger.Ledger, error) {
	b, err := o.worker.open(ctx, lease)
	if err != nil {
		return nil, nil, err
	}
	return b, b, nil
}

func (w *worker) open(ctx context.Context, lease consumers.Lease) (_ *book, err error) {
	if w.Prepare != nil {
		if err := w.Prepare(ctx, lease); err != nil {
			return nil, err
		}
	}
	w.metrics.restored.WithLabelValues(lease.Table) // A rate needs the zero before the first restore.
	b := &book{worker: w, lease: lease, task: control.Task{Job: w.Job, Table: lease.Table}, partitions: map[int32]*partition{}, outputs: map[string]int32{}}
	b.packer = packer{topic: regroupTopic(w.Job), generation: lease.Generation, placer: kafka.NewPartitioner(), open: make([]pack, w.RegroupPartitions)}
	if b.writer, err = kafka.OpenTransactor(ctx, w.Kafka, b.group()+"."+w.id, transactionTimeout); err != nil {
		return nil, err
	}
	if err = b.openTopics(ctx); err == nil {
		b.db, err = w.disk.open(lease.Table, fmt.Sprintf("%d-%x", lease.Generation, b.changelog.id), w.sharers(lease.Table))
	}
	if err != nil {
		b.writer.Close()
		return nil, err
	}
	return b, nil
}

func (b *book) group() string { return b.task.Group(b.lease.Generation) }

// sharers guesses how many tables have as much state as one.
func (w *worker) sharers(table string) int {
	const many = 32
	switch {
	case table == Regrouped:
		return 1
	case w.Merge != nil || w.Discover != nil:
		return max(many, len(w.Tables))
	default:
		return len(w.Tables)
	}
}

// openTopics gives the job's own topics as many replicas as the table's has.
func (b *book) openTopics(ctx context.Context) error {
	client := b.writer.Client()
	input, err := kafka.LayoutOf(ctx, client, b.lease.Topic)
	if b.input = input.ID; err == nil && b.Merge != nil {
		err = b.ensureRegroupTopic(ctx, client, input.Replicas)
	}
	if err == nil {
		err = b.checkNotLost(ctx)
	}
	if err == nil {
		b.changelog, err = openChangelog(ctx, client, b.task.Changelog(b.lease.Generation), b.lease.Partitions, input.Replicas)
	}
	if err == nil && b.lease.Generation > 0 {
		if err := deleteEarlier(ctx, client, b.task.Changelogs(), b.lease.Generation); err != nil {
			b.Log.Warn("cannot delete the changelog from before a rewind", "job", b.Job, "table", b.lease.Table, "error", err)
		}
	}
	return err
}

// checkNotLost keeps a deleted changelog from being made again empty, which its readers would believe.
func (b *book) checkNotLost(ctx context.Context) error {
	client, topic := b.writer.Client(), b.task.Changelog(b.lease.Generation)
	committed, err := control.Committed(ctx, client, b.group(), b.lease.Topic)
	if err != nil || len(committed) == 0 {
		return err
	}
	if _, err = kafka.LayoutOf(ctx, client, topic); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("the changelog %s has been deleted; to start again from what Kafka has: tailrace rewind %s --to earliest", topic, b.Job)
	}
	return err
}

func (b *book) Close() {
	b.writer.Close()
	err := errors.Join(b.db.Flush(), b.db.Close())
	if b.damaged.Load() {
		err = os.RemoveAll(b.disk.tableDir(b.lease.Table))
	}
	if err != nil {
		b.Log.Warn("cannot close the local copy of the state", "job", b.Job, "table", b.lease.Table, "error", err)
	}
}

// watch notices damage to the disk. The next commit then ends the Lease, and the copy is made again.
func (b *book) watch(err error) error {
	if pebble.IsCorruptionError(err) {
		b.damaged.Store(true)
	}
	return err
}

func (b *book) Restore(ctx context.Context, id int32) (*ledger.Checkpoint, error) {
	p := &partition{State: newState(b.worker, b.db, b.lease.Table, id)}
	if err := b.catchUp(ctx, p.State); err != nil {
		return nil, b.watch(err)
	}
	checkpoint, err := p.loadCheckpoint()
	if err := p.finish(err); err != nil {
		return nil, b.watch(err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.partitions[id] = p
	return checkpoint, nil
}

func (b *book) Drop(ids []int32) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range ids {
		delete(b.partitions, id)
	}
}

func (b *book) partition(id int32) *partition {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.partitions[id]
}

func (b *book) Uncommitted() (size int) {
	if b.damaged.Load() {
		return 1
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.partitions {
		size += p.size
	}
	return size
}

func (b *book) Handle(ctx context.Context, batch consumers.Batch) (err error) {
	for run := range runs(batch.Messages) {
		if err := b.partition(run[0].Partition).tick(ctx); err != nil {
			return b.watch(err)
		}
	}
	saved := map[*State]uncommitted{}
	for run := range runs(batch.Messages) {
		s := b.partition(run[0].Partition).State
		if _, ok := saved[s]; !ok {
			saved[s] = s.savepoint()
		}
		if run[0].Retried {
			s.set(numbered(keyAside, run[0].Offset), nil)
		}
		if b.lease.Table == Regrouped {
			err = b.Merge(ctx, s, unpack(run, b.lease.Generation))
		} else {
			err = b.Process(ctx, s, run)
		}
		if err = s.finish(err); err != nil {
			for s, before := range saved {
				s.uncommitted = before
			}
			return b.watch(err)
		}
	}
	for run := range runs(batch.Messages) {
		p := b.partition(run[0].Partition)
		p.reading.note(run)
		b.reading = p.reading
	}
	return nil
}

// runs cuts messages where their partition changes.
func runs(messages []consumers.Message) iter.Seq[[]consumers.Message] {
	return func(yield func([]consumers.Message) bool) {
		from := 0
		for to := 1; to <= len(messages); to++ {
			if to < len(messages) && messages[to].Partition == messages[from].Partition {
				continue
			}
			if !yield(messages[from:to:to]) {
				return
			}
			from = to
		}
	}
}

func (b *book) SetAside(id int32, offset int64) {
	b.partition(id).set(numbered(keyAside, offset), []byte{})
}

func (b *book) IsAside(id int32, offset int64) (bool, error) {
	p := b.partition(id)
	value, err := p.get(numbered(keyAside, offset))
	return value != nil, b.watch(p.finish(err))
}

func (b *book) CheckFeeds(feeds []string) error {
	if b.Config.CheckFeeds == nil {
		return fmt.Errorf("the peers %q all feed the topic, so a change may be in it twice; keep one and rewind the job, or allow them with CheckFeeds", feeds)
	}
	return b.Config.CheckFeeds(b.lease.Table, feeds)
}
