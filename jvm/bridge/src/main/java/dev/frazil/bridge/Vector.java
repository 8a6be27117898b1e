package dev.frazil.bridge;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.List;

/** One column of a {@link Reader}'s current batch, in Arrow's layout on the heap. */
public final class Vector {
  private final Type type;
  private final Vector[] children;
  private int nulls;
  byte[] validity = new byte[0];
  byte[] bytes = new byte[0];
  int[] ints = new int[0];
  long[] longs = new long[0];

  /** Adds itself and then its descendants to {@code all}. */
  Vector(Type type, List<Vector> all) {
    this.type = type;
    all.add(this);
    children = type.parts().stream().map(child -> new Vector(child, all)).toArray(Vector[]::new);
  }

  /** Makes room for a batch. With {@code keepBytes}, the last batch's strings stay intact. */
  void prepare(int length, int nullCount, int byteCount, boolean keepBytes) {
    nulls = nullCount;
    if (nulls > 0 && validity.length <= length / 8) {
      validity = new byte[length / 8 + 1];
    }
    if (isLong()) {
      longs = longs.length < length ? new long[length] : longs;
      return;
    }
    ints = ints.length <= length ? new int[length + 1] : ints;
    int needed = type.kind() == Type.Kind.BOOLEAN ? length / 8 + 1 : byteCount;
    if (children.length == 0 && (bytes.length < needed || (keepBytes && needed > 0))) {
      bytes = new byte[keepBytes ? needed : Math.max(needed, needed + needed / 4)];
    }
  }

  /** The bytes of a value, or of its offset. */
  int width() {
    return isLong() ? Long.BYTES : Integer.BYTES;
  }

  private boolean isLong() {
    return switch (type.kind()) {
      case LONG, DOUBLE, TIME, TIMESTAMP, TIMESTAMPTZ, TIMESTAMP_NS, TIMESTAMPTZ_NS -> true;
      case DECIMAL -> type.size() > 9 && type.size() <= 18;
      default -> false;
    };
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

  /** Also a time or a timestamp, in the unit of its type. */
  public long getLong(int row) {
    return longs[row];
  }

  public float getFloat(int row) {
    return Float.intBitsToFloat(ints[row]);
  }

  public double getDouble(int row) {
    return Double.longBitsToDouble(longs[row]);
  }

  /** A decimal of up to 18 digits. */
  public long getUnscaled(int row) {
    return type.size() <= 9 ? ints[row] : longs[row];
  }

  /** A longer decimal. */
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
