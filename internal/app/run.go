package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tailrace/tailrace/internal/control"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/serve"
	"github.com/tailrace/tailrace/internal/setting"
)

// RunOptions say what `tailrace run` starts.
type RunOptions struct {
	Services []string // empty for all
	Embedded bool
	DataDir  string
	Instance string
}

func (o RunOptions) wants(service string) bool {
	return len(o.Services) == 0 || slices.Contains(o.Services, service)
}

// Run runs the services until ctx ends or one fails. At each hangup it reads the config again.
func (a *App) Run(ctx context.Context, options RunOptions, hangups <-chan os.Signal) error {
	config := a.Config
	if err := config.canRun(options.Services); err != nil {
		return err
	}
	if options.Embedded {
		embedded, err := kafka.StartEmbedded(config.Kafka, options.DataDir)
		if err != nil {
			return err
		}
		defer embedded.Close()
		a.Log.Info("the embedded Kafka is listening; it is for trials, and has no replicas", "address", config.Kafka.Brokers[0], "data", options.DataDir)
	}

	own := prometheus.NewRegistry()
	own.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promauto.With(own).NewGauge(prometheus.GaugeOpts{
		Name: "tailrace_build_info", Help: "Always 1; the label is the version.", ConstLabels: prometheus.Labels{"version": a.Version},
	}).Set(1)
	reloaded := promauto.With(own).NewGauge(prometheus.GaugeOpts{Name: "tailrace_config_reload_ok", Help: "0 if the config was refused when it was last read again."})
	reloaded.Set(1)

	p := &process{options: options, own: own, reloaded: reloaded, log: a.Log, failed: make(chan error, 1)}
	if err := p.run(ctx, a, hangups); err != nil {
		return err
	}
	a.Log.Info("stopped")
	return nil
}

func (p *process) run(ctx context.Context, a *App, hangups <-chan os.Signal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer p.close()
	first, err := p.prepare(a)
	if err != nil {
		return err
	}
	if p.apply(ctx, first); len(p.failed) > 0 {
		return <-p.failed
	}
	web, err := serve.OpenHTTP(ctx, a.Config.HTTP, first.site, p.log)
	if err != nil {
		return setting.In("http", err)
	}
	p.log.Info("metrics and health are served", "address", web.Addr().String())
	go keepHeadroom(ctx, func() bool { return p.runs("stats") })
	served := make(chan error, 1)
	go func() { served <- web.Run(ctx) }()
	reviews := time.NewTicker(reviewEvery)
	defer reviews.Stop()
	for {
		select {
		case <-reviews.C:
			p.reviewCredentials()
		case err := <-p.failed:
			return err
		case err := <-served:
			return err
		case <-hangups:
			next, err := p.reread()
			if err != nil {
				p.reloaded.Set(0)
				p.log.Error("the new config is refused, and everything goes on as it was", "error", err)
				continue
			}
			web.Show(next.site)
			stopped, started := p.apply(ctx, next)
			p.reloaded.Set(1)
			p.log.Info("the new config is in force", "stopped", stopped, "started", started)
		}
	}
}

// canRun refuses a service that does not exist, or has nothing to do.
func (c *Config) canRun(services []string) error {
	for _, s := range c.sections() {
		if !s.present && slices.Contains(services, s.name) {
			if s.name == control.Rows {
				return errors.New("rows has nothing to do, since no job needs images of an HBase table; to have them all the same, list it in `rows.tables`")
			}
			return fmt.Errorf("%s has nothing to do; add the section `%[1]s` to the config", s.name)
		}
	}
	for _, name := range services {
		if err := setting.OneOf("service", name, c.Services()...); err != nil {
			return err
		}
	}
	return nil
}

// Services returns the names that `run` takes.
func (c *Config) Services() []string {
	names := []string{"bridge", "console"}
	for _, s := range c.sections() {
		names = append(names, s.name)
	}
	return names
}
