package stats

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tailrace/tailrace/internal/redis"
	"github.com/tailrace/tailrace/internal/retry"
)

// A reader is a source in Redis, for one query. It fails with redis.ErrNotReady if Redis is flushed meanwhile.
type reader struct {
	mirror *redis.Mirror
	first  redis.Position
}

func (r *reader) read(ctx context.Context, queue func(goredis.Pipeliner, string)) error {
	position, err := r.mirror.Read(ctx, queue)
	switch {
	case err != nil:
		return err
	case r.first.Prefix == "":
		r.first = position
	case r.first.Prefix != position.Prefix:
		return redis.ErrNotReady
	}
	return nil
}

func (r *reader) head(ctx context.Context) (*head, error) {
	var reply *goredis.SliceCmd
	if err := r.read(ctx, func(pipe goredis.Pipeliner, prefix string) { reply = pipe.MGet(ctx, prefix+redisHead) }); err != nil {
		return nil, err
	}
	return decodeHead(valuesOf(reply)[0])
}

// valuesOf has nil for what is absent.
func valuesOf(reply *goredis.SliceCmd) [][]byte {
	values := make([][]byte, len(reply.Val()))
	for i, value := range reply.Val() {
		if text, present := value.(string); present {
			values[i] = []byte(text)
		}
	}
	return values
}

func (r *reader) buckets(ctx context.Context, res resolution, from, to instant, split bool, visit func(instant, bucket) error) error {
	// Redis serves nobody else during a read, so each is kept to about a megabyte.
	span := 50 * pageSize * res.width()
	if split {
		span = 2 * pageSize * res.width()
	}
	var b bucket
	for start := from; start < to; {
		values, err := r.pages(ctx, res, start, min(to, start.add(span)), split)
		if err != nil {
			return err
		}
		for _, value := range values {
			if b, err = decodeBucket(b[:0], value); err == nil && len(b) > 0 {
				err = visit(start, b)
			}
			if err != nil {
				return err
			}
			start = start.add(res.width())
		}
	}
	return nil
}

// pages returns a value for each bucket of a range.
func (r *reader) pages(ctx context.Context, res resolution, from, to instant, split bool) (values [][]byte, err error) {
	var replies []*goredis.SliceCmd
	err = r.read(ctx, func(pipe goredis.Pipeliner, prefix string) {
		replies = nil
		span := pageSize * res.width()
		for start := from; start < to; start = start.floor(span).add(span) {
			first := slot{res, start}
			fields := make([]string, start.steps(min(to, start.floor(span).add(span)), res.width()))
			for i := range fields {
				fields[i] = strconv.Itoa(first.field() + i)
			}
			replies = append(replies, pipe.HMGet(ctx, prefix+first.page(split), fields...))
		}
	})
	for _, reply := range replies {
		values = append(values, valuesOf(reply)...)
	}
	return values, err
}

// labels waits a little for any that are missing: one Kafka transaction can reach Redis in several writes.
func (r *reader) labels(ctx context.Context, ids []seriesID) ([]labels, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	fields := make([]string, len(ids))
	for i, id := range ids {
		fields[i] = strconv.FormatUint(uint64(id), 10)
	}
	for range 50 {
		var reply *goredis.SliceCmd
		if err := r.read(ctx, func(pipe goredis.Pipeliner, prefix string) { reply = pipe.HMGet(ctx, prefix+redisLabels, fields...) }); err != nil {
			return nil, err
		}
		if values := valuesOf(reply); !slices.ContainsFunc(values, func(value []byte) bool { return value == nil }) {
			return decodeEachLabels(values)
		}
		if err := retry.Sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
	return nil, redis.ErrNotReady
}

func decodeEachLabels(values [][]byte) (found []labels, err error) {
	found = make([]labels, len(values))
	for i := 0; i < len(values) && err == nil; i++ {
		found[i], err = decodeLabels(values[i])
	}
	return found, err
}

// staleAfter is longer than one worker takes to replace another.
const staleAfter = 5 * time.Second

// staleness notes that nobody has kept the copy up lately.
func (r *reader) staleness() (notes []string) {
	if r.first.Age > staleAfter {
		notes = append(notes, fmt.Sprintf("Redis was last up to date %.0fs ago, so later counts are too low; see that `tailrace run` is running, and its log", r.first.Age.Seconds()))
	}
	return notes
}
