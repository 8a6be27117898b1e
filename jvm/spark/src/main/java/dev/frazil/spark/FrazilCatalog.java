package dev.frazil.spark;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.analysis.NamespaceAlreadyExistsException;
import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException;
import org.apache.spark.sql.catalyst.analysis.NonEmptyNamespaceException;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.NamespaceChange;
import org.apache.spark.sql.connector.catalog.SupportsNamespaces;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** An Iceberg catalog: {@code spark.sql.catalog.<name>=dev.frazil.spark.FrazilCatalog}. */
public class FrazilCatalog extends ProcedureHost implements SupportsNamespaces {
  private Catalog catalog;
  private String[] defaultNamespace;
  private boolean useNullableQuerySchema;

  /** For Spark. */
  public FrazilCatalog() {}

  @Override
  public void initialize(String name, CaseInsensitiveStringMap options) {
    super.initialize(name, options);
    Map<String, String> properties = HadoopSettings.ofSession();
    properties.put("catalog-name", name);
    properties.putAll(options.asCaseSensitiveMap());
    String namespace = properties.remove("default-namespace");
    defaultNamespace = namespace == null ? new String[0] : namespace.split("\\.", -1);
    useNullableQuerySchema = options.getBoolean("use-nullable-query-schema", true);
    catalog = Catalog.of(properties);
  }

  Catalog catalog() {
    return catalog;
  }

  /** Whether all columns of a table that is made from a query are optional. */
  @Override
  public boolean useNullableQuerySchema() {
    return useNullableQuerySchema;
  }

  @Override
  Target find(Identifier identifier) {
    List<String> namespace = List.of(identifier.namespace());
    String table = identifier.name();
    int last = namespace.size() - 1;
    Target whole = new Target(name(), catalog.table(namespace, table));
    if (last < 0) {
      return whole;
    }
    return new Target(name(), catalog.table(namespace.subList(0, last), namespace.get(last)))
        .part(table)
        .filter(part -> !whole.table().exists() && part.table().exists())
        .filter(part -> !part.isHead() || part.table().hasReference(part.view().get("branch")))
        .orElse(whole);
  }

  /** The table of this catalog that a procedure's argument names. */
  TableHandle tableNamed(String name) {
    List<String> parts = partsOf(name);
    return catalog.table(parts.subList(1, parts.size() - 1), parts.get(parts.size() - 1));
  }

  /** The catalog, the namespace and the name of that table. */
  List<String> partsOf(String name) {
    List<String> parts = new ArrayList<>(FrazilProvider.parts(name));
    if (parts.size() == 1) {
      var catalogs = SparkSession.active().sessionState().catalogManager();
      parts.addAll(
          0,
          List.of(
              catalogs.currentCatalog().name().equals(name())
                  ? catalogs.currentNamespace()
                  : defaultNamespace()));
      parts.add(0, name());
    } else if (!parts.get(0).equals(name())) {
      parts.add(0, name());
    }
    return parts;
  }

  @Override
  public String[] defaultNamespace() {
    return defaultNamespace.clone();
  }

  @Override
  public Identifier[] listTables(String[] namespace) throws NoSuchNamespaceException {
    try {
      return catalog.listTables(List.of(namespace)).stream()
          .map(table -> Identifier.of(namespace, table))
          .toArray(Identifier[]::new);
    } catch (FrazilException.NoSuchNamespace e) {
      throw new NoSuchNamespaceException(namespace);
    }
  }

  @Override
  public String[][] listNamespaces() throws NoSuchNamespaceException {
    return listNamespaces(new String[0]);
  }

  @Override
  public String[][] listNamespaces(String[] parent) throws NoSuchNamespaceException {
    try {
      List<String[]> namespaces = new ArrayList<>();
      for (String name : catalog.listNamespaces(List.of(parent))) {
        List<String> levels = new ArrayList<>(List.of(parent));
        levels.add(name);
        namespaces.add(levels.toArray(String[]::new));
      }
      return namespaces.toArray(String[][]::new);
    } catch (FrazilException.NoSuchNamespace e) {
      throw new NoSuchNamespaceException(parent);
    }
  }

  @Override
  public Map<String, String> loadNamespaceMetadata(String[] namespace)
      throws NoSuchNamespaceException {
    return namespace.length == 0
        ? Map.of()
        : catalog
            .loadNamespace(List.of(namespace))
            .orElseThrow(() -> new NoSuchNamespaceException(namespace));
  }

  @Override
  public void createNamespace(String[] namespace, Map<String, String> metadata)
      throws NamespaceAlreadyExistsException {
    try {
      catalog.createNamespace(List.of(namespace), metadata);
    } catch (FrazilException.AlreadyExists e) {
      throw new NamespaceAlreadyExistsException(namespace);
    }
  }

  @Override
  public void alterNamespace(String[] namespace, NamespaceChange... changes)
      throws NoSuchNamespaceException {
    Map<String, String> properties = new HashMap<>();
    for (NamespaceChange change : changes) {
      if (change instanceof NamespaceChange.SetProperty set) {
        properties.put(set.property(), set.value());
      } else {
        properties.put(((NamespaceChange.RemoveProperty) change).property(), null);
      }
    }
    try {
      catalog.alterNamespace(List.of(namespace), properties);
    } catch (FrazilException.NoSuchNamespace e) {
      throw new NoSuchNamespaceException(namespace);
    }
  }

  /** CASCADE is not honoured, as in the official catalog: it would delete the tables' files. */
  @Override
  public boolean dropNamespace(String[] namespace, boolean cascade)
      throws NonEmptyNamespaceException, NoSuchNamespaceException {
    try {
      catalog.dropNamespace(List.of(namespace));
      return true;
    } catch (FrazilException.NoSuchNamespace e) {
      return false;
    } catch (FrazilException.NamespaceNotEmpty e) {
      throw new NonEmptyNamespaceException(namespace);
    }
  }
}
