package replayer

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/control"
)

// Unseeded says that a copy has had no snapshot since it began, or since it missed something, and what to do about it.
func Unseeded(job string, t catalog.Table) string {
	remedy := fmt.Sprintf("`tailrace reload %s --table %s` copies them", job, t.Name)
	if !t.HasSource() {
		remedy = "list the table in `tables` with its `store`, and " + remedy
	}
	return "the copy started without the table's existing rows, or has since lost or skipped some; " + remedy
}

// unseeded returns those of some tables whose copies lack a snapshot, or will once the job runs.
func (j Job) unseeded(ctx context.Context, tables []catalog.Table) []catalog.Table {
	board, err := j.SyncedBoard(ctx) // It fails if nothing has run yet, or Kafka is away, which others report.
	return slices.DeleteFunc(slices.Clone(tables), func(t catalog.Table) bool {
		if task := (control.Task{Job: j.Name, Table: t.Name}); err == nil {
			if desired, _ := board.Desired(task); desired.Plan != nil {
				return board.Seeded(task)
			}
		}
		return j.Config.StartOf(t).Snapshot
	})
}

func (j Job) warnUnseeded(ctx context.Context) {
	tables, _ := j.Find(ctx) // The job reports that itself.
	for _, t := range j.unseeded(ctx, tables) {
		j.Log.Warn(Unseeded(j.Name, t), "job", j.Name, "table", t.Name)
	}
}
