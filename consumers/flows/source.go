package flows

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace/tailrace/consumers/flows/debezium"
	"github.com/tailrace/tailrace/consumers/flows/format"
	"github.com/tailrace/tailrace/consumers/flows/ums"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/job"
	pb "github.com/tailrace/tailrace/proto"
)

// A source is a table that a flow reads, in one generation. It is for one goroutine.
type source struct {
	catalog.Table
	plan  control.Plan
	shard string          // in the flow's table, if that merges several
	own   *pb.MySQLOrigin // for what has none

	views map[string]*view // the latest, by the source's shard
	known []job.Schema     // when last asked
}

// A view is a shape in use.
type view struct {
	*shape
	of      *pb.Record // a notice with the source's schema, number and origin
	stored  []byte     // that, serialized
	number  uint32     // the flow's
	encoder format.Encoder
}

func (f *rowFlow) sourceOf(t catalog.Table, plan control.Plan) *source {
	s := &source{Table: t, plan: plan, views: map[string]*view{}}
	if f.merges() {
		s.shard = t.Name
	}
	if f.Lines != nil {
		s.own = &pb.MySQLOrigin{Kind: string(format.Log), Store: "kafka", Database: "logs", Table: t.Name}
	} else if t.MySQL != nil {
		s.own = &pb.MySQLOrigin{Store: t.Store}
	} else if namespace, name, ok := strings.Cut(t.Source, ":"); ok {
		s.own = &pb.MySQLOrigin{Kind: string(format.HBase), Store: t.Store, Database: namespace, Table: name}
	} else {
		s.own = &pb.MySQLOrigin{Kind: string(format.HBase), Store: t.Store, Database: "default", Table: t.Source}
	}
	return s
}

// originOf returns the flow's for one of the source's records. It may fill in the one that it is given.
func (s *source) originOf(r *pb.Record, to *pb.MySQLOrigin) *pb.MySQLOrigin {
	o := cmp.Or(r.Mysql, s.own)
	if s.shard == "" {
		return o
	}
	to.Store, to.Shard, to.Database, to.Table, to.Kind = o.Store, s.shard, o.Database, o.Table, o.Kind
	to.ServerId, to.Gtid, to.File, to.Position, to.RowIndex = o.ServerId, o.Gtid, o.File, o.Position, o.RowIndex
	return to
}

// schemaNotice is how a source's schema is kept.
func schemaNotice(origin *pb.MySQLOrigin, number uint32, schema *pb.Schema) *pb.Record {
	return &pb.Record{
		FormatVersion: stateFormat, SchemaVersion: number, Notice: &pb.Notice{Kind: &pb.Notice_SchemaChange{SchemaChange: &pb.SchemaChange{Schema: schema}}},
		Mysql: &pb.MySQLOrigin{Kind: origin.Kind, Store: origin.Store, Shard: origin.Shard, Database: origin.Database, Table: origin.Table},
	}
}

// viewOf takes a serialized schemaNotice.
func (f *rowFlow) viewOf(s *source, shard string, stored []byte) (_ *view, err error) {
	if v := s.views[shard]; v != nil && bytes.Equal(v.stored, stored) {
		return v, nil
	}
	v := &view{of: new(pb.Record), stored: bytes.Clone(stored)}
	if err := v.of.UnmarshalVTUnsafe(v.stored); err != nil {
		return nil, err
	}
	if v.shape, err = f.compile(s.Table, v.of.Notice.GetSchemaChange().GetSchema()); err != nil {
		return nil, fmt.Errorf("the flow does not fit the table's columns: %w", err)
	}
	// A rewind may have changed the steps, so it raises the number too.
	v.number = v.of.SchemaVersion + s.plan.Rewinds
	o := v.of.Mysql
	as := format.Table{
		Flow: f.name, Kind: cmp.Or(format.Kind(o.Kind), format.MySQL), Store: o.Store, Database: o.Database, Name: o.Table, Schema: v.schema, SchemaVersion: v.number,
	}
	switch f.Format {
	case Debezium:
		v.encoder, err = debezium.New(f.Debezium, as)
	case UMS:
		v.encoder, err = ums.New(f.UMS, as)
	default:
	}
	if err == nil {
		s.views[shard] = v
	}
	return v, err
}

func (f *rowFlow) viewWith(s *source, origin *pb.MySQLOrigin, number uint32, schema *pb.Schema) (*view, error) {
	stored, err := schemaNotice(origin, number, schema).MarshalVT()
	if err != nil {
		return nil, err
	}
	return f.viewOf(s, origin.Shard, stored)
}

// discover returns the view for a row whose schema's notice was before the flow's time, or nil if Kafka no longer has that.
func (f *rowFlow) discover(ctx context.Context, s *source, r *pb.Record) (_ *view, err error) {
	if f.fixed(s.Table) {
		return f.viewWith(s, s.own, 1, nil)
	}
	matches := func(known job.Schema) bool {
		return known.Shard == r.Mysql.GetShard() && known.Number == r.SchemaVersion
	}
	if !slices.ContainsFunc(s.known, matches) {
		if s.known, err = f.find(ctx, s.Table); err != nil {
			return nil, fmt.Errorf("read the table's schemas from Kafka: %w", err)
		}
	}
	if at := slices.IndexFunc(s.known, matches); at >= 0 && r.Mysql != nil {
		return f.viewWith(s, r.Mysql, r.SchemaVersion, s.known[at].Schema)
	}
	return nil, nil
}

// Schemas is a job.Finder for a flow's table. It works them out from those of its sources.
func (c Config) Schemas(ctx context.Context, around job.Surroundings, t catalog.Table, find job.Finder) (all []job.Schema, _ error) {
	f := &rowFlow{steps: steps{t.Name, c[t.Name]}, find: find}
	f.job = f.jobIn(around)
	tables, err := f.tables(ctx)
	if err != nil {
		return nil, err
	}
	for _, from := range tables {
		plan, err := f.job.Plan(ctx, from.Name)
		if err != nil {
			return nil, err
		}
		if plan.Destination != "" && plan.Destination != f.destination(from) {
			return nil, fmt.Errorf("flow %s has other steps in this config than those that made its table; run `tailrace reload %[1]s`, or correct the config", f.name)
		}
		schemas, err := f.schemasOf(ctx, f.sourceOf(from, plan))
		if all = append(all, schemas...); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// schemasOf leaves out the earlier ones that the steps do not fit.
func (f *rowFlow) schemasOf(ctx context.Context, s *source) (made []job.Schema, err error) {
	known := []job.Schema{{Number: 1}}
	if !f.fixed(s.Table) {
		known, err = f.find(ctx, s.Table)
	}
	seen := map[string]bool{}
	for _, one := range known {
		if shape, unfit := f.compile(s.Table, one.Schema); unfit == nil {
			made = append(made, job.Schema{Shard: cmp.Or(s.shard, one.Shard), Number: one.Number + s.plan.Rewinds, Schema: shape.schema})
		} else if !seen[one.Shard] {
			return nil, fmt.Errorf("flow %s does not fit the columns of %s: %w", f.name, s.Name, unfit)
		}
		seen[one.Shard] = true
	}
	return made, err
}
