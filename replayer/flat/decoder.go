package flat

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/expr"
	"github.com/tailrace/tailrace/internal/verify"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/replayer/claims"
)

// noPartition is that of a retried dead letter, which moves no offset.
const noPartition = -1

// An Event is what a message comes to: one of these, or nothing but its Position.
type Event struct {
	Row    *Row
	Change *Change
	Clear  *Clear

	Partition int32
	Position  consumers.Position
	Version   uint64
}

// A Clear removes the rows of one partition that are older than a version.
type Clear struct {
	Partition, Partitions int32
	Shard                 string // empty for all
	Below                 uint64
	Micros                int64
	// Kind is truncate, drop or snapshot_end.
	Kind string
	// Most is how many rows may go unasked, or -1 for any number. Rows that were only not found may be missed by a source that is wrong.
	Most int64
}

// An outcome is what became of a message.
type outcome int

const (
	noticed outcome = iota
	written
	scanned
	filtered
	superseded // by a snapshot
	outcomes
)

type schemaID struct {
	shard  string
	number uint32
}

// A Decoder is one table's, for one goroutine at a time.
type Decoder struct {
	*Job
	Table catalog.Table
	Name  Name

	converter
	where   *expr.Predicate
	schemas map[schemaID]*Schema // nil for one that cannot be found
	common  *pb.Schema           // of all shards, in a restore
	altered map[alteration]int
	// superseding keeps a long run of such batches from flooding the log.
	superseding rate.Sometimes
}

// NewDecoder claims a table's copy.
func (j *Job) NewDecoder(table string, limits Limits) (_ *Decoder, err error) {
	d := &Decoder{Job: j, converter: converter{Policy: j.Copies.Policy, Limits: limits}, schemas: map[schemaID]*Schema{}, altered: map[alteration]int{}}
	d.superseding.Interval = time.Minute
	if d.Table, err = j.Tables.Table(table); err != nil {
		return nil, err
	}
	if d.Name, err = j.Copies.NameOf(table); err != nil {
		return nil, err
	}
	if d.where, err = j.Copies.predicate(); err == nil {
		err = checkWhere(d.where, d.Table)
	}
	if err == nil && d.Table.MySQL == nil {
		d.schemas[schemaID{}], err = j.Copies.hbaseSchema(d.Table)
	}
	if err != nil {
		return nil, err
	}
	return d, j.Claims.Take(claims.Claim{Store: j.Store, Name: d.Name.String(), Job: j.Name}, table)
}

// Learn takes the schemas that a target has stored, whose notices may be long past.
func (d *Decoder) Learn(schemas []*Schema) {
	shape := d.Copies.shape(d.Table)
	for _, s := range schemas {
		if s.Shape == shape && d.Table.MySQL != nil {
			d.schemas[schemaID{s.Shard, s.Number}] = s
		}
	}
}

// Refresh has the job given a snapshot, unless one has been asked for since some time.
func (d *Decoder) Refresh(ctx context.Context, since time.Time, why string) error {
	if d.Restoring {
		return nil
	}
	d.logRefresh(why)
	return d.Job.Refresh(ctx, d.Table.Name, since)
}

func (d *Decoder) logRefresh(why string) {
	d.Log.Info("the copy needs a snapshot", "job", d.Job.Name, "table", d.Table.Name, "because", why)
}

// Plan returns the table's present epoch, and how many partitions that has.
func (d *Decoder) Plan(ctx context.Context) (_ Epoch, partitions int32, _ error) {
	plan, err := d.Job.Plan(ctx, d.Table.Name)
	if err != nil || plan.Offsets == nil {
		return Epoch{}, 0, cmp.Or(err, errors.New("the job has yet to begin the table; start it first"))
	}
	return Epoch{plan.Generation, hex.EncodeToString(plan.TopicID)}, int32(len(plan.Offsets)), nil
}

// EpochOf returns that which a worker is taking up.
func EpochOf(lease consumers.Lease) Epoch {
	return Epoch{lease.Generation, hex.EncodeToString(lease.TopicID)}
}

// Decode converts a whole batch, or nothing. The events keep no record, only its bytes.
func (d *Decoder) Decode(ctx context.Context, batch consumers.Batch) ([]Event, error) {
	events, counts := make([]Event, 0, len(batch.Messages)), [outcomes]int{}
	var since time.Time
	clear(d.altered)
	for _, m := range batch.Messages {
		e := Event{Partition: m.Partition, Position: m.Position, Version: m.Version}
		result, err := d.decode(ctx, m, batch.Partitions, &e)
		if err != nil {
			return nil, err
		}
		// A retried dead letter may be older than what the copy has had since.
		retried := m.Retried
		if retried && d.AnyOrder && e.Row != nil {
			e.Partition, e.Row.Retried, retried = noPartition, true, false
		}
		if retried && e.Row != nil || result == superseded {
			if result = superseded; m.Published.After(since) {
				since = m.Published
			}
		}
		if counts[result]++; !retried {
			events = append(events, e)
		}
	}
	if !since.IsZero() && !d.Restoring {
		d.superseding.Do(func() { d.logRefresh("some changes cannot be applied in their place") })
		if err := d.Job.Refresh(ctx, d.Table.Name, since); err != nil {
			return nil, err
		}
	}
	for result, name := range map[outcome]string{written: "written", scanned: "snapshot", filtered: "filtered", superseded: "superseded"} {
		d.Rows.WithLabelValues(d.Table.Name, name).Add(float64(counts[result]))
	}
	for _, reason := range []alteration{"invalid_date", "invalid_enum", "nul"} {
		d.Altered.WithLabelValues(d.Table.Name, string(reason)).Add(float64(d.altered[reason]))
	}
	return events, nil
}

func (d *Decoder) decode(ctx context.Context, m consumers.Message, partitions int32, e *Event) (_ outcome, err error) {
	if m.Notice.GetSnapshotEnd() != nil && !d.Restoring {
		if within, err := d.BeganWithin(ctx, d.Table, m); within || err != nil {
			return noticed, err
		}
	}
	if m.Form == pb.Form_FORM_NOTICE {
		if err := d.notice(m, partitions, e); err != nil {
			return noticed, err
		}
		return noticed, d.followWhere(ctx, m)
	}
	s, err := d.schema(ctx, m.Record)
	if s == nil {
		return superseded, err
	}
	if e.Row, err = d.row(m.Record, s); err != nil {
		return filtered, consumers.Reject(fmt.Errorf("row %s: %w", s.KeyText(m.Row), err))
	}
	if e.Row == nil {
		return filtered, nil
	}
	if e.Row.Partition = m.Partition; e.Row.Snapshot {
		return scanned, nil
	}
	return written, nil
}

func (d *Decoder) idOf(r *pb.Record) schemaID {
	switch {
	case d.Table.MySQL == nil:
		return schemaID{}
	case d.Restoring:
		return schemaID{shard: r.Mysql.GetShard()}
	}
	return schemaID{r.Mysql.GetShard(), r.SchemaVersion}
}

// schema returns a row's. For a job that began after its notice, it asks what the bridge has published.
func (d *Decoder) schema(ctx context.Context, r *pb.Record) (*Schema, error) {
	id := d.idOf(r)
	if s, asked := d.schemas[id]; asked {
		return s, nil
	}
	var s *Schema
	var err error
	if d.Restoring {
		s, err = d.Copies.sqlSchema(d.Table, id.shard, 0, d.common)
	} else if _, err = d.published(ctx); err == nil {
		s = d.schemas[id]
	}
	if err == nil {
		d.schemas[id] = s
	}
	return s, err
}

// published returns the current schema of each shard.
func (d *Decoder) published(ctx context.Context) (map[string]*Schema, error) {
	if d.Table.MySQL == nil {
		return map[string]*Schema{"": d.schemas[schemaID{}]}, nil
	}
	found, err := d.Published(ctx, d.Table)
	if err != nil {
		return nil, fmt.Errorf("read the table's schemas from Kafka: %w", err)
	}
	current := map[string]*Schema{}
	for _, p := range found {
		s, err := d.Copies.sqlSchema(d.Table, p.Shard, p.Number, p.Schema)
		if current[p.Shard] == nil {
			if current[p.Shard] = s; err != nil {
				return nil, err
			}
		}
		if id := (schemaID{p.Shard, p.Number}); d.schemas[id] == nil {
			d.schemas[id] = s
		}
	}
	return current, nil
}

func (d *Decoder) notice(m consumers.Message, partitions int32, e *Event) (err error) {
	wipe := &Clear{Partition: m.Partition, Partitions: partitions, Shard: m.Mysql.GetShard(), Below: m.Version, Micros: m.CommitTimeMicros, Most: -1}
	switch kind := m.Notice.Kind.(type) {
	case *pb.Notice_SchemaChange:
		e.Change, err = d.change(m, kind.SchemaChange)
	case *pb.Notice_SnapshotStart:
		if d.Table.MySQL == nil {
			e.Change = &Change{Schema: d.schemas[schemaID{}], Since: m.Version, Time: m.Published, Scanning: true}
		} else if schema := kind.SnapshotStart.Schema; schema != nil && (m.Mysql.GetShard() != "" || !d.Table.MySQL.Sharded) {
			e.Change, err = d.change(m, &pb.SchemaChange{Schema: schema})
		} else {
			d.common = schema
		}
	case *pb.Notice_Truncate:
		wipe.Kind, e.Clear = "truncate", wipe
	case *pb.Notice_Drop:
		if wipe.Kind, e.Clear = "drop", wipe; m.Mysql.GetFile() == "" { // It is not from the binlog.
			wipe.Most = 0
		}
	case *pb.Notice_SnapshotEnd:
		wipe.Kind, wipe.Below, wipe.Most = "snapshot_end", kind.SnapshotEnd.SinceVersion+1, verify.MayRemove(int64(kind.SnapshotEnd.Rows), partitions)
		e.Clear = wipe
	case *pb.Notice_SetAside:
		d.Log.Warn("the source is set aside, so its copy grows stale", "job", d.Job.Name, "table", d.Table.Name, "reason", kind.SetAside.Reason)
	}
	return err
}

// followWhere sees that the same rows match after a change of schema, or has them all judged again.
func (d *Decoder) followWhere(ctx context.Context, m consumers.Message) error {
	told := m.Notice.GetSchemaChange()
	if d.where == nil || len(told.GetPrevious().GetColumns()) == 0 {
		return nil
	}
	used, others := d.where.Reads()
	for _, name := range used {
		named := func(c *pb.Column) bool { return c.Name == name }
		if slices.ContainsFunc(told.Previous.Columns, named) && !slices.ContainsFunc(told.Schema.GetColumns(), named) {
			return fmt.Errorf("the job's `where` uses the column %s, which has been renamed or dropped; correct it, and reload the table", name)
		}
		others = others || slices.ContainsFunc(told.Defaults, func(c *pb.Cell) bool { return string(c.Qualifier) == name }) ||
			slices.ContainsFunc(told.Renames, func(r *pb.SchemaChange_Rename) bool { return r.To == name })
	}
	if others {
		return d.Refresh(ctx, m.Published, "a column of its `where` has other values")
	}
	return nil
}

func (d *Decoder) change(m consumers.Message, told *pb.SchemaChange) (*Change, error) {
	id := d.idOf(m.Record)
	s, err := d.Copies.sqlSchema(d.Table, id.shard, id.number, told.Schema)
	if err != nil {
		return nil, err
	}
	c := &Change{Schema: s, Since: m.Version, Time: m.Published, Told: told.Previous != nil, Renames: map[string]string{}, Defaults: map[string]Value{}}
	if c.Scanning = m.SnapshotId != ""; len(told.Previous.GetColumns()) > 0 {
		c.Earlier, _ = d.Copies.sqlSchema(d.Table, id.shard, id.number-1, told.Previous)
	}
	for _, r := range told.Renames {
		if d.Copies.keeps(r.To) && !d.Copies.keeps(r.From) {
			return nil, fmt.Errorf("column %s, which the job leaves out, was renamed to %s; leave that out too, or take both in, and reload the table", r.From, r.To)
		} else if d.Copies.keeps(r.To) {
			c.Renames[nameOf(r.To)] = nameOf(r.From)
		}
	}
	for _, cell := range told.Defaults {
		if i := indexOf(s.Columns, 0, cell); i >= 0 {
			if c.Defaults[s.Columns[i].Name], _, err = d.value(&s.Columns[i], cell); err != nil {
				return nil, fmt.Errorf("the default of column %s: %w", cell.Qualifier, err)
			}
		}
	}
	if known := d.schemas[id]; known != nil && known.Equal(s) {
		c.Schema = known
	}
	d.schemas[id] = c.Schema
	return c, nil
}
