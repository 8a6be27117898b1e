package dev.frazil.flink.table;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Type.Kind;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.table.expressions.CallExpression;
import org.apache.flink.table.expressions.FieldReferenceExpression;
import org.apache.flink.table.expressions.ResolvedExpression;
import org.apache.flink.table.expressions.ValueLiteralExpression;
import org.apache.flink.table.functions.BuiltInFunctionDefinitions;
import org.apache.flink.table.functions.FunctionDefinition;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Translates Flink's filters. What has no exact equivalent becomes {@link Filter#UNKNOWN}. */
final class SqlFilters {
  private static final Map<FunctionDefinition, Filter.Op> OPS =
      Map.of(
          BuiltInFunctionDefinitions.IS_NULL, Filter.Op.IS_NULL,
          BuiltInFunctionDefinitions.IS_NOT_NULL, Filter.Op.NOT_NULL,
          BuiltInFunctionDefinitions.EQUALS, Filter.Op.IN,
          BuiltInFunctionDefinitions.NOT_EQUALS, Filter.Op.NOT_IN,
          BuiltInFunctionDefinitions.LESS_THAN, Filter.Op.LT,
          BuiltInFunctionDefinitions.LESS_THAN_OR_EQUAL, Filter.Op.LT_EQ,
          BuiltInFunctionDefinitions.GREATER_THAN, Filter.Op.GT,
          BuiltInFunctionDefinitions.GREATER_THAN_OR_EQUAL, Filter.Op.GT_EQ);

  /** A LIKE pattern with one wildcard, at its end. */
  private static final Pattern PREFIX = Pattern.compile("([^%_\\\\]+)%");

  private SqlFilters() {}

  static Filter translate(ResolvedExpression expression) {
    if (!(expression instanceof CallExpression call)) {
      return Filter.UNKNOWN;
    }
    FunctionDefinition function = call.getFunctionDefinition();
    List<ResolvedExpression> operands = call.getResolvedChildren();
    if (function.equals(BuiltInFunctionDefinitions.AND)) {
      return Filter.and(operands.stream().map(SqlFilters::translate).toList());
    } else if (function.equals(BuiltInFunctionDefinitions.OR)) {
      return Filter.or(operands.stream().map(SqlFilters::translate).toList());
    } else if (function.equals(BuiltInFunctionDefinitions.NOT)) {
      return translate(operands.get(0)).negated();
    } else if (function.equals(BuiltInFunctionDefinitions.LIKE) && operands.size() == 2) {
      return like(operands.get(0), operands.get(1));
    }
    Filter.Op op = OPS.get(function);
    if (op != null
        && operands.size() == 1
        && operands.get(0) instanceof FieldReferenceExpression field) {
      return Filter.test(List.of(field.getName()), op, List.of());
    } else if (op == null || operands.size() != 2) {
      return Filter.UNKNOWN;
    }
    return operands.get(0) instanceof ValueLiteralExpression
        ? compare(operands.get(1), op.mirrored(), operands.get(0))
        : compare(operands.get(0), op, operands.get(1));
  }

  private static Filter like(ResolvedExpression column, ResolvedExpression pattern) {
    Matcher prefix =
        PREFIX.matcher(
            pattern instanceof ValueLiteralExpression text
                ? text.getValueAs(String.class).orElse("")
                : "");
    return prefix.matches()
        ? compare(column, Filter.Op.STARTS_WITH, new ValueLiteralExpression(prefix.group(1)))
        : Filter.UNKNOWN;
  }

  private static Filter compare(
      ResolvedExpression column, Filter.Op op, ResolvedExpression constant) {
    if (!(column instanceof FieldReferenceExpression field)
        || !(constant instanceof ValueLiteralExpression value)) {
      return Filter.UNKNOWN;
    }
    boolean equality = op == Filter.Op.IN || op == Filter.Op.NOT_IN;
    return literal(field.getOutputDataType().getLogicalType(), value, equality)
        .map(literal -> Filter.test(List.of(field.getName()), op, List.of(literal)))
        .orElse(Filter.UNKNOWN);
  }

  /** A column that Flink sees with less precision than it has is never compared. */
  private static Optional<Filter.Literal> literal(
      LogicalType column, ValueLiteralExpression value, boolean equality) {
    LogicalType type = value.getOutputDataType().getLogicalType();
    if (column.isAnyOf(LogicalTypeRoot.INTEGER, LogicalTypeRoot.BIGINT, LogicalTypeRoot.DECIMAL)
        && type.is(LogicalTypeFamily.EXACT_NUMERIC)) {
      return value
          .getValueAs(Number.class)
          .map(
              n ->
                  n instanceof BigDecimal d
                      ? Filter.Literal.of(d)
                      : Filter.Literal.of(Kind.LONG, n));
    } else if (column.is(LogicalTypeRoot.VARCHAR) && type.is(LogicalTypeFamily.CHARACTER_STRING)) {
      return value
          .getValueAs(String.class)
          .map(text -> Filter.Literal.ofBytes(Kind.STRING, text.getBytes(UTF_8)));
    } else if (column.is(LogicalTypeFamily.BINARY_STRING)
        && type.is(LogicalTypeFamily.BINARY_STRING)
        && equality) {
      return value
          .getValueAs(byte[].class)
          .map(bytes -> Filter.Literal.ofBytes(Kind.BINARY, bytes));
    } else if (column.getTypeRoot() != type.getTypeRoot()) {
      return Optional.empty();
    }
    return switch (column.getTypeRoot()) {
      case BOOLEAN -> value.getValueAs(Boolean.class).map(v -> Filter.Literal.of(Kind.BOOLEAN, v));
      case FLOAT -> value.getValueAs(Float.class).map(v -> Filter.Literal.of(Kind.FLOAT, v));
      case DOUBLE -> value.getValueAs(Double.class).map(v -> Filter.Literal.of(Kind.DOUBLE, v));
      case DATE ->
          value.getValueAs(LocalDate.class).map(v -> Filter.Literal.of(Kind.DATE, v.toEpochDay()));
      case TIMESTAMP_WITHOUT_TIME_ZONE ->
          value
              .getValueAs(LocalDateTime.class)
              .flatMap(
                  v ->
                      time(column, v.toInstant(ZoneOffset.UTC), Kind.TIMESTAMP, Kind.TIMESTAMP_NS));
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
          value
              .getValueAs(Instant.class)
              .flatMap(v -> time(column, v, Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS));
      default -> Optional.empty();
    };
  }

  private static Optional<Filter.Literal> time(
      LogicalType column, Instant time, Kind micros, Kind nanos) {
    int precision = LogicalTypeChecks.getPrecision(column);
    // The core passes over a number that is not whole, or out of range.
    BigDecimal ticks =
        BigDecimal.valueOf(time.getEpochSecond())
            .add(BigDecimal.valueOf(time.getNano(), 9))
            .movePointRight(precision);
    return Optional.of(
            Filter.Literal.of(
                precision == 9 ? nanos : micros, ticks.stripTrailingZeros().toPlainString()))
        .filter(literal -> precision == 6 || precision == 9);
  }
}
