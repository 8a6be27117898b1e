package dev.frazil.spark.comet;

import dev.frazil.bridge.Columns;
import dev.frazil.spark.columnar.ForeignVectors;
import java.util.Arrays;
import org.apache.comet.vector.NativeUtil;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.util.TaskCompletionListener;

/** Takes one task's batches from Comet. */
public final class CometVectors implements ForeignVectors {
  /** Null until the first of Comet's vectors, since its classes may be missing. */
  private NativeUtil comet;

  private Columns.Importer importer;

  /** For the service loader. */
  public CometVectors() {}

  /** Comet's helper for the Arrow C data interface, which is closed with the task. */
  static NativeUtil ofTask() {
    NativeUtil comet = new NativeUtil();
    TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> comet.close());
    return comet;
  }

  @Override
  public Columns take(StructType schema, ColumnVector[] vectors, int rows) {
    if (!Arrays.stream(vectors)
            .allMatch(it -> it.getClass().getName().startsWith("org.apache.comet.vector."))
        || !ForeignVectors.isLaidOutAlike(schema)) {
      return null;
    }
    if (comet == null) {
      comet = ofTask();
      importer = new Columns.Importer(vectors.length);
    }
    ColumnarBatch batch = new ColumnarBatch(vectors, rows);
    return importer.take(rows, (arrays, schemas) -> comet.exportBatch(arrays, schemas, batch));
  }
}
