package dev.frazil.flink;

import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.ExternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.apache.iceberg.flink.FlinkSchemaUtil;

/** A replayable log of changes that a test appends to, and one source task that reads it. */
final class Feed {
  static final RowType TYPE = FlinkSchemaUtil.convert(ChangeStream.SCHEMA);
  private static final Map<UUID, Feed> FEEDS = new ConcurrentHashMap<>();

  private final UUID id = UUID.randomUUID();
  private final List<Change> log = new CopyOnWriteArrayList<>();
  private final AtomicBoolean fail = new AtomicBoolean();
  final AtomicInteger starts = new AtomicInteger();

  /** The offset at each start. */
  final List<Integer> restored = new CopyOnWriteArrayList<>();

  private volatile int emitted;
  private volatile boolean ended;
  private volatile boolean reopens;

  /** While it is set, a task beside the sink's holds up every checkpoint. */
  volatile boolean stalled;

  Feed() {
    FEEDS.put(id, this);
  }

  @SuppressWarnings("deprecation")
  DataStream<RowData> stream(StreamExecutionEnvironment env) {
    emitted = -1;
    ended = false;
    env.addSource(new Bystander(id)).uid("bystander").sinkTo(new DiscardingSink<>());
    return env.addSource(new Reader(id), InternalTypeInfo.of(TYPE)).uid("feed");
  }

  /** The source alone, with no uid. */
  @SuppressWarnings("deprecation")
  DataStream<RowData> anonymous(StreamExecutionEnvironment env) {
    emitted = -1;
    return env.addSource(new Reader(id), InternalTypeInfo.of(TYPE));
  }

  /** The source as a table in SQL, with the primary key {@code id}. */
  Table table(StreamTableEnvironment sql, StreamExecutionEnvironment env) {
    DataStream<Row> rows =
        anonymous(env)
            .map(
                row ->
                    Row.ofKind(
                        row.getRowKind(),
                        row.getLong(0),
                        row.getInt(1),
                        row.isNullAt(2) ? null : row.getString(2).toString(),
                        row.getLong(3)),
                ExternalTypeInfo.<Row>of(DataTypes.of(TYPE)))
            .setParallelism(1);
    return sql.fromChangelogStream(rows, Schema.newBuilder().primaryKey("id").build());
  }

  /** Appends changes, and returns once the source has emitted them. */
  void emit(List<Change> changes) {
    log.addAll(changes);
    await()
        .atMost(Duration.ofMinutes(1))
        .pollInterval(Duration.ofMillis(5))
        .until(() -> emitted == log.size());
  }

  void failOnce() {
    int before = starts.get();
    fail.set(true);
    await().atMost(Duration.ofMinutes(1)).until(() -> starts.get() > before);
  }

  /** Ends the input, but not that of a restart. */
  void endOnce() {
    reopens = true;
    ended = true;
  }

  void end() {
    reopens = false;
    ended = true;
  }

  static RowData row(Change change) {
    return GenericRowData.ofKind(
        RowKind.fromByteValue(change.kind().code()),
        change.id(),
        change.part(),
        StringData.fromString(change.val()),
        change.seq());
  }

  /** Polls its feed until that ends or the task is cancelled. */
  @SuppressWarnings("deprecation")
  private abstract static class Poller<T> implements SourceFunction<T>, CheckpointedFunction {
    private static final long serialVersionUID = 1L;
    private final UUID id;
    private volatile boolean cancelled;

    Poller(UUID id) {
      this.id = id;
    }

    Feed feed() {
      return FEEDS.get(id);
    }

    void poll(SourceContext<T> context) {}

    @Override
    public void run(SourceContext<T> context) {
      for (boolean last = false; !last && !cancelled; LockSupport.parkNanos(2_000_000)) {
        last = feed().ended;
        poll(context);
      }
    }

    @Override
    public void cancel() {
      cancelled = true;
    }
  }

  private static final class Bystander extends Poller<Integer> {
    private static final long serialVersionUID = 1L;

    Bystander(UUID id) {
      super(id);
    }

    @Override
    public void initializeState(FunctionInitializationContext context) {}

    @Override
    public void snapshotState(FunctionSnapshotContext context) {
      await().forever().pollDelay(Duration.ZERO).until(() -> !feed().stalled);
    }
  }

  @SuppressWarnings("deprecation")
  private static final class Reader extends Poller<RowData> {
    private static final long serialVersionUID = 1L;
    private transient ListState<Integer> state;
    private int offset;

    Reader(UUID id) {
      super(id);
    }

    @Override
    public void initializeState(FunctionInitializationContext context) throws Exception {
      state =
          context
              .getOperatorStateStore()
              .getListState(new ListStateDescriptor<>("offset", Integer.class));
      state.get().forEach(restored -> offset = restored);
      feed().restored.add(offset);
      feed().emitted = offset;
      if (feed().reopens) {
        feed().ended = false;
      }
      feed().starts.incrementAndGet();
    }

    @Override
    public void snapshotState(FunctionSnapshotContext context) throws Exception {
      state.update(List.of(offset));
    }

    @Override
    void poll(SourceContext<RowData> context) {
      Feed feed = feed();
      while (offset < feed.log.size()) {
        synchronized (context.getCheckpointLock()) {
          context.collect(row(feed.log.get(offset++)));
        }
        feed.emitted = offset;
      }
      if (feed.fail.getAndSet(false)) {
        throw new IllegalStateException("injected source failure");
      }
    }
  }
}
