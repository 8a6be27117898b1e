package dev.frazil.flink.table;

import dev.frazil.bridge.FrazilException;
import dev.frazil.flink.source.TableSource;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.factories.FactoryUtil;

/** The options of a read in SQL, over the job's settings. Their names match in any case. */
final class ReadOptions {
  private static final ConfigOption<Boolean> USE_FLIP27_SOURCE =
      ConfigOptions.key("table.exec.iceberg.use-flip27-source").booleanType().defaultValue(true);
  private static final String CHANGELOG_PROPERTY = "frazil.changelog";
  private static final String STRATEGY = "starting-strategy";
  private static final String TABLE_SCAN = "TABLE_SCAN_THEN_INCREMENTAL";
  private static final String AFTER_SNAPSHOT = "INCREMENTAL_FROM_SNAPSHOT_ID_EXCLUSIVE";
  private static final String START_TIME = "start-snapshot-timestamp";
  private static final List<String> STARTS = List.of("start-snapshot-id", "start-tag", START_TIME);

  private final Map<String, String> options;

  private ReadOptions(Map<String, String> options) {
    this.options = options;
  }

  static ReadOptions of(Map<String, String> given, ReadableConfig configuration) {
    ReadOptions all = new ReadOptions(TableSource.withSettings(given, configuration));
    // Flink must know the kinds of rows before the core sees the table's properties.
    all.options.putIfAbsent(CHANGELOG_PROPERTY, "false");
    return all;
  }

  /** Of two spellings of one name, the core takes the one that sorts last. */
  private Optional<String> get(String option) {
    return options.keySet().stream()
        .filter(option::equalsIgnoreCase)
        .reduce((first, last) -> last)
        .map(name -> options.get(name).strip());
  }

  boolean has(String option) {
    return get(option).isPresent();
  }

  ReadOptions with(String option, String value) {
    ReadOptions changed = without(List.of(option));
    changed.options.put(option, value);
    return changed;
  }

  private ReadOptions without(List<String> names) {
    Map<String, String> rest = new TreeMap<>(options);
    rest.keySet().removeIf(key -> names.stream().anyMatch(key::equalsIgnoreCase));
    return new ReadOptions(rest);
  }

  boolean isChangelog() {
    return Boolean.parseBoolean(get("changelog").or(() -> get(CHANGELOG_PROPERTY)).orElseThrow());
  }

  private boolean isStreaming() {
    return Boolean.parseBoolean(get("streaming").orElse("false"));
  }

  Optional<Integer> parallelism() {
    return Configuration.fromMap(options).getOptional(FactoryUtil.SOURCE_PARALLELISM);
  }

  /** The options that the core takes for a scan. */
  Map<String, String> forScan(ReadableConfig configuration) {
    boolean isLegacy = !configuration.get(USE_FLIP27_SOURCE) && isStreaming() && !isChangelog();
    return (isLegacy ? asLegacyStream() : this).forCore();
  }

  /**
   * The older official source begins with the table's rows. It takes no strategy and no time, and
   * leaves out a snapshot that is named as the start, which the newer one reads.
   */
  private ReadOptions asLegacyStream() {
    boolean hasStrategy =
        get(STRATEGY).filter(name -> !name.equalsIgnoreCase(TABLE_SCAN)).isPresent();
    if (hasStrategy || has(START_TIME)) {
      throw new FrazilException.Unsupported(
          "`%s` is not supported while `%s` is false. Remove that setting, and give the first snapshot to read as the start"
              .formatted(has(START_TIME) ? START_TIME : STRATEGY, USE_FLIP27_SOURCE.key()));
    }
    return with(STRATEGY, STARTS.stream().anyMatch(this::has) ? AFTER_SNAPSHOT : TABLE_SCAN);
  }

  /** A lookup is in all of a table's rows, wherever a stream of the same table would start. */
  Map<String, String> forLookup() {
    ReadOptions whole = isStreaming() ? without(STARTS) : this;
    return whole.with("streaming", "false").with("changelog", "false").forCore();
  }

  private Map<String, String> forCore() {
    return new HashMap<>(without(List.of(FactoryUtil.SOURCE_PARALLELISM.key())).options);
  }
}
