// Package gateway is the PenaltyGateway: it tells applications who is penalized, and lets operators ban and pardon.
package gateway

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/abuse/penalty"
	"github.com/tailrace/tailrace/internal/job"
	"github.com/tailrace/tailrace/internal/kafka"
	"github.com/tailrace/tailrace/internal/redis"
	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/setting"
)

// A Gateway is one of any number, which share nothing but Kafka and Redis.
type Gateway struct {
	config  Config
	around  job.Surroundings
	serving atomic.Pointer[lookup]
}

// New connects to nothing yet.
func New(config Config, around job.Surroundings) *Gateway {
	return &Gateway{config: config, around: around}
}

// Run serves until ctx ends, from a View of the config's topic. Kafka, Redis and HBase may be away.
func (g *Gateway) Run(ctx context.Context, view *penalty.View) error {
	access, err := g.config.followAccess()
	if err != nil {
		return setting.In("abuse", err)
	}
	client, err := g.around.Brokers.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	listener, creds, err := g.config.Open(ctx)
	if err != nil {
		return setting.In("abuse", err)
	}
	defer listener.Close()

	parts, ctx := errgroup.WithContext(ctx)
	metrics := newMetrics(g.around.Registry, view)
	s := &service{
		access: access, view: view, metrics: metrics, log: g.around.Log, stopping: ctx.Done(),
		lookup: &lookup{topic: g.config.Topic, view: view, metrics: metrics},
		ledger: newLedger(g.around.Brokers, client, g.config.Topic),
	}
	defer s.ledger.close()
	parts.Go(func() error {
		g.createTopics(ctx, client)
		return nil
	})
	if g.around.Redis != nil {
		s.lookup.mirror = g.mirror()
		parts.Go(func() error {
			return s.lookup.mirror.Run(ctx, redis.Source{
				Brokers: g.around.Brokers, Translate: toRedis, Registry: g.around.Registry, Log: g.around.Log,
				Topic: func(context.Context) (string, error) { return g.config.Topic, nil },
			})
		})
	}
	if c := g.config.HBase; c != nil {
		t := &table{TableConfig: *c, client: g.around.Stores.HBase(c.Store), view: view, metrics: metrics, log: g.around.Log}
		parts.Go(func() error {
			t.run(ctx)
			return nil
		})
	}
	g.serving.Store(s.lookup)
	g.around.Log.Info("the penalty gateway is listening", "address", listener.Addr().String())
	parts.Go(func() error { return s.serve(ctx, listener, creds.TLS) })
	return parts.Wait()
}

func (g *Gateway) mirror() *redis.Mirror {
	return g.around.Redis.Mirror("penalties:" + g.config.Topic)
}

// Ready returns nil if a check would be answered.
func (g *Gateway) Ready() error {
	if l := g.serving.Load(); l != nil {
		return l.ready(context.Background())
	}
	return errors.New("the penalty gateway is starting")
}

func (g *Gateway) createTopics(ctx context.Context, client *kgo.Client) {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		err := ensureTopics(ctx, client, g.config.Topic)
		if _, refused := errors.AsType[*kafka.RefusedError](err); refused { // The View reports other trouble.
			g.around.Log.Error("the penalties' topics cannot be created", "error", err)
		}
		if err == nil || retry.Sleep(ctx, pause) != nil {
			return
		}
	}
}
