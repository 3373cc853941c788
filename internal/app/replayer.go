package app

import (
	"context"
	"fmt"
	"strings"

	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/stores"
	"github.com/tailrace/tailrace/replayer"
	"github.com/tailrace/tailrace/replayer/claims"
)

func (c *Config) replayerSection() section {
	return section{
		name: "replayer", present: len(c.Replayer) > 0,
		images: func() []job.Config {
			return c.Replayer.Images(func(store string) bool { return c.Stores[store].IsHBase() })
		},
		validate: func(clients *stores.Set) error { return c.Replayer.Validate(c.catalog, clients, c.Redis != nil) },
		open: func(s *services) (_ service, err error) {
			s.replayer, err = replayer.New(c.Replayer, s.Surroundings, new(claims.Set), c.schemas(s.Surroundings))
			return s.replayer, err
		},
		units: func() []unit {
			return unitsOf(c, "replayer", c.Replayer, func(one replayer.Config, j replayer.JobConfig) unit {
				return unit{reads: []job.Config{j.Reading()}, target: j.To, stores: []string{j.To}, redis: j.To == replayer.RedisName,
					open: func(around job.Surroundings, all *common) (runner, error) {
						return replayer.New(one, around, &all.claims, c.schemas(around))
					}}
			})
		},
	}
}

// DDL prints the statements that declare a job's files to an engine: hive or trino.
func (a *App) DDL(ctx context.Context, options JobOptions, engine string) error {
	s, err := a.services(RunOptions{})
	if err != nil {
		return err
	}
	defer s.Close()
	j, ok := s.replayer.Job(options.Job)
	if !ok {
		return fmt.Errorf("only a replayer's job has DDL: %w", setting.OneOf("job", options.Job, a.Config.Replayer.Names()...))
	}
	tables, err := chosenTables(ctx, j.Job, options.Table)
	for i := 0; i < len(tables) && err == nil; i++ {
		var statements []string
		if statements, err = j.DDL(ctx, tables[i], engine); err == nil && a.JSON {
			err = jsonLines(a.Out).Encode(struct {
				Job        string   `json:"job"`
				Table      string   `json:"table"`
				Statements []string `json:"statements"`
			}{j.Name, tables[i], statements})
		} else if err == nil {
			_, err = fmt.Fprint(a.Out, strings.Join(statements, ";\n\n"), ";\n\n")
		}
	}
	return err
}
