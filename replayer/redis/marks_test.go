package redis

import (
	"fmt"
	"os"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/redis"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
	"github.com/tailrace/tailrace/replayer/flat"
)

var storedMove = flat.Move{
	Epoch: flat.Epoch{Generation: 7, Topic: "0a1b"}, Partition: 3,
	To: flat.Mark{Position: consumers.Position{Next: 180, Reread: 175}, Version: 1767225600000001},
}

func decoder() *flat.Decoder {
	return &flat.Decoder{Job: &flat.Job{Job: job.Job{Name: "cache"}}, Table: catalog.Table{Name: "large", Flow: new(catalog.Flow)}, Name: flat.Name{Table: "large"}}
}

func TestAStoredMarkStillReads(t *testing.T) {
	const stored = "1 cache 0a1b 7 180 175 1767225600000001"
	copied := &table{source: decoder()}
	mark, err := copied.parseMark(stored, storedMove.Epoch)
	require.NoError(t, err)
	assert.Equal(t, &storedMove.To, mark)
	for _, other := range []flat.Epoch{{Generation: 8, Topic: "0a1b"}, {Generation: 7, Topic: "new"}} {
		mark, err := copied.parseMark(stored, other)
		require.NoError(t, err)
		assert.Nil(t, mark)
	}
	_, err = copied.parseMark(stored, flat.Epoch{Generation: 6, Topic: "0a1b"})
	assert.ErrorContains(t, err, "a later generation")
}

func TestANewerFormatIsNotTakenForAFlushedRedis(t *testing.T) {
	copied := &table{source: decoder()}
	require.NoError(t, copied.checkMove(storedMove, fmt.Sprint(nil)))
	for _, newer := range []string{"2 cache 0a1b 7 180 175 1767225600000001", `2 {"job":"cache"}`} {
		_, err := copied.parseMark(newer, storedMove.Epoch)
		require.ErrorIs(t, err, record.ErrUnknown)
		assert.ErrorIs(t, copied.checkMove(storedMove, newer), goredis.TxFailedErr)
	}
}

func TestABatchIsStoredAsInTheGoldenFiles(t *testing.T) {
	client, err := redis.NewClient(redis.Config{URL: "redis://127.0.0.1"}) // The commands are only queued.
	require.NoError(t, err)
	defer client.Close()
	row := &flat.Row{
		Schema: &flat.Schema{Shard: "east", Key: []int{0}, Columns: []flat.Column{
			{Name: "id", Type: pb.ValueType_VALUE_TYPE_INT64}, {Name: "price", Type: pb.ValueType_VALUE_TYPE_DECIMAL},
			{Name: "raw", Type: pb.ValueType_VALUE_TYPE_BYTES}, {Name: "note", Type: pb.ValueType_VALUE_TYPE_STRING},
		}},
		Values: []flat.Value{flat.ValueOf([]byte("7")), flat.ValueOf([]byte("1.50")), flat.ValueOf([]byte{0xff}), {State: flat.Null}},
		Key:    record.AppendKeyPlace(record.AppendKeyUint(nil, 7), 5), Op: pb.Op_OP_INSERT, Version: storedMove.To.Version,
	}
	for _, format := range []string{"hash", "json"} {
		copied, err := store{client, format == "json"}.Open(decoder())
		require.NoError(t, err)
		pipe := client.Pipeline()
		require.NoError(t, copied.(*table).queue(t.Context(), pipe, []*flat.Row{row}, []flat.Move{storedMove}))
		var commands strings.Builder
		for _, command := range pipe.Cmds() {
			var words []string
			for _, arg := range command.Args() {
				if binary, ok := arg.([]byte); ok {
					arg = string(binary)
				}
				words = append(words, record.Escape(fmt.Append(nil, arg)))
			}
			fmt.Fprintln(&commands, strings.Join(words, " "))
		}
		golden, err := os.ReadFile("testdata/v1/" + format + ".txt")
		require.NoError(t, err)
		assert.Equal(t, string(golden), commands.String())
	}
}
