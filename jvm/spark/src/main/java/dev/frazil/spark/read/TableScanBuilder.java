package dev.frazil.spark.read;

import dev.frazil.bridge.Reading;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.row.SparkTypes;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.sql.connector.expressions.aggregate.Aggregation;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.SupportsPushDownAggregates;
import org.apache.spark.sql.connector.read.SupportsPushDownLimit;
import org.apache.spark.sql.connector.read.SupportsPushDownRequiredColumns;
import org.apache.spark.sql.connector.read.SupportsPushDownV2Filters;
import org.apache.spark.sql.types.StructType;

/**
 * Collects what Spark pushes down. Spark applies the limit itself too, and every filter that whole
 * partitions do not decide.
 */
public final class TableScanBuilder
    implements SupportsPushDownRequiredColumns,
        SupportsPushDownV2Filters,
        SupportsPushDownLimit,
        SupportsPushDownAggregates {
  private final TableHandle table;
  private final Map<String, String> options;
  private final Reading reading;
  private final Maker maker;
  private StructType schema;
  private Predicate[] predicates = new Predicate[0];
  private Long snapshot;
  private long limit = -1;
  private boolean isPartitioned;
  private Scan aggregated;

  /** Makes the scan, once all has been pushed down. */
  public interface Maker {
    Scan make(ScanPlan plan, StructType schema, String filters);
  }

  public TableScanBuilder(
      TableHandle table,
      StructType schema,
      Map<String, String> options,
      Reading reading,
      Maker maker) {
    this.reading = reading;
    this.maker = maker;
    this.table = table;
    this.schema = schema;
    this.options = options;
  }

  /** Reads this snapshot under the current columns, or with null what the options choose. */
  public TableScanBuilder at(Long snapshotId) {
    snapshot = snapshotId;
    return this;
  }

  /** Says whether the table has partitions, without which no filter can be decided by them. */
  public TableScanBuilder partitioned(boolean hasPartitions) {
    isPartitioned = hasPartitions;
    return this;
  }

  @Override
  public void pruneColumns(StructType required) {
    schema = required;
  }

  @Override
  public Predicate[] pushPredicates(Predicate[] pushed) {
    predicates = pushed;
    if (!isPartitioned || pushed.length == 0 || !reading.equals(Reading.ROWS)) {
      return pushed;
    }
    ScanPlan.PlanInfo info = plan().planInfo();
    if (!info.decided().contains(true)) {
      return pushed;
    }
    // A later snapshot could have files in a new partition spec, which decides less.
    snapshot = info.snapshotId();
    return IntStream.range(0, pushed.length)
        .filter(at -> !info.decided().get(at))
        .mapToObj(at -> pushed[at])
        .toArray(Predicate[]::new);
  }

  @Override
  public Predicate[] pushedPredicates() {
    return predicates;
  }

  @Override
  public boolean pushLimit(int rows) {
    limit = rows;
    return true;
  }

  @Override
  public boolean pushAggregation(Aggregation aggregation) {
    if (reading.equals(Reading.ROWS)) {
      aggregated = AggregateScan.of(aggregation, schema, this::plan).orElse(null);
    }
    return aggregated != null;
  }

  private ScanPlan plan() {
    ScanPlan.Request request =
        new ScanPlan.Request(
            WritePlan.Engine.SPARK,
            options,
            SparkTypes.fields(schema),
            Predicates.all(predicates),
            List.of(),
            limit,
            reading);
    return snapshot == null ? Pins.plan(table, request) : new ScanPlan(table, request, snapshot);
  }

  @Override
  public Scan build() {
    return aggregated != null
        ? aggregated
        : maker.make(plan(), schema, Arrays.toString(predicates));
  }
}
