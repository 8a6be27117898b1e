package dev.frazil.bridge;

import java.io.Serializable;

/**
 * The most rows and bytes a second of a whole job. Zero is no limit.
 *
 * <p>Each task's {@link Meter} turns what it has passed into time, and books that on the job's one
 * {@link Clock}, which says how long to pause. So a task gets what the others leave.
 */
public record RateLimit(long rows, long bytes) implements Serializable {
  private static final double SECOND = 1e9;

  /** The tasks together book about this much before each has paused once. */
  private static final long ROUND_NANOS = 50_000_000;

  /** The least that is booked, which bounds the requests of a large job. */
  private static final long LEAST_NANOS = 2_000_000;

  /** Unused time stays on offer this long, so that a late wake-up costs no rate. */
  private static final long CREDIT_NANOS = 100_000_000;

  static RateLimit fromJson(Json json) {
    return new RateLimit(json.get("rows").number(), json.get("bytes").number());
  }

  public boolean isSet() {
    return rows > 0 || bytes > 0;
  }

  /** The meter of one of so many tasks. */
  public Meter meter(int tasks) {
    return new Meter(this, Math.max(LEAST_NANOS, ROUND_NANOS / tasks));
  }

  /** What one task has passed and not yet booked. */
  public static final class Meter {
    private final double nanosPerRow;
    private final double nanosPerByte;
    private final long quantum;
    private long rows;
    private long bytes;

    private Meter(RateLimit limit, long quantum) {
      nanosPerRow = limit.rows == 0 ? 0 : SECOND / limit.rows;
      nanosPerByte = limit.bytes == 0 ? 0 : SECOND / limit.bytes;
      this.quantum = quantum;
    }

    public boolean countsBytes() {
      return nanosPerByte > 0;
    }

    /** Returns whether it is time to book. */
    public boolean add(long moreRows, long moreBytes) {
      rows += moreRows;
      bytes += moreBytes;
      return rows * nanosPerRow >= quantum || bytes * nanosPerByte >= quantum;
    }

    /** The nanoseconds to book. */
    public long take() {
      long nanos = (long) Math.max(rows * nanosPerRow, bytes * nanosPerByte);
      rows = 0;
      bytes = 0;
      return nanos;
    }
  }

  /** The time that a job has booked. It lives in one process, and for one thread at a time. */
  public static final class Clock {
    private long bookedUntil = System.nanoTime();

    public Clock() {}

    /** Returns how many nanoseconds the caller must pause. */
    public long book(long nanos) {
      long now = System.nanoTime();
      bookedUntil = now + Math.max(bookedUntil - now, -CREDIT_NANOS) + nanos;
      return Math.max(0, bookedUntil - now);
    }

    /** Whether a new clock would do as well. */
    public boolean isIdle() {
      return System.nanoTime() - bookedUntil > CREDIT_NANOS;
    }
  }
}
