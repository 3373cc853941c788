package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/parts"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

const (
	letterHeader = "tailrace"
	// letterLimit is the dead-letter topic's max.message.bytes. Half is left for a key-sized header and the error.
	letterLimit  = 1 << 20
	longestError = 2000
)

// A Letter is a record that a job could not handle. On its topic, the value is the record, in parts
// if it is large, and the rest is a JSON header.
type Letter struct {
	Format    int       `json:"format"`
	Partition int32     `json:"partition"` // where it stood in its table's topic
	Offset    int64     `json:"offset"`
	Published time.Time `json:"published"`
	Error     string    `json:"error"`
	Split     bool      `json:"split,omitempty"`

	Value []byte `json:"-"` // which may not be a record at all
	Next  int64  `json:"-"` // the offset after it in the dead-letter topic
	Clear int64  `json:"-"` // Next, or less if another letter's parts have begun: what lies below may be discarded
}

// Letters is one task's dead-letter topic. It keeps a letter until that has been handled again.
type Letters struct {
	board   *Board
	options []kgo.Opt
	topic   string
}

// Letters returns a task's dead letters. The options reach the same brokers as the Board's.
func (b *Board) Letters(t Task, options []kgo.Opt) Letters {
	return Letters{b, options, t.letterTopic()}
}

// Add returns once Kafka has the letter.
func (l Letters) Add(ctx context.Context, letter Letter) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	client := l.board.client
	err := kafka.Ensure(ctx, client, kafka.TopicSpec{Name: l.topic, Partitions: 1, Replication: -1, Config: map[string]string{
		"cleanup.policy": "delete", "retention.ms": "-1", "max.message.bytes": fmt.Sprint(letterLimit),
	}})
	if err != nil {
		return err
	}
	values := [][]byte{letter.Value}
	if _, err := record.Decode(letter.Value); err == nil && len(letter.Value) > letterLimit/2 {
		letter.Split, values = true, nil
		for part, err := range parts.Split(letter.Value, letterLimit/2) {
			if err != nil {
				return err
			}
			values = append(values, part)
		}
	}
	letter.Format, letter.Error = formatVersion, letter.Error[:min(len(letter.Error), longestError)]
	header, err := json.Marshal(letter)
	for i := 0; i < len(values) && err == nil; i++ { // One at a time, so that a failure leaves no hole.
		err = client.ProduceSync(ctx, &kgo.Record{Topic: l.topic, Value: values[i], Headers: []kgo.RecordHeader{{Key: letterHeader, Value: header}}}).FirstErr()
	}
	if err != nil {
		return fmt.Errorf("write to the dead-letter topic %s: %w", l.topic, err)
	}
	return nil
}

// Span returns the offsets between which the letters lie.
func (l Letters) Span(ctx context.Context) (start, end int64, err error) {
	if _, err := kafka.LayoutOf(ctx, l.board.client, l.topic); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return 0, 0, nil
	}
	starts, startsErr := kafka.StartOffsets(ctx, l.board.client, l.topic)
	ends, endsErr := kafka.EndOffsets(ctx, l.board.client, l.topic)
	if err := errors.Join(startsErr, endsErr); err != nil {
		return 0, 0, err
	}
	return starts[0], ends[0], nil
}

// Read gives the letters that are complete between two offsets, oldest first.
func (l Letters) Read(ctx context.Context, start, end int64) iter.Seq2[Letter, error] {
	return func(yield func(Letter, error) bool) {
		client, err := kgo.NewClient(slices.Concat(l.options, []kgo.Opt{
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{l.topic: {0: kgo.NewOffset().At(start)}}), kgo.FetchMaxBytes(4 * letterLimit),
		})...)
		if err != nil {
			yield(Letter{}, err)
			return
		}
		defer client.Close()
		var parts letterParts
		for start < end {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				yield(Letter{}, fmt.Errorf("read the dead-letter topic %s: %w", l.topic, err))
				return
			}
			for r := range fetches.RecordsAll() {
				if start = r.Offset + 1; start > end {
					return
				}
				letter, whole, err := parts.take(r)
				if err != nil {
					yield(letter, fmt.Errorf("the dead-letter topic %s, offset %d: %w", l.topic, r.Offset, err))
					return
				}
				if whole && !yield(letter, nil) {
					return
				}
			}
		}
	}
}

// letterParts joins large letters, which several workers may be writing at once.
type letterParts struct{ joiner parts.Joiner }

func (lp *letterParts) take(r *kgo.Record) (letter Letter, whole bool, err error) {
	if len(r.Headers) == 0 || r.Headers[0].Key != letterHeader {
		return letter, false, errors.New("not a dead letter; let only Tailrace write to the topic")
	}
	if err := json.Unmarshal(r.Headers[0].Value, &letter); err != nil {
		return letter, false, err
	}
	if letter.Format > formatVersion {
		return letter, false, fmt.Errorf("format %d: %w", letter.Format, record.ErrUnknown)
	}
	if letter.Value = r.Value; letter.Split {
		if letter.Value, err = lp.join(r); letter.Value == nil {
			return letter, false, err
		}
	}
	letter.Next, letter.Clear = r.Offset+1, r.Offset+1
	// Add gives up long before this, and the letter is then written again from its start.
	lp.joiner.Forget(0, func(_ *pb.Record, latest time.Time) bool { return r.Timestamp.Sub(latest) >= 20*writeTimeout })
	if begun, unfinished := lp.joiner.Earliest(0); unfinished {
		letter.Clear = begun
	}
	return letter, true, nil
}

func (lp *letterParts) join(r *kgo.Record) (whole []byte, err error) {
	part, err := record.Decode(r.Value)
	if err != nil {
		return nil, err
	}
	joined, err := lp.joiner.Join(parts.Place{Offset: r.Offset, Published: r.Timestamp}, part)
	if joined == nil {
		return nil, err
	}
	return joined.MarshalVT()
}

// Discard deletes the letters below an offset.
func (l Letters) Discard(ctx context.Context, end int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(l.topic, 0, end, -1)
	results, err := kadm.NewClient(l.board.client).DeleteRecords(ctx, offsets)
	if err := errors.Join(err, results.Error()); err != nil {
		return fmt.Errorf("delete retried letters from %s, which needs the right to Delete: %w", l.topic, err)
	}
	return nil
}
