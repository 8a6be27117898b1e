package dev.frazil.flink.sink;

import dev.frazil.bridge.Committer;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.WritePlan;
import java.util.Map;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.runtime.util.EnvironmentInformation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A committer with its metrics, for an operator or a coordinator. For one thread at a time. */
final class Publisher implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Publisher.class);

  final Committer committer;
  private final String table;
  private final CommitMetrics metrics;

  Publisher(WritePlan plan, String table, CommitMetrics metrics, String spillFolder) {
    this.table = table;
    this.metrics = metrics;
    committer =
        new Committer(
            plan,
            Map.of("engine-name", "flink", "engine-version", EnvironmentInformation.getVersion()),
            spillFolder);
  }

  /**
   * Checks the error limits, and commits. The record counts must be the whole job's so far.
   *
   * @param watermark the event time up to which the table is then complete, or null
   */
  void commit(CommitState.Committable owed, Long watermark) {
    committer.setWatermark(watermark);
    if (owed.batches().isEmpty()) {
      // The committer may still have old rows to give a default.
      committer.commitPrepared(owed.batches());
      metrics.idled();
      return;
    }
    try {
      committer.checkErrorLimits(owed.recordCounts());
    } catch (FrazilException.InvalidData e) {
      // A restart would restore the same count.
      throw new SuppressRestartsException(e);
    }
    long start = System.nanoTime();
    Committer.Result result = committer.commitPrepared(owed.batches());
    metrics.committed(start, result);
    LOG.info("Committed to {}: {}", table, result);
  }

  @Override
  public void close() {
    committer.close();
  }
}
