package dev.frazil.bridge;

import java.util.Locale;

/**
 * Injects faults into the native write and commit paths. They exist only in a library built with
 * the {@code fail-points} feature. Each is armed for one table, so tests do not disturb each other.
 */
public final class FailPoints {
  /** A place in the core, and what happens there when it is armed. */
  public enum Point {
    /** Storing a data or delete file fails. */
    UPLOAD,
    /** The writer panics on a batch. */
    PANIC,
    /** The commit fails after its manifests are written and before the swap. */
    BEFORE_SWAP,
    /** The swap is applied, and then the commit throws. */
    AFTER_SWAP,
    /** The swap is applied, but the catalog reports an unknown outcome. */
    LOSE_REPLY,
    /** The catalog holds the swap back, and the commit throws. */
    HOLD_SWAP,
    /** A held swap lands just before a commit attempt loads the table. */
    LAND_BEFORE_LOAD,
    /** A held swap lands after a commit attempt found it missing, just before its own swap. */
    LAND_BEFORE_SWAP
  }

  private FailPoints() {}

  /**
   * Lets {@code skip} passes through, then fires {@code times} times. The two landing points count
   * only passes at which a swap is held.
   *
   * @param table any part of the table's location that no other table's has
   */
  public static void arm(Point point, String table, int skip, int times) {
    Native.request(
        FailPoints::call,
        Json.object(
            "op", "arm", "point", name(point), "table", table, "skip", skip, "times", times));
  }

  /** How often the point has fired since it was armed with the same {@code table}. */
  public static long fired(Point point, String table) {
    return Native.request(
            FailPoints::call, Json.object("op", "fired", "point", name(point), "table", table))
        .number();
  }

  /** Ends the process, with no clean-up, before it stores or deletes a file or around a swap. */
  public static void exitAt(int step) {
    Native.request(FailPoints::call, Json.object("op", "exit-at", "step", step));
  }

  /** How many native writers, batches and committers are open. */
  public static long openHandles() {
    return Native.request(FailPoints::call, Json.object("op", "open-handles")).number();
  }

  private static String name(Point point) {
    return point.name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  private static native byte[] call(byte[] request);
}
