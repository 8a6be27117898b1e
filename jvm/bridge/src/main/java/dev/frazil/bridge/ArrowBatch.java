package dev.frazil.bridge;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/**
 * Rows being collected in Arrow's layout, in buffers that Rust owns. For one thread at a time.
 *
 * <p>The batch's last column holds each row's kind. Arrays are numbered depth first on both sides.
 */
public final class ArrowBatch implements AutoCloseable {
  static final int MAX_ROWS = 4096;
  private static final long DEFAULT_BYTES = 4 << 20;

  /** Takes the batch; returns whether it keeps the buffers after returning. */
  interface Consumer {
    boolean accept(long handle, int[] counts);
  }

  private final List<Column> arrays = new ArrayList<>();
  private final Column[] columns;
  private final Column.Kinds kinds;
  private final long handle;
  private final long byteLimit;

  /** Null where a bad value is an error. */
  private final List<Object> faults;

  /** Has rows that some columns still lack. Null if none was made. */
  private SlotRows<?> slotRows;

  private long allocated;
  private boolean full;
  private int rowLimit = MAX_ROWS;

  public ArrowBatch(List<Field> fields) {
    this(fields, DEFAULT_BYTES, false);
  }

  ArrowBatch(List<Field> fields, long byteLimit, boolean keepsFaults) {
    faults = keepsFaults ? new ArrayList<>() : null;
    this.byteLimit = byteLimit;
    byte[] schema = Json.encode(Field.toJson(fields));
    columns = fields.stream().map(field -> Column.of(this, field.type())).toArray(Column[]::new);
    kinds = new Column.Kinds(this);
    handle = Native.call(() -> Native.batchOpen(schema));
  }

  public Column column(int index) {
    return columns[index];
  }

  public int rows() {
    return kinds.length;
  }

  /** Ends a row, and returns whether the batch should now be handed over. */
  public boolean endRow(byte kind) {
    kinds.append(kind);
    return kinds.length >= rowLimit || full;
  }

  /** Moves the rows into another consumer's Arrow C data structs, and starts an empty batch. */
  public void export(long arrayAddress, long schemaAddress) {
    handOver((batch, counts) -> Native.batchExport(batch, counts, arrayAddress, schemaAddress));
  }

  /** Frees the buffers. Later appends fail. Idempotent. */
  @Override
  public void close() {
    forget();
    Native.close(handle);
  }

  void fillFrom(SlotRows<?> rows) {
    if (slotRows != null) {
      throw new IllegalStateException("A batch takes binary rows from one source");
    }
    slotRows = rows;
  }

  private void forget() {
    arrays.forEach(Column::forget);
    if (slotRows != null) {
      slotRows.forget();
    }
  }

  void handOver(Consumer consumer) {
    if (slotRows != null) {
      slotRows.settle();
    }
    int[] counts = new int[2 * arrays.size()];
    for (int i = 0; i < arrays.size(); i++) {
      counts[2 * i] = arrays.get(i).length;
      counts[2 * i + 1] = arrays.get(i).nulls;
    }
    // Wide rows get shorter batches, so that buffers stop growing near the limit.
    if (full) {
      rowLimit = Math.max(1, rows() / 2);
    } else if (allocated < byteLimit / 2) {
      rowLimit = Math.min(MAX_ROWS, 2 * rowLimit);
    }
    boolean reusable = false;
    try {
      reusable = !Native.call(() -> consumer.accept(handle, counts)) && !full;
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
    Native.batchReset(handle);
  }

  /** The bytes of its buffers. */
  public long allocated() {
    return allocated;
  }

  /** Adds memory that is held for it until it is released. */
  void count(long bytes) {
    allocated += bytes;
  }

  void reject(String column, String reason) {
    if (faults == null) {
      throw new FrazilException.InvalidData("column `" + column + "`: " + reason);
    }
    faults.add(Json.object("row", rows(), "column", column, "reason", reason));
  }

  /** Null if no value was rejected. */
  byte[] takeFaults() {
    if (faults == null || faults.isEmpty()) {
      return null;
    }
    byte[] json = Json.encode(faults);
    faults.clear();
    return json;
  }

  int register(Column column) {
    arrays.add(column);
    return arrays.size() - 1;
  }

  /** Grows a buffer, keeping its content. If this returns, {@code old} must not be used again. */
  ByteBuffer grow(int array, int slot, ByteBuffer old, long bytes) {
    if (bytes > Integer.MAX_VALUE) {
      throw new FrazilException.InvalidData("a row holds more than 2 GB in one column");
    }
    ByteBuffer grown = Native.batchGrow(handle, array, slot, (int) bytes);
    allocated += bytes - old.capacity();
    full |= allocated > byteLimit;
    return grown.order(ByteOrder.LITTLE_ENDIAN);
  }
}
