package main

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
)

func (c *cluster) statistics(counter string) reader {
	return func(ctx context.Context) (bag, error) {
		points, err := testbed.JSONLines[struct {
			Label string
			Count int64
		}](c.command(ctx, "stats", counter, "--json", "--since", "2d", "--step", "10m", "--by", "label"))
		b := bag{}
		for _, point := range points {
			b[point.Label] += point.Count
		}
		return b, err
	}
}

func (c *cluster) senderCounts(ctx context.Context) (bag, error) {
	return c.kafka.SubjectTotals(ctx, "tailrace.state.written.0")
}

func offence(subject string, number int) string { return fmt.Sprint(subject, ", offence ", number) }

// penaltiesIssued reads their topic, where one that was issued twice would be twice.
func (c *cluster) penaltiesIssued(ctx context.Context) (bag, error) {
	records, err := c.kafka.Committed(ctx, "tailrace.penalties")
	b := bag{}
	for _, r := range records {
		entry := new(pb.PenaltyEntry)
		err = errors.Join(err, proto.Unmarshal(r.Value, entry))
		b[offence(entry.GetPenalty().GetSubject(), int(entry.GetPenalty().GetOffence()))]++
	}
	return b, err
}

func penaltiesAt(gateway *worker) reader {
	return func(ctx context.Context) (bag, error) {
		penalties, err := testbed.JSONLines[struct {
			Subject string
			Offence int
		}](gateway.Output(ctx, "penalty", "list", "--json"))
		b := bag{}
		for _, p := range penalties {
			b[offence(p.Subject, p.Offence)]++
		}
		return b, err
	}
}
