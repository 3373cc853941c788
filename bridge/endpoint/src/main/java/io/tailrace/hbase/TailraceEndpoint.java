package io.tailrace.hbase;

import io.tailrace.v1.Batch;
import io.tailrace.v1.ReplicateResponse;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.UUID;
import org.apache.hadoop.hbase.replication.WALEntryFilter;
import org.slf4j.LoggerFactory;

/**
 * Ships a replication peer's WAL entries to Tailrace's bridges.
 *
 * <p>HBase aborts a RegionServer whose endpoint throws an Error or keeps failing to start, and
 * calls again without a pause when it returns false. So starting does nothing that can fail, and
 * {@link #replicate} throws nothing and waits before it gives up. HBase then keeps the batch.
 */
public final class TailraceEndpoint extends EndpointBase {
  private static final long PAUSE_MILLIS = 500;

  private QuietLog log;
  private DroppedTables droppedTables;
  private Bridges bridges;
  private boolean stopped;

  /** Called by HBase, also on the Master when the peer is added. */
  public TailraceEndpoint() {}

  @Override
  public void init(Context context) {
    // Not super.init: it registers a listener that HBase never lets go of, one for each
    // recovered queue. Reading the CONFIG for every batch notices changes as well.
    ctx = context;
    log = new QuietLog(LoggerFactory.getLogger(TailraceEndpoint.class), peerId());
    droppedTables = new DroppedTables(context.getTableDescriptors());
  }

  /** The same on every server, and different for every cluster and peer. */
  @Override
  public UUID getPeerUUID() {
    String name = "tailrace:" + ctx.getClusterId() + "/" + peerId();
    return UUID.nameUUIDFromBytes(name.getBytes(StandardCharsets.UTF_8));
  }

  /** A misread entry could be filtered out as another table's, and HBase would save a position past it. */
  @Override
  public WALEntryFilter getWALEntryfilter() {
    return CompressedWals.OF_THIS_SERVER.areMisread(ctx) ? entry -> entry : super.getWALEntryfilter();
  }

  /** Makes one attempt. HBase calls it from one thread for each WAL group. */
  @Override
  public boolean replicate(ReplicateContext batch) {
    try {
      try {
        Bridges current = bridges();
        if (CompressedWals.OF_THIS_SERVER.areMisread(ctx)) {
          log.warn(CompressedWals.REFUSAL, null);
        } else if (current != null) {
          return ship(batch, current);
        }
      } catch (ConfigException e) {
        log.warn("cannot ship until its CONFIG is corrected: " + e.getMessage(), null);
      } catch (RuntimeException | Error e) {
        log.warn("cannot ship, and will try again: " + e, e);
      }
      Thread.sleep(PAUSE_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt(); // HBase is stopping this shipper.
    }
    return false;
  }

  private boolean ship(ReplicateContext batch, Bridges current)
      throws ConfigException, InterruptedException {
    Bridge bridge = current.choose();
    if (bridge == null) {
      return false;
    }
    prepareFor(batch.getEntries());
    Batch.Builder described =
        Batch.newBuilder()
            .setPeerId(peerId())
            .setWalGroup(batch.getWalGroupId())
            .putAllPeerConfig(current.settings().forBridge);
    long start = System.nanoTime();
    try (BatchCall call = bridge.newCall()) {
      new BatchEncoder(ctx.getClusterId(), described, droppedTables::contains, call::send)
          .encode(batch.getEntries());
      ReplicateResponse response = call.finish();
      if (response.getEntryCount() != batch.getEntries().size()) {
        throw new BridgeException(
            "it took " + response.getEntryCount() + " entries of " + batch.getEntries().size());
      }
      for (String warning : response.getWarningsList()) {
        log.remind(warning);
      }
      bridge.succeeded();
      return true;
    } catch (BridgeException e) {
      bridge.wasted(System.nanoTime() - start);
      bridge.failed(e.getMessage());
      return false;
    }
  }

  /** Returns the bridges of the peer's CONFIG as it is now, or null once stopped. */
  private synchronized Bridges bridges() throws ConfigException {
    if (stopped) {
      return null;
    }
    Map<String, String> config = ctx.getPeerConfig().getConfiguration();
    if (bridges != null && !bridges.settings().config.equals(config)) {
      bridges.close();
      bridges = null;
    }
    if (bridges == null) {
      bridges = new Bridges(new PeerSettings(config), log);
    }
    return bridges;
  }

  @Override
  protected void doStart() {
    notifyStarted();
  }

  @Override
  protected void doStop() {
    synchronized (this) {
      stopped = true;
      if (bridges != null) {
        bridges.close();
      }
    }
    notifyStopped();
  }
}
