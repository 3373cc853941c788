package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/setting"
)

// A Plan says where a generation of a task begins. It outlives Kafka's committed offsets,
// which expire, so a job that was stopped for long starts over and never skips.
type Plan struct {
	Generation int64     `json:"generation"`
	Topic      string    `json:"topic"`
	TopicID    []byte    `json:"topic_id,omitempty"`
	Offsets    []int64   `json:"offsets,omitempty"` // by partition; none while the topic does not exist
	Since      time.Time `json:"since,omitzero"`    // changes committed earlier are passed over
	// Snapshot is set if the generation begins with a snapshot of its own.
	Snapshot bool `json:"snapshot,omitempty"`
	// Covers is the time since which the task has been given all that was published.
	Covers time.Time `json:"covers,omitzero"`
	// Destination is where the task's workers say that they write. Only a snapshot lets it change.
	Destination string `json:"destination,omitempty"`
	// Rewinds is how many generations came before this one.
	Rewinds uint32 `json:"rewinds,omitempty"`
}

// A Start is where to begin. The zero value is the oldest change that Kafka has.
type Start struct {
	Snapshot bool // as Latest, and with the table's existing rows
	Latest   bool
	Time     time.Time
	// Anew lets the task's Destination change, as a snapshot does.
	Anew bool
}

func (s Start) String() string {
	switch {
	case s.Snapshot:
		return "snapshot"
	case s.Latest:
		return "latest"
	case s.Time.IsZero():
		return "earliest"
	default:
		return s.Time.Format(setting.MomentLayout)
	}
}

// ParseStart reads snapshot, earliest, latest or a time.
func ParseStart(text string, now time.Time) (start Start, err error) {
	switch text {
	case "snapshot", "earliest", "latest":
		return Start{Snapshot: text == "snapshot", Latest: text == "latest"}, nil
	}
	if start.Time, err = setting.ParseMoment(text, now); err != nil {
		return start, fmt.Errorf("%w, or snapshot, earliest or latest", err)
	}
	if start.Time.After(now) {
		return start, fmt.Errorf("%s is in the future, and the job would pass over every change until then; check the time and its zone", start.Time.Format(setting.MomentLayout))
	}
	return start, nil
}

// NewPlan turns a Start into offsets, as the topic is now.
func NewPlan(ctx context.Context, client *kgo.Client, topic string, start Start) (Plan, error) {
	plan := Plan{Topic: topic, Since: start.Time, Covers: start.Time, Snapshot: start.Snapshot}
	if start.Latest || start.Snapshot {
		plan.Covers = time.Now().UTC()
	}
	layout, err := kafka.LayoutOf(ctx, client, topic)
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return plan, nil
	case err != nil:
	case start.Latest, start.Snapshot:
		plan.Offsets, err = kafka.EndOffsets(ctx, client, topic)
	case start.Time.IsZero():
		plan.Offsets, err = kafka.StartOffsets(ctx, client, topic)
	default:
		plan.Offsets, err = kafka.OffsetsSince(ctx, client, topic, start.Time)
	}
	plan.TopicID = layout.ID[:]
	return plan, err
}

// ErrTopicChanged means that a plan's offsets, and the order of a row's changes, no longer hold.
var ErrTopicChanged = errors.New("the topic was deleted or given more partitions, so rows have changed places")

// Check returns ErrTopicChanged if the topic is no longer the one that the plan was made for.
func (p Plan) Check(ctx context.Context, client *kgo.Client) error {
	layout, err := kafka.LayoutOf(ctx, client, p.Topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) || err == nil && (len(layout.Leaders) != len(p.Offsets) || !bytes.Equal(layout.ID[:], p.TopicID)) {
		return ErrTopicChanged
	}
	return err
}
