package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableDefinition;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** A statement's options, over those that the official connector takes from the session. */
final class SessionOptions {
  private static final String PREFIX = "spark.sql.iceberg.";
  private static final List<String> WRITE =
      List.of(
          "advisory-partition-size", "compression-codec", "compression-level", "distribution-mode");
  private static final Map<String, String> READ =
      Map.of(
          "aggregate-push-down.enabled",
          "aggregate-push-down-enabled",
          "read.split-size",
          "split-size");

  /** The options that Spark itself reads. */
  private static final List<String> SPARK =
      List.of(
          "path",
          "versionAsOf",
          "timestampAsOf",
          "checkpointLocation",
          "queryName",
          "partitionOverwriteMode");

  private SessionOptions() {}

  static Map<String, String> all() {
    return Line.toJava(SparkSession.active().sessionState().conf().getAllConfs());
  }

  private static Map<String, String> own(Map<String, String> given) {
    Map<String, String> options = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    options.putAll(given);
    SPARK.forEach(options::remove);
    return options;
  }

  static Map<String, String> read(Map<String, String> given) {
    Map<String, String> options = own(given);
    Map<String, String> session = all();
    READ.forEach(
        (key, option) -> options.computeIfAbsent(option, unused -> session.get(PREFIX + key)));
    return options;
  }

  static Map<String, String> write(Map<String, String> given, TableDefinition table) {
    Map<String, String> options = own(given);
    // Spark's name for it, which only its own file sources read.
    options.computeIfAbsent(
        "overwrite-mode", key -> new CaseInsensitiveStringMap(given).get("partitionOverwriteMode"));
    all()
        .forEach(
            (key, value) -> {
              String option = key.startsWith(PREFIX) ? key.substring(PREFIX.length()) : "";
              boolean merges =
                  option.equals("merge-schema")
                      && acceptsAnySchema(table)
                      && !options.containsKey("mergeSchema");
              if (merges || WRITE.contains(option) || option.startsWith("snapshot-property.")) {
                options.putIfAbsent(option, value);
              }
            });
    if (audited(table, "spark.wap.id").isPresent()) {
      throw new FrazilException.Unsupported(
          "`spark.wap.id` is not supported; use `spark.wap.branch`");
    }
    return options;
  }

  static boolean acceptsAnySchema(TableDefinition table) {
    return Boolean.parseBoolean(table.properties().get("write.spark.accept-any-schema"));
  }

  /** The branch on which the session's writes wait for an audit. */
  static Optional<String> auditBranch(TableDefinition table) {
    return audited(table, "spark.wap.branch");
  }

  private static Optional<String> audited(TableDefinition table, String key) {
    return Boolean.parseBoolean(table.properties().get("write.wap.enabled"))
        ? Optional.ofNullable(all().get(key))
        : Optional.empty();
  }
}
