package dev.frazil.bridge;

import java.util.ArrayList;
import java.util.List;

/** Reads one split, a batch at a time. One thread at a time may read, and any may close it. */
public final class Reader implements AutoCloseable {
  /** The bytes that a split reads of one data file. */
  public record FileRange(String path, long start, long length) {}

  private final ScanPlan plan;
  private final Bytes split;

  /** The current batch: a struct of the columns, followed by the rows' positions. */
  private final Vector batch;

  private final boolean keepBytes;
  private final long handle;
  private final Vector positions;
  private int file;
  private long bytesRead;
  private long batchBytes;
  private boolean fillsVectors = true;

  /**
   * Opens a split. The catalog is contacted only if it supplies the storage's settings or
   * credentials.
   *
   * @param file with {@code row}, where to resume: a {@link #file} and a {@link #position}
   * @param keepBytes whether a batch's strings must stay intact after the next batch is read
   * @param spillDirectory where deletes and changes wait when memory is short
   */
  public Reader(
      ScanPlan plan, Bytes split, int file, long row, boolean keepBytes, String spillDirectory) {
    this.plan = plan;
    this.split = split;
    this.keepBytes = keepBytes;
    List<Field> columns = new ArrayList<>(plan.planInfo().columns());
    columns.add(new Field("_pos", Type.of(Type.Kind.LONG), false));
    batch = new Vector(Type.struct(columns));
    positions = batch.child(columns.size() - 1);
    byte[] settings =
        Json.encode(Json.object("table", plan.table().toJson(), "spill-directory", spillDirectory));
    handle =
        Native.call(
            () -> Native.readerOpen(settings, plan.bytes().array(), split.array(), file, row));
  }

  /** Opens a split outside an engine's source. It spills to {@code java.io.tmpdir}. */
  public Reader(ScanPlan plan, Bytes split, int file, long row, boolean keepBytes) {
    this(plan, split, file, row, keepBytes, System.getProperty("java.io.tmpdir"));
  }

  /** Drops the cached deletes that the readers of this process share. */
  public static void releaseCaches() {
    Native.run(Native::releaseCaches);
  }

  /** A column. It stays the same object for the reader's life. */
  public Vector column(int index) {
    return batch.child(index);
  }

  /** Reads the next batch, and returns its number of rows: 0 at the end. */
  public int next() {
    long[] next = Native.readerNext(handle, fillsVectors);
    bytesRead = next[0];
    if (next.length == 1) {
      return 0;
    }
    file = (int) next[1];
    int rows = (int) next[2];
    if (!fillsVectors) {
      return rows;
    }
    long exported = next[3];
    try {
      if (next[5] != 0) {
        batch.check(ArrowStruct.schema(next[5]));
      }
      ArrowStruct array = ArrowStruct.array(next[4]);
      batchBytes = batch.load(array, 0, rows, keepBytes) - (long) Long.BYTES * rows;
      return rows;
    } finally {
      Native.close(exported);
    }
  }

  /**
   * Leaves later batches in native memory, for a caller that takes them through {@link #columns}.
   * The vectors, the positions and {@link #batchBytes} then stay as they are.
   */
  public void leaveBatchesNative() {
    fillsVectors = false;
  }

  /**
   * Some columns of the current batch, which the caller must close.
   *
   * @param standard whether to give them the Arrow types that Spark uses, and not those that are
   *     cheapest for a {@link BatchSink}
   */
  public Columns columns(int[] positions, boolean standard) {
    return new Columns(Native.readerColumns(handle, positions, standard));
  }

  /** The number, within the split, of the batch's file. */
  public int file() {
    return file;
  }

  /** The split's data files, by {@link #file}. A changelog or a metadata table has none. */
  public List<FileRange> files() {
    return Json.decode(Native.call(() -> Native.splitFiles(plan.bytes().array(), split.array())))
        .list(
            it ->
                new FileRange(
                    it.get("path").string(), it.get("start").number(), it.get("length").number()));
  }

  /** The position of a row of the batch. To resume after that row, pass its position plus one. */
  public long position(int row) {
    return positions.getLong(row);
  }

  /** About how large the batch's values are in memory. */
  public long batchBytes() {
    return batchBytes;
  }

  /** The bytes read from storage so far. */
  public long bytesRead() {
    return bytesRead;
  }

  /** Idempotent. */
  @Override
  public void close() {
    Native.run(() -> Native.close(handle));
  }
}
