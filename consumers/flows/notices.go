package flows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// beatEvery is how often UMS has a heartbeat.
const beatEvery = 10 * time.Second

// tick says, before a generation's first row, that the table is made anew.
func (c *call) tick(ctx context.Context) error {
	now := &pb.Record{CommitTimeMicros: c.state.Now().UnixMicro()}
	if !c.Begun && c.plan.Rewinds > 0 && c.log == nil {
		if err := c.announce(ctx, now, "", nil, staleNotice()); err != nil {
			return err
		}
	}
	if err := c.closeCancelled(ctx); err != nil {
		return err
	}
	switch c.Begun = true; {
	case c.Flow != nil && !c.Flow.Ordered: // Its topic has no heartbeats.
		return c.beat(ctx, now)
	case !c.flow.fixed(c.Table):
		return nil
	}
	if _, err := c.viewFor(ctx, now); err != nil {
		return err
	}
	return c.beat(ctx, now)
}

func staleNotice() *pb.Notice { return &pb.Notice{Kind: &pb.Notice_Stale{Stale: new(pb.Stale)}} }

// known returns the view of a shard's last schema, or nil.
func (c *call) known(shard string) (_ *view, err error) {
	v, read := c.current[shard]
	if read {
		return v, nil
	}
	stored, err := c.state.Get(schemaKey(shard))
	if stored != nil && err == nil {
		v, err = c.flow.viewOf(c.source, shard, stored)
	}
	c.current[shard] = v
	return v, err
}

func (c *call) adopt(v *view) {
	c.current[v.of.Mysql.Shard] = v
	c.state.Put(schemaKey(v.of.Mysql.Shard), v.stored)
}

// viewFor returns a row's, and announces it if it is new. It returns nil for a row that a snapshot will stand in for.
func (c *call) viewFor(ctx context.Context, r *pb.Record) (*view, error) {
	v, err := c.known(r.Mysql.GetShard())
	if err != nil || v != nil && (c.flow.fixed(c.Table) || v.of.SchemaVersion == r.SchemaVersion) {
		return v, err
	}
	switch v, err = c.flow.discover(ctx, c.source, r); {
	case err != nil:
		return nil, err
	case v == nil && c.plan.Snapshot && !c.Seeded && len(c.Open) == 0:
		return nil, nil
	case v == nil:
		return nil, fmt.Errorf("Kafka no longer has the schema of this change; fill the flow from a snapshot with `tailrace reload %s`", c.flow.name) //nolint:staticcheck // It is a name.
	}
	c.adopt(v)
	before := &pb.Record{CommitTimeMicros: r.CommitTimeMicros, Version: max(r.Version, 1) - 1, Mysql: v.of.Mysql}
	return v, c.announce(ctx, before, "", v, &pb.Notice{Kind: &pb.Notice_SchemaChange{SchemaChange: &pb.SchemaChange{Schema: v.schema}}})
}

// announce publishes a notice in the place of one of the source's records. It has a view if it is of one schema.
func (c *call) announce(ctx context.Context, at *pb.Record, snapshot string, v *view, notice *pb.Notice) error {
	out := &pb.Record{
		FormatVersion: record.FormatVersion, Form: pb.Form_FORM_NOTICE, Table: c.flow.name, Notice: notice, SnapshotId: snapshot,
		CommitTimeMicros: at.CommitTimeMicros, Version: cmp.Or(at.Version, uint64(c.state.Now().UnixMicro())), Mysql: c.originOf(at, new(pb.MySQLOrigin)),
	}
	if snapshot != "" && c.shard != "" {
		out.SnapshotId = control.ShareOf(snapshot, c.shard)
	}
	if v != nil {
		out.SchemaVersion = v.number
	}
	return c.emit(ctx, v, out)
}

func (c *call) notice(ctx context.Context, m consumers.Message) error {
	id, passed := control.PassedOn(c.flow.name, c.plan.Generation, m.SnapshotId)
	if !passed {
		return nil
	}
	switch kind := m.Notice.GetKind().(type) {
	case *pb.Notice_SchemaChange:
		return c.changeSchema(ctx, m, kind.SchemaChange)
	case *pb.Notice_SnapshotStart:
		return c.startSnapshot(ctx, m.Record, id, kind.SnapshotStart.Schema)
	case *pb.Notice_SnapshotEnd:
		return c.endSnapshot(ctx, m.Record, id)
	case *pb.Notice_Heartbeat:
		if !c.flow.IsTable() {
			return c.beat(ctx, m.Record)
		} else if c.shard != "" { // It would speak for the other tables too.
			return nil
		}
	case *pb.Notice_BulkLoad:
		return c.announce(ctx, m.Record, "", nil, staleNotice())
	case *pb.Notice_Truncate, *pb.Notice_Drop:
		c.forget(cmp.Or(c.shard, m.Mysql.GetShard()), m.Version)
		if !c.flow.IsTable() && m.Partition != 0 { // Each has a copy.
			return nil
		}
		v, err := c.known(m.Mysql.GetShard())
		if err != nil {
			return err
		}
		return c.announce(ctx, m.Record, id, v, m.Notice)
	}
	return c.announce(ctx, m.Record, id, nil, m.Notice)
}

func (c *call) startSnapshot(ctx context.Context, r *pb.Record, id string, schema *pb.Schema) (err error) {
	var v *view
	start := new(pb.SnapshotStart)
	switch {
	case c.flow.fixed(c.Table):
		v, err = c.viewFor(ctx, r)
	case schema == nil:
	case c.MySQL.Sharded && r.Mysql.GetShard() == "": // It is what the shards have in common.
		if common, unfit := c.flow.compile(c.Table, schema); unfit == nil {
			start.Schema = common.schema
		}
	default:
		if v, err = c.flow.viewWith(c.source, r.Mysql, r.SchemaVersion, schema); err == nil {
			c.adopt(v)
		}
	}
	if err != nil {
		return err
	} else if v != nil {
		start.Schema = v.schema
	}
	if c.open(opened{r.SnapshotId, r.Mysql.GetShard()}); control.AskerOf(id) == "" {
		for _, j := range c.flow.joins { // It is how the rows are looked up again.
			j.store.Forget()
		}
	}
	return c.announce(ctx, r, id, v, &pb.Notice{Kind: &pb.Notice_SnapshotStart{SnapshotStart: start}})
}

// endSnapshot passes over one that began before the flow did. Its end would remove the rows that the flow has missed.
func (c *call) endSnapshot(ctx context.Context, r *pb.Record, id string) error {
	if !c.close(opened{r.SnapshotId, r.Mysql.GetShard()}) {
		return nil
	}
	if control.AskerOf(id) == "" {
		c.forget(cmp.Or(c.shard, r.Mysql.GetShard()), r.Notice.GetSnapshotEnd().SinceVersion+1)
	}
	c.Seeded = c.Seeded || control.AskerOf(r.SnapshotId) == c.flow.name && r.Mysql.GetShard() == ""
	return c.announce(ctx, r, id, nil, r.Notice)
}

// beat gives UMS a heartbeat for each of the source's namespaces.
func (c *call) beat(ctx context.Context, at *pb.Record) error {
	if c.flow.Format != UMS || c.state.Now().Sub(c.Beat) < beatEvery {
		return nil
	}
	c.Beat = c.state.Now().UTC()
	for e, err := range c.state.Scan([]byte{keySchema}, []byte{keySchema + 1}) {
		var v *view
		if err == nil {
			v, err = c.flow.viewOf(c.source, string(e.Key[1:]), e.Value)
		}
		if err == nil {
			err = c.announce(ctx, at, "", v, &pb.Notice{Kind: &pb.Notice_Heartbeat{Heartbeat: new(pb.Heartbeat)}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *call) changeSchema(ctx context.Context, m consumers.Message, told *pb.SchemaChange) error {
	if m.Mysql == nil || told.Schema == nil {
		return errors.New("a change of schema that is not from a SQL table; let only Tailrace write to the topic")
	}
	v, err := c.flow.viewWith(c.source, m.Mysql, m.SchemaVersion, told.Schema)
	if err != nil {
		return err
	}
	c.adopt(v)
	out, stale := &pb.SchemaChange{Schema: v.schema}, false
	if told.Previous != nil {
		// If the steps do not fit that one, the flow has begun since, and its readers know nothing of it.
		if earlier, unfit := c.flow.compile(c.Table, told.Previous); unfit == nil {
			if stale, err = c.follow(out, told, earlier, v.shape); err != nil {
				return err
			}
		}
	}
	if c.flow.Select == nil && len(c.flow.Mask) == 0 { // It can quote a default.
		out.Statement = told.Statement
	}
	if err := c.announce(ctx, m.Record, "", v, &pb.Notice{Kind: &pb.Notice_SchemaChange{SchemaChange: out}}); err != nil || !stale {
		return err
	}
	if err := c.announce(ctx, m.Record, "", nil, staleNotice()); err != nil {
		return err
	}
	return c.flow.job.Refresh(ctx, c.Name, m.Published)
}

// follow says how the flow's columns have changed, and reports whether only a snapshot can tell its rows.
func (c *call) follow(out, told *pb.SchemaChange, earlier, now *shape) (stale bool, _ error) {
	out.Previous = earlier.schema
	formerly := map[string]string{}
	for _, r := range told.Renames {
		formerly[r.To] = r.From
		if was, is := earlier.masks(r.From), now.masks(r.To); was && !is {
			return false, fmt.Errorf("column %s, which is masked, has been renamed to %s; mask that too, and reload the flow", r.From, r.To)
		}
	}
	upset := func(i *input) bool { return formerly[i.name] != "" || cellNamed(told.Defaults, i.name) != nil }
	stale = slices.ContainsFunc(now.judged, upset)
	for _, o := range now.columns {
		if o.input == nil || o.input.from != sqlCell {
			continue
		}
		from := cmp.Or(formerly[o.input.name], o.input.name)
		had := slices.IndexFunc(earlier.columns, func(old *output) bool { return old.input != nil && old.input.name == from })
		same := slices.IndexFunc(earlier.columns, func(old *output) bool { return old.input != nil && old.input.name == from && old.Name == o.Name })
		switch {
		case cellNamed(told.Defaults, o.input.name) != nil:
			cell, err := c.maker.column(o, row{of: new(pb.Record), cells: told.Defaults})
			if stale = stale || err != nil; err == nil {
				out.Defaults = append(out.Defaults, proto.CloneOf(cell))
			}
		case same >= 0:
			// A hash is of the value's text, which has as many decimals as its column.
			stale = stale || o.mask == hashed && o.input.Scale != earlier.columns[same].input.Scale
		case had >= 0 && earlier.columns[had].mask == o.mask:
			out.Renames = append(out.Renames, &pb.SchemaChange_Rename{From: earlier.columns[had].Name, To: o.Name})
		default:
			stale = stale || from != o.input.name
		}
	}
	return stale, nil
}
