package dev.frazil.flink;

import static dev.frazil.flink.Running.PATIENCE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.operators.coordination.CoordinationRequestHandler;
import org.apache.flink.runtime.operators.coordination.OperatorCoordinator;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.util.SerializedValue;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code commit-on = coordinator}. One row in ten is dirty, and must be set aside exactly once. */
class CoordinatorTest {
  private static final Schema SCHEMA =
      new Schema(
          Types.NestedField.required(1, "id", Types.LongType.get()),
          Types.NestedField.required(2, "val", Types.StringType.get()));

  /** While it is set, coordinators do not hear that a checkpoint is complete. */
  private static final AtomicBoolean DEAF = new AtomicBoolean();

  @TempDir Path folder;
  private final Lanes lanes = new Lanes();
  private final Configuration configuration = Running.configuration();
  private final Map<String, String> options =
      new HashMap<>(Map.of("commit-on", "coordinator", "dirty.policy", "table"));
  private Table table;
  private Running job;

  @BeforeEach
  void create() {
    table = Tables.create(folder.resolve("table"), SCHEMA, 2);
  }

  @AfterEach
  void cancel() {
    DEAF.set(false);
    lanes.stalled = false;
    if (job != null) {
      job.close();
    }
  }

  private record Deafened(OperatorCoordinator.Provider real)
      implements OperatorCoordinator.Provider {
    @Override
    public OperatorID getOperatorId() {
      return real.getOperatorId();
    }

    @Override
    public OperatorCoordinator create(OperatorCoordinator.Context context) throws Exception {
      OperatorCoordinator coordinator = real.create(context);
      return (OperatorCoordinator)
          Proxy.newProxyInstance(
              getClass().getClassLoader(),
              new Class<?>[] {OperatorCoordinator.class, CoordinationRequestHandler.class},
              (proxy, method, arguments) ->
                  DEAF.get() && method.getName().equals("notifyCheckpointComplete")
                      ? null
                      : method.invoke(coordinator, arguments));
    }
  }

  private JobGraph graph(int parallelism) {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(configuration);
    env.setParallelism(parallelism);
    DataStream<RowData> rows =
        lanes.stream(env)
            .map(
                id -> GenericRowData.of(id, id % 10 == 3 ? null : StringData.fromString("row")),
                InternalTypeInfo.of(FlinkSchemaUtil.convert(SCHEMA)));
    FrazilSink.forRowData(rows).table(table.location()).setAll(options).append();
    return env.getStreamGraph().getJobGraph();
  }

  /** All of the savepoint's state must find its operator. */
  private void start(int parallelism, String savepoint) throws Exception {
    JobGraph graph = graph(parallelism);
    var field = JobVertex.class.getDeclaredField("operatorCoordinators");
    field.setAccessible(true);
    for (JobVertex vertex : graph.getVertices()) {
      var providers = List.copyOf(vertex.getOperatorCoordinators());
      ((List<?>) field.get(vertex)).clear();
      for (var provider : providers) {
        vertex.addOperatorCoordinator(
            new SerializedValue<>(
                new Deafened(provider.deserializeValue(getClass().getClassLoader()))));
      }
    }
    if (savepoint != null) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint, false));
    }
    job = new Running(graph);
    lanes.emit(0);
  }

  private void assertExact(long count) {
    Map<Boolean, List<Long>> input =
        LongStream.range(0, count).boxed().collect(Collectors.partitioningBy(id -> id % 10 == 3));
    Rows.assertSame(
        Rows.read(table), input.get(false).stream().map(id -> Rows.row(id, "row")).toList());
    Rows.assertSame(
        Rows.read(Tables.load(folder.resolve("table_dirty"))).stream()
            .map(row -> row.subList(5, 6))
            .toList(),
        input.get(true).stream().map(id -> Rows.row("{\"id\":" + id + ",\"val\":null}")).toList());
  }

  private void commit(long more) {
    lanes.emit(more);
    job.checkpoint();
    await().atMost(PATIENCE).untilAsserted(() -> assertExact(lanes.limit));
  }

  private void finish() {
    lanes.emit(100);
    lanes.end();
    assertThat(job.failure()).isEmpty();
    assertExact(lanes.limit);
  }

  /** Lets all but one writer flush for a checkpoint that then times out. */
  private void abortCheckpoint() {
    lanes.stalled = true;
    assertThatThrownBy(Cluster.FLINK.triggerCheckpoint(job.id)::join)
        .hasMessageContaining("expired");
    lanes.stalled = false;
  }

  @ParameterizedTest
  @CsvSource({"coordinator, '[1, 1, 2, 1]'", "operator, '[2, 2, 2, 2]'"})
  void aTaskThatFailsRestartsOthersOnlyUnderAnOperator(String place, String starts)
      throws Exception {
    options.put("commit-on", place);
    start(4, null);
    commit(100);
    assertThat(Tables.snapshots(table)).hasSize(1);
    lanes.emit(100);
    lanes.failOnce(2);
    commit(100);
    finish();
    assertThat(lanes.starts).hasToString(starts);
    assertThat(
            Metrics.total(
                "IcebergFilesCommitter", table.location(), "committedDataFilesRecordCount"))
        .isEqualTo(360);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void filesOfAnAbortedCheckpointStayOwedUnlessTheirTaskFails(boolean unaligned) throws Exception {
    configuration
        .set(CheckpointingOptions.ENABLE_UNALIGNED, unaligned)
        .set(CheckpointingOptions.CHECKPOINTING_TIMEOUT, Duration.ofSeconds(2));
    start(4, null);
    commit(100);
    lanes.emit(100);
    abortCheckpoint();
    assertExact(100);
    lanes.failOnce(1);
    commit(100);
    finish();
    assertThat(lanes.starts).hasToString("[1, 2, 1, 1]");
  }

  @Test
  void aLostNotificationIsMadeUpForByTheNextOneARestartOrTheEnd() throws Exception {
    start(4, null);
    commit(100);
    for (Runnable cure : List.<Runnable>of(() -> commit(0), () -> lanes.failOnce(3))) {
      DEAF.set(true);
      long before = lanes.limit;
      lanes.emit(100);
      job.checkpoint();
      assertExact(before);
      DEAF.set(false);
      cure.run();
      await().atMost(PATIENCE).untilAsserted(() -> assertExact(lanes.limit));
    }
    DEAF.set(true);
    finish();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theJobManagerFailsBeforeOrAfterACommit(boolean before) throws Exception {
    start(4, null);
    commit(100);
    DEAF.set(before);
    lanes.emit(100);
    job.checkpoint();
    await().atMost(PATIENCE).untilAsserted(() -> assertExact(before ? 100 : 200));
    lanes.emit(100);
    var leadership = Cluster.FLINK.getHaLeadershipControl().orElseThrow();
    leadership.revokeJobMasterLeadership(job.id).join();
    leadership.grantJobMasterLeadership(job.id).join();
    await()
        .atMost(PATIENCE)
        .untilAsserted(() -> assertThat(lanes.starts).hasToString("[2, 2, 2, 2]"));
    await().atMost(PATIENCE).untilAsserted(() -> assertExact(200));
    finish();
  }

  @ParameterizedTest
  @EnumSource(names = {"BEFORE_SWAP", "AFTER_SWAP", "HOLD_SWAP"})
  void aCommitThatFailsIsSettledAfterTheRestart(Point point) throws Exception {
    start(4, null);
    commit(100);
    // The dirty table is committed to first.
    FailPoints.arm(point, table.location(), 1, 1);
    FailPoints.arm(Point.LAND_BEFORE_SWAP, table.location(), 0, 1);
    commit(100);
    await()
        .atMost(PATIENCE)
        .untilAsserted(() -> assertThat(lanes.starts).hasToString("[2, 2, 2, 2]"));
    finish();
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "named"})
  void aJobStopsAndResumesInEitherModeAtAnyParallelism(String uid) throws Exception {
    options.put("uid-suffix", uid);
    String savepoint = null;
    for (String step : List.of("operator 2", "coordinator 4", "coordinator 3", "operator 4")) {
      options.put("commit-on", step.substring(0, step.length() - 2));
      start(Integer.parseInt(step.substring(step.length() - 1)), savepoint);
      commit(100);
      lanes.emit(100);
      savepoint = job.stop(folder);
      assertExact(lanes.limit);
    }
  }

  @ParameterizedTest
  @CsvSource({"coordinator, coordinator", "coordinator, operator", "operator, coordinator"})
  void aSavepointsFilesAreCommittedByTheJobThatRestoresIt(String from, String to) throws Exception {
    options.put("commit-on", from);
    start(4, null);
    lanes.emit(100);
    job.savepoint(folder);
    lanes.emit(100);
    String savepoint = job.savepoint(folder);
    job.close();
    assertExact(0);
    options.put("commit-on", to);
    for (int parallelism : List.of(3, 1)) {
      start(parallelism, savepoint);
      await().atMost(PATIENCE).untilAsserted(() -> assertExact(200));
      job.close();
    }
    start(2, savepoint);
    finish();
  }

  @Test
  void aReportOfManyFilesArrivesInPieces() throws Exception {
    table.updateSpec().addField("id").commit();
    start(1, null);
    commit(600);
    assertThat(Tables.dataFiles(table)).hasSize(540);
  }

  @Test
  void checkpointsGoOnAfterSomeTasksHaveFinished() throws Exception {
    start(4, null);
    lanes.emit(100);
    lanes.ended.add(1);
    commit(0);
    commit(0);
    lanes.failOnce(2);
    lanes.end();
    assertThat(job.failure()).isEmpty();
    assertExact(100);
  }

  @ParameterizedTest
  @CsvSource({
    "coordinator, dirty.max-count, 25",
    "operator, dirty.max-count, 25",
    "coordinator, dirty.max-ratio, 0.1"
  })
  void pastItsDirtyLimitAJobFailsAndCommitsNothingMore(String place, String option, String limit)
      throws Exception {
    options.putAll(Map.of("commit-on", place, option, limit));
    start(4, null);
    commit(100);
    String savepoint = job.stop(folder);
    start(3, savepoint);
    commit(100);
    lanes.failOnce(0);
    lanes.emit(54);
    await()
        .atMost(PATIENCE)
        .until(
            () ->
                Cluster.FLINK
                    .triggerCheckpoint(job.id)
                    .handle(
                        (done, failed) ->
                            Cluster.FLINK.getJobStatus(job.id).join().isGloballyTerminalState())
                    .join());
    assertThat(job.failure().orElseThrow())
        .hasStackTraceContaining("26 of the job's 254 records")
        .hasStackTraceContaining(option);
    assertExact(200);
  }

  @Test
  void whereItCannotWorkAnOperatorCommits() {
    Supplier<Boolean> coordinates =
        () ->
            Arrays.stream(graph(4).getVerticesAsArray())
                .anyMatch(vertex -> !vertex.getOperatorCoordinators().isEmpty());
    assertThat(coordinates.get()).isTrue();
    configuration.set(CheckpointingOptions.ENABLE_CHECKPOINTS_AFTER_TASKS_FINISH, false);
    assertThat(coordinates.get()).isFalse();
    configuration
        .set(CheckpointingOptions.ENABLE_CHECKPOINTS_AFTER_TASKS_FINISH, true)
        .removeConfig(CheckpointingOptions.CHECKPOINTING_INTERVAL);
    assertThat(coordinates.get()).isFalse();
    job = new Running(graph(4));
    finish();
  }

  @Test
  void sqlHasItTooAndInBatchModeAnOperator() throws Exception {
    for (RuntimeExecutionMode mode :
        List.of(RuntimeExecutionMode.STREAMING, RuntimeExecutionMode.BATCH)) {
      configuration.set(ExecutionOptions.RUNTIME_MODE, mode);
      var sql = Cluster.tables(new StreamExecutionEnvironment(configuration), folder);
      sql.executeSql("CREATE TABLE IF NOT EXISTS frazil.`default`.t (id BIGINT)");
      sql.executeSql(
          "CREATE TEMPORARY TABLE ids (id BIGINT) WITH ('connector'='datagen', 'number-of-rows'='50')");
      sql.executeSql(
              "INSERT INTO frazil.`default`.t /*+ OPTIONS('commit-on'='coordinator') */ SELECT * FROM ids")
          .await();
    }
    assertThat(Rows.read(Tables.load(folder.resolve("default/t")))).hasSize(100);
  }
}
