package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.History;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import dev.frazil.servers.OfficialSpark;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.JobID;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@code upsert-mode = index} in a running job, beside the official Spark connector. */
class IndexTest {
  private static final int KEYS = 200;

  @TempDir Path folder;
  private final String name = "t" + UUID.randomUUID().toString().replace("-", "");
  private final ChangeStream stream = new ChangeStream(7, KEYS);
  private final Feed feed = new Feed();
  private History history;
  private JobID job;

  private void create(int version, PartitionSpec spec) {
    history =
        new History(
            Tables.create(
                OfficialSpark.WAREHOUSE.resolve("db").resolve(name),
                ChangeStream.SCHEMA,
                spec,
                version,
                Map.of()),
            version);
  }

  private void start(int parallelism, String savepoint) throws Exception {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(Running.configuration());
    FrazilSink.forRowData(feed.stream(env))
        .table(history.table.location())
        .upsert(true)
        .set("upsert-mode", "index")
        .writeParallelism(parallelism)
        .uidSuffix("t")
        .append();
    JobGraph graph = env.getStreamGraph().getJobGraph();
    if (savepoint != null) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint));
    }
    job = Cluster.FLINK.submitJob(graph).get().getJobID();
    feed.emit(List.of());
  }

  @AfterEach
  void cancel() {
    feed.stalled = false;
    if (job != null) {
      Cluster.FLINK.cancelJob(job).exceptionally(ended -> null).join();
      Cluster.FLINK.requestJobResult(job).join();
    }
  }

  /** A checkpoint is refused until every task runs. */
  private void checkpoint() {
    await()
        .atMost(Duration.ofMinutes(1))
        .ignoreExceptions()
        .until(() -> Cluster.FLINK.triggerCheckpoint(job).get(), Objects::nonNull);
  }

  private long sequence() {
    return Tables.metadata(history.table).lastSequenceNumber();
  }

  /** Writes changes and commits them. {@code meanwhile} runs between the barrier and the commit. */
  private void commit(Runnable meanwhile) {
    List<Change> changes = stream.next(60);
    feed.emit(changes);
    Set<String> files = Upkeep.stored(history.table);
    feed.stalled = true;
    CompletableFuture<Void> checkpoint =
        CompletableFuture.runAsync(this::checkpoint, task -> new Thread(task).start());
    await()
        .atMost(Duration.ofMinutes(1))
        .ignoreExceptions()
        .until(
            () ->
                Upkeep.stored(history.table).stream()
                    .anyMatch(file -> file.endsWith("-resolved.tmp.orc") && !files.contains(file)));
    meanwhile.run();
    long before = sequence();
    feed.stalled = false;
    checkpoint.join();
    await().atMost(Duration.ofMinutes(1)).until(() -> sequence() > before);
    history.apply(changes);
    history.check();
  }

  private void compact() {
    history.compact(OfficialSpark::sql, "lake", "db." + name);
  }

  @ParameterizedTest
  @CsvSource("3, id")
  @SlowRows("2, part")
  void randomHistoriesMatchAMapAtEverySnapshot(int version, String bucketed) throws Exception {
    create(version, PartitionSpec.builderFor(ChangeStream.SCHEMA).bucket(bucketed, 4).build());
    List<String> events = new ArrayList<>();
    Collections.nCopies(
            2,
            List.of("compact", "merge", "rollback", "expire", "fail", "fail in commit", "rescale"))
        .forEach(events::addAll);
    Random random = new Random(version);
    Collections.shuffle(events, random);
    start(2, null);
    commit(() -> {});
    for (String event : events) {
      switch (event) {
        case "compact" -> commit(this::compact);
        case "merge" -> commit(() -> history.merge(OfficialSpark::sql, "lake.db." + name, KEYS));
        case "rollback" -> commit(history::rollBack);
        case "expire" -> commit(history::expire);
        case "fail" -> feed.failOnce();
        case "fail in commit" ->
            commit(() -> FailPoints.arm(Point.BEFORE_SWAP, history.table.location(), 0, 1));
        default -> {
          checkpoint();
          String savepoint =
              Cluster.FLINK
                  .stopWithSavepoint(
                      job, folder.toUri().toString(), false, SavepointFormatType.CANONICAL)
                  .join();
          Cluster.FLINK.requestJobResult(job).join();
          start(1 + random.nextInt(4), savepoint);
        }
      }
      commit(() -> {});
    }
    for (PythonReader reader : PythonReader.values()) {
      Rows.assertSame(reader.read(history.table), history.rows());
    }
  }

  @Test
  void keysAreResolvedAgainAfterACompactionBetweenBarrierAndCommit() throws Exception {
    create(3, PartitionSpec.unpartitioned());
    String table = history.table.location();
    start(1, null);
    commit(() -> {});
    commit(() -> {});
    assertThat(Metrics.total("IcebergFilesCommitter", table, "reResolvedKeys")).isZero();
    commit(this::compact);
    await().until(() -> Metrics.total("IcebergFilesCommitter", table, "reResolvedKeys") > 0);
    commit(() -> {});
    assertThat(history.table.currentSnapshot().summary())
        .containsEntry("frazil.re-resolved-keys", "0");
    assertThat(feed.starts).hasValue(1);
    for (String gauge :
        List.of("indexKeys", "indexMemoryBytes", "indexRowsLoaded", "indexRowsToLoad")) {
      assertThat(Metrics.named("IcebergStreamWriter", table, gauge))
          .singleElement()
          .matches(metric -> (Long) ((Gauge<?>) metric).getValue() > 0, gauge);
    }
  }

  /** A writer refuses a row whose key the core takes for another's. */
  @Test
  void theCoreAndTheJobAgreeOnTheOwnerOfEveryKindOfKey() throws Exception {
    Schema all =
        AllTypes.schema(
            3, "c_float", "c_double", "c_list", "c_map", "c_deep", "c_variant", "c_time");
    List<org.apache.iceberg.data.Record> records = RandomRecords.generate(all, 1, 200);
    Table table = Tables.create(folder, all, 3);
    List<String> keys = new ArrayList<>(List.of("c_struct.b"));
    all.columns().stream()
        .filter(column -> column.type().isPrimitiveType())
        .forEach(column -> keys.add(column.name()));
    Table source = Tables.create(folder.resolve("source"), all, 3);
    Tables.append(source, records);
    for (int parallelism : List.of(3, 4)) {
      StreamExecutionEnvironment env = new StreamExecutionEnvironment(Cluster.configuration());
      FrazilSink.forRowData(FrazilSource.forRowData().table(source.location()).buildStream(env))
          .table(table.location())
          .equalityFieldColumns(keys)
          .upsert(true)
          .set("upsert-mode", "index")
          .writeParallelism(parallelism)
          .append();
      Cluster.FLINK.executeJobBlocking(env.getStreamGraph().getJobGraph());
      Rows.assertSame(Rows.read(table), Rows.of(records));
    }
  }
}
