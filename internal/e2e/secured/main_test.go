//go:build servers && long

package secured

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed"
)

var patience = flag.Duration("patience", 10*time.Minute, "how long each test may take")

// All tests share these.
var (
	bed   *testbed.Bed
	kdc   *testbed.KDC
	kafka *testbed.Kafka
)

func TestMain(m *testing.M) {
	testbed.RunTests(m.Run, startServers)
}

func startServers(ctx context.Context, made *testbed.Bed) (err error) {
	bed = made
	if kdc, err = bed.StartKDC(ctx); err != nil {
		return err
	}
	kafka, err = bed.StartKafka(ctx, testbed.KafkaOptions{KDC: kdc})
	return err
}

// A trial is one test, with a principal and topics of its own name.
type trial struct {
	*testing.T
	ctx          context.Context
	name, keytab string
}

func newTrial(t *testing.T, name string, principalOptions ...string) *trial {
	ctx, cancel := context.WithTimeout(t.Context(), *patience)
	t.Cleanup(cancel)
	c := &trial{T: t, ctx: ctx, name: name}
	c.keytab = c.addUser(name, principalOptions...)
	return c
}

// run is a subtest of the same trial.
func (c *trial) run(name string, test func(*trial)) {
	c.Run(name, func(t *testing.T) { test(&trial{t, c.ctx, c.name, c.keytab}) })
}

func (c *trial) addUser(name string, options ...string) (keytab string) {
	keytab, err := kdc.AddUser(c.ctx, name, options...)
	require.NoError(c, err)
	return keytab
}

func (c *trial) startHBase(options testbed.HBaseOptions) *testbed.HBase {
	h, err := bed.StartHBase(c.ctx, options)
	require.NoError(c, err)
	c.Cleanup(h.Stop)
	return h
}

// grant waits until the cluster's access control has started.
func (c *trial) grant(h *testbed.HBase, user, permissions, table string) {
	c.await(func() error { return h.Grant(c.ctx, user, permissions, table) })
}

// login is a section `kerberos`, with more keys.
func login(keytab string, more ...string) string {
	return fmt.Sprintf("{keytab: %s, krb5_conf: %s, %s}", keytab, kdc.Conf, strings.Join(more, ", "))
}

// bySite is a store that knows its cluster only by the cluster's own files.
func bySite(h *testbed.HBase, kerberos string) string {
	return fmt.Sprintf("{site: [%s], kerberos: %s}", strings.Join(h.SiteFiles, ", "), kerberos)
}

// config completes one with the sections that it lacks. Kafka is reached with Kerberos.
func (c *trial) config(text string) string {
	for _, section := range []string{
		fmt.Sprintf("kafka: {brokers: [%s], kerberos: %s}", kafka.KerberosAddress, login(c.keytab)), "http: {listen: ${HTTP}}", "bridge: {listen: ${BRIDGE}}",
		fmt.Sprintf("topics: {prefix: %s, partitions: 2}", c.name), fmt.Sprintf("control: {topic: %s.control}", c.name),
	} {
		if name, _, _ := strings.Cut(section, " "); !strings.Contains("\n"+text, "\n"+name) {
			text += "\n" + section
		}
	}
	return text
}

func (c *trial) configure(text string) *testbed.Tailrace {
	p, err := bed.NewTailrace(c.config(text))
	require.NoError(c, err)
	c.Cleanup(func() {
		if p.Process != nil {
			p.Kill()
			c.assertNoSecret(string(p.Log()), c.keytab)
		}
	})
	return p
}

func (c *trial) start(text string) *testbed.Tailrace {
	p := c.configure(text)
	require.NoError(c, p.Start(c.ctx))
	return p
}

func (c *trial) output(p *testbed.Tailrace, args ...string) string {
	c.Helper()
	out, err := p.Output(c.ctx, args...)
	require.NoError(c, err, out)
	return out
}

func (c *trial) await(condition func() error) {
	c.Helper()
	require.NoError(c, testbed.Await(c.ctx, condition))
}

func (c *trial) awaitOutput(p *testbed.Tailrace, want string, args ...string) {
	c.Helper()
	c.await(func() error {
		if out, err := p.Output(c.ctx, args...); !strings.Contains(out, want) {
			return fmt.Errorf("%v does not say %q, but %s (%v)", args, want, out, err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
}

// findings returns the lines of `check` about a subject.
func (c *trial) findings(config, subject string, otherKeytabs ...string) (lines string) {
	c.Helper()
	out, err := c.configure(config).Output(c.ctx, "check")
	require.NotEmpty(c, out, err)
	for _, path := range append(otherKeytabs, c.keytab) {
		c.assertNoSecret(out, path)
	}
	for line := range strings.Lines(out) {
		if line = strings.Join(strings.Fields(line), " "); strings.Contains(line, " "+subject+" ") && strings.Index(line, subject) <= len("warn ") {
			lines += line + "\n"
		}
	}
	return lines
}

// assertNoSecret looks for a keytab's keys, in each way that Go might print them.
func (c *trial) assertNoSecret(text, path string) {
	c.Helper()
	keys, err := keytab.Load(path)
	require.NoError(c, err)
	require.NotEmpty(c, keys.Entries)
	for _, entry := range keys.Entries {
		key := entry.Key.KeyValue[:12]
		for _, form := range []string{
			string(key), hex.EncodeToString(key), base64.StdEncoding.EncodeToString(key), strings.Trim(fmt.Sprintf("%d", key), "[]"), strings.Trim(fmt.Sprintf("%q", key), `"`),
		} {
			assert.False(c, strings.Contains(text, form), "a key of %s is shown", path)
		}
	}
}
