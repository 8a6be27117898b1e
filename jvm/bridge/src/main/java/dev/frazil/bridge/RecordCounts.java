package dev.frazil.bridge;

import java.io.Serializable;

/** The rows that a write with a {@code dirty.policy} was given, and how many it set aside. */
public record RecordCounts(long rows, long dirty) implements Serializable {
  public static final RecordCounts ZERO = new RecordCounts(0, 0);

  public RecordCounts plus(RecordCounts other) {
    return new RecordCounts(rows + other.rows, dirty + other.dirty);
  }
}
