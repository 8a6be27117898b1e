package dev.frazil.spark.comet;

import dev.frazil.bridge.Columns;
import dev.frazil.bridge.Type;
import dev.frazil.spark.row.SparkTypes;
import org.apache.comet.vector.NativeUtil;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.util.TaskCompletionListener;

/** Takes one task's batches from Comet. */
public final class CometVectors {
  private final NativeUtil comet = ofTask();
  private final Columns.Importer importer;

  public CometVectors(int columns) {
    importer = new Columns.Importer(columns);
  }

  /** Comet's helper for the Arrow C data interface, which is closed with the task. */
  static NativeUtil ofTask() {
    NativeUtil comet = new NativeUtil();
    TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> comet.close());
    return comet;
  }

  /** Whether Comet lays these types out as Frazil does. Its times and variants differ. */
  public static boolean canExport(StructType schema) {
    return isAlike(SparkTypes.type(schema, ""));
  }

  private static boolean isAlike(Type type) {
    return type.kind() != Type.Kind.TIME
        && type.kind() != Type.Kind.VARIANT
        && type.children().stream().allMatch(part -> isAlike(part.type()));
  }

  public Columns take(ColumnVector[] vectors, int rows) {
    ColumnarBatch batch = new ColumnarBatch(vectors, rows);
    return importer.take(rows, (arrays, schemas) -> comet.exportBatch(arrays, schemas, batch));
  }
}
