package dev.frazil.spark.columnar;

import dev.frazil.bridge.Columns;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;

/** A service that takes another project's Arrow vectors uncopied. Each task has its own. */
public interface ForeignVectors {
  /** Returns null if the vectors are not of its kind. */
  Columns take(StructType schema, ColumnVector[] vectors, int rows);
}
