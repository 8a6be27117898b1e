package dev.frazil.bench;

import static dev.frazil.bench.Column.DECIMAL_PRECISION;
import static dev.frazil.bench.Column.DECIMAL_SCALE;

import java.nio.ByteBuffer;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.codegen.UnsafeRowWriter;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/** Encodes a dataset's rows as Spark's {@code UnsafeRow}. */
final class SparkRows implements RowCache.Encoder {
  private final List<Column> columns;
  private final UnsafeRowWriter writer;

  SparkRows(Dataset dataset) {
    columns = dataset.columns();
    writer = new UnsafeRowWriter(columns.size());
  }

  static StructType type(Dataset dataset) {
    return DataTypes.createStructType(
        dataset.columns().stream()
            .map(c -> DataTypes.createStructField(c.name(), type(c), !dataset.isRequired(c)))
            .toList());
  }

  private static DataType type(Column column) {
    return switch (column.type()) {
      case LONG -> DataTypes.LongType;
      case INT -> DataTypes.IntegerType;
      case DECIMAL -> DataTypes.createDecimalType(DECIMAL_PRECISION, DECIMAL_SCALE);
      case DATE -> DataTypes.DateType;
      case STRING -> DataTypes.StringType;
    };
  }

  @Override
  public ByteBuffer encode(Change change) {
    writer.reset();
    writer.zeroOutNullBytes();
    for (int i = 0; i < columns.size(); i++) {
      Object value = change.values().get(i);
      switch (columns.get(i).type()) {
        case LONG -> writer.write(i, ((Long) value).longValue());
        case INT, DATE -> writer.write(i, ((Integer) value).intValue());
        case DECIMAL ->
            writer.write(
                i,
                Decimal.createUnsafe((Long) value, DECIMAL_PRECISION, DECIMAL_SCALE),
                DECIMAL_PRECISION,
                DECIMAL_SCALE);
        case STRING -> writer.write(i, UTF8String.fromString((String) value));
      }
    }
    return ByteBuffer.wrap(writer.getRow().getBytes());
  }
}
