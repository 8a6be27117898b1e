package dev.frazil.oracle;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.TypeUtil;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.ListType;
import org.apache.iceberg.types.Types.MapType;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.types.Types.StructType;

/** A schema with a column of every type that Frazil writes. */
public final class AllTypes {
  private static final Type INT = Types.IntegerType.get();
  private static final Type DOUBLE = Types.DoubleType.get();
  private static final Type STRING = Types.StringType.get();

  private AllTypes() {}

  /**
   * A required long {@code id}, then optional columns: {@code c_boolean, c_int, c_long, c_float,
   * c_double, c_decimal9, c_decimal18, c_decimal38, c_date, c_time, c_timestamp, c_timestamptz,
   * c_string, c_uuid, c_fixed, c_binary, c_struct, c_list, c_map, c_deep}; and on version 3 {@code
   * c_timestamp_ns, c_timestamptz_ns, c_variant}. The field ids are those that a new table gets.
   *
   * @param without columns to leave out, for an engine or a reader that lacks their type
   */
  public static Schema schema(int formatVersion, String... without) {
    List<NestedField> columns = new ArrayList<>();
    columns.add(required(1, "id", Types.LongType.get()));
    add(columns, "c_boolean", Types.BooleanType.get());
    add(columns, "c_int", INT);
    add(columns, "c_long", Types.LongType.get());
    add(columns, "c_float", Types.FloatType.get());
    add(columns, "c_double", DOUBLE);
    add(columns, "c_decimal9", Types.DecimalType.of(9, 2));
    add(columns, "c_decimal18", Types.DecimalType.of(18, 6));
    add(columns, "c_decimal38", Types.DecimalType.of(38, 10));
    add(columns, "c_date", Types.DateType.get());
    add(columns, "c_time", Types.TimeType.get());
    add(columns, "c_timestamp", Types.TimestampType.withoutZone());
    add(columns, "c_timestamptz", Types.TimestampType.withZone());
    add(columns, "c_string", STRING);
    add(columns, "c_uuid", Types.UUIDType.get());
    add(columns, "c_fixed", Types.FixedType.ofLength(5));
    add(columns, "c_binary", Types.BinaryType.get());
    add(
        columns,
        "c_struct",
        StructType.of(
            required(101, "a", INT),
            optional(102, "b", STRING),
            optional(103, "inner", StructType.of(optional(104, "x", DOUBLE)))));
    add(columns, "c_list", ListType.ofOptional(105, INT));
    add(columns, "c_map", MapType.ofOptional(106, 107, STRING, DOUBLE));
    add(
        columns,
        "c_deep",
        ListType.ofRequired(
            108,
            StructType.of(
                optional(109, "tags", ListType.ofOptional(110, STRING)),
                required(
                    111,
                    "amounts",
                    MapType.ofRequired(112, 113, INT, Types.DecimalType.of(20, 3))))));
    if (formatVersion >= 3) {
      add(columns, "c_timestamp_ns", Types.TimestampNanoType.withoutZone());
      add(columns, "c_timestamptz_ns", Types.TimestampNanoType.withZone());
    }
    // The oldest engines have no such type.
    if (formatVersion >= 3 && !"false".equals(System.getProperty("frazil.test.variants"))) {
      add(columns, "c_variant", Types.VariantType.get());
    }
    Set<String> dropped = Set.of(without);
    columns.removeIf(column -> dropped.contains(column.name()));
    return TypeUtil.assignIncreasingFreshIds(new Schema(columns));
  }

  private static void add(List<NestedField> columns, String name, Type type) {
    columns.add(optional(columns.size() + 1, name, type));
  }
}
