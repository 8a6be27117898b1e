package dev.frazil.bench;

import static dev.frazil.bench.Column.DECIMAL_PRECISION;
import static dev.frazil.bench.Column.DECIMAL_SCALE;

import java.nio.ByteBuffer;
import java.util.Collection;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.util.ArrayBasedMapData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/** Encodes a dataset's rows as Spark's {@code UnsafeRow}. */
final class SparkRows implements RowCache.Encoder {
  private final Column whole;
  private final UnsafeProjection projection;

  SparkRows(Dataset dataset) {
    whole = new Column("", Column.Type.STRUCT, dataset.columns());
    projection = UnsafeProjection.create(type(dataset));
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
      case STRUCT ->
          DataTypes.createStructType(
              column.children().stream()
                  .map(c -> DataTypes.createStructField(c.name(), type(c), true))
                  .toList());
      case LIST -> DataTypes.createArrayType(type(column.child(0)));
      case MAP -> DataTypes.createMapType(type(column.child(0)), type(column.child(1)));
    };
  }

  @Override
  public ByteBuffer encode(Change change) {
    return ByteBuffer.wrap(
        projection.apply((InternalRow) internal(whole, change.values())).getBytes());
  }

  private static Object internal(Column column, Object value) {
    if (value == null) {
      return null;
    }
    return switch (column.type()) {
      case LONG, INT, DATE -> value;
      case DECIMAL -> Decimal.createUnsafe((Long) value, DECIMAL_PRECISION, DECIMAL_SCALE);
      case STRING -> UTF8String.fromString((String) value);
      case STRUCT -> new GenericInternalRow(column.parts(value, SparkRows::internal));
      case LIST -> new GenericArrayData(column.parts(value, SparkRows::internal));
      case MAP ->
          new ArrayBasedMapData(
              array(column.child(0), ((Map<?, ?>) value).keySet()),
              array(column.child(1), ((Map<?, ?>) value).values()));
    };
  }

  private static GenericArrayData array(Column element, Collection<?> values) {
    return new GenericArrayData(values.stream().map(value -> internal(element, value)).toArray());
  }
}
