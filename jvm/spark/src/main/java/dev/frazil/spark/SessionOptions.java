package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.WritePlan;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** A statement's options, over those that the official connector takes from the session. */
final class SessionOptions {
  /** Spark adds the settings {@code spark.datasource.<this>.*} to the options of the format. */
  static final String FORMAT = "iceberg";

  private static final String PREFIX = "spark.sql.iceberg.";
  private static final String SNAPSHOT_PROPERTY = "snapshot-property.";
  private static final Pattern HYPHEN = Pattern.compile("-(.)");
  private static final List<String> WRITE =
      List.of(
          "advisory-partition-size", "compression-codec", "compression-level", "distribution-mode");
  private static final Map<String, String> READ =
      Map.of(
          "aggregate-push-down.enabled",
          "aggregate-push-down-enabled",
          "planning.preserve-data-grouping",
          "preserve-data-grouping",
          "report-column-stats",
          "report-column-stats",
          "read.split-size",
          "split-size");

  /** The options that Spark itself reads. */
  private static final List<String> SPARK =
      List.of("path", "checkpointLocation", "queryName", "partitionOverwriteMode");

  private SessionOptions() {}

  static Map<String, String> all() {
    return Line.toJava(SparkSession.active().sessionState().conf().getAllConfs());
  }

  private static Map<String, String> under(String prefix) {
    Map<String, String> settings = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    all()
        .forEach(
            (key, value) -> {
              if (key.startsWith(prefix)) {
                settings.put(key.substring(prefix.length()), value);
              }
            });
    return settings;
  }

  /** The options that the session gives to every read and write of the format. */
  static Map<String, String> formatDefaults() {
    return under("spark.datasource." + FORMAT + ".");
  }

  /** Spark takes one prefix for a format, so settings under Frazil's own name would be lost. */
  static void refuseOwnPrefix() {
    String prefix = "spark.datasource." + FrazilProvider.NAME + ".";
    Optional<String> option = under(prefix).keySet().stream().findFirst();
    if (option.isPresent()) {
      throw new FrazilException.InvalidArgument(
          "unknown setting `%1$s%2$s`; write it as `spark.datasource.%3$s.%2$s`"
              .formatted(prefix, option.get(), FORMAT));
    }
  }

  /** The official connector also takes a setting's name in camel case. */
  private static String setting(String name) {
    Map<String, String> session = all();
    String camel = HYPHEN.matcher(name).replaceAll(next -> next.group(1).toUpperCase(Locale.ROOT));
    return session.getOrDefault(PREFIX + name, session.get(PREFIX + camel));
  }

  /** Leaves out Spark's options, and the format's defaults that are for the other direction. */
  private static Map<String, String> own(
      Map<String, String> given, Map<String, String> defaults, Predicate<String> isForOther) {
    Map<String, String> options = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    options.putAll(given);
    SPARK.forEach(options::remove);
    defaults.keySet().stream().filter(isForOther).forEach(options::remove);
    return options;
  }

  private static boolean isForReads(String option) {
    return option.equalsIgnoreCase(Target.TIMESTAMP_AS_OF) || ScanPlan.isSparkOption(option);
  }

  static Map<String, String> read(Map<String, String> given, Map<String, String> defaults) {
    Map<String, String> options =
        own(given, defaults, key -> WritePlan.isSparkOption(key) && !isForReads(key));
    READ.forEach((name, option) -> options.computeIfAbsent(option, unused -> setting(name)));
    return options;
  }

  static Map<String, String> write(
      Map<String, String> given, Map<String, String> defaults, TableDefinition table) {
    Map<String, String> options =
        own(given, defaults, key -> isForReads(key) && !WritePlan.isSparkOption(key));
    // Spark's name for it, which only its own file sources read.
    options.computeIfAbsent(
        "overwrite-mode", key -> new CaseInsensitiveStringMap(given).get("partitionOverwriteMode"));
    WRITE.forEach(option -> options.computeIfAbsent(option, SessionOptions::setting));
    options.computeIfAbsent(
        "advisory-partition-size",
        key -> table.properties().get("write.spark.advisory-partition-size-bytes"));
    if (acceptsAnySchema(table) && !options.containsKey("mergeSchema")) {
      options.computeIfAbsent("merge-schema", SessionOptions::setting);
    }
    under(PREFIX + SNAPSHOT_PROPERTY)
        .forEach((key, value) -> options.putIfAbsent(SNAPSHOT_PROPERTY + key, value));
    audited(table, "spark.wap.id").ifPresent(id -> options.putIfAbsent("wap-id", id));
    if (options.containsKey("wap-id") && auditBranch(table).isPresent()) {
      throw new FrazilException.InvalidArgument(
          "set only one of `spark.wap.id` and `spark.wap.branch`");
    }
    return options;
  }

  /** The options of a write of messages, less the session's settings for shuffling rows. */
  static Map<String, String> messages(Map<String, String> given, TableDefinition table) {
    Map<String, String> options = write(given, formatDefaults(), table);
    for (String option : List.of("advisory-partition-size", "distribution-mode", "merge-schema")) {
      if (!given.containsKey(option)) {
        options.remove(option);
      }
    }
    return options;
  }

  static boolean acceptsAnySchema(TableDefinition table) {
    return Boolean.parseBoolean(table.properties().get("write.spark.accept-any-schema"));
  }

  /** Whether a statement {@code WITH SCHEMA EVOLUTION} may change the table's columns. */
  static boolean evolvesSchema(TableDefinition table) {
    return Boolean.parseBoolean(
        table.properties().getOrDefault("write.spark.auto-schema-evolution.enabled", "true"));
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
