package io.tailrace.hbase;

import com.google.common.net.HostAndPort;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** The bridges of one CONFIG, taken in turn. */
final class Bridges {
  private static final long POLL_MILLIS = 20;

  private final PeerSettings settings;
  private final List<Bridge> all = new ArrayList<>();
  private final AtomicInteger next = new AtomicInteger();

  Bridges(PeerSettings settings, QuietLog log) {
    this.settings = settings;
    for (HostAndPort address : settings.addresses) {
      all.add(new Bridge(address, settings, log));
    }
    Collections.shuffle(all); // Or every RegionServer would begin with the same one.
  }

  PeerSettings settings() {
    return settings;
  }

  /** Returns the next bridge that is connected. If there is none it pauses, and returns null. */
  Bridge choose() throws ConfigException, InterruptedException {
    Bridge avoided = null;
    for (int i = 0; i < all.size(); i++) {
      int turn = Math.floorMod(next.get() + i, all.size());
      Bridge bridge = all.get(turn);
      if (!bridge.isReady()) {
        continue;
      }
      if (!bridge.isAvoided()) {
        next.set(turn + 1);
        return bridge;
      }
      avoided = avoided == null ? bridge : avoided;
    }
    if (avoided != null) {
      next.incrementAndGet();
      return avoided;
    }
    Thread.sleep(POLL_MILLIS);
    return null;
  }

  void close() {
    for (Bridge bridge : all) {
      bridge.close();
    }
  }
}
