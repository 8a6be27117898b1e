package dev.frazil.flink.sink;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Owners;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Histogram;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.metrics.DescriptiveStatisticsHistogram;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;

/** One subtask's writer and its metrics. It has no Flink state, and does not know its operator. */
final class TaskWriter implements AutoCloseable {
  private static final int HISTOGRAM_WINDOW = 1024;

  final Writer writer;
  private final Counter dirtyRecords;
  private final Counter dataFiles;
  private final Counter deleteFiles;
  private final Counter referencedDataFiles;
  private final Histogram dataFileSizes;
  private final Histogram deleteFileSizes;
  private volatile long lastFlushMillis;

  TaskWriter(WritePlan plan, String table, TaskInfo task, String spillFolder, MetricGroup parent) {
    MetricGroup metrics = parent.addGroup("IcebergStreamWriter").addGroup("table", table);
    dataFiles = metrics.counter("flushedDataFiles");
    deleteFiles = metrics.counter("flushedDeleteFiles");
    referencedDataFiles = metrics.counter("flushedReferencedDataFiles");
    dirtyRecords = metrics.counter("dirtyRecords");
    dataFileSizes = histogram(metrics, "dataFilesSizeHistogram");
    deleteFileSizes = histogram(metrics, "deleteFilesSizeHistogram");
    Owners owners =
        Owners.ofSlots(
            plan,
            slot ->
                KeyGroupRangeAssignment.assignKeyToParallelOperator(
                    slot,
                    task.getMaxNumberOfParallelSubtasks(),
                    task.getNumberOfParallelSubtasks()));
    writer =
        new Writer(
            plan,
            task.getIndexOfThisSubtask(),
            task.getAttemptNumber(),
            spillFolder,
            owners,
            task.getNumberOfParallelSubtasks());
    metrics.gauge("lastFlushDurationMs", () -> lastFlushMillis);
    metrics.gauge("nativeMemoryBytes", writer::memory);
    metrics.gauge("peakNativeMemoryBytes", writer::peakMemory);
    if (plan.indexed()) {
      metrics.gauge("indexKeys", () -> writer.index().keys());
      metrics.gauge("indexMemoryBytes", () -> writer.index().memoryBytes());
      metrics.gauge("indexSpilledBytes", () -> writer.index().spilledBytes());
      metrics.gauge("indexRowsLoaded", () -> writer.index().rowsLoaded());
      metrics.gauge("indexRowsToLoad", () -> writer.index().rowsToLoad());
    }
  }

  private static Histogram histogram(MetricGroup metrics, String name) {
    return metrics.histogram(name, new DescriptiveStatisticsHistogram(HISTOGRAM_WINDOW));
  }

  /** Makes all rows so far durable, and returns their pending files if there are any. */
  List<Bytes> flush() {
    long start = System.nanoTime();
    Writer.Flush flush = writer.flush();
    lastFlushMillis = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
    dirtyRecords.inc(flush.recordCounts().dirty());
    dataFiles.inc(flush.dataFileSizes().size());
    deleteFiles.inc(flush.deleteFileSizes().size());
    referencedDataFiles.inc(flush.referencedDataFiles());
    flush.dataFileSizes().forEach(dataFileSizes::update);
    flush.deleteFileSizes().forEach(deleteFileSizes::update);
    return flush.pending() == null ? List.of() : List.of(flush.pending());
  }

  @Override
  public void close() {
    writer.close();
  }
}
