package dev.frazil.spark.columnar;

import dev.frazil.bridge.Columns;
import dev.frazil.bridge.Type;
import dev.frazil.spark.row.SparkTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;

/** A service that takes another project's Arrow vectors uncopied. Each task has its own. */
public interface ForeignVectors {
  /** Returns null if the vectors are not of its kind. */
  Columns take(StructType schema, ColumnVector[] vectors, int rows);

  /** Whether Spark's Arrow layout of these types is Frazil's. Its times and variants differ. */
  static boolean isLaidOutAlike(StructType schema) {
    return isLaidOutAlike(SparkTypes.type(schema, ""));
  }

  private static boolean isLaidOutAlike(Type type) {
    return type.kind() != Type.Kind.TIME
        && type.kind() != Type.Kind.VARIANT
        && type.children().stream().allMatch(part -> isLaidOutAlike(part.type()));
  }
}
