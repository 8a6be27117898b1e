package dev.frazil.spark;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableRef;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.read.TableScanBuilder;
import dev.frazil.spark.row.SparkTypes;
import dev.frazil.spark.write.TableWrite;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.catalog.MetadataColumn;
import org.apache.spark.sql.connector.catalog.SupportsMetadataColumns;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.SupportsWrite;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** An Iceberg table as Spark sees it. */
final class FrazilTable implements SupportsRead, SupportsWrite, SupportsMetadataColumns {
  /** The options that Spark itself reads, in lower case. */
  private static final Set<String> SPARK_OPTIONS = Set.of("path", "versionasof", "timestampasof");

  private final Target target;
  private final TableRef table;
  private final TableDefinition definition;
  private final boolean inCatalog;
  private ScanPlan.Facts facts;

  /** Loads the table. {@code inCatalog} says whether Spark got it from a catalog of ours. */
  FrazilTable(Target target, boolean inCatalog) {
    this.target = target;
    this.table = target.table();
    boolean isNew = target.rows() == Target.Rows.DEFINING && !table.exists();
    this.definition =
        isNew ? new TableDefinition(List.of(), List.of(), List.of(), Map.of(), "") : table.load();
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
    if (target.view().isEmpty()) {
      return SparkTypes.struct(definition.columns());
    }
    List<Field> columns = new ArrayList<>(facts().columns());
    if (facts().changelog()) {
      facts().metadataColumns().stream()
          .filter(f -> !f.name().equals("_row_kind"))
          .forEach(columns::add);
    }
    return SparkTypes.struct(columns);
  }

  /** A table property cannot make it a changelog, since that has more columns. */
  private Map<String, String> view() {
    Map<String, String> view = new HashMap<>(target.view());
    view.putIfAbsent("changelog", "false");
    return view;
  }

  private synchronized ScanPlan.Facts facts() {
    if (facts == null) {
      facts = new ScanPlan(table, new ScanPlan.Request(WritePlan.Engine.SPARK, view())).facts();
    }
    return facts;
  }

  private record Metadata(String name, DataType dataType, boolean isNullable)
      implements MetadataColumn {}

  @Override
  public MetadataColumn[] metadataColumns() {
    if (definition.columns().isEmpty()) {
      return new MetadataColumn[0];
    }
    return facts().metadataColumns().stream()
        .filter(f -> !facts().changelog())
        .map(f -> new Metadata(f.name(), SparkTypes.dataType(f.type()), f.nullable()))
        .toArray(MetadataColumn[]::new);
  }

  @Override
  public ScanBuilder newScanBuilder(CaseInsensitiveStringMap given) {
    if (given.getBoolean("changelog", false) && !facts().changelog()) {
      throw new FrazilException.InvalidArgument(
          "`changelog` adds columns, so it needs format(\"frazil\").load(...), or the table "
              + name()
              + ".changes");
    }
    Map<String, String> options = new HashMap<>(given.asCaseSensitiveMap());
    options.keySet().removeIf(key -> SPARK_OPTIONS.contains(key.toLowerCase(Locale.ROOT)));
    options.putAll(view());
    return new TableScanBuilder(table, schema(), options);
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
        EnumSet.of(TableCapability.BATCH_READ, TableCapability.MICRO_BATCH_READ);
    if (target.view().isEmpty()) {
      capabilities.addAll(Set.of(TableCapability.BATCH_WRITE, TableCapability.STREAMING_WRITE));
    }
    if (target.rows() != Target.Rows.FITTED
        || Boolean.parseBoolean(definition.properties().get("write.spark.accept-any-schema"))) {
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
