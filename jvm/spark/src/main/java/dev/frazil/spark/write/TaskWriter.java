package dev.frazil.spark.write;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Owners;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.spark.Throttle;
import dev.frazil.spark.columnar.BatchRow;
import dev.frazil.spark.row.RowWriter;
import dev.frazil.spark.row.SparkTypes;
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
import org.apache.spark.sql.connector.write.DeltaWriter;
import org.apache.spark.sql.connector.write.DeltaWriterFactory;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.connector.write.streaming.StreamingDataWriterFactory;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.hash.Murmur3_x86_32;
import org.apache.spark.util.Utils;

/** One attempt of one task. Its files count only if its message reaches the driver's commit. */
final class TaskWriter implements DeltaWriter<InternalRow> {
  /**
   * Makes the writers.
   *
   * @param tasks in index mode, how many there are
   * @param bySlot whether rows were shuffled by their slot, and not their key
   * @param lineage the columns of a row's metadata, if its lineage is to be kept; else null
   * @param uuidKeys the columns whose {@link UuidSpellings} are noted
   */
  record Factory(
      WritePlan plan,
      StructType schema,
      int tasks,
      boolean bySlot,
      Throttle.Job rate,
      StructType lineage,
      List<List<String>> uuidKeys)
      implements DeltaWriterFactory, StreamingDataWriterFactory {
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
      return SparkTypes.isCollated(Keys.type(schema, key));
    }

    @Override
    public DeltaWriter<InternalRow> createWriter(int partition, long task) {
      return new TaskWriter(this, partition, task);
    }

    @Override
    public DataWriter<InternalRow> createWriter(int partition, long task, long epoch) {
      return createWriter(partition, task);
    }
  }

  /**
   * A task's pending files and the rows that it deleted. Each is null if there are none. Spark may
   * serialize it with Kryo, which takes no records and no immutable lists.
   */
  static final class Message implements WriterCommitMessage {
    private static final long serialVersionUID = 1L;

    private final Bytes pending;
    private final Bytes deletions;
    private final UuidSpellings[] spellings;

    Message(Bytes pending, Bytes deletions, List<UuidSpellings> spellings) {
      this.pending = pending;
      this.deletions = deletions;
      this.spellings = spellings.toArray(UuidSpellings[]::new);
    }

    Bytes pending() {
      return pending;
    }

    Bytes deletions() {
      return deletions;
    }

    List<UuidSpellings> spellings() {
      return List.of(spellings);
    }
  }

  private static final int SHUFFLE_SEED = 42;

  private final Factory factory;
  private final int partition;
  private final long task;
  private final List<UuidSpellings> spellings;

  /** Opened at the first row: after a shuffle most tasks of a small batch get none. */
  private Writer writer;

  private RowWriter rows;
  private Lineage lineage;
  private DeletedRows deleted;
  private Writer.Index index = Writer.Index.ZERO;
  private Message message;
  private long dirty;

  /** Null without a rate limit. */
  private Throttle throttle;

  private UnsafeProjection binary;

  private TaskWriter(Factory factory, int partition, long task) {
    this.factory = factory;
    this.partition = partition;
    this.task = task;
    spellings =
        factory.uuidKeys().stream().map(key -> new UuidSpellings(factory.schema(), key)).toList();
  }

  @Override
  public void insert(InternalRow row) {
    write(null, row);
  }

  @Override
  public void delete(InternalRow metadata, InternalRow id) {
    deleted = deleted == null ? new DeletedRows() : deleted;
    deleted.add(id);
  }

  @Override
  public void update(InternalRow metadata, InternalRow id, InternalRow row) {
    delete(metadata, id);
    append(metadata, row, true);
  }

  /** Since Spark 4, a row that is copied comes with its metadata. */
  @SuppressWarnings("MissingOverride")
  public void write(InternalRow metadata, InternalRow row) {
    append(metadata, row, false);
  }

  private void append(InternalRow metadata, InternalRow row, boolean isChanged) {
    if (rows == null) {
      writer =
          new Writer(
              factory.plan(),
              partition,
              task,
              Utils.getLocalDir(SparkEnv.get().conf()),
              factory.owners());
      lineage =
          factory.lineage() == null
              ? null
              : new Lineage(writer, factory.schema().size(), factory.lineage());
      rows = new RowWriter(factory.schema(), lineage == null ? writer : lineage);
      throttle = factory.rate().open();
    }
    if (row instanceof BatchRow batch) {
      batch.writeTo(writer);
      return;
    }
    if (throttle != null) {
      throttle.pass(1, throttle.countsBytes() ? size(row) : 0);
    }
    if (lineage != null) {
      lineage.next(metadata, isChanged);
    }
    if (!spellings.isEmpty()) {
      spellings.forEach(column -> column.note(row));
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

  /** Spark 4 asks for the metrics between this and {@link #commit}, and the flush makes them. */
  @SuppressWarnings("MissingOverride")
  public void writeAll(Iterator<InternalRow> all) {
    all.forEachRemaining(this::insert);
    message = flush();
  }

  @Override
  public WriterCommitMessage commit() {
    if (message == null) {
      message = flush();
      WriteMetrics.setLate(factory.plan(), currentMetricsValues());
    }
    return message;
  }

  private Message flush() {
    Bytes deletions = deleted == null ? null : deleted.finish();
    if (writer == null) {
      return new Message(null, deletions, spellings);
    }
    if (throttle != null) {
      throttle.settle();
    }
    Writer.Flush flush = writer.flush();
    dirty = flush.recordCounts().dirty();
    index = writer.index();
    OutputMetrics metrics = TaskContext.get().taskMetrics().outputMetrics();
    metrics.setRecordsWritten(flush.records());
    metrics.setBytesWritten(
        Stream.concat(flush.dataFileSizes().stream(), flush.deleteFileSizes().stream())
            .reduce(0L, Long::sum));
    return new Message(flush.pending(), deletions, spellings);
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
    if (deleted != null) {
      deleted.close();
    }
    if (writer != null) {
      writer.close();
    }
  }
}
