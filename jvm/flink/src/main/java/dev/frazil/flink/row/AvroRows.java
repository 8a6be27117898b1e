package dev.frazil.flink.row;

import dev.frazil.bridge.FrazilException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.Conversions;
import org.apache.avro.LogicalTypes;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericFixed;
import org.apache.avro.generic.GenericRecord;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * Converts between Avro's generic records and Flink's {@link Row}s. Flink's own converters take
 * every timestamp for milliseconds, whatever the schema says.
 */
public final class AvroRows {
  private AvroRows() {}

  /** The schema less a union with null around it. */
  private static Schema present(Schema schema) {
    if (!schema.isUnion()) {
      return schema;
    }
    List<Schema> others = schema.getTypes().stream().filter(type -> !type.isNullable()).toList();
    if (others.size() != 1) {
      throw new FrazilException.Unsupported("Iceberg has no type for the union " + schema);
    }
    return others.get(0);
  }

  private static String logical(Schema schema) {
    return schema.getLogicalType() == null ? "" : schema.getLogicalType().getName();
  }

  private static ChronoUnit unit(Schema schema) {
    return logical(schema).endsWith("millis")
        ? ChronoUnit.MILLIS
        : logical(schema).endsWith("micros") ? ChronoUnit.MICROS : ChronoUnit.NANOS;
  }

  /** Iceberg's own Avro schemas mark a timestamp without a zone by this property. */
  private static boolean isLocal(Schema schema) {
    return logical(schema).startsWith("local-")
        || Boolean.FALSE.equals(schema.getObjectProp("adjust-to-utc"));
  }

  /** The Flink type that holds a schema's values. */
  public static DataType dataType(Schema whole) {
    Schema schema = present(whole);
    int digits = unit(schema) == ChronoUnit.NANOS ? 9 : 6;
    DataType type;
    if (schema.getLogicalType() instanceof LogicalTypes.Decimal decimal) {
      type = DataTypes.DECIMAL(decimal.getPrecision(), decimal.getScale());
    } else if (logical(schema).contains("timestamp")) {
      type = isLocal(schema) ? DataTypes.TIMESTAMP(digits) : DataTypes.TIMESTAMP_LTZ(digits);
    } else if (logical(schema).startsWith("time-")) {
      type = DataTypes.TIME(3);
    } else {
      type =
          switch (schema.getType()) {
            case BOOLEAN -> DataTypes.BOOLEAN();
            case INT -> logical(schema).equals("date") ? DataTypes.DATE() : DataTypes.INT();
            case LONG -> DataTypes.BIGINT();
            case FLOAT -> DataTypes.FLOAT();
            case DOUBLE -> DataTypes.DOUBLE();
            case STRING, ENUM -> DataTypes.STRING();
            case BYTES -> DataTypes.BYTES();
            case FIXED -> DataTypes.BINARY(schema.getFixedSize());
            case ARRAY -> DataTypes.ARRAY(dataType(schema.getElementType()).nullable());
            case MAP ->
                DataTypes.MAP(DataTypes.STRING().notNull(), dataType(schema.getValueType()));
            case RECORD ->
                DataTypes.ROW(
                    schema.getFields().stream()
                        .map(field -> DataTypes.FIELD(field.name(), dataType(field.schema())))
                        .toList());
            default -> throw new FrazilException.Unsupported("Iceberg has no type for " + schema);
          };
    }
    return whole.isNullable() ? type : type.notNull();
  }

  private static Object toFlink(Object value, Schema whole) {
    Schema schema = present(whole);
    if (value instanceof GenericRecord record) {
      return Row.of(
          schema.getFields().stream()
              .map(field -> toFlink(record.get(field.name()), field.schema()))
              .toArray());
    } else if (value instanceof Collection<?> elements) {
      Object[] array =
          (Object[])
              java.lang.reflect.Array.newInstance(
                  dataType(schema.getElementType()).nullable().getConversionClass(), 0);
      return elements.stream()
          .map(element -> toFlink(element, schema.getElementType()))
          .toList()
          .toArray(array);
    } else if (value instanceof Map<?, ?> entries) {
      Map<Object, Object> map = new HashMap<>();
      entries.forEach(
          (key, entry) -> map.put(key.toString(), toFlink(entry, schema.getValueType())));
      return map;
    } else if (value instanceof ByteBuffer || value instanceof GenericFixed) {
      ByteBuffer buffer =
          value instanceof GenericFixed fixed
              ? ByteBuffer.wrap(fixed.bytes())
              : ((ByteBuffer) value).duplicate();
      byte[] bytes = new byte[buffer.remaining()];
      buffer.get(bytes);
      return schema.getLogicalType() instanceof LogicalTypes.Decimal decimal
          ? new BigDecimal(new BigInteger(bytes), decimal.getScale())
          : bytes;
    } else if (value instanceof Number number && logical(schema).contains("timestamp")) {
      Instant time = Instant.EPOCH.plus(number.longValue(), unit(schema));
      return isLocal(schema) ? LocalDateTime.ofInstant(time, ZoneOffset.UTC) : time;
    } else if (value instanceof Number number && logical(schema).startsWith("time-")) {
      return LocalTime.MIDNIGHT.plus(number.longValue(), unit(schema));
    } else if (value instanceof Integer days && logical(schema).equals("date")) {
      return LocalDate.ofEpochDay(days);
    }
    boolean isText = schema.getType() == Schema.Type.STRING || schema.getType() == Schema.Type.ENUM;
    return isText && value != null ? value.toString() : value;
  }

  private static Object toAvro(Object value, Schema whole) {
    Schema schema = present(whole);
    if (value instanceof Row row) {
      GenericRecord record = new GenericData.Record(schema);
      schema
          .getFields()
          .forEach(
              field -> record.put(field.pos(), toAvro(row.getField(field.pos()), field.schema())));
      return record;
    } else if (value instanceof Object[] elements) {
      List<Object> list = new ArrayList<>();
      for (Object element : elements) {
        list.add(toAvro(element, schema.getElementType()));
      }
      return list;
    } else if (value instanceof Map<?, ?> entries) {
      Map<Object, Object> map = new HashMap<>();
      entries.forEach((key, entry) -> map.put(key, toAvro(entry, schema.getValueType())));
      return map;
    } else if (value instanceof BigDecimal decimal) {
      var conversion = new Conversions.DecimalConversion();
      return schema.getType() == Schema.Type.FIXED
          ? conversion.toFixed(decimal, schema, schema.getLogicalType())
          : conversion.toBytes(decimal, schema, schema.getLogicalType());
    } else if (value instanceof byte[] bytes) {
      return schema.getType() == Schema.Type.FIXED
          ? new GenericData.Fixed(schema, bytes)
          : ByteBuffer.wrap(bytes);
    } else if (value instanceof LocalDateTime time) {
      return toAvro(time.toInstant(ZoneOffset.UTC), schema);
    } else if (value instanceof Instant time) {
      long nanos = unit(schema).getDuration().toNanos();
      return time.getEpochSecond() * (1_000_000_000 / nanos) + time.getNano() / nanos;
    } else if (value instanceof LocalTime time && schema.getType() == Schema.Type.INT) {
      return (int) (time.toNanoOfDay() / 1_000_000);
    } else if (value instanceof LocalTime time) {
      return time.toNanoOfDay() / 1000;
    } else if (value instanceof LocalDate date) {
      return (int) date.toEpochDay();
    }
    return value != null && schema.getType() == Schema.Type.ENUM
        ? new GenericData.EnumSymbol(schema, value)
        : value;
  }

  /** For a sink. */
  public record ToRow(Schema schema) implements MapFunction<GenericRecord, Row> {
    @Override
    public Row map(GenericRecord record) {
      return (Row) toFlink(record, schema);
    }
  }

  /** For a source. */
  public record ToRecord(Schema schema) implements MapFunction<Row, GenericRecord> {
    @Override
    public GenericRecord map(Row row) {
      if (row.getKind() != RowKind.INSERT) {
        throw new FrazilException.InvalidArgument(
            "An Avro record cannot stand for a change of the kind " + row.getKind());
      }
      return (GenericRecord) toAvro(row, schema);
    }
  }
}
