//go:build servers

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tailrace/tailrace/internal/files"
	native "github.com/tailrace/tailrace/internal/hbase"
	"github.com/tailrace/tailrace/internal/hbase/hfile"
	"github.com/tailrace/tailrace/internal/testbed"
	pb "github.com/tailrace/tailrace/proto"
)

// hfileRows have cells of every kind in d and e, with tags, and one of 3 MiB. Their keys fill several leaves of an index.
func hfileRows() (rows []native.Row) {
	random := rand.New(rand.NewPCG(*seed, 0))
	for i := range 500 {
		row := native.Row{Key: fmt.Appendf(nil, "%03d%s", i, strings.Repeat("\xff", random.IntN(900)))}
		for range 1 + random.IntN(8) {
			c := exactPut([]string{"d:", "d:a", "d:a\x00", "e:b"}[random.IntN(4)], 1+random.Int64N(5), fmt.Sprint(random.Int()))
			if random.IntN(4) == 0 {
				c.Kind, c.Value = pb.CellKind(1+random.IntN(5)), nil
			} else if random.IntN(4) == 0 {
				c.Tags = []*pb.Tag{{Type: native.TagTTL, Value: []byte{1, 0, 0, 0, 0, 0, 0, 0}}}
			}
			if c.Kind == pb.CellKind_CELL_KIND_DELETE_FAMILY || c.Kind == pb.CellKind_CELL_KIND_DELETE_FAMILY_VERSION {
				c.Qualifier = nil
			}
			row.Cells = append(row.Cells, c)
		}
		if i == 300 {
			row.Cells = append(row.Cells, exactPut("d:large", 9, strings.Repeat("large ", 1<<19)))
		}
		slices.SortFunc(row.Cells, hfile.Compare)
		row.Cells = slices.CompactFunc(row.Cells, func(a, b *pb.Cell) bool { return hfile.Compare(a, b) == 0 })
		rows = append(rows, row)
	}
	return rows
}

// writeHFiles compresses family d, and not e.
func writeHFiles(t *testing.T, store files.Store, rows []native.Row) (names []string) {
	for _, family := range []string{"d", "e"} {
		var file bytes.Buffer
		w := hfile.NewWriter(&file, hfile.Options{Uncompressed: family == "e", BlockSize: 1024})
		for _, row := range rows {
			for _, c := range row.Cells {
				if string(c.Family) == family {
					require.NoError(t, w.Append(row.Key, c))
				}
			}
		}
		require.NoError(t, w.Close())
		names = append(names, "files/"+family+"/part.hfile")
		require.NoError(t, files.Write(t.Context(), store, names[len(names)-1], file.Bytes()))
	}
	return names
}

// hasHFileRows has Java scan the table, and then makes the servers seek each row through the files' indexes.
func (c *clientCase) hasHFileRows(rows []native.Row) {
	c.Helper()
	require.Equal(c, rowLines(rows), c.stored(true))
	require.Equal(c, c.stored(false), rowLines(c.get(native.ReadOptions{AllVersions: true}, rowKeys(rows)...)))
}

func TestHFilesAreReadAndLoadedByHBasesTools(t *testing.T) {
	t.Parallel()
	c, folder, rows := newClientCase(t, hbase, "hfile_tools").create("100", "333"), t.TempDir(), hfileRows()
	store := files.Local(folder)
	names := writeHFiles(t, store, rows)

	out, err := hbase.RunTool(c.ctx, testbed.HFileTool, "--printmeta", "--printblocks", "--printblockheaders", "--checkrow", "--stats", "--file", store.URL(names[0]))
	require.NoError(t, err)
	cells := len(slices.DeleteFunc(rowLines(rows), func(line string) bool { return !strings.Contains(line, " d:") }))
	for _, want := range []string{fmt.Sprint("entryCount=", cells, ","), "compressionCodec=GZ", "numDataIndexLevels=2", "dataIndexCount=[2-9]", `TIMERANGE = 0\.+9`, `Mid-key: \D*2\d\d`} {
		require.Regexp(t, want, out)
	}
	require.NotRegexp(t, "WARNING|Exception", out)

	_, err = hbase.RunTool(c.ctx, testbed.BulkLoadTool, store.URL("files"), c.table)
	require.NoError(t, err)
	c.hasHFileRows(rows)
}

func TestHFilesAreLoadedFromEveryStore(t *testing.T) {
	t.Parallel()
	loadFromEveryStore(t, hbase, "hfiles")
}

func loadFromEveryStore(t *testing.T, cluster *testbed.HBase, folder string) {
	rows := hfileRows()
	for name, how := range map[string]struct {
		source func(*testing.T) hfile.Source
		splits []string
	}{
		"folder": {func(t *testing.T) hfile.Source { return hfile.Source{Store: files.Local(t.TempDir())} }, []string{"1", string(rows[300].Key), "301", "9"}},
		"hdfs":   {func(t *testing.T) hfile.Source { return hfile.Source{Store: openFiles(t, hdfsConfig(t, folder))} }, nil},
		"s3": {func(t *testing.T) hfile.Source {
			return hfile.Source{Store: openFiles(t, s3Config(t, folder)), Staging: openFiles(t, hdfsConfig(t, folder+"-staging"))}
		}, []string{"25"}},
	} {
		t.Run(name, func(t *testing.T) {
			source := how.source(t)
			c := newClientCase(t, cluster, "hfile_from_"+name).create(how.splits...)
			source.Names = writeHFiles(t, source.Store, rows)
			before, err := files.All(c.ctx, source.Store, "")
			require.NoError(t, err)
			require.NoError(t, hfile.Load(c.ctx, c.client, c.table, source))
			c.hasHFileRows(rows)
			after, err := files.All(c.ctx, source.Store, "")
			require.NoError(t, err)
			require.Equal(t, before, after)
		})
	}
}

// A restlessCluster does something once, between the planning of a load and its first file.
type restlessCluster struct {
	*native.Client
	stir func() error
}

func (r restlessCluster) LoadFile(ctx context.Context, table string, file native.StoreFile) error {
	return errors.Join(r.stir(), r.Client.LoadFile(ctx, table, file))
}

func TestHFilesAreLoadedWhileRegionsSplitAndMove(t *testing.T) {
	t.Parallel()
	c, store, rows := newClientCase(t, hbase, "hfile_restless").create("4"), files.Local(t.TempDir()), hfileRows()
	moved := make(chan error, 1)
	cluster := restlessCluster{c.client, sync.OnceValue(func() error {
		err := hbase.Split(c.ctx, c.table, []byte("2"))
		go func() { moved <- moveAllRegions(c.ctx, c.table) }()
		return err
	})}
	source := hfile.Source{Store: store, Names: writeHFiles(t, store, rows), Start: []byte("010"), Stop: []byte("490")}
	require.NoError(t, hfile.Load(c.ctx, cluster, c.table, source))
	require.NoError(t, <-moved)
	c.hasHFileRows(rows[10:490])

	visible := c.stored(false)
	require.NoError(t, hfile.Load(c.ctx, c.client, c.table, source))
	require.Equal(t, visible, c.stored(false), "loading twice changes nothing")
}

func moveAllRegions(ctx context.Context, table string) error {
	servers, err := hbase.Servers(ctx)
	if err != nil {
		return err
	}
	regions, err := hbase.Regions(ctx, table)
	for _, region := range regions {
		other := slices.IndexFunc(servers, func(server string) bool { return server != region.Server })
		err = errors.Join(err, hbase.Move(ctx, region.Name, servers[other]))
	}
	return err
}

func TestHFilesThatServersCannotReadAreExplained(t *testing.T) {
	t.Parallel()
	store := openFiles(t, s3Config(t, "hfiles-unstaged")) // S3 may have to be downloaded, which must not use up the case's time.
	c := newClientCase(t, hbase, "hfile_unreadable").create()
	// These RegionServers, like most, lack Hadoop's S3 connector.
	err := hfile.Load(c.ctx, c.client, c.table, hfile.Source{Store: store, Names: writeHFiles(t, store, hfileRows()[:20])})
	require.Regexp(t, `cannot load s3a://tailrace/hfiles-unstaged/files/./part.hfile: .*S3AFileSystem.*stage files where`, err)
	t.Log(err)

	gone := filepath.Join(t.TempDir(), "gone")
	err = c.client.LoadFile(c.ctx, c.table, native.StoreFile{URL: "file://" + gone, Family: []byte("d"), FirstRow: []byte("a"), LastRow: []byte("a")})
	require.Regexp(t, "FileNotFoundException.*stage files where", err)
	t.Log(err)
	require.Empty(t, c.stored(true))
}
