package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/testbed"
)

// lasting is a fault that is begun, left for its length, and ended.
func lasting(name, victim string, begin, end func(context.Context) error) fault {
	return fault{name, victim, func(ctx context.Context, length time.Duration, _ *rand.Rand) error {
		if err := begin(ctx); err != nil {
			return err
		}
		if err := retry.Sleep(ctx, length); err != nil {
			return err
		}
		return end(ctx)
	}}
}

// A process is found anew each time, since faults replace them.
type process func() *testbed.Process

func (p process) kill(context.Context) error {
	err := p().Exited()
	p().Kill()
	return err
}

func (p process) freeze(context.Context) error { return p().Signal(syscall.SIGSTOP) }
func (p process) wake(context.Context) error   { return p().Signal(syscall.SIGCONT) }

// stop asks it to end, and waits for that.
func (p process) stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	if err := p().Signal(syscall.SIGTERM); err != nil {
		return cmp.Or(p().Exited(), err)
	}
	_, err := p().Wait(ctx)
	return err
}

// faults kills, freezes and restarts it.
func (p process) faults(name, victim string, start func(context.Context) error) []fault {
	return []fault{
		lasting("kill "+name, victim, p.kill, start),
		lasting("freeze "+name, victim, p.freeze, p.wake),
		lasting("restart "+name, victim, p.stop, start),
	}
}

func (c *cluster) faults() []fault {
	return slices.Concat(c.workerFaults(), c.serverFaults(), c.linkFaults(), c.hbaseFaults())
}

func (c *cluster) workerFaults() (faults []fault) {
	for _, w := range c.workers {
		p := process(func() *testbed.Process { return w.Process })
		faults = append(faults, p.faults(w.name, w.name, w.start)...)
		if w.flags == nil && slices.Contains([]string{"rows", "stats", "abuse", "flows"}, w.service) {
			faults = append(faults, lasting("kill "+w.name+" and wipe its disk", w.name, p.kill, func(ctx context.Context) error {
				return errors.Join(os.RemoveAll(filepath.Join(filepath.Dir(w.ConfigFile), "tailrace-data")), w.start(ctx))
			}))
		}
	}
	for _, table := range []string{"users", "shop.orders"} {
		faults = append(faults, fault{"snapshot " + table, table, func(ctx context.Context, _ time.Duration, _ *rand.Rand) error {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
			defer cancel()
			return testbed.Await(ctx, func() error { // The command needs Kafka, which may be away.
				_, err := c.command(ctx, "snapshot", table)
				return err
			})
		}})
	}
	return faults
}

func (c *cluster) serverFaults() (faults []fault) {
	for id := range c.kafka.Brokers {
		broker := process(func() *testbed.Process { return c.kafka.Brokers[id] })
		faults = append(faults, broker.faults(fmt.Sprint("broker ", id), "kafka", func(ctx context.Context) error { return c.kafka.StartBroker(ctx, id) })...)
	}
	for i, f := range faults { // Losing two brokers at once is an outage.
		faults[i].do = func(ctx context.Context, length time.Duration, random *rand.Rand) error {
			if err := f.do(ctx, length, random); err != nil {
				return err
			}
			return cmp.Or(retry.Sleep(ctx, 2*time.Second), c.kafka.AwaitReplicas(ctx)) // A controller that has just woken first says that all is well.
		}
	}
	mysql, redis := process(func() *testbed.Process { return c.mysql.Process }), process(func() *testbed.Process { return c.redis.Process })
	return slices.Concat(faults, mysql.faults("mysql", "mysql", c.mysql.Restart), redis.faults("redis", "redis", c.redis.Start), []fault{
		lasting("crash postgres", "postgres", c.postgres.Crash, c.postgres.Start),
		{"flush redis", "redis", func(ctx context.Context, _ time.Duration, _ *rand.Rand) error {
			return c.redis.Client.FlushAll(ctx).Err()
		}},
	})
}

func (c *cluster) linkFaults() (faults []fault) {
	for _, name := range slices.Sorted(maps.Keys(c.links)) {
		link, victim := c.links[name], "the link to "+name
		cut := func(context.Context) error { link.Cut(); return nil }
		faults = append(faults,
			lasting("cut "+victim, victim, cut, link.Mend),
			lasting("delay "+victim, victim, func(context.Context) error { return link.Delay(2 * time.Second) }, link.Mend),
			lasting("lose answers on "+victim, victim, func(context.Context) error { return link.LoseAnswers() }, func(ctx context.Context) error {
				link.Cut()
				return link.Mend(ctx)
			}))
	}
	return faults
}
