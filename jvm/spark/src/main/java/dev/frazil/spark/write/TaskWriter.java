package dev.frazil.spark.write;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Owners;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.spark.Throttle;
import dev.frazil.spark.row.RowWriter;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.executor.OutputMetrics;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;
import org.apache.spark.sql.connector.write.DataWriter;
import org.apache.spark.sql.connector.write.DataWriterFactory;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.connector.write.streaming.StreamingDataWriterFactory;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.hash.Murmur3_x86_32;
import org.apache.spark.util.Utils;

/** One attempt of one task. Its files count only if its message reaches the driver's commit. */
final class TaskWriter implements DataWriter<InternalRow> {
  /**
   * Makes the writers.
   *
   * @param tasks in index mode, how many there are
   * @param bySlot whether rows were shuffled by their slot, and not their key
   */
  record Factory(WritePlan plan, StructType schema, int tasks, boolean bySlot, Throttle.Job rate)
      implements DataWriterFactory, StreamingDataWriterFactory {
    Owners owners() {
      if (bySlot) {
        return Owners.ofSlots(
            plan, slot -> Math.floorMod(Murmur3_x86_32.hashLong(slot, SHUFFLE_SEED), tasks));
      }
      return plan.indexed() && plan.keys().stream().noneMatch(this::isCollated)
          ? Owners.ofSpark(tasks)
          : Owners.UNKNOWN;
    }

    /** Spark does not shuffle such text by its bytes. */
    private boolean isCollated(List<String> key) {
      DataType type = schema;
      for (String name : key) {
        type = ((StructType) type).apply(name).dataType();
      }
      return type instanceof StringType && !type.equals(DataTypes.StringType);
    }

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

  private static final int SHUFFLE_SEED = 42;

  private final Factory factory;
  private final int partition;
  private final long task;

  /** Opened at the first row: after a shuffle most tasks of a small batch get none. */
  private Writer writer;

  private RowWriter rows;
  private Writer.Index index = new Writer.Index(0, 0, 0, 0, 0);
  private Message message;
  private long dirty;

  /** Null without a rate limit. */
  private Throttle throttle;

  private UnsafeProjection binary;

  private TaskWriter(Factory factory, int partition, long task) {
    this.factory = factory;
    this.partition = partition;
    this.task = task;
  }

  @Override
  public void write(InternalRow row) {
    if (rows == null) {
      writer =
          new Writer(
              factory.plan(),
              partition,
              task,
              Utils.getLocalDir(SparkEnv.get().conf()),
              factory.owners());
      rows = new RowWriter(factory.schema(), writer);
      throttle = factory.rate().open();
    }
    if (throttle != null) {
      throttle.pass(1, throttle.countsBytes() ? size(row) : 0);
    }
    rows.write(row);
  }

  private int size(InternalRow row) {
    if (row instanceof UnsafeRow unsafe) {
      return unsafe.getSizeInBytes();
    }
    binary = binary == null ? UnsafeProjection.create(factory.schema()) : binary;
    return binary.apply(row).getSizeInBytes();
  }

  /** Spark asks for the metrics between this and {@link #commit}, and the flush makes them. */
  @Override
  public void writeAll(Iterator<InternalRow> all) {
    all.forEachRemaining(this::write);
    message = flush();
  }

  @Override
  public WriterCommitMessage commit() {
    return message == null ? flush() : message;
  }

  private Message flush() {
    if (writer == null) {
      return new Message(null);
    }
    if (throttle != null) {
      throttle.settle();
    }
    Writer.Flush flush = writer.flush();
    dirty = flush.tally().dirty();
    index = writer.index();
    OutputMetrics metrics = TaskContext.get().taskMetrics().outputMetrics();
    metrics.setRecordsWritten(flush.records());
    metrics.setBytesWritten(
        Stream.concat(flush.dataFileSizes().stream(), flush.deleteFileSizes().stream())
            .reduce(0L, Long::sum));
    return new Message(flush.pending());
  }

  @Override
  public CustomTaskMetric[] currentMetricsValues() {
    return message == null ? new CustomTaskMetric[0] : WriteMetrics.of(index, dirty);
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
