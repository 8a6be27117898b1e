package dev.frazil.bench;

import static dev.frazil.bench.Column.DECIMAL_PRECISION;
import static dev.frazil.bench.Column.DECIMAL_SCALE;

import java.nio.ByteBuffer;
import java.util.List;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.data.writer.BinaryRowWriter;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.DateType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarCharType;
import org.apache.flink.types.RowKind;

/** Encodes a dataset's rows as {@link BinaryRowData}. */
public final class FlinkRows implements RowCache.Encoder {
  private final List<Column> columns;
  private final BinaryRowData row;
  private final BinaryRowWriter writer;

  public FlinkRows(Dataset dataset) {
    columns = dataset.columns();
    row = new BinaryRowData(columns.size());
    writer = new BinaryRowWriter(row);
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
    };
  }

  @Override
  public ByteBuffer encode(Change change) {
    writer.reset();
    writer.writeRowKind(
        switch (change.kind()) {
          case INSERT -> RowKind.INSERT;
          case UPDATE -> RowKind.UPDATE_AFTER;
          case DELETE -> RowKind.DELETE;
        });
    for (int i = 0; i < columns.size(); i++) {
      Object value = change.values().get(i);
      switch (columns.get(i).type()) {
        case LONG -> writer.writeLong(i, (Long) value);
        case INT, DATE -> writer.writeInt(i, (Integer) value);
        case DECIMAL ->
            writer.writeDecimal(
                i,
                DecimalData.fromUnscaledLong((Long) value, DECIMAL_PRECISION, DECIMAL_SCALE),
                DECIMAL_PRECISION);
        case STRING -> writer.writeString(i, StringData.fromString((String) value));
      }
    }
    writer.complete();
    return ByteBuffer.wrap(row.getSegments()[0].getArray(), 0, row.getSizeInBytes());
  }
}
