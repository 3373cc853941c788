// Package abuse is the service that finds subjects who write too much, and tells applications about them.
package abuse

import (
	"context"

	"github.com/tailrace/tailrace/abuse/detect"
	"github.com/tailrace/tailrace/abuse/gateway"
	"github.com/tailrace/tailrace/abuse/penalty"
	"github.com/tailrace/tailrace/internal/check"
	"github.com/tailrace/tailrace/internal/job"
)

// A Service is the section in its place. Its gateway and each of its counters run by themselves.
type Service struct {
	config Config
	around job.Surroundings
}

// New connects to nothing yet.
func New(config *Config, around job.Surroundings) *Service { return &Service{*config, around} }

// Check reports on each part.
func (s *Service) Check(ctx context.Context) []check.Finding {
	return append(gateway.New(s.config.GatewayConfig, s.around).Check(ctx), s.config.Detector(s.around).Check(ctx)...)
}

// A Part is the gateway or a counter.
type Part struct {
	service   *Service
	penalties *penalty.Shared
	run       func(context.Context, *penalty.View) error
	ready     func() error
}

// Gateway returns the part that answers applications.
func (s *Service) Gateway(penalties *penalty.Shared) Part {
	g := gateway.New(s.config.GatewayConfig, s.around)
	return Part{s, penalties, g.Run, g.Ready}
}

// Counter returns one, with its rules.
func (s *Service) Counter(name string, penalties *penalty.Shared) Part {
	d := s.config.Detector(s.around)
	d.Counters = map[string]detect.CounterConfig{name: d.Counters[name]}
	return Part{s, penalties, d.Run, func() error { return nil }}
}

// Ready returns nil unless it has callers and cannot answer them.
func (p Part) Ready() error { return p.ready() }

// Run runs until ctx ends.
func (p Part) Run(ctx context.Context) error {
	view, err := p.penalties.Hold(penalty.ViewConfig{Brokers: p.service.around.Brokers, Topic: p.service.config.Topic, Log: p.service.around.Log})
	if err != nil {
		return err
	}
	defer p.penalties.Release()
	return p.run(ctx, view)
}
