package dev.frazil.flink.sink;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Maintainer;
import dev.frazil.bridge.WritePlan;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.runtime.util.EnvironmentInformation;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one task that changes the table. It emits nothing.
 *
 * <p>At each barrier it seals whatever has arrived, from any checkpoint, into a batch that stays in
 * its state until it is committed. It commits a batch once that checkpoint or a later one is known
 * to be complete, which a restore proves too. So aborted, unaligned and concurrent checkpoints and
 * lost notifications only delay files.
 */
final class CommitOperator extends AbstractStreamOperator<RowData>
    implements OneInputStreamOperator<Tuple2<Long, byte[]>, RowData>, BoundedOneInput {
  private static final long serialVersionUID = 1L;
  private static final Logger LOG = LoggerFactory.getLogger(CommitOperator.class);

  /** Sealed batches, oldest first. Savepoints have this name; each batch has its own version. */
  private static final String STATE_NAME = "frazil-sealed-batches";

  private final WritePlan plan;
  private final String table;

  private transient Committer committer;
  private transient Maintainer maintainer;
  private transient CommitMetrics commitMetrics;
  private transient ListState<byte[]> state;
  private transient List<Committer.Flushed> arrived;
  private transient SortedMap<Long, Bytes> sealed;

  CommitOperator(WritePlan plan, String table) {
    this.plan = plan;
    this.table = table;
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    super.initializeState(context);
    arrived = new ArrayList<>();
    sealed = new TreeMap<>();
    maintainer = new Maintainer();
    commitMetrics = new CommitMetrics(getMetricGroup(), table);
    committer =
        new Committer(
            plan,
            Map.of("engine-name", "flink", "engine-version", EnvironmentInformation.getVersion()));
    state =
        context
            .getOperatorStateStore()
            .getListState(
                new ListStateDescriptor<>(STATE_NAME, BytePrimitiveArraySerializer.INSTANCE));
    List<Bytes> restored = new ArrayList<>();
    state.get().forEach(batch -> restored.add(new Bytes(batch)));
    commit(restored);
  }

  @Override
  public void processElement(StreamRecord<Tuple2<Long, byte[]>> flush) {
    arrived.add(new Committer.Flushed(flush.getValue().f0, new Bytes(flush.getValue().f1)));
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    super.snapshotState(context);
    long start = System.nanoTime();
    long checkpoint = context.getCheckpointId();
    if (!arrived.isEmpty()) {
      sealed.put(checkpoint, committer.seal(jobId(), operatorId(), checkpoint, arrived));
      arrived.clear();
    }
    state.update(sealed.values().stream().map(Bytes::array).toList());
    commitMetrics.checkpointed(start);
  }

  @Override
  public void notifyCheckpointComplete(long checkpoint) throws Exception {
    super.notifyCheckpointComplete(checkpoint);
    SortedMap<Long, Bytes> complete = sealed.headMap(checkpoint + 1);
    commit(List.copyOf(complete.values()));
    complete.clear();
    maintainer.poke(
        plan, getContainingTask().getEnvironment().getIOManager().getSpillingDirectoriesPaths()[0]);
  }

  /** With a final checkpoint to come, committing now would double the rows if that one failed. */
  @Override
  public void endInput() {
    boolean checkpoints = getRuntimeContext().isCheckpointingEnabled();
    if (checkpoints
        && getRuntimeContext()
            .getJobConfiguration()
            .get(CheckpointingOptions.ENABLE_CHECKPOINTS_AFTER_TASKS_FINISH)) {
      return;
    }
    List<Bytes> batches = new ArrayList<>(sealed.values());
    if (!arrived.isEmpty()) {
      // After a restore from a checkpoint the last batch has other rows, so it needs a new
      // identity.
      batches.add(
          checkpoints
              ? committer.seal(jobId(), operatorId(), Long.MAX_VALUE, arrived)
              : committer.sealLast(jobId(), operatorId(), arrived));
    }
    commit(batches);
    sealed.clear();
    arrived.clear();
  }

  private void commit(List<Bytes> batches) {
    if (batches.isEmpty()) {
      commitMetrics.idled();
      return;
    }
    long start = System.nanoTime();
    Committer.Result result = committer.commitSealed(batches);
    commitMetrics.committed(start, result);
    LOG.info("Committed to {}: {}", table, result);
  }

  private String jobId() {
    return getRuntimeContext().getJobInfo().getJobId().toString();
  }

  private String operatorId() {
    return getRuntimeContext().getOperatorUniqueID();
  }

  @Override
  public void close() throws Exception {
    if (maintainer != null) {
      maintainer.close();
    }
    if (committer != null) {
      committer.close();
    }
    super.close();
  }
}
