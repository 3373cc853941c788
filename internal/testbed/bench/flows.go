package main

import (
	"context"
	"fmt"
	"time"
)

// flows drains a topic of MySQL's inserts through a flow, beside one that has no steps.
func (b *bench) flows(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Minute)
	defer cancel()
	w := &warehouseBench{bench: b, jobs: 1000} // so that no name is one of the warehouse's
	if err := w.publish(ctx, "mill"); err != nil {
		return err
	}
	w.postgres.Kill()
	rates, _, err := w.race(ctx, "flows", []racer{
		{"`where` that passes nine in ten, `select` with a computed column, a hash and a redaction", w.flow("flow", flowSteps)},
		{"A flow with no steps", w.flow("flow_bare", "")},
		{"The same steps, in Debezium's format", w.flow("flow_debezium", flowSteps+", format: debezium")},
	})
	if err == nil {
		b.judge(rates[0] >= 200, fmt.Sprintf("flows: filter, select and mask take %.0fk changes a second; the goal is 200k", rates[0]))
	}
	return err
}

const flowSteps = `, where: "row.customer % 10 != 0", select: [customer, {column: status, as: state}, sku, note, {value: "row.qty * 2", as: halves, type: int64}],` +
	` mask: {customer: hash, note: redact}, mask_key: only-for-this-benchmark`

func (w *warehouseBench) flow(profile, keys string) func(context.Context) (step, error) {
	return w.drainer(profile, "flows", "tables: ["+w.table+"]"+keys, `tailrace_flow_changes_total{name="NAME"`)
}
