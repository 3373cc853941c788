package testbed

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// An hbase1 is what the servers of an HBase 1.4 run on. The Driver stays on HBase 2's client, which
// can write, scan, describe and move there, but lacks most other calls and cannot follow a region.
type hbase1 struct{ java, jars string }

func (b *Bed) installHBase1(ctx context.Context) (*hbase1, error) {
	jars, err := b.jars(ctx, "hbase-1.4.14", "org.apache.hbase:hbase-server:1.4.14")
	if err != nil {
		return nil, err
	}
	java, err := b.java8(ctx, filepath.Dir(filepath.Dir(jars)))
	return &hbase1{java, jars}, err
}

// server returns the command for ZooKeeper, the Master or a RegionServer.
func (h *HBase) server(heap string, args ...string) *exec.Cmd {
	if h.old == nil {
		return h.java(heap, args...)
	}
	cmd := h.bed.java(heap, []string{h.classpath[0], h.old.jars}, args...)
	cmd.Path, cmd.Args[0] = h.old.java, h.old.java
	return cmd
}

// java8 returns the JVM that HBase 1 needs. It is installed once from conda-forge, in the cache folder.
func (b *Bed) java8(ctx context.Context, cache string) (string, error) {
	dir := filepath.Join(cache, "openjdk-8")
	java, installed := filepath.Join(dir, "bin", "java"), filepath.Join(dir, "installed")
	if _, err := os.Stat(installed); err == nil {
		return java, nil
	}
	b.progress("downloading Java 8 to " + cache)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	install := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", dir, "--channel", "conda-forge", "openjdk=8")
	if out, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("install Java 8 with micromamba, which must be on the PATH: %w\n%s", err, out)
	}
	return java, os.WriteFile(installed, nil, 0o600)
}

func (h *HBase) awaitRegionServerLogs(ctx context.Context) error {
	for _, rs := range h.RegionServers {
		if err := rs.AwaitLog(ctx, "Serving as "); err != nil {
			return err
		}
	}
	return nil
}
