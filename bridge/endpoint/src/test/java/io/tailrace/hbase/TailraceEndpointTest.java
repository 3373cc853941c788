package io.tailrace.hbase;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.grpc.InsecureServerCredentials;
import io.grpc.Metadata;
import io.grpc.Server;
import io.grpc.ServerCall;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.protobuf.lite.ProtoLiteUtils;
import io.tailrace.v1.Batch;
import io.tailrace.v1.ReplicateRequest;
import io.tailrace.v1.ReplicateResponse;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.codec.Codec;
import org.apache.hadoop.hbase.codec.KeyValueCodecWithTags;
import org.apache.hadoop.hbase.replication.ReplicationEndpoint;
import org.apache.hadoop.hbase.replication.ReplicationPeerConfig;
import org.apache.hadoop.hbase.replication.ReplicationPeerConfigBuilder;
import org.apache.hadoop.hbase.replication.ReplicationPeerImpl;
import org.apache.hadoop.hbase.replication.regionserver.MetricsSource;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.wal.WAL;
import org.apache.hadoop.hbase.wal.WALEdit;
import org.apache.hadoop.hbase.wal.WALKeyImpl;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** What a real bridge cannot be made to do. internal/e2e tests the rest in real RegionServers. */
@Timeout(60)
class TailraceEndpointTest {
  private enum Manner {
    HONEST,
    MISCOUNTS,
    ANSWERS_THEN_FAILS,
    DEAF
  }

  private final class FakeBridge {
    final List<ReplicateRequest> chunks = new CopyOnWriteArrayList<>();
    final AtomicInteger calls = new AtomicInteger();
    final CountDownLatch called = new CountDownLatch(1);
    final String address;

    FakeBridge(Manner manner) throws IOException {
      Server server =
          NettyServerBuilder.forAddress(
                  new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), InsecureServerCredentials.create())
              .addService(
                  ServerServiceDefinition.builder(BatchCall.METHOD.getServiceName())
                      .addMethod(
                          BatchCall.METHOD.toBuilder(
                                  ProtoLiteUtils.marshaller(ReplicateRequest.getDefaultInstance()),
                                  BatchCall.METHOD.getResponseMarshaller())
                              .build(),
                          (call, headers) -> listen(call, manner))
                      .build())
              .build()
              .start();
      servers.add(server);
      address = "127.0.0.1:" + server.getPort();
    }

    private ServerCall.Listener<ReplicateRequest> listen(
        ServerCall<ReplicateRequest, ReplicateResponse> call, Manner manner) {
      calls.incrementAndGet();
      called.countDown();
      if (manner != Manner.DEAF) {
        call.request(Integer.MAX_VALUE);
      }
      return new ServerCall.Listener<ReplicateRequest>() {
        private int entries = manner == Manner.MISCOUNTS ? -1 : 0;

        @Override
        public void onMessage(ReplicateRequest chunk) {
          chunks.add(chunk);
          entries += chunk.getEntriesCount();
        }

        @Override
        public void onHalfClose() {
          call.sendHeaders(new Metadata());
          call.sendMessage(ReplicateResponse.newBuilder().setEntryCount(entries).build());
          call.close(manner == Manner.ANSWERS_THEN_FAILS ? Status.UNAVAILABLE : Status.OK, new Metadata());
        }
      };
    }
  }

  private final List<Server> servers = new ArrayList<>();
  private final MetricsSource metrics = new MetricsSource("1");
  private final TailraceEndpoint endpoint = new TailraceEndpoint();

  @AfterEach
  void stop() {
    endpoint.stop();
    servers.forEach(Server::shutdownNow);
  }

  private void start(String... config) {
    ReplicationPeerConfigBuilder peer = ReplicationPeerConfig.newBuilder();
    for (int i = 0; i < config.length; i += 2) {
      peer.putConfiguration(config[i], config[i + 1]);
    }
    endpoint.init(
        new ReplicationEndpoint.Context(
            new Configuration(false), null, null, "1", new UUID(1, 2),
            new ReplicationPeerImpl(null, "1", true, peer.build()), metrics, null, null));
    endpoint.start();
    endpoint.awaitRunning();
  }

  private static Cell cell(String family, int valueSize) {
    byte[] value = new byte[valueSize];
    Arrays.fill(value, (byte) valueSize);
    return new KeyValue(Bytes.toBytes("row"), Bytes.toBytes(family), Bytes.toBytes("q"), 1, value);
  }

  private static WAL.Entry entry(String table, Cell cell) {
    return new WAL.Entry(new WALKeyImpl(Bytes.toBytes("region"), TableName.valueOf(table), 1), new WALEdit().add(cell));
  }

  private static ReplicationEndpoint.ReplicateContext batch(List<WAL.Entry> entries) {
    return new ReplicationEndpoint.ReplicateContext().setEntries(entries).setWalGroupId("wal");
  }

  private static ReplicationEndpoint.ReplicateContext batchOf(int valueSize) {
    return batch(Collections.singletonList(entry("t", cell("d", valueSize))));
  }

  /** Calls as HBase's shipper does. */
  private void ship(ReplicationEndpoint.ReplicateContext batch) {
    while (!endpoint.replicate(batch)) {
      assertFalse(Thread.currentThread().isInterrupted());
    }
  }

  @Test
  void chunksAreSmallAndAddUpToHBasesOwnCellBlock() throws IOException {
    FakeBridge bridge = new FakeBridge(Manner.HONEST);
    start("bridge.addresses", bridge.address, "kafka.config.ssl.key.password", "secret", "hbase.own.key", "x");
    List<WAL.Entry> entries = new ArrayList<>();
    entries.add(entry("unshipped", cell("METAFAMILY", 1)));
    entries.add(entry("t", cell("d", 3_000_000)));
    for (int i = 0; i < 25_000; i++) {
      entries.add(entry("ns:" + String.join("", Collections.nCopies(200, "x")), cell("d", i % 3)));
    }
    ship(batch(entries));

    ByteArrayOutputStream want = new ByteArrayOutputStream();
    Codec.Encoder codec = new KeyValueCodecWithTags().getEncoder(want);
    for (WAL.Entry entry : entries) {
      codec.write(entry.getEdit().getCells().get(0));
    }
    ByteArrayOutputStream got = new ByteArrayOutputStream();
    for (ReplicateRequest chunk : bridge.chunks) {
      assertTrue(chunk.getSerializedSize() <= 1 << 20);
      chunk.getCells().writeTo(got);
    }
    assertArrayEquals(want.toByteArray(), got.toByteArray());
    Batch batch = bridge.chunks.get(0).getBatch();
    assertEquals(want.size(), batch.getCellsSize());
    assertFalse(batch.getTablesList().contains("unshipped"));
    assertEquals(Collections.singletonMap("kafka.config.ssl.key.password", "[hidden]"), batch.getPeerConfigMap());
  }

  @Test
  void onlyAWholeAcknowledgementCounts() throws IOException {
    FakeBridge miscounts = new FakeBridge(Manner.MISCOUNTS);
    FakeBridge fails = new FakeBridge(Manner.ANSWERS_THEN_FAILS);
    start("bridge.addresses", miscounts.address + "," + fails.address);
    while (miscounts.calls.get() < 2 || fails.calls.get() < 2) {
      assertFalse(endpoint.replicate(batchOf(1)));
    }
  }

  @Test
  void aBridgeThatStopsReadingIsLeftForAnother() throws IOException {
    FakeBridge deaf = new FakeBridge(Manner.DEAF);
    FakeBridge honest = new FakeBridge(Manner.HONEST);
    start("bridge.addresses", deaf.address + ", " + honest.address, "bridge.timeout.ms", "1000");
    int shipped = 0;
    for (; deaf.calls.get() == 0; shipped++) {
      ship(batchOf(5_000_000));
    }
    assertTrue(honest.chunks.stream().filter(ReplicateRequest::hasBatch).count() >= shipped);

    // It has rested and connected again well before this ends, and is still passed over.
    for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end; ) {
      ship(batchOf(1));
    }
    assertEquals(1, deaf.calls.get());
  }

  @Test
  void stoppingEndsACallInProgress() throws Exception {
    FakeBridge deaf = new FakeBridge(Manner.DEAF);
    start("bridge.addresses", deaf.address, "bridge.timeout.ms", "99999999");
    CompletableFuture<Boolean> shipped =
        CompletableFuture.supplyAsync(
            () -> {
              boolean done = false;
              while (!done && endpoint.isRunning()) {
                done = endpoint.replicate(batchOf(5_000_000));
              }
              return done;
            });
    deaf.called.await();
    endpoint.stop();
    assertFalse(shipped.get());
  }

  @Test
  void hbasesShippersNeedNotRaceToMakeATablesMetrics() throws IOException {
    start("bridge.addresses", new FakeBridge(Manner.HONEST).address);
    ReplicationEndpoint.ReplicateContext batch = batchOf(1);
    ship(batch);
    String table = batch.getEntries().get(0).getKey().getTableName().getNameAsString();
    assertEquals(Collections.singleton(table), metrics.getSingleSourceSourceByTable().keySet());
  }

  @Test
  void anErrorNeverReachesHBase() throws IOException {
    start("bridge.addresses", new FakeBridge(Manner.HONEST).address);
    ship(batchOf(1));
    ReplicationEndpoint.ReplicateContext broken =
        new ReplicationEndpoint.ReplicateContext() {
          @Override
          public List<WAL.Entry> getEntries() {
            throw new NoClassDefFoundError("thrown by the test");
          }
        };
    assertFalse(endpoint.replicate(broken));
    ship(batchOf(1));
  }

  /** HBase calls again at once after false, so a failure that does not wait would spin a core. */
  @Test
  void failingIsNotABusyLoop() throws IOException {
    FakeBridge gone = new FakeBridge(Manner.HONEST);
    servers.get(0).shutdownNow();
    start("bridge.addresses", gone.address);
    int calls = 0;
    for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end; calls++) {
      assertFalse(endpoint.replicate(batchOf(1)));
    }
    assertTrue(calls < 100, calls + " calls in a second");
  }
}
