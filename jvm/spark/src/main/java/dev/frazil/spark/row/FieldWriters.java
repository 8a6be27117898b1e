package dev.frazil.spark.row;

import dev.frazil.bridge.Column;
import dev.frazil.bridge.SlotRows.FieldWriter;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.ShortType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;

/** Appends values to columns through the accessors that every row and array has. */
final class FieldWriters {
  private FieldWriters() {}

  /** {@code name} is for errors. */
  static FieldWriter<SpecializedGetters> nullable(DataType type, Column column, String name) {
    FieldWriter<SpecializedGetters> present = present(type, column, name);
    return (row, at) -> {
      if (row.isNullAt(at)) {
        column.appendNull();
      } else {
        present.write(row, at);
      }
    };
  }

  private static FieldWriter<SpecializedGetters> present(
      DataType type, Column column, String name) {
    if (type instanceof ByteType) {
      return (row, at) -> ((Column.Ints) column).append(row.getByte(at));
    } else if (type instanceof ShortType) {
      return (row, at) -> ((Column.Ints) column).append(row.getShort(at));
    }
    return switch (SparkTypes.type(type, name).kind()) {
      case BOOLEAN -> (row, at) -> ((Column.Booleans) column).append(row.getBoolean(at));
      case INT, DATE -> (row, at) -> ((Column.Ints) column).append(row.getInt(at));
      case LONG, TIMESTAMP, TIMESTAMPTZ, TIMESTAMP_NS, TIMESTAMPTZ_NS ->
          (row, at) -> ((Column.Longs) column).append(row.getLong(at));
      case TIME -> (row, at) -> ((Column.Longs) column).append(row.getLong(at) / 1000);
      case FLOAT -> (row, at) -> ((Column.Floats) column).append(row.getFloat(at));
      case DOUBLE -> (row, at) -> ((Column.Doubles) column).append(row.getDouble(at));
      case STRING, UUID -> (row, at) -> text((Column.Binaries) column, row.getUTF8String(at));
      case BINARY, FIXED -> (row, at) -> ((Column.Binaries) column).append(row.getBinary(at));
      case DECIMAL -> decimal((DecimalType) type, column, name);
      case VARIANT -> (row, at) -> NewTypes.appendVariant((Column.Structs) column, row, at);
      case STRUCT -> struct((StructType) type, (Column.Structs) column, name);
      case LIST -> list((ArrayType) type, (Column.Lists) column, name);
      case MAP -> map((MapType) type, (Column.Lists) column, name);
    };
  }

  static void text(Column.Binaries column, UTF8String value) {
    if (value.getBaseObject() instanceof byte[] bytes) {
      int offset = (int) (value.getBaseOffset() - Platform.BYTE_ARRAY_OFFSET);
      column.append(bytes, offset, value.numBytes());
    } else {
      column.append(value.getBytes());
    }
  }

  private static FieldWriter<SpecializedGetters> decimal(
      DecimalType type, Column column, String name) {
    int precision = type.precision();
    int scale = type.scale();
    return (row, at) -> {
      // A generic row returns whatever it was given, of any precision and scale.
      Decimal value = row.getDecimal(at, precision, scale);
      try {
        if (column instanceof Column.Longs longs && value.scale() == scale) {
          longs.append(value.toUnscaledLong());
        } else {
          column.appendDecimal(value.toJavaBigDecimal(), scale);
        }
      } catch (ArithmeticException e) {
        column.reject(name, value + " overflows " + type.simpleString());
      }
    };
  }

  private static FieldWriter<SpecializedGetters> struct(
      StructType type, Column.Structs column, String name) {
    List<FieldWriter<SpecializedGetters>> fields = new ArrayList<>();
    for (StructField field : type.fields()) {
      fields.add(
          nullable(field.dataType(), column.field(fields.size()), name + "." + field.name()));
    }
    return (row, at) -> {
      InternalRow value = row.getStruct(at, fields.size());
      for (int position = 0; position < fields.size(); position++) {
        fields.get(position).write(value, position);
      }
      column.endStruct();
    };
  }

  private static FieldWriter<SpecializedGetters> list(
      ArrayType type, Column.Lists column, String name) {
    var element = nullable(type.elementType(), column.elements(), name + ".element");
    return (row, at) -> {
      ArrayData elements = row.getArray(at);
      for (int i = 0; i < elements.numElements(); i++) {
        element.write(elements, i);
      }
      column.endList();
    };
  }

  private static FieldWriter<SpecializedGetters> map(
      MapType type, Column.Lists column, String name) {
    Column.Structs entries = (Column.Structs) column.elements();
    var key = nullable(type.keyType(), entries.field(0), name + ".key");
    var value = nullable(type.valueType(), entries.field(1), name + ".value");
    return (row, at) -> {
      MapData map = row.getMap(at);
      for (int i = 0; i < map.numElements(); i++) {
        key.write(map.keyArray(), i);
        value.write(map.valueArray(), i);
        entries.endStruct();
      }
      column.endList();
    };
  }
}
