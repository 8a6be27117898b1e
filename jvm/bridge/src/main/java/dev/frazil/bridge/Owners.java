package dev.frazil.bridge;

import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** How the engine divides keys among the writers, so that each indexes only its own. */
public final class Owners {
  /** Any key may come to any writer. */
  public static final Owners UNKNOWN = new Owners(null);

  private final Object json;

  private Owners(Object json) {
    this.json = json;
  }

  /** Keys are hashed into the plan's slots, and {@code owner} maps each slot to its task. */
  public static Owners ofSlots(WritePlan plan, IntUnaryOperator owner) {
    return plan.slotCount() == 0
        ? UNKNOWN
        : new Owners(
            Json.object("slots", IntStream.range(0, plan.slotCount()).map(owner).boxed().toList()));
  }

  /** Spark's hash partitioning of the key's columns. */
  public static Owners ofSpark(int partitions) {
    return new Owners(Json.object("spark", partitions));
  }

  Object toJson() {
    return json;
  }
}
