package stats

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/setting"
)

// An Output is where Show prints, and how.
type Output struct {
	Format Format
	Points io.Writer
	Notes  io.Writer
}

// Show prints the answer to a request.
func (s *Service) Show(ctx context.Context, name string, request Request, out Output) error {
	c, err := s.counter(name)
	if err != nil {
		return err
	}
	r, err := c.ask(ctx, request, time.Now())
	if err != nil {
		return err
	}
	fmt.Fprintf(out.Notes, "# from %s to %s, %s\n", r.from, r.to, c.describe(r.query))
	for _, note := range r.notes {
		fmt.Fprintln(out.Notes, "#", note)
	}
	return columns{by: r.by, sums: c.sums}.printer(out.Format, out.Points)(r.points())
}

func (r rules) describe(q query) string {
	text := "in steps of " + setting.Duration(q.step).String()
	if len(r.labels) > 0 && len(q.by) == 0 {
		text += "; --by can split it by " + strings.Join(r.labels, ", ")
	}
	return text
}

// Follow prints each step soon after it ends, until ctx does. It outlasts trouble with Redis.
func (s *Service) Follow(ctx context.Context, name string, request Request, out Output) error {
	c, err := s.counter(name)
	if err != nil {
		return err
	}
	f, err := c.follow(request, time.Now())
	if err != nil {
		return err
	}
	fmt.Fprintf(out.Notes, "# from %s on, %s\n", f.from, c.describe(f.query))
	printPoints := columns{f.by, c.sums, true}.printer(out.Format, out.Points)
	for noted := map[string]bool(nil); ; {
		from := &reader{mirror: c.mirror}
		points, notes, err := f.poll(ctx, from, time.Now())
		if _, refused := errors.AsType[requestError](err); refused {
			return err
		}
		if err == nil {
			if err := printPoints(points); err != nil {
				return err
			}
			notes = append(notes, from.staleness()...)
		} else if ctx.Err() == nil {
			notes = []string{"waiting: " + c.explain(err).Error()}
		}
		noted = noteOnce(out.Notes, notes, noted)
		if err := retry.Sleep(ctx, followInterval); err != nil {
			return err
		}
	}
}

// noteOnce prints the notes that the last poll did not have. Those that differ only in their numbers are one.
func noteOnce(w io.Writer, notes []string, before map[string]bool) map[string]bool {
	now := map[string]bool{}
	for _, note := range notes {
		kind := strings.Join(strings.FieldsFunc(note, unicode.IsDigit), "")
		if now[kind] = true; !before[kind] {
			fmt.Fprintln(w, "#", note)
		}
	}
	return now
}
