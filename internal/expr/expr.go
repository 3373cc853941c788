// Package expr is Tailrace's one CEL environment. docs/expressions.md describes the language.
package expr

import (
	"errors"
	"fmt"

	"cel.dev/cel-go/common/types"

	"github.com/tailrace/tailrace/internal/layout"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// Outcomes that callers may want to tell apart, with errors.Is.
var (
	// ErrAbsent says that the answer depends on a column or a field that the change does not have.
	ErrAbsent = errors.New("absent")
	// ErrNull says that the answer depends on ordering, or computing with, a NULL.
	ErrNull = errors.New("a value is NULL")
	// ErrBeforeUnknown says that the answer depends on `before` or `op`, and the image does not know what HBase held.
	ErrBeforeUnknown = errors.New("`before` and `op` are unknown until `rows` has seeded the table")
	// ErrNeedsImages says that an expression that needs images was given a delta.
	ErrNeedsImages = errors.New("only images have `before` and `op`, and this change is a delta, which holds just what HBase wrote; " +
		"use `row` for what it puts, and `cells` for what it deletes")
	// ErrNoCell is how a caller that does not go cell by cell refuses an expression that UsesCell.
	ErrNoCell = errors.New("`cell` is there only where cells are counted one by one, and this looks at a whole change; " +
		"write cells.exists(cell, ...) around the condition")
)

// NoAnswer reports whether err is ErrAbsent, ErrNull or ErrBeforeUnknown, which are ordinary. Any other error is a failure.
func NoAnswer(err error) bool {
	return errors.Is(err, ErrAbsent) || errors.Is(err, ErrNull) || errors.Is(err, ErrBeforeUnknown)
}

// A Predicate is an expression that gives true or false. It is safe for concurrent use.
type Predicate struct{ program *program }

// CompilePredicate refuses an expression that is wrong, or that cannot give a bool.
func CompilePredicate(text string) (*Predicate, error) {
	p, err := compile(text, func(t *types.Type) error {
		if k := kindOfType(t); k != kindBool && k != kindUnknown {
			return notACondition(k)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Predicate{p}, nil
}

// NeedsImages reports whether it uses `before` or `op`.
func (p *Predicate) NeedsImages() bool { return p.program.needsImages }

// UsesCell reports whether it uses `cell`, and so must be given records that hold one cell each.
func (p *Predicate) UsesCell() bool { return p.program.usesCell }

// Check refuses it if it names a field, or a value of an enum, that a table does not declare.
func (p *Predicate) Check(declared *layout.Table) error { return p.program.check(declared) }

// Reads returns the columns of `row` and `before` that it names, in order, and whether it also looks at the row in any other way.
func (p *Predicate) Reads() (columns []string, others bool) { return reads(p.program.tree) }

// ByKey reports whether it uses only `table`, `key` and `key_fields`, and so treats all of a row's changes alike.
func (p *Predicate) ByKey() bool { return p.program.byKey }

// Match evaluates it on a delta or an image. With any error, the result is false.
func (p *Predicate) Match(r *pb.Record, declared *layout.Table) (bool, error) {
	if has, ok := p.program.shortcut.test(r); ok {
		return has, nil
	}
	return p.match(p.program.open(r, declared))
}

// MatchPartial is Match on an image that may lack columns which its row has. An answer that depends on one is ErrBeforeUnknown.
func (p *Predicate) MatchPartial(r *pb.Record, declared *layout.Table) (bool, error) {
	c := p.program.open(r, declared)
	c.partial = true
	return p.match(c)
}

func (p *Predicate) match(c *change) (bool, error) {
	defer p.program.close(c)
	result, err := p.program.run(c)
	if err != nil {
		return false, err
	}
	switch result := result.(type) {
	case types.Bool:
		return bool(result), nil
	case types.Null:
		return false, ErrNull
	}
	return false, notACondition(kindOf(result))
}

func notACondition(k kind) error {
	return fmt.Errorf("this gives %s where true or false is needed; compare it with something, or declare the column as bool", k)
}

// A Formula is an expression that gives a Value. It is safe for concurrent use.
type Formula struct{ program *program }

// CompileFormula refuses an expression that is wrong, or that cannot give a Value.
func CompileFormula(text string) (*Formula, error) {
	p, err := compile(text, checkValueType)
	if err != nil {
		return nil, err
	}
	return &Formula{p}, nil
}

// NeedsImages reports whether it uses `before` or `op`.
func (f *Formula) NeedsImages() bool { return f.program.needsImages }

// UsesCell reports whether it uses `cell`, and so must be given records that hold one cell each.
func (f *Formula) UsesCell() bool { return f.program.usesCell }

// Check refuses it if it names a field, or a value of an enum, that a table does not declare.
func (f *Formula) Check(declared *layout.Table) error { return f.program.check(declared) }

// Type returns that of what it gives, or none if that depends on the row.
func (f *Formula) Type() pb.ValueType {
	return map[types.Kind]pb.ValueType{
		types.BoolKind: pb.ValueType_VALUE_TYPE_BOOL, types.IntKind: pb.ValueType_VALUE_TYPE_INT64, types.UintKind: pb.ValueType_VALUE_TYPE_UINT64,
		types.DoubleKind: pb.ValueType_VALUE_TYPE_FLOAT64, types.StringKind: pb.ValueType_VALUE_TYPE_STRING,
	}[f.program.tree.GetType(f.program.tree.Expr().ID()).Kind()]
}

// UsesTime reports whether it uses `time`.
func (f *Formula) UsesTime() bool { return uses(f.program.tree, varTime) }

// Reads is as a Predicate's.
func (f *Formula) Reads() (columns []string, others bool) { return reads(f.program.tree) }

// Peek is Eval for an expression that only reads a plain column, and otherwise reports false. It is quicker, and the result is in the record's memory.
func (f *Formula) Peek(r *pb.Record, declared *layout.Table) (record.Value, bool) {
	return f.program.shortcut.read(r, declared)
}

// Eval evaluates it on a delta or an image. The result shares no memory with the record.
func (f *Formula) Eval(r *pb.Record, declared *layout.Table) (Value, error) {
	if v, ok := f.Peek(r, declared); ok {
		return scalar(v.Type(), append([]byte{}, v.Bytes()...))
	}
	c := f.program.open(r, declared)
	defer f.program.close(c)
	result, err := f.program.run(c)
	if err != nil {
		return Value{}, err
	}
	return valueOf(result, &c.budget)
}
