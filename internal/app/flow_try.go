package app

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"

	"github.com/tailrace/tailrace/consumers/flows"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/proto/record"
)

// TryOptions say what `tailrace flow try` runs a flow on.
type TryOptions struct {
	Name  string
	Table string
	Limit int
	At    string // PARTITION:OFFSET
}

// TryFlow prints what a flow makes of some records, and fails if it fails on any.
func (a *App) TryFlow(ctx context.Context, options TryOptions) error {
	if err := setting.OneOf("flow", options.Name, a.Config.Flows.Names()...); err != nil {
		return err
	}
	sample := flows.Sample{Table: options.Table, Limit: options.Limit}
	if options.At != "" {
		var at flows.Place
		if _, err := fmt.Sscanf(options.At+"\n", "%d:%d\n", &at.Partition, &at.Offset); err != nil || at.Partition < 0 {
			return fmt.Errorf("--at: %q is not PARTITION:OFFSET, such as 3:1207", options.At)
		}
		sample.At = &at
	}
	s, err := a.services(RunOptions{})
	if err != nil {
		return err
	}
	defer s.Close()
	trials, err := s.flows.Try(ctx, options.Name, sample)
	if err != nil {
		return err
	}
	if len(trials) == 0 {
		fmt.Fprintln(a.Notes, "# Kafka has no recent change to try it on; an HBase table has them once `rows` has run for it")
	}
	out, failed := bufio.NewWriter(a.Out), 0
	for _, trial := range trials {
		if trial.Err != nil {
			failed++
		}
		if a.JSON {
			err = printTrialJSON(out, trial)
		} else {
			err = a.printTrial(out, trial)
		}
		if err != nil {
			return err
		}
	}
	if err := out.Flush(); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("flow %s fails on %d of these %d records", options.Name, failed, len(trials))
}

// printTrial leaves write errors to show when out is flushed.
func (a *App) printTrial(out *bufio.Writer, t flows.Trial) (err error) {
	fmt.Fprintf(out, "%s at %d:%d\n  in   ", t.Table.Name, t.Partition, t.Offset)
	if t.Input == nil {
		fmt.Fprintln(out, shortened(t.Line, func(line []byte) string { return printable(string(line)) }))
	} else {
		err = a.print(out, t.Input, t.Table)
	}
	for i := 0; i < len(t.Rows) && err == nil; i++ {
		fmt.Fprint(out, "  out  ")
		err = a.print(out, t.Rows[i], catalog.Table{})
	}
	for _, m := range t.Messages {
		if m.Value == nil {
			fmt.Fprintln(out, "  out  (tombstone)")
		} else {
			fmt.Fprintln(out, "  out ", printable(string(m.Value)))
		}
	}
	if t.Err != nil {
		fmt.Fprintln(out, "  fails:", printable(t.Err.Error()))
	} else if len(t.Rows)+len(t.Messages) == 0 {
		fmt.Fprintf(out, "  out  nothing: %s\n", t.Outcome)
	}
	return err
}

func printTrialJSON(out *bufio.Writer, t flows.Trial) (err error) {
	line := struct {
		Table     string            `json:"table"`
		Partition int32             `json:"partition"`
		Offset    int64             `json:"offset"`
		Input     json.RawMessage   `json:"input,omitempty"`
		Line      string            `json:"line,omitempty"`
		Outcome   string            `json:"outcome,omitempty"`
		Output    []json.RawMessage `json:"output"`
		Error     string            `json:"error,omitempty"`
	}{Table: t.Table.Name, Partition: t.Partition, Offset: t.Offset, Line: string(t.Line), Outcome: t.Outcome, Output: []json.RawMessage{}}
	if t.Input != nil {
		line.Input, err = record.DecodedJSON(t.Input, t.Table.Types)
	}
	for i := 0; i < len(t.Rows) && err == nil; i++ {
		var row []byte
		row, err = record.JSON(t.Rows[i], nil)
		line.Output = append(line.Output, row)
	}
	for _, m := range t.Messages {
		line.Output = append(line.Output, m.Value) // A tombstone is null.
	}
	if t.Err != nil {
		line.Outcome, line.Error = "failed", t.Err.Error()
	}
	if err != nil {
		return err
	}
	return jsonLines(out).Encode(line)
}
