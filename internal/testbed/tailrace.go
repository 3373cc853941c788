package testbed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Tailrace is a config file, and the built binary running with it.
type Tailrace struct {
	*Process
	ConfigFile     string
	Address        string // the bridge's
	HTTPAddress    string
	GatewayAddress string

	bed *Bed
}

// NewTailrace writes a config. In it, ${BRIDGE} and ${HTTP} stand for free addresses; both sections must use them.
// So must an `abuse` section use ${GATEWAY}.
func (b *Bed) NewTailrace(config string) (*Tailrace, error) {
	t := &Tailrace{Address: b.FreeAddress(), HTTPAddress: b.FreeAddress(), GatewayAddress: b.FreeAddress(), bed: b}
	dir, err := b.folder("tailrace", nil)
	t.ConfigFile = filepath.Join(dir, "tailrace.yaml")
	return t, cmp.Or(err, t.Configure(config))
}

// Configure replaces the config, for the next start.
func (t *Tailrace) Configure(config string) error {
	addresses := map[string]string{"BRIDGE": t.Address, "HTTP": t.HTTPAddress, "GATEWAY": t.GatewayAddress}
	return os.WriteFile(t.ConfigFile, []byte(os.Expand(config, func(name string) string { return addresses[name] })), 0o600)
}

// Command returns a tailrace command that uses the config.
func (t *Tailrace) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, t.bed.Path("bin/tailrace"), append([]string{"--config", t.ConfigFile}, args...)...)
	cmd.Dir, cmd.SysProcAttr = filepath.Dir(t.ConfigFile), childAttributes()
	return cmd
}

// Output runs a command, and returns what it printed. An error includes its standard error.
func (t *Tailrace) Output(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := t.Command(ctx, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("tailrace %v: %w: %s", args, err, &stderr)
	}
	return string(out), err
}

// JSONLines decodes what a command prints with --json.
func JSONLines[T any](text string, failure error) (all []T, _ error) {
	for line := range strings.Lines(text) {
		var one T
		failure = errors.Join(failure, json.Unmarshal([]byte(line), &one))
		all = append(all, one)
	}
	return all, failure
}

// Start is `tailrace run`, and returns once it listens. Kafka may be away.
func (t *Tailrace) Start(ctx context.Context, flags ...string) (err error) {
	t.Process, err = t.bed.Start("tailrace", t.Command(context.WithoutCancel(ctx), append([]string{"run"}, flags...)...))
	if err != nil {
		return err
	}
	return t.AwaitLog(ctx, "metrics and health are served") // The bridge is bound before that.
}

// Get fetches a path, such as /metrics, from the running process.
func (t *Tailrace) Get(ctx context.Context, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.HTTPAddress+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, resp.Status, body)
	}
	return body, err
}
