package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.TableHandle.Staging;
import dev.frazil.spark.row.SparkTypes;
import dev.frazil.spark.write.KeyFunction;
import dev.frazil.spark.write.PartitionFunction;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.sql.catalyst.analysis.NoSuchFunctionException;
import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException;
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.catalyst.analysis.TableAlreadyExistsException;
import org.apache.spark.sql.connector.catalog.FunctionCatalog;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.StagedTable;
import org.apache.spark.sql.connector.catalog.StagingTableCatalog;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCatalogCapability;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.connector.catalog.TableWritePrivilege;
import org.apache.spark.sql.connector.catalog.functions.UnboundFunction;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * Internal: the catalog of tables that are named by their path, or in an official catalog. Spark
 * needs one to cluster by hidden partitions, and {@link FrazilProvider} registers it.
 */
public class PathTables implements StagingTableCatalog, FunctionCatalog {
  static final String NAME = "default_frazil";

  private String name;
  private TableCache cache = new TableCache(CaseInsensitiveStringMap.empty());

  /** For Spark. */
  public PathTables() {}

  /** A metadata table or the like may follow a {@code #}. */
  static Target at(String path) {
    int mark = path.lastIndexOf('#');
    Function<String, Target> table =
        location -> new Target(NAME, TableHandle.atPath(location, HadoopSettings.ofSession()));
    return mark < 0
        ? table.apply(path)
        : table
            .apply(path.substring(0, mark))
            .part(path.substring(mark + 1))
            .orElseGet(() -> table.apply(path));
  }

  /** The identifier is a path, or has an official catalog as its first level. */
  Target find(Identifier identifier) {
    if (MessageTable.isNamedBy(identifier)) {
      throw new FrazilException.InvalidArgument(
          "`message.format` is for a write in the mode append");
    }
    String[] levels = identifier.namespace();
    if (levels.length == 0) {
      return at(identifier.name());
    }
    return FrazilProvider.likeOfficial(levels[0])
        .find(Identifier.of(Arrays.copyOfRange(levels, 1, levels.length), identifier.name()))
        .servedBy(NAME);
  }

  Target target(Identifier identifier) {
    return find(Labels.detach(identifier)).labelled(Labels.of(identifier));
  }

  @Override
  public void initialize(String catalogName, CaseInsensitiveStringMap options) {
    name = catalogName;
    cache = new TableCache(options);
  }

  @Override
  public Set<TableCatalogCapability> capabilities() {
    return Set.of(TableCatalogCapability.SUPPORT_COLUMN_DEFAULT_VALUE);
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public Identifier[] listTables(String[] namespace) throws NoSuchNamespaceException {
    return new Identifier[0];
  }

  /** Spark asks only before it creates a table, which a write of messages refuses. */
  @Override
  public boolean tableExists(Identifier identifier) {
    return !MessageTable.isNamedBy(identifier) && StagingTableCatalog.super.tableExists(identifier);
  }

  @Override
  public Table loadTable(Identifier identifier) throws NoSuchTableException {
    if (MessageTable.isNamedBy(identifier)) {
      return new MessageTable(identifier.name());
    }
    Target target = target(identifier);
    if (!cache.isEnabled() || !target.isWhole() || target.rows() != Target.Rows.FITTED) {
      return load(identifier, target);
    }
    try {
      return FrazilTable.cached(target, cache.load(target.table()));
    } catch (FrazilException.NoSuchTable e) {
      throw new NoSuchTableException(Labels.detach(identifier));
    }
  }

  @Override
  public Table loadTable(Identifier identifier, Set<TableWritePrivilege> privileges)
      throws NoSuchTableException {
    Table table = loadTable(identifier);
    if (table instanceof FrazilTable ours) {
      ours.markAsWritten();
    }
    return table;
  }

  @Override
  public Table loadTable(Identifier identifier, String version) throws NoSuchTableException {
    return load(identifier, target(identifier).with(Target.VERSION_AS_OF, version));
  }

  @Override
  public Table loadTable(Identifier identifier, long micros) throws NoSuchTableException {
    String millis = Long.toString(Math.floorDiv(micros, 1000));
    return load(identifier, target(identifier).with(Target.TIMESTAMP_AS_OF, millis));
  }

  @Override
  public void invalidateTable(Identifier identifier) {
    Caches.refresh(() -> target(identifier).table());
  }

  private static Table load(Identifier identifier, Target target) throws NoSuchTableException {
    try {
      return new FrazilTable(target, true);
    } catch (FrazilException.NoSuchTable e) {
      throw new NoSuchTableException(Labels.detach(identifier));
    }
  }

  /** Every supported Spark comes here from its newer signatures, as with those that stage. */
  @Override
  @SuppressWarnings("deprecation")
  public Table createTable(
      Identifier identifier,
      StructType schema,
      Transform[] partitions,
      Map<String, String> properties)
      throws TableAlreadyExistsException, NoSuchNamespaceException {
    Target target = whole(identifier);
    try {
      target
          .table()
          .create(Defaults.addTo(definition(target, schema, partitions, properties), schema));
    } catch (FrazilException.AlreadyExists e) {
      throw new TableAlreadyExistsException(identifier);
    } catch (FrazilException.NoSuchNamespace e) {
      throw new NoSuchNamespaceException(identifier.namespace());
    }
    return new FrazilTable(target, true);
  }

  @Override
  @SuppressWarnings("deprecation")
  public StagedTable stageCreate(
      Identifier identifier,
      StructType schema,
      Transform[] partitions,
      Map<String, String> properties)
      throws TableAlreadyExistsException, NoSuchNamespaceException {
    try {
      return stage(identifier, schema, partitions, properties, Staging.CREATE);
    } catch (FrazilException.AlreadyExists e) {
      throw new TableAlreadyExistsException(identifier);
    }
  }

  @Override
  @SuppressWarnings("deprecation")
  public StagedTable stageReplace(
      Identifier identifier,
      StructType schema,
      Transform[] partitions,
      Map<String, String> properties)
      throws NoSuchTableException, NoSuchNamespaceException {
    try {
      return stage(identifier, schema, partitions, properties, Staging.REPLACE);
    } catch (FrazilException.NoSuchTable e) {
      throw new NoSuchTableException(identifier);
    }
  }

  @Override
  @SuppressWarnings("deprecation")
  public StagedTable stageCreateOrReplace(
      Identifier identifier,
      StructType schema,
      Transform[] partitions,
      Map<String, String> properties)
      throws NoSuchNamespaceException {
    return stage(identifier, schema, partitions, properties, Staging.CREATE_OR_REPLACE);
  }

  StagedTable stage(
      Identifier identifier,
      StructType schema,
      Transform[] partitions,
      Map<String, String> properties,
      Staging may)
      throws NoSuchNamespaceException {
    Target target = whole(identifier);
    try {
      return new PendingTable(
          target, target.table().stage(definition(target, schema, partitions, properties), may));
    } catch (FrazilException.NoSuchNamespace e) {
      throw new NoSuchNamespaceException(identifier.namespace());
    }
  }

  private Target whole(Identifier identifier) {
    Target target = target(identifier);
    boolean optsForMain = "main".equals(Labels.of(identifier).get("branch")) && target.isHead();
    if (!target.isWhole() && !optsForMain) {
      throw new FrazilException.InvalidArgument(
          "`" + identifier.name() + "` is a part of the table " + target + ", and not a table");
    }
    return target;
  }

  static TableDefinition definition(
      Target target, StructType schema, Transform[] partitions, Map<String, String> given) {
    Map<String, String> properties = new HashMap<>(given);
    String provider = properties.remove(PROP_PROVIDER);
    if (provider != null
        && !provider.equalsIgnoreCase(FrazilProvider.NAME)
        && !provider.equalsIgnoreCase("iceberg")
        && !provider.equalsIgnoreCase("parquet")) {
      throw new FrazilException.Unsupported(
          "A Frazil catalog cannot hold a table USING " + provider);
    }
    if ("parquet".equalsIgnoreCase(provider)) {
      properties.put("write.format.default", "parquet");
    }
    // Spark repeats a table's options under this prefix.
    properties.keySet().removeIf(key -> key.startsWith(OPTION_PREFIX));
    properties.keySet().removeAll(Line.TABLE_PROPERTIES.keySet());
    String location = properties.remove(PROP_LOCATION);
    SparkTypes.refuseCollations(schema, "");
    return new TableDefinition(
        SparkTypes.fields(schema),
        List.of(),
        Arrays.stream(partitions).map(Partitions::toIceberg).toList(),
        properties,
        target.catalog().equals(NAME) ? null : location);
  }

  @Override
  public boolean dropTable(Identifier identifier) {
    return drop(identifier, TableHandle::drop);
  }

  @Override
  public boolean purgeTable(Identifier identifier) {
    return drop(identifier, TableHandle::purge);
  }

  private boolean drop(Identifier identifier, Consumer<TableHandle> how) {
    try {
      how.accept(whole(identifier).table());
      TableCache.invalidateAll();
      return true;
    } catch (FrazilException.NoSuchTable e) {
      return false;
    }
  }

  @Override
  public Table alterTable(Identifier identifier, TableChange... changes)
      throws NoSuchTableException {
    Target target = whole(identifier);
    try {
      target
          .table()
          .alter(
              Arrays.stream(changes)
                  .flatMap(change -> Changes.of(change, target.table()))
                  .toList());
    } catch (FrazilException.NoSuchTable e) {
      throw new NoSuchTableException(identifier);
    }
    Caches.refresh(target::table);
    return load(identifier, target);
  }

  @Override
  public void renameTable(Identifier from, Identifier to)
      throws NoSuchTableException, TableAlreadyExistsException {
    // Spark leaves the catalog in the new name.
    List<String> levels = List.of(to.namespace());
    int start = levels.size() > 1 && levels.get(0).equals(name) ? 1 : 0;
    try {
      whole(from)
          .table()
          .rename(
              levels.isEmpty() ? List.of(from.namespace()) : levels.subList(start, levels.size()),
              to.name());
      TableCache.invalidateAll();
    } catch (FrazilException.NoSuchTable e) {
      throw new NoSuchTableException(from);
    } catch (FrazilException.AlreadyExists e) {
      throw new TableAlreadyExistsException(to);
    }
  }

  @Override
  public Identifier[] listFunctions(String[] namespace) throws NoSuchNamespaceException {
    return TransformFunction.NAMES.stream()
        .filter(function -> TransformFunction.liesIn(namespace))
        .map(function -> Identifier.of(namespace, function))
        .toArray(Identifier[]::new);
  }

  @Override
  public UnboundFunction loadFunction(Identifier identifier) throws NoSuchFunctionException {
    return PartitionFunction.named(identifier.name())
        .or(() -> KeyFunction.named(identifier.name()))
        .or(() -> TransformFunction.named(identifier))
        .orElseThrow(() -> new NoSuchFunctionException(identifier));
  }
}
