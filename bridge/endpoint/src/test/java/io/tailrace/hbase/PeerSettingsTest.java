package io.tailrace.hbase;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PeerSettingsTest {
  private static PeerSettings settings(String... pairs) throws ConfigException {
    Map<String, String> config = new HashMap<>();
    config.put("bridge.addresses", "localhost:7070");
    for (int i = 0; i < pairs.length; i += 2) {
      config.put(pairs[i], pairs[i + 1]);
    }
    return new PeerSettings(config);
  }

  @Test
  void addressesAreReadAsPeopleTypeThem() throws ConfigException {
    assertEquals(
        "[a:1, b:7070, [::1]:2]", settings("bridge.addresses", " a:1, b ,[::1]:2,").addresses.toString());
  }

  @Test
  void emptyingAKeyTakesItBack() throws ConfigException {
    assertEquals(60_000, settings("bridge.token", "", "bridge.typo", "", "bridge.timeout.ms", "").timeoutMillis);
  }

  @ParameterizedTest
  @CsvSource({
    "bridge.addresses, a:99999, not HOST:PORT",
    "bridge.addresses, a:1;b:2, not HOST:PORT",
    "bridge.adresses, a:1, bridge.adresses is unknown",
    "bridge.token, hunter2, bridge.token.file",
    "bridge.tls, yes, true or false",
    "bridge.tls.cert.file, /cert.pem, go together",
    "bridge.timeout.ms, 30s, give milliseconds",
  })
  void aMistakeIsNamed(String key, String value, String want) {
    String message = assertThrows(ConfigException.class, () -> settings(key, value)).getMessage();
    assertTrue(message.contains(want), message);
    assertFalse(message.contains("hunter2"));
  }

  @Test
  void aKeyThatJavaCannotReadSaysHowToConvertIt(@TempDir Path dir) throws ConfigException, IOException {
    Path pem = dir.resolve("both.pem");
    Files.write(pem, "-----BEGIN CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY-----".getBytes(StandardCharsets.UTF_8));
    PeerSettings settings = settings("bridge.tls.cert.file", pem.toString(), "bridge.tls.key.file", pem.toString());
    assertTrue(assertThrows(ConfigException.class, settings::credentials).getMessage().contains("openssl pkcs8"));
  }
}
