// Package redis is the replayer's Redis target: a hash or a JSON object for each row.
package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/check"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/redis"
	"github.com/tailrace/tailrace/internal/setting"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
	"github.com/tailrace/tailrace/replayer/flat"
)

// rowsAtOnce bounds how long Redis serves nobody else.
const rowsAtOnce = 1000

// CheckFormat judges a job's `format`.
func CheckFormat(format string) error {
	return setting.OneOf("format", cmp.Or(format, "hash"), "hash", "json")
}

type store struct {
	client *redis.Client
	json   bool
}

// New returns a job's target, in the config's Redis.
func New(j *flat.Job, format string, flush time.Duration) *flat.Target {
	s := store{j.Redis, format == "json"}
	traits := flat.Traits{Limits: flat.Limits{PartialInserts: true}, Volatile: true, Flush: cmp.Or(flush, 100*time.Millisecond), Rows: rowsAtOnce}
	if s.json {
		traits.Mode = []string{format}
	}
	return flat.NewTarget(j, s, traits)
}

func (store) Close() {}

func (s store) Open(d *flat.Decoder) (flat.Copy, error) {
	name := d.Name.String()
	if strings.ContainsAny(name, `{}*?[]\`) {
		return nil, fmt.Errorf("the name %s has a brace or a wildcard, which Redis would misread; choose another with `as` or `rename`", name)
	}
	rows := s.client.Key("rows:"+name, "")
	return &table{store: s, source: d, rows: rows, own: strings.TrimSuffix(rows, ":") + "#"}, nil
}

// A table is one copy. It is a flat.Copy. Its keys share a hash tag, so that a Cluster takes a batch as one transaction.
type table struct {
	store
	source *flat.Decoder
	// A row's key follows rows. These follow own:
	//   marks          the partitions that have a mark
	//   mark:P         that mark, as markFormat has it
	//   shards         every shard's name
	//   versions:S     a shard's rows, by their versions
	//   places         what a flow has added to each key, for its partition's sake
	rows, own string
}

func (t *table) versionsKey(shard string) string { return t.own + "versions:" + shard }

func (t *table) Load(ctx context.Context, rows []*flat.Row, moves []flat.Move) error {
	watched := []string{t.own + "watch"} // It leads a Cluster's client to the node.
	for _, m := range moves {
		watched = append(watched, t.markKey(m.Partition))
	}
	err := t.client.Watch(ctx, func(tx *goredis.Tx) error {
		texts, err := tx.MGet(ctx, watched...).Result()
		for i := 0; i < len(moves) && err == nil; i++ {
			err = t.checkMove(moves[i], fmt.Sprint(texts[1+i]))
		}
		if err == nil {
			err = t.complete(ctx, tx, rows)
		}
		if err == nil {
			_, err = tx.TxPipelined(ctx, func(pipe goredis.Pipeliner) error { return t.queue(ctx, pipe, rows, moves) })
		}
		return err
	}, watched...)
	if errors.Is(err, goredis.TxFailedErr) {
		return consumers.ErrMoved
	}
	return t.client.Explain(err)
}

func (t *table) queue(ctx context.Context, pipe goredis.Pipeliner, rows []*flat.Row, moves []flat.Move) error {
	written, shards := map[string][]goredis.Z{}, map[string]bool{}
	for _, row := range rows {
		text, versions := string(row.KeyText()), t.versionsKey(row.Schema.Shard)
		if _, place := record.CutKeyPlace(row.Key); t.source.Table.Flow != nil && place != nil && row.Op != pb.Op_OP_DELETE {
			pipe.HSet(ctx, t.own+"places", text, place)
		} else if t.source.Table.Flow != nil {
			pipe.HDel(ctx, t.own+"places", text)
		}
		if row.Op == pb.Op_OP_DELETE {
			pipe.Del(ctx, t.rows+text)
			pipe.ZRem(ctx, versions, text)
			continue
		}
		if err := t.put(ctx, pipe, t.rows+text, row); err != nil {
			return err
		}
		// A version is about the time in microseconds, which a score holds exactly until 2255.
		written[versions], shards[row.Schema.Shard] = append(written[versions], goredis.Z{Score: float64(row.Version), Member: text}), true
	}
	for key, members := range written {
		pipe.ZAdd(ctx, key, members...)
	}
	for shard := range shards {
		pipe.SAdd(ctx, t.own+"shards", shard)
	}
	for _, m := range moves {
		pipe.SAdd(ctx, t.own+"marks", m.Partition)
		pipe.Set(ctx, t.markKey(m.Partition), t.markText(m), 0)
	}
	return nil
}

// complete fills absent values in from what is stored.
func (t *table) complete(ctx context.Context, from goredis.Cmdable, rows []*flat.Row) error {
	var partial, stored []*flat.Row
	for _, row := range rows {
		if row.Op != pb.Op_OP_DELETE && row.Partial() {
			partial, stored = append(partial, row), append(stored, &flat.Row{Schema: row.Schema, Key: row.Key})
		}
	}
	if err := t.get(ctx, from, stored); err != nil {
		return err
	}
	for n, row := range partial {
		for i, v := range stored[n].Values {
			if row.Values[i].State == flat.Absent {
				row.Values[i] = v
			}
		}
	}
	return nil
}

func (t *table) Get(ctx context.Context, rows []*flat.Row) error {
	return t.client.Explain(t.get(ctx, t.client, rows))
}

// Alter has the rows written again if they would read otherwise now, since Redis cannot change them all at once.
func (t *table) Alter(ctx context.Context, c *flat.Change) error {
	if c.Earlier == nil {
		return nil
	}
	retyped := slices.ContainsFunc(c.Columns, func(column flat.Column) bool {
		i := c.Origin(column.Name, c.Earlier)
		return i < 0 && t.json || i >= 0 && (c.Earlier.Columns[i].Scale != column.Scale || c.Earlier.Columns[i].IsFloat() && c.Earlier.Columns[i].Type != column.Type)
	})
	if retyped || c.Fills() || c.Drops(c.Earlier) {
		return t.source.Refresh(ctx, c.Time, "its columns have changed")
	}
	return nil
}

// It looks at each version again. The keys that it deletes are not declared, but share the slot of those that are.
const clearScript = `for i = 3, #ARGV do
	if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[i]) or ARGV[2]) < tonumber(ARGV[2]) then
		redis.call('DEL', ARGV[1] .. ARGV[i])
		redis.call('HDEL', KEYS[2], ARGV[i])
		redis.call('ZREM', KEYS[1], ARGV[i])
	end
end
return 0`

func (t *table) Clear(ctx context.Context, c *flat.Clear) error {
	var stale int64
	if c.Most >= 0 {
		err := t.eachStale(ctx, c, func(_ string, rows []string) error {
			if stale += int64(len(rows)); stale > c.Most {
				return flat.ErrTooMany
			}
			return nil
		})
		if err != nil || stale == 0 {
			return t.client.Explain(err)
		}
	}
	return t.client.Explain(t.eachStale(ctx, c, func(versions string, rows []string) error {
		return t.client.Eval(ctx, clearScript, []string{versions, t.own + "places"}, append([]string{t.rows, strconv.FormatUint(c.Below, 10)}, rows...)).Err()
	}))
}

// onPartition returns the rows of a Clear's. It works their partition out, which is not the one that wrote them if the topic has gained some.
func (t *table) onPartition(ctx context.Context, c *flat.Clear, rows []string) (own []string, _ error) {
	parse, partitioner := record.ParseKey, kafka.NewPartitioner()
	if t.source.Table.MySQL == nil {
		parse = record.Unescape
	}
	places := new(goredis.SliceCmd)
	if t.source.Table.Flow != nil && len(rows) > 0 {
		places = t.client.HMGet(ctx, t.own+"places", rows...)
	}
	for i, text := range rows {
		key, err := parse(text)
		if places.Val() != nil {
			place, _ := places.Val()[i].(string) // It may have none.
			key = append(key, place...)
		}
		if err == nil && partitioner.Among(c.Partitions, key) == c.Partition {
			own = append(own, text)
		}
	}
	return own, places.Err()
}

// eachStale gives the rows that a Clear is for.
func (t *table) eachStale(ctx context.Context, c *flat.Clear, use func(versions string, rows []string) error) (err error) {
	shards := []string{c.Shard}
	if c.Shard == "" {
		shards, err = t.client.SMembers(ctx, t.own+"shards").Result()
	}
	for _, shard := range shards {
		versions := t.versionsKey(shard)
		old, err := t.client.ZCount(ctx, versions, "-inf", "("+strconv.FormatUint(c.Below, 10)).Result()
		for cursor, more := uint64(0), old > 0; more && err == nil; more = cursor != 0 {
			var page, rows []string
			page, cursor, err = t.client.ZScan(ctx, versions, cursor, "", rowsAtOnce).Result()
			for pair := range slices.Chunk(page, 2) {
				version, _ := strconv.ParseFloat(pair[1], 64) // It is a score.
				if version < float64(c.Below) {
					rows = append(rows, pair[0])
				}
			}
			if err == nil {
				rows, err = t.onPartition(ctx, c, rows)
			}
			if err == nil && rows != nil {
				err = use(versions, rows)
			}
		}
		if err != nil {
			return err
		}
	}
	return err
}

func (t *table) Keys(ctx context.Context, s *flat.Schema) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for name, err := range t.client.KeysUnder(ctx, t.rows) {
			text := strings.TrimPrefix(name, t.rows)
			key, foreign := s.ParseKey(text)
			if (err != nil || foreign == nil && s.KeyText(key) == text) && !yield(key, err) {
				return
			}
		}
	}
}

func (t *table) Exists(ctx context.Context) (bool, error) {
	if t.source.Restoring {
		switch marks, err := t.client.Exists(ctx, t.own+"marks").Result(); {
		case err != nil:
			return false, t.client.Explain(err)
		case marks > 0:
			return true, fmt.Errorf("%s is a job's copy; choose another name", t.source.Name)
		}
	}
	count, err := t.client.Exists(ctx, t.own+"shards").Result()
	return count > 0, t.client.Explain(err)
}

func (t *table) Check(ctx context.Context, _ []*flat.Schema, report *check.Report) {
	if _, _, err := t.Marks(ctx, flat.Epoch{}); !report.Failed(err) { // Any epoch will do to learn their format.
		report.Add(check.OK, "it is copied to the keys "+t.rows+"KEY")
	}
}
