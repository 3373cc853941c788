package io.tailrace.hbase;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.NavigableMap;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.replication.ChainWALEntryFilter;
import org.apache.hadoop.hbase.replication.NamespaceTableCfWALEntryFilter;
import org.apache.hadoop.hbase.replication.ReplicationPeer;
import org.apache.hadoop.hbase.replication.ReplicationPeerConfig;
import org.apache.hadoop.hbase.replication.ReplicationPeerConfigBuilder;
import org.apache.hadoop.hbase.replication.ReplicationPeerImpl;
import org.apache.hadoop.hbase.replication.ScopeWALEntryFilter;
import org.apache.hadoop.hbase.replication.WALEntryFilter;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.wal.WAL;
import org.apache.hadoop.hbase.wal.WALEdit;
import org.apache.hadoop.hbase.wal.WALKeyImpl;
import org.junit.jupiter.api.Test;

class QuickFilterTest {
  private static final List<String> FAMILIES = Arrays.asList("a", "b", "ab", "METAFAMILY");

  private static TableName table(Random random) {
    return TableName.valueOf(random.nextBoolean() ? "t" : "ns:t");
  }

  private static ReplicationPeer peer(Random random) {
    List<String> families = FAMILIES.stream().filter(f -> random.nextBoolean()).collect(Collectors.toList());
    ReplicationPeerConfigBuilder config = ReplicationPeerConfig.newBuilder();
    switch (random.nextInt(4)) {
      case 0:
        config.setReplicateAllUserTables(false).setTableCFsMap(Collections.singletonMap(table(random), families));
        break;
      case 1:
        config.setReplicateAllUserTables(false).setNamespaces(Collections.singleton("ns"));
        break;
      case 2:
        config.setExcludeTableCFsMap(Collections.singletonMap(table(random), families));
        break;
      default:
        config.setExcludeNamespaces(Collections.singleton("ns"));
    }
    return new ReplicationPeerImpl(null, "1", true, config.build());
  }

  private static WAL.Entry entry(long seed) {
    Random random = new Random(seed);
    NavigableMap<byte[], Integer> scopes = new TreeMap<>(Bytes.BYTES_COMPARATOR);
    for (String family : FAMILIES) {
      if (random.nextInt(5) > 0) {
        scopes.put(Bytes.toBytes(family), Math.min(random.nextInt(5), 1));
      }
    }
    WALEdit edit = new WALEdit();
    for (int i = random.nextInt(5); i > 0; i--) {
      edit.add(new KeyValue(Bytes.toBytes(i), Bytes.toBytes(FAMILIES.get(random.nextInt(4))), Bytes.toBytes("q"), 1, new byte[0]));
    }
    return new WAL.Entry(new WALKeyImpl(Bytes.toBytes("region"), table(random), 1, random.nextInt(9) > 0 ? scopes : null), edit);
  }

  private static String outcome(WAL.Entry entry) {
    return entry == null ? "dropped" : entry.getEdit().getCells().toString();
  }

  @Test
  void agreesWithHBasesOwnFilters() {
    Random random = new Random(1);
    AtomicInteger asked = new AtomicInteger();
    for (int i = 0; i < 20_000; i++) {
      ReplicationPeer peer = peer(random);
      WALEntryFilter usual = new ChainWALEntryFilter(new ScopeWALEntryFilter(), new NamespaceTableCfWALEntryFilter(peer));
      long seed = random.nextLong();
      String want = outcome(usual.filter(entry(seed)));
      // HBase puts an endpoint's filter in a chain, which takes apart one that is a chain itself.
      WALEntryFilter counted = entry -> {
        asked.incrementAndGet();
        return usual.filter(entry);
      };
      WALEntryFilter quick = new ChainWALEntryFilter(Collections.singletonList(new QuickFilter(counted, peer)));
      assertEquals(want, outcome(quick.filter(entry(seed))), "case " + i);
    }
    assertTrue(asked.get() < 19_500, "HBase's filters were asked " + asked + " times");
  }
}
