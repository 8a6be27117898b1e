package dev.frazil.bridge;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.Arrays;

/**
 * One column of a {@link Reader}'s current batch, in Arrow's layout on the heap. Both engines need
 * strings there anyway, and a row that an operator keeps can then never point at freed memory.
 */
public final class Vector {
  private final Type type;
  private final Vector[] children;
  private int nulls;
  private byte[] validity = new byte[0];
  private byte[] bytes = new byte[0];
  private int[] ints = new int[0];
  private long[] longs = new long[0];

  Vector(Type type) {
    this.type = type;
    children = type.parts().stream().map(part -> new Vector(part.type())).toArray(Vector[]::new);
  }

  /** Arrow's name for the layout in which the core's readers give the type. */
  private String format() {
    return switch (type.kind()) {
      case BOOLEAN -> "b";
      case INT, DATE -> "i";
      case FLOAT -> "f";
      case DOUBLE -> "g";
      case LONG, TIME, TIMESTAMP, TIMESTAMPTZ, TIMESTAMP_NS, TIMESTAMPTZ_NS -> "l";
      case DECIMAL -> type.size() <= 9 ? "i" : type.size() <= 18 ? "l" : "z";
      case STRING, UUID, FIXED, BINARY -> "z";
      case STRUCT, VARIANT -> "+s";
      case LIST, MAP -> "+l";
    };
  }

  /**
   * Checks the layout of the core's batches. A wrong one would make {@link #load} read past the
   * buffers.
   */
  void check(ArrowStruct schema) {
    ArrowStruct[] parts = schema.children();
    if (!schema.format().equals(format()) || parts.length != children.length) {
      throw new FrazilException(
          "a defect in Frazil: a reader gave Arrow's " + schema.format() + " for " + type);
    }
    for (int i = 0; i < parts.length; i++) {
      children[i].check(parts[i]);
    }
  }

  /**
   * Copies a range of an array's rows, and returns about how many bytes that took.
   *
   * @param keepBytes whether the last batch's strings must stay intact
   */
  long load(ArrowStruct array, int from, int length, boolean keepBytes) {
    int start = array.get(ArrowStruct.OFFSET) + from;
    nulls = 0;
    if (array.get(ArrowStruct.NULL_COUNT) != 0) {
      validity = bits(array, 0, start, length, validity);
      nulls = length - countBits(validity, length);
    }
    long size = 0;
    switch (format()) {
      case "b" -> bytes = bits(array, 1, start, length, bytes);
      case "i", "f" -> size = loadInts(array, start, length);
      case "l", "g" -> {
        longs = longs.length < length ? new long[length] : longs;
        size = (long) Long.BYTES * length;
        array.buffer(1, (long) Long.BYTES * start, size).asLongBuffer().get(longs, 0, length);
      }
      case "+s" -> {
        ArrowStruct[] fields = array.children();
        for (int i = 0; i < fields.length; i++) {
          size += children[i].load(fields[i], start, length, keepBytes);
        }
      }
      default -> size = loadRanges(array, start, length, keepBytes);
    }
    return size;
  }

  private long loadInts(ArrowStruct array, int start, int count) {
    ints = ints.length < count ? new int[count + 1] : ints;
    long size = (long) Integer.BYTES * count;
    array.buffer(1, (long) Integer.BYTES * start, size).asIntBuffer().get(ints, 0, count);
    return size;
  }

  /** Copies the offsets, rebased to start at 0, and the bytes or elements that they span. */
  private long loadRanges(ArrowStruct array, int start, int length, boolean keepBytes) {
    long size = loadInts(array, start, length + 1);
    int first = ints[0];
    for (int i = 0; first != 0 && i <= length; i++) {
      ints[i] -= first;
    }
    int count = ints[length];
    if (children.length > 0) {
      return size + children[0].load(array.children()[0], first, count, keepBytes);
    }
    if (bytes.length < count || (keepBytes && count > 0)) {
      bytes = new byte[keepBytes ? count : Math.max(count, count + count / 4)];
    }
    array.buffer(2, first, count).get(bytes, 0, count);
    return size + count;
  }

  /**
   * Copies a range of a bitmap, shifted to start at bit 0. Reuses {@code old} if it is big enough.
   */
  private static byte[] bits(ArrowStruct array, int buffer, int start, int length, byte[] old) {
    int shift = start % Byte.SIZE;
    int count = length == 0 ? 0 : (shift + length + Byte.SIZE - 1) / Byte.SIZE;
    byte[] bits = old.length <= count ? new byte[count + 1] : old;
    ByteBuffer source = array.buffer(buffer, start / Byte.SIZE, count);
    source.get(bits, 0, count);
    for (int i = 0; shift != 0 && i < count; i++) {
      bits[i] = (byte) (((bits[i] & 0xff) >>> shift) | (bits[i + 1] << (Byte.SIZE - shift)));
    }
    return bits;
  }

  private static int countBits(byte[] bits, int length) {
    int whole = length / Byte.SIZE;
    int count = Integer.bitCount(bits[whole] & ((1 << (length % Byte.SIZE)) - 1));
    for (int i = 0; i < whole; i++) {
      count += Integer.bitCount(bits[i] & 0xff);
    }
    return count;
  }

  public Type type() {
    return type;
  }

  /**
   * A struct's field, a list's elements, a map's struct of keys and values, or a variant's metadata
   * and value.
   */
  public Vector child(int index) {
    return children[index];
  }

  public int nulls() {
    return nulls;
  }

  public boolean isNull(int row) {
    return nulls > 0 && (validity[row >>> 3] >> (row & 7) & 1) == 0;
  }

  public boolean getBoolean(int row) {
    return (bytes[row >>> 3] >> (row & 7) & 1) != 0;
  }

  public int getInt(int row) {
    return ints[row];
  }

  /** Reads a long, or a time or timestamp in the unit of its type. */
  public long getLong(int row) {
    return longs[row];
  }

  public float getFloat(int row) {
    return Float.intBitsToFloat(ints[row]);
  }

  public double getDouble(int row) {
    return Double.longBitsToDouble(longs[row]);
  }

  /** The unscaled value of a decimal of up to 18 digits. */
  public long getUnscaled(int row) {
    return type.size() <= 9 ? ints[row] : longs[row];
  }

  /** A decimal of more than 18 digits. */
  public BigDecimal getWideDecimal(int row) {
    return new BigDecimal(new BigInteger(bytes, start(row), length(row)), type.scale());
  }

  /** The array in which the strings or binaries lie. */
  public byte[] bytes() {
    return bytes;
  }

  /** Where a row's bytes or elements start. */
  public int start(int row) {
    return ints[row];
  }

  public int length(int row) {
    return ints[row + 1] - ints[row];
  }

  /** A copy of a row's bytes. */
  public byte[] getBytes(int row) {
    return Arrays.copyOfRange(bytes, ints[row], ints[row + 1]);
  }
}
