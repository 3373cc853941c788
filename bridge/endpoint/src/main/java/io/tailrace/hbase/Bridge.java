package io.tailrace.hbase;

import com.google.common.net.HostAndPort;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.netty.shaded.io.grpc.netty.NettyChannelBuilder;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/**
 * One bridge's connection. It is made in the background, so a bridge that is away never delays
 * batches that another could take. After a failure the bridge rests, and is then connected afresh,
 * which also reads the TLS files and looks the name up again.
 */
final class Bridge {
  private static final long CONNECT_NANOS = TimeUnit.SECONDS.toNanos(10);
  private static final long SHORTEST_REST_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
  private static final long LONGEST_REST_NANOS = TimeUnit.SECONDS.toNanos(5);
  private static final long KEEPALIVE_SECONDS = 10;

  private final HostAndPort address;
  private final PeerSettings settings;
  private final QuietLog log;

  private ManagedChannel channel;
  private boolean connecting;
  private long connectBy;
  private long restNanos; // zero while all is well
  private long restUntil;
  private long avoidUntil = System.nanoTime();
  private boolean closed;

  Bridge(HostAndPort address, PeerSettings settings, QuietLog log) {
    this.address = address;
    this.settings = settings;
    this.log = log;
  }

  /**
   * Reports whether a call would be answered at once, and starts connecting if not. A call on a
   * connection that was refused fails at once too, and is the only way to learn why.
   */
  synchronized boolean isReady() throws ConfigException {
    long now = System.nanoTime();
    if (closed || restNanos > 0 && now - restUntil < 0) {
      return false;
    }
    if (channel == null) {
      channel = connect();
    }
    ConnectivityState state = channel.getState(true);
    if (state == ConnectivityState.READY || state == ConnectivityState.TRANSIENT_FAILURE) {
      connecting = false;
      return true;
    }
    if (!connecting || state == ConnectivityState.IDLE && now - connectBy > 0) {
      connecting = true;
      connectBy = now + CONNECT_NANOS;
    } else if (now - connectBy > 0) {
      failed("no connection within " + TimeUnit.NANOSECONDS.toSeconds(CONNECT_NANOS) + " s");
    }
    return false;
  }

  private ManagedChannel connect() throws ConfigException {
    try {
      NettyChannelBuilder builder =
          NettyChannelBuilder.forAddress(address.getHost(), address.getPort(), settings.credentials())
              .directExecutor()
              .disableRetry() // It would keep a copy of what was sent. HBase has the batch.
              .disableServiceConfigLookUp()
              .proxyDetector(target -> null)
              .keepAliveTime(KEEPALIVE_SECONDS, TimeUnit.SECONDS)
              .keepAliveTimeout(KEEPALIVE_SECONDS, TimeUnit.SECONDS)
              .userAgent("tailrace-endpoint");
      if (!settings.get(PeerSettings.SERVER_NAME).isEmpty()) {
        builder.overrideAuthority(settings.get(PeerSettings.SERVER_NAME));
      }
      return builder.build();
    } catch (IllegalArgumentException e) {
      throw new ConfigException(
          PeerSettings.ADDRESSES, "or a bridge.tls key is unusable for " + address + ": " + e.getMessage());
    }
  }

  BatchCall newCall() throws BridgeException, ConfigException {
    String token = settings.token();
    synchronized (this) {
      if (channel == null) {
        throw new BridgeException("its connection was closed");
      }
      return new BatchCall(channel, token, settings.timeoutMillis);
    }
  }

  /** Reports whether the bridge lately wasted a shipper's time, so that another should come first. */
  synchronized boolean isAvoided() {
    return System.nanoTime() - avoidUntil < 0;
  }

  /** Keeps what a failing bridge costs to a tenth of the time, as long as another works. */
  synchronized void wasted(long nanos) {
    avoidUntil = System.nanoTime() + 9 * nanos;
  }

  synchronized void succeeded() {
    avoidUntil = System.nanoTime();
    if (restNanos > 0) {
      log.info("bridge " + address + " takes batches again");
    }
    restNanos = 0;
  }

  synchronized void failed(String cause) {
    if (closed) {
      return;
    }
    log.warn("bridge " + address + " did not take a batch, which HBase keeps: " + cause, null);
    restNanos = Math.min(Math.max(2 * restNanos, SHORTEST_REST_NANOS), LONGEST_REST_NANOS);
    restUntil = System.nanoTime() + ThreadLocalRandom.current().nextLong(restNanos / 2, restNanos);
    connecting = false;
    if (channel != null) {
      channel.shutdown(); // Other WAL groups' calls may finish.
      channel = null;
    }
  }

  /** Also ends the calls in progress. */
  synchronized void close() {
    closed = true;
    if (channel != null) {
      channel.shutdownNow();
      channel = null;
    }
  }
}
