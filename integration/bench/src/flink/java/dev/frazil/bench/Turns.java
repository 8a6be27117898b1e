package dev.frazil.bench;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Phaser;
import java.util.stream.StreamSupport;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Checkpoints by hand, so that a job makes the same commits however fast its sink is. */
final class Turns {
  /** The sources and the main thread meet here before and after each checkpoint. */
  private static final Phaser TURNS = new Phaser(Dataset.PARTS + 1);

  private Turns() {}

  /** Called by a source after each of its rows. It waits for a checkpoint where one is due. */
  static void afterRow(long count, long rows, int commits) {
    if (count * commits / rows > (count - 1) * commits / rows) {
      TURNS.arriveAndAwaitAdvance();
      TURNS.arriveAndAwaitAdvance();
    }
  }

  /** Starts a job and takes its checkpoints. Returns what ends with the job. */
  static CompletableFuture<JobResult> run(
      LocalFlink flink, StreamExecutionEnvironment env, int commits) throws Exception {
    JobID job = flink.cluster().submitJob(env.getStreamGraph().getJobGraph()).get().getJobID();
    CompletableFuture<JobResult> result = flink.cluster().requestJobResult(job);
    for (int commit = 0; commit < commits; commit++) {
      TURNS.arriveAndAwaitAdvance();
      // A short first turn can end before the writers have started, and Flink refuses a checkpoint
      // then.
      while (commit == 0 && !result.isDone() && !isRunning(flink, job)) {
        Thread.sleep(10);
      }
      flink.cluster().triggerCheckpoint(job).get();
      TURNS.arriveAndAwaitAdvance();
    }
    return result;
  }

  private static boolean isRunning(LocalFlink flink, JobID job) throws Exception {
    var tasks = flink.cluster().getExecutionGraph(job).get().getAllExecutionVertices();
    return StreamSupport.stream(tasks.spliterator(), false)
        .allMatch(task -> task.getExecutionState() == ExecutionState.RUNNING);
  }
}
