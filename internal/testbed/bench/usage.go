package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tailrace/tailrace/internal/testbed"
)

// cpuSeconds returns the user and system time that each process has used.
func cpuSeconds(processes ...*testbed.Process) ([]float64, error) {
	var seconds []float64
	for _, p := range processes {
		usage, err := p.Usage()
		if err != nil {
			return nil, err
		}
		seconds = append(seconds, usage.CPUSeconds)
	}
	return seconds, nil
}

func peakMiB(p *testbed.Process) (float64, error) {
	usage, err := p.Usage()
	return usage.PeakMiB, err
}

// metric returns the sum of the series that start with a prefix.
func metric(ctx context.Context, of *testbed.Tailrace, prefix string) (sum float64, _ error) {
	page, err := of.Get(ctx, "/metrics")
	missing := fmt.Errorf("no metric starts with %s", prefix)
	for line := range strings.Lines(string(page)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, malformed := strconv.ParseFloat(fields[len(fields)-1], 64)
			sum, missing, err = sum+value, nil, cmp.Or(err, malformed)
		}
	}
	return sum, cmp.Or(err, missing)
}

// quantile returns the value that a share q of the values are below.
func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[min(int(q*float64(len(values))), len(values)-1)]
}

// stop ends a process cleanly.
func stop(ctx context.Context, t *testbed.Tailrace) error {
	if err := t.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	_, err := t.Wait(ctx)
	return err
}
