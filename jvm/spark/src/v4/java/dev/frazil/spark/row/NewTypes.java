package dev.frazil.spark.row;

import dev.frazil.bridge.Column;
import dev.frazil.bridge.Type.Kind;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.TimeType;
import org.apache.spark.unsafe.types.VariantVal;

/** Variant, time and collations, which came with Spark 4. */
final class NewTypes {
  private NewTypes() {}

  /** Null for any other type, and for a time with more digits than Iceberg keeps. */
  static Kind kind(DataType type) {
    return type instanceof TimeType time && time.precision() <= 6
        ? Kind.TIME
        : type.equals(DataTypes.VariantType) ? Kind.VARIANT : null;
  }

  static boolean isCollated(DataType type) {
    return type instanceof StringType text && !text.isUTF8BinaryCollation();
  }

  static DataType dataType(Kind kind) {
    return kind == Kind.TIME ? new TimeType(6) : DataTypes.VariantType;
  }

  static void appendVariant(Column.Structs column, SpecializedGetters row, int at) {
    VariantVal value = row.getVariant(at);
    column.appendVariant(value.getMetadata(), value.getValue());
  }
}
