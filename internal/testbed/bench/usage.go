package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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

// saveProfile takes a process's CPU profile for some seconds, if profiles are asked for.
func (b *bench) saveProfile(ctx context.Context, of *testbed.Tailrace, name string, seconds float64) error {
	return b.save(ctx, of, name, fmt.Sprintf("profile?seconds=%.0f", seconds))
}

func (b *bench) save(ctx context.Context, of *testbed.Tailrace, name, kind string) error {
	if b.profiles == "" {
		return nil
	}
	profile, err := of.Get(ctx, "/debug/pprof/"+kind)
	return cmp.Or(err, os.MkdirAll(b.profiles, 0o750), os.WriteFile(filepath.Join(b.profiles, name+".pprof"), profile, 0o600))
}

// profileJava has Java's flight recorder sample a server during some work.
func (b *bench) profileJava(ctx context.Context, server *testbed.Process, name string, work func() error) error {
	jcmd := func(args ...string) error {
		if out, err := exec.CommandContext(ctx, "jcmd", append([]string{strconv.Itoa(server.PID())}, args...)...).CombinedOutput(); err != nil {
			return fmt.Errorf("jcmd: %w\n%s", err, out)
		}
		return nil
	}
	file, err := filepath.Abs(filepath.Join(b.profiles, name+".jfr"))
	if err == nil {
		err = jcmd("JFR.start", "name=bench", "settings=none", "+jdk.ExecutionSample#enabled=true", "+jdk.ExecutionSample#period=1ms")
	}
	if err != nil {
		return err
	}
	return cmp.Or(work(), os.MkdirAll(b.profiles, 0o750), jcmd("JFR.stop", "name=bench", `filename="`+file+`"`))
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
