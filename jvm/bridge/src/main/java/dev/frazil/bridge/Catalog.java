package dev.frazil.bridge;

import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** An Iceberg catalog, named by its properties. It holds no resource and needs no closing. */
public final class Catalog implements Serializable {
  private static final long serialVersionUID = 1L;

  private final HashMap<String, String> properties;

  private Catalog(Map<String, String> properties) {
    this.properties = new HashMap<>(properties);
  }

  /**
   * Checks the properties, as the user gave them to either engine, without contacting the catalog.
   * Among them are its name as {@code catalog-name}, and Hadoop's settings as {@code hadoop.<key>}.
   *
   * @throws FrazilException.InvalidArgument if one is unknown, missing or malformed
   */
  public static Catalog of(Map<String, String> properties) {
    Catalog catalog = new Catalog(properties);
    catalog.call("check", List.of());
    return catalog;
  }

  /** Picks the catalog's properties from a map that also holds a table's options. */
  public static Map<String, String> propertiesAmong(Map<String, String> options) {
    return new Catalog(options).call("own-properties", List.of()).strings();
  }

  /** The names of the namespaces directly under {@code parent}, which is empty for the top. */
  public List<String> listNamespaces(List<String> parent) {
    return call("list-namespaces", parent).list(Json::string);
  }

  public boolean namespaceExists(List<String> namespace) {
    return loadNamespace(namespace).isPresent();
  }

  /** A namespace's properties, if there is such a namespace. */
  public Optional<Map<String, String>> loadNamespace(List<String> namespace) {
    return Optional.of(call("load-namespace", namespace))
        .filter(n -> !n.isNull())
        .map(Json::strings);
  }

  /** Creates a namespace. The path catalog cannot store properties, and refuses any. */
  public void createNamespace(List<String> namespace, Map<String, String> namespaceProperties) {
    Native.request(
        Native::catalog,
        Json.object(
            "op",
            "create-namespace",
            "catalog",
            properties,
            "namespace",
            namespace,
            "properties",
            namespaceProperties));
  }

  /** Sets a namespace's properties, and removes those whose value is null. */
  public void alterNamespace(List<String> namespace, Map<String, String> changes) {
    Native.request(
        Native::catalog,
        Json.object(
            "op",
            "alter-namespace",
            "catalog",
            properties,
            "namespace",
            namespace,
            "changes",
            changes));
  }

  /** Drops an empty namespace. */
  public void dropNamespace(List<String> namespace) {
    call("drop-namespace", namespace);
  }

  public List<String> listTables(List<String> namespace) {
    return call("list-tables", namespace).list(Json::string);
  }

  /** Whether views can be created here. */
  public boolean holdsViews() {
    return call("holds-views", List.of()).bool();
  }

  /** The names of a namespace's views. A catalog that cannot hold views has none. */
  public List<String> listViews(List<String> namespace) {
    return call("list-views", namespace).list(Json::string);
  }

  /** Names a table or a view, which need not exist. */
  public TableHandle table(List<String> namespace, String name) {
    return new TableHandle(properties, namespace, name);
  }

  /** Names a table by its dotted name, such as {@code db.orders}. The table need not exist. */
  public TableHandle table(String name) {
    return anyTable().sibling(name);
  }

  /** A handle with an empty name, for a write whose records name their tables in this catalog. */
  public TableHandle anyTable() {
    return table(List.of(), "");
  }

  private Json call(String op, List<String> namespace) {
    return Native.request(
        Native::catalog, Json.object("op", op, "catalog", properties, "namespace", namespace));
  }
}
