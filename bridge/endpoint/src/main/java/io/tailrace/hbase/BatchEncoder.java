package io.tailrace.hbase;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.tailrace.v1.Batch;
import io.tailrace.v1.ReplicateRequest;
import io.tailrace.v1.WalEntry;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.Predicate;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.KeyValueUtil;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.wal.WAL;
import org.apache.hadoop.hbase.wal.WALEdit;
import org.apache.hadoop.hbase.wal.WALKey;
import org.apache.hadoop.hbase.wal.WALKeyImpl;

/** Cuts one batch into chunks. Cells are copied as they are; the bridge does the rest. */
final class BatchEncoder extends OutputStream {
  /** Under half of G1's smallest region, so that a chunk is ordinary short-lived garbage. */
  static final int CHUNK_BYTES = 256 << 10;

  /** Takes each chunk in turn. */
  interface Destination {
    void send(ReplicateRequest chunk) throws BridgeException;
  }

  private final UUID clusterId;
  private final String peerId;
  private final Map<String, String> peerConfig;
  private final Predicate<WALKey> tableDropped;
  private final byte[] length = new byte[Integer.BYTES];

  private Destination destination;
  private ReplicateRequest.Builder chunk = ReplicateRequest.newBuilder();
  private int entryBytes;
  private byte[] cells;
  private int filled;
  private long unsent;

  BatchEncoder(
      UUID clusterId, String peerId, Map<String, String> peerConfig, Predicate<WALKey> tableDropped) {
    this.clusterId = clusterId;
    this.peerId = peerId;
    this.peerConfig = peerConfig;
    this.tableDropped = tableDropped;
  }

  void encode(String walGroup, List<WAL.Entry> entries, Destination to) throws BridgeException {
    destination = to;
    long[] sizes = new long[entries.size()];
    chunk.setBatch(describe(walGroup, entries, sizes));
    cells = new byte[(int) Math.min(unsent, CHUNK_BYTES)];
    int index = 0;
    try {
      for (WAL.Entry entry : entries) {
        if (entryBytes >= CHUNK_BYTES) {
          send();
        }
        WalEntry described = describe(entry.getKey(), sizes[index++]);
        chunk.addEntries(described);
        entryBytes += described.getSerializedSize();
        for (Cell cell : entry.getEdit().getCells()) {
          Bytes.putInt(length, 0, KeyValueUtil.getSerializedSize(cell, true));
          write(length, 0, length.length);
          KeyValueUtil.oswrite(cell, this, true);
        }
      }
    } catch (BridgeException e) {
      throw e;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    send();
  }

  private Batch describe(String walGroup, List<WAL.Entry> entries, long[] sizes) {
    Set<String> tables = new LinkedHashSet<>();
    long largest = 0;
    int index = 0;
    for (WAL.Entry entry : entries) {
      long size = 0;
      for (Cell cell : entry.getEdit().getCells()) {
        size += Integer.BYTES + KeyValueUtil.getSerializedSize(cell, true);
      }
      sizes[index++] = size;
      unsent += size;
      largest = Math.max(largest, size);
      // A replication marker passes all of HBase's filters, under the name of any table at all.
      if (size > 0 && !WALEdit.isMetaEditFamily(entry.getEdit().getCells().get(0))) {
        tables.add(entry.getKey().getTableName().getNameAsString());
      }
    }
    return Batch.newBuilder()
        .setClusterId(bytes(clusterId))
        .setPeerId(peerId)
        .setWalGroup(walGroup)
        .setEntryCount(entries.size())
        .setCellsSize(unsent)
        .setLargestEntrySize(largest)
        .putAllPeerConfig(peerConfig)
        .addAllTables(tables)
        .build();
  }

  private WalEntry describe(WALKeyImpl key, long size) {
    WalEntry.Builder entry =
        WalEntry.newBuilder()
            .setTable(key.getTableName().getNameAsString())
            .setRegion(Bytes.toString(key.getEncodedRegionName()))
            .setSequenceId(key.getSequenceId())
            .setWriteTimeMillis(key.getWriteTime())
            .setCellsSize(size)
            .setTableDropped(tableDropped.test(key));
    // HBase has just added this cluster's own id at the end.
    List<UUID> clusters = key.getClusterIds();
    for (int i = 0; i < clusters.size(); i++) {
      if (i < clusters.size() - 1 || !clusters.get(i).equals(clusterId)) {
        entry.addEarlierClusterIds(bytes(clusters.get(i)));
      }
    }
    return entry.build();
  }

  @Override
  public void write(int b) throws BridgeException {
    write(new byte[] {(byte) b}, 0, 1);
  }

  @Override
  public void write(byte[] data, int offset, int count) throws BridgeException {
    while (count > 0) {
      if (filled == cells.length) {
        send();
        if (cells.length == 0) {
          throw new IllegalStateException("a cell is longer than it said");
        }
      }
      int n = Math.min(count, cells.length - filled);
      System.arraycopy(data, offset, cells, filled, n);
      filled += n;
      offset += n;
      count -= n;
    }
  }

  private void send() throws BridgeException {
    destination.send(chunk.setCells(UnsafeByteOperations.unsafeWrap(cells, 0, filled)).build());
    unsent -= filled;
    chunk = ReplicateRequest.newBuilder();
    cells = new byte[(int) Math.min(unsent, CHUNK_BYTES)];
    filled = 0;
    entryBytes = 0;
  }

  private static ByteString bytes(UUID id) {
    return UnsafeByteOperations.unsafeWrap(
        ByteBuffer.allocate(16)
            .putLong(id.getMostSignificantBits())
            .putLong(id.getLeastSignificantBits())
            .array());
  }
}
