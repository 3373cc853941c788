//go:build servers

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed"
)

func TestTheBridgeAdmitsOnlyTLSWithItsToken(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "tokened"})
	ours, theirs := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(ours, []byte("right-token\n"), 0o600))
	require.NoError(t, os.WriteFile(theirs, []byte("wrong-token\n"), 0o600))
	stranger, err := testbed.NewCerts(t.TempDir())
	require.NoError(t, err)
	p.startBridge(fmt.Sprintf("bridge: {listen: ${BRIDGE}, token_file: %s, tls: {cert_file: %s, key_file: %s}}", ours, certs.ServerCert, certs.ServerKey))
	p.addPeer(p.peer)
	p.write(put("r", "v"))
	p.awaitServerLog("bridge.tls agree with its config")

	p.reconfigure("bridge.tls.ca.file", stranger.CA)
	p.awaitServerLog("java.security")

	p.reconfigure("bridge.tls.ca.file", certs.CA, "bridge.token.file", theirs)
	p.awaitServerLog("the token is missing or wrong")
	p.awaitMetric(`tailrace_bridge_batches_total{outcome="ok"} 0`)

	// Correcting the file is enough.
	require.NoError(t, os.WriteFile(theirs, []byte("\uFEFFright-token\r\n"), 0o600))
	p.changes(1)
	for _, process := range []*testbed.Process{p.bridge.Process, hbase.RegionServers[0].Process, hbase.RegionServers[1].Process} {
		assert.NotRegexp(t, "(right|wrong)-token", string(process.Log()))
	}
}

func TestMutualTLSAdmitsOnlyAKnownClient(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "mutual"})
	p.startBridge(fmt.Sprintf("bridge: {listen: ${BRIDGE}, tls: {cert_file: %s, key_file: %s, client_ca_file: %s}}", certs.ServerCert, certs.ServerKey, certs.CA))
	p.peer.Config["bridge.tls.ca.file"] = certs.CA
	p.addPeer(p.peer)
	p.write(put("r", "v"))
	p.awaitServerLog("did not take a batch")
	p.awaitMetric(`tailrace_bridge_batches_total{outcome="ok"} 0`)

	p.reconfigure("bridge.tls.cert.file", certs.ClientCert, "bridge.tls.key.file", certs.ClientKey, "bridge.tls.server.name", "localhost")
	p.changes(1)
}

func TestKafkaOverTLSWithEachKindOfCredential(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, testbed.Table{Name: "secured"})
	p.addPeer(p.peer)
	sasl := func(mechanism, password string) string {
		return fmt.Sprintf("kafka: {brokers: [%s], tls: {ca_file: %s}, sasl: {mechanism: %s, user: %s, password: %s}}",
			kafka.SASLAddress, certs.CA, mechanism, testbed.KafkaUser, password)
	}

	p.startBridge(sasl("plain", "not-the-password"))
	p.write(put("0", "v"))
	p.awaitServerLog("SASL_AUTHENTICATION_FAILED")
	report, err := p.bridge.Output(p.ctx, "check")
	require.Error(t, err)
	assert.Contains(t, report, "SASL_AUTHENTICATION_FAILED")
	assert.NotContains(t, report+string(p.bridge.Log()), "not-the-password")

	for i, config := range []string{
		sasl("plain", testbed.KafkaPassword), sasl("SCRAM-SHA-256", testbed.KafkaPassword), sasl("scram-sha-512", testbed.KafkaPassword),
		fmt.Sprintf("kafka: {brokers: [%s], tls: {ca_file: %s, cert_file: %s, key_file: %s}}", kafka.TLSAddress, certs.CA, certs.ClientCert, certs.ClientKey),
	} {
		p.startBridge(config)
		p.write(put(fmt.Sprint(i+1), "v"))
		p.changes(i + 2)
		assert.Len(t, p.tail("--until", "end"), i+2)
	}
}
