package dev.frazil.spark.write;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.spark.row.RowWriter;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.executor.OutputMetrics;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.write.DataWriter;
import org.apache.spark.sql.connector.write.DataWriterFactory;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.connector.write.streaming.StreamingDataWriterFactory;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.Utils;

/** One attempt of one task. Its files count only if its message reaches the driver's commit. */
final class TaskWriter implements DataWriter<InternalRow> {
  record Factory(WritePlan plan, StructType schema)
      implements DataWriterFactory, StreamingDataWriterFactory {
    @Override
    public DataWriter<InternalRow> createWriter(int partition, long task) {
      return new TaskWriter(this, partition, task);
    }

    @Override
    public DataWriter<InternalRow> createWriter(int partition, long task, long epoch) {
      return createWriter(partition, task);
    }
  }

  /** A task's pending files, which are null if it had no rows. */
  record Message(Bytes pending) implements WriterCommitMessage {}

  private final Factory factory;
  private final int partition;
  private final long task;

  /** Opened at the first row: after a shuffle most tasks of a small batch get none. */
  private Writer writer;

  private RowWriter rows;

  private TaskWriter(Factory factory, int partition, long task) {
    this.factory = factory;
    this.partition = partition;
    this.task = task;
  }

  @Override
  public void write(InternalRow row) {
    if (rows == null) {
      writer =
          new Writer(factory.plan(), partition, task, Utils.getLocalDir(SparkEnv.get().conf()));
      rows = new RowWriter(factory.schema(), writer);
    }
    rows.write(row);
  }

  @Override
  public WriterCommitMessage commit() {
    if (writer == null) {
      return new Message(null);
    }
    Writer.Flush flush = writer.flush();
    OutputMetrics metrics = TaskContext.get().taskMetrics().outputMetrics();
    metrics.setRecordsWritten(flush.records());
    metrics.setBytesWritten(
        Stream.concat(flush.dataFileSizes().stream(), flush.deleteFileSizes().stream())
            .reduce(0L, Long::sum));
    return new Message(flush.pending());
  }

  @Override
  public void abort() {
    close();
  }

  @Override
  public void close() {
    if (writer != null) {
      writer.close();
    }
  }
}
