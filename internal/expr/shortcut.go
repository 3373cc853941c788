package expr

import (
	"cmp"
	"unicode/utf8"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/tailrace/tailrace/internal/layout"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A shortcut answers the two expressions that most counters have, row['NAME'] and 'NAME' in row, several times
// faster than the interpreter. It leaves to that every case but the plainest, and so every error.
type shortcut struct {
	column       string
	reads, tests bool
}

func shortcutOf(e ast.Expr) shortcut {
	if e.Kind() != ast.CallKind || len(e.AsCall().Args()) != 2 {
		return shortcut{}
	}
	function, row, name := e.AsCall().FunctionName(), e.AsCall().Args()[0], e.AsCall().Args()[1]
	if function == operators.In {
		row, name = name, row
	}
	column, named := name.AsLiteral().(types.String)
	if !named || row.AsIdent() != varRow {
		return shortcut{}
	}
	return shortcut{string(column), function == operators.Index, function == operators.In}
}

func isChange(r *pb.Record) bool {
	return r.GetForm() == pb.Form_FORM_DELTA || r.GetForm() == pb.Form_FORM_IMAGE
}

func (s shortcut) test(r *pb.Record) (has, ok bool) {
	if !s.tests || !isChange(r) {
		return false, false
	}
	return newestPut(r.Cells, s.column) != nil, true
}

// read returns the cell's own bytes.
func (s shortcut) read(r *pb.Record, declared *layout.Table) (_ record.Value, ok bool) {
	const longest = 1 << 16 // far within the budget
	if !s.reads || !isChange(r) {
		return record.Value{}, false
	}
	cell := newestPut(r.Cells, s.column)
	if cell == nil || cell.Null || len(cell.Value) > longest {
		return record.Value{}, false
	}
	column := declared.Column(cell.Family, cell.Qualifier)
	typ := cmp.Or(cell.Type, column.Type, pb.ValueType_VALUE_TYPE_BYTES)
	if typ == pb.ValueType_VALUE_TYPE_BYTES && utf8.Valid(cell.Value) {
		typ = pb.ValueType_VALUE_TYPE_STRING
	}
	if column.Format != nil || typ != pb.ValueType_VALUE_TYPE_STRING && typ != pb.ValueType_VALUE_TYPE_BYTES && typ != pb.ValueType_VALUE_TYPE_INT64 {
		return record.Value{}, false
	}
	v, err := record.ValueOf(&pb.Cell{Type: typ, Value: cell.Value}, nil)
	return v, err == nil
}
