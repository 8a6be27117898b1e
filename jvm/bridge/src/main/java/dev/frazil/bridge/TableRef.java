package dev.frazil.bridge;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Says where to find a table: in a catalog, or at a path. The table need not exist. */
public final class TableRef implements Serializable {
  private static final long serialVersionUID = 1L;

  private final HashMap<String, String> properties;

  /** Null for a table at a path. */
  private final ArrayList<String> namespace;

  private final String name;

  TableRef(Map<String, String> properties, List<String> namespace, String name) {
    this.properties = new HashMap<>(properties);
    this.namespace = namespace == null ? null : new ArrayList<>(namespace);
    this.name = name;
  }

  /** The table whose {@code metadata} folder lies under {@code location}. */
  public static TableRef atPath(String location, Map<String, String> storageProperties) {
    return new TableRef(storageProperties, null, location);
  }

  /** The same table, with more properties for its catalog and storage. Its own ones win. */
  public TableRef withDefaults(Map<String, String> defaults) {
    TableRef table = new TableRef(defaults, namespace, name);
    table.properties.putAll(properties);
    return table;
  }

  /** Another table of the same catalog, with the namespace and the table joined by dots. */
  public TableRef sibling(String fullName) {
    List<String> parts = List.of(fullName.split("\\.", -1));
    return new TableRef(
        properties, parts.subList(0, parts.size() - 1), parts.get(parts.size() - 1));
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

  /** Drops the table and deletes its files. */
  public void purge() {
    call("purge", null);
  }

  /** The dotted name or the path, and nothing of the catalog's properties. */
  @Override
  public String toString() {
    return namespace == null || namespace.isEmpty()
        ? name
        : String.join(".", namespace) + "." + name;
  }

  Map<String, Object> toJson() {
    return Json.object("properties", properties, "namespace", namespace, "name", name);
  }

  private Json call(String op, Object definition) {
    return Native.request(
        Native::table, Json.object("op", op, "table", toJson(), "definition", definition));
  }
}
