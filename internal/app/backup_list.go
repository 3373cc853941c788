package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/tailrace/tailrace/backup/archive"
)

// A rangeView is a line of `backup list`.
type rangeView struct {
	Job     string      `json:"job"`
	Table   string      `json:"table"`
	From    time.Time   `json:"from,omitzero"`
	Until   time.Time   `json:"until,omitzero"`
	Folds   []time.Time `json:"folds,omitempty"`
	Clone   bool        `json:"needs_clone,omitempty"`
	EndedBy string      `json:"ended_by,omitempty"`
}

// ListBackups prints the moments that each table can be restored to.
func (a *App) ListBackups(ctx context.Context, chosen BackupSelection) error {
	var views []rangeView
	err := a.eachBackup(ctx, chosen, func(t archive.Table) error {
		h, err := t.History(ctx, time.Now())
		views = append(views, viewsOf(h)...)
		return cmp.Or(err, h.Unreadable)
	})
	if a.JSON || views == nil {
		for _, v := range views {
			err = errors.Join(err, jsonLines(a.Out).Encode(v))
		}
		return err
	}
	out := tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "JOB\tTABLE\tFROM\tUNTIL\tFOLDS\tREMARK")
	for _, v := range views {
		from, until, remark := momentText(v.From), momentText(v.Until), ""
		switch {
		case v.From.IsZero():
			from, until, remark = "-", "-", cmp.Or(v.EndedBy, "its base is not complete yet")
		case v.Clone:
			remark = "only onto a clone of HBase's own snapshot"
		case v.EndedBy != "":
			remark = "then " + v.EndedBy
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%d\t%s\n", v.Job, v.Table, from, until, len(v.Folds), printable(remark))
	}
	return errors.Join(err, out.Flush())
}

func viewsOf(h archive.History) (views []rangeView) {
	for _, r := range h.Joined() {
		v := rangeView{Job: h.Job, Table: h.Name, Clone: r.Base.Bare()}
		if v.From, v.Until = r.Millis(); r.Break != nil {
			v.EndedBy = r.Break.Reason
		}
		for _, each := range h.Ranges {
			for _, f := range each.Base.Folds {
				if r.Has(f.At) {
					v.Folds = append(v.Folds, f.At)
				}
			}
		}
		views = append(views, v)
	}
	if views == nil {
		views = []rangeView{{Job: h.Job, Table: h.Name}}
		if h.Unreadable != nil {
			views[0].EndedBy = "its manifest cannot be read"
		} else if n := len(h.Ranges); n > 0 && h.Ranges[n-1].Break != nil {
			views[0].EndedBy = h.Ranges[n-1].Break.Reason
		}
	}
	return views
}
