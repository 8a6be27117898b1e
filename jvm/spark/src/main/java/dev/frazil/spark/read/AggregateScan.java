package dev.frazil.spark.read;

import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.ScanPlan.Aggregate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.aggregate.AggregateFunc;
import org.apache.spark.sql.connector.expressions.aggregate.Aggregation;
import org.apache.spark.sql.connector.expressions.aggregate.Count;
import org.apache.spark.sql.connector.expressions.aggregate.CountStar;
import org.apache.spark.sql.connector.expressions.aggregate.Max;
import org.apache.spark.sql.connector.expressions.aggregate.Min;
import org.apache.spark.sql.connector.read.LocalScan;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** The one row of {@code COUNT}, {@code MIN} and {@code MAX}, where the manifests tell it. */
record AggregateScan(StructType readSchema, InternalRow row) implements LocalScan {

  /** {@code columns} has those that the aggregation refers to. */
  static Optional<LocalScan> of(
      Aggregation aggregation, StructType columns, Supplier<ScanPlan> read) {
    List<Aggregate> wanted =
        Arrays.stream(aggregation.aggregateExpressions())
            .flatMap(function -> translate(function).stream())
            .toList();
    if (aggregation.groupByExpressions().length > 0
        || wanted.size() < aggregation.aggregateExpressions().length) {
      return Optional.empty();
    }
    List<StructField> fields = new ArrayList<>();
    for (Aggregate aggregate : wanted) {
      DataType type = columns;
      for (String name : aggregate.column()) {
        if (!(type instanceof StructType struct) || struct.getFieldIndex(name).isEmpty()) {
          return Optional.empty();
        }
        type = struct.apply(name).dataType();
      }
      String name = aggregation.aggregateExpressions()[fields.size()].describe();
      fields.add(
          DataTypes.createStructField(
              name,
              aggregate.function() == Aggregate.Function.COUNT ? DataTypes.LongType : type,
              true));
    }
    List<DataType> types = fields.stream().map(StructField::dataType).toList();
    return Optional.of(read.get())
        .filter(plan -> plan.flag("aggregate-push-down-enabled", true))
        .flatMap(plan -> plan.aggregate(wanted))
        .map(
            values ->
                new AggregateScan(
                    new StructType(fields.toArray(StructField[]::new)),
                    SingleValues.row(values, types)));
  }

  private static Optional<Aggregate> translate(AggregateFunc function) {
    if (function instanceof CountStar) {
      return Optional.of(new Aggregate(Aggregate.Function.COUNT, List.of()));
    }
    Aggregate.Function kind =
        function instanceof Min
            ? Aggregate.Function.MIN
            : function instanceof Max
                ? Aggregate.Function.MAX
                : function instanceof Count count && !count.isDistinct()
                    ? Aggregate.Function.COUNT
                    : null;
    return kind != null && function.children()[0] instanceof NamedReference column
        ? Optional.of(new Aggregate(kind, List.of(column.fieldNames())))
        : Optional.empty();
  }

  @Override
  public InternalRow[] rows() {
    return new InternalRow[] {row};
  }
}
