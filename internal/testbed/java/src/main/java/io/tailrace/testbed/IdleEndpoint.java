package io.tailrace.testbed;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import org.apache.hadoop.hbase.replication.BaseReplicationEndpoint;
import org.apache.hadoop.hbase.wal.WAL;

/**
 * The benchmark's limit: an endpoint that only counts. It creates the file `done.file` once it has
 * been given `done.cells` cells.
 */
public class IdleEndpoint extends BaseReplicationEndpoint {
  private final UUID id = UUID.randomUUID();
  private long cells;

  @Override
  public boolean replicate(ReplicateContext batch) {
    for (WAL.Entry entry : batch.getEntries()) {
      cells += entry.getEdit().size();
    }
    if (cells >= Long.parseLong(setting("done.cells"))) {
      try {
        Files.writeString(Path.of(setting("done.file")), Long.toString(cells));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return true;
  }

  final String setting(String key) {
    return ctx.getPeerConfig().getConfiguration().get(key);
  }

  @Override
  public final UUID getPeerUUID() {
    return id;
  }

  @Override
  public final void start() {
    startAsync();
  }

  @Override
  public final void stop() {
    stopAsync();
  }

  @Override
  protected final void doStart() {
    notifyStarted();
  }

  @Override
  protected void doStop() {
    notifyStopped();
  }
}
