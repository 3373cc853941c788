package control

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/parts"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// The files in testdata/v1 are as topics hold them, and are never written again.
func goldenBoard(t *testing.T, name string) *Board {
	lines, err := os.ReadFile("testdata/v1/" + name)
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
	return b
}

func TestFormatVersion1StaysReadable(t *testing.T) {
	b := goldenBoard(t, "control.jsonl")
	task, newYear := Task{"copy", "chat:messages"}, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	desired, err := b.Desired(task)
	require.NoError(t, err)
	assert.Equal(t, Desired{Paused: true, RetryUntil: 3, Plan: &Plan{
		1767225603120, "tailrace-chat--messages-v1", []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, []int64{7, 0}, newYear, false, time.Time{}, "", 0,
	}}, desired)
	assert.Equal(t, map[string]Heartbeat{
		"w1": {newYear.Add(3 * time.Second), map[string]Progress{"chat:messages": {State: Failing, Error: "no such table", Rate: 1.5}}},
	}, b.heartbeats("copy"))
	assert.Equal(t, "tailrace.copy.chat:messages.7", task.Group(7))
	assert.Equal(t, "tailrace.dead.copy.chat--messages", b.Letters(task, nil).topic)
	assert.Equal(t, Status{Task: task, Progress: Progress{State: Paused}}, b.Report(task), "a silent worker does not count")

	header, err := os.ReadFile("testdata/v1/letter-header.json")
	require.NoError(t, err)
	letter, _, err := new(letterParts).take(&kgo.Record{Value: []byte("v"), Headers: []kgo.RecordHeader{{Key: "tailrace", Value: header}}})
	require.NoError(t, err)
	assert.Equal(t, Letter{1, 2, 41, newYear.Add(3 * time.Second), "too long", false, []byte("v"), 1, 1}, letter)
}

func TestANewerFormatStopsAndANewerKindDoesNot(t *testing.T) {
	b := &Board{values: map[key]value{}}
	require.NoError(t, b.apply(&kgo.Record{Key: []byte(`{"kind":"later"}`), Value: []byte(`{"format":1,"later":{}}`)}))
	assert.ErrorIs(t, b.apply(&kgo.Record{Key: []byte(`{"kind":"plan"}`), Value: []byte(`{"format":2}`)}), record.ErrUnknown)
}

func TestAnUnfinishedLetterIsNotClearedUntilItsWriterMustBeDead(t *testing.T) {
	whole, err := (&pb.Record{FormatVersion: 1, Form: pb.Form_FORM_NOTICE, Table: strings.Repeat("t", 10), Notice: &pb.Notice{
		Kind: &pb.Notice_BulkLoad{BulkLoad: &pb.BulkLoad{Files: []*pb.BulkLoad_File{{Name: strings.Repeat("f", 500)}}}},
	}}).MarshalVT()
	require.NoError(t, err)
	var joiner letterParts
	take := func(offset int64, minute time.Duration, header string, value []byte) Letter {
		letter, _, err := joiner.take(&kgo.Record{
			Offset: offset, Timestamp: time.Time{}.Add(minute * time.Minute), Value: value, Headers: []kgo.RecordHeader{{Key: letterHeader, Value: []byte(header)}},
		})
		require.NoError(t, err)
		return letter
	}
	for first, err := range parts.Split(whole, 300) {
		require.NoError(t, err)
		take(5, 0, `{"split":true}`, first)
		break
	}
	assert.EqualValues(t, 5, take(6, 1, "{}", nil).Clear)
	assert.EqualValues(t, 8, take(7, 10, "{}", nil).Clear)
}

func TestSnapshotRecordsOfFormatVersion1StayReadable(t *testing.T) {
	b := goldenBoard(t, "snapshots.jsonl")
	task, newYear := Task{"copy", "messages"}, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	desired, err := b.Desired(task)
	require.NoError(t, err)
	assert.Equal(t, Desired{Reloading: true, Gap: newYear, Plan: &Plan{
		Generation: 7, Topic: "tailrace-messages-v1", Snapshot: true, Covers: newYear, Destination: "standby/messages",
	}}, desired)
	open, err := b.OpenSnapshots()
	require.NoError(t, err)
	assert.Equal(t, []Snapshot{{task, Request{ID: task.SnapshotID(7), Time: newYear, Rate: 500, Regions: 2, NoPeer: true}, Scan{
		ID: "copy/7", Time: newYear.Add(time.Second), Error: "busy", Rows: 12, Fraction: 0.25,
		Cursor: &Cursor{Families: []string{"d"}, Begun: []KeyRange{{[]byte("c\x00"), []byte("m")}}, Rest: &KeyRange{Start: []byte("m")}},
	}}}, open)
	for table, want := range map[string]State{"done": Ended, "stopped": Cancelled} {
		s, _ := b.Snapshot(Task{Table: table})
		assert.Equal(t, want, s.State())
	}
}
