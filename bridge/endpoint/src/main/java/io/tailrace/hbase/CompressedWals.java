package io.tailrace.hbase;

import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.replication.ReplicationEndpoint;
import org.apache.hadoop.hbase.util.VersionInfo;

/**
 * Knows which servers misread their own compressed WALs.
 *
 * <p>A reader that meets half an entry reads it again, and adds to its dictionaries twice. Later
 * cells of that file then get another's table, row, column or tags, and nothing in them shows it.
 */
final class CompressedWals {
  static final String REFUSAL =
      "cannot ship, since this version of HBase can give cells the wrong row when it follows a compressed WAL; set "
          + HConstants.ENABLE_WAL_COMPRESSION
          + " to false and restart the RegionServers, or upgrade to HBase 2.6. The WALs are kept meanwhile";

  static final CompressedWals OF_THIS_SERVER = new CompressedWals(VersionInfo.getVersion());

  private final String version;
  private volatile boolean misread;

  CompressedWals(String version) {
    this.version = version;
  }

  /** Once true it stays so, since reloading the configuration leaves the open WAL and its reader as they are. */
  boolean areMisread(ReplicationEndpoint.Context server) {
    if (!misread
        && server.getLocalConfiguration().getBoolean(HConstants.ENABLE_WAL_COMPRESSION, false)
        && areMisread(version, server.getFilesystem().getUri().getScheme())) {
      misread = true;
    }
    return misread;
  }

  /**
   * From 2.5.4 the dictionaries are made anew when the file is opened again (HBASE-27621). That
   * suffices on HDFS, but a local file grows under an open reader.
   */
  static boolean areMisread(String version, String fileSystem) {
    String release = version.split("-")[0]; // HBase puts 2.6.0-hadoop3 before 2.6.0.
    return VersionInfo.compareVersion(release, "file".equals(fileSystem) ? "2.6.0" : "2.5.4") < 0;
  }
}
