package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/tailrace/tailrace/abuse/detect"
	"github.com/tailrace/tailrace/abuse/penalty"
	"github.com/tailrace/tailrace/internal/setting"
)

// SimulateOptions describe a rule to try, and the changes to try it on. A flag that is set takes the place of the rule's key.
type SimulateOptions struct {
	Rule, Counter string
	Window, For   setting.Duration
	Over          string
	From, Until   string // as for tail
}

// Simulate prints the penalties that a rule would have issued.
func (a *App) Simulate(ctx context.Context, options SimulateOptions) (err error) {
	if a.Config.Abuse == nil || len(a.Config.Abuse.Counters) == 0 {
		return errors.New("a rule needs a counter; add one under `counters` in the config's `abuse` section")
	}
	draft := detect.Draft{Rule: options.Rule, Changes: detect.RuleConfig{Counter: options.Counter, Window: options.Window, For: options.For}}
	if options.Over != "" {
		draft.Changes.Over = new(detect.Limit)
		if err := draft.Changes.Over.UnmarshalText([]byte(options.Over)); err != nil {
			return fmt.Errorf("--over: %w", err)
		}
	}
	if draft.From, draft.Until, err = a.bounds(cmp.Or(options.From, "start"), cmp.Or(options.Until, "end")); err != nil {
		return err
	}
	s, err := a.services(RunOptions{})
	if err != nil {
		return err
	}
	defer s.Close()

	line, table, header := &progress{app: a}, tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0), "SUBJECT\tISSUED\tUNTIL\tOFFENCE\tCOUNT\n"
	seen, err := a.Config.Abuse.Detector(s.Surroundings).Simulate(ctx, draft,
		func(s detect.Summary) { line.show(fmt.Sprintf("%d counted", s.Counted)) },
		func(p penalty.Penalty) error {
			return line.aside(func() error {
				if a.JSON {
					return jsonLines(a.Out).Encode(p)
				}
				_, err := fmt.Fprintf(table, "%s%s\t%s\t%s\t%d\t%d\n", header, printable(p.Subject), localTime(p.Issued), localTime(p.Until), p.Offence, p.Count)
				header = ""
				return err
			})
		})
	line.clear()
	if err := cmp.Or(err, table.Flush()); err != nil {
		return err
	}
	if seen.Skipped > 0 {
		line.note(fmt.Sprintf("%d were skipped, as the counter skips them or makes them dead letters", seen.Skipped))
	}
	if seen.Counted == 0 {
		line.note("Kafka has nothing for the counter to count in that time")
	} else {
		line.note(fmt.Sprintf("penalties: %d, for %d of %d subjects; %d counted from %s to %s",
			seen.Penalties, seen.Hit, seen.Subjects, seen.Counted, localTime(seen.First), localTime(seen.Last.Add(time.Second))))
	}
	return nil
}
