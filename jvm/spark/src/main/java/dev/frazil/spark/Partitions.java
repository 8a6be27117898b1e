package dev.frazil.spark;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.PartitionField;
import dev.frazil.spark.row.SparkTypes;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.connector.expressions.Expressions;
import org.apache.spark.sql.connector.expressions.Literal;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.Transform;

/** Internal: maps partition fields between Spark and Iceberg. */
public final class Partitions {
  private Partitions() {}

  static PartitionField toIceberg(Transform transform) {
    PartitionField.Transform kind = PartitionField.Transform.named(transform.name()).orElse(null);
    if (kind == null
        || kind == PartitionField.Transform.VOID
        || transform.references().length != 1) {
      throw new FrazilException.InvalidArgument(
          "Iceberg has no partition transform " + transform.describe());
    }
    List<Object> literals =
        Arrays.stream(transform.arguments())
            .filter(Literal.class::isInstance)
            .<Object>map(argument -> ((Literal<?>) argument).value())
            .toList();
    boolean hasWidth =
        kind == PartitionField.Transform.BUCKET || kind == PartitionField.Transform.TRUNCATE;
    String text = literals.size() == 1 ? String.valueOf(literals.get(0)) : "";
    long given = text.matches("\\d{1,10}") ? Long.parseLong(text) : 0;
    if (hasWidth ? given < 1 || given > Integer.MAX_VALUE : !literals.isEmpty()) {
      throw new FrazilException.InvalidArgument(
          "Iceberg has no partition transform %s: %s"
              .formatted(
                  transform.describe(),
                  hasWidth
                      ? "the width must be above zero and at most " + Integer.MAX_VALUE
                      : "it takes only a column"));
    }
    int width = (int) given;
    return new PartitionField(List.of(transform.references()[0].fieldNames()), kind, width);
  }

  /** Void fields, which only old tables have, are left out. */
  public static Transform[] toSpark(List<PartitionField> fields) {
    return fields.stream()
        .filter(field -> field.transform() != PartitionField.Transform.VOID)
        .map(Partitions::toSpark)
        .toArray(Transform[]::new);
  }

  private static Transform toSpark(PartitionField field) {
    String column = SparkTypes.quote(field.source());
    NamedReference reference = Expressions.column(column);
    return switch (field.transform()) {
      case IDENTITY, VOID -> Expressions.identity(column);
      case BUCKET -> Expressions.bucket(field.width(), column);
      case TRUNCATE -> Expressions.apply("truncate", Expressions.literal(field.width()), reference);
      case YEAR -> Expressions.years(column);
      case MONTH -> Expressions.months(column);
      case DAY -> Expressions.days(column);
      case HOUR -> Expressions.hours(column);
    };
  }
}
