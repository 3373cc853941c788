package redis

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/replayer/flat"
)

func TestARowComesBackFromItsJSON(t *testing.T) {
	row := &flat.Row{Schema: new(flat.Schema)}
	for _, c := range []struct {
		name string
		of   pb.ValueType
		text string
	}{
		{"yes", pb.ValueType_VALUE_TYPE_BOOL, "1"}, {"big", pb.ValueType_VALUE_TYPE_UINT64, "18446744073709551615"}, {"price", pb.ValueType_VALUE_TYPE_DECIMAL, "1.50"},
		{"nan", pb.ValueType_VALUE_TYPE_FLOAT64, "NaN"}, {"raw", pb.ValueType_VALUE_TYPE_BYTES, "\xff"}, {`a"<`, pb.ValueType_VALUE_TYPE_STRING, "true"},
	} {
		row.Schema.Columns, row.Values = append(row.Schema.Columns, flat.Column{Name: c.name, Type: c.of}), append(row.Values, flat.ValueOf([]byte(c.text)))
	}
	row.Schema.Columns, row.Values = append(row.Schema.Columns, flat.Column{Name: "none"}), append(row.Values, flat.Value{State: flat.Null})
	object, err := objectOf(row)
	require.NoError(t, err)
	assert.Equal(t, `{"yes":true,"big":18446744073709551615,"price":"1.50","nan":"NaN","raw":"/w==","a\"<":"true","none":null}`, string(object))
	assert.Equal(t, row.Values, valuesOf(row.Schema, object))
}
