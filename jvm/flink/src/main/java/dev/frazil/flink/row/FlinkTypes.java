package dev.frazil.flink.row;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.Type.Kind;
import java.util.Comparator;
import java.util.List;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.BigIntType;
import org.apache.flink.table.types.logical.BinaryType;
import org.apache.flink.table.types.logical.BooleanType;
import org.apache.flink.table.types.logical.DateType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.DoubleType;
import org.apache.flink.table.types.logical.FloatType;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.LocalZonedTimestampType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.TimeType;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.logical.VarBinaryType;
import org.apache.flink.table.types.logical.VarCharType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Maps types between Flink and Iceberg, as the official connector does. */
public final class FlinkTypes {
  private FlinkTypes() {}

  /**
   * The row type in which each timestamp has no zone if the table's column of its name has none.
   */
  public static RowType withZonesOf(RowType given, List<Field> columns) {
    return (RowType) withZonesOf(given, rowType(columns));
  }

  private static LogicalType withZonesOf(LogicalType given, LogicalType stored) {
    boolean isNullable = given.isNullable();
    if (given instanceof LocalZonedTimestampType time && stored instanceof TimestampType) {
      return new TimestampType(isNullable, time.getPrecision());
    } else if (given instanceof ArrayType list && stored instanceof ArrayType other) {
      return new ArrayType(isNullable, withZonesOf(list.getElementType(), other.getElementType()));
    } else if (given instanceof MapType map && stored instanceof MapType other) {
      return new MapType(
          isNullable, map.getKeyType(), withZonesOf(map.getValueType(), other.getValueType()));
    } else if (given instanceof RowType row && stored instanceof RowType other) {
      return new RowType(
          isNullable, row.getFields().stream().map(field -> withZonesOf(field, other)).toList());
    }
    return given;
  }

  private static RowType.RowField withZonesOf(RowType.RowField field, RowType stored) {
    return stored.getFields().stream()
        .filter(other -> other.getName().equalsIgnoreCase(field.getName()))
        .min(Comparator.comparing(other -> !other.getName().equals(field.getName())))
        .map(
            other ->
                new RowType.RowField(
                    field.getName(), withZonesOf(field.getType(), other.getType())))
        .orElse(field);
  }

  public static List<Field> fields(RowType row) {
    return row.getFields().stream()
        .map(
            field ->
                new Field(
                    field.getName(),
                    type(field.getType(), field.getName()),
                    field.getType().isNullable(),
                    field.getDescription().orElse(null)))
        .toList();
  }

  public static Type type(LogicalType type, String column) {
    List<LogicalType> children = type.getChildren();
    if (Variants.is(type)) {
      return Type.of(Kind.VARIANT);
    }
    return switch (type.getTypeRoot()) {
      case BOOLEAN -> Type.of(Kind.BOOLEAN);
      case TINYINT, SMALLINT, INTEGER -> Type.of(Kind.INT);
      case BIGINT -> Type.of(Kind.LONG);
      case FLOAT -> Type.of(Kind.FLOAT);
      case DOUBLE -> Type.of(Kind.DOUBLE);
      case DECIMAL ->
          Type.decimal(LogicalTypeChecks.getPrecision(type), LogicalTypeChecks.getScale(type));
      case DATE -> Type.of(Kind.DATE);
      case TIME_WITHOUT_TIME_ZONE -> Type.of(Kind.TIME);
      case TIMESTAMP_WITHOUT_TIME_ZONE ->
          Type.of(hasNanos(type) ? Kind.TIMESTAMP_NS : Kind.TIMESTAMP);
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
          Type.of(hasNanos(type) ? Kind.TIMESTAMPTZ_NS : Kind.TIMESTAMPTZ);
      case CHAR, VARCHAR -> Type.of(Kind.STRING);
      case BINARY -> Type.fixed(LogicalTypeChecks.getLength(type));
      case VARBINARY -> Type.of(Kind.BINARY);
      case ROW -> Type.struct(fields((RowType) type));
      case ARRAY -> Type.list(type(children.get(0), column), children.get(0).isNullable());
      case MULTISET -> Type.map(type(children.get(0), column), Type.of(Kind.INT), false);
      case MAP ->
          Type.map(
              type(children.get(0), column),
              type(children.get(1), column),
              children.get(1).isNullable());
      default ->
          throw new FrazilException.InvalidArgument(
              "Iceberg has no type for `" + column + "`: " + type.asSummaryString());
    };
  }

  static boolean hasNanos(LogicalType timestamp) {
    return LogicalTypeChecks.getPrecision(timestamp) > 6;
  }

  /** The columns that are stored: neither computed nor metadata. */
  public static RowType rowType(ResolvedSchema schema) {
    return (RowType) schema.toPhysicalRowDataType().getLogicalType();
  }

  public static RowType rowType(List<Field> fields) {
    return new RowType(
        fields.stream().map(f -> new RowType.RowField(f.name(), logicalType(f), f.doc())).toList());
  }

  private static LogicalType logicalType(Field field) {
    Type type = field.type();
    List<Field> children = type.children();
    LogicalType nullable =
        switch (type.kind()) {
          case BOOLEAN -> new BooleanType();
          case INT -> new IntType();
          case LONG -> new BigIntType();
          case FLOAT -> new FloatType();
          case DOUBLE -> new DoubleType();
          case DECIMAL -> new DecimalType(type.size(), type.scale());
          case DATE -> new DateType();
          case TIME -> new TimeType();
          case TIMESTAMP -> new TimestampType(6);
          case TIMESTAMPTZ -> new LocalZonedTimestampType(6);
          case TIMESTAMP_NS -> new TimestampType(9);
          case TIMESTAMPTZ_NS -> new LocalZonedTimestampType(9);
          case STRING -> new VarCharType(VarCharType.MAX_LENGTH);
          case UUID -> new BinaryType(16);
          case FIXED -> new BinaryType(type.size());
          case BINARY -> new VarBinaryType(VarBinaryType.MAX_LENGTH);
          case VARIANT -> Variants.type();
          case STRUCT -> rowType(children);
          case LIST -> new ArrayType(logicalType(children.get(0)));
          case MAP -> new MapType(logicalType(children.get(0)), logicalType(children.get(1)));
        };
    return nullable.copy(field.nullable());
  }
}
