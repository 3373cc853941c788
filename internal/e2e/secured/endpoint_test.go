//go:build servers && long

package secured

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/kerberos"
	"github.com/tailrace/tailrace/internal/setting"
	"github.com/tailrace/tailrace/internal/testbed"
	"github.com/tailrace/tailrace/proto/record"
)

const bridgeToken = "the-bridges-test-token"

// Each version also stands for one level of protection.
func TestTheEndpointShipsFromSecuredServersWithSeveralWALs(t *testing.T) {
	for version, protection := range map[string]string{"1.4": "privacy", "2.5": "integrity", "2.6": "authentication"} {
		t.Run(version, func(t *testing.T) {
			c := newTrial(t, "shipper"+strings.ReplaceAll(version, ".", ""))
			h := c.startHBase(testbed.HBaseOptions{Version: version, KDC: kdc, Site: map[string]string{
				"hbase.rpc.protection": protection, "hbase.superuser": c.name, "hbase.regionserver.wal.enablecompression": fmt.Sprint(version == "2.6"),
				"hbase.wal.provider": "multiwal", "hbase.wal.regiongrouping.delegate.provider": "filesystem",
			}})
			c.createTable(h, "events")
			p := c.startGuardedBridge(h)
			w := c.newWriter("events")
			var written []testbed.Write
			write := func() {
				for range 10 {
					batch := w.batch()
					require.NoError(t, h.Write(c.ctx, "events", batch...))
					written = append(written, batch...)
				}
			}
			write()
			assert.Greater(t, len(c.awaitShipped(h, written)), 1, "WAL groups")

			// What a server has not shipped when it dies comes from another, under the same peer.
			p.Kill()
			write()
			h.KillRegionServer(h.RegionServers[0])
			require.NoError(t, h.AddRegionServer(c.ctx))
			require.NoError(t, p.Start(c.ctx))
			c.awaitShipped(h, written)

			// Tailrace's own client reads what Java's does.
			client := c.client(h, &kerberos.Config{Keytab: setting.Path(c.keytab)})
			cells := 0
			for row, err := range client.Scan(c.ctx, "events", nil, nil, hbase.ReadOptions{AllVersions: true}) {
				require.NoError(t, err)
				cells += len(row.Cells)
			}
			assert.Len(t, c.scan(h, "events"), cells)
			stricter := "stores: {main: " + bySite(h, login(c.keytab, "protection: privacy")) + "}"
			if protection != "privacy" {
				assert.Regexp(t, "^fail .*protection mismatch: the server offers at most "+protection, c.findings(stricter, "store main"))
			}
			require.NoError(t, h.RegionServers[0].Exited())
			assert.NotContains(t, string(h.RegionServers[0].Log()), bridgeToken)
		})
	}
}

// startGuardedBridge adds a peer that is refused until its CONFIG is given the token.
func (c *trial) startGuardedBridge(h *testbed.HBase) *testbed.Tailrace {
	dir := c.TempDir()
	certs, err := testbed.NewCerts(dir)
	require.NoError(c, err)
	token := filepath.Join(dir, "token")
	require.NoError(c, os.WriteFile(token, []byte(bridgeToken), 0o600))
	p := c.start(fmt.Sprintf("stores: {main: %s}\nbridge: {listen: ${BRIDGE}, token_file: %s, tls: {cert_file: %s, key_file: %s, client_ca_file: %s}}",
		bySite(h, login(c.keytab)), token, certs.ServerCert, certs.ServerKey, certs.CA))
	peer := c.peer(p, "main", "events")
	peer.Config["bridge.tls.ca.file"], peer.Config["bridge.tls.cert.file"], peer.Config["bridge.tls.key.file"] = certs.CA, certs.ClientCert, certs.ClientKey
	require.NoError(c, h.AddPeer(c.ctx, peer))
	require.NoError(c, h.Write(c.ctx, "events", put("first", "q", "v")))
	require.NoError(c, h.RegionServers[0].AwaitLog(c.ctx, "the token is missing or wrong"))
	peer.Config["bridge.token.file"] = token
	require.NoError(c, h.UpdatePeer(c.ctx, peer))
	return p
}

// awaitShipped waits until Kafka's Java client reads every cell, and returns the WAL groups that they came from.
func (c *trial) awaitShipped(h *testbed.HBase, writes []testbed.Write) (groups map[string]bool) {
	c.Helper()
	describe := func(row []byte, kind string, cell testbed.Cell) string {
		if kind != "put" {
			cell.Value = nil
		}
		if strings.HasPrefix(kind, "delete_family") {
			cell.Qualifier = nil
		}
		return fmt.Sprintf("%s %q %s:%q@%d=%q", kind, row, cell.Family, cell.Qualifier, cell.Timestamp, cell.Value)
	}
	c.await(func() error {
		records, err := h.ReadTopic(c.ctx, kafka.Bootstrap(), record.Topic(c.name, "events", "v1"))
		if err != nil {
			return err
		}
		seen := map[string]bool{}
		assertFirstInOrder(c, records)
		groups = map[string]bool{}
		for _, r := range records {
			require.Equal(c, c.name, r.Peer)
			groups[r.WALGroup] = true
			for _, cell := range r.Cells {
				seen[describe(r.Row, strings.ToLower(strings.TrimPrefix(cell.Kind, "CELL_KIND_")), cell)] = true
			}
		}
		for _, w := range writes {
			if want := describe(w.Row, w.Op, w.Cells[0]); !seen[want] {
				return fmt.Errorf("%d cells have come, but not %s", len(seen), want)
			}
		}
		assert.Len(c, seen, len(writes)+1)
		return nil
	})
	return groups
}

// assertFirstInOrder checks what marks rely on: within a WAL group, region and partition, changes first appear in order of sequence id and row.
func assertFirstInOrder(c *trial, records []testbed.Seen) {
	last, seen := map[string]string{}, map[string]bool{}
	for _, r := range records {
		stream, place := fmt.Sprint(r.WALGroup, " ", r.Region, " ", r.Partition), fmt.Sprintf("%020d %s", r.Sequence, r.Row)
		if !seen[stream+place] {
			require.Greater(c, place, last[stream], stream)
			last[stream], seen[stream+place] = place, true
		}
	}
}

func (c *trial) client(h *testbed.HBase, config *kerberos.Config) *hbase.Client {
	config.Krb5Conf = setting.Path(kdc.Conf)
	client := hbase.NewClient(hbase.Config{Quorum: []string{h.ZooKeeper}, Kerberos: &hbase.Kerberos{Login: config.Login(), RegionServer: "hbase/_HOST", Master: "hbase/_HOST"}})
	c.Cleanup(client.Close)
	return client
}
