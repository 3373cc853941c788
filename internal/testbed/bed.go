// Package testbed starts real servers on loopback, for the tests, the demo and the benchmark.
package testbed

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Bed is a scratch folder and the processes that run in it.
type Bed struct {
	Ports
	Dir string
	// Progress is told of steps that take a while. It may be nil.
	Progress func(string)
	// FullSpeed gives JVMs their optimizing compiler and default collector. Without it they start sooner.
	FullSpeed bool

	checkout string

	mu        sync.Mutex
	processes []*Process
}

// New makes an empty Bed. It brings the checkout's binary and jars up to date first.
func New(ctx context.Context) (*Bed, error) {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("find the checkout: %w", err)
	}
	if strings.TrimSpace(string(module)) == os.DevNull {
		return nil, errors.New("the testbed runs only inside a checkout; change to its folder")
	}
	checkout := filepath.Dir(strings.TrimSpace(string(module)))
	if out, err := exec.CommandContext(ctx, "make", "-C", checkout, "testbed").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("make testbed: %w\n%s", err, out)
	}
	dir, err := os.MkdirTemp("", "tailrace-")
	return &Bed{Dir: dir, checkout: checkout}, err
}

// Path returns where a file of the checkout is.
func (b *Bed) Path(name string) string { return filepath.Join(b.checkout, name) }

// Stop kills every process, the newest first, and leaves their files and logs.
func (b *Bed) Stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range slices.Backward(b.processes) {
		p.Kill()
	}
}

// Close is Stop, and removes the folder too.
func (b *Bed) Close() error {
	b.Stop()
	return os.RemoveAll(b.Dir)
}

// Exit ends a test binary, and leaves the servers' logs if it has failed. The Bed may be nil.
func (b *Bed) Exit(status int) {
	if b != nil && status != 0 {
		b.Stop()
		fmt.Fprintln(os.Stderr, "the servers' logs are in", b.Dir)
	} else if b != nil {
		b.Close()
	}
	os.Exit(status)
}

// RunTests is a TestMain that starts servers, runs the tests on them, and exits. Starting has ten minutes, which covers downloads.
func RunTests(run func() int, start func(context.Context, *Bed) error) {
	flag.Parse()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	b, err := New(ctx)
	if err == nil {
		err = start(ctx, b)
	}
	if cancel(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		b.Exit(1)
	}
	b.Exit(run())
}

// folder makes a new folder with the given files in it.
func (b *Bed) folder(prefix string, files map[string]string) (string, error) {
	dir, err := os.MkdirTemp(b.Dir, prefix+"-")
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir, err
}

func (b *Bed) progress(text string) {
	if b.Progress != nil {
		b.Progress(text)
	}
}

// Await tries until the condition returns nil. When ctx ends first, it returns the last error.
func Await(ctx context.Context, condition func() error) error {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := condition()
		if _, final := errors.AsType[*exitedError](err); err == nil || final {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// StartBoth starts HBase and Kafka side by side.
func (b *Bed) StartBoth(ctx context.Context, hbase HBaseOptions, kafka KafkaOptions) (h *HBase, k *Kafka, err error) {
	starting, ctx := errgroup.WithContext(ctx)
	starting.Go(func() (err error) {
		h, err = b.StartHBase(ctx, hbase)
		return err
	})
	starting.Go(func() (err error) {
		k, err = b.StartKafka(ctx, kafka)
		return err
	})
	err = starting.Wait()
	return h, k, err
}
