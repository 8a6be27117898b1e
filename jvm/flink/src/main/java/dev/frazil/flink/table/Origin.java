package dev.frazil.flink.table;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.FrazilException;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.Collections;
import java.util.Map;
import java.util.UUID;
import java.util.WeakHashMap;
import org.apache.flink.table.catalog.ObjectPath;

/**
 * The option by which a table that is {@code LIKE} one of ours finds it again. Options are shown to
 * users, so it has a token for the catalog in place of its properties.
 */
record Origin(String token, ObjectPath path) {
  static final String OPTION = "src-catalog";
  private static final Map<FrazilCatalog, String> TOKENS =
      Collections.synchronizedMap(new WeakHashMap<>());

  static Origin of(FrazilCatalog catalog, ObjectPath path) {
    return new Origin(
        TOKENS.computeIfAbsent(catalog, unused -> UUID.randomUUID().toString()), path);
  }

  static Origin parse(String text) {
    String[] parts = text.split("/", -1);
    if (parts.length != 3) {
      throw new FrazilException.InvalidArgument(
          "`" + OPTION + "` can only come from LIKE a table of a Frazil catalog");
    }
    return new Origin(
        parts[0],
        new ObjectPath(URLDecoder.decode(parts[1], UTF_8), URLDecoder.decode(parts[2], UTF_8)));
  }

  FrazilCatalog catalog() {
    synchronized (TOKENS) {
      return TOKENS.entrySet().stream()
          .filter(entry -> entry.getValue().equals(token))
          .map(Map.Entry::getKey)
          .findAny()
          .orElseThrow(
              () ->
                  new FrazilException.InvalidArgument(
                      "The catalog of "
                          + path
                          + " was that of another session. Give `catalog-name` and its properties"));
    }
  }

  @Override
  public String toString() {
    return String.join(
        "/",
        token,
        URLEncoder.encode(path.getDatabaseName(), UTF_8),
        URLEncoder.encode(path.getObjectName(), UTF_8));
  }
}
