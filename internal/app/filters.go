package app

import (
	"errors"
	"fmt"
	"io"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/expr"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A noticeFilter passes one of the copies that a notice has, one on each partition.
type noticeFilter struct{ seen map[string]bool }

func (f *noticeFilter) first(m consumers.Message) bool {
	const most = 100_000
	if f.seen == nil || len(f.seen) == most {
		f.seen = map[string]bool{}
	}
	id := record.ID(m.Record)
	defer func() { f.seen[id] = true }()
	return !f.seen[id]
}

// A whereFilter passes notices, and the changes that match --where.
type whereFilter struct {
	predicate *expr.Predicate // nil passes everything
	table     string
	types     record.Types
	notes     io.Writer
	noted     bool
}

func (f *whereFilter) passes(m consumers.Message) (bool, error) {
	if f.predicate == nil || m.Form == pb.Form_FORM_NOTICE {
		return true, nil
	}
	matches, err := f.predicate.Match(m.Record, f.types)
	if err != nil && !expr.NoAnswer(err) {
		return false, fmt.Errorf("--where: table %s, partition %d, offset %d, row %s: %w", f.table, m.Partition, m.Offset, record.Escape(m.Row), err)
	}
	// A mistyped column looks like any absent one, so name the first.
	if !f.noted && errors.Is(err, expr.ErrAbsent) {
		f.noted = true
		fmt.Fprintf(f.notes, "# --where: in some changes, %v; those do not match\n", err)
	}
	return matches, nil
}
