package dev.frazil.spark.read;

import dev.frazil.bridge.Bytes;
import dev.frazil.spark.row.SparkTypes;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.unsafe.types.UTF8String;

/** Turns Iceberg's single-value serialization into Spark's values. */
final class SingleValues {
  private SingleValues() {}

  /** A row with a value for each of the types. */
  static InternalRow row(List<Bytes> values, List<DataType> types) {
    return new GenericInternalRow(
        IntStream.range(0, types.size())
            .mapToObj(
                at -> values.get(at) == null ? null : value(values.get(at).array(), types.get(at)))
            .toArray());
  }

  private static Object value(byte[] bytes, DataType type) {
    if (type instanceof DecimalType decimal) {
      return Decimal.apply(new BigDecimal(new BigInteger(bytes), decimal.scale()));
    }
    ByteBuffer number = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    return switch (SparkTypes.type(type, "").kind()) {
      case BOOLEAN -> bytes[0] != 0;
      case INT, DATE -> number.getInt();
      case LONG, TIMESTAMP, TIMESTAMPTZ -> number.getLong();
      case FLOAT -> number.getFloat();
      case DOUBLE -> number.getDouble();
      case STRING -> UTF8String.fromBytes(bytes);
      default -> bytes;
    };
  }
}
