package dev.frazil.flink;

import static dev.frazil.flink.Running.PATIENCE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.Histogram;
import org.apache.flink.metrics.Metric;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Failures, savepoints and rescaling in a running job. Checkpoints are taken by hand. */
class RecoveryTest {
  @TempDir Path folder;
  private final Feed feed = new Feed();
  private final ChangeStream changes = new ChangeStream(3, 200);
  private final List<List<Object>> appended = new ArrayList<>();
  private final Configuration configuration = Running.configuration();
  private Table table;
  private Running job;
  private boolean upsert;

  private void createTable(boolean keyed) {
    Schema schema = keyed ? ChangeStream.SCHEMA : new Schema(ChangeStream.SCHEMA.columns());
    table = Tables.create(folder.resolve("table"), schema, 2);
  }

  private void start(int parallelism, String savepoint) throws Exception {
    start(
        savepoint,
        rows ->
            FrazilSink.forRowData(rows)
                .table(table.location())
                .upsert(upsert)
                .writeParallelism(parallelism)
                .uidSuffix("t")
                .append());
  }

  private void start(String savepoint, Consumer<DataStream<RowData>> sink) throws Exception {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(configuration);
    sink.accept(feed.stream(env));
    JobGraph graph = env.getStreamGraph().getJobGraph();
    if (savepoint != null) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint, true));
    }
    job = new Running(graph);
    feed.emit(List.of());
  }

  @AfterEach
  void cancel() {
    feed.stalled = false;
    job.close();
  }

  private void finish() {
    feed.end();
    assertThat(job.failure()).isEmpty();
  }

  private static Change insert(long id, String val) {
    return new Change(ChangeStream.Kind.INSERT, id, 0, val, 0);
  }

  private List<List<Object>> append(int count) {
    List<Change> rows =
        LongStream.range(0, count).mapToObj(i -> insert(appended.size() + i, "row")).toList();
    rows.forEach(row -> appended.add(row.row()));
    feed.emit(rows);
    return rows.stream().map(Change::row).toList();
  }

  private void awaitRows(List<List<Object>> expected) {
    await().atMost(PATIENCE).untilAsserted(() -> Rows.assertSame(Rows.read(table), expected));
  }

  @ParameterizedTest
  @EnumSource(names = {"UPLOAD", "BEFORE_SWAP", "AFTER_SWAP", "PANIC"})
  void aFailureAroundACommitLosesAndDoublesNothing(Point point) throws Exception {
    createTable(false);
    start(2, null);
    append(100);
    job.checkpoint();
    awaitRows(appended);
    FailPoints.arm(point, table.location(), 0, 1);
    append(100);
    job.checkpoint();
    await().atMost(PATIENCE).until(() -> feed.starts.get() == 2);
    append(100);
    finish();
    assertThat(FailPoints.fired(point, table.location())).isEqualTo(1);
    Rows.assertSame(Rows.read(table), appended);
  }

  @ParameterizedTest
  @EnumSource(names = {"LAND_BEFORE_LOAD", "LAND_BEFORE_SWAP"})
  void aCommitThatLandsAfterTheRestartIsNotRepeated(Point landing) throws Exception {
    createTable(false);
    FailPoints.arm(Point.HOLD_SWAP, table.location(), 0, 1);
    FailPoints.arm(landing, table.location(), 0, 1);
    start(2, null);
    append(100);
    job.checkpoint();
    await().atMost(PATIENCE).until(() -> FailPoints.fired(landing, table.location()) == 1);
    append(100);
    finish();
    Rows.assertSame(Rows.read(table), appended);
  }

  @Test
  void aFailureInTheFinalCommitLosesAndDoublesNothing() throws Exception {
    createTable(false);
    FailPoints.arm(Point.AFTER_SWAP, table.location(), 0, 1);
    start(2, null);
    job.checkpoint();
    append(100);
    finish();
    assertThat(FailPoints.fired(Point.AFTER_SWAP, table.location())).isEqualTo(1);
    Rows.assertSame(Rows.read(table), appended);
  }

  @Test
  void withoutAFinalCheckpointALastBatchThatDiffersIsNotSkipped() throws Exception {
    configuration.set(CheckpointingOptions.ENABLE_CHECKPOINTS_AFTER_TASKS_FINISH, false);
    upsert = true;
    createTable(true);
    FailPoints.arm(Point.AFTER_SWAP, table.location(), 0, 1);
    start(2, null);
    feed.emit(List.of(insert(1, "a")));
    feed.endOnce();
    await().atMost(PATIENCE).until(() -> feed.starts.get() == 2);
    feed.emit(List.of(insert(1, "b")));
    finish();
    Rows.assertSame(Rows.read(table), List.of(insert(1, "b").row()));
  }

  @Test
  void everythingWrittenAfterRestoringAnOlderSavepointIsCommitted() throws Exception {
    createTable(false);
    start(2, null);
    append(10);
    String savepoint = job.savepoint(folder);
    assertThat(Rows.read(table)).as("a savepoint commits nothing").isEmpty();
    List<List<Object>> replayed = new ArrayList<>();
    for (int i = 0; i < 4; i++) {
      replayed.addAll(append(10));
      job.checkpoint();
    }
    awaitRows(appended);
    cancel();
    start(2, savepoint);
    append(10);
    job.checkpoint();
    awaitRows(Stream.concat(appended.stream(), replayed.stream()).toList());
  }

  @Test
  void aSavepointsFilesAreCommittedByTheJobThatRestoresIt() throws Exception {
    createTable(false);
    start(2, null);
    append(10);
    String savepoint = job.savepoint(folder);
    cancel();
    assertThat(Rows.read(table)).isEmpty();
    start(3, savepoint);
    awaitRows(appended);
  }

  @Test
  void commitsGoOnAfterStoppingAndRescaling() throws Exception {
    createTable(true);
    String savepoint = null;
    for (int parallelism : List.of(2, 4, 1)) {
      start(parallelism, savepoint);
      feed.emit(changes.next(300));
      job.checkpoint();
      awaitRows(changes.expected());
      feed.emit(changes.next(300));
      savepoint = job.stop(folder);
      Rows.assertSame(Rows.read(table), changes.expected());
    }
  }

  /** Lets the writers flush for a checkpoint that then times out. */
  private void abortCheckpoint() {
    feed.stalled = true;
    assertThatThrownBy(Cluster.FLINK.triggerCheckpoint(job.id)::join)
        .hasMessageContaining("expired");
    feed.stalled = false;
  }

  @Test
  void aKeyFlushedForAnAbortedCheckpointIsReplacedInTheNext() throws Exception {
    configuration.set(CheckpointingOptions.CHECKPOINTING_TIMEOUT, Duration.ofSeconds(2));
    upsert = true;
    createTable(true);
    start(2, null);
    job.checkpoint();
    feed.emit(List.of(insert(1, "a")));
    abortCheckpoint();
    assertThat(Tables.snapshots(table)).isEmpty();
    feed.emit(List.of(insert(1, "b")));
    job.checkpoint();
    awaitRows(List.of(insert(1, "b").row()));
    assertThat(Tables.snapshots(table)).hasSize(2);
  }

  @Test
  void anUpsertedKeyHasOneRowWhateverTheTiming() throws Exception {
    upsert = true;
    createTable(true);
    start(2, null);
    feed.emit(List.of(insert(1, "a")));
    job.checkpoint();
    feed.emit(List.of(insert(1, "b"), insert(1, "c"), insert(2, "gone")));
    feed.emit(List.of(new Change(ChangeStream.Kind.DELETE, 2, 0, null, 0)));
    finish();
    Rows.assertSame(Rows.read(table), List.of(insert(1, "c").row()));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void unalignedCheckpointsWithTimeoutsAndFailuresCommitEveryFileOnce(boolean keyed)
      throws Exception {
    configuration
        .set(CheckpointingOptions.ENABLE_UNALIGNED, true)
        .set(CheckpointingOptions.CHECKPOINTING_TIMEOUT, Duration.ofSeconds(2));
    createTable(keyed);
    start(3, null);
    job.checkpoint();
    for (int round = 0; round < 6; round++) {
      if (keyed) {
        feed.emit(changes.next(3000));
      } else {
        append(3000);
      }
      switch (round) {
        case 1 -> abortCheckpoint();
        case 3 -> feed.failOnce();
        default -> job.checkpoint();
      }
    }
    finish();
    Rows.assertSame(Rows.read(table), keyed ? changes.expected() : appended);
  }

  @Test
  void aJobMovesToTheOfficialSinkAndBackBySavepoint() throws Exception {
    createTable(true);
    start(2, null);
    feed.emit(changes.next(300));
    start(
        job.stop(folder),
        rows ->
            FlinkSink.forRowData(rows)
                .tableLoader(TableLoader.fromHadoopTable(table.location()))
                .append());
    feed.emit(changes.next(300));
    start(2, job.stop(folder));
    feed.emit(changes.next(300));
    finish();
    Rows.assertSame(Rows.read(table), changes.expected());
  }

  @Test
  void metricsHaveTheOfficialNamesAndIdleCheckpointsMakeNoSnapshot() throws Exception {
    upsert = true;
    createTable(true);
    start(2, null);
    feed.emit(List.of(insert(1, "a"), insert(1, "b")));
    for (int i = 0; i < 12; i++) {
      job.checkpoint();
    }
    finish();
    Snapshot snapshot = Tables.snapshots(table).get(0);
    assertThat(Tables.snapshots(table)).hasSize(1);
    assertThat(snapshot.summary())
        .containsEntry("flink.job-id", job.id.toString())
        .containsEntry("engine-name", "flink");
    Map<String, Long> writer =
        Map.of(
            "flushedDataFiles",
            1L,
            "flushedDeleteFiles",
            2L,
            "flushedReferencedDataFiles",
            1L,
            "dataFilesSizeHistogram",
            1L,
            "deleteFilesSizeHistogram",
            2L,
            "nativeMemoryBytes",
            0L);
    writer.forEach(
        (name, value) -> assertThat(sum("IcebergStreamWriter", name)).as(name).isEqualTo(value));
    assertThat(sum("IcebergStreamWriter", "peakNativeMemoryBytes")).isPositive();
    assertThat(sum("IcebergStreamWriter", "lastFlushDurationMs")).isNotNegative();
    Map<String, Long> committer =
        Map.of(
            "committedDataFilesCount",
            1L,
            "committedDataFilesRecordCount",
            2L,
            "committedDeleteFilesCount",
            2L,
            "committedDeleteFilesRecordCount",
            2L);
    committer.forEach(
        (name, value) -> assertThat(sum("IcebergFilesCommitter", name)).as(name).isEqualTo(value));
    assertThat(
            sum("IcebergFilesCommitter", "committedDataFilesByteCount")
                + sum("IcebergFilesCommitter", "committedDeleteFilesByteCount"))
        .hasToString(snapshot.summary().get("added-files-size"));
    for (String gauge :
        List.of(
            "lastCheckpointDurationMs",
            "lastCommitDurationMs",
            "elapsedSecondsSinceLastSuccessfulCommit")) {
      assertThat(sum("IcebergFilesCommitter", gauge)).isNotNegative();
    }
  }

  private long sum(String group, String name) {
    List<Metric> metrics = Metrics.named(group, table.location(), name);
    assertThat(metrics).as(name).isNotEmpty();
    return metrics.stream()
        .mapToLong(
            m ->
                m instanceof Gauge<?> gauge
                    ? (Long) gauge.getValue()
                    : m instanceof Counter counter
                        ? counter.getCount()
                        : ((Histogram) m).getCount())
        .sum();
  }
}
