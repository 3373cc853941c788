package sql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/replayer/flat"
)

// A group is the rows of one schema, or with none those that stand for a Clear.
type group struct {
	schema *flat.Schema
	rows   []*flat.Row
}

func groupsOf(rows []*flat.Row) (groups []*group) {
	bySchema := map[*flat.Schema]*group{}
	for _, row := range rows {
		g := bySchema[row.Schema]
		if g == nil {
			g = &group{schema: row.Schema}
			bySchema[row.Schema], groups = g, append(groups, g)
		}
		g.rows = append(g.rows, row)
	}
	return groups
}

func (t *table) Load(ctx context.Context, rows []*flat.Row, moves []flat.Move) error {
	groups := groupsOf(rows)
	for _, g := range groups {
		if first := g.rows[0]; g.schema != nil && !first.Repair {
			if err := t.Alter(ctx, &flat.Change{Schema: g.schema, Since: first.Version, Time: time.Now()}); err != nil {
				return err
			}
		}
	}
	work := func(db session) error {
		for _, g := range groups {
			if err := t.load(ctx, db, g); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
		for _, m := range moves {
			if err := t.move(ctx, db, m); err != nil {
				return err
			}
		}
		return nil
	}
	if slices.ContainsFunc(groups, func(g *group) bool { return g.schema != nil }) {
		return t.write(ctx, work)
	} else if len(rows) > 0 {
		return t.writeOwn(ctx, work)
	}
	// Whatever is wrong with the table, a reload must get as far as its snapshot.
	if t.state == nil {
		if err := t.openBooks(ctx); err != nil {
			return err
		}
	}
	err := t.transact(ctx, t.name, false, work)
	if err != nil {
		t.state = nil
	}
	return err
}

func (t *table) load(ctx context.Context, db session, g *group) error {
	name := qualified(db, t.name)
	if g.schema == nil {
		return t.noteClears(ctx, db, name, g.rows)
	}
	if g.rows[0].Repair && !slices.ContainsFunc(t.state.current(), g.schema.Equal) {
		return errAhead
	}
	if t.have == nil || t.state.latest(g.schema.Shard) == nil {
		return errors.New("it was dropped just now")
	}
	gone := t.state.latest(g.schema.Shard).Gone // This partition has yet to come to that.
	if gone && t.mode == mirror {
		return nil
	}
	fields, key, broken := t.fieldsOf(db, g.schema)
	if broken != nil && t.source.Restoring {
		return errors.New("its columns have changed during the restore")
	} else if broken != nil {
		return t.source.Refresh(ctx, broken.Time, "some rows are from before its columns were replaced")
	}
	if gone {
		fields = slices.DeleteFunc(fields, func(f field) bool { return f.sqlType == "" && f.column.Source != "" })
	}
	if t.mode == history {
		rows, err := withoutRepeats(ctx, db, name, g.rows)
		if err != nil || len(rows) == 0 {
			return err
		}
		return db.insert(ctx, name, fields, rows)
	}
	var replaced, written []*flat.Row
	for _, row := range g.rows {
		switch {
		case row.Op == pb.Op_OP_DELETE && t.mode == mirror:
			replaced = append(replaced, row)
		case !row.Partial():
			replaced, written = append(replaced, row), append(written, row)
		default:
			found, err := patch(ctx, db, name, fields, key, row)
			if err != nil {
				return err
			}
			if !found && row.Op != pb.Op_OP_DELETE {
				written = append(written, row)
			}
		}
	}
	if len(replaced) > 0 {
		if err := db.remove(ctx, name, key, replaced); err != nil {
			return err
		}
	}
	if len(written) == 0 {
		return nil
	}
	return db.insert(ctx, name, fields, written)
}

// withoutRepeats leaves out the retried dead letters that a history has already. No offset says so of them.
func withoutRepeats(ctx context.Context, db session, table string, rows []*flat.Row) ([]*flat.Row, error) {
	var versions []string
	for _, row := range rows {
		if row.Retried {
			versions = append(versions, strconv.FormatUint(row.Version, 10))
		}
	}
	if versions == nil {
		return rows, nil
	}
	has := map[string]bool{}
	query := fmt.Sprintf("SELECT %s, %s FROM %s WHERE %[2]s IN (%[4]s)", db.quote(partitionColumn), db.quote(versionColumn), table, strings.Join(versions, ", "))
	err := db.Query(ctx, query, func(row [][]byte) error {
		has[string(row[0])+" "+string(row[1])] = true
		return nil
	})
	return slices.DeleteFunc(slices.Clone(rows), func(row *flat.Row) (repeat bool) {
		if id := fmt.Sprint(row.Partition, row.Version); row.Retried {
			repeat, has[id] = has[id], true
		}
		return repeat
	}), err
}

// patch sets the values that a row has. It leaves the key alone, which Greenplum may refuse to update.
func patch(ctx context.Context, db session, table string, fields, key []field, row *flat.Row) (found bool, err error) {
	var changes []string
	for _, f := range fields {
		if f.value(row).State != flat.Absent && !slices.ContainsFunc(key, func(k field) bool { return k.name == f.name }) {
			changes = append(changes, f.name+" = "+string(appendValue(db, nil, f, row)))
		}
	}
	where := " WHERE " + amongKeys(db, key, []*flat.Row{row})
	changed, err := db.exec(ctx, "UPDATE "+table+" SET "+strings.Join(changes, ", ")+where)
	if err != nil || changed > 0 {
		return true, err
	}
	// MySQL does not count a row that stays as it is.
	err = db.Query(ctx, "SELECT 1 FROM "+table+where, func([][]byte) error {
		found = true
		return nil
	})
	return found, err
}

func (t *table) noteClears(ctx context.Context, db session, name string, rows []*flat.Row) error {
	if t.have == nil {
		return nil
	}
	fields := t.ownFields(db)
	if _, sharded := t.have.columns[flat.ShardColumn]; sharded {
		fields = append(fields, field{name: db.quote(flat.ShardColumn), column: &flat.Column{Type: pb.ValueType_VALUE_TYPE_STRING}, value: func(r *flat.Row) flat.Value {
			return setIf(r.Cleared.Shard != "", []byte(r.Cleared.Shard))
		}})
	}
	return db.insert(ctx, name, fields, rows)
}

// fieldsOf carries a schema's columns through the changes since, which other partitions have brought already.
// It returns the change that they cannot be carried through, if there is one.
func (t *table) fieldsOf(db session, s *flat.Schema) (fields, key []field, broken *change) {
	for i := range s.Columns {
		fields = append(fields, field{column: &s.Columns[i], value: func(r *flat.Row) flat.Value { return r.Values[i] }})
	}
	own, reached := slices.Clone(fields), s
	for i := range t.state.Changes {
		c := &t.state.Changes[i]
		if c.Shard != s.Shard || c.Number < s.Number || c.Equal(s) {
			continue
		}
		if t.mode != history && (c.Break || !c.Follows(reached) && !slices.Equal(c.Columns, reached.Columns)) {
			return nil, nil, c
		}
		next := make([]field, len(c.Columns))
		for n := range c.Columns {
			fill := flat.Value{State: flat.Null}
			if given, ok := c.Defaults[c.Columns[n].Name]; ok && t.mode != history {
				fill = given
			}
			next[n] = field{column: &c.Columns[n], value: func(*flat.Row) flat.Value { return fill }}
			if origin := c.Origin(c.Columns[n].Name, reached); origin >= 0 {
				next[n] = fields[origin]
			}
		}
		fields, reached = next, c.Schema
	}
	named := func(f field, name string) field {
		f.name, f.sqlType = db.quote(name), t.have.columns[db.fold(name)].sqlType
		return f
	}
	for _, i := range reached.Key {
		key = append(key, named(fields[i], reached.Columns[i].Name))
	}
	var written []field
	for i, f := range fields {
		if name := reached.Columns[i].Name; !t.have.columns[db.fold(name)].generated {
			written = append(written, named(f, name))
		}
	}
	for _, f := range own { // A history has kept the columns that were dropped since.
		taken := func(other field) bool { return other.column == f.column || other.name == db.quote(f.column.Name) }
		if _, kept := t.have.columns[db.fold(f.column.Name)]; kept && t.mode == history && !slices.ContainsFunc(written, taken) {
			written = append(written, named(f, f.column.Name))
		}
	}
	return append(written, t.ownFields(db)...), key, nil
}

func setIf(set bool, text []byte) flat.Value {
	if set {
		return flat.ValueOf(text)
	}
	return flat.Value{State: flat.Null}
}

func (t *table) ownFields(db session) (fields []field) {
	var digits [20]byte // Each value is used before the next is made.
	values := map[string]func(*flat.Row) flat.Value{
		versionColumn: func(r *flat.Row) flat.Value { return flat.ValueOf(strconv.AppendUint(digits[:0], r.Version, 10)) },
		partitionColumn: func(r *flat.Row) flat.Value {
			return flat.ValueOf(strconv.AppendInt(digits[:0], int64(r.Partition), 10))
		},
		deletedColumn: func(r *flat.Row) flat.Value { return setIf(r.Op == pb.Op_OP_DELETE, flat.Time(r.Micros)) },
		timeColumn:    func(r *flat.Row) flat.Value { return flat.ValueOf(flat.Time(r.Micros)) },
		opColumn:      func(r *flat.Row) flat.Value { return flat.ValueOf([]byte(r.Kind())) },
		absentColumn:  absentOf,
	}
	for _, column := range t.ownColumns(db) {
		fields = append(fields, field{name: db.quote(column.Name), column: &column, value: values[column.Name]})
	}
	return fields
}

// absentOf lists the columns that are NULL in a history only because the change does not give them.
func absentOf(r *flat.Row) flat.Value {
	if !r.Partial() {
		return flat.Value{State: flat.Null}
	}
	var names []string
	for i, v := range r.Values {
		if v.State == flat.Absent {
			names = append(names, r.Schema.Columns[i].Name)
		}
	}
	list, _ := json.Marshal(names) // Strings cannot fail it.
	return flat.ValueOf(list)
}
