package io.tailrace.hbase;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.hbase.HConstants;
import org.apache.hadoop.hbase.replication.ReplicationEndpoint;
import org.junit.jupiter.api.Test;

class CompressedWalsTest {
  @Test
  void onlyARestartEndsTheHold() {
    Configuration site = new Configuration(false);
    ReplicationEndpoint.Context server =
        new ReplicationEndpoint.Context(site, null, new RawLocalFileSystem(), "1", null, null, null, null, null);
    CompressedWals wals = new CompressedWals("2.5.12");
    assertFalse(wals.areMisread(server));
    site.setBoolean(HConstants.ENABLE_WAL_COMPRESSION, true);
    assertTrue(wals.areMisread(server));
    site.setBoolean(HConstants.ENABLE_WAL_COMPRESSION, false);
    assertTrue(wals.areMisread(server));
  }

  @Test
  void hdfsNeedsAnOlderFixThanALocalDisk() {
    assertTrue(CompressedWals.areMisread("1.4.14", "hdfs"));
    assertTrue(CompressedWals.areMisread("2.5.3-hadoop3", "hdfs"));
    assertFalse(CompressedWals.areMisread("2.5.4", "hdfs"));
    assertFalse(CompressedWals.areMisread("2.5.12-hadoop3", "hdfs"));
    assertTrue(CompressedWals.areMisread("2.5.12-hadoop3", "file"));
    assertFalse(CompressedWals.areMisread("2.6.0-hadoop3", "file"));
  }
}
