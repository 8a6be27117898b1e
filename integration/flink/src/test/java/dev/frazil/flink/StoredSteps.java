package dev.frazil.flink;

import dev.frazil.oracle.ChangeStream.Kind;
import dev.frazil.oracle.StoredRows;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * The source of the jobs in {@link StoredSinkTest}, which emits the steps of {@link StoredRows} up
 * to a limit. Their savepoints hold its state, so that must never change. One job runs at a time.
 */
@SuppressWarnings("deprecation")
final class StoredSteps implements SourceFunction<Row>, CheckpointedFunction {
  private static final long serialVersionUID = 1L;

  /** How many steps the source may emit. */
  static volatile int limit;

  /** How many it has emitted, with those before its savepoint. */
  static volatile int emitted;

  private final StoredRows rows;
  private final boolean retracts;
  private transient ListState<Integer> state;
  private int step;
  private volatile boolean cancelled;

  private StoredSteps(StoredRows rows, boolean retracts) {
    this.rows = rows;
    this.retracts = retracts;
  }

  /** Adds a source that emits nothing yet. Only one that retracts has update-before rows. */
  static DataStream<Row> addTo(StreamExecutionEnvironment env, StoredRows rows, boolean retracts) {
    limit = 0;
    emitted = -1;
    return env.addSource(
        new StoredSteps(rows, retracts),
        Types.ROW_NAMED(new String[] {"id", "part", "val"}, Types.LONG, Types.INT, Types.STRING));
  }

  @Override
  public void initializeState(FunctionInitializationContext context) throws Exception {
    state =
        context.getOperatorStateStore().getListState(new ListStateDescriptor<>("step", Types.INT));
    state.get().forEach(restored -> step = restored);
  }

  @Override
  public void snapshotState(FunctionSnapshotContext context) throws Exception {
    state.update(List.of(step));
  }

  @Override
  public void run(SourceContext<Row> context) {
    for (; !cancelled; LockSupport.parkNanos(2_000_000)) {
      synchronized (context.getCheckpointLock()) {
        for (; step < limit; step++) {
          for (StoredRows.Change change : rows.between(step, step + 1)) {
            if (retracts || change.kind() != Kind.UPDATE_BEFORE) {
              RowKind kind = RowKind.fromByteValue(change.kind().code());
              context.collect(Row.ofKind(kind, change.id(), change.part(), change.val()));
            }
          }
        }
        emitted = step;
      }
    }
  }

  @Override
  public void cancel() {
    cancelled = true;
  }
}
