package io.tailrace.hbase;

import java.util.List;
import org.apache.hadoop.hbase.replication.BaseReplicationEndpoint;
import org.apache.hadoop.hbase.wal.WAL;

/**
 * What an endpoint is to HBase 1. Its superclass extends HBase's own Guava, so no method here or
 * in a subclass may name one of Guava's types, which the jar relocates.
 */
abstract class EndpointBase extends BaseReplicationEndpoint {
  /** The context's own id is that of the queue, which names the dead server if it was recovered. */
  final String peerId() {
    return ctx.getReplicationPeer().getId();
  }

  /** Only HBase 2 needs anything done before a batch. */
  final void prepareFor(List<WAL.Entry> entries) {}
}
