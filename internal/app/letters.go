package app

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/proto/record"
)

// eachLetters calls do for each chosen task, with its dead letters and the offsets between which they lie.
func (a *App) eachLetters(ctx context.Context, options JobOptions, do func(*control.Board, control.Task, control.Letters, int64, int64) error) error {
	brokers, err := a.Config.Kafka.Options()
	if err != nil {
		return err
	}
	return a.eachTask(ctx, options, func(board *control.Board, t control.Task) error {
		letters := board.Letters(t, brokers)
		start, end, err := letters.Span(ctx)
		if err != nil {
			return err
		}
		return do(board, t, letters, start, end)
	})
}

// ListDeadLetters prints what the chosen tasks could not handle, oldest first.
func (a *App) ListDeadLetters(ctx context.Context, options JobOptions) error {
	return a.eachLetters(ctx, options, func(_ *control.Board, t control.Task, letters control.Letters, start, end int64) error {
		for letter, err := range letters.Read(ctx, start, end) {
			if err == nil {
				err = a.printLetter(t, letter)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *App) printLetter(t control.Task, letter control.Letter) error {
	out := struct {
		control.Task
		Partition int32           `json:"partition"`
		Offset    int64           `json:"offset"`
		Error     string          `json:"error"`
		Record    json.RawMessage `json:"record,omitempty"`
		Value     string          `json:"value,omitempty"` // if it is no record
	}{Task: t, Partition: letter.Partition, Offset: letter.Offset, Error: letter.Error}
	table, err := a.Config.catalog.Table(t.Table)
	if err != nil {
		return err
	}
	r, err := record.Decode(letter.Value)
	if !a.JSON {
		row := ""
		if len(r.GetRow()) > 0 {
			row = ", row " + record.RowText(r)
		}
		_, err = fmt.Fprintf(a.Out, "%s, %s: partition %d, offset %d%s: %s\n", t.Job, t.Table, letter.Partition, letter.Offset, row, printable(letter.Error))
		return err
	}
	if err == nil {
		out.Record, err = record.DecodedJSON(r, table.Types)
	}
	if err != nil {
		out.Value = record.Escape(letter.Value)
	}
	return jsonLines(a.Out).Encode(out)
}

// RetryDeadLetters asks the chosen tasks' workers to handle their dead letters again.
func (a *App) RetryDeadLetters(ctx context.Context, options JobOptions) error {
	return a.eachLetters(ctx, options, func(board *control.Board, t control.Task, _ control.Letters, start, end int64) error {
		if start == end {
			return a.done(t, "no dead letters")
		}
		if err := board.SetRetry(ctx, t, end); err != nil {
			return err
		}
		return a.done(t, "its dead letters are retried as soon as it runs")
	})
}
