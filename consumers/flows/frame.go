package flows

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// A publisher writes to a flow's table what no one source's partition can: a snapshot's own records. They may come twice.
type publisher struct {
	target
	client *kgo.Client
	view   *view // of a log
}

// framed puts a snapshot's rows between its start and its end. That end removes nothing: each shard's own has, and a log loses no rows.
func (e *errand) framed(ctx context.Context, rows func(context.Context, *publisher) error) (err error) {
	f, p := e.flow, new(publisher)
	if p.client, err = f.job.Brokers.Connect(kgo.RecordPartitioner(kgo.ManualPartitioner())); err != nil {
		return err
	}
	defer p.client.Close()
	if err := e.open(ctx, p); err != nil {
		return err
	}
	// After an end, a second start and end with no rows between them would pass for an empty table.
	if e.Scan.Cursor == nil {
		start := new(pb.SnapshotStart)
		if p.view != nil {
			start.Schema = p.view.schema
		}
		if err := e.announce(ctx, p, &pb.Notice{Kind: &pb.Notice_SnapshotStart{SnapshotStart: start}}); err != nil {
			return err
		}
		e.Scan.Cursor = new(control.Cursor)
	}
	if err := e.board.SetScan(ctx, e.Task, e.Scan); err != nil {
		return err
	}
	if err := rows(ctx, p); err != nil {
		return err
	}
	return e.announce(ctx, p, &pb.Notice{Kind: &pb.Notice_SnapshotEnd{SnapshotEnd: &pb.SnapshotEnd{Rows: uint64(e.Scan.Rows)}}})
}

func (e *errand) open(ctx context.Context, p *publisher) (err error) {
	f := e.flow
	if p.topic, err = f.topic(f.name, "", f.job.Tables); err != nil {
		return err
	}
	if _, err := kafka.LayoutOf(ctx, p.client, p.topic.Name); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return errNotBegun
	}
	if err := p.open(ctx, p.client); err != nil || f.Lines == nil {
		return err
	}
	plan, err := f.job.Plan(ctx, f.Lines.Topic)
	if err == nil && plan.Destination != f.destination(f.logTable()) {
		err = errNotBegun
	}
	if err == nil {
		p.view, err = f.discover(ctx, f.sourceOf(f.logTable(), plan), nil)
	}
	return err
}

func (e *errand) announce(ctx context.Context, p *publisher, notice *pb.Notice) error {
	now := time.Now().UnixMicro()
	r := &pb.Record{
		FormatVersion: record.FormatVersion, Form: pb.Form_FORM_NOTICE, Table: e.flow.name, Notice: notice, SnapshotId: e.ID,
		CommitTimeMicros: now, Version: uint64(now), Mysql: new(pb.MySQLOrigin),
	}
	if p.view != nil {
		r.Mysql, r.SchemaVersion = p.view.of.Mysql, p.view.number
	}
	var copies []consumers.Message
	for _, partition := range p.partitions {
		copies = append(copies, consumers.Message{Record: r, Partition: partition})
	}
	return p.write(ctx, copies)
}

func (p *publisher) write(ctx context.Context, messages []consumers.Message) error {
	var records []*kgo.Record
	for _, m := range messages {
		for value, err := range p.values(m.Record) {
			if err != nil {
				return err
			}
			records = append(records, &kgo.Record{Topic: p.topic.Name, Partition: m.Partition, Key: m.Row, Value: value})
		}
	}
	return p.client.ProduceSync(ctx, records...).FirstErr()
}

// repeatLog gives as a log's existing rows those that its table's topic still has, from since the last rewind.
func (e *errand) repeatLog(ctx context.Context, p *publisher) error {
	options, err := e.flow.job.Brokers.Options()
	if err != nil {
		return err
	}
	reader, err := consumers.NewReader(ctx, consumers.ReaderConfig{Table: e.flow.name, Topic: p.topic.Name, Kafka: options, Until: consumers.End(), Log: e.flow.job.Log})
	if err != nil {
		return err
	}
	defer reader.Close()
	for e.Scan.Rows = 0; ; {
		messages, err := reader.Read(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		var rows []consumers.Message
		for _, m := range messages {
			if m.Form == pb.Form_FORM_IMAGE && m.SnapshotId == "" && m.SchemaVersion == p.view.number {
				m.SnapshotId, m.Version = e.ID, max(m.Version+1, uint64(time.Now().UnixMicro()))
				rows = append(rows, m)
			}
		}
		if e.Scan.Rows += int64(len(rows)); err == nil {
			err = p.write(ctx, rows)
		}
		if err == nil {
			err = e.report(ctx, nil)
		}
		if err != nil {
			return err
		}
	}
}
