package expr

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// A kind is a group of types that compare with each other, as messages name it.
type kind string

const (
	kindUnknown  kind = "a value" // until there is a record
	kindNull     kind = "NULL"
	kindBool     kind = "a bool"
	kindNumber   kind = "a number"
	kindText     kind = "text"
	kindTime     kind = "a time"
	kindDuration kind = "a duration"
	kindList     kind = "a list"
	kindMap      kind = "a map"
	kindCell     kind = "a cell"
	kindType     kind = "a type"
)

func kindOf(v ref.Val) kind {
	t, _ := v.Type().(*types.Type)
	return kindOfType(t)
}

func kindOfType(t *types.Type) kind {
	switch t.Kind() {
	case types.NullTypeKind:
		return kindNull
	case types.BoolKind:
		return kindBool
	case types.IntKind, types.UintKind, types.DoubleKind:
		return kindNumber
	case types.StringKind, types.BytesKind:
		return kindText
	case types.TimestampKind:
		return kindTime
	case types.DurationKind:
		return kindDuration
	case types.ListKind:
		return kindList
	case types.MapKind:
		return kindMap
	case types.StructKind:
		return kindCell
	case types.TypeKind:
		return kindType
	default:
		return kindUnknown
	}
}

func (k kind) comparesWith(other kind) bool {
	return k == other || k == kindNull || other == kindNull || k == kindUnknown || other == kindUnknown
}

func sizeOf(v traits.Sizer) int {
	size, _ := v.Size().(types.Int)
	return int(size)
}
