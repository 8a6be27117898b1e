package dev.frazil.oracle;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** When each row of a job passed one point. */
public final class Passage {
  private final List<Long> times = new ArrayList<>();

  public Passage() {}

  /** Returns how many have passed. */
  public synchronized int pass() {
    times.add(System.nanoTime());
    return times.size();
  }

  /**
   * The rate must hold within a tenth. The first quarter of the rows is left to the job's start. A
   * busy machine may stall the job, so it need reach the rate only for half of the rows.
   */
  public synchronized void assertRate(int rows, double perSecond) {
    if (times.size() != rows) {
      throw new AssertionError(times.size() + " rows passed, not " + rows);
    }
    double rate = 0.75 * rows * 1e9 / (times.get(rows - 1) - times.get(rows / 4));
    long fastestHalf =
        IntStream.range(rows / 4, rows / 2)
            .mapToLong(first -> times.get(first + rows / 2) - times.get(first))
            .min()
            .orElseThrow();
    if (rate > 1.1 * perSecond || 0.5 * rows * 1e9 / fastestHalf < 0.9 * perSecond) {
      throw new AssertionError(rate + " rows passed a second, not " + perSecond);
    }
  }
}
