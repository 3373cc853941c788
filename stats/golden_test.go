package stats

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed/fuzz"
)

// goldenState has a key of every kind.
func goldenState(t *testing.T) *memory {
	m := newMemory(t, "device", "lang")
	m.limit, m.sums = 1, true
	m.add(delta(-2*time.Hour, 300, 0, "ios", "ja"), delta(-40*day, 1, 0, "ios", "ja"))
	m.add(delta(100*ms, 2, -1<<63, "web", "日本語"), delta(100*ms, 3, 7, "x", "y"), delta(day, 1, 0, "x", "y"))
	return m
}

// The file in testdata/v1 is a changelog's keys and values in hex, and is never written again.
func TestFormatVersion1StaysReadable(t *testing.T) {
	lines, err := os.ReadFile("testdata/v1/state.txt")
	require.NoError(t, err)
	m := goldenState(t)
	written := m.values
	m.values = map[string][]byte{}
	for line := range strings.Lines(string(lines)) {
		var key, value []byte
		_, err := fmt.Sscanf(line, "%x %x", &key, &value)
		require.NoError(t, err)
		m.Put(key, value)
	}
	assert.Equal(t, m.values, written)

	m.wait(time.Second)
	assert.Equal(t, []string{
		"22:00:00.000Z,(overflow),0,0", "22:00:00.000Z,ja,300,0", "22:00:00.000Z,日本語,0,0",
		"00:00:00.000Z,(overflow),3,7", "00:00:00.000Z,ja,0,0", "00:00:00.000Z,日本語,2,-9223372036854775808",
	}, m.lines(Request{Since: "2h", Step: "2h", By: []string{"lang"}}))

	s := slot{tenths, at(newYear) + 12_300}
	assert.Equal(t, "series:100ms:176722561 total:100ms:176722561 23", fmt.Sprint(s.page(true), " ", s.page(false), " ", s.field()))
	assert.Equal(t, "total:1m:294537", slot{minutes, at(newYear)}.page(false))
}

func TestOtherVersionsAreRefused(t *testing.T) {
	_, err := decodeBucket(nil, []byte{version + 1})
	assert.ErrorContains(t, err, "stored in format 2, and this Tailrace reads 1; upgrade it")
	_, err = decodeHead(goldenState(t).values[string(headKey())][:20])
	assert.ErrorIs(t, err, errDamaged)
}

// Whatever a value holds, decoding it ends, and what decodes can be written again.
func FuzzDecoding(f *testing.F) {
	f.Add([]byte{version, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF, 0xFF, 0xFF, 0x0F})
	f.Add(bucket{{1, amount{count: 2}}}.encode())
	f.Add(labels{{"a", "b"}}.encode())
	f.Fuzz(func(t *testing.T, value []byte) {
		defer fuzz.Capped(t, len(value))()
		if b, err := decodeBucket(nil, value); err == nil {
			again, err := decodeBucket(nil, b.encode())
			require.NoError(t, err)
			require.Equal(t, b, again)
		}
		if h, err := decodeHead(value); err == nil {
			again, err := decodeHead(h.encode())
			require.NoError(t, err)
			require.Equal(t, h, again)
		}
		if l, err := decodeLabels(value); err == nil {
			again, err := decodeLabels(l.encode())
			require.NoError(t, err)
			require.Equal(t, l, again)
		}
	})
}
