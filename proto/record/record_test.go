package record_test

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

func delta() *pb.Record {
	return &pb.Record{
		FormatVersion: 1, Form: pb.Form_FORM_DELTA, Table: "t", Row: []byte("r"),
		Hbase: &pb.HBaseOrigin{ClusterId: make([]byte, 16), PeerId: "1", WalGroup: "wal", Region: "region", SequenceId: 7},
		Cells: []*pb.Cell{{Family: []byte("d"), Kind: pb.CellKind_CELL_KIND_PUT}},
	}
}

func encode(t *testing.T, r *pb.Record) []byte {
	t.Helper()
	data, err := r.MarshalVT()
	require.NoError(t, err)
	return data
}

func TestDecodeStopsOnUnknownDataButNotOnUnknownFields(t *testing.T) {
	for name, change := range map[string]func(*pb.Record){
		"version": func(r *pb.Record) { r.FormatVersion = 2 },
		"form":    func(r *pb.Record) { r.Form = 9 },
		"op":      func(r *pb.Record) { r.Form, r.Op = pb.Form_FORM_IMAGE, 9 },
		"kind":    func(r *pb.Record) { r.Cells[0].Kind = 6 },
		"before":  func(r *pb.Record) { r.Before = []*pb.Cell{{}} },
	} {
		r := delta()
		change(r)
		_, err := record.Decode(encode(t, r))
		assert.ErrorIs(t, err, record.ErrUnknown, name)
	}
	for _, foreign := range []string{"", `{"json": true}`} {
		_, err := record.Decode([]byte(foreign))
		assert.ErrorContains(t, err, "not a Tailrace record")
	}
	newer := protowire.AppendString(protowire.AppendTag(encode(t, delta()), 99, protowire.BytesType), "later")
	_, err := record.Decode(newer)
	assert.NoError(t, err)
}

func TestIDNamesTheChangeAndNotItsDelivery(t *testing.T) {
	id := record.ID(delta())
	redelivered := delta()
	redelivered.Hbase.PeerId = "2"
	assert.Equal(t, id, record.ID(redelivered))

	for name, change := range map[string]func(*pb.Record){
		"row":      func(r *pb.Record) { r.Row = []byte("s") },
		"boundary": func(r *pb.Record) { r.Table, r.Row = "tr", nil },
		"cluster":  func(r *pb.Record) { r.Hbase.ClusterId[0] = 1 },
		"region":   func(r *pb.Record) { r.Hbase.Region = "other" },
		"sequence": func(r *pb.Record) { r.Hbase.SequenceId++ },
		"time":     func(r *pb.Record) { r.CommitTimeMicros++ },
		"version":  func(r *pb.Record) { r.Version++ },
		"snapshot": func(r *pb.Record) { r.SnapshotId = "s" },
	} {
		r := delta()
		change(r)
		assert.NotEqual(t, id, record.ID(r), name)
	}
}

func TestTopicNames(t *testing.T) {
	for table, want := range map[string]string{
		"messages": "tailrace-messages-v1", "shop.orders": "tailrace-shop.orders-v1", "user-events": "tailrace-user-events-v1",
		"chat:messages": "tailrace-chat--messages-v1", "a--b": "tailrace-a---2d---2db-v1", "é": "tailrace----c3---a9-v1",
	} {
		assert.Equal(t, want, record.Topic("tailrace", table, "v1"))
	}
	assert.Equal(t, "t", record.Topic("", "t", ""))
	for _, foreign := range []string{"orders", "tailrace--v1", "tailrace-t-v2", "tailrace-a---zz-v1", "tailrace-a---61-v1"} {
		_, ok := record.TableOf("tailrace", foreign, "v1")
		assert.False(t, ok, foreign)
	}
}

// A name that can be turned back into its table is shared with no other.
func TestEveryTopicNameIsLegalAndNamesOneTable(t *testing.T) {
	legal := regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)
	random := rand.New(rand.NewPCG(1, 0))
	const alphabet = "---::a2d3._\xff"
	for range 50_000 {
		name := make([]byte, 1+random.IntN(8))
		for i := range name {
			name[i] = alphabet[random.IntN(len(alphabet))]
		}
		topic := record.Topic("p", string(name), "s")
		back, _ := record.TableOf("p", topic, "s")
		if back != string(name) || !legal.MatchString(topic) {
			t.Fatalf("table %q has topic %q, which gives %q", name, topic, back)
		}
	}
}

func TestEscape(t *testing.T) {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	back, err := record.Unescape(record.Escape(all))
	require.NoError(t, err)
	assert.Equal(t, all, back)
	assert.Equal(t, `a "~\x5C\x00\x7F\xC3\xA9`, record.Escape([]byte("a \"~\\\x00\x7fé")))

	typed, err := record.Unescape(`é\xff`)
	require.NoError(t, err)
	assert.Equal(t, []byte("é\xff"), typed)
	for _, bad := range []string{`\`, `a\x`, `\x0`, `\xZZ`, `\n`, `\0000`} {
		_, err := record.Unescape(bad)
		assert.ErrorContains(t, err, `\x5C`, bad)
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		typ        pb.ValueType
		data, json string
		fits       bool
	}{
		{pb.ValueType_VALUE_TYPE_UNSPECIFIED, "6100", `"a\\x00"`, true},
		{pb.ValueType_VALUE_TYPE_STRING, "c3a90a", `"é\n"`, true},
		{pb.ValueType_VALUE_TYPE_STRING, "c3", `"\\xC3"`, false},
		{pb.ValueType_VALUE_TYPE_BOOL, "ff", "true", true},
		{pb.ValueType_VALUE_TYPE_BOOL, "00", "false", true},
		{pb.ValueType_VALUE_TYPE_INT16, "8000", "-32768", true},
		{pb.ValueType_VALUE_TYPE_INT32, "ffffffff", "-1", true},
		{pb.ValueType_VALUE_TYPE_INT64, "7fffffffffffffff", "9223372036854775807", true},
		{pb.ValueType_VALUE_TYPE_INT64, "", `""`, false},
		{pb.ValueType_VALUE_TYPE_UINT64, "ffffffffffffffff", "18446744073709551615", true},
		{pb.ValueType_VALUE_TYPE_FLOAT32, "3dcccccd", "0.1", true},
		{pb.ValueType_VALUE_TYPE_FLOAT64, "3fb999999999999a", "0.1", true},
		{pb.ValueType_VALUE_TYPE_FLOAT64, "7ff8000000000000", `"NaN"`, true},
		{pb.ValueType_VALUE_TYPE_FLOAT32, "ff800000", `"-Inf"`, true},
		{math.MaxInt16, "61", `"a"`, false},
	} {
		data, err := hex.DecodeString(c.data)
		require.NoError(t, err)
		v, err := record.ValueOf(&pb.Cell{Value: data}, func(_, _ []byte) pb.ValueType { return c.typ })
		assert.Equal(t, c.fits, err == nil, "%v %s: %v", c.typ, c.data, err)
		text, err := v.MarshalJSON()
		require.NoError(t, err)
		assert.Equal(t, c.json, string(text))
	}
}
