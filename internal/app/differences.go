package app

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/verify"
	"github.com/tailrace/tailrace/proto/record"
)

func (v *verification) printDifference(d verify.Difference, show func(key []byte) string) error {
	if show == nil {
		show = record.Escape
	}
	if v.JSON {
		return jsonLines(v.Out).Encode(struct {
			control.Task
			Row      string      `json:"row"`
			Kind     verify.Kind `json:"difference"`
			Columns  []string    `json:"columns,omitempty"`
			Repaired bool        `json:"repaired"`
		}{v.task, show(d.Key), d.Kind, d.Columns, d.Repaired})
	}
	words := []string{v.task.Table, fmt.Sprintf("%-7s", d.Kind), show(d.Key)}
	if d.Kind == verify.Changed {
		words = append(words, printable(strings.Join(d.Columns, " ")))
	}
	if d.Repaired {
		words = append(words, "(repaired)")
	}
	_, err := fmt.Fprintln(v.Out, strings.Join(words, "  "))
	return err
}

func (v *verification) printTotals(t verify.Totals, omitted string) error {
	if v.JSON {
		return jsonLines(v.Out).Encode(struct {
			control.Task
			Rows      int64  `json:"rows"`
			Differing int64  `json:"differing"`
			Repaired  int64  `json:"repaired_rows"`
			Busy      int64  `json:"busy"`
			Omitted   string `json:"omitted,omitempty"`
		}{v.task, t.Rows, t.Differing, t.Repaired, t.Busy, omitted})
	}
	text := fmt.Sprintf("%s compared, %s different", v.job.count(t.Rows), humanize.Comma(t.Differing))
	if t.Repaired > 0 {
		text += fmt.Sprintf(", %s repaired", humanize.Comma(t.Repaired))
	}
	if t.Busy > 0 {
		text += fmt.Sprintf(", %s changing too often to compare whole", humanize.Comma(t.Busy))
	}
	if omitted != "" {
		text += "; but " + printable(omitted)
	}
	return v.done(v.task, text)
}

// nouns name what a job keeps, and what that is made of.
type nouns struct{ whole, one, many string }

func (n nouns) count(count int64) string {
	if count == 1 {
		return "1 " + n.one
	}
	return humanize.Comma(count) + " " + n.many
}
