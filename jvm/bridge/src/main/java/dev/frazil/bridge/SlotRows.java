package dev.frazil.bridge;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Copies the fields of binary rows straight from their bytes. Such a row is a null bitmap padded to
 * whole words, then an eight-byte slot for each field, then the variable-length values.
 *
 * <p>Rows are collected in a small buffer, and then copied one column at a time, so that each loop
 * handles a single type. So call {@link #settle} before appending to the same columns in another
 * way.
 *
 * @param <R> the engine's row class
 */
public final class SlotRows<R> {
  /** The size of the largest row that it takes. */
  public static final int MAX_BYTES = 64 << 10;

  /** How a field lies in its slot. */
  public enum Slot {
    /** The low half is the value. */
    HALF_WORD,
    WORD,
    /**
     * An offset from the row's start in the high half and a length in the low half. If the top bit
     * is set instead, the rest of the top byte is the length, and the slot itself has the bytes.
     */
    BYTES,
    /** Anything else, which the engine's own accessors read. */
    OTHER
  }

  /** Appends one field of a row, which is not null, to its column. */
  public interface FieldWriter<R> {
    void write(R row, int position);
  }

  /** Copies all the bytes of a row. */
  public interface Copier<R> {
    void copy(R row, byte[] target, int offset);
  }

  private static final VarHandle WORDS =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
  private static final VarHandle HALVES =
      MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);
  private static final int MAX_ROWS = 128;
  private static final byte[] NONE = new byte[0];

  /** A string up to this size is copied as four words, with no regard for its length. */
  private static final int SHORT = 4 * Long.BYTES;

  private final ArrowBatch batch;
  private final Column[] columns;
  private final Slot[] slots;
  private final int[] otherFields;
  private final List<? extends FieldWriter<R>> others;
  private final Copier<R> copier;
  private final int firstNullBit;
  private final int firstSlot;

  /** The bitwise OR of the waiting rows' null bitmaps, which shows the columns that have nulls. */
  private final long[] nullBits;

  private final int[] starts = new int[MAX_ROWS];
  private byte[] waiting = NONE;
  private int count;
  private int used;

  /**
   * Scratch space for one column of the waiting rows: its values, and the end offsets of strings.
   */
  private byte[] values = NONE;

  private final byte[] ends = new byte[MAX_ROWS * Integer.BYTES];

  /**
   * Prepares to fill a writer's columns.
   *
   * @param others a writer for each field; used for {@link Slot#OTHER}
   * @param firstNullBit the bit of the bitmap that belongs to the first field
   */
  public SlotRows(
      RowSink writer,
      List<Slot> slots,
      List<? extends FieldWriter<R>> others,
      Copier<R> copier,
      int firstNullBit) {
    this.columns = new Column[slots.size()];
    Arrays.setAll(columns, writer::column);
    this.slots = slots.toArray(Slot[]::new);
    this.otherFields =
        IntStream.range(0, columns.length).filter(i -> slots.get(i) == Slot.OTHER).toArray();
    this.others = others;
    this.copier = copier;
    this.firstNullBit = firstNullBit;
    this.nullBits = new long[(firstNullBit + columns.length + Long.SIZE - 1) / Long.SIZE];
    this.firstSlot = nullBits.length * Long.BYTES;
    this.batch = writer.batch();
    batch.fillFrom(this);
  }

  /** Appends every field of a row that has {@code size} bytes, at most {@link #MAX_BYTES}. */
  public void append(R row, int size) {
    if (count == MAX_ROWS || used + size + SHORT > waiting.length) {
      makeRoom(size);
    }
    int start = used;
    copier.copy(row, waiting, start);
    starts[count++] = start;
    used += size;
    for (int field : otherFields) {
      if (isNull(start, field)) {
        columns[field].appendNull();
      } else {
        others.get(field).write(row, field);
      }
    }
  }

  private void makeRoom(int size) {
    if (count == MAX_ROWS || used + size > MAX_BYTES) {
      settle();
    }
    if (used + size + SHORT > waiting.length) {
      int grown = Math.min(2 * (used + size), MAX_BYTES) + SHORT;
      batch.count(2L * (grown - waiting.length));
      waiting = Arrays.copyOf(waiting, grown);
      values = new byte[grown];
    }
  }

  /** Moves the waiting rows into the columns. */
  public void settle() {
    if (count == 0) {
      return;
    }
    Arrays.setAll(nullBits, this::anyBits);
    for (int field = 0; field < columns.length; field++) {
      if (slots[field] != Slot.OTHER) {
        settle(field);
      }
    }
    count = 0;
    used = 0;
  }

  /** Drops its buffers, and any rows in them. */
  void forget() {
    waiting = NONE;
    values = NONE;
    count = 0;
    used = 0;
  }

  private long anyBits(int word) {
    long bits = 0;
    for (int row = 0; row < count; row++) {
      bits |= (long) WORDS.get(waiting, starts[row] + word * Long.BYTES);
    }
    return bits;
  }

  private void settle(int field) {
    Column column = columns[field];
    int first = column.length;
    int slot = firstSlot + field * Long.BYTES;
    int bit = firstNullBit + field;
    boolean hasNulls = (nullBits[bit / Long.SIZE] >>> (bit % Long.SIZE) & 1) != 0;
    if (slots[field] == Slot.WORD) {
      gatherWords(slot);
      column.appendAll(values, count);
    } else if (slots[field] == Slot.HALF_WORD) {
      gatherHalves(slot);
      column.appendAll(values, count);
    } else {
      // A reused row may leave anything in the slot of a null.
      for (int row = 0; hasNulls && row < count; row++) {
        if (isNull(starts[row], field)) {
          WORDS.set(waiting, starts[row] + slot, 0L);
        }
      }
      Column.Binaries binaries = (Column.Binaries) column;
      binaries.appendAll(values, gatherBytes(slot, binaries.end), ends, count);
    }
    for (int row = 0; hasNulls && row < count; row++) {
      if (isNull(starts[row], field)) {
        column.markNull(first + row);
      }
    }
  }

  private void gatherWords(int slot) {
    for (int row = 0; row < count; row++) {
      WORDS.set(values, row * Long.BYTES, (long) WORDS.get(waiting, starts[row] + slot));
    }
  }

  private void gatherHalves(int slot) {
    for (int row = 0; row < count; row++) {
      HALVES.set(values, row * Integer.BYTES, (int) HALVES.get(waiting, starts[row] + slot));
    }
  }

  /**
   * Gathers one column's strings, and returns their total size. End offsets start at {@code base}.
   */
  private int gatherBytes(int slot, int base) {
    byte[] from = waiting;
    byte[] to = values;
    int end = 0;
    for (int row = 0; row < count; row++) {
      long word = (long) WORDS.get(from, starts[row] + slot);
      int size = word < 0 ? (int) (word >>> 56) & 0x7f : (int) word;
      int at = starts[row] + (word < 0 ? slot : (int) (word >>> 32));
      if (size <= SHORT) {
        WORDS.set(to, end, (long) WORDS.get(from, at));
        WORDS.set(to, end + 8, (long) WORDS.get(from, at + 8));
        WORDS.set(to, end + 16, (long) WORDS.get(from, at + 16));
        WORDS.set(to, end + 24, (long) WORDS.get(from, at + 24));
      } else {
        System.arraycopy(from, at, to, end, size);
      }
      end += size;
      HALVES.set(ends, row * Integer.BYTES, base + end);
    }
    return end;
  }

  private boolean isNull(int start, int field) {
    int bit = firstNullBit + field;
    return (waiting[start + (bit >>> 3)] >> (bit & 7) & 1) != 0;
  }
}
