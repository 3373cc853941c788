package io.tailrace.hbase;

import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.replication.BaseReplicationEndpoint;
import org.apache.hadoop.hbase.replication.WALEntryFilter;
import org.apache.hadoop.hbase.wal.WAL;

/** What an endpoint is to HBase 2. */
abstract class EndpointBase extends BaseReplicationEndpoint {
  private final Set<TableName> metered = ConcurrentHashMap.newKeySet();

  final String peerId() {
    return ctx.getPeerId();
  }

  /**
   * Has HBase make each table's metrics now, in one thread at a time. It would after the batch, in
   * a HashMap that all WAL groups share. The thread that loses that race saves its position again,
   * and if that was the end of a dead server's WAL, the RegionServer aborts.
   */
  final void prepareFor(List<WAL.Entry> entries) {
    for (WAL.Entry entry : entries) {
      TableName table = entry.getKey().getTableName();
      if (!metered.contains(table)) {
        synchronized (metered) {
          ctx.getMetrics().setAgeOfLastShippedOpByTable(entry.getKey().getWriteTime(), table.getNameAsString());
          metered.add(table);
        }
      }
    }
  }

  @Override
  public WALEntryFilter getWALEntryfilter() {
    WALEntryFilter usual = super.getWALEntryfilter();
    // An operator's own filters must see every entry, and HBase tells its own when a peer is serial.
    boolean custom = ctx.getPeerConfig().getConfiguration().containsKey(REPLICATION_WALENTRYFILTER_CONFIG_KEY);
    return custom || ctx.getPeerConfig().isSerial() ? usual : new QuickFilter(usual, ctx.getReplicationPeer());
  }

  @Override
  public void start() {
    startAsync();
  }

  @Override
  public void stop() {
    stopAsync();
  }
}
