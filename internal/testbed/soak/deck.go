package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/internal/retry"
)

// A fault harms its victim for about some length of time, and returns once it has put it back.
type fault struct {
	name   string
	victim string // Faults overlap, unless they have the same.
	do     func(ctx context.Context, length time.Duration, random *rand.Rand) error
}

// A deck gives every fault once, in a random order, before it repeats any.
type deck struct {
	faults, left []fault
	random       *rand.Rand
	dealt        int
}

func (s *soak) newDeck(random *rand.Rand) (*deck, error) {
	only, err := regexp.Compile(s.only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	faults := slices.DeleteFunc(s.faults(), func(f fault) bool { return !only.MatchString(f.name) })
	if len(faults) == 0 {
		return nil, errors.New("-only matches no fault; try kill, freeze, broker or rows")
	}
	return &deck{faults: faults, random: random}, nil
}

func (d *deck) draw() fault {
	if len(d.left) == 0 {
		d.left = slices.Clone(d.faults)
		d.random.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	f := d.left[0]
	d.left = d.left[1:]
	d.dealt++
	return f
}

// deal starts faults for some time, and returns once all have ended. A fault waits for the one before it of the same victim.
func (d *deck) deal(ctx context.Context, during, every time.Duration) error {
	running, ctx := errgroup.WithContext(ctx)
	last := map[string]chan struct{}{}
	for range during / every {
		f, length, random := d.draw(), time.Duration(1+d.random.IntN(25))*time.Second, rand.New(rand.NewPCG(d.random.Uint64(), 0))
		before, ended := last[f.victim], make(chan struct{})
		last[f.victim] = ended
		running.Go(func() error {
			defer close(ended)
			if before != nil {
				<-before
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			say("%s", f.name)
			if err := f.do(ctx, length, random); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
			say("  over: %s", f.name)
			return nil
		})
		if retry.Sleep(ctx, every) != nil {
			break
		}
	}
	return running.Wait()
}
