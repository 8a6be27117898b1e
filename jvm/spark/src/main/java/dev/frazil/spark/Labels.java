package dev.frazil.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * Options as a part of a table's identifier, as in {@code events[branch=audit]}.
 *
 * <p>Spark shows a catalog no options, and takes two relations with one name for the same rows. So
 * every option that chooses rows must be in the name.
 */
final class Labels {
  /** Says which {@link Target.Rows} the table takes. */
  static final String ROWS = "rows";

  /** The options that choose a snapshot, or changes in place of rows. */
  static final List<String> VIEW =
      List.of("changelog", "snapshot-id", "as-of-timestamp", "tag", "branch");

  /** The options that choose rows and leave the columns alone. Only a scan acts on them. */
  private static final List<String> SCAN =
      List.of(
          "start-snapshot-id",
          "start-tag",
          "start-timestamp",
          "end-snapshot-id",
          "end-tag",
          "end-timestamp",
          "upsert-keys");

  private static final String LABEL = "[a-zA-Z-]+=[\\w.*+%-]*";
  private static final Pattern LABELLED =
      Pattern.compile("(?s)(.+)\\[(" + LABEL + "(?:," + LABEL + ")*)]");

  private Labels() {}

  /** Those of the options that choose rows. */
  static Map<String, String> among(CaseInsensitiveStringMap options) {
    Map<String, String> labels = new TreeMap<>();
    for (List<String> keys : List.of(VIEW, SCAN)) {
      keys.stream().filter(options::containsKey).forEach(key -> labels.put(key, options.get(key)));
    }
    return labels;
  }

  static Identifier attach(Identifier identifier, Map<String, String> labels) {
    if (labels.isEmpty()) {
      return identifier;
    }
    String text =
        new TreeMap<>(labels)
            .entrySet().stream()
                .map(label -> label.getKey() + "=" + URLEncoder.encode(label.getValue(), UTF_8))
                .collect(Collectors.joining(",", "[", "]"));
    return Identifier.of(identifier.namespace(), identifier.name() + text);
  }

  static Map<String, String> of(Identifier identifier) {
    Map<String, String> labels = new TreeMap<>();
    Matcher parts = LABELLED.matcher(identifier.name());
    if (parts.matches()) {
      for (String label : parts.group(2).split(",", -1)) {
        String[] pair = label.split("=", 2);
        labels.put(pair[0], URLDecoder.decode(pair[1], UTF_8));
      }
    }
    // Any other key is a part of the table's own name.
    boolean areOurs =
        labels.keySet().stream()
            .allMatch(key -> key.equals(ROWS) || VIEW.contains(key) || SCAN.contains(key));
    return areOurs ? labels : Map.of();
  }

  static Identifier detach(Identifier identifier) {
    String name = identifier.name();
    return of(identifier).isEmpty()
        ? identifier
        : Identifier.of(identifier.namespace(), name.substring(0, name.lastIndexOf('[')));
  }
}
