package dev.frazil.flink.sink;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.WritePlan;
import java.io.Serializable;
import java.util.Arrays;
import java.util.Objects;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.checkpoint.SavepointType;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.operators.coordination.CoordinationRequest;
import org.apache.flink.runtime.operators.coordination.OperatorCoordinator;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.CoordinatedOperatorFactory;
import org.apache.flink.streaming.api.operators.OneInputStreamOperatorFactory;
import org.apache.flink.streaming.api.operators.OperatorSnapshotFutures;
import org.apache.flink.streaming.api.operators.StreamOperator;
import org.apache.flink.streaming.api.operators.StreamOperatorParameters;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;
import org.apache.flink.util.SerializedValue;

/**
 * Prepares one writer's part of each committable, and has the {@link CommitCoordinator} commit it.
 *
 * <p>The coordinator takes its snapshot before the writers flush, so the parts are kept in this
 * operator's state. Each is reported, and the answer awaited, before its checkpoint is
 * acknowledged. So the coordinator has every part of a checkpoint that completes.
 */
final class ReportOperator<T> extends CommitStage<T> {
  private static final long serialVersionUID = 1L;
  private static final long POLL_MILLIS = 20;
  private static final int PIECE_BYTES = 64 << 10;

  private transient Messages.Status status;
  private transient boolean isEnding;
  private transient boolean isIdle;
  private transient Long reportedWatermark;

  /** The task ends once this checkpoint or a later one is complete. */
  private long lastCheckpoint = Long.MAX_VALUE;

  private ReportOperator(WritePlan plan, StreamOperatorParameters<T> parameters) {
    super(plan);
    processingTimeService = parameters.getProcessingTimeService();
    setup(parameters.getContainingTask(), parameters.getStreamConfig(), parameters.getOutput());
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    super.initializeState(context);
    TaskInfo task = getRuntimeContext().getTaskInfo();
    ask(new Messages.Hello(subtask(), task.getAttemptNumber(), task.getNumberOfParallelSubtasks()));
    long checkpoint = context.getRestoredCheckpointId().orElse(0);
    send(state.through(checkpoint));
    tell(new Messages.Restored(checkpoint));
    while (status.committerIdentity().array().length == 0) {
      Thread.sleep(POLL_MILLIS);
      tell(new Messages.Poll(-1));
    }
  }

  private void send(CommitState.Committable prepared) throws Exception {
    byte[] bytes = CommitState.encode(prepared);
    for (int at = 0; at < bytes.length; at += PIECE_BYTES) {
      int end = Math.min(bytes.length, at + PIECE_BYTES);
      tell(new Messages.Piece(new Bytes(Arrays.copyOfRange(bytes, at, end))));
    }
  }

  private void tell(Serializable news) throws Exception {
    ask(new Messages.InSession(subtask(), status.session(), news));
  }

  private void ask(CoordinationRequest request) throws Exception {
    var gateway = getContainingTask().getEnvironment().getOperatorCoordinatorEventGateway();
    status =
        Messages.Status.of(
            gateway
                .sendRequestToCoordinator(getOperatorID(), new SerializedValue<>(request))
                .get());
  }

  @Override
  public OperatorSnapshotFutures snapshotState(
      long checkpoint, long timestamp, CheckpointOptions options, CheckpointStreamFactory factory)
      throws Exception {
    if (isEnding
        || (options.getCheckpointType() instanceof SavepointType type && type.isSynchronous())) {
      lastCheckpoint = Math.min(lastCheckpoint, checkpoint);
    }
    Long mark = isIdle || isEnding ? Long.valueOf(Long.MAX_VALUE) : watermark;
    if (!Objects.equals(mark, reportedWatermark)) {
      tell(new Messages.Mark(checkpoint, mark));
      reportedWatermark = mark;
    }
    if (state.hasWork()) {
      tell(new Messages.Poll(-1));
      state.committed(status.committed());
    }
    if (state.prepare(
        checkpoint,
        files ->
            Committer.preparePart(
                status.committerIdentity(), jobId(), operatorId(), checkpoint, files))) {
      send(state.prepared.get(checkpoint));
      tell(new Messages.Report(checkpoint));
    }
    state.snapshot();
    return super.snapshotState(checkpoint, timestamp, options, factory);
  }

  /**
   * At the last checkpoint, waits until the coordinator has committed. Otherwise the job could end
   * and close the coordinator first.
   */
  @Override
  public void notifyCheckpointComplete(long checkpoint) throws Exception {
    super.notifyCheckpointComplete(checkpoint);
    while (checkpoint >= lastCheckpoint && state.prepared.floorKey(checkpoint) != null) {
      Thread.sleep(POLL_MILLIS);
      tell(new Messages.Poll(checkpoint));
      state.committed(status.committed());
    }
    maintain();
  }

  @Override
  public void processWatermarkStatus(WatermarkStatus watermarkStatus) throws Exception {
    isIdle = watermarkStatus.isIdle();
    super.processWatermarkStatus(watermarkStatus);
  }

  @Override
  public void endInput() {
    isEnding = true;
  }

  static final class Factory<T> extends AbstractStreamOperatorFactory<T>
      implements CoordinatedOperatorFactory<T>,
          OneInputStreamOperatorFactory<Tuple2<Long, byte[]>, T> {
    private static final long serialVersionUID = 1L;

    private final WritePlan plan;
    private final String table;

    Factory(WritePlan plan, String table) {
      this.plan = plan;
      this.table = table;
    }

    @Override
    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    public <O extends StreamOperator<T>> O createStreamOperator(
        StreamOperatorParameters<T> parameters) {
      return (O) new ReportOperator<>(plan, parameters);
    }

    @Override
    public OperatorCoordinator.Provider getCoordinatorProvider(String name, OperatorID operator) {
      return new CommitCoordinator.Provider(operator, plan, table);
    }

    @Override
    @SuppressWarnings("rawtypes")
    public Class<? extends StreamOperator> getStreamOperatorClass(ClassLoader loader) {
      return ReportOperator.class;
    }
  }
}
