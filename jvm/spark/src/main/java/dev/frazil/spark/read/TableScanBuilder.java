package dev.frazil.spark.read;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.spark.row.SparkTypes;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.connector.expressions.aggregate.AggregateFunc;
import org.apache.spark.sql.connector.expressions.aggregate.Aggregation;
import org.apache.spark.sql.connector.expressions.aggregate.CountStar;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.connector.read.LocalScan;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.connector.read.SupportsPushDownAggregates;
import org.apache.spark.sql.connector.read.SupportsPushDownLimit;
import org.apache.spark.sql.connector.read.SupportsPushDownRequiredColumns;
import org.apache.spark.sql.connector.read.SupportsPushDownV2Filters;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** Collects what Spark pushes down. Spark applies every filter and limit itself too. */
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
  private Counts counts;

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

  @Override
  public void pruneColumns(StructType required) {
    schema = required;
  }

  @Override
  public Predicate[] pushPredicates(Predicate[] pushed) {
    predicates = pushed;
    return pushed;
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

  /** Takes {@code COUNT(*)} from the manifests, if no delete and no filter stands in the way. */
  @Override
  public boolean pushAggregation(Aggregation aggregation) {
    AggregateFunc[] functions = aggregation.aggregateExpressions();
    if (predicates.length > 0
        || !reading.equals(Reading.ROWS)
        || aggregation.groupByExpressions().length > 0
        || !Arrays.stream(functions).allMatch(CountStar.class::isInstance)) {
      return false;
    }
    ScanPlan plan = plan();
    if (plan.flag("aggregate-push-down-enabled", true) && !plan.planInfo().changelog()) {
      ScanPlan.Planned planned = plan.batch(Filter.UNKNOWN, 1);
      counts = planned.exact() ? new Counts(functions.length, planned.rows()) : null;
    }
    return counts != null;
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
    return counts != null ? counts : maker.make(plan(), schema, Arrays.toString(predicates));
  }

  private record Counts(int columns, long count) implements LocalScan {
    @Override
    public InternalRow[] rows() {
      return new InternalRow[] {
        new GenericInternalRow(Collections.nCopies(columns, count).toArray())
      };
    }

    @Override
    public StructType readSchema() {
      return DataTypes.createStructType(
          IntStream.range(0, columns)
              .mapToObj(at -> DataTypes.createStructField("count_" + at, DataTypes.LongType, false))
              .toList());
    }
  }
}
