package secondaryindex

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/consumers"
	pb "github.com/tailrace/tailrace/proto"
)

func long(n int64) string     { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }
func double(f float64) string { return long(int64(math.Float64bits(f))) }

func TestAnIndexEqualsItsTableInWhateverOrderChangesAreRepeated(t *testing.T) {
	for keys, valuesOf := range map[string]func(row map[string]string) []string{
		`value: ["row['d:city']", "row['d:tags'].split('+')"], where: "!('d:raw' in row)"`: func(row map[string]string) (values []string) {
			city, hasCity := row["d:city"]
			tags, hasTags := row["d:tags"]
			if _, hasRaw := row["d:raw"]; hasRaw || !hasCity || !hasTags {
				return nil
			}
			for _, tag := range slices.Compact(slices.Sorted(strings.SplitSeq(tags, "+"))) {
				values = append(values, city+","+tag)
			}
			return values
		},
		`per: cell, value: cell.qualifier, where: "cell.family == 'f' && cell.value != 'a'"`: func(row map[string]string) (values []string) {
			for column, value := range row {
				if friend, ok := strings.CutPrefix(column, "f:"); ok && value != "a" {
					values = append(values, friend)
				}
			}
			return values
		},
		`value: "key.slice(0, 1)"`: func(row map[string]string) []string { return []string{"u"}[:min(len(row), 1)] },
	} {
		for seed := range uint64(20) {
			f, random := newFixture(t, keys), rand.New(rand.NewPCG(seed, 1))
			pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
			var history []consumers.Message
			for range 300 {
				m := f.change(fmt.Sprint("u", random.IntN(12)), pick("d:city", "d:city", "d:tags", "d:tags", "d:raw", "f:ann", "f:bob"), pick("a", "b", "a+b", "b+b", "", absent, absent, absent))
				history = append(history, m)
				require.NoError(t, f.handle(m, history[random.IntN(len(history))])) // as from a worker that has just woken
			}
			var want []string
			for key, row := range f.rows {
				for _, value := range valuesOf(row) {
					want = append(want, value+">"+key)
				}
			}
			require.ElementsMatch(t, want, f.all(), "%s, seed %d", keys, seed)
		}
	}
}

func TestAChangeToAWideRowCostsWhatItChanges(t *testing.T) {
	friends := make([]string, 2000)
	for i := range friends {
		friends[i] = fmt.Sprint("friend", i)
	}
	cost := func(f *fixture, pairs ...string) int {
		f.kept.writes = 0
		f.put("alice", pairs...)
		return f.kept.writes
	}

	f := newFixture(t, "per: cell, value: cell.qualifier")
	f.rows["alice"] = map[string]string{"d:city": "Oslo"}
	for _, friend := range friends {
		f.rows["alice"]["f:"+friend] = ""
	}
	assert.Equal(t, 1, cost(f, "f:bob", ""))
	assert.Equal(t, 0, cost(f, "f:bob", "best"))
	assert.Equal(t, 1, cost(f, "f:bob", absent))

	f = newFixture(t, `value: "row['d:tags'].split(',')", covered: ["d:city"]`)
	assert.Equal(t, 2000, cost(f, "d:tags", strings.Join(friends, ",")))
	assert.Equal(t, 0, cost(f, "d:age", long(7)))
	assert.Equal(t, 2, cost(f, "d:tags", strings.Join(friends[1:], ",")+",bob"))
	assert.Equal(t, 2000, cost(f, "d:city", "Lima"), "each entry covers it")
}

func TestASnapshotRenewsEntriesThatStay(t *testing.T) {
	f := newFixture(t, `value: "row['d:city']"`)
	f.put("stays", "d:city", "Oslo")
	f.put("gone", "d:city", "Oslo")
	require.NoError(t, f.handle(f.truncation()))
	assert.Empty(t, f.all())

	scanned := f.change("stays")
	scanned.SnapshotId = "7"
	require.NoError(t, f.handle(scanned))
	assert.Equal(t, []string{"Oslo>stays"}, f.all())

	s, err := readState(t.Context(), f.kept)
	require.NoError(t, err)
	require.NoError(t, (&sweeper{worker: f.worker}).sweep(t.Context(), s.serving()))
	assert.Equal(t, []string{"\x07Oslo\x00\x00stays"}, f.entryKeys())
}

func TestSeedingLeavesNoEntryOfWhatARowOnlySeemedToLack(t *testing.T) {
	f := newFixture(t, `value: "'d:city' in row ? row['d:city'] : 'nowhere'"`)
	written, emptied := f.change("u", "f:ann", "a"), f.change("u", "f:ann", absent)
	emptied.Op = pb.Op_OP_UPDATE
	scanned := f.change("u", "d:city", "Oslo")
	scanned.SnapshotId = "rows-0"
	written.BeforeUnknown, emptied.BeforeUnknown, scanned.BeforeUnknown = true, true, true
	require.NoError(t, f.handle(written, emptied, scanned))
	assert.Equal(t, []string{"Oslo>u"}, f.all())
}

func TestAnImageThatIsSilentAboutAnIndexedColumnIsRejected(t *testing.T) {
	f := newFixture(t, `value: ["row['d:city']", "row['d:tags']"]`)
	f.put("u", "d:city", "Oslo")
	early := f.change("u", "d:city", "Lima")
	early.Absent = nil
	require.ErrorContains(t, f.handle(early), "before column d:tags was declared; restart `rows`")
	for _, m := range []consumers.Message{f.change("u", "d:city", absent), f.change("u", "d:city", "Rome")} {
		m.Partial = true
		require.ErrorContains(t, f.handle(m), "set binlog_row_image=FULL", m.Op)
	}
}

func (f *fixture) truncation() consumers.Message {
	f.version++
	return consumers.Message{Record: &pb.Record{Form: pb.Form_FORM_NOTICE, Version: f.version, Notice: &pb.Notice{Kind: &pb.Notice_Truncate{}}}}
}

func (f *fixture) entryKeys() (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(f.kept.items)) {
		if key[0] == 0 {
			keys = append(keys, key[buildBytes:])
		}
	}
	return keys
}

func TestARowThatCannotBeIndexedIsRejectedAndLosesItsEntries(t *testing.T) {
	list := strings.Repeat("a,", 400)
	var numbers strings.Builder
	for i := range 2300 {
		fmt.Fprint(&numbers, i, ",")
	}
	for _, c := range []struct{ keys, row, column, good, bad, want string }{
		{`value: "row['d:age']"`, "u", "d:age", long(7), "seven", "int64"},
		{`value: "row['d:city']"`, "u", "d:city", "Oslo", "\xFF", "d:city"},
		{`value: "row['d:score']"`, "u", "d:score", double(1), double(math.NaN()), "NaN"},
		{`value: key, where: "100 / row['d:age'] > 1"`, "u", "d:age", long(7), long(0), "`where`"},
		{`value: "row['d:city']"`, strings.Repeat("k", 32_000), "d:city", "Oslo", strings.Repeat("x", 800), "the limit is 32759"},
		{`value: ["row['d:tags'].split(',')", "row['d:tags'].split(',')"]`, "u", "d:tags", "a", list, "more than 100000 entries"},
		{`value: "row['d:tags'].split(',')"`, strings.Repeat("k", 30_000), "d:tags", "a", numbers.String(), "64 MiB of them"},
		{`value: key, covered: ["d:raw"]`, "u", "d:raw", "a", strings.Repeat("x", 1<<20), "covered columns take"},
	} {
		f := newFixture(t, c.keys)
		f.put(c.row, c.column, c.good)
		other, bad := f.change("other", "z:z", "z"), f.change(c.row, c.column, c.bad)
		require.True(t, consumers.Rejected(f.handle(other, bad)), c.keys)
		assert.Len(t, f.all(), 1, "nothing is done out of its turn")

		err := f.handle(bad)
		assert.True(t, consumers.Rejected(err), c.keys)
		assert.ErrorContains(t, err, c.want)
		assert.Empty(t, f.all(), c.keys)

		f.put(c.row, c.column, c.good)
		bad.Position, bad.Retried = consumers.Position{}, true
		assert.True(t, consumers.Rejected(f.handle(bad)))
		assert.Len(t, f.all(), 1, c.keys)
	}
}

func TestAnEarlierBuildIsKeptCurrentWhileItAnswers(t *testing.T) {
	f := newFixture(t, `value: "row['d:city']"`)
	f.put("u", "d:city", "Oslo")
	earlier := &view{build: &build{id: firstBuild}, definition: f.own}
	f.own = defined(t, users, `value: "row['d:city'].lowerAscii()"`)
	f.targets.Store(&targets{own: &build{id: firstBuild + 1}, earlier: earlier})
	f.put("u", "d:city", "Lima")
	f.put("v", "d:city", "Lima")
	assert.Equal(t, []string{"Lima>u", "Lima>v"}, f.hits(new(pb.LookupRequest)))
	page, err := f.lookUp(t.Context(), &pb.LookupRequest{PageSize: 1})
	require.NoError(t, err)
	assert.True(t, page.EarlierDefinition)

	f.activate(firstBuild+1, f.own)
	_, err = f.lookUp(t.Context(), &pb.LookupRequest{PageToken: page.NextPageToken})
	assert.ErrorContains(t, err, "Aborted", "even though the last view is fresh")
	assert.Equal(t, []string{"lima>u", "lima>v"}, f.all())

	require.NoError(t, (&sweeper{worker: f.worker}).removeBefore(t.Context(), firstBuild+1, firstBuild))
	assert.Equal(t, []string{"\x07lima\x00\x00u", "\x07lima\x00\x00v"}, f.entryKeys())
	assert.Len(t, f.kept.items, 5)
}

func TestWhichSchemaChangesCallForASnapshot(t *testing.T) {
	d := &definition{columns: []string{"city"}}
	schema := func(cityType pb.ValueType, other string) *pb.Schema {
		return &pb.Schema{Columns: []*pb.Column{{Name: "city", Type: cityType}, {Name: other}}}
	}
	const text, number = pb.ValueType_VALUE_TYPE_STRING, pb.ValueType_VALUE_TYPE_INT64
	assert.False(t, d.isUpsetBy(&pb.SchemaChange{Schema: schema(text, "a")}))
	assert.False(t, d.isUpsetBy(&pb.SchemaChange{Previous: schema(text, "a"), Schema: schema(text, "b")}))
	assert.True(t, d.isUpsetBy(&pb.SchemaChange{Previous: schema(text, "a"), Schema: schema(number, "a")}))
	assert.True(t, d.isUpsetBy(&pb.SchemaChange{Previous: schema(text, "a"), Schema: new(pb.Schema)}))
	assert.True(t, d.isUpsetBy(&pb.SchemaChange{Previous: schema(text, "a"), Schema: schema(text, "a"), Renames: []*pb.SchemaChange_Rename{{From: "a", To: "city"}}}))
}
