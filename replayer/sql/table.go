package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tailrace/tailrace/internal/check"
	"github.com/tailrace/tailrace/internal/stores"
	"github.com/tailrace/tailrace/replayer/flat"
)

// A table is one copy. It is a flat.Copy.
type table struct {
	*store
	source *flat.Decoder
	name   flat.Name

	// Only Load, Alter and Clear use these. After any error they are read again.
	state *state
	have  *definition // at the state's revision; nil if there is no table yet
	// staleSince is when it was found to need the snapshot that the next change of its columns brings.
	staleSince time.Time
	begun      bool // it has been reconciled once
}

func (t *table) Alter(ctx context.Context, c *flat.Change) error {
	if t.state != nil && !t.state.isNews(c.Schema, c.Since) {
		return nil
	}
	return t.reconcile(ctx, c)
}

// reconcile makes the table fit its state, and a change if that is not nil. So it also notices what a person has done to it.
func (t *table) reconcile(ctx context.Context, c *flat.Change) error {
	if err := t.openBooks(ctx); err != nil {
		return err
	}
	t.state = nil
	var next *state
	var refused error
	err := t.transact(ctx, t.name, true, func(db session) (err error) {
		next, err = t.alter(ctx, db, c)
		if isRefusal(err) { // The state may have noted it, which must be committed.
			refused = fmt.Errorf("store %s: %w", t.store.name, err)
			return nil
		} else if err == nil {
			t.have, err = db.describe(ctx, t.name)
		}
		return err
	})
	if err = cmp.Or(err, refused); err == nil {
		t.state, t.staleSince, t.begun = next, time.Time{}, true
	}
	return err
}

// A refusal says that the table's columns cannot be made to fit.
type refusal struct{ error }

func isRefusal(err error) bool {
	_, is := errors.AsType[refusal](err)
	return is
}

func (t *table) alter(ctx context.Context, db session, c *flat.Change) (*state, error) {
	before, err := t.readState(ctx, db, nil)
	if err != nil {
		return nil, err
	}
	have, err := db.describe(ctx, t.name)
	if err != nil {
		return nil, err
	}
	if before.Job == "" && (!t.source.Restoring || !t.begun) { // What an earlier restore wrote has no bearing, and none of it is dropped.
		before = &state{Format: stateFormat, Revision: before.Revision}
	}
	if c != nil && before.Refused != nil && c.Since > before.Refused.Since { // A reload has passed it. If it still applies, it is refused again.
		before.Refused, before.Revision = nil, before.Revision+1
		if err := t.saveState(ctx, db, before); err != nil {
			return nil, err
		}
	}
	if c == nil || !before.isNews(c.Schema, c.Since) || before.Refused != nil && before.Refused.Since > c.Since && before.latest(c.Shard) != nil {
		c = before.Refused
	}
	after := new(*before)
	if c != nil {
		after = before.with(change{Change: *c})
	}
	if len(after.current()) == 0 {
		return before, nil
	}
	after.Revision, after.Job, after.Table = before.Revision+1, t.owner(), t.source.Table.Name
	p, err := t.plan(db, have, before, after, c)
	if err != nil && c != nil && c != before.Refused && before.Job != "" {
		before.Refused, before.Revision = c, after.Revision
		return nil, cmp.Or(t.saveState(ctx, db, before), error(refusal{err}))
	}
	if err != nil {
		return nil, refusal{err}
	}
	if c == nil && p.create == "" && !p.alters() {
		return before, nil
	}
	if c != nil {
		after.Changes[len(after.Changes)-1].Break = p.broken && t.mode != history && before.latest(c.Shard) != nil
	}
	// The request comes first, so that no crash loses it. Its rows wait for this lock.
	if p.stale != "" && (c == nil || !c.Scanning) {
		if t.staleSince.IsZero() {
			t.staleSince = time.Now()
		}
		if err := t.source.Refresh(ctx, t.staleSince, p.stale); err != nil {
			return nil, err
		}
	}
	return after, t.apply(ctx, db, p, before, after)
}

func (t *table) apply(ctx context.Context, db session, p *plan, before, after *state) (err error) {
	var statements []string
	switch {
	case p.create != "":
		statements = []string{p.create}
	case p.alters():
		pending := *before
		pending.Pending = after
		statements, err = db.alter(qualified(db, t.name), p), t.saveState(ctx, db, &pending)
	}
	for _, statement := range statements {
		if err == nil {
			t.source.Log.Info("changing the copy", "job", t.source.Job.Name, "table", t.source.Table.Name, "statement", statement)
			err = execAll(ctx, db, statement)
		}
	}
	if err != nil {
		return err
	}
	return t.saveState(ctx, db, after)
}

// write runs a transaction on a table whose columns fit the source's.
func (t *table) write(ctx context.Context, use func(session) error) error {
	if err := t.know(ctx); err != nil {
		return err
	}
	return t.hold(ctx, func(db session) error {
		if t.state.Refused != nil {
			return refusal{errors.New("another partition has come to a change of columns that the copy cannot follow")}
		}
		return use(db)
	})
}

// writeOwn is write for work on Tailrace's own columns. It goes on though the others do not fit,
// since a reload can meet a truncation or another snapshot's end before its own snapshot.
func (t *table) writeOwn(ctx context.Context, use func(session) error) error {
	unfit := t.know(ctx)
	if unfit != nil && !isRefusal(unfit) {
		return unfit
	}
	err := t.hold(ctx, use)
	if err == nil && (unfit != nil || t.state.Refused != nil) {
		t.state = nil // So the next call judges the columns again.
	}
	return err
}

// know reconciles the table, if its state is not known.
func (t *table) know(ctx context.Context) error {
	if t.state != nil {
		return nil
	}
	return t.reconcile(ctx, nil)
}

// hold runs a transaction in which the table's columns stay as t.state and t.have say.
func (t *table) hold(ctx context.Context, use func(session) error) error {
	err := t.transact(ctx, t.name, false, func(db session) error {
		s, err := t.readState(ctx, db, t.state)
		if err == nil && (t.state == nil || s.Revision != t.state.Revision) {
			t.state = s
			t.have, err = db.describe(ctx, t.name)
		}
		if err != nil {
			return err
		}
		return use(db)
	})
	if err != nil {
		t.state = nil
	}
	return err
}

func (t *table) Clear(ctx context.Context, c *flat.Clear) error {
	tooMany := false
	err := t.writeOwn(ctx, func(db session) error {
		if t.have == nil || len(t.state.Changes) == 0 {
			return nil
		}
		rows := fmt.Sprintf(" WHERE COALESCE(%s, 0) = %d AND COALESCE(%s, 0) < %d%s", db.quote(partitionColumn), c.Partition, db.quote(versionColumn), c.Below, t.living(db))
		if c.Shard != "" {
			rows += " AND " + db.quote(flat.ShardColumn) + " = " + text(db, c.Shard)
		}
		name := qualified(db, t.name)
		if c.Most >= 0 {
			var count int64
			err := db.Query(ctx, fmt.Sprintf("SELECT count(*) FROM (SELECT 1 FROM %s%s LIMIT %d) AS stale", name, rows, c.Most+1), func(row [][]byte) (err error) {
				count, err = strconv.ParseInt(string(row[0]), 10, 64)
				return err
			})
			if tooMany = count > c.Most; err != nil || tooMany || count == 0 {
				return err
			}
		}
		if t.mode == softDelete {
			return execAll(ctx, db, fmt.Sprintf("UPDATE %s SET %s = '%s'%s", name, db.quote(deletedColumn), flat.Time(c.Micros), rows))
		}
		return execAll(ctx, db, "DELETE FROM "+name+rows)
	})
	if err == nil && tooMany {
		return flat.ErrTooMany
	}
	if err == nil && c.Kind == "drop" && c.Shard != "" {
		return t.forgetShard(ctx, c)
	}
	return err
}

// forgetShard keeps the columns of one that was dropped from binding the others.
func (t *table) forgetShard(ctx context.Context, c *flat.Clear) error {
	t.state = nil
	return t.transact(ctx, t.name, true, func(db session) error {
		s, err := t.readState(ctx, db, nil)
		if err != nil {
			return err
		}
		last := s.latest(c.Shard)
		if last == nil || last.Gone || last.Since > c.Below {
			return nil
		}
		last.Gone, s.Revision = true, s.Revision+1
		return t.saveState(ctx, db, s)
	})
}

// living continues a condition, so that it leaves out the rows that are marked as deleted.
func (t *table) living(db session) string {
	if t.mode == softDelete {
		return " AND " + db.quote(deletedColumn) + " IS NULL"
	}
	return ""
}

func (t *table) Exists(ctx context.Context) (exists bool, _ error) {
	err := t.with(ctx, func(db session) error {
		d, err := db.describe(ctx, t.name)
		exists = d != nil
		return err
	})
	return exists, err
}

// Check judges a table by the source's schemas only until the job has one of its own, since it follows their changes itself.
func (t *table) Check(ctx context.Context, current []*flat.Schema, report *check.Report) {
	ctx, cancel := context.WithTimeout(ctx, stores.AnswerTimeout)
	defer cancel()
	var have *definition
	err := t.with(ctx, func(db session) error {
		s := new(state)
		open, err := t.hasBooks(ctx, db)
		if open {
			s, err = t.readState(ctx, db, nil)
		}
		if err == nil {
			have, err = db.describe(ctx, t.name)
		}
		if err != nil {
			return err
		}
		after := s
		for _, schema := range current {
			if !slices.ContainsFunc(s.Changes, func(c change) bool { return c.Shard == schema.Shard }) {
				after = after.with(change{Change: flat.Change{Schema: schema}})
			}
		}
		if s.Refused != nil {
			_, err = t.plan(db, have, s, s.with(change{Change: *s.Refused}), s.Refused)
		} else if len(after.current()) > 0 {
			_, err = t.plan(db, have, s, after, nil)
		}
		return err
	})
	switch {
	case report.Failed(err):
	case have == nil:
		report.Add(check.OK, fmt.Sprintf("%s will be created in store %s", t.name, t.store.name))
	default:
		report.Add(check.OK, fmt.Sprintf("it is copied to %s in store %s", t.name, t.store.name))
	}
}

var errAhead = errors.New("the source's columns have changed, and the job has yet to follow; try again once it has")
