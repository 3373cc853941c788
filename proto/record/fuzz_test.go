package record_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/internal/testbed/fuzz"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// What Decode accepts is what protobuf's own library reads, comes alike from an Arena that has been used, and can be shown.
func FuzzDecode(f *testing.F) {
	goldens := fuzz.Files(f, "testdata/v1/*.bin")
	for _, golden := range goldens {
		f.Add(golden)
	}
	for _, name := range []string{"delta", "mysql-image"} {
		fuzz.AddDamaged(f, fuzz.Files(f, "testdata/v1/"+name+".bin")[0])
	}
	var arena record.Arena
	f.Fuzz(func(t *testing.T, data []byte) {
		defer fuzz.Capped(t, len(data))()
		arena.Reset()
		_, _ = arena.Decode(goldens[len(data)%len(goldens)])
		arena.Reset()
		reused, reusedErr := arena.Decode(data)
		r, err := record.Decode(data)
		if require.Equal(t, err, reusedErr); err != nil {
			return
		}
		require.True(t, proto.Equal(r, reused), "%v and %v", r, reused)
		// The library is stricter about UTF-8, and orders unknown fields in its own way.
		want, strict := new(pb.Record), proto.UnmarshalOptions{DiscardUnknown: true}
		if got := new(pb.Record); strict.Unmarshal(data, want) == nil && strict.Unmarshal(encode(t, r), got) == nil {
			if want.Hbase.SizeVT() == 0 && got.Hbase.SizeVT() == 0 {
				want.Hbase, got.Hbase = nil, nil
			}
			require.True(t, proto.Equal(want, got), "%v and %v", want, got)
		}
		assert.Len(t, record.ID(r), 32)
		if shown, err := record.JSON(r, nil); err == nil {
			assert.True(t, json.Valid(shown), "%s", shown)
		}
	})
}

// A key's text leads back to a key that is shown alike.
func FuzzKey(f *testing.F) {
	key, err := record.ParseKey(`eu/7,alice,"a, b",0x00ff,NULL,-0.25`)
	require.NoError(f, err)
	fuzz.AddDamaged(f, key)
	f.Add(bytes.Repeat([]byte("\x05\xff\xff\x0b\x00"), 1000))
	f.Fuzz(func(t *testing.T, key []byte) {
		defer fuzz.Capped(t, len(key))()
		_, parts, err := record.DecodeKey(key)
		if err != nil || len(parts) == 0 {
			return
		}
		again, err := record.ParseKey(record.KeyText(key))
		require.NoError(t, err)
		_, same, err := record.DecodeKey(again)
		require.NoError(t, err)
		assert.True(t, slices.EqualFunc(parts, same, func(a, b record.Value) bool { return a.String() == b.String() }), "%v and %v", parts, same)
	})
}
