package io.tailrace.hbase;

import com.google.common.net.HostAndPort;
import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.TlsChannelCredentials;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;

/** A peer's CONFIG, checked. Keys that are HBase's own are left alone. */
final class PeerSettings {
  static final String ADDRESSES = "bridge.addresses";
  static final String TIMEOUT = "bridge.timeout.ms";
  static final String TOKEN_FILE = "bridge.token.file";
  static final String TLS = "bridge.tls";
  static final String CA_FILE = "bridge.tls.ca.file";
  static final String CERT_FILE = "bridge.tls.cert.file";
  static final String KEY_FILE = "bridge.tls.key.file";
  static final String SERVER_NAME = "bridge.tls.server.name";

  private static final List<String> KEYS =
      Arrays.asList(ADDRESSES, TIMEOUT, TOKEN_FILE, TLS, CA_FILE, CERT_FILE, KEY_FILE, SERVER_NAME);
  private static final Pattern FOR_BRIDGE = Pattern.compile("(store|topic|kafka)\\..*");
  private static final Pattern CREDENTIAL =
      Pattern.compile("(?i).*(sasl|ssl|password|secret|token|auth|credential).*");
  private static final int DEFAULT_PORT = 7070;
  private static final int LARGEST_FILE = 1 << 20;

  final Map<String, String> config;
  final Map<String, String> forBridge = new TreeMap<>();
  final List<HostAndPort> addresses = new ArrayList<>();
  final long timeoutMillis;
  private final boolean tls;

  PeerSettings(Map<String, String> config) throws ConfigException {
    this.config = new TreeMap<>(config);
    for (String key : config.keySet()) {
      boolean set = !get(key).isEmpty();
      if (set && key.equals("bridge.token")) {
        throw new ConfigException(
            key, "is shown to everyone by list_peers; set it to '', put a new token in a file, and set " + TOKEN_FILE);
      } else if (set && key.startsWith("bridge.") && !KEYS.contains(key)) {
        // A misspelt TLS key must not mean plain text.
        throw new ConfigException(key, "is unknown; set it to ''. The keys are " + String.join(", ", KEYS));
      } else if (FOR_BRIDGE.matcher(key).matches()) {
        forBridge.put(key, set && CREDENTIAL.matcher(key).matches() ? "[hidden]" : get(key));
      }
    }
    parseAddresses();
    timeoutMillis = parseTimeout();
    tls = parseTls();
  }

  /** Returns a key's value, or "" if it is not set. HBase can empty a key but not remove it. */
  String get(String key) {
    return config.getOrDefault(key, "").trim();
  }

  private void parseAddresses() throws ConfigException {
    for (String text : get(ADDRESSES).split("[,\\s]+")) {
      if (text.isEmpty()) {
        continue;
      }
      try {
        HostAndPort address =
            HostAndPort.fromString(text).requireBracketsForIPv6().withDefaultPort(DEFAULT_PORT);
        if (address.getPort() == 0 || !address.getHost().matches("[\\w.:-]+")) {
          throw new IllegalArgumentException();
        }
        addresses.add(address);
      } catch (IllegalArgumentException e) {
        throw new ConfigException(ADDRESSES, "has '" + text + "', which is not HOST:PORT");
      }
    }
    if (addresses.isEmpty()) {
      throw new ConfigException(ADDRESSES, "is missing; set it to HOST:PORT,HOST:PORT of the bridges");
    }
  }

  private long parseTimeout() throws ConfigException {
    String text = get(TIMEOUT);
    if (text.isEmpty()) {
      return 60_000;
    }
    if (!text.matches("[1-9]\\d{2,7}")) {
      throw new ConfigException(TIMEOUT, "is '" + text + "'; give milliseconds, from 100 to 99999999");
    }
    return Long.parseLong(text);
  }

  private boolean parseTls() throws ConfigException {
    String text = get(TLS);
    if (!text.matches("(?i)true|false|")) {
      throw new ConfigException(TLS, "is '" + text + "'; write true or false");
    }
    if (get(CERT_FILE).isEmpty() != get(KEY_FILE).isEmpty()) {
      throw new ConfigException(CERT_FILE, "and " + KEY_FILE + " go together; set both");
    }
    boolean implied = !(get(CA_FILE) + get(CERT_FILE) + get(SERVER_NAME)).isEmpty();
    if (implied && text.equalsIgnoreCase("false")) {
      throw new ConfigException(TLS, "is false, but other bridge.tls keys are set; empty them, or write true");
    }
    return implied || text.equalsIgnoreCase("true");
  }

  /** Reads the TLS files as they are now. */
  ChannelCredentials credentials() throws ConfigException {
    if (!tls) {
      return InsecureChannelCredentials.create();
    }
    TlsChannelCredentials.Builder builder = TlsChannelCredentials.newBuilder();
    try {
      if (!get(CA_FILE).isEmpty()) {
        builder.trustManager(pem(CA_FILE, "CERTIFICATE", "export the certificate as PEM"));
      }
      if (!get(CERT_FILE).isEmpty()) {
        builder.keyManager(
            pem(CERT_FILE, "CERTIFICATE", "export the certificate as PEM"),
            pem(KEY_FILE, "PRIVATE KEY", "convert it with `openssl pkcs8 -topk8 -nocrypt`"));
      }
    } catch (IOException e) {
      throw new ConfigException(TLS, "cannot be set up: " + e);
    }
    return builder.build();
  }

  /** Reads the token as it is now, or returns "" if there is none. */
  String token() throws ConfigException {
    if (get(TOKEN_FILE).isEmpty()) {
      return "";
    }
    String token = read(TOKEN_FILE).replace("\uFEFF", "").trim();
    if (!token.matches("[!-~]+")) {
      throw new ConfigException(TOKEN_FILE, "must name a file with one word of printable ASCII");
    }
    return token;
  }

  private InputStream pem(String key, String label, String remedy) throws ConfigException {
    String text = read(key);
    if (!text.contains("-----BEGIN " + label + "-----")) {
      throw new ConfigException(key, "names a file with no 'BEGIN " + label + "'; " + remedy);
    }
    return new ByteArrayInputStream(text.getBytes(StandardCharsets.UTF_8));
  }

  private String read(String key) throws ConfigException {
    try {
      Path path = Paths.get(get(key));
      if (Files.size(path) > LARGEST_FILE || !Files.isRegularFile(path)) {
        throw new ConfigException(key, "must name a plain file of at most 1 MiB");
      }
      return new String(Files.readAllBytes(path), StandardCharsets.UTF_8);
    } catch (IOException | InvalidPathException e) {
      throw new ConfigException(key, "cannot be read (" + e + "); put the file on every RegionServer");
    }
  }
}
