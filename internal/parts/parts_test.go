package parts

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/internal/testbed/fuzz"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

const goldens = "../../proto/record/testdata/v1/"

func golden(t *testing.T, name string) *pb.Record {
	data, err := os.ReadFile(goldens + name)
	require.NoError(t, err)
	r, err := record.Decode(data)
	require.NoError(t, err)
	return r
}

func delta(row string, value []byte) *pb.Record {
	return &pb.Record{
		FormatVersion: 1, Form: pb.Form_FORM_DELTA, Table: "t", Row: []byte(row),
		Hbase: &pb.HBaseOrigin{ClusterId: make([]byte, 16), PeerId: "1", WalGroup: "wal", Region: "region", SequenceId: 7},
		Cells: []*pb.Cell{{Family: []byte("d"), Kind: pb.CellKind_CELL_KIND_PUT, Value: value}},
	}
}

func encode(t *testing.T, r *pb.Record) []byte {
	t.Helper()
	data, err := r.MarshalVT()
	require.NoError(t, err)
	return data
}

func split(t *testing.T, r *pb.Record, limit int) (parts []*pb.Record) {
	t.Helper()
	for value, err := range Split(encode(t, r), limit) {
		require.NoError(t, err)
		require.LessOrEqual(t, len(value), limit)
		part, err := record.Decode(value)
		require.NoError(t, err)
		parts = append(parts, part)
	}
	return parts
}

// Several producers send the same two records, each cut to its own size. All but one die at random.
func TestInterleavedAndAbandonedPartsJoinInOrder(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		records := []*pb.Record{delta("a", bytes.Repeat([]byte("abc"), 500)), delta("b", bytes.Repeat([]byte("defgh"), 400))}
		var producers [][]*pb.Record
		for i := range 1 + random.IntN(4) {
			limit := 200 + random.IntN(500)
			parts := append(split(t, records[0], limit), split(t, records[1], limit)...)
			if i > 0 {
				parts = parts[:random.IntN(len(parts)+1)]
			}
			producers = append(producers, parts)
		}
		var joiner Joiner
		var firsts []byte
		for len(producers[0]) > 0 {
			parts := &producers[random.IntN(len(producers))]
			if len(*parts) == 0 {
				continue
			}
			whole, err := joiner.Join(Place{}, (*parts)[0])
			require.NoError(t, err)
			if random.IntN(8) > 0 { // or else the part is written twice
				*parts = (*parts)[1:]
			}
			if whole != nil {
				require.True(t, proto.Equal(records[whole.Row[0]-'a'], whole))
				if !bytes.Contains(firsts, whole.Row) {
					firsts = append(firsts, whole.Row...)
				}
			}
		}
		require.Equal(t, "ab", string(firsts), "seed %d", seed)
	}
}

func TestPartsOfOtherPartitionsAndOfAMissedStartGiveNothing(t *testing.T) {
	var joiner Joiner
	for i, part := range split(t, delta("r", make([]byte, 1000)), 300) {
		whole, err := joiner.Join(Place{Partition: int32(min(i, 1))}, part)
		require.NoError(t, err)
		require.Nil(t, whole)
	}
}

func TestAJoinerKnowsWhereUnfinishedRecordsBegan(t *testing.T) {
	var joiner Joiner
	a, b := split(t, delta("a", make([]byte, 1000)), 300), split(t, delta("b", make([]byte, 1000)), 300)
	for i, part := range []*pb.Record{a[0], b[0], a[0], a[1]} {
		_, err := joiner.Join(Place{Partition: 3, Offset: int64(10 + i), Published: time.Unix(int64(i), 0)}, part)
		require.NoError(t, err)
	}
	earliest := func(partition int32) string { return fmt.Sprint(joiner.Earliest(partition)) }
	joiner.Forget(0, func(*pb.Record, time.Time) bool { return true })
	assert.Equal(t, "10 true, 0 false", earliest(3)+", "+earliest(0))
	joiner.Forget(3, func(_ *pb.Record, latest time.Time) bool { return latest.Unix() == 3 })
	assert.Equal(t, "11 true", earliest(3))
	joiner.Forget(3, func(part *pb.Record, _ time.Time) bool { return string(part.Row) == "b" })
	assert.Equal(t, "0 false", earliest(3))
}

func TestAJoinerAtItsLimitNeverLosesAChangeInSilence(t *testing.T) {
	joiner := Joiner{limit: 400}
	a, b := split(t, delta("a", make([]byte, 1000)), 400), split(t, delta("b", make([]byte, 1000)), 400)
	for _, part := range []*pb.Record{a[0], b[0]} {
		_, err := joiner.Join(Place{}, part)
		require.NoError(t, err)
	}
	_, err := joiner.Join(Place{}, a[1])
	require.ErrorContains(t, err, "was let go")

	var whole *pb.Record
	for _, part := range a {
		whole, err = joiner.Join(Place{}, part)
		require.NoError(t, err)
	}
	assert.Equal(t, "a", string(whole.GetRow()), "a producer that starts again is heard")
}

func TestDamagedPartsAreErrors(t *testing.T) {
	for name, damage := range map[string]func(*pb.Record){
		"a flipped byte": func(r *pb.Record) { r.Part.Data[5]++ },
		"too large":      func(r *pb.Record) { r.Part.Size = MaxSize + 1 },
		"past the end":   func(r *pb.Record) { r.Part.Offset = r.Part.Size },
		"no part":        func(r *pb.Record) { r.Part = nil },
	} {
		parts := split(t, delta("r", make([]byte, 400)), 400)
		require.Len(t, parts, 2)
		damage(parts[1])
		var joiner Joiner
		_, err := joiner.Join(Place{}, parts[0])
		require.NoError(t, err)
		_, err = joiner.Join(Place{}, parts[1])
		assert.Error(t, err, name)
	}
	var refusal error
	for _, err := range Split(encode(t, delta("r", make([]byte, 300))), 100) {
		refusal = err
	}
	assert.ErrorContains(t, refusal, "room for 100")
}

// Whatever comes between a change's parts, nothing else is taken for that change.
func FuzzParts(f *testing.F) {
	pieces := fuzz.Files(f, goldens+"delta.part*.bin")
	whole := fuzz.Files(f, goldens+"delta.bin")[0]
	fuzz.AddDamaged(f, pieces[1])
	f.Fuzz(func(t *testing.T, intruder []byte) {
		defer fuzz.Capped(t, len(intruder))()
		joiner, outcomes := Joiner{limit: 1 << 20}, 0
		for _, data := range [][]byte{pieces[0], intruder, pieces[1]} {
			part, err := record.Decode(data)
			if err != nil {
				continue
			}
			r, err := joiner.Join(Place{}, part)
			if r != nil {
				require.Equal(t, whole, encode(t, r))
			}
			if r != nil || err != nil {
				outcomes++
			}
		}
		assert.Positive(t, outcomes, "the change was neither joined nor refused")
	})
}

func TestTheGoldenPartsJoin(t *testing.T) {
	var joiner Joiner
	whole, err := joiner.Join(Place{}, golden(t, "delta.part1.bin"))
	require.NoError(t, err)
	require.Nil(t, whole)
	whole, err = joiner.Join(Place{}, golden(t, "delta.part2.bin"))
	require.NoError(t, err)
	assert.True(t, proto.Equal(golden(t, "delta.bin"), whole))
}

func TestAMySQLChangeKeepsItsOriginInParts(t *testing.T) {
	r := golden(t, "mysql-image.bin")
	cut := split(t, r, 400)
	require.Greater(t, len(cut), 1)
	for _, part := range cut {
		assert.True(t, proto.Equal(r.Mysql, part.Mysql))
	}
}

func TestAChangePastTheLimitIsRefusedUnread(t *testing.T) {
	huge := make([]byte, MaxSize+1) // Untouched, it takes no memory.
	defer fuzz.Capped(t, 0)()
	var refusals []error
	for _, err := range Split(huge, 1<<20) {
		refusals = append(refusals, err)
	}
	require.Len(t, refusals, 1)
	assert.ErrorContains(t, refusals[0], "the limit is 1073741824")
}

func TestARecordThatFitsStaysWhole(t *testing.T) {
	r := delta("r", make([]byte, 300))
	whole := split(t, r, r.SizeVT())
	require.Len(t, whole, 1)
	assert.True(t, proto.Equal(r, whole[0]))
	assert.Greater(t, len(split(t, r, r.SizeVT()-1)), 1)
}
