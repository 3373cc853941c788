package io.tailrace.hbase;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.Test;

class CompressedWalsTest {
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
