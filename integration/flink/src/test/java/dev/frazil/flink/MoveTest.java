package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.bridge.FailPoints;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A SQL job with no operator ids moves between the connectors by savepoint. */
class MoveTest {
  @TempDir Path folder;
  private final Feed feed = new Feed();
  private final List<Change> emitted = new ArrayList<>();
  private final Configuration configuration = Running.configuration();
  private Running job;

  private void start(String catalog, String insert, String savepoint, String... setUp) {
    var env = new StreamExecutionEnvironment(configuration);
    StreamTableEnvironment sql = Cluster.tables(env, folder);
    sql.useCatalog(catalog);
    List.of(setUp).forEach(sql::executeSql);
    sql.createTemporaryView("events", feed.anonymous(env));
    sql.createStatementSet().addInsertSql(insert).attachAsDataStream();
    JobGraph graph = env.getStreamGraph().getJobGraph();
    if (savepoint != null) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint, true));
    }
    job = new Running(graph);
    job.awaitStart();
  }

  @AfterEach
  void cancel() {
    job.close();
  }

  private void emit() {
    List<Change> rows =
        LongStream.range(0, 12)
            .mapToObj(
                i ->
                    new Change(ChangeStream.Kind.INSERT, emitted.size() + i, (int) i % 3, "row", 0))
            .toList();
    emitted.addAll(rows);
    feed.emit(rows);
  }

  private Table table(String name) {
    return Tables.load(folder.resolve("default").resolve(name));
  }

  /**
   * Each new job fails once before its first checkpoint, and so restores the other connector's
   * savepoint again.
   */
  @ParameterizedTest
  @CsvSource({
    "true, 1, none",
    "true, 2, none",
    "false, 1, none",
    "false, 2, hash",
    "false, 2, range"
  })
  void offsetsAndAggregatesSurviveBothWays(
      boolean aggregates, int parallelism, String distribution) {
    configuration.set(CoreOptions.DEFAULT_PARALLELISM, parallelism);
    String insert =
        aggregates
            ? "INSERT INTO t SELECT part, COUNT(*) FROM events GROUP BY part"
            : "INSERT INTO t SELECT part, id FROM events";
    String create =
        aggregates
            ? "CREATE TABLE IF NOT EXISTS t (part INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('write.upsert.enabled'='true')"
            : "CREATE TABLE IF NOT EXISTS t (part INT, n BIGINT) PARTITIONED BY (part) WITH ('write.distribution-mode'='"
                + distribution
                + "')";
    String savepoint = null;
    for (String catalog : List.of("iceberg", "frazil", "iceberg")) {
      start(catalog, insert, savepoint, create);
      emit();
      feed.failOnce();
      emit();
      savepoint = job.stop(folder);
      Rows.assertSame(
          Rows.read(table("t")),
          aggregates
              ? List.of(0, 1, 2).stream().map(part -> Rows.row(part, emitted.size() / 3L)).toList()
              : emitted.stream().map(row -> Rows.row(row.part(), row.id())).toList());
    }
    assertThat(feed.restored).startsWith(0, 0, 24, 24, 48, 48);
  }

  @Test
  void aStopWhoseCommitFailsIsReportedAndItsSavepointLosesNothing() {
    String insert = "INSERT INTO t SELECT id FROM events";
    start("frazil", insert, null, "CREATE TABLE t (id BIGINT)");
    emit();
    job.checkpoint();
    await().atMost(Running.PATIENCE).until(() -> Rows.read(table("t")).size() == emitted.size());
    emit();
    FailPoints.arm(FailPoints.Point.BEFORE_SWAP, folder.toString(), 0, 1);
    assertThatThrownBy(() -> job.stopAtOnce(folder.resolve("failed")))
        .hasStackTraceContaining("savepoint");
    job.close();
    assertThat(Rows.read(table("t"))).hasSize(12);
    start("frazil", insert, folder.resolve("failed").toFile().listFiles()[0].toString());
    start("iceberg", insert, job.stop(folder));
    emit();
    job.stop(folder);
    Rows.assertSame(
        Rows.read(table("t")), emitted.stream().map(row -> Rows.row(row.id())).toList());
  }

  /** Frazil's job fails just after its first commit. */
  @Test
  void aSourceContinuesFromANamedSnapshot() throws Exception {
    StreamTableEnvironment other =
        Cluster.tables(new StreamExecutionEnvironment(Cluster.configuration()), folder);
    other.useCatalog("frazil");
    Cluster.run(other, "CREATE TABLE source AS SELECT -1 AS id");
    Cluster.run(other, "CREATE TABLE t (id INT)");
    FailPoints.arm(FailPoints.Point.AFTER_SWAP, table("t").location(), 0, 1);
    List<List<Object>> expected = new ArrayList<>();
    for (String catalog : List.of("iceberg", "frazil", "iceberg")) {
      Cluster.run(other, "INSERT INTO source VALUES (" + expected.size() + ")");
      expected.add(Rows.row(expected.size()));
      String hint =
          "'streaming'='true', 'monitor-interval'='100ms', 'starting-strategy'='INCREMENTAL_FROM_SNAPSHOT_ID', 'start-snapshot-id'='%d'"
              .formatted(table("source").currentSnapshot().snapshotId());
      start(catalog, "INSERT INTO t SELECT id FROM source /*+ OPTIONS(" + hint + ") */", null);
      await()
          .atMost(Running.PATIENCE)
          .until(
              () -> {
                job.checkpoint();
                return Rows.read(table("t")).size() >= expected.size();
              });
      job.stop(folder);
      Rows.assertSame(Rows.read(table("t")), expected);
    }
    assertThat(FailPoints.fired(FailPoints.Point.AFTER_SWAP, table("t").location())).isEqualTo(1);
  }
}
