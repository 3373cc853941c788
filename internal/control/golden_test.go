package control

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/proto/record"
)

// The files in testdata/v1 are as topics hold them, and are never written again.
func TestFormatVersion1StaysReadable(t *testing.T) {
	lines, err := os.ReadFile("testdata/v1/control.jsonl")
	require.NoError(t, err)
	b := &Board{values: map[key]value{}}
	for line := range bytes.Lines(lines) {
		var pair [2]json.RawMessage
		require.NoError(t, json.Unmarshal(line, &pair))
		require.NoError(t, b.apply(&kgo.Record{Key: pair[0], Value: pair[1]}))

		// Compaction compares keys by their bytes, so those must not change either.
		var k key
		require.NoError(t, json.Unmarshal(pair[0], &k))
		again, err := json.Marshal(k)
		require.NoError(t, err)
		assert.Equal(t, string(pair[0]), string(again))
	}
	task, newYear := Task{"copy", "chat:messages"}, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	desired, err := b.Desired(task)
	require.NoError(t, err)
	assert.Equal(t, Desired{Paused: true, RetryUntil: 3, Plan: &Plan{
		1767225603120, "tailrace-chat--messages-v1", []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, []int64{7, 0}, newYear,
	}}, desired)
	assert.Equal(t, map[string]Heartbeat{
		"w1": {newYear.Add(3 * time.Second), map[string]Progress{"chat:messages": {Failing, "no such table", 1.5}}},
	}, b.heartbeats("copy"))
	assert.Equal(t, "tailrace.copy.chat:messages.7", task.Group(7))
	assert.Equal(t, "tailrace.dead.copy.chat--messages", b.Letters(task, nil).topic)
	assert.Equal(t, Status{Task: task, Progress: Progress{State: Paused}}, b.Report(task), "a silent worker does not count")

	header, err := os.ReadFile("testdata/v1/letter-header.json")
	require.NoError(t, err)
	letter, _, err := parseLetter(&kgo.Record{Value: []byte("v"), Headers: []kgo.RecordHeader{{Key: "tailrace", Value: header}}}, nil)
	require.NoError(t, err)
	assert.Equal(t, Letter{1, 2, 41, newYear.Add(3 * time.Second), "too long", false, []byte("v"), 1}, letter)
}

func TestANewerFormatStopsAndANewerKindDoesNot(t *testing.T) {
	b := &Board{values: map[key]value{}}
	require.NoError(t, b.apply(&kgo.Record{Key: []byte(`{"kind":"later"}`), Value: []byte(`{"format":1,"later":{}}`)}))
	assert.ErrorIs(t, b.apply(&kgo.Record{Key: []byte(`{"kind":"plan"}`), Value: []byte(`{"format":2}`)}), record.ErrUnknown)
}
