package dev.frazil.spark.read;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.Type;
import dev.frazil.spark.row.SparkTypes;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.sql.connector.expressions.Expression;
import org.apache.spark.sql.connector.expressions.Literal;
import org.apache.spark.sql.connector.expressions.NamedReference;
import org.apache.spark.sql.connector.expressions.UserDefinedScalarFunc;
import org.apache.spark.sql.connector.expressions.filter.Predicate;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.unsafe.types.UTF8String;

/** Translates Spark's predicates. What has no exact equivalent becomes {@link Filter#UNKNOWN}. */
public final class Predicates {
  private static final Map<String, Filter.Op> OPS =
      Map.of(
          "IS_NULL", Filter.Op.IS_NULL,
          "IS_NOT_NULL", Filter.Op.NOT_NULL,
          "=", Filter.Op.IN,
          "IN", Filter.Op.IN,
          "<>", Filter.Op.NOT_IN,
          "<", Filter.Op.LT,
          "<=", Filter.Op.LT_EQ,
          ">", Filter.Op.GT,
          ">=", Filter.Op.GT_EQ,
          "STARTS_WITH", Filter.Op.STARTS_WITH);

  private Predicates() {}

  public static Filter all(Expression[] predicates) {
    return Filter.and(Arrays.stream(predicates).map(Predicates::translate).toList());
  }

  private static Filter translate(Expression expression) {
    if (!(expression instanceof Predicate predicate)) {
      return Filter.UNKNOWN;
    }
    Expression[] operands = predicate.children();
    return switch (predicate.name()) {
      case "AND" -> all(operands);
      case "OR" -> Filter.or(Arrays.stream(operands).map(Predicates::translate).toList());
      case "NOT" -> translate(operands[0]).negated();
      case "ALWAYS_TRUE" -> Filter.and(List.of());
      case "ALWAYS_FALSE" -> Filter.or(List.of());
      // Unlike equality it is false for a null, so its negation keeps nulls.
      case "<=>" ->
          operands[1] instanceof Literal<?> literal && literal.value() == null
              ? test(Filter.Op.IS_NULL, operands[0])
              : Filter.and(
                  List.of(test(Filter.Op.IN, operands), test(Filter.Op.NOT_NULL, operands[0])));
      default ->
          OPS.containsKey(predicate.name())
              ? test(OPS.get(predicate.name()), operands)
              : Filter.UNKNOWN;
    };
  }

  private static Filter test(Filter.Op op, Expression... operands) {
    if (operands.length == 2
        && operands[0] instanceof Literal
        && !(operands[1] instanceof Literal)
        && op != Filter.Op.STARTS_WITH) {
      return test(op.mirrored(), operands[1], operands[0]);
    }
    List<Filter.Literal> literals =
        Arrays.stream(operands).skip(1).map(Predicates::literal).flatMap(Optional::stream).toList();
    if (literals.size() < operands.length - 1) {
      return Filter.UNKNOWN;
    } else if (operands[0] instanceof NamedReference column) {
      return Filter.test(List.of(column.fieldNames()), op, literals);
    }
    return transformed(operands[0])
        .map(field -> Filter.test(field, op, literals))
        .orElse(Filter.UNKNOWN);
  }

  /**
   * A call of {@code system.bucket} or the like on a column, from our catalog or an official one.
   */
  private static Optional<PartitionField> transformed(Expression expression) {
    if (!(expression instanceof UserDefinedScalarFunc call)
        || !call.canonicalName().startsWith("iceberg.")
        || call.children().length == 0) {
      return Optional.empty();
    }
    Expression[] arguments = call.children();
    Object width = arguments[0] instanceof Literal<?> literal ? literal.value() : null;
    return arguments[arguments.length - 1] instanceof NamedReference column
            && (arguments.length == 1 || width instanceof Integer)
        ? PartitionField.Transform.named(call.name())
            .map(
                transform ->
                    new PartitionField(
                        List.of(column.fieldNames()),
                        transform,
                        width instanceof Integer given ? Math.max(given, 0) : 0))
        : Optional.empty();
  }

  private static Optional<Filter.Literal> literal(Expression expression) {
    if (!(expression instanceof Literal<?> literal)) {
      return Optional.empty();
    }
    Object value = literal.value();
    DataType type = literal.dataType();
    if (value instanceof UTF8String text && type.equals(DataTypes.StringType)) {
      return Optional.of(Filter.Literal.ofBytes(Type.Kind.STRING, text.getBytes()));
    } else if (value instanceof byte[] bytes) {
      return Optional.of(Filter.Literal.ofBytes(Type.Kind.BINARY, bytes));
    } else if (value instanceof Decimal decimal) {
      return Optional.of(Filter.Literal.of(decimal.toJavaBigDecimal()));
    }
    return SparkTypes.plainKind(type)
        .filter(kind -> value instanceof Number || value instanceof Boolean)
        .map(kind -> Filter.Literal.of(kind, value));
  }
}
