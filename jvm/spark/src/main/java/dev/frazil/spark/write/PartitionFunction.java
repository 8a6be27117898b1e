package dev.frazil.spark.write;

import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.PartitionField.Transform;
import dev.frazil.bridge.PartitionHash;
import dev.frazil.spark.row.SparkTypes;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.sql.connector.catalog.functions.BoundFunction;
import org.apache.spark.sql.connector.catalog.functions.ScalarFunction;
import org.apache.spark.sql.connector.catalog.functions.UnboundFunction;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.IntegralType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/** What Spark shuffles and sorts by in place of a transform. Its name holds the transform. */
public record PartitionFunction(Transform transform, int width) implements UnboundFunction {
  private static final Pattern NAME =
      Pattern.compile("frazil_(bucket|truncate|year|month|day|hour)_(\\d{1,10})");

  static PartitionFunction of(PartitionField field) {
    return new PartitionFunction(field.transform(), field.width());
  }

  public static Optional<UnboundFunction> named(String name) {
    return Optional.of(NAME.matcher(name))
        .filter(Matcher::matches)
        .map(
            parts ->
                new PartitionFunction(
                    Transform.valueOf(parts.group(1).toUpperCase(Locale.ROOT)),
                    Integer.parseInt(parts.group(2))));
  }

  @Override
  public String name() {
    return "frazil_" + transform.name().toLowerCase(Locale.ROOT) + "_" + width;
  }

  @Override
  public String description() {
    return "A value that compares as the result of an Iceberg transform does";
  }

  @Override
  public BoundFunction bind(StructType input) {
    DataType type = input.fields()[0].dataType();
    if (transform == Transform.TRUNCATE && !(type instanceof IntegralType)) {
      return new Truncated(name(), type, width);
    }
    return new Bound(
        name(), type, new PartitionHash(transform, width, SparkTypes.type(type, name()).kind()));
  }

  /** Spark's generated code calls the {@code invoke} that fits the column. */
  public record Bound(String name, DataType input, PartitionHash hash)
      implements ScalarFunction<Long> {
    public long invoke(byte value) {
      return hash.of(value);
    }

    public long invoke(short value) {
      return hash.of(value);
    }

    public long invoke(int value) {
      return hash.of(value);
    }

    public long invoke(long value) {
      return hash.of(value);
    }

    public Long invoke(byte[] value) {
      return value == null ? null : hash.of(value);
    }

    public Long invoke(UTF8String value) {
      return value == null ? null : hash.of(value.getBytes());
    }

    public Long invoke(Decimal value) {
      return value == null ? null : hash.of(value.toJavaBigDecimal().unscaledValue());
    }

    @Override
    public DataType[] inputTypes() {
      return new DataType[] {input};
    }

    @Override
    public DataType resultType() {
      return DataTypes.LongType;
    }

    @Override
    public String canonicalName() {
      return name + "(" + input.simpleString() + ")";
    }
  }

  /** Truncates what is not an integer. */
  public record Truncated(String name, DataType resultType, int width)
      implements ScalarFunction<Object> {
    public byte[] invoke(byte[] value) {
      return value == null || value.length <= width ? value : Arrays.copyOf(value, width);
    }

    public UTF8String invoke(UTF8String value) {
      return value == null ? null : value.substring(0, width);
    }

    public Decimal invoke(Decimal value) {
      if (value == null) {
        return null;
      }
      // Unlike the multiple of the width, the quotient always fits the column's precision.
      BigDecimal quotient =
          value.toJavaBigDecimal().divide(BigDecimal.valueOf(width), RoundingMode.FLOOR);
      return Decimal.apply(quotient, value.precision(), value.scale());
    }

    @Override
    public DataType[] inputTypes() {
      return new DataType[] {resultType};
    }

    @Override
    public String canonicalName() {
      return name + "(" + resultType.simpleString() + ")";
    }
  }
}
