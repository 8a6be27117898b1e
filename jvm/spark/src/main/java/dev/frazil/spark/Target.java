package dev.frazil.spark;

import dev.frazil.bridge.Reading;
import dev.frazil.bridge.TableRef;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.sql.connector.catalog.Identifier;

/**
 * A table that has been found. As an identifier, it carries what {@link FrazilProvider} read in the
 * options to the catalog, which Spark does not show them.
 *
 * @param catalog the name of the Spark catalog that serves it
 * @param view the read options that decide which columns and rows the table has
 * @param reading its rows, or one of its metadata tables
 */
record Target(
    String catalog,
    List<String> levels,
    String name,
    TableRef table,
    Rows rows,
    Map<String, String> view,
    Reading reading)
    implements Identifier {
  private static final Pattern SELECTOR =
      Pattern.compile("(branch|tag)_(.+)|(snapshot_id|at_timestamp)_(\\d+)");

  Target(String catalog, List<String> levels, String name, TableRef table) {
    this(catalog, levels, name, table, Rows.FITTED, Map.of(), Reading.ROWS);
  }

  /** What may be written. */
  enum Rows {
    /** Spark fits them to the table's columns, and fails on a value that does not fit. */
    FITTED,
    /** They reach the core as they are. */
    AS_GIVEN,
    /** The same, and a missing table is created from them. */
    DEFINING
  }

  @Override
  public String[] namespace() {
    return levels.toArray(String[]::new);
  }

  String fullName() {
    String own = table + (reading.isListing() ? "." + reading.name() : "");
    return catalog.equals(PathTables.NAME) ? own : catalog + "." + own;
  }

  /** The part of the table that a further name stands for in the official connector, if any. */
  Optional<Target> part(String suffix) {
    Matcher selector = SELECTOR.matcher(suffix);
    if (suffix.equalsIgnoreCase("changes")) {
      return Optional.of(with("changelog", "true"));
    } else if (!selector.matches()) {
      return Reading.listing(suffix)
          .map(listing -> new Target(catalog, levels, name, table, rows, view, listing));
    } else if (selector.group(1) != null) {
      return Optional.of(with(selector.group(1), selector.group(2)));
    }
    return Optional.of(
        with(suffix.startsWith("at") ? "as-of-timestamp" : "snapshot-id", selector.group(4)));
  }

  /** Whether it is the table itself. */
  boolean isWhole() {
    return view.isEmpty() && !reading.isListing();
  }

  boolean isWritable() {
    return Set.of("branch").containsAll(view.keySet()) && !reading.isListing();
  }

  Target staged(TableRef other) {
    return new Target(catalog, levels, name, other, rows, view, reading);
  }

  Target servedBy(String other) {
    return new Target(other, levels, name, table, rows, view, reading);
  }

  Target taking(Rows allowed) {
    return new Target(catalog, levels, name, table, allowed, view, reading);
  }

  Target with(String option, String value) {
    Map<String, String> changed = new HashMap<>(view);
    changed.put(option, value);
    return new Target(catalog, levels, name, table, rows, changed, reading);
  }

  @Override
  public String toString() {
    return table.toString();
  }
}
