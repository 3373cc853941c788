package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace/tailrace/internal/retry"
)

// ErrStaleMember means that a group has moved on since its member last heard. Nothing was written, and the Transactor can still be used.
var ErrStaleMember = errors.New("the consumer group has moved on")

// AddOffsets puts a group's offsets in the transaction that the next Commit ends, which must have a record.
// The request needs its group, member and topics. Offsets go first, so that a stale member writes nothing.
func (t *Transactor) AddOffsets(ctx context.Context, offsets *kmsg.TxnOffsetCommitRequest) error {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	defer context.AfterFunc(ctx, t.client.Close)()
	if err := t.begin(); err != nil {
		return err
	}
	id, epoch, err := t.client.ProducerID(ctx)
	if err != nil {
		return t.explain(err)
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.ProducerID, add.ProducerEpoch, add.Group = t.id, id, epoch, offsets.Group
	offsets.TransactionalID, offsets.ProducerID, offsets.ProducerEpoch = t.id, id, epoch
	err = patiently(ctx, func() error {
		resp, err := add.RequestWith(ctx, t.client)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
	if err == nil {
		err = patiently(ctx, func() error { return t.commitOffsets(ctx, offsets) })
	}
	if errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.RebalanceInProgress) {
		return fmt.Errorf("%w: %w", ErrStaleMember, err)
	}
	return t.explain(err)
}

func (t *Transactor) commitOffsets(ctx context.Context, offsets *kmsg.TxnOffsetCommitRequest) error {
	resp, err := offsets.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				return kerr.ErrorForCode(p.ErrorCode)
			}
		}
	}
	return nil
}

// patiently waits out the end of the last transaction, and a coordinator that is moving.
func patiently(ctx context.Context, request func() error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := request()
		if !errors.Is(err, kerr.ConcurrentTransactions) && !kerr.IsRetriable(err) || retry.Sleep(ctx, pause) != nil {
			return err
		}
	}
}
