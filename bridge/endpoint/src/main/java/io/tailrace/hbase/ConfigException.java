package io.tailrace.hbase;

/** The peer's CONFIG, or a file that it names, is wrong. The message names the key and the remedy. */
final class ConfigException extends Exception {
  private static final long serialVersionUID = 1;

  ConfigException(String key, String problem) {
    super(key + " " + problem);
  }
}
