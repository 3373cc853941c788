package record_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

func TestSQLTimes(t *testing.T) {
	for c, want := range map[*pb.Cell]string{
		typed("date", "0001-01-01"):                   "0001-01-01 00:00:00 +0000 UTC",
		typed("datetime", "1969-12-31 23:59:59.50"):   "1969-12-31 23:59:59.5 +0000 UTC",
		typed("timestamp", "2026-01-31T08:00:00.12Z"): "2026-01-31 08:00:00.12 +0000 UTC",
		typed("time", "-838:59:58.000001"):            "-838h59m58.000001s",
		typed("date", "2026-02-31"):                   "",
		typed("timestamp", "0000-00-00T00:00:00Z"):    "",
		typed("string", "2026-01-31"):                 "",
	} {
		v, err := record.ValueOf(c, nil)
		require.NoError(t, err)
		var got string
		if moment, ok := v.Time(); ok {
			got = fmt.Sprint(moment)
		} else if d, ok := v.Duration(); ok {
			got = fmt.Sprint(d)
		}
		assert.Equal(t, want, got, "%s", c.Value)
	}
}

func TestAMisencodedSQLValueIsAnError(t *testing.T) {
	for _, c := range []*pb.Cell{
		typed("decimal", "1e5"), typed("decimal", "1."), typed("decimal", ""), typed("date", "2026-1-31"), typed("time", "1:00:00"),
		typed("datetime", "2026-01-31T08:00:00"), typed("timestamp", "2026-01-31T08:00:00"), typed("year", "\x01"), typed("json", "\xff"),
		typed("enum", "\x01"), typed("set", "\x00\x01a"), typed("bit", ""), typed("vector", "abc"), typed("encoded_text", "gbk"),
	} {
		v, err := record.ValueOf(c, nil)
		assert.Error(t, err, "%v", c)
		assert.Equal(t, pb.ValueType_VALUE_TYPE_BYTES, v.Type())
	}
}

func TestAMySQLChangeHasItsOwnID(t *testing.T) {
	r, err := record.Decode(golden(t, "mysql-image.bin"))
	require.NoError(t, err)
	ids := map[string]bool{record.ID(r): true}
	for _, change := range []func(){
		func() { r.Mysql.RowIndex++ }, func() { r.Mysql.Store += "2" }, func() { r.Mysql.Gtid = "" }, func() { r.Mysql.Position++ },
		func() { r.Notice = &pb.Notice{Kind: new(pb.Notice_Truncate)} }, func() { r.Notice.Kind = new(pb.Notice_Drop) },
	} {
		change()
		require.NotContains(t, ids, record.ID(r))
		ids[record.ID(r)] = true
	}
}
