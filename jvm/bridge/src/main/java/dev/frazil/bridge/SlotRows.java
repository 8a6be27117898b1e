package dev.frazil.bridge;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;

/**
 * Copies the fields of a binary row straight from its bytes. Such a row is a null bitmap padded to
 * whole words, then an eight-byte slot for each field, then the variable-length values.
 *
 * @param <R> the engine's row class
 */
public final class SlotRows<R> {
  /** How a field lies in its slot. */
  public enum Slot {
    INT,
    LONG,
    FLOAT,
    DOUBLE,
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

  private static final VarHandle WORDS =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

  private final Column[] columns;
  private final Slot[] slots;
  private final List<? extends FieldWriter<R>> others;
  private final int firstNullBit;
  private final int firstSlot;

  /**
   * Prepares to fill a writer's columns.
   *
   * @param others a writer for each field; used for {@link Slot#OTHER}
   * @param firstNullBit the bit of the bitmap that belongs to the first field
   */
  public SlotRows(
      RowSink writer, List<Slot> slots, List<? extends FieldWriter<R>> others, int firstNullBit) {
    this.columns = new Column[slots.size()];
    Arrays.setAll(columns, writer::column);
    this.slots = slots.toArray(Slot[]::new);
    this.others = others;
    this.firstNullBit = firstNullBit;
    this.firstSlot = (firstNullBit + columns.length + Long.SIZE - 1) / Long.SIZE * Long.BYTES;
  }

  /** Appends every field of {@code row}, whose bytes begin at {@code start}. */
  public void append(R row, byte[] bytes, int start) {
    for (int i = 0; i < columns.length; i++) {
      Column column = columns[i];
      int bit = firstNullBit + i;
      if ((bytes[start + (bit >>> 3)] >> (bit & 7) & 1) != 0) {
        column.appendNull();
        continue;
      }
      long word = (long) WORDS.get(bytes, start + firstSlot + i * Long.BYTES);
      Slot slot = slots[i];
      if (slot == Slot.LONG) {
        ((Column.Longs) column).append(word);
      } else if (slot == Slot.INT) {
        ((Column.Ints) column).append((int) word);
      } else if (slot == Slot.BYTES && word < 0) {
        ((Column.Binaries) column).appendWord(word, (int) (word >>> 56) & 0x7f);
      } else if (slot == Slot.BYTES) {
        ((Column.Binaries) column).append(bytes, start + (int) (word >>> 32), (int) word);
      } else if (slot == Slot.DOUBLE) {
        ((Column.Doubles) column).append(Double.longBitsToDouble(word));
      } else if (slot == Slot.FLOAT) {
        ((Column.Floats) column).append(Float.intBitsToFloat((int) word));
      } else {
        others.get(i).write(row, i);
      }
    }
  }
}
