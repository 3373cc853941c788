package processor

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/ledger"
)

func openStates(t *testing.T) (one, other *State) {
	d, err := openDisk(Config{CacheBytes: 1 << 20, SinkConfig: consumers.SinkConfig{Log: slog.Default()}})
	require.NoError(t, err)
	t.Cleanup(d.close)
	db, err := d.open("t", "test", 1)
	require.NoError(t, err)
	one, other = newState(new(worker), db, "t", 0), newState(new(worker), db, "t", 1)
	t.Cleanup(func() { require.NoError(t, errors.Join(one.finish(nil), other.finish(nil), db.Close())) })
	return one, other
}

func store(t *testing.T, s *State) {
	require.NoError(t, s.finish(nil))
	batch := s.db.NewBatch()
	require.NoError(t, s.flush(batch))
	require.NoError(t, batch.Commit(pebble.NoSync))
	s.reset()
}

func TestStateBehavesAsASortedMap(t *testing.T) {
	s, neighbour := openStates(t)
	neighbour.Put(nil, []byte("not ours"))
	s.set(keyPosition, []byte("not the job's"))
	store(t, neighbour)
	random := rand.New(rand.NewPCG(3, 4))
	text := func() []byte {
		b := []byte{}
		for range random.IntN(3) {
			b = append(b, "\x00\x01\x02p\xFF"[random.IntN(5)])
		}
		return b
	}
	model := map[string][]byte{}
	for range 3000 {
		switch key := text(); random.IntN(8) {
		case 0, 1:
			model[string(key)] = text()
			s.Put(key, model[string(key)])
		case 2:
			delete(model, string(key))
			s.Delete(key)
		case 3:
			store(t, s)
		case 4:
			saved := s.savepoint()
			s.Put(key, []byte("undone"))
			s.uncommitted = saved
		case 5:
			value, err := s.Get(key)
			require.NoError(t, err)
			require.Equal(t, model[string(key)], value)
		default:
			to := text()
			if random.IntN(3) == 0 {
				to = nil
			}
			var want, got []Entry
			for _, k := range slices.Sorted(maps.Keys(model)) {
				if k >= string(key) && (to == nil || k < string(to)) {
					want = append(want, Entry{[]byte(k), model[k]})
				}
			}
			for e, err := range s.Scan(key, to) {
				require.NoError(t, err)
				got = append(got, e)
				k := text() // A scan does not see what is written meanwhile.
				model[string(k)] = k
				s.Put(k, k)
			}
			require.Equal(t, want, got)
		}
	}
}

func TestManyKeysAreReadAsEachWouldBe(t *testing.T) {
	s, _ := openStates(t)
	var keys, want [][]byte
	for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(5 * fewestEach) {
		key := fmt.Append(nil, n)
		keys, want = append(keys, key), append(want, nil)
		if n%3 > 0 {
			want[len(want)-1] = key
			s.Put(key, key)
		}
		if n == 0 {
			store(t, s)
		}
	}
	got, err := s.GetAll(keys)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestAnEntryPastTheLimitIsRejected(t *testing.T) {
	s, _ := openStates(t)
	s.Put([]byte("k"), make([]byte, MaxEntryBytes-1))
	require.NoError(t, s.finish(nil))
	s.Put([]byte("k"), make([]byte, MaxEntryBytes))
	require.ErrorContains(t, s.finish(nil), "the limit is 524288")
}

func TestMarksOfAnySizeAreKept(t *testing.T) {
	s, _ := openStates(t)
	p := &partition{State: s}
	for i, size := range []int{2*MaxEntryBytes + 1, 0, 5} {
		c := ledger.Checkpoint{Next: int64(i)}
		if size > 0 {
			c.Marks = slices.Repeat([]byte{byte(i)}, size)
		}
		before, err := p.loadCheckpoint()
		require.NoError(t, err)
		p.storeCheckpoint(c)
		store(t, s)
		if size == 0 {
			c.Marks = before.Marks
		}
		got, err := (&partition{State: s}).loadCheckpoint()
		require.NoError(t, err)
		require.Equal(t, c, *got)
	}
}
