package dev.frazil.flink.source;

import dev.frazil.bridge.ScanPlan;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.flink.api.connector.source.SourceEvent;
import org.apache.flink.metrics.MetricGroup;

/** How much of what has been planned is read. Rows are those of the files, before any filter. */
final class Progress {
  /** A reader's news: how many rows a split has left, or that it is {@link #FINISHED}. */
  record Report(long split, long rowsLeft) implements SourceEvent {}

  static final long FINISHED = -1;

  private final Map<Long, Long> rowsLeft;
  private final long startNanos = System.nanoTime();
  private final long rowsAtStart;
  private long splitsTotal;
  private long rowsTotal;
  private long left;

  Progress(EnumeratorState state) {
    rowsLeft = new HashMap<>(state.rowsLeft());
    splitsTotal = state.splitsTotal();
    rowsTotal = state.rowsTotal();
    left = rowsLeft.values().stream().mapToLong(Long::longValue).sum();
    rowsAtStart = rowsTotal - left;
  }

  void register(MetricGroup metrics) {
    metrics.gauge("splitsDone", this::splitsDone);
    metrics.gauge("splitsTotal", this::splitsTotal);
    metrics.gauge("rowsDone", this::rowsDone);
    metrics.gauge("rowsTotal", this::rowsTotal);
    metrics.gauge("pendingRecords", this::rowsPending);
    metrics.gauge("percentDone", this::percent);
    metrics.gauge("secondsLeft", this::secondsLeft);
  }

  /** Numbers a new split. */
  synchronized TableSplit add(ScanPlan.Split work) {
    rowsTotal += work.rows();
    report(new Report(splitsTotal, work.rows()));
    return new TableSplit(splitsTotal++, work, 0, 0);
  }

  synchronized void report(Report report) {
    Long before =
        report.rowsLeft() == FINISHED
            ? rowsLeft.remove(report.split())
            : rowsLeft.put(report.split(), report.rowsLeft());
    left += Math.max(0, report.rowsLeft()) - (before == null ? 0 : before);
  }

  /** Of several attempts that read one split, the one that has come furthest counts. */
  synchronized void reportIfAhead(Report report) {
    if (report.rowsLeft() < rowsLeft.getOrDefault(report.split(), FINISHED)) {
      report(report);
    }
  }

  /** With every reader idle, only these are unfinished, whatever reports a failure has lost. */
  synchronized void keepOnly(Collection<TableSplit> pending) {
    Set<Long> lost = new HashSet<>(rowsLeft.keySet());
    pending.forEach(split -> lost.remove(split.id()));
    lost.forEach(split -> report(new Report(split, FINISHED)));
  }

  synchronized Map<Long, Long> rowsLeft() {
    return Map.copyOf(rowsLeft);
  }

  synchronized long splitsTotal() {
    return splitsTotal;
  }

  synchronized long rowsTotal() {
    return rowsTotal;
  }

  private synchronized long splitsDone() {
    return splitsTotal - rowsLeft.size();
  }

  private synchronized long rowsDone() {
    return rowsTotal - left;
  }

  private synchronized long rowsPending() {
    return left;
  }

  private synchronized double percent() {
    return rowsTotal == 0 ? 0 : 100.0 * rowsDone() / rowsTotal;
  }

  /** At the average rate since this run began; -1 until there is one. */
  private synchronized long secondsLeft() {
    double rate = (rowsDone() - rowsAtStart) / ((System.nanoTime() - startNanos) / 1e9);
    return left == 0 ? 0 : rate > 0 ? Math.round(left / rate) : -1;
  }

  @Override
  public synchronized String toString() {
    return String.format(
        Locale.ROOT,
        "%,d of %,d splits, %,d of %,d rows, %.1f%%, %s s left",
        splitsDone(),
        splitsTotal,
        rowsDone(),
        rowsTotal,
        percent(),
        secondsLeft() < 0 ? "?" : secondsLeft());
  }
}
