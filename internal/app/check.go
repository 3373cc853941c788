package app

import (
	"context"
	"fmt"
	"slices"
	"text/tabwriter"

	"github.com/tailrace/tailrace/bridge"
	"github.com/tailrace/tailrace/internal/check"
	"github.com/tailrace/tailrace/internal/setting"
)

// Check prints what each part finds, and fails if any of them does. Offline, it judges only the config, which has been read by now.
func (a *App) Check(ctx context.Context, offline bool) error {
	config := a.Config
	own := check.Report{Subject: "config"}
	if config.path == "" {
		own.Add(check.OK, "there is no tailrace.yaml here, so the defaults apply")
	} else {
		own.Add(check.OK, config.path+" is valid")
	}
	if offline {
		return a.printFindings(own.Findings)
	}
	_, err := config.HTTP.Guard()
	own.Failed(setting.In("http", err))

	findings := slices.Concat(own.Findings, config.catalog.Check(ctx, config.Kafka))
	for _, name := range config.storeNames() {
		findings = append(findings, config.Stores[name].Check(ctx, name)...)
	}
	s, err := a.services(RunOptions{})
	if err != nil {
		return a.printFindings(append(findings, check.Finding{Level: check.Fail, Subject: "config", Message: err.Error()}))
	}
	defer s.Close()
	findings = slices.Concat(findings, config.Bridge.Check(ctx), bridge.CheckPeers(ctx, config.catalog, s.Stores),
		config.Bridge.MySQL.Check(ctx, config.catalog, s.Stores), a.checkSources(ctx, s))
	if s.Redis != nil {
		findings = append(findings, s.Redis.Check(ctx)...)
	}
	for _, service := range s.all {
		findings = append(findings, service.Check(ctx)...)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return a.printFindings(findings)
}

func (a *App) printFindings(findings []check.Finding) error {
	failed := 0
	table := tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)
	for _, f := range findings {
		if f.Level == check.Fail {
			failed++
		}
		if !a.JSON {
			fmt.Fprintf(table, "%s\t%s\t%s\n", f.Level, f.Subject, f.Message)
		} else if err := jsonLines(a.Out).Encode(f); err != nil {
			return err
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, len(findings))
	}
	return nil
}
