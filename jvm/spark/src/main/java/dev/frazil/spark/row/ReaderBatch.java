package dev.frazil.spark.row;

import dev.frazil.bridge.Columns;
import dev.frazil.bridge.Reader;
import java.util.stream.IntStream;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** Shows a reader's current batch to Spark. */
public final class ReaderBatch extends ColumnarBatch {
  private final Reader reader;
  private final boolean isMeasured;

  /** {@code isMeasured} says that a rate limit needs each batch's size, which the vectors tell. */
  public ReaderBatch(Reader reader, StructType schema, boolean isMeasured) {
    super(
        IntStream.range(0, schema.size())
            .mapToObj(at -> new SparkVector(schema.fields()[at].dataType(), reader.column(at)))
            .toArray(ColumnVector[]::new));
    this.reader = reader;
    this.isMeasured = isMeasured;
  }

  /**
   * Some columns as they lie in native memory; see {@link Reader#columns}. Whoever calls this must
   * not read the vectors of any later batch.
   */
  public Columns nativeColumns(int[] positions, boolean standard) {
    if (!isMeasured) {
      reader.leaveBatchesNative();
    }
    return reader.columns(positions, standard);
  }
}
