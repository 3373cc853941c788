package redis

import (
	"cmp"
	"context"
	"fmt"

	goredis "github.com/redis/go-redis/v9"

	"github.com/tailrace/tailrace/proto/record"
	"github.com/tailrace/tailrace/replayer/flat"
)

// A mark starts with the version of the whole copy's format.
const (
	formatVersion = 1
	markFormat    = "%d %s %s %d %d %d %d"
)

func (t *table) markKey(partition int32) string { return fmt.Sprint(t.own, "mark:", partition) }

func (t *table) markText(m flat.Move) string {
	return fmt.Sprintf(markFormat, formatVersion, t.source.Job.Name, m.Topic, m.Generation, m.To.Next, m.To.Reread, m.To.Version)
}

// parseMark returns nil unless this job has one for an epoch.
func (t *table) parseMark(text string, epoch flat.Epoch) (*flat.Mark, error) {
	var m flat.Mark
	var format int
	var job string
	var its flat.Epoch
	_, unread := fmt.Sscanf(text, markFormat, &format, &job, &its.Topic, &its.Generation, &m.Next, &m.Reread, &m.Version)
	switch ours := unread == nil && job == t.source.Job.Name && its.Topic == epoch.Topic; {
	case format > formatVersion:
		return nil, fmt.Errorf("the copy in Redis has format %d: %w", format, record.ErrUnknown)
	case ours && its.Generation > epoch.Generation:
		return nil, fmt.Errorf("a later generation of the job has written the copy; if this lasts, run `tailrace reload %s --table %s`", job, t.source.Table.Name)
	case ours && its == epoch:
		return &m, nil
	}
	return nil, nil
}

func (t *table) Marks(ctx context.Context, epoch flat.Epoch) (map[int32]flat.Mark, []*flat.Schema, error) {
	var partitions []int32
	members := t.client.SMembers(ctx, t.own+"marks")
	if err := cmp.Or(members.Err(), members.ScanSlice(&partitions)); err != nil || len(partitions) == 0 {
		return nil, nil, t.client.Explain(err)
	}
	var keys []string
	for _, partition := range partitions {
		keys = append(keys, t.markKey(partition))
	}
	texts, err := t.client.MGet(ctx, keys...).Result()
	marks := map[int32]flat.Mark{}
	for i, text := range texts {
		m, err := t.parseMark(fmt.Sprint(text), epoch)
		if err != nil {
			return nil, nil, err
		} else if m != nil {
			marks[partitions[i]] = *m
		}
	}
	return marks, nil, t.client.Explain(err)
}

// checkMove fails the transaction unless a move begins at the stored mark. The job then reads the marks again, and Marks says why if it cannot go on.
func (t *table) checkMove(m flat.Move, text string) error {
	stored, err := t.parseMark(text, m.Epoch)
	if err != nil || (stored == nil) != (m.From == nil) || stored != nil && stored.Position != m.From.Position {
		return goredis.TxFailedErr
	}
	return nil
}
