package dev.frazil.bridge;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;

/**
 * Turns one task's rows into durable files. It never commits any. One thread at a time may write,
 * and any may close it.
 *
 * <p>The rows or messages of the plan's input are appended to the writer itself. Rows that name
 * their tables come through {@link #addInput}. After any exception the writer can only be closed.
 */
public final class Writer implements BatchSink, AutoCloseable {
  // Row kinds, numbered as Flink numbers them.
  public static final byte INSERT = 0;
  public static final byte UPDATE_BEFORE = 1;
  public static final byte UPDATE_AFTER = 2;
  public static final byte DELETE = 3;

  /**
   * The files of one flush.
   *
   * @param pending what the committer needs, as versioned bytes; null if nothing was written
   * @param referencedDataFiles how many data files its position deletes refer to
   */
  public record Flush(
      Bytes pending,
      List<Long> dataFileSizes,
      List<Long> deleteFileSizes,
      long referencedDataFiles,
      long records,
      RecordCounts recordCounts) {
    /** Describes the pending files of an earlier flush. */
    public static Flush of(Bytes pending) {
      Json json = Json.decode(Native.call(() -> Native.pendingDescribe(pending.array())));
      return new Flush(
          pending,
          json.get("data-file-sizes").list(Json::number),
          json.get("delete-file-sizes").list(Json::number),
          json.get("referenced-data-files").number(),
          json.get("records").number(),
          new RecordCounts(
              json.get("record-counts").get("rows").number(),
              json.get("record-counts").get("dirty").number()));
    }
  }

  /**
   * The statistics of a key index.
   *
   * @param keys the number of keys, including deleted ones that have not been dropped yet
   * @param rowsLoaded the rows that the index has loaded from other writers' files
   * @param rowsToLoad the rows that it has set out to load
   */
  public record Index(
      long keys, long memoryBytes, long spilledBytes, long rowsLoaded, long rowsToLoad) {
    public static final Index ZERO = new Index(0, 0, 0, 0, 0);
  }

  /** The number of the input of messages. */
  private static final int MESSAGES = -1;

  /** All inputs together may buffer this many times the size of one batch. */
  private static final int BATCHES = 4;

  /**
   * An input that {@link #addInput} gave is closed once it has had no rows for this many flushes.
   * The core forgets a table after twice as many.
   */
  public static final int IDLE_FLUSHES = 50;

  private final boolean setsAside;
  private final long batchBytes;
  private final List<Input> inputs = new CopyOnWriteArrayList<>();
  private final Map<String, Lane> lanes = new HashMap<>();

  /** The plan's input. */
  private final Input first;

  private long allocated;
  private long indexHandle;
  private Index index = Index.ZERO;
  private final long handle;
  private volatile long memory;
  private volatile long peakMemory;

  /** Opens a writer that any key may come to. */
  public Writer(WritePlan plan, int task, long attempt, String spillDirectory) {
    this(plan, task, attempt, spillDirectory, Owners.UNKNOWN);
  }

  /** Opens a writer that keeps to its plan's schema and spec. */
  public Writer(WritePlan plan, int task, long attempt, String spillDirectory, Owners owners) {
    this(plan, task, attempt, spillDirectory, owners, 0);
  }

  /**
   * Opens a writer.
   *
   * @param task the task's index
   * @param attempt the task's attempt, used only in file names
   * @param spillDirectory where rows wait when memory is short; null for {@code java.io.tmpdir}
   * @param writers the number of writers in the job. With 0, the writer keeps to its plan's schema
   *     and spec; otherwise it follows changes to the table.
   */
  public Writer(
      WritePlan plan, int task, long attempt, String spillDirectory, Owners owners, int writers) {
    setsAside = plan.setsAside();
    String spill = spillDirectory == null ? System.getProperty("java.io.tmpdir") : spillDirectory;
    byte[] settings =
        Json.encode(
            Json.object(
                "table",
                plan.table().toJson(),
                "task",
                Json.object(
                    "task",
                    task,
                    "attempt",
                    attempt,
                    "owners",
                    owners.toJson(),
                    "writers",
                    writers == 0 ? null : writers,
                    "out-of-order",
                    plan.outOfOrder(),
                    "spill-directory",
                    spill)));
    handle = Native.call(() -> Native.writerOpen(plan.bytes(), settings));
    try {
      batchBytes = Native.writerBatchBytes(handle);
      first = new Input(plan.isDynamic() ? MESSAGES : 0, plan.input(), new Lane());
    } catch (RuntimeException e) {
      Native.close(handle);
      throw e;
    }
    indexHandle = Native.writerIndex(handle);
  }

  /**
   * Remembers which of a table's inputs got the last row, so that the table's rows stay in order.
   */
  private static final class Lane {
    Input last;
  }

  /** Rows of one shape for one table. */
  public final class Input implements RowSink {
    private final int number;
    private final Lane lane;
    private final ArrowBatch batch;
    private long counted;
    private int idleFlushes;

    private Input(int number, List<Field> columns, Lane lane) {
      this.number = number;
      this.lane = lane;
      batch = new ArrowBatch(columns, batchBytes, setsAside && number != MESSAGES);
      inputs.add(this);
    }

    /**
     * Call this before each row. It first sends the rows that another input of the same table has
     * buffered, which keeps the table's rows in order.
     */
    public void begin() {
      if (lane.last != this && lane.last != null) {
        lane.last.drain();
        lane.last.account();
      }
      lane.last = this;
    }

    /** Whether it has been closed for being {@linkplain #IDLE_FLUSHES idle}. */
    public boolean isClosed() {
      return idleFlushes > IDLE_FLUSHES;
    }

    @Override
    public ArrowBatch batch() {
      return batch;
    }

    @Override
    public void endRow(byte kind) {
      if (batch.endRow(kind)) {
        drain();
      }
      account();
    }

    /**
     * Writes out and frees all batches if they are too large together. Call it after draining too,
     * which may grow a batch.
     */
    private void account() {
      if (batch.allocated() != counted) {
        allocated += batch.allocated() - counted;
        counted = batch.allocated();
        if (allocated > BATCHES * batchBytes) {
          inputs.forEach(Input::release);
          allocated = 0;
        }
      }
    }

    private void drain() {
      if (batch.rows() > 0) {
        idleFlushes = 0;
        byte[] rejections = batch.takeRejections();
        batch.export(
            (array, schema) -> Native.writerWrite(handle, number, array, schema, rejections));
        measure();
      }
    }

    private void release() {
      drain();
      batch.release();
      counted = 0;
    }
  }

  /**
   * Under a dynamic plan, prepares for rows of a table, which it creates if it is missing.
   *
   * @param branch null for that of the options
   * @param partitioning the fields that a new table is partitioned by, as SQL spells them
   */
  public Input addInput(
      String table,
      String branch,
      List<Field> columns,
      List<String> keys,
      List<String> partitioning) {
    byte[] target =
        Json.encode(
            Json.object(
                "table", table,
                "branch", branch,
                "columns", Field.toJson(columns),
                "keys", keys,
                "partitioning", partitioning));
    int number = Native.call(() -> Native.writerAddInput(handle, target));
    // Rows with no key need no order.
    Lane lane = keys.isEmpty() ? new Lane() : lanes.computeIfAbsent(table, name -> new Lane());
    return new Input(number, columns, lane);
  }

  @Override
  public ArrowBatch batch() {
    return first.batch();
  }

  @Override
  public void endRow(byte kind) {
    first.endRow(kind);
  }

  /**
   * Writes a batch from another producer of the Arrow C data interface. The array is released on
   * this thread before the call returns, also when it fails; the schema is only read.
   */
  public void write(long arrayAddress, long schemaAddress) {
    try {
      first.drain();
    } catch (RuntimeException e) {
      Native.releaseArray(arrayAddress);
      throw e;
    }
    Native.writerWrite(handle, first.number, arrayAddress, schemaAddress, null);
    measure();
  }

  @Override
  public void write(Columns columns) {
    first.drain();
    Native.writerWriteColumns(handle, columns.handle);
    measure();
  }

  /** Writes the rows that a {@link Packer} of the same plan has packed. */
  public void writePack(Packer.Pack pack) {
    first.drain();
    Native.writerWritePack(handle, pack.bytes());
    measure();
  }

  /** Finishes every open file, and returns once all are durable. The writer stays usable. */
  public Flush flush() {
    for (Input input : inputs) {
      input.drain();
      input.account();
    }
    closeIdleInputs();
    byte[] pending = Native.call(() -> Native.writerFlush(handle));
    measure();
    return pending.length == 0
        ? new Flush(null, List.of(), List.of(), 0, 0, RecordCounts.ZERO)
        : Flush.of(new Bytes(pending));
  }

  private void closeIdleInputs() {
    for (Input input : inputs) {
      if (input != first && ++input.idleFlushes > IDLE_FLUSHES) {
        allocated -= input.counted;
        input.batch.close();
        input.lane.last = input.lane.last == input ? null : input.lane.last;
      }
    }
    if (inputs.removeIf(Input::isClosed)) {
      lanes.values().retainAll(inputs.stream().map(it -> it.lane).collect(Collectors.toSet()));
    }
  }

  /** Native bytes in use after the last batch. Any thread may ask. */
  public long memory() {
    return memory;
  }

  /** The most native bytes in use so far. Any thread may ask. */
  public long peakMemory() {
    return peakMemory;
  }

  /** The key index's statistics, all zero without an index. Any thread may ask, even in a flush. */
  public synchronized Index index() {
    if (indexHandle != 0) {
      Json json = Json.decode(Native.indexDescribe(indexHandle));
      index =
          new Index(
              json.get("keys").number(),
              json.get("memory-bytes").number(),
              json.get("spilled-bytes").number(),
              json.get("rows-loaded").number(),
              json.get("rows-to-load").number());
    }
    return index;
  }

  /** Frees everything, and deletes the files that no flush has returned. Idempotent. */
  @Override
  public void close() {
    synchronized (this) {
      index();
      Native.close(indexHandle);
      indexHandle = 0;
    }
    inputs.forEach(input -> input.batch.close());
    Native.run(() -> Native.close(handle));
    memory = 0;
  }

  private void measure() {
    memory = Native.writerMemory(handle, false);
    peakMemory = Native.writerMemory(handle, true);
  }
}
