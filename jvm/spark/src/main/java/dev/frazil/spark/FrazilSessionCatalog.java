package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle.Staging;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.analysis.NamespaceAlreadyExistsException;
import org.apache.spark.sql.catalyst.analysis.NoSuchFunctionException;
import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException;
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.catalyst.analysis.NonEmptyNamespaceException;
import org.apache.spark.sql.catalyst.analysis.TableAlreadyExistsException;
import org.apache.spark.sql.connector.catalog.CatalogExtension;
import org.apache.spark.sql.connector.catalog.CatalogPlugin;
import org.apache.spark.sql.connector.catalog.DelegatingCatalogExtension;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.NamespaceChange;
import org.apache.spark.sql.connector.catalog.StagedTable;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.connector.catalog.functions.UnboundFunction;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * Adds Iceberg tables to Spark's own catalog, which keeps the namespaces, the functions and all
 * other tables: {@code spark.sql.catalog.spark_catalog=dev.frazil.spark.FrazilSessionCatalog}.
 */
public final class FrazilSessionCatalog extends FrazilCatalog implements CatalogExtension {
  private final CatalogExtension spark = new DelegatingCatalogExtension() {};
  private boolean takesParquet;

  /** For Spark. */
  public FrazilSessionCatalog() {}

  @Override
  public void initialize(String name, CaseInsensitiveStringMap options) {
    for (String key : List.of("avro-enabled", "orc-enabled")) {
      if (options.getBoolean(key, false)) {
        throw new FrazilException.Unsupported(
            "`" + key + "` is not supported: Frazil writes Parquet");
      }
    }
    takesParquet = options.getBoolean("parquet-enabled", false);
    Map<String, String> own = new HashMap<>(options.asCaseSensitiveMap());
    own.keySet().removeAll(List.of("avro-enabled", "orc-enabled", "parquet-enabled"));
    own.putIfAbsent("default-namespace", "default");
    super.initialize(name, new CaseInsensitiveStringMap(own));
  }

  @Override
  public void setDelegateCatalog(CatalogPlugin delegate) {
    spark.setDelegateCatalog(delegate);
  }

  boolean holds(Identifier identifier) {
    return target(identifier).table().exists();
  }

  private boolean takes(Map<String, String> properties) {
    String provider = properties.getOrDefault(PROP_PROVIDER, "iceberg").toLowerCase(Locale.ROOT);
    return provider.equals("iceberg")
        || provider.equals(FrazilProvider.NAME)
        || (takesParquet && provider.equals("parquet"));
  }

  @Override
  public Identifier[] listTables(String[] namespace) throws NoSuchNamespaceException {
    Identifier[] others = spark.listTables(namespace);
    try {
      return Stream.of(others, super.listTables(namespace))
          .flatMap(Stream::of)
          .distinct()
          .toArray(Identifier[]::new);
    } catch (NoSuchNamespaceException e) {
      return others;
    }
  }

  @Override
  public Table loadTable(Identifier identifier) throws NoSuchTableException {
    try {
      return super.loadTable(identifier);
    } catch (NoSuchTableException e) {
      return spark.loadTable(identifier);
    }
  }

  @Override
  public Table loadTable(Identifier identifier, String version) throws NoSuchTableException {
    return holds(identifier)
        ? super.loadTable(identifier, version)
        : spark.loadTable(identifier, version);
  }

  @Override
  public Table loadTable(Identifier identifier, long micros) throws NoSuchTableException {
    return holds(identifier)
        ? super.loadTable(identifier, micros)
        : spark.loadTable(identifier, micros);
  }

  @Override
  public boolean tableExists(Identifier identifier) {
    return holds(identifier)
        || (identifier.namespace().length == 1 && spark.tableExists(Labels.detach(identifier)));
  }

  @Override
  public void invalidateTable(Identifier identifier) {
    super.invalidateTable(identifier);
    spark.invalidateTable(identifier);
  }

  @Override
  @SuppressWarnings("deprecation")
  public Table createTable(
      Identifier identifier,
      StructType schema,
      Transform[] partitions,
      Map<String, String> properties)
      throws TableAlreadyExistsException, NoSuchNamespaceException {
    return takes(properties)
        ? super.createTable(identifier, schema, partitions, properties)
        : spark.createTable(identifier, schema, partitions, properties);
  }

  /** Spark makes tables of its own formats without coming here. */
  @Override
  StagedTable stage(
      Identifier identifier,
      StructType schema,
      Transform[] partitions,
      Map<String, String> properties,
      Staging may)
      throws NoSuchNamespaceException {
    if (!takes(properties)
        || (!holds(identifier) && spark.tableExists(Labels.detach(identifier)))) {
      throw new FrazilException.Unsupported(
          "Only an Iceberg table can be replaced, or made from a query, in one step. Drop "
              + identifier
              + " if it exists, create it, and insert");
    }
    return super.stage(identifier, schema, partitions, properties, may);
  }

  @Override
  public Table alterTable(Identifier identifier, TableChange... changes)
      throws NoSuchTableException {
    return holds(identifier)
        ? super.alterTable(identifier, changes)
        : spark.alterTable(identifier, changes);
  }

  @Override
  public boolean dropTable(Identifier identifier) {
    return holds(identifier) ? super.dropTable(identifier) : spark.dropTable(identifier);
  }

  @Override
  public boolean purgeTable(Identifier identifier) {
    return holds(identifier) ? super.purgeTable(identifier) : spark.purgeTable(identifier);
  }

  @Override
  public void renameTable(Identifier from, Identifier to)
      throws NoSuchTableException, TableAlreadyExistsException {
    if (holds(from)) {
      super.renameTable(from, to);
    } else {
      spark.renameTable(from, to);
    }
  }

  @Override
  public String[][] listNamespaces() throws NoSuchNamespaceException {
    return spark.listNamespaces();
  }

  @Override
  public String[][] listNamespaces(String[] parent) throws NoSuchNamespaceException {
    return spark.listNamespaces(parent);
  }

  @Override
  public boolean namespaceExists(String[] namespace) {
    return spark.namespaceExists(namespace);
  }

  @Override
  public Map<String, String> loadNamespaceMetadata(String[] namespace)
      throws NoSuchNamespaceException {
    return spark.loadNamespaceMetadata(namespace);
  }

  @Override
  public void createNamespace(String[] namespace, Map<String, String> metadata)
      throws NamespaceAlreadyExistsException {
    spark.createNamespace(namespace, metadata);
  }

  @Override
  public void alterNamespace(String[] namespace, NamespaceChange... changes)
      throws NoSuchNamespaceException {
    spark.alterNamespace(namespace, changes);
  }

  @Override
  public boolean dropNamespace(String[] namespace, boolean cascade)
      throws NonEmptyNamespaceException, NoSuchNamespaceException {
    return spark.dropNamespace(namespace, cascade);
  }

  @Override
  public Identifier[] listFunctions(String[] namespace) throws NoSuchNamespaceException {
    return SparkProcedure.isSystem(namespace)
        ? super.listFunctions(namespace)
        : spark.listFunctions(namespace);
  }

  @Override
  public UnboundFunction loadFunction(Identifier identifier) throws NoSuchFunctionException {
    try {
      return super.loadFunction(identifier);
    } catch (NoSuchFunctionException e) {
      return spark.loadFunction(identifier);
    }
  }
}
