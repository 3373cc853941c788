package flows

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/tailrace/tailrace/consumers"
	"github.com/tailrace/tailrace/internal/catalog"
	"github.com/tailrace/tailrace/internal/check"
	"github.com/tailrace/tailrace/internal/expr"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/stores"
	pb "github.com/tailrace/tailrace/proto"
)

// check looks at the flow's topic, and tries the flow on each table's latest changes.
func (f *eventFlow) check(ctx context.Context) []check.Finding {
	report := check.Report{Subject: "job " + f.job.Name}
	if report.Failed(checkTopic(ctx, f.job.Brokers, f.topic, &report)) {
		return report.Findings
	}
	tables, err := f.job.Find(ctx)
	if !report.Failed(err) && len(tables) == 0 {
		report.Add(check.Warn, "no table matches its `tables` yet")
	}
	for _, t := range tables {
		if report.Failed(f.fits(t)) {
			continue
		}
		if changes, err := f.job.Latest(ctx, t); !report.Failed(err) {
			f.checkChanges(t, changes, &report)
		}
	}
	return report.Findings
}

func checkTopic(ctx context.Context, brokers kafka.Config, topic kafka.TopicSpec, report *check.Report) error {
	ctx, cancel := context.WithTimeout(ctx, stores.AnswerTimeout)
	defer cancel()
	client, err := brokers.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	metadata, err := kadm.NewClient(client).BrokerMetadata(ctx)
	if err != nil {
		return brokers.Unreachable(err)
	}
	kafka.CheckTopic(ctx, client, topic, len(metadata.Brokers), report)
	return nil
}

func (f *eventFlow) checkChanges(t catalog.Table, changes []consumers.Message, report *check.Report) {
	if len(changes) == 0 {
		report.Add(check.OK, t.Name+" has no changes to try it on yet")
		return
	}
	maker, outcomes := f.makerFor(t), map[outcome]int{}
	for _, m := range changes {
		_, result, err := maker.event(m.Record)
		switch {
		case err != nil && f.DeadLetters:
			report.Add(check.Warn, fmt.Sprintf("one of the latest changes of %s becomes a dead letter: %v", t.Name, err))
			return
		case err != nil:
			report.Add(check.Fail, fmt.Sprintf("on the latest changes of %s: %v", t.Name, err))
			return
		}
		outcomes[result]++
	}
	report.Add(check.OK, fmt.Sprintf("%d of the latest %d changes of %s give an event", outcomes[published]+outcomes[withUnknown], len(changes), t.Name))
	if outcomes[unanswered] > 0 {
		report.Add(check.Warn, fmt.Sprintf("%d give none since `where` reads something absent or NULL, as `row` is on a delete and `before` on an insert; "+
			"to decide those, test for it first, as in 'NAME' in row", outcomes[unanswered]))
	}
	if t.MySQL == nil {
		return
	}
	// Only its rows tell what columns a SQL table has.
	for _, name := range f.namedColumns() {
		named := func(c *pb.Cell) bool { return expr.ColumnName(c) == name }
		has := func(m consumers.Message) bool {
			return slices.ContainsFunc(m.Cells, named) || slices.ContainsFunc(m.Before, named)
		}
		if !slices.ContainsFunc(changes, has) {
			report.Add(check.Warn, fmt.Sprintf("none of the latest changes of %s has a column %q; check its spelling and case, and the table's `exclude_columns`", t.Name, name))
		}
	}
}

func (f *eventFlow) namedColumns() (names []string) {
	if f.Where != nil {
		names, _ = f.Where.Reads()
	}
	for _, s := range f.selectors {
		if names = append(names, s.inputs...); s.Column != nil && !s.Column.star {
			names = append(names, s.Column.start)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// check asks each lookup's store, fits the steps to each source's columns, and tries them on its latest changes.
func (f *rowFlow) check(ctx context.Context) []check.Finding {
	defer f.closeJoins()
	report := check.Report{Subject: "job " + f.name}
	ctx, cancel := context.WithTimeout(ctx, 3*stores.AnswerTimeout)
	defer cancel()
	for _, j := range f.joins {
		if err := j.store.Check(ctx); err != nil {
			report.Add(check.Fail, fmt.Sprintf("lookup %s: %v", j.name, err))
			return report.Findings
		}
		report.Add(check.OK, fmt.Sprintf("lookup %s can read store %s", j.name, j.Store))
	}
	tables, err := f.tables(ctx)
	if !report.Failed(err) && len(tables) == 0 {
		report.Add(check.Warn, "no table matches its `tables` yet")
	}
	for _, t := range tables {
		report.Failed(f.checkSource(ctx, t, &report))
	}
	return report.Findings
}

func (f *rowFlow) checkSource(ctx context.Context, t catalog.Table, report *check.Report) error {
	topic, err := f.topic(f.name, t.Name, f.job.Tables)
	if err = cmp.Or(err, f.fits(t)); err == nil && !f.IsTable() { // The catalogue checks a table's.
		err = checkTopic(ctx, f.job.Brokers, topic, report)
	}
	if err != nil {
		return err
	}
	plan, err := f.job.Plan(ctx, t.Name)
	if err != nil {
		return f.job.Brokers.Unreachable(err)
	}
	if plan.Destination != "" && plan.Destination != f.destination(t) {
		report.Add(check.Fail, fmt.Sprintf("its steps have changed since it began %s; it goes on after `tailrace reload %s`", t.Name, f.name))
	}
	if _, err := f.schemasOf(ctx, f.sourceOf(t, plan)); err != nil {
		return err
	}
	trials, err := f.tryOn(ctx, Sample{Limit: 200, discreet: true}, []catalog.Table{t})
	if err != nil {
		return err
	}
	outcomes := map[string]int{}
	for _, trial := range trials {
		outcomes[trial.Outcome]++
	}
	switch at := slices.IndexFunc(trials, func(t Trial) bool { return t.Err != nil }); {
	case len(trials) == 0:
		report.Add(check.OK, t.Name+" has no changes to try it on yet")
	case at < 0:
		report.Add(check.OK, fmt.Sprintf("%d of the latest %d changes of %s are published", outcomes[string(published)], len(trials), t.Name))
	case f.job.Config.DeadLetters:
		report.Add(check.Warn, fmt.Sprintf("%s at %d:%d becomes a dead letter: %v", t.Name, trials[at].Partition, trials[at].Offset, trials[at].Err))
	default:
		return fmt.Errorf("on %s at %d:%d: %w", t.Name, trials[at].Partition, trials[at].Offset, trials[at].Err)
	}
	return nil
}
