package dev.frazil.spark.read;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.spark.Throttle;
import dev.frazil.spark.row.ReaderBatch;
import java.util.List;
import org.apache.spark.SparkEnv;
import org.apache.spark.rdd.InputFileBlockHolder;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;
import org.apache.spark.sql.connector.read.HasPartitionKey;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;
import org.apache.spark.util.Utils;

/** Reads one split as columnar batches. */
final class SplitReader implements PartitionReader<ColumnarBatch> {
  /** A split, with its values of the fields by which the scan groups, if there are any. */
  record Partition(ScanPlan.Split split, InternalRow partitionKey) implements HasPartitionKey {
    static InputPartition[] of(ScanPlan.Planned planned) {
      return of(planned, List.of());
    }

    static InputPartition[] of(ScanPlan.Planned planned, List<DataType> keyTypes) {
      return planned.splits().stream()
          .map(split -> new Partition(split, SingleValues.row(split.key(), keyTypes)))
          .toArray(InputPartition[]::new);
    }
  }

  record Factory(ScanPlan plan, StructType schema, Throttle.Job rate)
      implements PartitionReaderFactory {
    @Override
    public boolean supportColumnarReads(InputPartition partition) {
      return true;
    }

    @Override
    public PartitionReader<ColumnarBatch> createColumnarReader(InputPartition partition) {
      // This asks the driver and may fail, so it comes before the reader, which needs closing.
      Throttle throttle = rate.open();
      Bytes split = ((Partition) partition).split().bytes();
      String spill = Utils.getLocalDir(SparkEnv.get().conf());
      return new SplitReader(new Reader(plan, split, 0, 0, false, spill), schema, throttle);
    }

    @Override
    public PartitionReader<InternalRow> createReader(InputPartition partition) {
      throw new UnsupportedOperationException("Frazil reads columns");
    }
  }

  private final Reader reader;
  private final ColumnarBatch batch;

  /** Null without a rate limit. */
  private final Throttle throttle;

  /** The split's files, asked for at the first batch, and the number of the current one. */
  private List<Reader.FileRange> files;

  private int file = -1;

  private SplitReader(Reader reader, StructType schema, Throttle throttle) {
    this.throttle = throttle;
    this.reader = reader;
    batch = new ReaderBatch(reader, schema, throttle != null);
  }

  @Override
  public boolean next() {
    batch.setNumRows(reader.next());
    announceFile();
    if (throttle != null && batch.numRows() > 0) {
      throttle.pass(batch.numRows(), reader.batchBytes());
    } else if (throttle != null) {
      throttle.settle();
    }
    return batch.numRows() > 0;
  }

  /** For {@code input_file_name()}. The rows of a changelog or a metadata table have no file. */
  private void announceFile() {
    if (batch.numRows() == 0) {
      InputFileBlockHolder.unset();
    } else if (reader.file() != file) {
      file = reader.file();
      files = files == null ? reader.files() : files;
      if (!files.isEmpty()) {
        Reader.FileRange range = files.get(file);
        InputFileBlockHolder.set(range.path(), range.start(), range.length());
      }
    }
  }

  @Override
  public ColumnarBatch get() {
    return batch;
  }

  @Override
  public CustomTaskMetric[] currentMetricsValues() {
    return new CustomTaskMetric[] {
      new Metrics.Splits().of(1), new Metrics.BytesRead().of(reader.bytesRead())
    };
  }

  @Override
  public void close() {
    reader.close();
  }
}
