package dev.frazil.flink;

import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.legacy.RichParallelSourceFunction;

/** A replayable source of the numbers from 0, in lanes that any parallelism shares. */
final class Lanes {
  private static final int COUNT = 12;
  private static final Map<UUID, Lanes> ALL = new ConcurrentHashMap<>();

  private final UUID id = UUID.randomUUID();
  private final Map<Long, Long> next = new ConcurrentHashMap<>();
  private final Set<Integer> failing = ConcurrentHashMap.newKeySet();

  /** How often each subtask has started. */
  final AtomicIntegerArray starts = new AtomicIntegerArray(4);

  /** The subtasks that end once they have emitted all. */
  final Set<Integer> ended = ConcurrentHashMap.newKeySet();

  volatile long limit;

  /** While it is set, subtask 0 holds up every checkpoint. */
  volatile boolean stalled;

  Lanes() {
    ALL.put(id, this);
  }

  @SuppressWarnings("deprecation")
  DataStream<Long> stream(StreamExecutionEnvironment env) {
    next.clear();
    return env.addSource(new Reader(id), Types.LONG);
  }

  /** Returns once so many more numbers have been emitted. */
  synchronized void emit(long more) {
    limit += more;
    await()
        .atMost(Duration.ofMinutes(1))
        .pollInterval(Duration.ofMillis(5))
        .until(() -> next.size() == COUNT && next.values().stream().allMatch(n -> n >= limit));
  }

  void failOnce(int subtask) {
    int before = starts.get(subtask);
    failing.add(subtask);
    await().atMost(Duration.ofMinutes(1)).until(() -> starts.get(subtask) > before);
  }

  void end() {
    ended.addAll(List.of(0, 1, 2, 3));
  }

  @SuppressWarnings("deprecation")
  private static final class Reader extends RichParallelSourceFunction<Long>
      implements CheckpointedFunction {
    private static final long serialVersionUID = 1L;
    private final UUID id;
    private transient ListState<Long> state;
    private transient List<Long> own;
    private int subtask;
    private volatile boolean cancelled;

    Reader(UUID id) {
      this.id = id;
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
      subtask = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
      int parallelism = getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks();
      state =
          context
              .getOperatorStateStore()
              .getListState(new ListStateDescriptor<>("next", Long.class));
      own = new ArrayList<>();
      state.get().forEach(own::add);
      for (long lane = subtask; !context.isRestored() && lane < COUNT; lane += parallelism) {
        own.add(lane);
      }
      own.forEach(number -> ALL.get(id).next.put(number % COUNT, number));
      ALL.get(id).starts.incrementAndGet(subtask);
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
      await().forever().pollDelay(Duration.ZERO).until(() -> subtask > 0 || !ALL.get(id).stalled);
      state.update(own);
    }

    @Override
    public void run(SourceContext<Long> context) {
      Lanes lanes = ALL.get(id);
      for (boolean last = false; !last && !cancelled; LockSupport.parkNanos(2_000_000)) {
        last = lanes.ended.contains(subtask);
        for (int lane = 0; lane < own.size(); lane++) {
          for (long number = own.get(lane); number < lanes.limit; number += COUNT) {
            synchronized (context.getCheckpointLock()) {
              context.collect(number);
              own.set(lane, number + COUNT);
            }
            lanes.next.put(number % COUNT, number + COUNT);
          }
        }
        if (lanes.failing.remove(subtask)) {
          throw new IllegalStateException("injected source failure");
        }
      }
    }

    @Override
    public void cancel() {
      cancelled = true;
    }
  }
}
