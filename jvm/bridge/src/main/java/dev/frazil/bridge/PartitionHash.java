package dev.frazil.bridge;

import dev.frazil.bridge.PartitionField.Transform;
import java.io.Serializable;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.LocalDate;

/**
 * Gives the values of one partition the same number, for an engine's shuffle. It decides only which
 * writer gets a row; the core computes the partition.
 *
 * @param kind the type of the source column
 */
public record PartitionHash(Transform transform, int width, Type.Kind kind)
    implements Serializable {
  private static final long MICROS_PER_HOUR = 3_600_000_000L;

  /** Hashes an integer, a date, a time or a timestamp. */
  public long of(long value) {
    boolean nanos = kind == Type.Kind.TIMESTAMP_NS || kind == Type.Kind.TIMESTAMPTZ_NS;
    long micros = nanos ? Math.floorDiv(value, 1000) : value;
    long hours = kind == Type.Kind.DATE ? 24 * value : Math.floorDiv(micros, MICROS_PER_HOUR);
    return switch (transform) {
      case IDENTITY -> value;
      case VOID -> 0;
      case BUCKET -> bucket(mixBlock(mixBlock(0, (int) micros), (int) (micros >>> 32)), Long.BYTES);
      case TRUNCATE -> Math.floorDiv(value, width);
      case HOUR -> hours;
      case DAY -> Math.floorDiv(hours, 24);
      case MONTH, YEAR -> {
        LocalDate date = LocalDate.ofEpochDay(Math.floorDiv(hours, 24));
        yield 12L * date.getYear() + (transform == Transform.MONTH ? date.getMonthValue() : 0);
      }
    };
  }

  /** Hashes an unscaled decimal. */
  public long of(BigInteger value) {
    if (transform != Transform.TRUNCATE) {
      return of(value.toByteArray());
    }
    return value.subtract(value.mod(BigInteger.valueOf(width))).hashCode();
  }

  /** Hashes a string in UTF-8, or any other bytes. */
  public long of(byte[] value) {
    int length = transform == Transform.TRUNCATE ? prefixLength(value) : value.length;
    ByteBuffer blocks = ByteBuffer.wrap(value).order(ByteOrder.LITTLE_ENDIAN);
    int hash = 0;
    int at = 0;
    for (; at + Integer.BYTES <= length; at += Integer.BYTES) {
      hash = mixBlock(hash, blocks.getInt(at));
    }
    int tail = 0;
    for (int last = length - 1; last >= at; last--) {
      tail = tail << 8 | (value[last] & 0xff);
    }
    hash ^= scramble(tail);
    return transform == Transform.BUCKET ? bucket(hash, length) : hash ^ length;
  }

  private int prefixLength(byte[] value) {
    int seen = 0;
    for (int at = 0; at < value.length; at++) {
      boolean starts = kind != Type.Kind.STRING || (value[at] & 0xc0) != 0x80;
      if (starts && seen++ == width) {
        return at;
      }
    }
    return value.length;
  }

  // The rest is 32-bit Murmur3, which the spec prescribes for buckets.

  private static int scramble(int block) {
    return Integer.rotateLeft(block * 0xcc9e2d51, 15) * 0x1b873593;
  }

  private static int mixBlock(int hash, int block) {
    return Integer.rotateLeft(hash ^ scramble(block), 13) * 5 + 0xe6546b64;
  }

  private int bucket(int mixed, int length) {
    int hash = mixed ^ length;
    hash = (hash ^ hash >>> 16) * 0x85ebca6b;
    hash = (hash ^ hash >>> 13) * 0xc2b2ae35;
    return ((hash ^ hash >>> 16) & Integer.MAX_VALUE) % width;
  }
}
