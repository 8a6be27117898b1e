package dev.frazil.bridge;

import java.util.List;

/**
 * Turns one task's rows into durable files. It never changes the table. For one thread at a time.
 *
 * <p>For each row, append one value to every {@link #column} and call {@link #endRow}. After any
 * exception the writer can only be closed.
 */
public final class Writer implements AutoCloseable {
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
      long records) {}

  /**
   * The figures of a key index.
   *
   * @param keys with those of deleted rows that are yet to be dropped
   * @param rowsLoaded the rows of other writers' files that it has read
   * @param rowsToLoad those that it has set out to read
   */
  public record Index(
      long keys, long memoryBytes, long spilledBytes, long rowsLoaded, long rowsToLoad) {}

  private final ArrowBatch batch;
  private long indexHandle;
  private Index index = new Index(0, 0, 0, 0, 0);
  private final long handle;
  private volatile long memory;
  private volatile long peakMemory;

  /** Opens a writer that any key may come to. */
  public Writer(WritePlan plan, int task, long attempt, String spillDirectory) {
    this(plan, task, attempt, spillDirectory, Owners.UNKNOWN);
  }

  /**
   * Opens a writer. It contacts the catalog only if that says how to reach the storage, and in
   * index mode at each flush.
   *
   * @param task the task's index
   * @param attempt the task's attempt, used only in file names
   * @param spillDirectory where rows wait when memory is short; null for {@code java.io.tmpdir}
   */
  public Writer(WritePlan plan, int task, long attempt, String spillDirectory, Owners owners) {
    String spill = spillDirectory == null ? System.getProperty("java.io.tmpdir") : spillDirectory;
    byte[] settings =
        Json.encode(
            Json.object(
                "table",
                plan.table().toJson(),
                "task",
                task,
                "attempt",
                attempt,
                "owners",
                owners.toJson(),
                "spill-directory",
                spill));
    handle = Native.call(() -> Native.writerOpen(plan.bytes(), settings));
    try {
      batch = new ArrowBatch(plan.input(), Native.writerBatchBytes(handle));
    } catch (RuntimeException e) {
      Native.close(handle);
      throw e;
    }
    indexHandle = Native.writerIndex(handle);
  }

  /** The builder of an input column. It stays the same for the writer's life. */
  public Column column(int index) {
    return batch.column(index);
  }

  /** Ends a row of the given kind, and hands the batch over when it is full. */
  public void endRow(byte kind) {
    if (batch.endRow(kind)) {
      drain();
    }
  }

  /**
   * Writes a batch from another producer of the Arrow C data interface. The array is released on
   * this thread before the call returns, also when it fails; the schema is only read.
   */
  public void write(long arrayAddress, long schemaAddress) {
    try {
      drain();
    } catch (RuntimeException e) {
      // A call that must fail, and that releases the array as it does.
      try {
        Native.writerWrite(0, arrayAddress, schemaAddress);
      } catch (FrazilException expected) {
        throw e;
      }
    }
    Native.run(() -> Native.writerWrite(handle, arrayAddress, schemaAddress));
    measure();
  }

  /** Finishes every open file, and returns once all are durable. The writer stays usable. */
  public Flush flush() {
    drain();
    byte[] pending = Native.call(() -> Native.writerFlush(handle));
    measure();
    if (pending.length == 0) {
      return new Flush(null, List.of(), List.of(), 0, 0);
    }
    Json json = Json.decode(Native.call(() -> Native.pendingDescribe(pending)));
    return new Flush(
        new Bytes(pending),
        json.get("data-file-sizes").list(Json::number),
        json.get("delete-file-sizes").list(Json::number),
        json.get("referenced-data-files").number(),
        json.get("records").number());
  }

  /** Native bytes in use after the last batch. Any thread may ask. */
  public long memory() {
    return memory;
  }

  /** The most native bytes in use so far. Any thread may ask. */
  public long peakMemory() {
    return peakMemory;
  }

  /** All zero without an index. Any thread may ask, also during a flush. */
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
    batch.close();
    Native.run(() -> Native.close(handle));
    memory = 0;
  }

  private void drain() {
    if (batch.rows() > 0) {
      batch.handOver((batchHandle, counts) -> Native.writerWriteBatch(handle, batchHandle, counts));
      measure();
    }
  }

  private void measure() {
    memory = Native.writerMemory(handle, false);
    peakMemory = Native.writerMemory(handle, true);
  }
}
