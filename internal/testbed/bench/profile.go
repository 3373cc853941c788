package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/tailrace/tailrace/internal/testbed"
)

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
