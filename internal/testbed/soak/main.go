// Command soak is `make soak`: every service at once under seeded faults, judged by what the writers were told. It needs Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/internal/retry"
	"github.com/tailrace/tailrace/internal/testbed"
)

// A soak is a run: its flags, its servers, and what has been written to them.
type soak struct {
	seed         uint64
	duration     time.Duration
	round        time.Duration
	every        time.Duration
	only         string
	kafkaVersion string
	outage       time.Duration
	patience     time.Duration
	plant        bool

	*cluster
	messages *messages
	users    *users
	orders   *orders
	restored int // tables so far, to name the next
}

func main() {
	var s soak
	flag.Uint64Var(&s.seed, "seed", 1, "decides the writes and the faults")
	flag.DurationVar(&s.duration, "for", 10*time.Minute, "how long faults are made, in all")
	flag.DurationVar(&s.round, "round", 2*time.Minute, "how long they are made between two comparisons")
	flag.DurationVar(&s.every, "every", 5*time.Second, "from the start of one fault to the next")
	flag.StringVar(&s.only, "only", "", "make only the faults whose name matches this regular expression")
	flag.DurationVar(&s.outage, "outage", 0, "then stop all of Kafka for this long, and after that the targets, and watch memory")
	flag.DurationVar(&s.patience, "patience", 5*time.Minute, "how long everything may take to catch up")
	flag.BoolVar(&s.plant, "plant", true, "at the end, plant a duplicate and a loss, which the comparisons must find")
	flag.StringVar(&s.kafkaVersion, "kafka", "4.2.2", "the release of Kafka; 4.3 and 4.4 can strand a transaction in an outage")
	flag.Parse()
	if s.outage > 0 && s.outage < 8*time.Minute {
		fmt.Fprintln(os.Stderr, "soak: in an -outage of under 8m, buffers are still filling in the second half, and look like a leak")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	bed, err := testbed.New(ctx)
	if err == nil {
		bed.Progress = func(text string) { say("%s", text) }
		err = s.run(ctx, bed)
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "soak with seed %d: %v\n", s.seed, err)
		bed.Exit(1)
	}
	bed.Exit(0)
}

// say prints a line with the time that the servers' logs have.
func say(format string, args ...any) {
	fmt.Println(time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// random returns one of the seed's independent sequences.
func (s *soak) random(sequence uint64) *rand.Rand { return rand.New(rand.NewPCG(s.seed, sequence)) }

func (s *soak) run(ctx context.Context, bed *testbed.Bed) (err error) {
	if s.cluster, err = startCluster(ctx, bed, s.kafkaVersion); err != nil {
		return err
	}
	s.messages, s.users, s.orders = newMessages(s.hbase, s.random(1)), newUsers(s.hbase, s.random(2)), newOrders(s.mysql.DB, s.random(3))
	deck, err := s.newDeck(s.random(4))
	if err != nil {
		return err
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	for left := s.duration; left > 0; left -= s.round {
		if err := s.try(ctx, func(ctx context.Context) error { return deck.deal(ctx, min(left, s.round), s.every) }); err != nil {
			return err
		}
	}
	if s.outage > 0 {
		if err := s.outages(ctx); err != nil {
			return err
		}
	}
	if err := s.compareRestores(ctx); err != nil {
		return err
	}
	say("all is equal after %d faults of %d kinds, and %d writes", deck.dealt, min(deck.dealt, len(deck.faults)), s.messages.count+s.users.count+s.orders.count)
	if !s.plant {
		return nil
	}
	return s.proveComparisons(ctx)
}

// begin writes rows that only a snapshot can give, and returns once every job has them.
func (s *soak) begin(ctx context.Context) error {
	for range 50 {
		if err := s.users.write(ctx, ""); err != nil {
			return err
		}
		if err := s.orders.write(ctx, ""); err != nil {
			return err
		}
	}
	s.orders.forgetChanges()
	if err := s.startWorkers(ctx); err != nil {
		return err
	}
	if _, err := s.awaitSpans(ctx); err != nil {
		return err
	}
	return s.try(ctx, func(ctx context.Context) error { return retry.Sleep(ctx, 3*time.Second) })
}

// try keeps the writers going while some trouble lasts, and then waits for everything to equal what they wrote.
func (s *soak) try(ctx context.Context, trouble func(context.Context) error) error {
	return s.tryWith(ctx, "", trouble)
}

// tryWith is try, with some ballast in each user and order.
func (s *soak) tryWith(ctx context.Context, ballast string, trouble func(context.Context) error) error {
	running, during := errgroup.WithContext(ctx)
	over := make(chan struct{})
	for _, w := range []writer{s.messages, s.users, s.orders} {
		running.Go(func() error { return keepWriting(during, w, ballast, over) })
	}
	running.Go(func() error {
		defer close(over)
		return trouble(during)
	})
	if err := running.Wait(); err != nil {
		return err
	}
	began := time.Now()
	if err := s.awaitEqual(ctx); err != nil {
		return err
	}
	say("equal after %.0f s", time.Since(began).Seconds())
	return nil
}
