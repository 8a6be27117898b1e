package dev.frazil.flink.row;

import dev.frazil.bridge.Column;
import dev.frazil.bridge.SlotRows.FieldWriter;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.core.memory.MemorySegment;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Appends values to columns through the accessors that every kind of row has. */
final class FieldWriters {
  private FieldWriters() {}

  /** A writer of values that are not null. {@code name} is for errors. */
  static FieldWriter<RowData> of(LogicalType type, Column column, String name) {
    if (Variants.is(type)) {
      return (row, at) -> Variants.append((Column.Structs) column, row, at);
    }
    return switch (type.getTypeRoot()) {
      case BOOLEAN -> (row, at) -> ((Column.Booleans) column).append(row.getBoolean(at));
      case TINYINT -> (row, at) -> ((Column.Ints) column).append(row.getByte(at));
      case SMALLINT -> (row, at) -> ((Column.Ints) column).append(row.getShort(at));
      case INTEGER, DATE -> (row, at) -> ((Column.Ints) column).append(row.getInt(at));
      case BIGINT -> (row, at) -> ((Column.Longs) column).append(row.getLong(at));
      case FLOAT -> (row, at) -> ((Column.Floats) column).append(row.getFloat(at));
      case DOUBLE -> (row, at) -> ((Column.Doubles) column).append(row.getDouble(at));
      case TIME_WITHOUT_TIME_ZONE ->
          (row, at) -> ((Column.Longs) column).append(1000L * row.getInt(at));
      case CHAR, VARCHAR -> (row, at) -> string((Column.Binaries) column, row.getString(at));
      case BINARY, VARBINARY -> (row, at) -> ((Column.Binaries) column).append(row.getBinary(at));
      case DECIMAL -> decimal(type, column, name);
      case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE -> {
        int precision = LogicalTypeChecks.getPrecision(type);
        boolean nanos = FlinkTypes.hasNanos(type);
        yield (row, at) -> {
          TimestampData value = row.getTimestamp(at, precision);
          try {
            ((Column.Longs) column).append(ticks(value, nanos));
          } catch (ArithmeticException e) {
            column.reject(name, value + " is outside the range of its timestamp type");
          }
        };
      }
      case ROW -> struct((RowType) type, (Column.Structs) column, name);
      case ARRAY -> list(type.getChildren().get(0), (Column.Lists) column, name);
      case MAP, MULTISET -> map(type.getChildren(), (Column.Lists) column, name);
      default -> throw new IllegalArgumentException("Unchecked type " + type);
    };
  }

  private static FieldWriter<RowData> nullable(LogicalType type, Column column, String name) {
    FieldWriter<RowData> present = of(type, column, name);
    return (row, at) -> {
      if (row.isNullAt(at)) {
        column.appendNull();
      } else {
        present.write(row, at);
      }
    };
  }

  private static void string(Column.Binaries column, StringData value) {
    BinaryStringData string = (BinaryStringData) value;
    if (string.getBinarySection() == null) {
      column.append(string.getJavaObject());
      return;
    }
    MemorySegment[] segments = string.getSegments();
    if (segments.length == 1 && !segments[0].isOffHeap()) {
      column.append(segments[0].getArray(), string.getOffset(), string.getSizeInBytes());
    } else {
      column.append(string.toBytes());
    }
  }

  private static FieldWriter<RowData> decimal(LogicalType type, Column column, String name) {
    int precision = LogicalTypeChecks.getPrecision(type);
    int scale = LogicalTypeChecks.getScale(type);
    return (row, at) -> {
      // A generic row returns whatever it was given, of any precision and scale.
      DecimalData value = row.getDecimal(at, precision, scale);
      try {
        if (column instanceof Column.Longs longs && value.isCompact() && value.scale() == scale) {
          longs.append(value.toUnscaledLong());
        } else {
          column.appendDecimal(value.toBigDecimal(), scale);
        }
      } catch (ArithmeticException e) {
        column.reject(name, "%s overflows decimal(%d, %d)".formatted(value, precision, scale));
      }
    };
  }

  /** Microseconds or nanoseconds since 1970. An overflow throws {@link ArithmeticException}. */
  static long ticks(TimestampData value, boolean nanos) {
    long perMilli = nanos ? 1_000_000 : 1000;
    long fraction = value.getNanoOfMillisecond() / (nanos ? 1 : 1000);
    // Counting towards zero keeps the product in range whenever the sum is.
    long borrow = value.getMillisecond() < 0 ? 1 : 0;
    return Math.addExact(
        Math.multiplyExact(value.getMillisecond() + borrow, perMilli),
        fraction - borrow * perMilli);
  }

  private static FieldWriter<RowData> struct(RowType type, Column.Structs column, String name) {
    List<FieldWriter<RowData>> fields = new ArrayList<>();
    for (RowType.RowField field : type.getFields()) {
      fields.add(
          nullable(field.getType(), column.field(fields.size()), name + "." + field.getName()));
    }
    return (row, at) -> {
      RowData struct = row.getRow(at, fields.size());
      for (int i = 0; i < fields.size(); i++) {
        fields.get(i).write(struct, i);
      }
      column.endStruct();
    };
  }

  private static FieldWriter<RowData> list(LogicalType type, Column.Lists column, String name) {
    FieldWriter<RowData> element = nullable(type, column.elements(), name + ".element");
    ArrayRow elements = new ArrayRow();
    return (row, at) -> {
      int size = elements.wrap(row.getArray(at)).getArity();
      for (int i = 0; i < size; i++) {
        element.write(elements, i);
      }
      column.endList();
    };
  }

  /** A multiset has one child type, and is a map to counts. */
  private static FieldWriter<RowData> map(
      List<LogicalType> types, Column.Lists column, String name) {
    Column.Structs entries = (Column.Structs) column.elements();
    LogicalType valueType = types.size() > 1 ? types.get(1) : new IntType();
    FieldWriter<RowData> key = nullable(types.get(0), entries.field(0), name + ".key");
    FieldWriter<RowData> value = nullable(valueType, entries.field(1), name + ".value");
    ArrayRow keys = new ArrayRow();
    ArrayRow values = new ArrayRow();
    return (row, at) -> {
      MapData map = row.getMap(at);
      keys.wrap(map.keyArray());
      values.wrap(map.valueArray());
      for (int i = 0; i < map.size(); i++) {
        key.write(keys, i);
        value.write(values, i);
        entries.endStruct();
      }
      column.endList();
    };
  }
}
