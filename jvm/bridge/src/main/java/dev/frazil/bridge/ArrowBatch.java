package dev.frazil.bridge;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Rows being collected in Arrow's layout, and a producer of the Arrow C data interface. One thread
 * at a time may fill it, and any may close it.
 *
 * <p>The batch's last column holds each row's kind.
 */
public final class ArrowBatch implements AutoCloseable {
  static final int MAX_ROWS = 4096;
  private static final long DEFAULT_BYTES = 4 << 20;

  /** Takes a batch as the structs of the Arrow C data interface. */
  public interface Consumer {
    /**
     * The consumer may move the array out, and release it at any time. The schema is valid only
     * until this call returns.
     */
    void accept(long arrayAddress, long schemaAddress);
  }

  private final BatchMemory memory = new BatchMemory();
  private final List<Column> arrays = new ArrayList<>();
  private final Column[] columns;
  private final Column.Kinds kinds;
  private final BatchExport export;
  private final long byteLimit;

  /** The values that were rejected in this batch. Null if a bad value fails the write instead. */
  private final List<Object> rejections;

  /** Buffers binary rows that are not in the columns yet. Null if the batch takes no such rows. */
  private SlotRows<?> slotRows;

  private long allocated;
  private boolean full;
  private int rowLimit = MAX_ROWS;

  public ArrowBatch(List<Field> fields) {
    this(fields, DEFAULT_BYTES, false);
  }

  ArrowBatch(List<Field> fields, long byteLimit, boolean keepsRejections) {
    rejections = keepsRejections ? new ArrayList<>() : null;
    this.byteLimit = byteLimit;
    columns = fields.stream().map(field -> Column.of(this, field.type())).toArray(Column[]::new);
    kinds = new Column.Kinds(this);
    Column[] all = Arrays.copyOf(columns, columns.length + 1);
    all[columns.length] = kinds;
    export = new BatchExport(memory, new Column.Structs(this, all), fields);
  }

  public Column column(int index) {
    return columns[index];
  }

  public int rows() {
    return kinds.length;
  }

  /** How many more rows it takes before it should be handed over. It is at least one. */
  public int room() {
    return Math.max(1, rowLimit - rows());
  }

  /** Ends a row, and returns whether the batch should now be handed over. */
  public boolean endRow(byte kind) {
    memory.noteFiller();
    kinds.append(kind);
    return kinds.length >= rowLimit || full;
  }

  /** Frees the buffers. Later rows fail. Idempotent. */
  @Override
  public void close() {
    memory.close(this::forget);
  }

  void fillFrom(SlotRows<?> rows) {
    if (slotRows != null) {
      throw new IllegalStateException("A batch takes binary rows from one source");
    }
    slotRows = rows;
  }

  private void forget() {
    arrays.forEach(Column::forget);
    export.forget();
    if (slotRows != null) {
      slotRows.forget();
    }
  }

  /** Hands the rows to a consumer, and starts an empty batch. */
  public void export(Consumer consumer) {
    memory.noteFiller();
    if (slotRows != null) {
      slotRows.settle();
    }
    // Wide rows get shorter batches, so that buffers stop growing near the limit.
    if (full) {
      rowLimit = Math.max(1, rows() / 2);
    } else if (allocated < byteLimit / 2) {
      rowLimit = Math.min(MAX_ROWS, 2 * rowLimit);
    }
    boolean reusable = false;
    try {
      export.export(rows(), consumer);
      reusable = !full && !memory.isLent();
    } finally {
      full = false;
      if (reusable) {
        arrays.forEach(Column::rewind);
      } else {
        release();
      }
    }
  }

  /** Frees the buffers of an empty batch. */
  void release() {
    // The views go first: one that outlived its buffer would write to freed memory.
    forget();
    allocated = 0;
    memory.reset();
  }

  /** The bytes of its buffers. */
  public long allocated() {
    return allocated;
  }

  /** Counts a helper's buffer as part of the batch's size, until the batch is released. */
  void count(long bytes) {
    allocated += bytes;
  }

  void reject(String column, String reason) {
    if (rejections == null) {
      throw new FrazilException.InvalidData("column `" + column + "`: " + reason);
    }
    rejections.add(Json.object("row", rows(), "column", column, "reason", reason));
  }

  /** Returns the rejected values as JSON and forgets them. Returns null if there are none. */
  byte[] takeRejections() {
    if (rejections == null || rejections.isEmpty()) {
      return null;
    }
    byte[] json = Json.encode(rejections);
    rejections.clear();
    return json;
  }

  /** Adds a column's buffers to the batch, and returns the number of the first one. */
  int register(Column column) {
    arrays.add(column);
    int first = memory.add();
    for (int i = 1; i < Column.BUFFERS; i++) {
      memory.add();
    }
    return first;
  }

  /** Grows a buffer, keeping its content. If this returns, {@code old} must not be used again. */
  ByteBuffer grow(int buffer, ByteBuffer old, long bytes) {
    if (bytes > Integer.MAX_VALUE) {
      throw new FrazilException.InvalidData("a row holds more than 2 GB in one column");
    }
    ByteBuffer grown = memory.grow(buffer, (int) bytes);
    allocated += bytes - old.capacity();
    full |= allocated > byteLimit;
    return grown;
  }
}
