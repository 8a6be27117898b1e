package dev.frazil.flink.source;

import dev.frazil.bridge.RateLimit;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.Vector;
import dev.frazil.flink.row.VectorRow;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.UnaryOperator;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceEvent;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** Reads one split after another on the task's thread, and asks for the next when it has none. */
final class SplitReader implements SourceReader<RowData, TableSplit> {
  /** Time for the enumerator's clock, or in its answer how long to pause. */
  record Booking(long nanos) implements SourceEvent {}

  /** Rows emitted between two looks at the task's mailbox. */
  private static final int ROWS_PER_POLL = 32;

  private static final long REPORT_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
  private static final RowKind[] KINDS = RowKind.values();

  private final ScanPlan plan;
  private final SourceReaderContext context;
  private final RowType rowType;
  private final UnaryOperator<RowData> copyable;
  private final Deque<TableSplit> splits = new ArrayDeque<>();
  private final Counter assignedSplits;
  private final Counter assignedBytes;
  private final Counter finishedSplits;
  private final Counter finishedBytes;
  private final Counter fetches;
  private final Counter bytesRead;
  private CompletableFuture<Void> available = new CompletableFuture<>();

  /** Null without a rate limit. */
  private final RateLimit.Meter meter;

  private CompletableFuture<Void> pause = CompletableFuture.completedFuture(null);
  private boolean wasPaused;
  private boolean hasAsked;
  private boolean noMoreSplits;
  private long rowsWanted;
  private long watermark = Long.MIN_VALUE;
  private long reportedNanos = System.nanoTime();

  // The first of the splits, once it is open, and its current batch.
  private Reader reader;
  private VectorRow row;
  private Vector kinds;
  private int batchRows;
  private int emitted;
  private long splitRows;

  SplitReader(TableSource source, SourceReaderContext context) {
    this.plan = source.plan();
    this.context = context;
    rowType = source.rowType();
    copyable = CopyableRows.of(rowType);
    RateLimit limit = plan.planInfo().rateLimit();
    meter = limit.isSet() ? limit.meter(context.currentParallelism()) : null;
    rowsWanted = source.limit() < 0 ? Long.MAX_VALUE : source.limit();
    MetricGroup metrics =
        context.metricGroup().addGroup("IcebergSourceReader").addGroup("table", source.name());
    assignedSplits = metrics.counter("assignedSplits");
    assignedBytes = metrics.counter("assignedBytes");
    finishedSplits = metrics.counter("finishedSplits");
    finishedBytes = metrics.counter("finishedBytes");
    fetches = metrics.counter("splitReaderFetchCalls");
    bytesRead = metrics.counter("bytesRead");
  }

  /** It asks for a split when it is polled, since a HybridSource adds restored ones after this. */
  @Override
  public void start() {}

  @Override
  public InputStatus pollNext(ReaderOutput<RowData> output) {
    wasPaused = !pause.isDone();
    if (wasPaused) {
      return InputStatus.NOTHING_AVAILABLE;
    } else if (rowsWanted == 0 || splits.isEmpty()) {
      return withoutRows(output);
    } else if (emitted == batchRows && !nextBatch(output)) {
      return InputStatus.MORE_AVAILABLE;
    }
    int count = (int) Math.min(Math.min(ROWS_PER_POLL, batchRows - emitted), rowsWanted);
    count = meter == null ? count : passRateLimit(count);
    rowsWanted -= count;
    for (int end = emitted + count; emitted < end; emitted++) {
      row.setRowKind(kinds == null ? RowKind.INSERT : KINDS[kinds.getInt(emitted)]);
      output.collect(copyable.apply(row.at(emitted)));
    }
    context.metricGroup().getIOMetricGroup().getNumRecordsInCounter().inc(count);
    return InputStatus.MORE_AVAILABLE;
  }

  private InputStatus withoutRows(ReaderOutput<RowData> output) {
    // A HybridSource goes on polling after the end, for as long as this future is complete.
    available = available.isDone() ? new CompletableFuture<>() : available;
    if (rowsWanted == 0 || noMoreSplits) {
      while (!splits.isEmpty()) {
        finish(output);
      }
      return InputStatus.END_OF_INPUT;
    }
    if (!hasAsked) {
      hasAsked = true;
      context.sendSplitRequest();
    }
    return InputStatus.NOTHING_AVAILABLE;
  }

  /**
   * How many of the rows may pass before the next pause. The task goes on with checkpoints then.
   */
  private int passRateLimit(int rows) {
    for (int passed = 1; passed <= rows; passed++) {
      if (meter.add(1, reader.batchBytes() / batchRows)) {
        pause = new CompletableFuture<>();
        context.sendSourceEventToCoordinator(new Booking(meter.take()));
        return passed;
      }
    }
    return rows;
  }

  @Override
  public void handleSourceEvents(SourceEvent event) {
    pause.completeOnTimeout(null, ((Booking) event).nanos(), TimeUnit.NANOSECONDS);
  }

  /** Returns false if the split has ended instead. */
  private boolean nextBatch(ReaderOutput<RowData> output) {
    TableSplit split = splits.getFirst();
    if (reader == null) {
      open(split, output);
    }
    splitRows += batchRows;
    long before = reader.bytesRead();
    batchRows = reader.next();
    emitted = 0;
    fetches.inc();
    bytesRead.inc(reader.bytesRead() - before);
    if (batchRows == 0) {
      finish(output);
      return false;
    }
    row.requireValues(rowType);
    if (System.nanoTime() - reportedNanos > REPORT_NANOS) {
      report(split, Math.max(0, split.work().rows() - splitRows));
    }
    return true;
  }

  private void open(TableSplit split, ReaderOutput<RowData> output) {
    // Operators may keep a row's strings, though not the row itself.
    String[] folders = ConfigurationUtils.parseTempDirectories(context.getConfiguration());
    String spill = folders[context.getIndexOfSubtask() % folders.length];
    reader = new Reader(plan, split.work().bytes(), split.file(), split.row(), true, spill);
    row = VectorRow.of(reader, rowType.getFieldCount());
    kinds = plan.planInfo().changelog() ? reader.column(rowType.getFieldCount()) : null;
    splitRows = 0;
    if (split.work().watermark() > watermark) {
      watermark = split.work().watermark();
      // The split may have rows at that very time.
      output.emitWatermark(new Watermark(watermark - 1));
    }
  }

  /**
   * Ends the first split. Flink keeps an output and metrics for each until it is released. Rows do
   * not go through that output, which would lose the periodic watermark of a short split.
   */
  private void finish(ReaderOutput<RowData> output) {
    if (reader != null) {
      reader.close();
      reader = null;
    }
    TableSplit split = splits.removeFirst();
    output.releaseOutputForSplit(split.splitId());
    finishedSplits.inc();
    finishedBytes.inc(split.work().size());
    report(split, Progress.FINISHED);
  }

  private void report(TableSplit split, long rowsLeft) {
    reportedNanos = System.nanoTime();
    context.sendSourceEventToCoordinator(new Progress.Report(split.id(), rowsLeft));
  }

  @Override
  public List<TableSplit> snapshotState(long checkpoint) {
    List<TableSplit> state = new ArrayList<>(splits);
    if (reader != null) {
      TableSplit open = state.get(0);
      long next = reader.position(emitted - 1) + 1;
      state.set(0, new TableSplit(open.id(), open.work(), reader.file(), next));
    }
    return state;
  }

  @Override
  public CompletableFuture<Void> isAvailable() {
    return wasPaused ? pause : available;
  }

  @Override
  public void addSplits(List<TableSplit> added) {
    added.stream().sorted(Comparator.comparingLong(TableSplit::id)).forEach(splits::add);
    hasAsked &= added.isEmpty();
    assignedSplits.inc(added.size());
    added.forEach(split -> assignedBytes.inc(split.work().size()));
    available.complete(null);
  }

  /** Only one split is read at a time, and watermark alignment pauses the whole reader itself. */
  @Override
  public void pauseOrResumeSplits(Collection<String> toPause, Collection<String> toResume) {}

  @Override
  public void notifyNoMoreSplits() {
    noMoreSplits = true;
    available.complete(null);
  }

  @Override
  public void close() {
    if (reader != null) {
      reader.close();
    }
    Reader.releaseCaches();
  }
}
