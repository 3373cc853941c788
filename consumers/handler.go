package consumers

import (
	"context"
	"errors"
)

// A Handler applies a table's changes and notices to an outside store.
//
// Its writes must be idempotent: after a crash, or a failed call, it is given changes again.
// A Sink calls it from one goroutine for each table, with each partition's messages in order.
type Handler interface {
	// Handle returns nil once the batch has taken effect. After any other result it is
	// called again, with backoff, for as long as it takes. See also [Reject].
	Handle(ctx context.Context, batch Batch) error
}

// HandlerFunc makes a function a Handler.
type HandlerFunc func(ctx context.Context, batch Batch) error

// Handle calls f.
func (f HandlerFunc) Handle(ctx context.Context, batch Batch) error { return f(ctx, batch) }

// A Batch is one or more messages of one table.
type Batch struct {
	Table string
	// Generation changes when the job is rewound.
	Generation int64
	// Partitions is how many the table's topic has.
	Partitions int32
	Messages   []Message
}

// A Lease is one generation of a table, which a worker is taking up.
type Lease struct {
	Table string
	// Generation changes when the job is rewound.
	Generation int64
	Topic      string
	// TopicID is Kafka's own. It tells this topic from an earlier one of its name, also on another cluster, where generations and offsets begin again.
	TopicID    []byte
	Partitions int32
}

// A Position is how far a partition has been applied.
type Position struct {
	// Next is the offset after the last message applied.
	Next int64
	// Reread is where to begin reading in order to go on from Next. It is lower while a change's parts have only begun to arrive.
	Reread int64
}

// A Holder is a Handler that may keep batches across calls, to write many at once.
// Offsets are committed only after Flush.
type Holder interface {
	Handler
	// Flush returns nil once all that Handle has accepted for the table has taken effect. If it fails,
	// it must keep what it holds for the next call.
	Flush(ctx context.Context, table string) error
	// Drop forgets what is held of partitions that are about to be read again from their last commit, here or elsewhere.
	Drop(table string, partitions []int32)
}

// A Tracker is a Holder that is told, before each Flush, how far the partitions that have moved are applied. That
// is beyond their last messages if records that gave none came after: repeats, markers, or other jobs' snapshots.
type Tracker interface {
	Holder
	Track(table string, partition int32, applied Position)
}

// A Preparer is a Handler that has something to do for a table before any of it is read, such as making its place in the store.
type Preparer interface {
	Handler
	// Prepare is called whenever a worker takes up a table, and again until it returns nil.
	Prepare(ctx context.Context, lease Lease) error
}

// A Resumer is a Handler that keeps positions in its own store. If it writes each message's
// Position in one transaction with its effect, no change takes effect twice. It must not store
// that of a message that is Retried.
type Resumer interface {
	Handler
	// Positions returns what was stored under a lease's Table, Generation and TopicID. A partition that it leaves out begins where the generation does.
	Positions(ctx context.Context, lease Lease) (map[int32]Position, error)
}

// ErrMoved is how a Resumer says that its store is no longer where this worker left it, as when another has
// taken a partition over. The Sink drops what is held, and asks for the positions again.
var ErrMoved = errors.New("the store's position has moved, so it is read again")

// Reject marks a Handler's error as the fault of a message in the batch, which no retry will mend.
// The Sink finds that message by halving the batch. It then goes to the dead-letter topic
// if the job has one, and otherwise its table stops there. Nil stays nil.
func Reject(err error) error {
	if err == nil {
		return nil
	}
	return rejection{err}
}

type rejection struct{ error }

func (r rejection) Unwrap() error { return r.error }

// Rejected reports whether an error has been through [Reject].
func Rejected(err error) bool { return errors.As(err, new(rejection)) }
