package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Type.Kind;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.function.IntPredicate;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expression.Operation;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.types.Type;

/**
 * The values of a column on which readers tend to disagree, and conditions on them in each reader's
 * form. Values are those of Iceberg Java's generic records.
 */
final class ReadersColumn {
  static final String NAME = "v";

  private static final String SIXTEEN = "sixteen letters.";
  private static final String GREATEST = Character.toString(Character.MAX_CODE_POINT);

  final Type type;
  private final dev.frazil.bridge.Type bridgeType;

  ReadersColumn(Type type, dev.frazil.bridge.Type bridgeType) {
    this.type = type;
    this.bridgeType = bridgeType;
  }

  enum Comparison {
    EQUAL("=", Operation.EQ, Filter.Op.IN, order -> order == 0),
    LESS("<", Operation.LT, Filter.Op.LT, order -> order < 0),
    AT_LEAST(">=", Operation.GT_EQ, Filter.Op.GT_EQ, order -> order >= 0),
    GREATER(">", Operation.GT, Filter.Op.GT, order -> order > 0),
    AT_MOST("<=", Operation.LT_EQ, Filter.Op.LT_EQ, order -> order <= 0),
    OTHER("!=", Operation.NOT_EQ, Filter.Op.NOT_IN, order -> order != 0);

    private final String sql;
    private final Operation java;
    private final Filter.Op frazil;

    @SuppressWarnings("ImmutableEnumChecker")
    private final IntPredicate holds;

    Comparison(String sql, Operation java, Filter.Op frazil, IntPredicate holds) {
      this.sql = sql;
      this.java = java;
      this.frazil = frazil;
      this.holds = holds;
    }
  }

  /** A comparison of the column with a constant. */
  final class Condition {
    final Comparison comparison;
    final Object constant;

    Condition(Comparison comparison, Object constant) {
      this.comparison = comparison;
      this.constant = constant;
    }

    /** SQL compares bytes as unsigned, takes the zeros for equal and NaN for the greatest. */
    boolean holdsInSql(Object value) {
      return comparison.holds.test(sqlOrder(value, constant));
    }

    /** Iceberg Java compares UUIDs as two signed numbers, and tells the zeros apart. */
    boolean holdsInJava(Object value) {
      if (value instanceof UUID uuid) {
        return comparison.holds.test(uuid.compareTo((UUID) constant));
      } else if (isReal(type)) {
        return comparison.holds.test(Double.compare(real(value), real(constant)));
      }
      return holdsInSql(value);
    }

    /** Whether the constant, a number or a time, is below zero or before 1970. */
    boolean isNegative() {
      return number(constant) < 0;
    }

    Expression forJava() {
      Literal<?> literal =
          switch (type.typeId()) {
            case BOOLEAN -> Literal.of((boolean) constant);
            case FLOAT -> Literal.of((float) constant);
            case DOUBLE -> Literal.of((double) constant);
            case DECIMAL -> Literal.of((BigDecimal) constant);
            case STRING -> Literal.of((String) constant);
            case UUID -> Literal.of((UUID) constant);
            case FIXED, BINARY -> Literal.of(ByteBuffer.wrap(bytes(constant)));
            case TIMESTAMP_NANO -> Expressions.nanos(number(constant));
            default -> Literal.of(number(constant));
          };
      return Expressions.predicate(comparison.java, NAME, literal);
    }

    Filter forFrazil() {
      Kind kind = bridgeType.kind();
      Filter.Literal literal =
          switch (type.typeId()) {
            case BOOLEAN, FLOAT, DOUBLE -> Filter.Literal.of(kind, constant);
            case DECIMAL -> Filter.Literal.of((BigDecimal) constant);
            case STRING -> Filter.Literal.ofBytes(kind, bytes(constant));
            case UUID, FIXED, BINARY -> Filter.Literal.ofBytes(Kind.BINARY, bytes(constant));
            default -> Filter.Literal.of(kind, number(constant));
          };
      return Filter.test(List.of(NAME), comparison.frazil, List.of(literal));
    }

    List<String> forPython() {
      String text =
          switch (type.typeId()) {
            case FLOAT, DOUBLE -> Double.toString(real(constant));
            case DECIMAL -> ((BigDecimal) constant).toPlainString();
            case FIXED, BINARY -> HexFormat.of().formatHex(bytes(constant));
            case TIME -> DateTimeFormatter.ISO_TIME.format((LocalTime) constant);
            case TIMESTAMP, TIMESTAMP_NANO ->
                constant instanceof OffsetDateTime instant
                    ? DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(instant) + "+00:00"
                    : DateTimeFormatter.ISO_LOCAL_DATE_TIME.format((LocalDateTime) constant);
            default -> constant.toString();
          };
      return List.of(NAME, comparison.sql, text);
    }

    @Override
    public String toString() {
      return String.join(" ", forPython());
    }
  }

  static boolean isReal(Type type) {
    return type.typeId() == Type.TypeID.FLOAT || type.typeId() == Type.TypeID.DOUBLE;
  }

  static boolean isNan(Object value) {
    return value instanceof Number number && Double.isNaN(number.doubleValue());
  }

  /** Distinct values in a random order: the edge values of the type, and two random ones. */
  List<Object> values(Random random) {
    List<Object> values = new ArrayList<>(edges());
    RandomRecords source = new RandomRecords(random.nextLong());
    values.add(source.value(type));
    values.add(source.value(type));
    Set<Object> seen = new HashSet<>();
    values.removeIf(value -> !seen.add(Rows.normalise(value)));
    Collections.shuffle(values, random);
    return values;
  }

  private List<?> edges() {
    return switch (type.typeId()) {
      case BOOLEAN -> List.of(false, true);
      case INTEGER -> List.of(Integer.MIN_VALUE, -10, -9, -1, 0, Integer.MAX_VALUE);
      case LONG -> List.of(Long.MIN_VALUE, -10L, -1L, 0L, 1L << 31, Long.MAX_VALUE);
      case FLOAT -> List.of(Float.NaN, -0f, 0f, -0.1f, Float.NEGATIVE_INFINITY, Float.MAX_VALUE);
      case DOUBLE -> List.of(Double.NaN, -0d, 0d, -0.1, Double.POSITIVE_INFINITY, Double.MIN_VALUE);
      case DECIMAL -> {
        BigDecimal unit = BigDecimal.ONE.movePointLeft(bridgeType.scale());
        BigDecimal greatest = new BigDecimal("9".repeat(bridgeType.size())).multiply(unit);
        yield List.of(
            greatest.negate(),
            unit.multiply(BigDecimal.valueOf(-129)),
            unit.negate(),
            unit.multiply(BigDecimal.ZERO),
            unit.multiply(BigDecimal.valueOf(128)),
            greatest);
      }
      case DATE ->
          Arrays.stream(new int[] {-719_162, -366, -365, -1, 0, 2_932_896})
              .mapToObj(LocalDate::ofEpochDay)
              .toList();
      case TIME -> List.of(LocalTime.MIN, LocalTime.NOON, LocalTime.MAX.withNano(999_999_000));
      case TIMESTAMP, TIMESTAMP_NANO -> {
        int tick = type.typeId() == Type.TypeID.TIMESTAMP ? 1000 : 1;
        LocalDateTime epoch = LocalDate.EPOCH.atStartOfDay();
        LocalDateTime year = epoch.minusYears(1);
        yield List.of(
                epoch, epoch.minusNanos(tick), year, year.minusNanos(tick), year.plusYears(57))
            .stream()
            .map(this::zoned)
            .toList();
      }
      // The order of UTF-16 differs from that of UTF-8, and bounds are cut after 16 code points.
      case STRING ->
          List.of(
              "",
              "\uffff",
              "😀",
              SIXTEEN,
              SIXTEEN + "z".repeat(5000),
              SIXTEEN.substring(1) + "\ud7ffz",
              SIXTEEN.substring(1) + "\uffffz",
              GREATEST.repeat(70));
      case UUID ->
          List.of(
              new UUID(0, 0),
              new UUID(0, -1),
              new UUID(1, 1),
              new UUID(Long.MAX_VALUE, 1),
              new UUID(Long.MIN_VALUE, 1),
              new UUID(-1, -1));
      case FIXED ->
          List.of(0x00, 0x7f, 0x80, 0xff).stream().map(b -> filled(bridgeType.size(), b)).toList();
      case BINARY ->
          List.of(
                  filled(0, 0),
                  filled(1, 0x00),
                  filled(17, 0x7f),
                  filled(1, 0x80),
                  filled(16, 0xff),
                  filled(70, 0xff))
              .stream()
              .map(ByteBuffer::wrap)
              .toList();
      default -> throw new IllegalArgumentException("No edge values of type " + type);
    };
  }

  Object zoned(LocalDateTime time) {
    boolean hasZone =
        bridgeType.kind() == Kind.TIMESTAMPTZ || bridgeType.kind() == Kind.TIMESTAMPTZ_NS;
    return hasZone ? time.atOffset(ZoneOffset.UTC) : time;
  }

  private static byte[] filled(int length, int value) {
    byte[] bytes = new byte[length];
    Arrays.fill(bytes, (byte) value);
    return bytes;
  }

  private int sqlOrder(Object a, Object b) {
    return switch (type.typeId()) {
      case BOOLEAN -> Boolean.compare((boolean) a, (boolean) b);
      // Adding zero turns a negative zero into a positive one.
      case FLOAT, DOUBLE -> Double.compare(real(a) + 0d, real(b) + 0d);
      case DECIMAL -> ((BigDecimal) a).compareTo((BigDecimal) b);
      case STRING, UUID, FIXED, BINARY -> Arrays.compareUnsigned(bytes(a), bytes(b));
      default -> Long.compare(number(a), number(b));
    };
  }

  private long number(Object value) {
    return Values.number(bridgeType, value);
  }

  private static double real(Object value) {
    return ((Number) value).doubleValue();
  }

  private static byte[] bytes(Object value) {
    return value instanceof String text ? text.getBytes(UTF_8) : Values.bytes(value);
  }
}
