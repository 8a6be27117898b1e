package dev.frazil.bridge;

import java.io.Serializable;

/** How many rows a write with a {@code dirty.policy} got, and how many it set aside as dirty. */
public record RecordCounts(long rows, long dirty) implements Serializable {
  public static final RecordCounts ZERO = new RecordCounts(0, 0);

  public RecordCounts plus(RecordCounts other) {
    return new RecordCounts(rows + other.rows, dirty + other.dirty);
  }
}
