package dev.frazil.oracle;

import java.util.ArrayList;
import java.util.List;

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
   * The rate must hold within a tenth. The first quarter of the rows is left to the job's start.
   */
  public synchronized void assertRate(int rows, double perSecond) {
    if (times.size() != rows) {
      throw new AssertionError(times.size() + " rows passed, not " + rows);
    }
    double rate = 0.75 * rows * 1e9 / (times.get(rows - 1) - times.get(rows / 4));
    if (Math.abs(rate / perSecond - 1) > 0.1) {
      throw new AssertionError(rate + " rows passed a second, not " + perSecond);
    }
  }
}
