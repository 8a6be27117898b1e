package dev.frazil.oracle;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Checks a changelog against the difference between two sets of rows. */
public final class Changelog {
  private Changelog() {}

  /** The rows of {@code rows} that {@code others} lacks, counting repeats. */
  public static <T> List<T> minus(List<T> rows, List<T> others) {
    Map<T, Integer> counts = new HashMap<>();
    others.forEach(row -> counts.merge(row, 1, Integer::sum));
    return rows.stream().filter(row -> counts.merge(row, -1, Integer::sum) < 0).toList();
  }

  /** Checks that one snapshot's changes are exactly what it removed and what it added. */
  public static void assertIsDifference(
      List<? extends List<?>> removed,
      List<? extends List<?>> added,
      List<List<Object>> before,
      List<List<Object>> after) {
    Rows.assertSame(removed, minus(before, after));
    Rows.assertSame(added, minus(after, before));
  }
}
