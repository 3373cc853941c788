package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	pb "github.com/tailrace/tailrace/proto"
)

func TestADryRunWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.write("a", "b", "a")
	f.deliver(f.written)
	before, err := f.kafka.Admin.ListTopics(f.ctx)
	require.NoError(t, err)
	var emitted int
	var state []string
	run := DryRun{
		Emit: func(Output) error { emitted++; return nil },
		Inspect: func(s *State) error {
			for e, err := range s.Scan(nil, nil) {
				require.NoError(t, err)
				state = append(state, fmt.Sprintf("%s %s=%s", s.Table(), e.Key, e.Value))
			}
			return nil
		},
	}
	f.write("c", "bad", "c", "c", "c", "c")
	logic := counting()
	logic.Process = func(ctx context.Context, s *State, messages []consumers.Message) error {
		err := counting().Process(ctx, s, messages)
		if slices.ContainsFunc(messages, func(m consumers.Message) bool { return string(m.Row) == "bad" }) {
			return consumers.Reject(errors.New("bad"))
		}
		return err
	}
	require.ErrorContains(t, DryRun{}.Run(f.ctx, f.config(), logic), "partition 0: offset 2: bad")
	run.SetAside = func(m consumers.Message, _ error) { state = append(state, string(m.Row)) }
	require.NoError(t, run.Run(f.ctx, f.config(), logic))
	assert.Equal(t, []string{"bad", "(regrouped) a=2", "(regrouped) b=1", "(regrouped) c=5"}, state)
	assert.Equal(t, 8, emitted)
	after, err := f.kafka.Admin.ListTopics(f.ctx)
	require.NoError(t, err)
	assert.Equal(t, before.Names(), after.Names())
	assert.Empty(t, f.kafka.Records("out"))
}

func TestADryRunReadsWhatTheJobWould(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"job/1", "other/1", "1"} {
		value, err := (&pb.Record{FormatVersion: 1, Form: pb.Form_FORM_DELTA, Table: "t", Row: []byte(id), SnapshotId: id}).MarshalVT()
		require.NoError(t, err)
		f.deliver([]*kgo.Record{{Value: value}})
	}
	var rows []string
	run := DryRun{Emit: func(o Output) error { rows = append(rows, string(o.Key)); return nil }}
	config := f.config()
	config.Tables, config.Discover = nil, func(context.Context) ([]string, error) { return []string{"t"}, nil }
	require.NoError(t, run.Run(f.ctx, config, counting()))
	assert.Equal(t, []string{"job/1", "1"}, rows)

	config.Raw = true
	assert.ErrorContains(t, run.Run(f.ctx, config, counting()), "unset Raw")
}
