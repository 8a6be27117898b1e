package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableRef;
import dev.frazil.spark.row.SparkTypes;
import dev.frazil.spark.write.TableWrite;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.catalog.SupportsWrite;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.apache.spark.sql.types.StructType;

/** An Iceberg table as Spark sees it. */
final class FrazilTable implements SupportsWrite {
  private final Target target;
  private final TableRef table;
  private final TableDefinition definition;
  private final boolean inCatalog;

  /** Loads the table. {@code inCatalog} says whether Spark got it from a catalog of ours. */
  FrazilTable(Target target, boolean inCatalog) {
    this.target = target;
    this.table = target.table();
    this.definition = table.load();
    this.inCatalog = inCatalog;
  }

  @Override
  public String name() {
    return target.fullName();
  }

  /** Spark derives {@code columns()} from this, evaluating the defaults. */
  @Override
  @SuppressWarnings("deprecation")
  public StructType schema() {
    return SparkTypes.struct(definition.columns());
  }

  @Override
  public Transform[] partitioning() {
    return Partitions.toSpark(definition.partitioning());
  }

  @Override
  public Map<String, String> properties() {
    Map<String, String> properties = new HashMap<>(definition.properties());
    properties.put(TableCatalog.PROP_PROVIDER, FrazilProvider.NAME);
    properties.put(TableCatalog.PROP_LOCATION, definition.location());
    return properties;
  }

  @Override
  public Set<TableCapability> capabilities() {
    Set<TableCapability> capabilities =
        EnumSet.of(TableCapability.BATCH_WRITE, TableCapability.STREAMING_WRITE);
    if (target.hasExtraColumns()) {
      capabilities.add(TableCapability.ACCEPT_ANY_SCHEMA);
    }
    return capabilities;
  }

  @Override
  public WriteBuilder newWriteBuilder(LogicalWriteInfo info) {
    if (Boolean.parseBoolean(definition.properties().get("write.wap.enabled"))) {
      for (String key : List.of("spark.wap.id", "spark.wap.branch")) {
        if (SparkSession.active().conf().getOption(key).isDefined()) {
          throw new FrazilException.Unsupported(
              "`" + key + "` is not supported; write to a branch with the option `branch`");
        }
      }
    }
    return TableWrite.builder(table, info, inCatalog);
  }

  @Override
  public String toString() {
    return name();
  }
}
