package dev.frazil.flink.sink;

import dev.frazil.bridge.WritePlan;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.operators.coordination.CoordinationRequest;
import org.apache.flink.runtime.operators.coordination.CoordinationRequestHandler;
import org.apache.flink.runtime.operators.coordination.CoordinationResponse;
import org.apache.flink.runtime.operators.coordination.OperatorCoordinator;
import org.apache.flink.runtime.operators.coordination.OperatorEvent;

/**
 * Commits on the JobManager what the {@link ReportOperator}s report. It checkpoints nothing: after
 * a reset it starts a new {@link CommitRun}, and they report their restored state.
 *
 * <p>Flink calls it on the JobManager's main thread, so nothing here waits.
 */
final class CommitCoordinator implements OperatorCoordinator, CoordinationRequestHandler {
  record Provider(OperatorID getOperatorId, WritePlan plan, String table)
      implements OperatorCoordinator.Provider {
    @Override
    public OperatorCoordinator create(Context context) {
      return new CommitCoordinator(this, context);
    }
  }

  private final Provider settings;
  private final Context context;
  private final Map<Integer, String> sessions = new HashMap<>();
  private CommitMetrics metrics;

  /** Null until a subtask speaks. */
  private CommitRun run;

  private CommitCoordinator(Provider settings, Context context) {
    this.settings = settings;
    this.context = context;
  }

  @Override
  public void start() {
    metrics = new CommitMetrics(context.metricGroup(), settings.table());
  }

  @Override
  public CompletableFuture<CoordinationResponse> handleCoordinationRequest(
      CoordinationRequest request) {
    String session;
    if (request instanceof Messages.Hello hello) {
      if (run == null) {
        run =
            new CommitRun(() -> new Publisher(settings.plan(), settings.table(), metrics), context);
      }
      session = UUID.randomUUID().toString();
      sessions.put(hello.subtask(), session);
    } else {
      Messages.InSession message = (Messages.InSession) request;
      session = message.session();
      if (!session.equals(sessions.get(message.subtask()))) {
        return CompletableFuture.failedFuture(
            new IllegalStateException("This attempt of the sink's task has been replaced"));
      }
      if (message.news() instanceof Messages.Restored restored) {
        run.restore(message.subtask(), restored);
      } else if (message.news() instanceof Messages.Report report) {
        run.report(message.subtask(), report);
      } else {
        run.complete(((Messages.Poll) message.news()).complete());
      }
    }
    return CompletableFuture.completedFuture(run.status(session).toResponse());
  }

  @Override
  public void checkpointCoordinator(long checkpoint, CompletableFuture<byte[]> state) {
    state.complete(new byte[0]);
  }

  @Override
  public void notifyCheckpointComplete(long checkpoint) {
    if (run != null) {
      run.complete(checkpoint);
    }
  }

  @Override
  public void executionAttemptFailed(int subtask, int attempt, Throwable cause) {
    sessions.remove(subtask);
  }

  @Override
  public void subtaskReset(int subtask, long checkpoint) {
    sessions.remove(subtask);
    if (run != null) {
      run.rewind(subtask, checkpoint);
    }
  }

  @Override
  public void resetToCheckpoint(long checkpoint, byte[] state) {
    close();
  }

  @Override
  public void executionAttemptReady(int subtask, int attempt, SubtaskGateway gateway) {}

  @Override
  public void handleEventFromOperator(int subtask, int attempt, OperatorEvent event) {
    throw new IllegalArgumentException("Unexpected event " + event);
  }

  @Override
  public void close() {
    sessions.clear();
    if (run != null) {
      run.close();
      run = null;
    }
  }
}
