package dev.frazil.bridge;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Says where to find a table: in a catalog, or at a path. The table need not exist. */
public final class TableRef implements Serializable {
  private static final long serialVersionUID = 1L;

  private final Catalog catalog;
  private final ArrayList<String> namespace;
  private final String name;

  TableRef(Catalog catalog, List<String> namespace, String name) {
    this.catalog = catalog;
    this.namespace = new ArrayList<>(namespace);
    this.name = name;
  }

  /** The table whose {@code metadata} folder lies under {@code location}. */
  public static TableRef atPath(String location) {
    return new TableRef(null, List.of(), location);
  }

  public boolean exists() {
    return call("exists", null).bool();
  }

  /**
   * Reads the table's current definition.
   *
   * @throws FrazilException.NoSuchTable if there is no such table
   */
  public TableDefinition load() {
    return TableDefinition.fromJson(call("load", null));
  }

  /**
   * Creates the table. The path catalog creates a missing namespace with it.
   *
   * @throws FrazilException.AlreadyExists if there is such a table
   */
  public void create(TableDefinition definition) {
    call("create", definition.toJson());
  }

  /**
   * Drops the table. The path catalog deletes its folder.
   *
   * @throws FrazilException.NoSuchTable if there is no such table
   */
  public void drop() {
    call("drop", null);
  }

  /** The dotted name or the path, and nothing of the catalog's properties. */
  @Override
  public String toString() {
    return namespace.isEmpty() ? name : String.join(".", namespace) + "." + name;
  }

  Map<String, Object> toJson() {
    return Json.object(
        "catalog",
        catalog == null ? null : catalog.properties(),
        "namespace",
        namespace,
        "name",
        name);
  }

  private Json call(String op, Object definition) {
    return Native.request(
        Native::table, Json.object("op", op, "table", toJson(), "definition", definition));
  }
}
