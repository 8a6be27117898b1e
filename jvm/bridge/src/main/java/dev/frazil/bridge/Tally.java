package dev.frazil.bridge;

import java.io.Serializable;

/** The rows that a write with a {@code dirty.policy} was given, and how many it set aside. */
public record Tally(long rows, long dirty) implements Serializable {
  public static final Tally ZERO = new Tally(0, 0);

  public Tally plus(Tally other) {
    return new Tally(rows + other.rows, dirty + other.dirty);
  }
}
