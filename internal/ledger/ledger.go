// Package ledger is what a job's reading, in package consumers, asks of its state, in package processor.
package ledger

import (
	"context"
	"errors"
)

// A Ledger keeps a Handler's state for each partition, and commits it together with the job's
// offsets in a Kafka transaction, so that each change takes effect exactly once.
//
// The Handler takes a whole batch or none of it, and only Commit makes that last. Restore may be
// called during any other call; the others come one at a time.
type Ledger interface {
	// Restore takes up a partition as it was last committed. It may take long, and may be cut short and
	// called again. It returns nil if nothing was ever committed.
	Restore(ctx context.Context, partition int32) (*Checkpoint, error)
	// Drop lets go of partitions, and of what was not committed in them.
	Drop(partitions []int32)
	// Advance is called about ten times a second, for work that no message brings.
	Advance(ctx context.Context, partitions []int32) error
	// SetAside notes in a partition's state that a record became a dead letter. Handling it takes the note away.
	SetAside(partition int32, offset int64)
	// IsAside reports whether that note is there.
	IsAside(partition int32, offset int64) (bool, error)
	// Uncommitted returns about how many bytes are waiting for Commit.
	Uncommitted() int
	// Commit makes it all last. With ErrRebalancing nothing has changed; after any other error the Ledger is closed.
	Commit(ctx context.Context, commit Commit) error
	// CheckFeeds is asked when the table turns out to be fed by several peers. An error stops it.
	CheckFeeds(feeds []string) error
	Close()
}

// ErrRebalancing says that the group refused a commit, since its members have changed.
var ErrRebalancing = errors.New("the job's workers are changing")

// A Checkpoint is how far a partition has been applied.
type Checkpoint struct {
	// Next is the offset after the last message applied.
	Next int64
	// Marks is what the job needs to drop repeats. In a Commit it is nil while the last one still serves.
	Marks []byte
	// Metadata goes with the offset that is committed to the group. Restore need not return it.
	Metadata string
}

// A Commit has this worker's place in the group, by which Kafka refuses a stale owner, and each partition that it owns.
type Commit struct {
	Member      string
	Generation  int32
	InstanceID  string
	Checkpoints map[int32]Checkpoint
}
