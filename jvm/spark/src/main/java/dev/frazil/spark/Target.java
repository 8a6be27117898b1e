package dev.frazil.spark;

import dev.frazil.bridge.TableRef;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.connector.catalog.Identifier;

/**
 * A table that has been found. As an identifier, it carries what {@link FrazilProvider} read in the
 * options to the catalog, which Spark does not show them.
 *
 * @param catalog the name of the Spark catalog that serves it
 * @param view the read options that decide which columns and rows the table has
 */
record Target(
    String catalog,
    List<String> levels,
    String name,
    TableRef table,
    Rows rows,
    Map<String, String> view)
    implements Identifier {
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
    return catalog.equals(PathTables.NAME) ? table.toString() : catalog + "." + table;
  }

  Target servedBy(String other) {
    return new Target(other, levels, name, table, rows, view);
  }

  Target taking(Rows allowed) {
    return new Target(catalog, levels, name, table, allowed, view);
  }

  Target with(String option, String value) {
    Map<String, String> changed = new HashMap<>(view);
    changed.put(option, value);
    return new Target(catalog, levels, name, table, rows, changed);
  }

  @Override
  public String toString() {
    return table.toString();
  }
}
