package record_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

func golden(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "v1", name))
	require.NoError(t, err)
	return data
}

// The .bin files are records as topics hold them, and are never written again. Beside each is
// its meaning in protobuf's text format, and the line that `tailrace tail --json` prints for it.
func TestFormatVersion1StaysReadable(t *testing.T) {
	declared := func(_, qualifier []byte) pb.ValueType {
		return map[string]pb.ValueType{"size": pb.ValueType_VALUE_TYPE_INT64, "unfit": pb.ValueType_VALUE_TYPE_INT32}[string(qualifier)]
	}
	for _, name := range []string{
		"delta", "image", "notice", "delta-placed", "hbase-snapshot-row", "snapshot-start", "snapshot-end",
		"mysql-image", "mysql-snapshot-start", "schema-change", "truncate", "drop", "heartbeat", "set-aside",
		"mysql-snapshot-end", "schema-change-previous", "hbase-image",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := record.Decode(golden(t, name+".bin"))
			require.NoError(t, err)
			want := new(pb.Record)
			require.NoError(t, prototext.Unmarshal(golden(t, name+".txtpb"), want))
			assert.True(t, proto.Equal(want, got), "got %v", got)

			line, err := record.JSON(got, declared)
			require.NoError(t, err)
			assert.Equal(t, strings.TrimSpace(string(golden(t, name+".json"))), string(line))
		})
	}
}
