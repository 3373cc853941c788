package app

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/expr"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/setting"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/proto/record"
)

// TailOptions say what `tailrace tail` prints.
type TailOptions struct {
	Table string
	From  string // start, end or a time; by default end, or start if Until is set
	Until string // end or a time; by default never
	Row   string // as tail shows it
	Where string // an expression; by default every change matches
	Limit int    // zero for none

	Images bool
}

// Tail prints a table's changes, each once, until ctx ends or the options say so.
func (a *App) Tail(ctx context.Context, options TailOptions) error {
	table, err := a.Config.table(options.Table)
	if err != nil {
		return err
	}
	row, err := newRowFilter(options.Row)
	if err != nil {
		return fmt.Errorf("--row: %w", err)
	}
	where := whereFilter{table: table.Name, types: table.Types, notes: a.Notes}
	if options.Where != "" {
		if where.predicate, err = expr.CompilePredicate(options.Where); err == nil {
			err = where.predicate.Check(table.Types)
		}
		if err == nil && where.predicate.UsesCell() {
			err = expr.ErrNoCell
		}
		if err != nil {
			return fmt.Errorf("--where: %w", err)
		}
	}
	config, err := a.readerConfig(table, options)
	if err != nil {
		return err
	}
	reader, err := a.openReader(ctx, config, options.Until == "")
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer reader.Close()

	out := bufio.NewWriterSize(a.Out, 64<<10)
	var notices noticeFilter
	for printed := 0; ; {
		messages, err := reader.Read(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return unlessStopped(ctx, err)
		}
		for _, m := range messages {
			if m.Form == pb.Form_FORM_NOTICE && !notices.first(m) || m.Form != pb.Form_FORM_NOTICE && !row.passes(m.Record) {
				continue
			}
			if passes, err := where.passes(m); err != nil {
				return errors.Join(err, out.Flush())
			} else if !passes {
				continue
			}
			if err := a.print(out, m.Record, table); err != nil {
				return err
			}
			if m.Form == pb.Form_FORM_NOTICE {
				continue
			}
			if printed++; printed == options.Limit {
				return out.Flush()
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
}

// unlessStopped makes Ctrl-C the ordinary way to end a tail.
func unlessStopped(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}

func (a *App) readerConfig(table catalog.Table, options TailOptions) (config consumers.ReaderConfig, err error) {
	config = consumers.ReaderConfig{Table: table.Name, Topic: table.Topic.Name, Log: a.Log}
	if options.Images {
		config.Topic = table.ImagesTopic()
	}
	if options.From == "" && options.Until == "" {
		options.From = "end"
	}
	if config.From, config.Until, err = a.bounds(options.From, options.Until); err != nil {
		return config, err
	}
	config.Kafka, err = a.Config.Kafka.Options()
	return config, err
}

// bounds reads --from and --until, and shows how it understood a time.
func (a *App) bounds(fromText, untilText string) (from, until consumers.Bound, err error) {
	now := time.Now()
	var times []time.Time
	bound := func(flag, text string) (consumers.Bound, error) {
		if text == "end" {
			return consumers.End(), nil
		}
		t, err := setting.ParseMoment(text, now)
		if err != nil {
			return consumers.Bound{}, fmt.Errorf("--%s: %w", flag, err)
		}
		times = append(times, t)
		fmt.Fprintln(a.Notes, "#", flag, t.Format(setting.MomentLayout))
		return consumers.At(t), nil
	}
	if fromText != "" && fromText != "start" {
		from, err = bound("from", fromText)
	}
	if untilText != "" && err == nil {
		until, err = bound("until", untilText)
	}
	if len(times) == 2 && times[1].Before(times[0]) {
		err = errors.New("--until is before --from; swap them")
	}
	return from, until, err
}

// openReader can wait for a table's first change, which is what makes its topic.
func (a *App) openReader(ctx context.Context, config consumers.ReaderConfig, wait bool) (*consumers.Reader, error) {
	reader, err := consumers.NewReader(ctx, config)
	if errors.Is(err, consumers.ErrNoTopic) {
		missing := fmt.Sprintf("table %s has no topic %s yet%s", config.Table, config.Topic, a.otherTables(ctx, config.Table))
		_, images := record.DeltasTopic(config.Topic)
		if images {
			missing = fmt.Sprintf("table %s has no images yet; `rows` makes them if a job needs them, or `rows.tables` lists it", config.Table)
		}
		if _, isFlow := a.Config.Flows[config.Table]; isFlow && !wait {
			return nil, errors.New(missing + "; it is made when the flow first runs")
		} else if images && !wait {
			return nil, errors.New(missing)
		} else if !wait {
			return nil, errors.New(missing + "; it is made when a peer ships the table's first change")
		}
		fmt.Fprintf(a.Notes, "# %s; waiting for its first change\n", missing)
		if config.From == consumers.End() {
			config.From = consumers.Bound{} // All that it will hold is new.
		}
	}
	for errors.Is(err, consumers.ErrNoTopic) {
		if err := retry.Sleep(ctx, 250*time.Millisecond); err != nil {
			return nil, err
		}
		reader, err = consumers.NewReader(ctx, config)
	}
	if _, refused := errors.AsType[*kafka.RefusedError](err); err != nil && !refused {
		return nil, a.Config.Kafka.Unreachable(err)
	}
	return reader, err
}

// otherTables helps with a mistyped name, if it can.
func (a *App) otherTables(ctx context.Context, name string) string {
	client, err := a.Config.Kafka.Connect()
	if err != nil {
		return ""
	}
	defer client.Close()
	tables, err := a.Config.catalog.Published(ctx, client)
	if err != nil || len(tables) == 0 {
		return ""
	}
	var names []string
	for _, t := range tables {
		names = append(names, t.Name)
	}
	return " (" + setting.Suggest(name, names) + ")"
}
