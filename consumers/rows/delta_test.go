package rows

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/visibility"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

func TestAnImageHasTheDeclaredColumnsAndTheChangedOnes(t *testing.T) {
	f := newSeeded(t, "VERSIONS", "3")
	f.gives(f.write("u", put("d:name", 1, "ann"), put("d:x", 1, "a"), put("e:y", 1, "")), "insert u d:name=ann d:x=a e:y=")
	f.gives(f.write("u", put("d:x", 2, "b")), "update u d:name<ann d:x<a d:name=ann d:x=b")
	assert.Equal(t, pb.ValueType_VALUE_TYPE_STRING, f.last.Cells[0].Type)
	f.gives(f.write("u", put("d:x", 3, "b"), put("d:name", 0, "older"), kind(deleteColumn, "d:never", 9)))
	f.gives(f.write("u", kind(deleteFamilyVersion, "d", 3), kind(deleteVersion, "d:x", 2)), "update u d:name<ann d:x<b d:name=ann d:x=a")
	f.gives(f.write("u", kind(deleteColumn, "e:y", 1)), "update u d:name<ann e:y< d:name=ann -e:y")
	f.gives(f.write("u", deleteRow(5)...), "delete u d:name<ann d:x<a")
	f.gives(f.write("u", put("d:x", 5, "hidden")))
	f.gives(f.write("u", put("d:age", 6, "three")), "insert u d:age=three")
	assert.Equal(t, pb.ValueType_VALUE_TYPE_UNSPECIFIED, f.last.Cells[0].Type, "it does not fit")
}

func TestOfEqualTimestampsTheLastWrittenWins(t *testing.T) {
	f := newSeeded(t)
	a, b, again := f.delta("u", put("d:x", 1, "a")), f.delta("u", put("d:x", 1, "b")), f.delta("u", put("d:x", 1, "c"), put("d:x", 1, "a"))
	f.gives(f.send(a, b, again, b), "insert u d:x=a", "update u d:x<a d:x=b", "update u d:x<b d:x=a")
}

func TestAnOverwrittenVersionComesBackOnlyForAWhile(t *testing.T) {
	f := newSeeded(t)
	for _, row := range []string{"soon", "late"} {
		f.write(row, put("d:x", 1, "a"))
		f.write(row, put("d:x", 2, "b"))
	}
	f.gives(f.write("soon", kind(deleteVersion, "d:x", 2)), "update soon d:x<b d:x=a")
	f.pass(visibility.SpareLife + 1)
	f.gives(f.write("late", kind(deleteVersion, "d:x", 2)), "delete late d:x<b")
}

func TestDeletingMoreVersionsThanAreKeptSeedsAgain(t *testing.T) {
	f := newSeeded(t, "VERSIONS", "1000")
	for _, row := range []string{"whole", "one by one"} {
		for i := range int64(mostVersions + 1) {
			f.write(row, put("d:x", i, fmt.Sprint(i)))
		}
	}
	f.gives(f.write("whole", kind(deleteColumn, "d:x", 99)), "delete whole d:x<32")
	for i := int64(mostVersions); i > 1; i-- {
		f.gives(f.write("one by one", kind(deleteVersion, "d:x", i)), fmt.Sprintf("update one by one d:x<%d d:x=%d", i, i-1))
	}
	f.gives(f.write("one by one", kind(deleteVersion, "d:x", 1)), "delete one by one d:x<1 ?")
	assert.True(t, f.needsSnapshot())
}

func lasting(c *pb.Cell, millis uint64) *pb.Cell {
	c.Tags = []*pb.Tag{{Type: hbase.TagTTL, Value: binary.BigEndian.AppendUint64(nil, millis)}}
	return c
}

func TestExpiryGivesAnImageOnTime(t *testing.T) {
	for _, width := range []int{1, 2 * narrowBytes} {
		f, x := newSeeded(t, "TTL", "10"), strings.Repeat("x", width)
		f.write("u", put("d:x", start, x), put("e:y", start-1, "lasts"), lasting(put("e:y", start, "brief"), 500))
		f.gives(f.pass(500))
		f.gives(f.pass(1), "update u e:y<brief e:y=lasts")
		assert.EqualValues(t, (start+501)*1000, f.last.CommitTimeMicros)
		f.gives(f.write("u", put("d:x", start+500, x), kind(deleteColumn, "e:y", start)), "update u e:y<lasts -e:y")
		f.gives(f.pass(9999))
		f.gives(f.pass(1), fmt.Sprintf("delete u d:x<%.10s", x))
	}
}

func TestWhatExpiredBeforeAChangeIsNotItsOldValue(t *testing.T) {
	f := newSeeded(t, "TTL", "10")
	f.write("u", put("d:x", start, "a"))
	f.now += 20_000 // and no timer has had its turn
	f.gives(f.write("u", put("d:x", f.now, "b")), "delete u d:x<a", "insert u d:x=b")
}

func TestTombstonesLastForTheHorizonOfCommitTime(t *testing.T) {
	f := newSeeded(t)
	late, later := f.delta("u", put("d:x", 1, "deleted")), f.delta("u", put("d:x", 2, "deleted"))
	f.write("u", put("e:wide", 1, strings.Repeat("x", 2*narrowBytes)))
	f.write("u", kind(deleteFamily, "d", 5), kind(deleteColumn, "e:wide", 5))
	f.pass(10 * horizon) // The table is idle.
	f.gives(f.send(late))

	wrongClock := f.delta("v", put("d:x", 1, "a"))
	wrongClock.CommitTimeMicros *= 2
	f.send(wrongClock)
	err := f.try(later)
	assert.True(t, consumers.Rejected(err))
	require.ErrorContains(t, err, "row 'u' comes 10m0s after later ones")
	require.ErrorContains(t, err, "raise `rows.horizon`")
	f.gives(f.write("v", put("d:x", 2, "b")), "update v d:x<a d:x=b")

	f.pass(horizon)
	assert.Equal(t, []string{"a", "rv"}, f.values.Keys())
	assert.Zero(t, f.timers.Len())
	f.stage.horizon *= 100
	require.ErrorContains(t, f.try(later), "deleted; start again from a snapshot")
}

func TestAChangeToAWideRowCostsWhatOneToANarrowRowDoes(t *testing.T) {
	f := newSeeded(t)
	cost := func(row string, width int) (reads, bytes int) {
		cells := []*pb.Cell{put("d:name", 1, "ann")}
		for i := range width {
			cells = append(cells, put(fmt.Sprint("e:", i), 1, "friend"))
		}
		f.write(row, cells...)
		f.reads, f.bytes = 0, 0
		f.gives(f.write(row, put("e:7", 2, "foe")), "update "+row+" d:name<ann e:7<friend d:name=ann e:7=foe")
		return f.reads, f.bytes
	}
	narrowReads, narrowBytes := cost("narrow", 10)
	wideReads, wideBytes := cost("wide", 100_000)
	assert.LessOrEqual(t, wideReads, narrowReads+2)
	assert.LessOrEqual(t, wideBytes, narrowBytes)
	require.NoError(t, f.try(f.delta("wide", deleteRow(2)...)))
	assert.Equal(t, []string{"a", "rnarrow", "rwide"}, f.values.Keys())
}

func TestLargeValuesAndQualifiersAreKeptAndTravelInParts(t *testing.T) {
	f := newSeeded(t)
	large, long := strings.Repeat("v", 3<<20), "e:"+strings.Repeat("q", 1<<20)
	f.write("u", put("d:name", 1, large), put(long, 1, "a"))
	f.write("u", put(long, 2, "b"))
	assert.True(t, f.rows["u"]["d:name"] == large && f.rows["u"][long] == "b")

	err := f.try(slices.Repeat([]*pb.Record{f.delta("u", put("d:x", 1, "a")), f.delta("u", put("d:x", 2, "b"))}, 2)...)
	assert.True(t, consumers.Rejected(err), "so that the batch is halved")
	f.write("u", deleteRow(2)...)
	assert.Equal(t, []string{"a", "ru"}, f.values.Keys())
}

func TestAServersClockThatIsAheadMakesNothingExpire(t *testing.T) {
	f := newSeeded(t, "TTL", "3600")
	f.write("u", put("d:x", start, "a"))
	ahead := f.delta("u", put("e:y", start, "y"))
	ahead.CommitTimeMicros += 86_400e6
	f.gives(f.send(ahead), "update u e:y=y")
}

func TestWhatCannotHaveImagesIsRefusedUnlessLeftOut(t *testing.T) {
	f := newSeeded(t, "NEW_VERSION_BEHAVIOR", "true")
	labelled, byRegion := put("e:secret", 1, "a"), f.delta("u", put("e:x", 1, "a"))
	labelled.Tags, byRegion.Hbase.KeyedByRegion = []*pb.Tag{{Type: 2}}, true
	require.ErrorContains(t, f.try(f.delta("u", put("d:x", 1, "a"))), "column d:x can have no images: it has NEW_VERSION_BEHAVIOR")
	require.ErrorContains(t, f.try(f.delta("u", labelled)), "visibility labels")
	require.ErrorIs(t, f.try(byRegion), catalog.ErrKeyedByRegion)
	f.configure([]string{"e:x*"}, "NEW_VERSION_BEHAVIOR", "true")
	f.gives(f.write("u", put("d:x", 1, "a"), labelled, put("e:xy", 1, "b")), "insert u e:xy=b ?")
}

// randomHistory has values of which a few make a row wide.
func randomHistory(f *fixture, random *rand.Rand) (history []*pb.Record) {
	for range 60 {
		var cells []*pb.Cell
		for range 1 + random.IntN(3) {
			column, timestamp := []string{"d:name", "d:x", "d:", "e:y", "e:z"}[random.IntN(5)], start-random.Int64N(25)
			switch roll := random.IntN(30); {
			case roll < 6:
				cells = append(cells, kind([]pb.CellKind{deleteVersion, deleteColumn}[roll/5], column, timestamp))
			case roll < 9:
				cells = append(cells, kind([]pb.CellKind{deleteFamilyVersion, deleteFamily}[roll/8], column[:1], timestamp))
			case timestamp%7 == 0:
				cells = append(cells, lasting(put(column, timestamp, fmt.Sprint(roll)), 40))
			default:
				cells = append(cells, put(column, timestamp, strings.Repeat(fmt.Sprint(roll%4), []int{1, 1, 1, 400}[random.IntN(4)])))
			}
		}
		history = append(history, f.delta(fmt.Sprint("r", random.IntN(4)), cells...))
	}
	return history
}

// shown keeps every cell, and asks only at the end.
func shown(history []*pb.Record, now int64) map[string]map[string]string {
	all, rows := map[[2]string]visibility.Cells{}, map[string]map[string]string{}
	for _, r := range history {
		for _, c := range r.Cells {
			key := [2]string{string(r.Row), record.Column(c)}
			if visibility.OfFamily(c.Kind) {
				key[1] = string(c.Family)
			}
			all[key] = all[key].Add(visibility.CellOf(r, c))
		}
	}
	for key, cells := range all {
		for i := range (visibility.Rules{Versions: 1}).Visible(cells, all[[2]string{key[0], key[1][:1]}], now) {
			if rows[key[0]] == nil {
				rows[key[0]] = map[string]string{}
			}
			rows[key[0]][key[1]] = string(cells[i].Value)
		}
	}
	return rows
}

func TestInAnyOrderAndWithASnapshotAmongThemTheImagesAddUpToTheTable(t *testing.T) {
	for seed := range uint64(300) {
		f, random := newFixture(t, "VERSIONS", "30"), rand.New(rand.NewPCG(seed, 1))
		history := randomHistory(f, random)
		// The snapshot has all before its start, and some of what comes later. The oldest are in it alone.
		missed, began := random.IntN(15), 20+random.IntN(20)
		shuffled := func(records []*pb.Record) []*pb.Record {
			records = slices.Concat(records, records[:len(records)/4])
			random.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
			return records
		}
		f.send(shuffled(history[missed : began-5])...)
		f.begin("rows/0")
		rest := shuffled(history[began-5:])
		for _, row := range []string{"r0", "r1", "r2", "r3"} {
			readPoint := began + random.IntN(10)
			scanned := &pb.Record{Form: pb.Form_FORM_DELTA, Row: []byte(row), SnapshotId: "rows/0", CommitTimeMicros: start * 1000, Hbase: history[readPoint].Hbase}
			for _, r := range history[:readPoint+1] {
				if string(r.Row) == row {
					scanned.Cells = append(scanned.Cells, r.Cells...)
				}
			}
			rest = slices.Insert(rest, random.IntN(12), scanned)
		}
		for i, r := range rest {
			f.send(r)
			if f.pass(random.Int64N(3)); i == 16 {
				f.end("rows/0")
			}
		}
		require.Equal(t, shown(history, f.now), f.rows, "seed %d", seed)
		f.pass(100)
		require.Equal(t, shown(history, f.now), f.rows, "seed %d", seed)
	}
}
