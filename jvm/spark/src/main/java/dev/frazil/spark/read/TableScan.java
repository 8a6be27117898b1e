package dev.frazil.spark.read;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.spark.Partitions;
import dev.frazil.spark.Throttle;
import dev.frazil.spark.row.SparkTypes;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.UUID;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.expressions.Expressions;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.metric.CustomMetric;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;
import org.apache.spark.sql.connector.read.Batch;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.Statistics;
import org.apache.spark.sql.connector.read.SupportsReportPartitioning;
import org.apache.spark.sql.connector.read.SupportsReportStatistics;
import org.apache.spark.sql.connector.read.SupportsRuntimeV2Filtering;
import org.apache.spark.sql.connector.read.colstats.ColumnStatistics;
import org.apache.spark.sql.connector.read.partitioning.KeyGroupedPartitioning;
import org.apache.spark.sql.connector.read.partitioning.Partitioning;
import org.apache.spark.sql.connector.read.partitioning.UnknownPartitioning;
import org.apache.spark.sql.connector.read.streaming.MicroBatchStream;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** One read of a table. A batch is planned when Spark first asks for its size or its splits. */
public class TableScan
    implements Batch,
        SupportsReportStatistics,
        SupportsReportPartitioning,
        SupportsRuntimeV2Filtering {
  private final ScanPlan plan;
  private final StructType schema;
  private final String filters;
  private final String clock = UUID.randomUUID().toString();
  private Filter runtimeFilter = Filter.UNKNOWN;
  private ScanPlan.Planned planned;
  private volatile boolean streaming;
  private volatile boolean mayMixFiles;

  public TableScan(ScanPlan plan, StructType schema, String filters) {
    this.plan = plan;
    this.schema = schema;
    this.filters = filters;
  }

  static int parallelism() {
    return SparkSession.active().sparkContext().defaultParallelism();
  }

  public ScanPlan plan() {
    return plan;
  }

  /** Whether its query is known not to ask for a row's file, so that batches may be merged. */
  public boolean mayMixFiles() {
    return mayMixFiles;
  }

  void allowMixingFiles() {
    mayMixFiles = true;
  }

  public synchronized ScanPlan.Planned planned() {
    if (planned == null) {
      planned = plan.batch(runtimeFilter, parallelism());
    }
    return planned;
  }

  @Override
  public StructType readSchema() {
    return schema;
  }

  @Override
  public ColumnarSupportMode columnarSupportMode() {
    return ColumnarSupportMode.SUPPORTED;
  }

  @Override
  public Batch toBatch() {
    return this;
  }

  @Override
  public MicroBatchStream toMicroBatchStream(String checkpointLocation) {
    streaming = true;
    return new TableStream(plan, createReaderFactory(), checkpointLocation);
  }

  @Override
  public InputPartition[] planInputPartitions() {
    return SplitReader.Partition.of(
        planned(), planned().grouping().stream().map(this::keyType).toList());
  }

  /** The result of any other transform is an int or a date, and Spark holds both alike. */
  private DataType keyType(PartitionField field) {
    return switch (field.transform()) {
      case IDENTITY, TRUNCATE -> schema.apply(field.source().get(0)).dataType();
      default -> DataTypes.IntegerType;
    };
  }

  @Override
  public Partitioning outputPartitioning() {
    if (streaming
        || !plan.flag("preserve-data-grouping", false)
        || planned().grouping().isEmpty()) {
      return new UnknownPartitioning(0);
    }
    return new KeyGroupedPartitioning(
        Partitions.toSpark(planned().grouping()), planned().splits().size());
  }

  @Override
  public PartitionReaderFactory createReaderFactory() {
    return new SplitReader.Factory(plan, schema, Throttle.job(plan.planInfo().rateLimit(), clock));
  }

  private record Size(
      OptionalLong sizeInBytes,
      OptionalLong numRows,
      Map<NamedReference, ColumnStatistics> columnStats)
      implements Statistics {}

  private record Distinct(OptionalLong distinctCount) implements ColumnStatistics {}

  private Map<NamedReference, ColumnStatistics> columnStatistics() {
    Map<NamedReference, ColumnStatistics> columns = new HashMap<>();
    if (SparkSession.active().sessionState().conf().cboEnabled()
        && plan.flag("report-column-stats", true)) {
      plan.planInfo()
          .distinctCounts()
          .forEach(
              (name, count) ->
                  columns.put(
                      Expressions.column(SparkTypes.quote(List.of(name))),
                      new Distinct(OptionalLong.of(count))));
    }
    return columns;
  }

  /** The size in memory, which is what Spark weighs against its broadcast threshold. */
  @Override
  public Statistics estimateStatistics() {
    // A changelog's row count leaves out deleted rows, so it could be far too low.
    if (streaming || plan.planInfo().changelog()) {
      return new Size(OptionalLong.empty(), OptionalLong.empty(), Map.of());
    }
    long rows = planned().rows();
    return new Size(
        OptionalLong.of(rows * Math.max(1, schema.defaultSize())),
        OptionalLong.of(rows),
        columnStatistics());
  }

  @Override
  public NamedReference[] filterAttributes() {
    return plan.planInfo().partitionColumns().stream()
        .filter(List.of(schema.fieldNames())::contains)
        .map(name -> Expressions.column(SparkTypes.quote(List.of(name))))
        .toArray(NamedReference[]::new);
  }

  @Override
  public synchronized void filter(Predicate[] predicates) {
    runtimeFilter = Predicates.all(predicates);
    planned = null;
  }

  @Override
  public CustomMetric[] supportedCustomMetrics() {
    return Metrics.all();
  }

  @Override
  public synchronized CustomTaskMetric[] reportDriverMetrics() {
    return new CustomTaskMetric[] {
      new Metrics.DataFiles().of(planned == null ? 0 : planned.files())
    };
  }

  @Override
  public String description() {
    return "Frazil " + plan.table() + " filters=" + filters;
  }

  /** Lets Spark reuse the result of an equal scan. */
  @Override
  public final boolean equals(Object other) {
    return other instanceof TableScan scan && plan.bytes().equals(scan.plan.bytes());
  }

  @Override
  public final int hashCode() {
    return plan.bytes().hashCode();
  }
}
