package gateway

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/tailrace/tailrace/abuse/penalty"
	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/setting"
	pb "github.com/tailrace/tailrace/proto"
)

const (
	tableFamily = "p"
	tableChunk  = 500
	// compareEvery is how soon a table that was truncated is whole again.
	compareEvery = 10 * time.Minute
)

// TableConfig names an HBase table for application servers to read: a store, or a section with one.
type TableConfig struct {
	Store string `yaml:"store"`
	Table string `yaml:"table"`
}

// ShorthandKey implements setting.Shorthand.
func (TableConfig) ShorthandKey() string { return "store" }

// SetDefaults implements setting.Defaulter.
func (c *TableConfig) SetDefaults() { c.Table = "tailrace_penalties" }

var tableName = regexp.MustCompile(`^(\w{1,100}:)?\w[\w.-]{0,150}$`)

func (c TableConfig) validate(stores []string) error {
	if !tableName.MatchString(c.Table) {
		return setting.In("table", errors.New("write TABLE or NAMESPACE:TABLE, in ASCII letters, digits, '_', '.' and '-'"))
	}
	return setting.In("store", setting.OneOf("HBase store", c.Store, stores...))
}

// A table has a row for each penalized subject, and a cell for each kind of penalty, which HBase expires.
//
// Every gateway writes it. A row's timestamp is its standing's version, which all of them agree on,
// and each write deletes what is older. So a late write is hidden, and a repeated one changes nothing.
type table struct {
	TableConfig
	client  *hbase.Client
	view    *penalty.View
	metrics *metrics
	log     *slog.Logger
}

func (t *table) run(ctx context.Context) {
	for pause := time.Duration(0); retry.Sleep(ctx, pause) == nil; {
		err := t.keep(ctx)
		if err == nil || errors.Is(err, penalty.ErrBehind) || ctx.Err() != nil {
			pause = 0
			continue
		}
		t.metrics.hbaseErrors.Inc()
		t.log.Warn("the penalties' HBase table is not being kept up to date; trying again", "store", t.Store, "table", t.Table, "error", err)
		pause = min(2*pause+time.Second, 30*time.Second)
	}
}

// keep mends the table, and then follows the View until it is time to compare them again.
func (t *table) keep(ctx context.Context) error {
	if err := t.view.Sync(ctx); err != nil {
		return err
	}
	cursor := t.view.Cursor()
	if err := t.ensure(ctx); err != nil {
		return err
	}
	if err := t.mend(ctx); err != nil {
		return err
	}
	for due := time.After(compareEvery); ; {
		subjects, more, err := t.view.Changed(&cursor, tableChunk)
		if err == nil {
			err = t.write(ctx, subjects)
		}
		if err != nil {
			return err
		}
		if len(subjects) > 0 {
			continue
		}
		select {
		case <-more:
		case <-due:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (t *table) ensure(ctx context.Context) error {
	schema, err := t.client.Describe(ctx, t.Table)
	if _, missing := errors.AsType[*hbase.MissingTableError](err); missing {
		err = t.client.CreateTable(ctx, hbase.Schema{Table: t.Table, Families: []hbase.Family{{
			Name: tableFamily, Attributes: map[string]string{"VERSIONS": "1", "IN_MEMORY": "true", "BLOOMFILTER": "ROW"},
			// A week, in which a tombstone outlives major compactions and goes on hiding late writes.
			Configuration: map[string]string{"hbase.hstore.time.to.purge.deletes": "604800000"},
		}}}, nil)
		if errors.Is(err, hbase.ErrTableExists) {
			return nil
		}
		return err
	}
	return cmp.Or(err, fitTable(schema))
}

// fitTable refuses a table that may be someone else's, since rows that no penalty accounts for are deleted.
func fitTable(schema hbase.Schema) error {
	if len(schema.Families) != 1 || schema.Family(tableFamily) == nil {
		return fmt.Errorf("table %s must have just the column family %s; name a table of its own in abuse.hbase.table", schema.Table, tableFamily)
	}
	return nil
}

// mend writes each row that is not as the View has it.
func (t *table) mend(ctx context.Context) error {
	stored := map[string]int64{}
	for row, err := range t.client.Scan(ctx, t.Table, nil, nil, hbase.ReadOptions{}) {
		if err != nil {
			return err
		}
		if subject := string(row.Key); len(row.Cells) > 0 && penalty.CheckSubject(subject) == nil {
			stored[subject] = slices.MinFunc(row.Cells, func(a, b *pb.Cell) int { return cmp.Compare(a.GetTimestamp(), b.GetTimestamp()) }).GetTimestamp()
		}
	}
	var wrong []string
	for subject, version := range stored {
		if t.view.Standing(subject).Version > version {
			wrong = append(wrong, subject)
		}
	}
	for _, subject := range t.view.Subjects() {
		if _, has := stored[subject]; !has && len(t.view.Standing(subject).InForce(time.Now())) > 0 {
			wrong = append(wrong, subject)
		}
	}
	for subjects := range slices.Chunk(wrong, tableChunk) {
		if err := t.write(ctx, subjects); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) write(ctx context.Context, subjects []string) error {
	if len(subjects) == 0 {
		return nil
	}
	seen := t.view.Progress()
	var rows []hbase.Mutation
	for _, subject := range subjects {
		row, err := rowOf(subject, t.view.Standing(subject), time.Now())
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	if !seen.Loaded || t.view.Progress().TopicID != seen.TopicID {
		return penalty.ErrBehind
	}
	if err := t.client.Apply(ctx, t.Table, rows); err != nil {
		return err
	}
	t.metrics.hbaseRows.Add(float64(len(rows)))
	return nil
}

// rowOf puts before it deletes, so that a reader never finds a penalized subject's row empty.
func rowOf(subject string, standing penalty.Standing, now time.Time) (hbase.Mutation, error) {
	row, kinds := hbase.Mutation{Row: []byte(subject)}, map[string]bool{}
	for _, p := range standing.InForce(now) {
		life := p.Until.UnixMilli() - standing.Version
		if kinds[p.Kind] || life <= 0 {
			continue
		}
		kinds[p.Kind] = true
		value, err := json.Marshal(p)
		if err != nil {
			return row, err
		}
		row.Cells = append(row.Cells, &pb.Cell{
			Kind: pb.CellKind_CELL_KIND_PUT, Family: []byte(tableFamily), Qualifier: []byte(p.Kind), Timestamp: standing.Version, Value: value,
			Tags: []*pb.Tag{{Type: hbase.TagTTL, Value: binary.BigEndian.AppendUint64(nil, uint64(life))}},
		})
	}
	row.Cells = append(row.Cells, &pb.Cell{Kind: pb.CellKind_CELL_KIND_DELETE_FAMILY, Family: []byte(tableFamily), Timestamp: max(0, standing.Version-1)})
	return row, nil
}
