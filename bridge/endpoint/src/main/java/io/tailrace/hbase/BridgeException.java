package io.tailrace.hbase;

import java.io.IOException;

/** A bridge did not acknowledge a batch. */
final class BridgeException extends IOException {
  private static final long serialVersionUID = 1;

  BridgeException(String message) {
    super(message);
  }
}
