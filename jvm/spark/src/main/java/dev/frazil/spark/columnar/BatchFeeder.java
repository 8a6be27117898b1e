package dev.frazil.spark.columnar;

import dev.frazil.bridge.BatchSink;
import dev.frazil.bridge.Columns;
import dev.frazil.bridge.ForeignArray;
import dev.frazil.spark.row.ReaderBatch;
import dev.frazil.spark.row.VectorCopier;
import java.util.Arrays;
import java.util.List;
import java.util.ServiceLoader;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** Passes one task's batches to one sink: uncopied if they are in Arrow's layout. */
final class BatchFeeder {
  private final StructType schema;
  private final int[] positions;
  private final ServiceLoader<ForeignVectors> foreign =
      ServiceLoader.load(ForeignVectors.class, ForeignVectors.class.getClassLoader());
  private VectorCopier copier;

  /** {@code positions} has the batch's column for each of the schema's. */
  BatchFeeder(StructType schema, int[] positions) {
    this.schema = schema;
    this.positions = positions;
  }

  void feed(ColumnarBatch batch, BatchSink sink) {
    if (batch instanceof ReaderBatch own) {
      try (Columns columns = own.nativeColumns(positions, false)) {
        sink.write(columns);
      }
      return;
    }
    ColumnVector[] vectors =
        Arrays.stream(positions).mapToObj(batch::column).toArray(ColumnVector[]::new);
    List<ForeignArray> arrays = ArrowVectors.describe(schema, vectors, batch.numRows());
    if (arrays != null) {
      ForeignArray.write(arrays, batch.numRows(), sink);
      return;
    }
    for (ForeignVectors kind : foreign) {
      try (Columns columns = kind.take(schema, vectors, batch.numRows())) {
        if (columns != null) {
          sink.write(columns);
          return;
        }
      }
    }
    copier = copier == null ? new VectorCopier(schema, sink) : copier;
    copier.copy(vectors, batch.numRows());
  }
}
