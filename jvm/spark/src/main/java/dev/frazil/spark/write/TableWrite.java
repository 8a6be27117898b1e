package dev.frazil.spark.write;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.Throttle;
import dev.frazil.spark.row.SparkTypes;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.connector.distributions.Distribution;
import org.apache.spark.sql.connector.distributions.Distributions;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.Expressions;
import org.apache.spark.sql.connector.expressions.NullOrdering;
import org.apache.spark.sql.connector.expressions.SortDirection;
import org.apache.spark.sql.connector.expressions.SortOrder;
import org.apache.spark.sql.connector.metric.CustomMetric;
import org.apache.spark.sql.connector.write.DeltaBatchWrite;
import org.apache.spark.sql.connector.write.DeltaWrite;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.RequiresDistributionAndOrdering;
import org.apache.spark.sql.connector.write.streaming.StreamingWrite;
import org.apache.spark.sql.types.StructType;

/** A write, and the shuffle and sort that it needs from Spark. */
public final class TableWrite implements DeltaWrite, RequiresDistributionAndOrdering {
  /** Three times the file size aimed at, since a shuffle's rows are larger than Parquet's. */
  private static final long ADVISORY_BYTES = 3 * (128L << 20);

  private final WritePlan plan;
  private final LogicalWriteInfo info;
  private final Destination destination;
  private final JobCommit.Removal removal;
  private final StructType lineage;
  private final Keys keys;

  /**
   * In index mode the number of tasks is fixed, so that a key stays with its task's index. Else 0.
   */
  private final int tasks;

  /** {@code lineage} is as in {@link TaskWriter.Factory}. */
  TableWrite(
      Destination destination,
      WritePlan plan,
      LogicalWriteInfo info,
      JobCommit.Removal removal,
      StructType lineage) {
    this.plan = plan;
    this.info = info;
    this.destination = destination;
    this.removal = removal;
    this.lineage = lineage;
    this.keys = new Keys(plan.keys(), info.schema(), destination);
    this.tasks =
        plan.indexed()
            ? SparkSession.active().sessionState().conf().defaultNumShufflePartitions()
            : 0;
  }

  public WritePlan plan() {
    return plan;
  }

  /** Whether nothing needs to see its rows one by one: no key, dirty policy or rate limit. */
  public boolean takesBatches() {
    return plan.keys().isEmpty() && !plan.setsAside() && !plan.rateLimit().isSet();
  }

  /** A delete that only marks rows has no columns to go by. */
  private WritePlan.Distribution routing() {
    return info.schema().isEmpty() ? WritePlan.Distribution.NONE : plan.distribution();
  }

  @Override
  public Distribution requiredDistribution() {
    return switch (routing()) {
      case NONE -> Distributions.unspecified();
      case KEYS ->
          clustered(
              bySlot()
                  ? plan.slots().stream().map(TableWrite::value)
                  : keys.expressions().stream());
      case PARTITION -> clustered(plan.partitioning().stream().map(TableWrite::value));
      case RANGE -> Distributions.ordered(order());
    };
  }

  private static Distribution clustered(Stream<Expression> values) {
    return Distributions.clustered(values.toArray(Expression[]::new));
  }

  private boolean bySlot() {
    return destination.hasFunctions() && !plan.slots().isEmpty();
  }

  @Override
  public int requiredNumPartitions() {
    return tasks;
  }

  private static Expression value(PartitionField field) {
    return field.transform() == PartitionField.Transform.IDENTITY
        ? column(field.source())
        : Expressions.apply(PartitionFunction.of(field).name(), column(field.source()));
  }

  private SortOrder[] order() {
    return plan.order().stream()
        .map(
            term ->
                Expressions.sort(
                    value(term.field()),
                    term.descending() ? SortDirection.DESCENDING : SortDirection.ASCENDING,
                    term.nullsFirst() ? NullOrdering.NULLS_FIRST : NullOrdering.NULLS_LAST))
        .toArray(SortOrder[]::new);
  }

  @Override
  public CustomMetric[] supportedCustomMetrics() {
    return WriteMetrics.all(plan);
  }

  private static Expression column(List<String> path) {
    return Expressions.column(SparkTypes.quote(path));
  }

  /** Spark may split a large partition among tasks, but never a key. */
  @Override
  public boolean distributionStrictlyRequired() {
    return plan.distribution() == WritePlan.Distribution.KEYS;
  }

  @Override
  public long advisoryPartitionSizeInBytes() {
    String size = destination.options().get("advisory-partition-size");
    boolean isRebalanced =
        routing() != WritePlan.Distribution.NONE && !distributionStrictlyRequired();
    return !isRebalanced ? 0 : size == null ? ADVISORY_BYTES : JavaUtils.byteStringAsBytes(size);
  }

  @Override
  public SortOrder[] requiredOrdering() {
    if (plan.sorted() && !info.schema().isEmpty()) {
      return order();
    }
    return Stream.concat(
            keys.expressions().stream(), plan.orderBy().stream().map(TableWrite::column))
        .map(value -> Expressions.sort(value, SortDirection.ASCENDING))
        .toArray(SortOrder[]::new);
  }

  @Override
  public DeltaBatchWrite toBatch() {
    return commit();
  }

  @Override
  public StreamingWrite toStreaming() {
    if (!removal.equals(JobCommit.Removal.NONE)
        && "dynamic".equalsIgnoreCase(destination.options().get("overwrite-mode"))) {
      throw new FrazilException.InvalidArgument(
          "The output mode `complete` replaces all rows, so `overwrite-mode` and `partitionOverwriteMode` cannot be dynamic");
    }
    return commit();
  }

  private JobCommit commit() {
    Throttle.Job rate = Throttle.job(plan.rateLimit(), info.queryId());
    var writers =
        new TaskWriter.Factory(
            plan, info.schema(), tasks, bySlot(), rate, lineage, keys.comparedAsText());
    return new JobCommit(plan, writers, info.queryId(), removal, destination.listener());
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
