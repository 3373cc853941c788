package app

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/serve"
	"github.com/tailrace/tailrace/internal/setting"
)

// reopenAfter is the pause before a unit that a new config could not start is tried again.
const reopenAfter = 2 * time.Second

// A process is the units that are running. Those that a new config leaves alone stay with the one that they began under.
type process struct {
	options  RunOptions
	own      *prometheus.Registry
	reloaded prometheus.Gauge
	log      *slog.Logger
	failed   chan error // of a unit of the first config
	common   common

	editions []*edition // those in use, the current one last
	unusable string     // what reviewCredentials last found wrong

	mu      sync.Mutex
	workers map[string]*worker // It is replaced, never changed.
}

// An edition is one reading of the config, with its clients and routes.
type edition struct {
	app      *App
	services *services
	site     *serve.Site
}

// A worker is a unit that has been started.
type worker struct {
	unit
	edition     *edition
	fingerprint string
	stop        context.CancelFunc
	done        chan struct{}
	attempt     atomic.Pointer[attempt]
}

// An attempt has a runner, or else the reason why not.
type attempt struct {
	runner
	metrics *prometheus.Registry
	err     error
}

// prepare reads every file that a config names, and starts nothing.
func (p *process) prepare(a *App) (*edition, error) {
	if err := p.loadCredentials(a.Config); err != nil {
		return nil, err
	}
	s, err := a.services(p.options)
	if err != nil {
		return nil, err
	}
	site, err := serve.NewSite(a.Config.HTTP, prometheus.Gatherers{p.own, s.served, p}, p.ready, a.routes(s)...)
	if err != nil {
		s.Close()
		return nil, setting.In("http", err)
	}
	return &edition{a, s, site}, nil
}

// reread prepares the config as it is now.
func (p *process) reread() (_ *edition, err error) {
	last := p.editions[len(p.editions)-1].app
	next := *last
	switch next.Config, err = last.Config.again(); {
	case err != nil:
		return nil, err
	case next.Config.HTTP.Listen != last.Config.HTTP.Listen || (next.Config.HTTP.TLS == nil) != (last.Config.HTTP.TLS == nil):
		return nil, errors.New("a change of `http.listen`, or turning `http.tls` on or off, takes a restart")
	case p.options.Embedded && setting.Digest(next.Config.source.Only("kafka")) != setting.Digest(last.Config.source.Only("kafka")):
		return nil, errors.New("with --embedded, a change of `kafka` takes a restart")
	}
	return p.prepare(&next)
}

// apply stops the units that an edition changes or lacks, and then starts its own.
func (p *process) apply(ctx context.Context, e *edition) (stopped, started []string) {
	old, next := p.running(), map[string]*worker{}
	for _, u := range e.app.Config.units {
		if !p.options.wants(u.service) {
			continue
		}
		w := &worker{unit: u, edition: e, fingerprint: e.app.Config.fingerprint(u), done: make(chan struct{})}
		if was := old[u.name()]; was != nil && was.fingerprint == w.fingerprint {
			w = was
		} else {
			started = append(started, u.name())
		}
		next[u.name()] = w
	}
	stopped = slices.DeleteFunc(slices.Sorted(maps.Keys(old)), func(name string) bool { return old[name] == next[name] })
	p.stopWorkers(stopped)
	for _, name := range started {
		p.start(ctx, next[name], len(p.editions) == 0)
	}
	p.mu.Lock()
	p.workers = next
	p.mu.Unlock()

	p.editions = slices.DeleteFunc(p.editions, func(earlier *edition) bool {
		unused := !slices.ContainsFunc(slices.Collect(maps.Values(next)), func(w *worker) bool { return w.edition == earlier })
		if unused {
			earlier.services.Close()
		}
		return unused
	})
	p.editions = append(p.editions, e)
	return stopped, started
}

func (p *process) runs(service string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.running())), func(w *worker) bool { return w.service == service })
}

// start returns once the unit has been opened. At first its failure ends the process; later that would stop the jobs that are well.
func (p *process) start(ctx context.Context, w *worker, first bool) {
	ctx, w.stop = context.WithCancel(ctx)
	fail := func(err error) {
		if last := w.attempt.Swap(&attempt{err: err}); !first && (last == nil || last.err == nil || last.err.Error() != err.Error()) {
			p.log.Error("it cannot run under the new config, and will be tried again", "unit", w.name(), "error", err)
		} else if first {
			select {
			case p.failed <- err:
			default:
			}
		}
	}
	open := func() runner {
		around, metrics := w.edition.services.Surroundings, prometheus.NewRegistry()
		around.Registry = metrics
		r, err := w.open(around, &p.common)
		if err != nil {
			fail(err)
			return nil
		}
		w.attempt.Store(&attempt{runner: r, metrics: metrics})
		return r
	}
	go func(r runner) {
		defer close(w.done)
		for ; ; r = open() {
			if r != nil {
				if err := r.Run(ctx); err != nil && ctx.Err() == nil {
					fail(err)
				}
			}
			if retry.Sleep(ctx, reopenAfter) != nil {
				return
			}
		}
	}(open())
}

// stopWorkers returns once they have ended.
func (p *process) stopWorkers(names []string) {
	all := p.running()
	for _, name := range names {
		all[name].stop()
	}
	for _, name := range names {
		<-all[name].done
	}
}

func (p *process) close() {
	p.stopWorkers(slices.Collect(maps.Keys(p.running())))
	for _, e := range p.editions {
		e.services.Close()
	}
}

func (p *process) running() map[string]*worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.workers
}

// Gather implements prometheus.Gatherer.
func (p *process) Gather() ([]*dto.MetricFamily, error) {
	var all prometheus.Gatherers
	for _, w := range p.running() {
		if a := w.attempt.Load(); a.err == nil {
			all = append(all, a.metrics)
		}
	}
	return all.Gather()
}

// ready leaves out a job's trouble, since nobody calls a job, and a restart would not mend it.
func (p *process) ready() (err error) {
	for _, w := range p.running() {
		a := w.attempt.Load()
		if c, called := a.runner.(callee); called {
			err = errors.Join(err, c.Ready())
		}
		err = errors.Join(err, a.err)
	}
	return err
}
