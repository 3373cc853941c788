package app

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/status"

	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/serve"
	"github.com/tailrace/tailrace/internal/stores"
	pb "github.com/tailrace/tailrace/proto"
	"github.com/tailrace/tailrace/secondaryindex"
)

func (c *Config) indexSection() section {
	return section{
		name: "secondaryindex", present: len(c.Indexes) > 0, images: c.Indexes.Jobs,
		validate: func(clients *stores.Set) error {
			return c.Indexes.Validate(c.catalog, clients.HBaseNames(), c.Redis != nil)
		},
		open: func(s *services) (_ service, err error) {
			s.indexes, err = secondaryindex.New(c.Indexes, s.Surroundings)
			return s.indexes, err
		},
		routes: func(s *services) []serve.Route { return s.indexes.Routes(s.served) },
		units: func() []unit {
			return unitsOf(c, "secondaryindex", c.Indexes, func(one secondaryindex.Config, x secondaryindex.IndexConfig) unit {
				return unit{reads: one.Jobs(), target: x.To, stores: []string{x.To}, redis: x.To == "redis",
					open: func(around job.Surroundings, _ *common) (runner, error) { return secondaryindex.New(one, around) }}
			})
		},
	}
}

// IndexOptions say what `tailrace index get` prints.
type IndexOptions struct {
	Name      string
	Value     []string
	Prefix    *string
	From      *string
	Until     *string
	Limit     int // zero for none
	PageToken string
	Unchecked bool
}

// IndexGet prints the rows that have a value. It reads the stores itself, so nothing need be running.
func (a *App) IndexGet(ctx context.Context, options IndexOptions) error {
	if len(a.Config.Indexes) == 0 {
		return errors.New("the config has no indexes; add the section `secondaryindex`")
	}
	s, err := a.services(RunOptions{})
	if err != nil {
		return err
	}
	defer s.Close()
	req := &pb.LookupRequest{
		Index: options.Name, Value: options.Value, Prefix: options.Prefix, From: options.From, Until: options.Until,
		PageSize: secondaryindex.MaxPage, PageToken: options.PageToken, Unchecked: options.Unchecked,
	}
	var last *pb.Hit
	for count := 0; ; {
		if options.Limit > 0 {
			req.PageSize = uint32(min(options.Limit-count, secondaryindex.MaxPage))
		}
		page, err := s.indexes.Lookup(ctx, req)
		if err != nil {
			return errors.New(printable(status.Convert(err).Message()))
		}
		if page.EarlierDefinition && req.PageToken == options.PageToken {
			fmt.Fprintln(a.Notes, "# the index's earlier definition answers, until the config's is built")
		}
		if last, err = a.printHits(page.Hits, last); err != nil || page.NextPageToken == "" {
			return err
		}
		if count, req.PageToken = count+len(page.Hits), page.NextPageToken; options.Limit > 0 && count == options.Limit {
			fmt.Fprintln(a.Notes, "# there may be more; go on with --page-token", page.NextPageToken)
			return nil
		}
	}
}

// printHits is given the hit before these, if any, and returns the last.
func (a *App) printHits(hits []*pb.Hit, last *pb.Hit) (_ *pb.Hit, err error) {
	out := bufio.NewWriter(a.Out)
	lines := jsonLines(out)
	for _, hit := range hits {
		if a.JSON {
			err = lines.Encode(struct {
				Row     string            `json:"row"`
				Value   []string          `json:"value"`
				Column  string            `json:"column,omitempty"`
				Covered map[string]string `json:"covered,omitempty"`
			}{hit.Row, hit.Value, hit.Column, hit.Covered})
		} else if hit.Row != last.GetRow() || !slices.Equal(hit.Value, last.GetValue()) { // Several of its columns may give one value.
			_, err = fmt.Fprintln(out, hit.Row)
		}
		if last = hit; err != nil {
			return nil, err
		}
	}
	return last, out.Flush()
}
