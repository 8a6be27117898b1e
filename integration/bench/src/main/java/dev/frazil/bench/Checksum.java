package dev.frazil.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.Serializable;
import java.util.List;
import java.util.Map;

/**
 * A count of rows and a sum of their hashes. It does not depend on the order of the rows, and does
 * depend on every value and on the column that holds it.
 */
public record Checksum(long rows, long sum) implements Serializable {
  public static final Checksum EMPTY = new Checksum(0, 0);

  public Checksum plus(Checksum other) {
    return new Checksum(rows + other.rows, sum + other.sum);
  }

  String format() {
    return rows + " " + Long.toHexString(sum);
  }

  static Checksum parse(String text) {
    String[] fields = text.strip().split(" ", -1);
    return new Checksum(Long.parseLong(fields[0]), Long.parseUnsignedLong(fields[1], 16));
  }

  /** Takes rows value by value. */
  public static final class Builder {
    private long rows;
    private long sum;
    private long hash;

    /** Adds a number, in the unit that {@link Column.Type} gives. */
    public void add(long value) {
      long mixed = (hash + value + 1) * 0x9e3779b97f4a7c15L;
      mixed = (mixed ^ (mixed >>> 32)) * 0xd6e8feb86659fd93L;
      hash = mixed ^ (mixed >>> 29);
    }

    /** Adds a string's UTF-8 bytes. */
    public void add(byte[] value) {
      long folded = value.length;
      for (byte b : value) {
        folded = folded * 0x100000001b3L + b;
      }
      add(folded);
    }

    /** Adds a null. No dataset holds the number that stands for it. */
    public void addNull() {
      add(Long.MIN_VALUE);
    }

    public void endRow() {
      rows++;
      sum += hash;
      hash = 0;
    }

    /** Adds a whole row, whose values have the classes that {@link Column.Type} gives. */
    public void addRow(List<?> values) {
      values.forEach(this::addValue);
      endRow();
    }

    /** A nested value is its size, and then its parts. */
    private void addValue(Object value) {
      if (value == null) {
        addNull();
      } else if (value instanceof String text) {
        add(text.getBytes(UTF_8));
      } else if (value instanceof List<?> list) {
        add(list.size());
        list.forEach(this::addValue);
      } else if (value instanceof Map<?, ?> map) {
        addValue(List.copyOf(map.keySet()));
        addValue(List.copyOf(map.values()));
      } else {
        add(((Number) value).longValue());
      }
    }

    public Checksum build() {
      return new Checksum(rows, sum);
    }
  }
}
