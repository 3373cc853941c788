package processor

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/ledger"
	"github.com/tailrace/tailrace/proto/record"
)

// Each line of the file is a changelog's record, as KEY=VALUE.
func TestAChangelogOfFormat1StaysReadable(t *testing.T) {
	text, err := os.ReadFile("testdata/v1/changelog.txt")
	require.NoError(t, err)
	s, _ := openStates(t)
	for line := range strings.Lines(string(text)) {
		data, err := record.Unescape(strings.TrimSpace(line))
		require.NoError(t, err)
		key, value, _ := strings.Cut(string(data), "=")
		s.set(key, []byte(value))
	}
	store(t, s)

	p := &partition{State: s}
	checkpoint, err := p.loadCheckpoint()
	require.NoError(t, err)
	assert.Equal(t, &ledger.Checkpoint{Next: 300, Marks: []byte("the marks, in pieces")}, checkpoint)
	aside, err := (&book{partitions: map[int32]*partition{0: p}}).IsAside(0, 42)
	require.NoError(t, err)
	assert.True(t, aside)
	var seen []string
	for e, err := range s.Scan(nil, nil) {
		require.NoError(t, err)
		seen = append(seen, string(e.Key)+"="+string(e.Value))
	}
	s.worker.CommitEvery = time.Minute
	s.worker.Timer = func(_ context.Context, s *State, key []byte) error {
		seen = append(seen, string(key)+" at "+s.Now().UTC().Format("05.000"))
		return nil
	}
	for _, millis := range []int64{999, 1000} {
		s.worker.Now = func() time.Time { return time.UnixMilli(millis) }
		_, err := s.fire(t.Context(), s.Now())
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"\x00binary=two", "alice=one", "alice at 01.000"}, seen)

	_, err = parsePosition([]byte{2})
	assert.ErrorIs(t, err, record.ErrUnknown)
}

func TestAPackOfFormat1StaysReadable(t *testing.T) {
	value, err := os.ReadFile("testdata/v1/pack.bin")
	require.NoError(t, err)
	r, err := record.Decode(value)
	require.NoError(t, err)
	assert.Equal(t, []Entry{{[]byte("alice"), []byte("1")}, {Key: []byte("bob")}}, unpack([]consumers.Message{{Record: r}}, 7))
	assert.Empty(t, unpack([]consumers.Message{{Record: r}}, 8))
}
