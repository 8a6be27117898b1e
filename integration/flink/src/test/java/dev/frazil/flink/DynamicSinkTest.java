package dev.frazil.flink;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.IntType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.Collector;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * One stream of changes that is spread over tables by key. From some point on, every other change
 * has one more column.
 */
class DynamicSinkTest {
  private static final int TABLES = 3;
  private static final long NEW_COLUMN_AT = 500;

  @TempDir Path folder;
  private final Feed feed = new Feed();
  private final ChangeStream changes = new ChangeStream(5, 150);
  private final Configuration configuration = Running.configuration();
  private Running job;

  @AfterEach
  void cancel() {
    if (job != null) {
      job.close();
    }
  }

  private static boolean isWide(long seq) {
    return seq >= NEW_COLUMN_AT && seq % 2 == 0;
  }

  private static final class Records implements FlatMapFunction<RowData, DynamicRecord> {
    private static final long serialVersionUID = 1L;
    private static final RowType WIDE =
        new RowType(
            Stream.concat(
                    Feed.TYPE.getFields().stream(),
                    Stream.of(new RowType.RowField("more", new IntType())))
                .toList());

    @Override
    public void flatMap(RowData row, Collector<DynamicRecord> out) {
      boolean wide = isWide(row.getLong(3));
      DynamicTable table =
          new DynamicTable("db.t" + row.getLong(0) % TABLES, wide ? WIDE : Feed.TYPE)
              .withKeys("id")
              .withPartitioning("bucket(2, id)");
      RowData written =
          wide
              ? GenericRowData.ofKind(
                  row.getRowKind(),
                  row.getLong(0),
                  row.getInt(1),
                  row.isNullAt(2) ? null : row.getString(2),
                  row.getLong(3),
                  7)
              : row;
      out.collect(new DynamicRecord(table, written));
      out.collect(
          new DynamicRecord(
              new DynamicTable("db.log", Feed.TYPE).withBranch("audit"),
              GenericRowData.of(row.getLong(0), 0, null, row.getLong(3))));
    }
  }

  /** None for the old values of an update. */
  private static String event(RowData row) {
    String values =
        "{\"id\":%d,\"part\":%d,\"val\":\"%s\",\"seq\":%d%s}"
            .formatted(
                row.getLong(0),
                row.getInt(1),
                row.getString(2),
                row.getLong(3),
                isWide(row.getLong(3)) ? ",\"more\":7" : "");
    String start =
        "{\"source\":{\"db\":\"db\",\"table\":\"t%d\"},\"op\":".formatted(row.getLong(0) % TABLES);
    return switch (row.getRowKind()) {
      case UPDATE_BEFORE -> "null";
      case DELETE -> start + "\"d\",\"before\":" + values + "}";
      default -> start + "\"u\",\"after\":" + values + "}";
    };
  }

  private void start(String kind, int parallelism, String savepoint) {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(configuration);
    env.setParallelism(1);
    DataStream<RowData> rows = feed.stream(env);
    FrazilDynamicSink.Builder<?> sink =
        switch (kind) {
          case "records" -> FrazilDynamicSink.forInput(rows).generator(new Records());
          case "values" ->
              FrazilDynamicSink.forDebeziumJson(rows.map(DynamicSinkTest::event, Types.STRING))
                  .set("debezium.keys", "id");
          default ->
              FrazilDynamicSink.forInput(rows)
                  .debeziumJson(
                      row -> ("{\"id\":" + row.getLong(0) + "}").getBytes(UTF_8),
                      row -> event(row).getBytes(UTF_8))
                  .set("upsert-mode", "index");
        };
    sink.catalog(Map.of("catalog-type", "hadoop", "warehouse", folder.toString()))
        .writeParallelism(parallelism)
        .uidSuffix("mirror")
        .append();
    var stream = env.getStreamGraph();
    assertThat(stream.getStreamNodes())
        .filteredOn(node -> node.getOperatorName().endsWith("Write"))
        .singleElement()
        .matches(node -> !node.getInEdges().get(0).supportsUnalignedCheckpoints())
        .matches(node -> !node.getOutEdges().get(0).supportsUnalignedCheckpoints());
    JobGraph graph = stream.getJobGraph();
    if (savepoint != null) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint));
    }
    job = new Running(graph);
    feed.emit(List.of());
  }

  private void checkpointUntil(BooleanSupplier isDone) {
    await()
        .atMost(Running.PATIENCE)
        .ignoreExceptions()
        .until(
            () -> {
              job.checkpoint();
              return isDone.getAsBoolean();
            });
  }

  @Test
  @Tag("slow")
  void aTableThatWasForgottenTakesRowsAgain() {
    start("records", 2, null);
    feed.emit(changes.next(100));
    IntStream.range(0, 3 * Writer.IDLE_FLUSHES).forEach(each -> job.checkpoint());
    feed.emit(changes.next(100));
    feed.end();
    assertThat(job.failure()).isEmpty();
    assertThat(feed.starts).hasValue(1);
    List<List<Object>> stored = new ArrayList<>();
    for (int table = 0; table < TABLES; table++) {
      stored.addAll(Rows.read(Tables.load(folder.resolve("db/t" + table))));
    }
    Rows.assertSame(stored, changes.expected());
  }

  @ParameterizedTest
  @ValueSource(strings = {"records", "values", "messages"})
  void tablesAreCreatedAndChangedWhileTheJobFailsAndRescales(String kind) {
    List<Change> all = new ArrayList<>();
    Runnable emit =
        () -> {
          List<Change> next = changes.next(300);
          all.addAll(next);
          feed.emit(next);
        };
    configuration.set(CheckpointingOptions.ENABLE_UNALIGNED, kind.equals("records"));
    start(kind, 3, null);
    emit.run();
    checkpointUntil(() -> !Rows.read(Tables.load(folder.resolve("db/t2"))).isEmpty());
    FailPoints.arm(Point.BEFORE_SWAP, folder + "/db/t1", 1, 1);
    FailPoints.arm(Point.AFTER_SWAP, folder + "/db/t2", 1, 1);
    emit.run();
    checkpointUntil(() -> feed.starts.get() >= 3);
    emit.run();
    feed.failOnce();
    emit.run();
    start(kind, 2, job.stop(folder.resolve("savepoints")));
    emit.run();
    feed.end();
    assertThat(job.failure()).isEmpty();

    List<String> stored = new ArrayList<>();
    for (int table = 0; table < TABLES; table++) {
      Table mirror = Tables.load(folder.resolve("db/t" + table));
      assertThat(mirror.spec().isPartitioned()).isEqualTo(kind.equals("records"));
      Rows.read(mirror).forEach(row -> stored.add(row.toString()));
    }
    assertThat(stored)
        .containsExactlyInAnyOrderElementsOf(
            changes.expected().stream()
                .map(
                    row ->
                        Rows.row(
                                row.get(0),
                                row.get(1),
                                row.get(2),
                                row.get(3),
                                isWide((long) row.get(3)) ? 7 : null)
                            .toString())
                .toList());
    if (kind.equals("records")) {
      Rows.assertSame(
          Rows.read(Tables.load(folder.resolve("db/log")), "audit"),
          all.stream().map(change -> Rows.row(change.id(), 0, null, change.seq())).toList());
    }
  }

  @Test
  void aTruncateReachesEveryWriterInItsPlace() {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(Cluster.configuration());
    String event =
        "{\"after\":{\"id\":%d},\"source\":{\"db\":\"db\",\"table\":\"t\"},\"op\":\"%s\"}";
    FrazilDynamicSink.forInput(env.fromSequence(0, 249).setParallelism(1))
        .debeziumJson(
            id -> id % 100 == 99 ? null : ("{\"id\":" + id + "}").getBytes(UTF_8),
            id -> event.formatted(id, id % 100 == 99 ? "t" : "c").getBytes(UTF_8))
        .catalog(Map.of("catalog-type", "hadoop", "warehouse", folder.toString()))
        .writeParallelism(3)
        .append();
    job = new Running(env.getStreamGraph().getJobGraph());
    assertThat(job.failure()).isEmpty();
    Rows.assertSame(
        Rows.read(Tables.load(folder.resolve("db/t"))),
        LongStream.range(200, 250).mapToObj(Rows::row).toList());
  }

  @Test
  void aKeyHasOneWriterWhateverItsScale() {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(Cluster.configuration());
    FrazilDynamicSink.forInput(env.fromSequence(0, 199).setParallelism(1))
        .generator(
            (Long number, Collector<DynamicRecord> out) -> {
              int scale = number < 100 ? 2 : 1;
              DecimalData key =
                  DecimalData.fromBigDecimal(BigDecimal.valueOf(number % 100), 7 + scale, scale);
              RowType type = RowType.of(new DecimalType(7 + scale, scale));
              out.collect(
                  new DynamicRecord(
                      new DynamicTable("db.t", type).withKeys("f0"), GenericRowData.of(key)));
            })
        .catalog(Map.of("catalog-type", "hadoop", "warehouse", folder.toString()))
        .set("upsert-enabled", "true")
        .writeParallelism(3)
        .append();
    job = new Running(env.getStreamGraph().getJobGraph());
    assertThat(job.failure()).isEmpty();
    assertThat(Rows.read(Tables.load(folder.resolve("db/t")))).hasSize(100);
  }

  @Test
  void theSinkOfOneTableCreatesItAndFollowsASpecThatOthersAdd() {
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(configuration);
    FrazilSink.forRowData(feed.stream(env))
        .table(folder.toString())
        .equalityFieldColumns(List.of("id"))
        .writeParallelism(2)
        .set("schema-sync", "evolve")
        .set("table-refresh-interval", "0")
        .append();
    job = new Running(env.getStreamGraph().getJobGraph());
    Table table = Tables.load(folder);
    feed.emit(changes.next(300));
    job.checkpoint();
    await().atMost(Running.PATIENCE).until(() -> !Rows.read(table).isEmpty());
    table.updateSpec().addField("part").commit();
    feed.emit(changes.next(300));
    feed.end();
    assertThat(job.failure()).isEmpty();
    Rows.assertSame(Rows.read(table), changes.expected());
    assertThat(Tables.dataFiles(table))
        .allMatch(file -> file.specId() == file.dataSequenceNumber() - 1);
    assertThat(feed.starts).hasValue(1);
  }

  @Test
  void aTablePropertyLetsAStreamAddItsColumns() {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, 2);
    table.updateSchema().deleteColumn("val").commit();
    table.updateProperties().set("frazil.schema-sync", "evolve").commit();
    FrazilSink.forRowData(feed.stream(new StreamExecutionEnvironment(configuration)))
        .table(folder.toString())
        .append();
    assertThat(Tables.load(folder).schema().findField("val")).isNotNull();
  }

  @Test
  void sqlAddsTheColumnsThatItDeclaresAndSetsBadRowsAside() throws Exception {
    var sql = Cluster.tables(new StreamExecutionEnvironment(Cluster.configuration()), folder);
    sql.executeSql("CREATE TABLE frazil.`default`.t (id INT, PRIMARY KEY (id) NOT ENFORCED)");
    sql.executeSql(
        """
        CREATE TEMPORARY TABLE t (id BIGINT, name STRING) WITH ('connector'='frazil',
          'catalog-name'='c', 'catalog-type'='hadoop', 'warehouse'='%s', 'catalog-database'='default',
          'schema-sync'='evolve', 'dirty.policy'='table', 'dirty.table'='rejects.all')"""
            .formatted(folder));
    sql.executeSql("INSERT INTO t VALUES (1, 'a'), (CAST(NULL AS BIGINT), 'b')").await();
    assertThat(Rows.read(Tables.load(folder.resolve("default/t"))))
        .containsExactly(Rows.row(1L, "a"));
    assertThat(Rows.read(Tables.load(folder.resolve("rejects/all"))))
        .extracting(row -> row.get(5))
        .containsExactly("{\"id\":null,\"name\":\"b\"}");
  }
}
