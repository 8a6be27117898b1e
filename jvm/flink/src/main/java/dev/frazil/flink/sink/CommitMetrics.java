package dev.frazil.flink.sink;

import dev.frazil.bridge.Committer;
import java.util.concurrent.TimeUnit;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.MetricGroup;

/** The committer's metrics, under the names that Iceberg's own Flink connector uses. */
final class CommitMetrics {
  private final Counter dataFiles;
  private final Counter dataRecords;
  private final Counter dataBytes;
  private final Counter deleteFiles;
  private final Counter deleteRecords;
  private final Counter deleteBytes;
  private final Counter reResolvedKeys;
  private volatile long checkpointMillis;
  private volatile long commitMillis;
  private volatile long lastSuccess = System.nanoTime();

  CommitMetrics(MetricGroup parent, String table) {
    MetricGroup metrics = parent.addGroup("IcebergFilesCommitter").addGroup("table", table);
    dataFiles = metrics.counter("committedDataFilesCount");
    dataRecords = metrics.counter("committedDataFilesRecordCount");
    dataBytes = metrics.counter("committedDataFilesByteCount");
    deleteFiles = metrics.counter("committedDeleteFilesCount");
    deleteRecords = metrics.counter("committedDeleteFilesRecordCount");
    deleteBytes = metrics.counter("committedDeleteFilesByteCount");
    reResolvedKeys = metrics.counter("reResolvedKeys");
    metrics.gauge("lastCheckpointDurationMs", () -> checkpointMillis);
    metrics.gauge("lastCommitDurationMs", () -> commitMillis);
    metrics.gauge("elapsedSecondsSinceLastSuccessfulCommit", () -> millisSince(lastSuccess) / 1000);
  }

  private static long millisSince(long nanoTime) {
    return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - nanoTime);
  }

  void checkpointed(long startNanos) {
    checkpointMillis = millisSince(startNanos);
  }

  /** A checkpoint with nothing to commit is a success too, so that an idle job raises no alarm. */
  void idled() {
    lastSuccess = System.nanoTime();
  }

  void committed(long startNanos, Committer.Result result) {
    commitMillis = millisSince(startNanos);
    lastSuccess = System.nanoTime();
    dataFiles.inc(result.dataFiles());
    dataRecords.inc(result.dataRecords());
    dataBytes.inc(result.dataBytes());
    deleteFiles.inc(result.deleteFiles());
    deleteRecords.inc(result.deleteRecords());
    deleteBytes.inc(result.deleteBytes());
    reResolvedKeys.inc(result.reResolvedKeys());
  }
}
