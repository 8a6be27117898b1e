package dev.frazil.flink.sink;

import dev.frazil.bridge.WritePlan;
import java.io.ByteArrayOutputStream;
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

  private record Session(String id, ByteArrayOutputStream pieces) {
    CommitState.Committable take() {
      CommitState.Committable prepared = CommitState.decode(pieces.toByteArray());
      pieces.reset();
      return prepared;
    }
  }

  private final Provider settings;
  private final Context context;
  private final Map<Integer, Session> sessions = new HashMap<>();
  private final Map<Integer, Integer> failedAttempts = new HashMap<>();
  private CommitMetrics metrics;

  /** Null until the first subtask has started a session. */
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
    Session session =
        request instanceof Messages.Hello hello ? greet(hello) : hear((Messages.InSession) request);
    return session == null
        ? CompletableFuture.failedFuture(
            new IllegalStateException("This attempt of the sink's task has been replaced"))
        : CompletableFuture.completedFuture(run.status(session.id()).toResponse());
  }

  /** Starts a session. Returns null for an attempt that Flink has replaced but that still runs. */
  private Session greet(Messages.Hello hello) {
    if (hello.parallelism() != context.currentParallelism()
        || hello.attempt() <= failedAttempts.getOrDefault(hello.subtask(), -1)) {
      return null;
    }
    if (run == null) {
      // Flink gives a coordinator no spill folder. A committer spills only keys, and a sink that
      // commits on the coordinator has none.
      String spillFolder = System.getProperty("java.io.tmpdir");
      run =
          new CommitRun(
              () -> new Publisher(settings.plan(), settings.table(), metrics, spillFolder),
              context);
    }
    sessions.put(
        hello.subtask(), new Session(UUID.randomUUID().toString(), new ByteArrayOutputStream()));
    return sessions.get(hello.subtask());
  }

  /** Handles a message, and returns its session. Returns null if that session has ended. */
  private Session hear(Messages.InSession message) {
    Session session = sessions.get(message.subtask());
    if (session == null || !session.id().equals(message.session())) {
      return null;
    } else if (message.news() instanceof Messages.Piece piece) {
      session.pieces().writeBytes(piece.bytes().array());
    } else if (message.news() instanceof Messages.Restored restored) {
      run.restore(message.subtask(), restored.checkpoint(), session.take());
    } else if (message.news() instanceof Messages.Report report) {
      run.report(message.subtask(), report.checkpoint(), session.take());
    } else if (message.news() instanceof Messages.Mark mark) {
      run.mark(message.subtask(), mark.checkpoint(), mark.millis());
    } else {
      run.complete(((Messages.Poll) message.news()).complete());
    }
    return session;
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
    failedAttempts.merge(subtask, attempt, Math::max);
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
