package dev.frazil.flink;

import static org.awaitility.Awaitility.await;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.jobgraph.JobGraph;

/** A job on the cluster, whose checkpoints are taken by hand. */
final class Running implements AutoCloseable {
  static final Duration PATIENCE = Duration.ofMinutes(1);

  final JobID id;

  Running(JobGraph graph) {
    id = Cluster.FLINK.submitJob(graph).join().getJobID();
  }

  /** Flink 2.3 waits only for the pause, not the interval, whenever it resumes checkpointing. */
  static Configuration configuration() {
    return Cluster.restarting()
        .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofDays(1))
        .set(CheckpointingOptions.MIN_PAUSE_BETWEEN_CHECKPOINTS, Duration.ofDays(1))
        .set(CheckpointingOptions.TOLERABLE_FAILURE_NUMBER, 1000);
  }

  /** A checkpoint is refused until every task runs. */
  private static <T> T retry(Supplier<CompletableFuture<T>> trigger) {
    return await()
        .atMost(PATIENCE)
        .ignoreExceptions()
        .until(() -> trigger.get().get(), Objects::nonNull);
  }

  /** Fails with the cause if the job cannot be restored. */
  void awaitStart() {
    await()
        .atMost(PATIENCE)
        .until(() -> Cluster.FLINK.getJobStatus(id).join() != JobStatus.INITIALIZING);
    if (Cluster.FLINK.getJobStatus(id).join() == JobStatus.FAILED) {
      throw new AssertionError(failure().orElseThrow());
    }
  }

  void checkpoint() {
    retry(() -> Cluster.FLINK.triggerCheckpoint(id));
  }

  String savepoint(Path folder) {
    return retry(
        () ->
            Cluster.FLINK.triggerSavepoint(
                id, folder.toUri().toString(), false, SavepointFormatType.CANONICAL));
  }

  String stop(Path folder) {
    checkpoint();
    return stopAtOnce(folder);
  }

  String stopAtOnce(Path folder) {
    String path =
        Cluster.FLINK
            .stopWithSavepoint(id, folder.toUri().toString(), false, SavepointFormatType.CANONICAL)
            .join();
    failure();
    return path;
  }

  /** Waits for the job's end. */
  Optional<Throwable> failure() {
    return Cluster.FLINK
        .requestJobResult(id)
        .join()
        .getSerializedThrowable()
        .map(Throwable.class::cast);
  }

  @Override
  public void close() {
    Cluster.FLINK.cancelJob(id).exceptionally(ended -> null).join();
    failure();
  }
}
