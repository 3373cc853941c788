package io.tailrace.hbase;

import com.google.common.cache.CacheBuilder;
import java.util.concurrent.ConcurrentMap;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;

/** Writes to the RegionServer's log without filling it, however long trouble lasts. */
final class QuietLog {
  private final Logger log;
  private final String prefix;
  private final ConcurrentMap<String, Boolean> thisMinute = remembering(TimeUnit.MINUTES);
  private final ConcurrentMap<String, Boolean> thisHour = remembering(TimeUnit.HOURS);

  QuietLog(Logger log, String peerId) {
    this.log = log;
    this.prefix = "Tailrace peer " + peerId + ": ";
  }

  void info(String message) {
    if (thisMinute.putIfAbsent(message, true) == null) {
      log.info(prefix + message);
    }
  }

  /** Says what holds the peer back, once a minute. The cause may be null. */
  void warn(String message, Throwable cause) {
    if (thisMinute.putIfAbsent(message, true) == null) {
      log.warn(prefix + message, cause);
    }
  }

  /** Says what ought to be changed, once an hour. */
  void remind(String message) {
    if (thisHour.putIfAbsent(message, true) == null) {
      log.warn(prefix + message);
    }
  }

  private static ConcurrentMap<String, Boolean> remembering(TimeUnit period) {
    return CacheBuilder.newBuilder()
        .maximumSize(1000)
        .expireAfterWrite(1, period)
        .<String, Boolean>build()
        .asMap();
  }
}
