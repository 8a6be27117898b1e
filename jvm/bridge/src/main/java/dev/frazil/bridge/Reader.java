package dev.frazil.bridge;

import java.util.ArrayList;
import java.util.List;

/** Reads one split, a batch at a time. For one thread at a time. */
public final class Reader implements AutoCloseable {
  private static final int HEADER = 3;

  /** The bytes that a split reads of one data file. */
  public record FileRange(String path, long start, long length) {}

  private final ScanPlan plan;
  private final Bytes split;
  private final List<Vector> arrays = new ArrayList<>();
  private final Vector[] columns;
  private final boolean keepBytes;
  private final long handle;
  private long[] positions = new long[0];
  private int file;
  private long bytesRead;
  private long batchBytes;

  /**
   * Opens a split. It contacts the catalog only if that says how to reach the storage.
   *
   * @param file with {@code row}, where to resume: a {@link #file} and a {@link #position}
   * @param keepBytes whether a batch's strings must stay intact after the next batch is read
   */
  public Reader(ScanPlan plan, Bytes split, int file, long row, boolean keepBytes) {
    this.plan = plan;
    this.split = split;
    this.keepBytes = keepBytes;
    columns =
        plan.facts().columns().stream()
            .map(field -> new Vector(field.type(), arrays))
            .toArray(Vector[]::new);
    byte[] table = Json.encode(plan.table().toJson());
    handle =
        Native.call(() -> Native.readerOpen(table, plan.bytes().array(), split.array(), file, row));
  }

  /** Drops the deletes that this process's readers have loaded and share. */
  public static void releaseCaches() {
    Native.run(Native::releaseCaches);
  }

  /** A column. It stays the same object for the reader's life. */
  public Vector column(int index) {
    return columns[index];
  }

  /** Reads the next batch, and returns its number of rows: 0 at the end. */
  public int next() {
    long[] sizes = Native.call(() -> Native.readerNext(handle));
    int rows = (int) sizes[1];
    bytesRead = sizes[0];
    if (rows == 0) {
      return 0;
    }
    file = (int) sizes[2];
    int count = arrays.size();
    batchBytes = 0;
    byte[][] bytes = new byte[2 * count][];
    int[][] ints = new int[count][];
    long[][] longs = new long[count + 1][];
    for (int i = 0; i < count; i++) {
      Vector vector = arrays.get(i);
      int at = HEADER + 3 * i;
      vector.prepare((int) sizes[at], (int) sizes[at + 1], (int) sizes[at + 2], keepBytes);
      batchBytes += sizes[at] * vector.width() + sizes[at + 2];
      bytes[2 * i] = vector.validity;
      bytes[2 * i + 1] = vector.bytes;
      ints[i] = vector.ints;
      longs[i] = vector.longs;
    }
    positions = positions.length < rows ? new long[rows] : positions;
    longs[count] = positions;
    Native.readerCopy(handle, bytes, ints, longs);
    return rows;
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

  /** The position of one of the batch's rows. Resuming at the next one skips it and all before. */
  public long position(int row) {
    return positions[row];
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
