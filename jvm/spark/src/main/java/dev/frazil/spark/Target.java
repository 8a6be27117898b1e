package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * What an identifier stands for: a table, or a part of one.
 *
 * @param catalog the name of the Spark catalog that serves it
 * @param view the read options that decide which columns and rows the table has
 * @param reading its rows, or one of its metadata tables
 */
record Target(
    String catalog, TableHandle table, Rows rows, Map<String, String> view, Reading reading) {
  /** Spark's time travel. In a view, its value is in milliseconds. */
  static final String TIMESTAMP_AS_OF = "timestampAsOf";

  static final String VERSION_AS_OF = "versionAsOf";

  /** The options that choose a snapshot. A view has at most one. */
  static final List<String> SELECTORS =
      List.of("snapshot-id", "as-of-timestamp", "tag", "branch", VERSION_AS_OF, TIMESTAMP_AS_OF);

  private static final Pattern SUFFIX =
      Pattern.compile("(branch|tag)_(.+)|(snapshot_id|at_timestamp)_(\\d+)");

  Target(String catalog, TableHandle table) {
    this(catalog, table, Rows.FITTED, Map.of(), Reading.ROWS);
  }

  /** What may be written. */
  enum Rows {
    /** Spark fits them to the table's columns, and fails on a value that does not fit. */
    FITTED,
    /** They reach the core as they are. */
    AS_GIVEN,
    /** The same, and a missing table is created from them. */
    DEFINING,
    /** Nothing: Spark has the table's own columns, and options that choose other rows. */
    NONE
  }

  String fullName() {
    String own = table + (reading.isMetadataTable() ? "." + reading.name() : "");
    return catalog.equals(PathTables.NAME) ? own : catalog + "." + own;
  }

  /** The part of the table that a further name stands for in the official connector, if any. */
  Optional<Target> part(String suffix) {
    Matcher selector = SUFFIX.matcher(suffix);
    if (suffix.equalsIgnoreCase("changes")) {
      return Optional.of(with("changelog", "true"));
    } else if (!selector.matches()) {
      return Reading.metadataTable(suffix)
          .map(metadataTable -> new Target(catalog, table, rows, view, metadataTable));
    } else if (selector.group(1) != null) {
      return Optional.of(with(selector.group(1), selector.group(2)));
    }
    return Optional.of(
        with(suffix.startsWith("at") ? "as-of-timestamp" : "snapshot-id", selector.group(4)));
  }

  /** The same as an identifier's {@link Labels} change it. */
  Target labelled(Map<String, String> labels) {
    Rows allowed = Rows.valueOf(labels.getOrDefault(Labels.ROWS, rows.name()));
    Target target = taking(allowed);
    for (String option : Labels.VIEW) {
      if (labels.containsKey(option) && allowed != Rows.NONE) {
        target = target.with(option, labels.get(option));
      }
    }
    boolean isRange = labels.keySet().stream().anyMatch(key -> key.matches("(start|end)-.*"));
    return isRange ? target.taking(Rows.NONE) : target;
  }

  /** Whether it is the table itself. */
  boolean isWhole() {
    return view.isEmpty() && isHead();
  }

  /** Whether it is the newest rows of the table or of one of its branches. */
  boolean isHead() {
    return Set.of("branch").containsAll(view.keySet()) && !reading.isMetadataTable();
  }

  boolean isWritable() {
    return isHead() && rows != Rows.NONE;
  }

  /** Whether no commit can change its rows. A tag can be replaced, and a version name a branch. */
  boolean isFixed() {
    return view.containsKey("snapshot-id");
  }

  Target staged(TableHandle other) {
    return new Target(catalog, other, rows, view, reading);
  }

  Target taking(Rows allowed) {
    return new Target(catalog, table, allowed, view, reading);
  }

  Target servedBy(String other) {
    return new Target(other, table, rows, view, reading);
  }

  /** Adds an option to the view, and fails if that contradicts what the view has. */
  Target with(String option, String value) {
    String given = view.get(option);
    if (given != null && !given.equals(value)) {
      throw new FrazilException.InvalidArgument(
          "the option `%s` is '%s', and the table's name has '%s'".formatted(option, value, given));
    }
    for (String other : SELECTORS) {
      if (SELECTORS.contains(option) && !other.equals(option) && view.containsKey(other)) {
        throw new FrazilException.InvalidArgument(
            "a snapshot of %s is chosen twice; set only one of `%s` and `%s`"
                .formatted(table, other, option));
      }
    }
    Map<String, String> changed = new HashMap<>(view);
    changed.put(option, value);
    return new Target(catalog, table, rows, changed, reading);
  }

  /** The view under the core's names. A table property cannot make it a changelog. */
  Map<String, String> readOptions() {
    Map<String, String> options = new HashMap<>(view);
    options.putIfAbsent("changelog", "false");
    if (options.containsKey(TIMESTAMP_AS_OF)) {
      options.put("as-of-timestamp", options.remove(TIMESTAMP_AS_OF));
    }
    return options;
  }

  /** Loads the table, and describes a read of it with these options. */
  ScanPlan.PlanInfo describe(Map<String, String> options) {
    var request = new ScanPlan.Request(WritePlan.Engine.SPARK, options);
    return new ScanPlan(table, request.returning(reading)).planInfo();
  }

  @Override
  public String toString() {
    return table.toString();
  }
}
