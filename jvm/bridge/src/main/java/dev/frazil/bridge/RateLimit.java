package dev.frazil.bridge;

import java.io.Serializable;

/**
 * A limit on the rows and bytes per second of a whole job. Zero means no limit.
 *
 * <p>Each task's {@link Meter} converts its rows and bytes into the time that they take at that
 * rate. The task books that time on the job's one {@link Clock}, which says how long to pause. So a
 * busy task can use the share of an idle one.
 */
public record RateLimit(long rows, long bytes) implements Serializable {
  private static final double SECOND = 1e9;

  /** The time that all tasks together book in one round, with one booking each. */
  private static final long ROUND_NANOS = 50_000_000;

  /** The smallest booking, which keeps a job with many tasks from sending too many requests. */
  private static final long LEAST_NANOS = 2_000_000;

  /**
   * Up to this much unused time can still be booked, so that a late wake-up loses no throughput.
   */
  private static final long CREDIT_NANOS = 100_000_000;

  static RateLimit fromJson(Json json) {
    return new RateLimit(json.get("rows").number(), json.get("bytes").number());
  }

  public boolean isSet() {
    return rows > 0 || bytes > 0;
  }

  /** Makes the meter for one task of a job with this many tasks. */
  public Meter meter(int tasks) {
    return new Meter(this, Math.max(LEAST_NANOS, ROUND_NANOS / tasks));
  }

  /** Counts the rows and bytes that one task has processed since its last booking. */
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

    /** Counts more rows and bytes, and returns whether it is time to book. */
    public boolean add(long moreRows, long moreBytes) {
      rows += moreRows;
      bytes += moreBytes;
      return rows * nanosPerRow >= quantum || bytes * nanosPerByte >= quantum;
    }

    /** Returns the nanoseconds to book, and resets the counts. */
    public long take() {
      long nanos = (long) Math.max(rows * nanosPerRow, bytes * nanosPerByte);
      rows = 0;
      bytes = 0;
      return nanos;
    }
  }

  /** The time that a job has booked. It lives in one process, and is not thread-safe. */
  public static final class Clock {
    private long bookedUntil = System.nanoTime();

    public Clock() {}

    /** Books time, and returns how many nanoseconds the caller must pause. */
    public long book(long nanos) {
      long now = System.nanoTime();
      bookedUntil = now + Math.max(bookedUntil - now, -CREDIT_NANOS) + nanos;
      return Math.max(0, bookedUntil - now);
    }

    /** Whether the clock has been unused for so long that it can be dropped. */
    public boolean isIdle() {
      return System.nanoTime() - bookedUntil > CREDIT_NANOS;
    }
  }
}
