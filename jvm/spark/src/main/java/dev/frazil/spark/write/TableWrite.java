package dev.frazil.spark.write;

import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.TableRef;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.Throttle;
import dev.frazil.spark.row.SparkTypes;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.distributions.Distribution;
import org.apache.spark.sql.connector.distributions.Distributions;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.Expressions;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.SortDirection;
import org.apache.spark.sql.connector.expressions.SortOrder;
import org.apache.spark.sql.connector.metric.CustomMetric;
import org.apache.spark.sql.connector.write.BatchWrite;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.RequiresDistributionAndOrdering;
import org.apache.spark.sql.connector.write.Write;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.apache.spark.sql.connector.write.streaming.StreamingWrite;
import org.apache.spark.sql.internal.connector.SupportsStreamingUpdateAsAppend;

/** An append or an upsert, and the shuffle and sort that it needs from Spark. */
public final class TableWrite implements RequiresDistributionAndOrdering {
  /** The options that Spark itself reads, in lower case. */
  private static final Set<String> SPARK_OPTIONS =
      Set.of("path", "checkpointlocation", "queryname");

  /** Three times the file size aimed at, since a shuffle's rows are larger than Parquet's. */
  private static final long ADVISORY_BYTES = 3 * (128L << 20);

  private final WritePlan plan;
  private final LogicalWriteInfo info;
  private final boolean hasFunctions;

  /**
   * In index mode the number of tasks is fixed, so that a key stays with its task's index. Else 0.
   */
  private final int tasks;

  private TableWrite(WritePlan plan, LogicalWriteInfo info, boolean hasFunctions) {
    this.plan = plan;
    this.info = info;
    this.hasFunctions = hasFunctions;
    this.tasks =
        plan.indexed()
            ? SparkSession.active().sessionState().conf().defaultNumShufflePartitions()
            : 0;
  }

  /**
   * Checks a write against its table.
   *
   * @param hasFunctions whether Spark knows a catalog in which to find {@link PartitionFunction}s
   */
  public static WriteBuilder builder(TableRef table, LogicalWriteInfo info, boolean hasFunctions) {
    Map<String, String> options = new HashMap<>(info.options().asCaseSensitiveMap());
    options.keySet().removeIf(key -> SPARK_OPTIONS.contains(key.toLowerCase(Locale.ROOT)));
    WritePlan plan =
        WritePlan.create(
            table, WritePlan.Engine.SPARK, SparkTypes.fields(info.schema()), options, List.of());
    Write write = new TableWrite(plan, info, hasFunctions);
    return plan.upsert() ? new UpsertBuilder(write) : new AppendBuilder(write);
  }

  private record AppendBuilder(Write build) implements WriteBuilder {}

  /** Only an upsert can take the rows of the update output mode. */
  private record UpsertBuilder(Write build) implements SupportsStreamingUpdateAsAppend {}

  @Override
  public Distribution requiredDistribution() {
    List<? extends Expression> clustering =
        switch (plan.distribution()) {
          case NONE -> List.of();
          case KEYS ->
              bySlot()
                  ? plan.slots().stream().map(TableWrite::function).toList()
                  : plan.keys().stream().map(TableWrite::column).toList();
          case PARTITION -> partitionClustering();
        };
    return clustering.isEmpty()
        ? Distributions.unspecified()
        : Distributions.clustered(clustering.toArray(Expression[]::new));
  }

  private boolean bySlot() {
    return hasFunctions && !plan.slots().isEmpty();
  }

  @Override
  public int requiredNumPartitions() {
    return tasks;
  }

  private static Expression function(PartitionField field) {
    return Expressions.apply(PartitionFunction.of(field).name(), column(field.source()));
  }

  @Override
  public CustomMetric[] supportedCustomMetrics() {
    return WriteMetrics.all(plan);
  }

  /** Clustering by only some of the fields could put all rows into one task. */
  private List<Expression> partitionClustering() {
    boolean hidden = !plan.partitioning().stream().allMatch(TableWrite::isIdentity);
    if (hidden && !hasFunctions) {
      return List.of();
    }
    return plan.partitioning().stream()
        .map(field -> isIdentity(field) ? column(field.source()) : function(field))
        .toList();
  }

  private static boolean isIdentity(PartitionField field) {
    return field.transform() == PartitionField.Transform.IDENTITY;
  }

  private static NamedReference column(List<String> path) {
    return Expressions.column(SparkTypes.quote(path));
  }

  /** Spark may split a large partition among tasks, but never a key. */
  @Override
  public boolean distributionStrictlyRequired() {
    return plan.distribution() == WritePlan.Distribution.KEYS;
  }

  @Override
  public long advisoryPartitionSizeInBytes() {
    boolean rebalanced = !distributionStrictlyRequired() && !partitionClustering().isEmpty();
    return rebalanced && plan.distribution() == WritePlan.Distribution.PARTITION
        ? info.options().getLong("advisory-partition-size", ADVISORY_BYTES)
        : 0;
  }

  @Override
  public SortOrder[] requiredOrdering() {
    return Stream.concat(plan.keys().stream(), plan.orderBy().stream())
        .map(path -> Expressions.sort(column(path), SortDirection.ASCENDING))
        .toArray(SortOrder[]::new);
  }

  @Override
  public BatchWrite toBatch() {
    return commit();
  }

  @Override
  public StreamingWrite toStreaming() {
    return commit();
  }

  private JobCommit commit() {
    SparkContext spark = SparkSession.active().sparkContext();
    Map<String, String> summary =
        Map.of(
            "engine-name", "spark",
            "engine-version", spark.version(),
            "app-id", spark.applicationId(),
            "spark.app.id", spark.applicationId());
    return new JobCommit(
        new TaskWriter.Factory(
            plan, info.schema(), tasks, bySlot(), Throttle.job(plan.rateLimit(), info.queryId())),
        info.queryId(),
        summary);
  }

  @Override
  public String description() {
    return "Frazil " + plan.table();
  }

  @Override
  public String toString() {
    return description();
  }
}
