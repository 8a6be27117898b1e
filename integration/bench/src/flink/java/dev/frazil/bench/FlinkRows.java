package dev.frazil.bench;

import static dev.frazil.bench.Column.DECIMAL_PRECISION;
import static dev.frazil.bench.Column.DECIMAL_SCALE;

import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericArrayData;
import org.apache.flink.table.data.GenericMapData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.DateType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarCharType;
import org.apache.flink.types.RowKind;

/** Encodes a dataset's rows as {@link BinaryRowData}. */
public final class FlinkRows implements RowCache.Encoder {
  private final Column whole;
  private final RowDataSerializer serializer;

  public FlinkRows(Dataset dataset) {
    whole = new Column("", Column.Type.STRUCT, dataset.columns());
    serializer = new RowDataSerializer(type(dataset));
  }

  static RowType type(Dataset dataset) {
    return new RowType(
        false,
        dataset.columns().stream()
            .map(c -> new RowType.RowField(c.name(), type(c).copy(!dataset.isRequired(c))))
            .toList());
  }

  private static LogicalType type(Column column) {
    return switch (column.type()) {
      case LONG -> new BigIntType();
      case INT -> new IntType();
      case DECIMAL -> new DecimalType(DECIMAL_PRECISION, DECIMAL_SCALE);
      case DATE -> new DateType();
      case STRING -> VarCharType.STRING_TYPE;
      case STRUCT ->
          new RowType(
              column.children().stream()
                  .map(c -> new RowType.RowField(c.name(), type(c)))
                  .toList());
      case LIST -> new ArrayType(type(column.child(0)));
      case MAP -> new MapType(type(column.child(0)).copy(false), type(column.child(1)));
    };
  }

  @Override
  public ByteBuffer encode(Change change) {
    RowData generic = (RowData) internal(whole, change.values());
    generic.setRowKind(
        switch (change.kind()) {
          case INSERT -> RowKind.INSERT;
          case UPDATE -> RowKind.UPDATE_AFTER;
          case DELETE -> RowKind.DELETE;
        });
    BinaryRowData row = serializer.toBinaryRow(generic);
    return ByteBuffer.wrap(row.getSegments()[0].getArray(), 0, row.getSizeInBytes());
  }

  private static Object internal(Column column, Object value) {
    if (value == null) {
      return null;
    }
    return switch (column.type()) {
      case LONG, INT, DATE -> value;
      case DECIMAL -> DecimalData.fromUnscaledLong((Long) value, DECIMAL_PRECISION, DECIMAL_SCALE);
      case STRING -> StringData.fromString((String) value);
      case STRUCT -> GenericRowData.of(column.parts(value, FlinkRows::internal));
      case LIST -> new GenericArrayData(column.parts(value, FlinkRows::internal));
      case MAP -> {
        Map<Object, Object> entries = new LinkedHashMap<>();
        ((Map<?, ?>) value)
            .forEach(
                (k, v) -> entries.put(internal(column.child(0), k), internal(column.child(1), v)));
        yield new GenericMapData(entries);
      }
    };
  }
}
