package dev.frazil.core;

import dev.frazil.bridge.Column;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.Type;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.StructLike;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.iceberg.util.DateTimeUtil;
import org.apache.iceberg.util.UUIDUtil;
import org.apache.iceberg.variants.Variant;

/** Appends the values of Iceberg Java's generic records to the bridge's columns. */
final class Values {
  private Values() {}

  static List<Object> fields(StructLike struct) {
    List<Object> values = new ArrayList<>();
    for (int i = 0; i < struct.size(); i++) {
      values.add(struct.get(i, Object.class));
    }
    return values;
  }

  static void append(Column column, Type type, Object value) {
    if (value == null) {
      column.appendNull();
    } else if (column instanceof Column.Booleans booleans) {
      booleans.append((Boolean) value);
    } else if (column instanceof Column.Ints ints) {
      ints.append((int) number(type, value));
    } else if (column instanceof Column.Longs longs) {
      longs.append(number(type, value));
    } else if (column instanceof Column.Floats floats) {
      floats.append((Float) value);
    } else if (column instanceof Column.Doubles doubles) {
      doubles.append((Double) value);
    } else if (column instanceof Column.WideDecimals decimals) {
      decimals.append(((BigDecimal) value).unscaledValue());
    } else if (column instanceof Column.Binaries binaries && value instanceof String text) {
      binaries.append(text);
    } else if (column instanceof Column.Binaries binaries) {
      binaries.append(bytes(value));
    } else if (value instanceof Variant variant) {
      variant((Column.Structs) column, variant);
    } else if (column instanceof Column.Structs structs) {
      struct(structs, type.children(), value instanceof StructLike s ? fields(s) : (List<?>) value);
    } else {
      list((Column.Lists) column, type.children(), value);
    }
  }

  static long number(Type type, Object value) {
    boolean nanos =
        type.kind() == Type.Kind.TIMESTAMP_NS || type.kind() == Type.Kind.TIMESTAMPTZ_NS;
    if (value instanceof BigDecimal decimal) {
      return decimal.unscaledValue().longValueExact();
    } else if (value instanceof LocalDate date) {
      return date.toEpochDay();
    } else if (value instanceof LocalTime time) {
      return DateTimeUtil.microsFromTime(time);
    } else if (value instanceof LocalDateTime time) {
      return nanos ? DateTimeUtil.nanosFromTimestamp(time) : DateTimeUtil.microsFromTimestamp(time);
    } else if (value instanceof OffsetDateTime time) {
      return nanos
          ? DateTimeUtil.nanosFromTimestamptz(time)
          : DateTimeUtil.microsFromTimestamptz(time);
    }
    return ((Number) value).longValue();
  }

  static byte[] bytes(Object value) {
    if (value instanceof UUID uuid) {
      return UUIDUtil.convert(uuid);
    }
    return value instanceof ByteBuffer buffer ? ByteBuffers.toByteArray(buffer) : (byte[]) value;
  }

  private static void variant(Column.Structs column, Variant variant) {
    byte[] metadata = new byte[variant.metadata().sizeInBytes()];
    byte[] value = new byte[variant.value().sizeInBytes()];
    variant.metadata().writeTo(ByteBuffer.wrap(metadata).order(ByteOrder.LITTLE_ENDIAN), 0);
    variant.value().writeTo(ByteBuffer.wrap(value).order(ByteOrder.LITTLE_ENDIAN), 0);
    ((Column.Binaries) column.field(0)).append(metadata);
    ((Column.Binaries) column.field(1)).append(value);
    column.endStruct();
  }

  private static void struct(Column.Structs column, List<Field> fields, List<?> values) {
    for (int i = 0; i < fields.size(); i++) {
      append(column.field(i), fields.get(i).type(), values.get(i));
    }
    column.endStruct();
  }

  private static void list(Column.Lists column, List<Field> children, Object value) {
    if (value instanceof Map<?, ?> map) {
      map.forEach(
          (k, v) -> struct((Column.Structs) column.elements(), children, Arrays.asList(k, v)));
    } else {
      ((List<?>) value).forEach(e -> append(column.elements(), children.get(0).type(), e));
    }
    column.endList();
  }
}
