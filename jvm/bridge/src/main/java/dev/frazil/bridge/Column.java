package dev.frazil.bridge;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/**
 * Appends values to one Arrow array. Cast it once to the class that its type has:
 *
 * <ul>
 *   <li>{@link Booleans}, {@link Floats}, {@link Doubles}, {@link Structs};
 *   <li>{@link Ints}: int and date;
 *   <li>{@link Longs}: long, time, timestamps, and unscaled decimals of up to 18 digits;
 *   <li>{@link WideDecimals}: longer decimals;
 *   <li>{@link Binaries}: string (UTF-8, which the core checks), binary, fixed and UUID;
 *   <li>{@link Lists}: list, and map as a list of key and value structs;
 *   <li>{@link Structs} of two binaries, metadata and value: variant.
 * </ul>
 *
 * <p>Any column takes nulls: the core checks them against the table.
 */
public abstract class Column {
  private static final ByteBuffer NONE = ByteBuffer.allocateDirect(0);
  private static final int FIRST_CAPACITY = 64;

  // An array's buffers, in Arrow's order.
  static final int VALIDITY = 0;
  private static final int VALUES = 1;
  private static final int DATA = 2;
  static final int BUFFERS = 3;

  final ArrowBatch batch;

  /** The number of the column's validity buffer in the batch. Its other buffers come next. */
  final int firstBuffer;

  private final int bitsPerValue;
  private ByteBuffer validity = NONE;
  ByteBuffer values = NONE;
  int capacity;
  int length;
  int nulls;

  private Column(ArrowBatch batch, int bitsPerValue) {
    this.batch = batch;
    this.bitsPerValue = bitsPerValue;
    this.firstBuffer = batch.register(this);
  }

  static Column of(ArrowBatch batch, Type type) {
    return switch (type.kind()) {
      case BOOLEAN -> new Booleans(batch);
      case INT, DATE -> new Ints(batch);
      case LONG, TIME, TIMESTAMP, TIMESTAMPTZ, TIMESTAMP_NS, TIMESTAMPTZ_NS -> new Longs(batch);
      case FLOAT -> new Floats(batch);
      case DOUBLE -> new Doubles(batch);
      case DECIMAL -> type.size() <= 18 ? new Longs(batch) : new WideDecimals(batch);
      case STRING, UUID, FIXED, BINARY -> new Binaries(batch);
      case STRUCT, VARIANT -> new Structs(batch, type.parts());
      case LIST, MAP -> new Lists(batch, type.parts().get(0).type());
    };
  }

  int bufferCount() {
    return bitsPerValue == 0 ? 1 : this instanceof Binaries ? 3 : 2;
  }

  List<Column> children() {
    return List.of();
  }

  public final void appendNull() {
    int at = length;
    appendFiller();
    markNull(at);
  }

  final void markNull(int at) {
    validity.put(at >>> 3, (byte) (validity.get(at >>> 3) & ~(1 << (at & 7))));
    nulls++;
  }

  /**
   * Appends a null in place of a value that the column cannot hold. The row then fails the write,
   * or is set aside as a dirty record.
   */
  public final void reject(String name, String reason) {
    batch.reject(name, reason);
    appendNull();
  }

  /**
   * Appends a number of any scale to a column of decimals, whose own scale is given.
   *
   * @throws ArithmeticException if digits would be lost. Nothing is appended then.
   */
  public final void appendDecimal(BigDecimal value, int scale) {
    if (this instanceof WideDecimals wide) {
      wide.append(value.setScale(scale).unscaledValue());
    } else {
      ((Longs) this).append(value.movePointRight(scale).longValueExact());
    }
  }

  /** Appends the placeholder value that Arrow's layout needs under a null. */
  void appendFiller() {
    next();
  }

  /** Makes room for a value, which may replace {@link #values}, and returns its position. */
  final int next() {
    if (length == capacity) {
      grow();
    }
    return length++;
  }

  /** Makes room for {@code count} values, and returns the position of the first. */
  final int next(int count) {
    while (length + count > capacity) {
      grow();
    }
    length += count;
    return length - count;
  }

  /** Appends values of the column's width, which lie at the start of {@code source}. */
  final void appendAll(byte[] source, int count) {
    int width = bitsPerValue / Byte.SIZE;
    int at = next(count);
    values.put(at * width, source, 0, count * width);
  }

  private void grow() {
    long grown = Math.max(FIRST_CAPACITY, 2L * capacity);
    if (bitsPerValue > 0) {
      // One value more, for the last offset of a list or a binary.
      values = batch.grow(firstBuffer + VALUES, values, (grown + 1) * bitsPerValue / 8);
    }
    validity = batch.grow(firstBuffer + VALIDITY, validity, grown / 8);
    markValid(capacity, (int) grown);
    capacity = (int) grown;
  }

  private void markValid(int from, int to) {
    for (int bit = from; bit < to; bit += Long.SIZE) {
      validity.putLong(bit >>> 3, -1L);
    }
  }

  /** Empties the column and keeps its buffers. */
  void rewind() {
    if (nulls > 0) {
      markValid(0, length);
    }
    length = 0;
    nulls = 0;
  }

  /** Empties the column and drops its views of the buffers. */
  void forget() {
    validity = NONE;
    values = NONE;
    capacity = 0;
    nulls = 0;
    rewind();
  }

  /** One bit a value. */
  public static final class Booleans extends Column {
    private Booleans(ArrowBatch batch) {
      super(batch, 1);
    }

    public void append(boolean value) {
      int at = next();
      int others = values.get(at >>> 3) & ~(1 << (at & 7));
      values.put(at >>> 3, (byte) (others | (value ? 1 << (at & 7) : 0)));
    }
  }

  static final class Kinds extends Column {
    Kinds(ArrowBatch batch) {
      super(batch, Byte.SIZE);
    }

    void append(byte value) {
      int at = next();
      values.put(at, value);
    }
  }

  /** 32 bits a value. */
  public static final class Ints extends Column {
    private Ints(ArrowBatch batch) {
      super(batch, Integer.SIZE);
    }

    public void append(int value) {
      int at = next();
      values.putInt(at * Integer.BYTES, value);
    }
  }

  /** 64 bits a value. */
  public static final class Longs extends Column {
    private Longs(ArrowBatch batch) {
      super(batch, Long.SIZE);
    }

    public void append(long value) {
      int at = next();
      values.putLong(at * Long.BYTES, value);
    }
  }

  /** 32 bits a value. */
  public static final class Floats extends Column {
    private Floats(ArrowBatch batch) {
      super(batch, Float.SIZE);
    }

    public void append(float value) {
      int at = next();
      values.putFloat(at * Float.BYTES, value);
    }
  }

  /** 64 bits a value. */
  public static final class Doubles extends Column {
    private Doubles(ArrowBatch batch) {
      super(batch, Double.SIZE);
    }

    public void append(double value) {
      int at = next();
      values.putDouble(at * Double.BYTES, value);
    }
  }

  /** Unscaled decimals of 128 bits. A value that needs more reaches the core as an overflow. */
  public static final class WideDecimals extends Column {
    private static final int BYTES = 16;

    private WideDecimals(ArrowBatch batch) {
      super(batch, BYTES * Byte.SIZE);
    }

    public void append(BigInteger unscaled) {
      if (unscaled.bitLength() > 127) {
        append(Long.MAX_VALUE, -1L);
      } else {
        append(unscaled.shiftRight(Long.SIZE).longValue(), unscaled.longValue());
      }
    }

    private void append(long high, long low) {
      int at = next();
      values.putLong(at * BYTES, low);
      values.putLong(at * BYTES + Long.BYTES, high);
    }
  }

  /** Byte strings of any length. Every method copies at once, since engines reuse their rows. */
  public static final class Binaries extends Column {
    private static final VarHandle WORDS =
        MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);

    /** Up to this size, copying whole words beats the set-up cost of a bulk copy. */
    private static final int SHORT = 32;

    private ByteBuffer data = NONE;
    int end;

    private Binaries(ArrowBatch batch) {
      super(batch, Integer.SIZE);
    }

    public void append(byte[] source) {
      append(source, 0, source.length);
    }

    public void append(byte[] source, int offset, int size) {
      reserve(size);
      if (size <= SHORT && offset <= source.length - SHORT) {
        for (int i = 0; i < size; i += Long.BYTES) {
          data.putLong(end + i, (long) WORDS.get(source, offset + i));
        }
      } else {
        data.put(end, source, offset, size);
      }
      finish(size);
    }

    /**
     * Appends {@code count} strings that have {@code size} bytes in total. {@code ends} holds the
     * end offset of each.
     */
    void appendAll(byte[] source, int size, byte[] ends, int count) {
      reserve(size);
      data.put(end, source, 0, size);
      end += size;
      int at = next(count);
      values.put((at + 1) * Integer.BYTES, ends, 0, count * Integer.BYTES);
    }

    /** Appends text as UTF-8. A lone surrogate reaches the core as invalid UTF-8. */
    public void append(String text) {
      int chars = text.length();
      reserve(3L * chars);
      int at = end;
      for (int i = 0; i < chars; i++) {
        int c = text.charAt(i);
        if (c < 0x80) {
          data.put(at++, (byte) c);
          continue;
        }
        c = text.codePointAt(i);
        int more = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
        i += Character.charCount(c) - 1;
        data.put(at++, (byte) ((0xff80 >> more) | (c >> (6 * more))));
        while (more-- > 0) {
          data.put(at++, (byte) (0x80 | ((c >> (6 * more)) & 0x3f)));
        }
      }
      finish(at - end);
    }

    private void reserve(long size) {
      if (size > data.capacity() - end - Long.BYTES) {
        long needed = end + size + Long.BYTES;
        data =
            batch.grow(
                firstBuffer + DATA, data, Math.max(needed, Math.min(2L * end + 256, 1 << 30)));
      }
    }

    private void finish(int size) {
      int at = next();
      end += size;
      values.putInt((at + 1) * Integer.BYTES, end);
    }

    @Override
    void appendFiller() {
      finish(0);
    }

    @Override
    void rewind() {
      super.rewind();
      end = 0;
    }

    @Override
    void forget() {
      data = NONE;
      super.forget();
    }
  }

  /** Append the elements to {@link #elements}, then call {@link #endList}. */
  public static final class Lists extends Column {
    private final Column elements;

    private Lists(ArrowBatch batch, Type element) {
      super(batch, Integer.SIZE);
      elements = of(batch, element);
    }

    @Override
    List<Column> children() {
      return List.of(elements);
    }

    public Column elements() {
      return elements;
    }

    public void endList() {
      int at = next();
      values.putInt((at + 1) * Integer.BYTES, elements.length);
    }

    @Override
    void appendFiller() {
      endList();
    }
  }

  /**
   * Append one value to each {@link #field}, then call {@link #endStruct}. A null struct needs
   * neither step.
   */
  public static final class Structs extends Column {
    private final Column[] fields;

    private Structs(ArrowBatch batch, List<Field> parts) {
      this(batch, parts.stream().map(part -> of(batch, part.type())).toArray(Column[]::new));
    }

    Structs(ArrowBatch batch, Column[] fields) {
      super(batch, 0);
      this.fields = fields;
    }

    @Override
    List<Column> children() {
      return List.of(fields);
    }

    public Column field(int position) {
      return fields[position];
    }

    public void endStruct() {
      next();
    }

    /** Appends a whole value to a column of variants. */
    public void appendVariant(byte[] metadata, byte[] value) {
      ((Binaries) fields[0]).append(metadata);
      ((Binaries) fields[1]).append(value);
      endStruct();
    }

    @Override
    void appendFiller() {
      for (Column field : fields) {
        field.appendNull();
      }
      next();
    }
  }
}
