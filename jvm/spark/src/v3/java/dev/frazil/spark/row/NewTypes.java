package dev.frazil.spark.row;

import dev.frazil.bridge.Column;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Type.Kind;
import java.util.Locale;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.types.DataType;

/** Variant, time and collations, which came with Spark 4. */
@SuppressWarnings("DoNotCallSuggester")
final class NewTypes {
  private NewTypes() {}

  /** Null for any other type, and so for all. */
  static Kind kind(DataType type) {
    return null;
  }

  static boolean isCollated(DataType type) {
    return false;
  }

  static DataType dataType(Kind kind) {
    throw missing(kind);
  }

  static void appendVariant(Column.Structs column, SpecializedGetters row, int at) {
    throw missing(Kind.VARIANT);
  }

  private static FrazilException missing(Kind kind) {
    return new FrazilException.Unsupported(
        "A column of the type " + kind.name().toLowerCase(Locale.ROOT) + " needs Spark 4");
  }
}
