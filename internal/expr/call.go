package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// A call applies a function or an operator, pays for it, and explains its refusals.
type call struct {
	function string
	impl     *functions.Overload
	args     []node
}

func (c call) exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, 0, 3) // No function takes more, so it stays on the stack.
	steps := 0
	for _, arg := range c.args {
		v := arg.Exec(frame)
		if types.IsError(v) {
			return v
		}
		args = append(args, v)
		steps += textSteps(v)
	}
	if steps > 0 && !budgetOf(frame).spend(steps) {
		return types.WrapErr(errTooCostly)
	}
	result := c.apply(args)
	switch result := result.(type) {
	case *types.Err:
		return types.WrapErr(c.explain(result.Unwrap(), args))
	case traits.MutableLister:
		// A loop is adding to its result, and pays by the turn.
	case traits.Lister:
		if !budgetOf(frame).spend(sizeOf(result)) {
			return types.WrapErr(errTooCostly)
		}
	}
	return result
}

func (c call) apply(args []ref.Val) ref.Val {
	switch {
	case c.impl.OperandTrait != 0 && !args[0].Type().HasTrait(c.impl.OperandTrait):
		return types.NoSuchOverloadErr()
	case len(args) == 1 && c.impl.Unary != nil:
		return c.impl.Unary(args[0])
	case len(args) == 2 && c.impl.Binary != nil:
		return c.impl.Binary(args[0], args[1])
	default:
		return c.impl.Function(slices.Clone(args)...)
	}
}

func (c call) explain(err error, args []ref.Val) error {
	if slices.ContainsFunc(args, func(v ref.Val) bool { return kindOf(v) == kindNull }) {
		return ErrNull
	}
	if !strings.HasPrefix(err.Error(), "no such overload") {
		return err
	}
	var names []string
	remedy := convertRemedy
	for _, v := range args {
		if kindOf(v) == kindText {
			names, remedy = append(names, string(kindText)), declareRemedy
		} else {
			names = append(names, v.Type().TypeName())
		}
	}
	return failuref("%s does not apply to %s; %s", spelling(c.function), strings.Join(names, " and "), remedy)
}
