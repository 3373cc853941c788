//go:build servers

package mysql

import (
	"context"
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace/tailrace/internal/testbed"
)

var mysqlVersion = flag.String("mysql", testbed.MySQL84, "the MySQL to test on: 8.0 or 8.4")

// All tests share these. One that disturbs them is not parallel and puts them back, or starts its own.
var (
	bed     *testbed.Bed
	certs   *testbed.Certs
	mysql8  *testbed.MySQL
	mariadb *testbed.MySQL
	kafka   *testbed.Kafka
)

func TestMain(m *testing.M) {
	testbed.RunTests(m.Run, startServers)
}

func startServers(ctx context.Context, made *testbed.Bed) (err error) {
	bed = made
	if certs, err = testbed.NewCerts(bed.Dir); err != nil {
		return err
	}
	var starting errgroup.Group
	starting.Go(func() (err error) {
		mysql8, err = bed.StartMySQL(ctx, testbed.MySQLOptions{Version: *mysqlVersion, Certs: certs})
		return err
	})
	starting.Go(func() (err error) {
		mariadb, err = bed.StartMySQL(ctx, testbed.MySQLOptions{Version: testbed.MariaDB, Certs: certs})
		return err
	})
	starting.Go(func() (err error) {
		kafka, err = bed.StartKafka(ctx, testbed.KafkaOptions{})
		return err
	})
	return starting.Wait()
}

// onBoth runs a test on MySQL and on MariaDB, side by side.
func onBoth(t *testing.T, test func(t *testing.T, server *testbed.MySQL)) {
	for _, server := range []*testbed.MySQL{mysql8, mariadb} {
		t.Run(server.String(), func(t *testing.T) {
			t.Parallel()
			test(t, server)
		})
	}
}

func TestServersKeepCommitsWhenKilled(t *testing.T) {
	onBoth(t, func(t *testing.T, server *testbed.MySQL) {
		ctx := t.Context()
		require.NoError(t, server.Exec(ctx, "CREATE DATABASE killed", "USE killed", "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (7)"))
		require.NoError(t, server.Restart(ctx))
		var found string
		require.NoError(t, server.DB.QueryRowContext(ctx, "SELECT CONCAT_WS(' ', id, @@log_bin + 0, @@binlog_format, @@binlog_row_metadata) FROM killed.t").Scan(&found))
		require.Equal(t, "7 1 ROW FULL", found)
	})
}
