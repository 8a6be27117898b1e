package dev.frazil.spark.write;

import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.PartitionField.Transform;
import dev.frazil.bridge.PartitionHash;
import dev.frazil.spark.row.SparkTypes;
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
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/** What Spark shuffles by to cluster a hidden partition. Its name holds the transform. */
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
    return "A number that is equal for the values of one Iceberg partition";
  }

  @Override
  public BoundFunction bind(StructType input) {
    DataType type = input.fields()[0].dataType();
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

    public long invoke(byte[] value) {
      return value == null ? -1 : hash.of(value);
    }

    public long invoke(UTF8String value) {
      return value == null ? -1 : hash.of(value.getBytes());
    }

    public long invoke(Decimal value) {
      return value == null ? -1 : hash.of(value.toJavaBigDecimal().unscaledValue());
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
}
