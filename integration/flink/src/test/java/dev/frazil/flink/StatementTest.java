package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.Partitions;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.LongSummaryStatistics;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * The statements that the official connector lacks, and what a comparison of scripts cannot show.
 */
class StatementTest {
  @TempDir Path folder;
  private StreamExecutionEnvironment env;
  private StreamTableEnvironment sql;

  @BeforeEach
  void open() {
    open(Cluster.configuration());
  }

  private void open(Configuration configuration) {
    env = new StreamExecutionEnvironment(configuration);
    sql = Cluster.tables(env, folder);
    sql.useCatalog("frazil");
  }

  private List<String> run(String statement) throws Exception {
    return Cluster.run(sql, statement);
  }

  private Table table(String name) {
    return Tables.load(folder.resolve("default").resolve(name));
  }

  @Test
  void hiddenPartitionsAreDeclaredCopiedAndAltered() throws Exception {
    run(
        "CREATE TABLE t (id INT, region STRING, ts TIMESTAMP(6)) DISTRIBUTED BY (id) INTO 4 BUCKETS PARTITIONED BY (region) WITH ('partitioning'='day(ts)')");
    run("INSERT INTO t VALUES (1, 'eu', TIMESTAMP '2026-01-01 10:00:00')");
    run("CREATE TABLE twin LIKE t");
    assertThat(table("twin").spec().fields())
        .extracting(field -> field.name())
        .containsExactly("region", "ts_day", "id_bucket");
    assertThat(table("twin").properties().keySet())
        .containsExactly("write.parquet.compression-codec");
    run("ALTER TABLE t SET ('partitioning'='month(ts), truncate(1, region)')");
    run("INSERT INTO t SELECT * FROM t");
    assertThat(table("t").spec().fields())
        .extracting(field -> field.name())
        .containsExactly("ts_month", "region_trunc_1");
    Partitions.assertRowsBelong(table("t"));
    assertThatThrownBy(() -> run("ALTER TABLE t SET ('partitioning'='week(ts)')"))
        .hasStackTraceContaining("no partition transform `week`");
    run("ALTER TABLE t RESET ('partitioning')");
    assertThat(table("t").spec().isUnpartitioned()).isTrue();
  }

  @Test
  void aBinaryPartitionIsShownInHexadecimal() throws Exception {
    run("CREATE TABLE t (id INT, code BYTES) PARTITIONED BY (code)");
    run("INSERT INTO t VALUES (1, x'00ff')");
    assertThat(run("SHOW PARTITIONS t")).containsExactly("+I[code=00ff]");
  }

  @Test
  void aTableThatIsLikeOneOfOursReadsAndWritesIt() throws Exception {
    run("CREATE TABLE t (id INT, ts TIMESTAMP(3))");
    run(
        "CREATE TEMPORARY TABLE timed (twice AS id * 2, event AS CAST(ts AS TIMESTAMP(3)), WATERMARK FOR event AS event) LIKE t");
    run("INSERT INTO timed VALUES (2, TIMESTAMP '2026-01-01 10:00:00')");
    assertThat(run("SELECT twice FROM timed")).containsExactly("+I[4]");
    assertThat(Rows.read(table("t"))).hasSize(1);
  }

  @Test
  void proceduresMoveBranches() throws Exception {
    run("CREATE TABLE t AS SELECT 1 AS id");
    long first = table("t").currentSnapshot().snapshotId();
    run("INSERT INTO t /*+ OPTIONS('branch'='audit') */ VALUES (2)");
    run("CALL sys.fast_forward('default.t', 'main', 'audit')");
    assertThat(Rows.read(table("t"))).hasSize(2);
    run("CALL sys.rollback_to_snapshot('default.t', " + first + ")");
    assertThat(Rows.read(table("t"))).hasSize(1);
    run("CALL sys.set_current_snapshot(`table` => 'default.t', `ref` => 'audit')");
    assertThat(Rows.read(table("t"))).hasSize(2);
  }

  @Test
  void anOverwriteIsRefusedWhereCheckpointsWouldUndoEachOther() throws Exception {
    open(Running.configuration());
    run("CREATE TABLE t (id BIGINT NOT NULL, part INT, val STRING, seq BIGINT)");
    assertThatThrownBy(() -> run("INSERT OVERWRITE t VALUES (1, 1, 'a', 1)"))
        .hasStackTraceContaining("batch");
    Feed feed = new Feed();
    try (Running job = overwrite(feed, Running.configuration())) {
      assertThat(job.failure().orElseThrow())
          .hasStackTraceContaining("needs batch mode or no checkpoints");
    }
    try (Running job = overwrite(feed, Cluster.configuration())) {
      feed.emit(List.of(insert(1)));
      job.savepoint(folder);
      feed.emit(List.of(insert(2)));
      feed.end();
      assertThat(job.failure()).isEmpty();
    }
    assertThat(Rows.read(table("t"))).hasSize(2);
  }

  private Running overwrite(Feed feed, Configuration configuration) {
    open(configuration);
    FrazilSink.forRowData(feed.stream(env)).table(table("t").location()).overwrite(true).append();
    return new Running(env.getStreamGraph().getJobGraph());
  }

  @Test
  void theJobsConfigurationGivesWriteOptions() throws Exception {
    run("CREATE TABLE t AS SELECT 1 AS id");
    sql.getConfig().set("branch", "audit");
    run("INSERT INTO t VALUES (2)");
    assertThat(Rows.read(table("t"), "audit")).hasSize(2);
  }

  private void sortedTable(String column) throws Exception {
    open(Cluster.configuration().set(ExecutionOptions.RUNTIME_MODE, RuntimeExecutionMode.BATCH));
    run(
        "CREATE TABLE t (id BIGINT, name STRING, price DECIMAL(20, 2), ratio DOUBLE) WITH ('write.distribution-mode'='range')");
    table("t").replaceSortOrder().desc(column).commit();
    run(
        "CREATE TEMPORARY TABLE numbers (n BIGINT) WITH ('connector'='datagen', 'number-of-rows'='4000', 'fields.n.kind'='sequence', 'fields.n.start'='0', 'fields.n.end'='3999')");
    sql.getConfig().set("parallelism.default", "1");
  }

  private void insertRanges(String id) throws Exception {
    run(
        "INSERT INTO t /*+ OPTIONS('write-parallelism'='4') */ SELECT id, 'one long prefix ' || LPAD(CAST(id AS STRING), 4, '0'), id - 2000, id - 2000.5"
            + " FROM (SELECT "
            + id
            + " AS id FROM numbers)");
    assertThat(Rows.read(table("t"))).hasSize(4000);
    assertThat(Tables.dataFiles(table("t")))
        .hasSize(4)
        .allSatisfy(file -> assertThat(file.recordCount()).isBetween(700L, 1300L));
  }

  @ParameterizedTest
  @CsvSource({"id", "name", "price", "ratio"})
  void rangesOfTheSortOrderAreEvenAndApart(String column) throws Exception {
    sortedTable(column);
    insertRanges("MOD(n * 1543, 4000)");
    Table table = table("t");
    List<LongSummaryStatistics> ranges =
        Tables.dataFiles(table).stream()
            .map(
                file ->
                    Rows.stored(table, file, table.schema().select("id")).stream()
                        .mapToLong(row -> row.get(0, Long.class))
                        .summaryStatistics())
            .sorted(Comparator.comparing(LongSummaryStatistics::getMin))
            .toList();
    for (int i = 1; i < ranges.size(); i++) {
      assertThat(ranges.get(i).getMin()).isGreaterThan(ranges.get(i - 1).getMax());
    }
  }

  @Test
  void aHotKeyIsSpreadOverWriters() throws Exception {
    sortedTable("id");
    insertRanges("IF(MOD(n, 4) = 0, MOD(n * 1543, 4000), 0)");
  }

  @Test
  void rowsThatWaitForRangesAreInTheirCheckpoint() throws Exception {
    open(Running.configuration());
    Table table = Tables.create(folder.resolve("t"), new Schema(ChangeStream.SCHEMA.columns()), 2);
    table.replaceSortOrder().asc("id").commit();
    Feed feed = new Feed();
    FrazilSink.forRowData(feed.stream(env))
        .table(table.location())
        .distributionMode("range")
        .writeParallelism(2)
        .append();
    try (Running job = new Running(env.getStreamGraph().getJobGraph())) {
      for (int round = 1; round <= 3; round++) {
        int rows = 2 * round;
        feed.emit(List.of(insert(rows), insert(-rows)));
        job.checkpoint();
        await().atMost(Running.PATIENCE).until(() -> Rows.read(table).size() == rows);
        feed.failOnce();
      }
    }
  }

  private static Change insert(long id) {
    return new Change(ChangeStream.Kind.INSERT, id, 0, "k", 0);
  }

  @Test
  void aLookupJoinFindsEveryMatchAndFollowsTheTable() throws Exception {
    run("CREATE TABLE dim (unused INT, id BIGINT, code STRING, label STRING)");
    run(
        "INSERT INTO dim VALUES (0, 1, 'k', 'one'), (0, 1, 'k', 'uno'), (0, 1, 'other', 'no'), (0, 2, 'k', 'hidden'), (0, CAST(NULL AS BIGINT), 'k', 'no')");
    run("CREATE TABLE t (id BIGINT, label STRING)");
    open(Running.configuration());
    Feed feed = new Feed();
    sql.createTemporaryView("events", feed.stream(env));
    run("CREATE TEMPORARY VIEW timed AS SELECT *, PROCTIME() AS now FROM events");
    sql.createStatementSet()
        .addInsertSql(
            "INSERT INTO t SELECT e.id, d.label FROM timed e LEFT JOIN dim /*+ OPTIONS('lookup.full-cache.periodic-reload.interval'='1ms', 'memory-budget'='64mib') */"
                + " FOR SYSTEM_TIME AS OF e.now d ON e.id = d.id AND e.val = d.code AND d.label <> 'hidden'")
        .attachAsDataStream();
    try (Running job = new Running(env.getStreamGraph().getJobGraph())) {
      feed.emit(List.of(insert(1), insert(2), insert(3)));
      job.checkpoint();
      open();
      run("INSERT INTO dim VALUES (0, 3, 'k', 'three')");
      feed.emit(List.of(insert(3)));
      feed.end();
      assertThat(job.failure()).isEmpty();
    }
    Rows.assertSame(
        Rows.read(table("t")),
        List.of(
            Rows.row(1L, "one"),
            Rows.row(1L, "uno"),
            Rows.row(2L, null),
            Rows.row(3L, null),
            Rows.row(3L, "three")));
  }
}
