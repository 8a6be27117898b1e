package dev.frazil.flink.source;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.RateLimit;
import dev.frazil.bridge.ScanPlan;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.connector.source.SourceEvent;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.SupportsHandleExecutionAttemptSourceEvent;
import org.apache.flink.util.FlinkRuntimeException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Plans splits, once or as the table grows, and gives one to each reader that asks.
 *
 * <p>In a changelog one reader owns a key range. When ranges move, after a change of parallelism,
 * it first waits until every reader is idle and a checkpoint has completed since. That proves that
 * the old owner's rows have passed every operator, so the new owner's cannot overtake them.
 */
final class Enumerator
    implements SplitEnumerator<TableSplit, EnumeratorState>,
        SupportsHandleExecutionAttemptSourceEvent {
  private static final Logger LOG = LoggerFactory.getLogger(Enumerator.class);
  private static final long LOG_MILLIS = 30_000;

  /** A stream plans no further while this many splits wait. */
  private static final int ENOUGH_PENDING = 256;

  private record Found(String offset, List<ScanPlan.Split> splits) {}

  private final TableSource source;
  private final ScanPlan plan;
  private final SplitEnumeratorContext<TableSplit> context;
  private final Deque<TableSplit> pending;
  private final Set<Integer> idle = new TreeSet<>();
  private final Progress progress;
  private final long allowedFailures;
  private final RateLimit.Clock clock = new RateLimit.Clock();
  private String offset;
  private int buckets;
  private boolean moving;
  private long quietCheckpoint = Long.MAX_VALUE;
  private boolean planning;
  private boolean due = true;
  private int failures;
  private volatile long lastFoundNanos = System.nanoTime();

  Enumerator(
      TableSource source, SplitEnumeratorContext<TableSplit> context, EnumeratorState state) {
    this.source = source;
    this.plan = source.plan();
    this.context = context;
    allowedFailures = plan.number("max-allowed-planning-failures", 3);
    pending = new ArrayDeque<>(state.pending());
    progress = new Progress(state);
    offset = state.offset();
    buckets = state.buckets();
    moving = plan.planInfo().changelog() && state.readers() != context.currentParallelism();
  }

  @Override
  public void start() {
    progress.register(context.metricGroup());
    context.metricGroup().setUnassignedSplitsGauge(() -> (long) pending.size());
    context
        .metricGroup()
        .gauge(
            "elapsedSecondsSinceLastSplitDiscovery",
            () -> TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - lastFoundNanos));
    every(LOG_MILLIS, this::logProgress);
    if (source.isStreaming()) {
      offset = offset.isEmpty() ? source.initialOffset() : offset;
      every(
          source.monitorInterval().toMillis(),
          () -> {
            due = true;
            advance();
          });
    }
    advance();
  }

  private void every(long millis, Runnable action) {
    context.callAsync(() -> null, (nothing, never) -> action.run(), millis, millis);
  }

  private void logProgress() {
    if (!progress.rowsLeft().isEmpty()) {
      LOG.info("Reading {}: {}", plan.table(), progress);
    }
  }

  private boolean allIdle() {
    return idle.size() == context.currentParallelism();
  }

  private void advance() {
    if (allIdle()) {
      progress.keepOnly(pending);
    }
    if (moving) {
      return;
    }
    for (int reader : List.copyOf(idle)) {
      assign(reader);
    }
    if (planning || !due || offset.equals(EnumeratorState.PLANNED)) {
      return;
    }
    if (!plan.planInfo().changelog()) {
      if (pending.size() < ENOUGH_PENDING) {
        discover();
      }
    } else if (pending.isEmpty() && allIdle()) {
      moving = buckets != context.currentParallelism();
      buckets = context.currentParallelism();
      if (!moving) {
        discover();
      }
    }
  }

  private void assign(int reader) {
    if (!context.registeredReaders().containsKey(reader)) {
      idle.remove(reader);
      return;
    }
    for (Iterator<TableSplit> splits = pending.iterator(); splits.hasNext(); ) {
      TableSplit split = splits.next();
      int bucket = split.work().bucket();
      if (bucket < 0 || bucket % context.currentParallelism() == reader) {
        splits.remove();
        idle.remove(reader);
        context.assignSplit(split, reader);
        return;
      }
    }
    if (offset.equals(EnumeratorState.PLANNED)) {
      idle.remove(reader);
      context.signalNoMoreSplits(reader);
    }
  }

  private void discover() {
    planning = true;
    String start = offset;
    int parallelism = context.currentParallelism();
    context.callAsync(
        () -> {
          if (!source.isStreaming()) {
            return new Found(
                EnumeratorState.PLANNED, plan.batch(Filter.UNKNOWN, parallelism).splits());
          }
          String end = plan.nextOffset(start, null, null, null);
          return new Found(
              end, end.equals(start) ? List.of() : plan.between(start, end, parallelism).splits());
        },
        this::found);
  }

  private void found(Found found, Throwable error) {
    planning = false;
    if (error != null) {
      boolean mayPass = source.isStreaming() && error instanceof FrazilException.Storage;
      if (!mayPass || (++failures > allowedFailures && allowedFailures >= 0)) {
        throw new FlinkRuntimeException(error.getMessage(), error);
      }
      LOG.warn("Cannot plan {} now", plan.table(), error);
      due = false;
      return;
    }
    failures = 0;
    // A stream that is behind goes on at once.
    due = !found.offset().equals(offset);
    offset = found.offset();
    found.splits().forEach(split -> pending.add(progress.add(split)));
    if (!found.splits().isEmpty()) {
      lastFoundNanos = System.nanoTime();
    }
    advance();
  }

  @Override
  public void handleSplitRequest(int reader, String host) {
    idle.add(reader);
    advance();
  }

  @Override
  public void handleSourceEvent(int reader, SourceEvent event) {
    if (!(event instanceof SplitReader.Booking booking)) {
      progress.report((Progress.Report) event);
    } else if (context.registeredReaders().containsKey(reader)) {
      context.sendEventToSourceReader(reader, new SplitReader.Booking(clock.book(booking.nanos())));
    }
  }

  /** Under speculative execution, Flink gives a reader's splits to each of its attempts. */
  @Override
  public void handleSourceEvent(int reader, int attempt, SourceEvent event) {
    if (!(event instanceof SplitReader.Booking booking)) {
      progress.reportIfAhead((Progress.Report) event);
    } else if (context
        .registeredReadersOfAttempts()
        .getOrDefault(reader, Map.of())
        .containsKey(attempt)) {
      context.sendEventToSourceReader(
          reader, attempt, new SplitReader.Booking(clock.book(booking.nanos())));
    }
  }

  @Override
  public void addSplitsBack(List<TableSplit> splits, int reader) {
    idle.remove(reader);
    quietCheckpoint = Long.MAX_VALUE;
    splits.stream()
        .sorted(Comparator.comparingLong(TableSplit::id).reversed())
        .forEach(
            split -> {
              pending.addFirst(split);
              progress.report(new Progress.Report(split.id(), split.work().rows()));
            });
    advance();
  }

  @Override
  public void addReader(int reader) {}

  @Override
  public EnumeratorState snapshotState(long checkpoint) {
    if (moving && allIdle()) {
      quietCheckpoint = Math.min(quietCheckpoint, checkpoint);
    }
    return new EnumeratorState(
        offset,
        List.copyOf(pending),
        moving ? 0 : context.currentParallelism(),
        buckets,
        progress.splitsTotal(),
        progress.rowsTotal(),
        progress.rowsLeft());
  }

  @Override
  public void notifyCheckpointComplete(long checkpoint) {
    if (checkpoint >= quietCheckpoint) {
      moving = false;
      quietCheckpoint = Long.MAX_VALUE;
      advance();
    }
  }

  @Override
  public void close() {
    LOG.info("Stopped reading {}: {}", plan.table(), progress);
  }
}
