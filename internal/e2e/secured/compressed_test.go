//go:build servers && long

package secured

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/testbed"
)

func TestAServerThatMisreadsCompressedWALsShipsThemOnlyOnceTheyAreClosed(t *testing.T) {
	const key = "hbase.regionserver.wal.enablecompression"
	for _, version := range []string{"1.4", "2.5"} {
		t.Run(version, func(t *testing.T) {
			c := newTrial(t, "misreader"+strings.ReplaceAll(version, ".", ""))
			h := c.startHBase(testbed.HBaseOptions{Version: version, Site: map[string]string{key: "true"}})
			c.createTable(h, "events")
			p := c.start("stores: {main: " + h.URL + "}")
			metrics := func() string {
				page, err := p.Get(c.ctx, "/metrics")
				require.NoError(t, err)
				return string(page)
			}
			require.NoError(t, h.AddPeer(c.ctx, c.peer(p, "main", "events")))
			written := c.newWriter("events").batch()
			require.NoError(t, h.Write(c.ctx, "events", put("first", "q", "v")))
			require.NoError(t, h.Write(c.ctx, "events", written...))
			require.NoError(t, h.RegionServers[0].AwaitLog(c.ctx, "set "+key+" to false"))
			assert.NotContains(t, metrics(), `table="events"`)

			site, err := os.ReadFile(h.SiteFiles[1])
			require.NoError(t, err)
			mended := strings.Replace(string(site), key+"</name><value>true", key+"</name><value>false", 1)
			require.NoError(t, os.WriteFile(h.SiteFiles[1], []byte(mended), 0o600))
			h.KillRegionServer(h.RegionServers[0])
			require.NoError(t, h.AddRegionServer(c.ctx))
			c.awaitShipped(h, written)
			assert.Contains(t, metrics(), `table="events"`)
		})
	}
}
