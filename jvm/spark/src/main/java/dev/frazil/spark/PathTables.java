package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableRef;
import dev.frazil.spark.row.SparkTypes;
import dev.frazil.spark.write.PartitionFunction;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.spark.sql.catalyst.analysis.NoSuchFunctionException;
import org.apache.spark.sql.catalyst.analysis.NoSuchNamespaceException;
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.catalyst.analysis.TableAlreadyExistsException;
import org.apache.spark.sql.connector.catalog.FunctionCatalog;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.connector.catalog.TableInfo;
import org.apache.spark.sql.connector.catalog.functions.UnboundFunction;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/**
 * Internal: the catalog of tables that are named by their path, or in an official catalog. Spark
 * needs one to cluster by hidden partitions, and {@link FrazilProvider} registers it.
 */
public class PathTables implements TableCatalog, FunctionCatalog {
  static final String NAME = "default_frazil";

  private String name;

  /** For Spark. */
  public PathTables() {}

  static Target at(String path) {
    TableRef table = TableRef.atPath(path, HadoopSettings.ofSession());
    return new Target(NAME, List.of(), path, table, Target.Rows.FITTED, Map.of());
  }

  Target find(Identifier identifier) {
    return at(identifier.name());
  }

  private Target target(Identifier identifier) {
    return identifier instanceof Target target ? target : find(identifier);
  }

  @Override
  public void initialize(String catalogName, CaseInsensitiveStringMap options) {
    name = catalogName;
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public Identifier[] listTables(String[] namespace) throws NoSuchNamespaceException {
    return new Identifier[0];
  }

  @Override
  public Table loadTable(Identifier identifier) throws NoSuchTableException {
    return load(target(identifier));
  }

  @Override
  public Table loadTable(Identifier identifier, String version) throws NoSuchTableException {
    return load(target(identifier).with("versionAsOf", version));
  }

  @Override
  public Table loadTable(Identifier identifier, long micros) throws NoSuchTableException {
    String millis = Long.toString(Math.floorDiv(micros, 1000));
    return load(target(identifier).with("as-of-timestamp", millis));
  }

  private static Table load(Target target) throws NoSuchTableException {
    try {
      return new FrazilTable(target, true);
    } catch (FrazilException.NoSuchTable e) {
      throw new NoSuchTableException(target);
    }
  }

  @Override
  public Table createTable(Identifier identifier, TableInfo info)
      throws TableAlreadyExistsException, NoSuchNamespaceException {
    Map<String, String> properties = new HashMap<>(info.properties());
    String provider = properties.remove(PROP_PROVIDER);
    if (provider != null
        && !provider.equalsIgnoreCase(FrazilProvider.NAME)
        && !provider.equalsIgnoreCase("iceberg")
        && !provider.equalsIgnoreCase("parquet")) {
      throw new FrazilException.Unsupported(
          "A Frazil catalog cannot hold a table USING " + provider);
    }
    // Spark repeats a table's options under this prefix.
    properties.keySet().removeIf(key -> key.startsWith(OPTION_PREFIX));
    String location = properties.remove(PROP_LOCATION);
    Target target = target(identifier);
    try {
      target
          .table()
          .create(
              new TableDefinition(
                  SparkTypes.fields(info.schema()),
                  List.of(),
                  Arrays.stream(info.partitions()).map(Partitions::toIceberg).toList(),
                  properties,
                  target.catalog().equals(NAME) ? null : location));
    } catch (FrazilException.AlreadyExists e) {
      throw new TableAlreadyExistsException(identifier);
    } catch (FrazilException.NoSuchNamespace e) {
      throw new NoSuchNamespaceException(identifier.namespace());
    }
    return new FrazilTable(target, true);
  }

  @Override
  public boolean dropTable(Identifier identifier) {
    return drop(identifier, TableRef::drop);
  }

  @Override
  public boolean purgeTable(Identifier identifier) {
    return drop(identifier, TableRef::purge);
  }

  private boolean drop(Identifier identifier, Consumer<TableRef> how) {
    try {
      Target target = target(identifier);
      if (target.view().isEmpty()) {
        how.accept(target.table());
      }
      return target.view().isEmpty();
    } catch (FrazilException.NoSuchTable e) {
      return false;
    }
  }

  @Override
  public Table alterTable(Identifier identifier, TableChange... changes) {
    throw new UnsupportedOperationException("ALTER TABLE is not supported by a Frazil catalog");
  }

  @Override
  public void renameTable(Identifier from, Identifier to) {
    throw new UnsupportedOperationException("RENAME is not supported by a Frazil catalog");
  }

  @Override
  public Identifier[] listFunctions(String[] namespace) {
    return new Identifier[0];
  }

  @Override
  public UnboundFunction loadFunction(Identifier identifier) throws NoSuchFunctionException {
    return PartitionFunction.named(identifier.name())
        .orElseThrow(() -> new NoSuchFunctionException(identifier));
  }
}
