package dev.frazil.flink;

import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.awaitility.core.ThrowingRunnable;

/** A job that makes or restores a {@link dev.frazil.oracle.Stored} savepoint. */
final class StoredJob implements AutoCloseable {
  /** Flink does not promise that its own state carries over to the next major version. */
  static final String ENGINE = Cluster.IS_FLINK_1 ? "flink-1" : "flink-2";

  private static final Duration POLL = Duration.ofMillis(20);

  private final Running job;

  /** Starts from a savepoint, unless that is null. All of its state must find an operator. */
  StoredJob(StreamExecutionEnvironment env, Path savepoint) {
    JobGraph graph = env.getStreamGraph().getJobGraph();
    if (savepoint != null) {
      graph.setSavepointRestoreSettings(
          SavepointRestoreSettings.forPath(savepoint.toUri().toString(), false));
    }
    job = new Running(graph);
    job.awaitStart();
  }

  /** Its job is not restarted, so the first failure fails the test. */
  static StreamExecutionEnvironment environment(int parallelism) {
    return new StreamExecutionEnvironment(
        Running.configuration()
            .set(RestartStrategyOptions.RESTART_STRATEGY, "none")
            .set(CoreOptions.DEFAULT_PARALLELISM, parallelism));
  }

  /** Waits until the assertion holds. Fails at once, and with the cause, if the job does. */
  void waitUntil(ThrowingRunnable assertion) {
    waitUntil(POLL, assertion);
  }

  private void waitUntil(Duration interval, ThrowingRunnable assertion) {
    await()
        .atMost(Running.PATIENCE)
        .pollInterval(interval)
        .untilAsserted(
            () -> {
              if (Cluster.FLINK.getJobStatus(job.id).join().isGloballyTerminalState()) {
                throw new IllegalStateException("The job has ended", job.failure().orElse(null));
              }
              assertion.run();
            });
  }

  /** Takes one checkpoint, as soon as all tasks run. */
  void checkpoint() {
    job.checkpoint();
  }

  /** Waits until the assertion holds, and takes checkpoints meanwhile. */
  void checkpointUntil(ThrowingRunnable assertion) {
    checkpointUntil(POLL, assertion);
  }

  void checkpointUntil(Duration interval, ThrowingRunnable assertion) {
    waitUntil(
        interval,
        () -> {
          Cluster.FLINK.triggerCheckpoint(job.id).exceptionally(notRunningYet -> null).join();
          assertion.run();
        });
  }

  /** Takes a savepoint, which commits nothing. */
  void savepoint(Path target) throws IOException {
    move(job.savepoint(target.getParent()), target);
  }

  /** Stops with a savepoint, which commits all that has been written. */
  void stop(Path target) throws IOException {
    move(job.stop(target.getParent()), target);
  }

  private static void move(String savepoint, Path target) throws IOException {
    Files.move(Path.of(savepoint.substring("file:".length())), target);
  }

  @Override
  public void close() {
    job.close();
  }
}
