package expr

import (
	"errors"
	"regexp"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

// unifyLiterals turns each bytes literal into a string of the same bytes. Keys and
// values are strings too, binary or not, so every comparison and function takes both.
func unifyLiterals(tree *ast.AST, s source) (err error) {
	factory := ast.NewExprFactory()
	highByte := regexp.MustCompile(`(^|[^\\])(\\\\)*\\([xX][89a-fA-F]|[23][0-7][0-7])`)
	ast.PreOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch literal := e.AsLiteral().(type) {
		case types.Bytes:
			e.SetKindCase(factory.NewLiteral(e.ID(), types.String(literal)))
		case types.String:
			// CEL reads '\xFF' as two bytes of UTF-8, so a key pasted from `tail` would never match.
			offsets, _ := s.info.GetOffsetRange(e.ID())
			written := s.from(e.ID())
			written = written[:min(int(offsets.Stop-offsets.Start), len(written))]
			if err == nil && strings.IndexAny(written, "rR") != 0 && highByte.MatchString(written) {
				err = s.at(e.ID(), errors.New(`in plain quotes, \x80 to \xFF are characters and not bytes; write b'\xFF' for the byte, or '\u00FF' for the character`))
			}
		}
	}))
	return err
}
