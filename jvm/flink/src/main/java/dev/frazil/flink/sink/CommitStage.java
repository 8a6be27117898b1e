package dev.frazil.flink.sink;

import dev.frazil.bridge.Maintainer;
import dev.frazil.bridge.WritePlan;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * A subtask of the sink's last stage. At each barrier it prepares the files that have arrived into
 * a committable, which stays in its state until it is committed. It is committed only once its
 * checkpoint or a later one is known to be complete; a restore from a checkpoint proves that too.
 * So aborted, unaligned and concurrent checkpoints and lost notifications only delay files.
 */
abstract class CommitStage<T> extends ChainedOperator<T>
    implements OneInputStreamOperator<Tuple2<Long, byte[]>, T>, BoundedOneInput {
  private static final long serialVersionUID = 1L;

  final WritePlan plan;
  transient CommitState state;
  private transient Maintainer maintainer;

  /**
   * The last watermark that has come after its writers' files, or null. The end of input is none.
   */
  transient Long watermark;

  CommitStage(WritePlan plan) {
    this.plan = plan;
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    super.initializeState(context);
    state = new CommitState(plan, context);
    maintainer = new Maintainer();
  }

  @Override
  public void processElement(StreamRecord<Tuple2<Long, byte[]>> flush) {
    state.add(flush.getValue());
  }

  @Override
  public void processWatermark(Watermark mark) throws Exception {
    if (!mark.equals(Watermark.MAX_WATERMARK)) {
      watermark = mark.getTimestamp();
    }
    super.processWatermark(mark);
  }

  void maintain() {
    if (subtask() == 0) {
      maintainer.poke(plan, spillFolder());
    }
  }

  String spillFolder() {
    return getContainingTask().getEnvironment().getIOManager().getSpillingDirectoriesPaths()[0];
  }

  int subtask() {
    return getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
  }

  String jobId() {
    return getRuntimeContext().getJobInfo().getJobId().toString();
  }

  String operatorId() {
    return getRuntimeContext().getOperatorUniqueID();
  }

  @Override
  public void close() throws Exception {
    if (maintainer != null) {
      maintainer.close();
    }
    super.close();
  }
}
