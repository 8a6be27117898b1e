package dev.frazil.spark.row;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.Type.Kind;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.CharType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.VarcharType;

/** Maps types between Spark and Iceberg, as the official connector does. */
public final class SparkTypes {
  private static final Map<DataType, Kind> PLAIN =
      Map.ofEntries(
          Map.entry(DataTypes.BooleanType, Kind.BOOLEAN),
          Map.entry(DataTypes.ByteType, Kind.INT),
          Map.entry(DataTypes.ShortType, Kind.INT),
          Map.entry(DataTypes.IntegerType, Kind.INT),
          Map.entry(DataTypes.LongType, Kind.LONG),
          Map.entry(DataTypes.FloatType, Kind.FLOAT),
          Map.entry(DataTypes.DoubleType, Kind.DOUBLE),
          Map.entry(DataTypes.DateType, Kind.DATE),
          Map.entry(DataTypes.TimestampNTZType, Kind.TIMESTAMP),
          Map.entry(DataTypes.TimestampType, Kind.TIMESTAMPTZ),
          Map.entry(DataTypes.BinaryType, Kind.BINARY));

  private SparkTypes() {}

  public static List<Field> fields(StructType struct) {
    return Arrays.stream(struct.fields())
        .map(
            field ->
                new Field(
                    field.name(),
                    type(field.dataType(), field.name()),
                    field.nullable(),
                    field.getComment().isDefined() ? field.getComment().get() : null))
        .toList();
  }

  /** The kind of a type that has no parameters, if Iceberg has it. */
  public static Optional<Kind> plainKind(DataType type) {
    return Optional.ofNullable(PLAIN.get(type));
  }

  /** The Iceberg type of a column or of something inside it. */
  public static Type type(DataType type, String column) {
    if (PLAIN.containsKey(type)) {
      return Type.of(PLAIN.get(type));
    } else if (type instanceof StringType
        || type instanceof VarcharType
        || type instanceof CharType) {
      return Type.of(Kind.STRING);
    } else if (NewTypes.kind(type) != null) {
      return Type.of(NewTypes.kind(type));
    } else if (type instanceof DecimalType decimal) {
      return Type.decimal(decimal.precision(), decimal.scale());
    } else if (type instanceof StructType struct) {
      return Type.struct(fields(struct));
    } else if (type instanceof ArrayType array) {
      return Type.list(type(array.elementType(), column), array.containsNull());
    } else if (type instanceof MapType map) {
      return Type.map(
          type(map.keyType(), column), type(map.valueType(), column), map.valueContainsNull());
    }
    throw new FrazilException.InvalidArgument(
        "Iceberg has no type for `" + column + "`: " + type.simpleString());
  }

  /** Whether it is text that Spark does not compare by its bytes. */
  public static boolean isCollated(DataType type) {
    return NewTypes.isCollated(type);
  }

  /** Fails if a new column has a collation anywhere, which the table could not keep. */
  public static void refuseCollations(DataType type, String column) {
    if (type instanceof StructType struct) {
      Arrays.stream(struct.fields()).forEach(f -> refuseCollations(f.dataType(), f.name()));
    } else if (type instanceof ArrayType array) {
      refuseCollations(array.elementType(), column);
    } else if (type instanceof MapType map) {
      List.of(map.keyType(), map.valueType()).forEach(part -> refuseCollations(part, column));
    } else if (isCollated(type)) {
      throw new FrazilException.Unsupported(
          "Iceberg has no collations, and `%s` is %s; make it a plain STRING"
              .formatted(column, type.sql()));
    }
  }

  /** The names that lead to a field, as text that Spark parses back into them. */
  public static String quote(List<String> path) {
    return String.join(
        ".", path.stream().map(name -> "`" + name.replace("`", "``") + "`").toList());
  }

  public static StructType struct(List<Field> fields) {
    return DataTypes.createStructType(fields.stream().map(SparkTypes::field).toList());
  }

  private static StructField field(Field field) {
    DataType type = dataType(field.type());
    StructField result = DataTypes.createStructField(field.name(), type, field.nullable());
    if (field.doc() != null) {
      result = result.withComment(field.doc());
    }
    if (field.writeDefault() != null && field.type().children().isEmpty()) {
      String sql = literal(field.writeDefault(), type);
      result = result.withCurrentDefaultValue(sql).withExistenceDefaultValue(sql);
    }
    return result;
  }

  /** Iceberg's text form of a primitive as SQL. Hexadecimal needs no escaping under any setting. */
  private static String literal(String text, DataType type) {
    if (type.equals(DataTypes.BinaryType)) {
      return "X'" + text + "'";
    }
    String hex = HexFormat.of().formatHex(text.getBytes(UTF_8));
    return "CAST(CAST(X'" + hex + "' AS STRING) AS " + type.sql() + ")";
  }

  /** Spark has no nanoseconds: it sees such columns in microseconds. */
  public static DataType dataType(Type type) {
    List<Field> children = type.children();
    return switch (type.kind()) {
      case BOOLEAN -> DataTypes.BooleanType;
      case INT -> DataTypes.IntegerType;
      case LONG -> DataTypes.LongType;
      case FLOAT -> DataTypes.FloatType;
      case DOUBLE -> DataTypes.DoubleType;
      case DECIMAL -> DataTypes.createDecimalType(type.size(), type.scale());
      case DATE -> DataTypes.DateType;
      case TIME, VARIANT -> NewTypes.dataType(type.kind());
      case TIMESTAMP, TIMESTAMP_NS -> DataTypes.TimestampNTZType;
      case TIMESTAMPTZ, TIMESTAMPTZ_NS -> DataTypes.TimestampType;
      case STRING, UUID -> DataTypes.StringType;
      case FIXED, BINARY -> DataTypes.BinaryType;
      case STRUCT -> struct(children);
      case LIST ->
          DataTypes.createArrayType(dataType(children.get(0).type()), children.get(0).nullable());
      case MAP ->
          DataTypes.createMapType(
              dataType(children.get(0).type()),
              dataType(children.get(1).type()),
              children.get(1).nullable());
    };
  }
}
