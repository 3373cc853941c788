package processor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace/tailrace/internal/ledger"
	"github.com/tailrace/tailrace/proto/record"
)

// A position is the value of keyPosition.
type position struct{ next, pieces int64 }

func (p position) marshal() []byte {
	return binary.AppendUvarint(binary.AppendUvarint([]byte{stateFormat}, uint64(p.next)), uint64(p.pieces))
}

func parsePosition(value []byte) (position, error) {
	if len(value) > 0 && value[0] != stateFormat {
		return position{}, fmt.Errorf("state of format %d: %w", value[0], record.ErrUnknown)
	}
	if len(value) > 0 {
		if next, n := binary.Uvarint(value[1:]); n > 0 {
			if pieces, n := binary.Uvarint(value[1+n:]); n > 0 {
				return position{int64(next), int64(pieces)}, nil
			}
		}
	}
	return position{}, errors.New("the changelog's position is damaged; let only the job write to it, and rewind the job")
}

// loadCheckpoint returns nil if there is none.
func (p *partition) loadCheckpoint() (*ledger.Checkpoint, error) {
	value, err := p.get(keyPosition)
	if value == nil || err != nil {
		return nil, err
	}
	if p.position, err = parsePosition(value); err != nil {
		return nil, err
	}
	checkpoint := &ledger.Checkpoint{Next: p.position.next}
	for i := range p.position.pieces {
		piece, err := p.get(numbered(keyMarks, i))
		if err != nil {
			return nil, err
		}
		checkpoint.Marks = append(checkpoint.Marks, piece...)
	}
	return checkpoint, nil
}

func (p *partition) storeCheckpoint(c ledger.Checkpoint) {
	if c.Marks != nil {
		var pieces int64
		for piece := range slices.Chunk(c.Marks, MaxEntryBytes) {
			p.set(numbered(keyMarks, pieces), piece)
			pieces++
		}
		for i := pieces; i < p.position.pieces; i++ {
			p.set(numbered(keyMarks, i), nil)
		}
		p.position.pieces = pieces
	}
	p.position.next = c.Next
	p.set(keyPosition, p.position.marshal())
}
