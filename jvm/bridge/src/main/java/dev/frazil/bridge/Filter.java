package dev.frazil.bridge;

import java.io.Serializable;
import java.math.BigDecimal;
import java.util.Base64;
import java.util.List;

/**
 * A filter that lets a read skip data. It may leave rows that do not match, so the engine must test
 * every row as well, unless the plan has {@link ScanPlan.PlanInfo#decided decided} the filter.
 */
public final class Filter implements Serializable {
  private static final long serialVersionUID = 1L;

  /** Stands for anything that cannot be translated. It skips nothing, also when negated. */
  public static final Filter UNKNOWN = new Filter("unknown");

  /** A comparison. Equality is {@link #IN} with one operand. */
  public enum Op {
    IS_NULL,
    NOT_NULL,
    LT,
    LT_EQ,
    GT,
    GT_EQ,
    IN,
    NOT_IN,
    STARTS_WITH;

    /** The comparison with its sides swapped. */
    public Op mirrored() {
      return switch (this) {
        case LT -> GT;
        case LT_EQ -> GT_EQ;
        case GT -> LT;
        case GT_EQ -> LT_EQ;
        default -> this;
      };
    }
  }

  /** A constant that is not null. */
  public record Literal(Type.Kind kind, String text) {
    /** A boolean, an integer, a date, a timestamp's number, or a floating-point number. */
    public static Literal of(Type.Kind kind, Object value) {
      return new Literal(kind, value instanceof Float f ? Double.toString(f) : value.toString());
    }

    public static Literal of(BigDecimal value) {
      return new Literal(Type.Kind.DECIMAL, value.toPlainString());
    }

    /** A string in UTF-8, or a binary. */
    public static Literal ofBytes(Type.Kind kind, byte[] value) {
      return new Literal(kind, Base64.getEncoder().encodeToString(value));
    }
  }

  private final Object json;

  private Filter(Object json) {
    this.json = json;
  }

  public static Filter and(List<Filter> parts) {
    return new Filter(Json.object("and", parts.stream().map(Filter::toJson).toList()));
  }

  public static Filter or(List<Filter> parts) {
    return new Filter(Json.object("or", parts.stream().map(Filter::toJson).toList()));
  }

  public Filter negated() {
    return new Filter(Json.object("not", json));
  }

  /** Compares the column that the names lead to. */
  public static Filter test(List<String> column, Op op, List<Literal> operands) {
    return new Filter(Json.object("test", List.of(column, op, toJson(operands))));
  }

  /** Compares a partition transform of a column. */
  public static Filter test(PartitionField transformed, Op op, List<Literal> operands) {
    return new Filter(
        Json.object("transformed", List.of(transformed.toJson(), op, toJson(operands))));
  }

  private static List<List<Object>> toJson(List<Literal> operands) {
    return operands.stream()
        .map(operand -> List.<Object>of(operand.kind(), operand.text()))
        .toList();
  }

  Object toJson() {
    return json;
  }
}
