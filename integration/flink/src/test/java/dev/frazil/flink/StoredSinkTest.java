package dev.frazil.flink;

import static dev.frazil.oracle.StoredRows.CHANGES;
import static dev.frazil.oracle.StoredRows.INSERTS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Stored;
import dev.frazil.oracle.StoredRows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;
import org.apache.flink.util.Collector;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Table;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Restores the savepoints that earlier builds took of sinks. Each holds two batches: one that the
 * table has, and one that it lacks. The fixtures are never regenerated; see {@link Stored}.
 */
class StoredSinkTest {
  // The steps at which a fixture's checkpoint and two batches end, and where the restored job does.
  private static final int CHECKPOINTED = 50;
  private static final int COMMITTED = 100;
  private static final int SAVED = 150;
  private static final int END = 170;

  private static final RowType TYPE = FlinkSchemaUtil.convert(INSERTS.schema());

  private static final String FIRST_OF_EACH_ID =
      """
      SELECT id, part, val
      FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY PROCTIME()) AS n FROM steps)
      WHERE n = 1
      """;

  @TempDir Path scratch;

  /** The jobs. All but two have generated operator ids, which depend on the whole job graph. */
  private enum Job {
    APPEND(INSERTS),
    DIRTY(INSERTS),
    COORDINATOR(INSERTS),
    EQUALITY(CHANGES),
    INDEX_V2(CHANGES),
    INDEX_V3(CHANGES),
    DYNAMIC(CHANGES),
    SQL_APPEND(INSERTS),
    SQL_KEYED_INSERTS(INSERTS),
    SQL_UPSERT(CHANGES),
    SQL_FILTER(CHANGES),
    SQL_AGGREGATE_INDEX(CHANGES),
    SQL_PARALLEL_AGGREGATE(CHANGES),
    /** It is restored with the upgrade step for a query that ends in a shuffle and has no key. */
    SQL_PARALLEL_DISTINCT(INSERTS);

    final StoredRows rows;

    Job(StoredRows rows) {
      this.rows = rows;
    }

    String fixture() {
      return "sink-" + name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    /** In these jobs, a row whose id ends in 3 has a null in a required column. */
    boolean hasDirtyTable() {
      return this == DIRTY || this == COORDINATOR;
    }
  }

  @ParameterizedTest
  @EnumSource
  void aRestoredJobCommitsEachRowOnceAndGoesOn(Job job) throws Exception {
    Stored.check(
        StoredJob.ENGINE,
        job.fixture(),
        folder -> make(job, folder),
        folder -> restore(job, folder));
  }

  @ParameterizedTest
  @EnumSource(names = {"APPEND", "COORDINATOR", "INDEX_V2"})
  void aCommittedBatchIsRecognisedAfterItsSnapshotHasExpired(Job job) throws Exception {
    Stored.check(
        StoredJob.ENGINE,
        job.fixture(),
        folder -> make(job, folder),
        folder -> {
          Stored.expireSnapshots(table(folder, "t"));
          restore(job, folder);
        });
  }

  private void restore(Job job, Path folder) throws IOException {
    assertRows(job, folder, COMMITTED);
    try (StoredJob running = start(job, folder, folder.resolve("savepoint"))) {
      running.waitUntil(() -> assertRows(job, folder, SAVED));
      running.waitUntil(() -> assertThat(StoredSteps.emitted).isEqualTo(SAVED));
      emit(running, END);
      running.stop(scratch.resolve(folder.getFileName()));
    }
    assertRows(job, folder, END);
    if (job.name().contains("INDEX")) {
      assertThat(Tables.deleteFiles(table(folder, "t")))
          .isNotEmpty()
          .noneMatch(file -> file.content() == FileContent.EQUALITY_DELETES);
    }
    tables(job, folder).forEach(Upkeep::assertSound);
  }

  private void make(Job job, Path folder) throws IOException {
    createTable(job, folder);
    Path earlier = scratch.resolve("earlier");
    try (StoredJob running = start(job, folder, null)) {
      emit(running, CHECKPOINTED);
      running.checkpointUntil(() -> assertRows(job, folder, CHECKPOINTED));
      emit(running, COMMITTED);
      running.savepoint(earlier);
      emit(running, SAVED);
      running.savepoint(folder.resolve("savepoint"));
    }
    // This commits the first of the savepoint's two batches.
    try (StoredJob running = start(job, folder, earlier)) {
      running.waitUntil(() -> assertRows(job, folder, COMMITTED));
    }
  }

  private static void emit(StoredJob running, int steps) {
    StoredSteps.limit = steps;
    running.waitUntil(() -> assertThat(StoredSteps.emitted).isEqualTo(steps));
  }

  /** A table that the sink has yet to create fails an assertion, which can be waited out. */
  private static Table table(Path folder, String name) {
    Path location = folder.resolve("default").resolve(name);
    assertThat(location.resolve("metadata/version-hint.text")).exists();
    return Tables.load(location);
  }

  private static Stream<Table> tables(Job job, Path folder) {
    return (job == Job.DYNAMIC ? Stream.of("t", "other") : Stream.of("t"))
        .map(name -> table(folder, name));
  }

  private static void assertRows(Job job, Path folder, int steps) {
    List<List<Object>> all = job.rows.after(steps);
    List<List<Object>> dirty =
        all.stream().filter(row -> job.hasDirtyTable() && (Long) row.get(0) % 10 == 3).toList();
    Rows.assertSame(
        tables(job, folder).flatMap(table -> Rows.read(table).stream()).toList(),
        all.stream().filter(row -> !dirty.contains(row)).toList());
    if (job.hasDirtyTable()) {
      Rows.assertSame(
          Rows.read(table(folder, "t_dirty")).stream().map(row -> row.subList(5, 6)).toList(),
          dirty.stream()
              .map(row -> "{\"id\":%s,\"part\":%s,\"val\":null}".formatted(row.get(0), row.get(1)))
              .map(Rows::row)
              .toList());
    }
  }

  private static void createTable(Job job, Path folder) {
    String keyed = "(id BIGINT PRIMARY KEY NOT ENFORCED, part INT, val STRING)";
    String upserted = keyed + " WITH ('write.upsert.enabled'='true'%s)";
    switch (job) {
      case DYNAMIC -> {}
      case SQL_APPEND, SQL_PARALLEL_DISTINCT ->
          createInSql(folder, "(id BIGINT, part INT, val STRING) PARTITIONED BY (part)");
      case SQL_KEYED_INSERTS -> createInSql(folder, keyed);
      case SQL_UPSERT, SQL_FILTER, SQL_PARALLEL_AGGREGATE ->
          createInSql(folder, upserted.formatted(""));
      case SQL_AGGREGATE_INDEX ->
          createInSql(folder, upserted.formatted(", 'upsert-mode'='index'"));
      default ->
          Tables.create(
              folder.resolve("default/t"),
              job.rows.schema(),
              job == Job.EQUALITY
                  ? PartitionSpec.builderFor(job.rows.schema()).bucket("id", 2).build()
                  : PartitionSpec.unpartitioned(),
              job == Job.INDEX_V3 ? 3 : 2,
              Map.of());
    }
  }

  private static void createInSql(Path folder, String definition) {
    Cluster.tables(StoredJob.environment(1), folder)
        .executeSql("CREATE TABLE frazil.`default`.t " + definition);
  }

  private static StoredJob start(Job job, Path folder, Path savepoint) {
    // At a parallelism of 1, operators are chained unless the sink shuffles. Their ids show that.
    StreamExecutionEnvironment env = StoredJob.environment(job.name().contains("PARALLEL") ? 2 : 1);
    DataStream<Row> steps = StoredSteps.addTo(env, job.rows, job != Job.SQL_UPSERT);
    if (job.name().startsWith("SQL")) {
      addSql(job, Cluster.tables(env, folder), steps, savepoint != null);
    } else {
      addSink(job, folder, steps);
    }
    return new StoredJob(env, savepoint);
  }

  private static void addSql(
      Job job, StreamTableEnvironment sql, DataStream<Row> steps, boolean isRestored) {
    Schema keyed =
        Schema.newBuilder()
            .column("id", "BIGINT NOT NULL")
            .column("part", "INT")
            .column("val", "STRING")
            .primaryKey("id")
            .build();
    sql.createTemporaryView(
        "steps",
        switch (job) {
          case SQL_APPEND, SQL_KEYED_INSERTS, SQL_PARALLEL_DISTINCT -> sql.fromDataStream(steps);
          case SQL_UPSERT -> sql.fromChangelogStream(steps, keyed, ChangelogMode.upsert());
          case SQL_FILTER -> sql.fromChangelogStream(steps, keyed, ChangelogMode.all());
          default -> sql.fromChangelogStream(steps);
        });
    String query =
        switch (job) {
          case SQL_FILTER -> "SELECT * FROM steps WHERE val <> 'other'";
          case SQL_AGGREGATE_INDEX, SQL_PARALLEL_AGGREGATE ->
              "SELECT id, SUM(part), MAX(val) FROM steps GROUP BY id";
          case SQL_PARALLEL_DISTINCT ->
              (isRestored ? "/*+ OPTIONS('write-parallelism'='1') */ " : "") + FIRST_OF_EACH_ID;
          default -> "SELECT * FROM steps";
        };
    sql.createStatementSet()
        .addInsertSql("INSERT INTO frazil.`default`.t " + query)
        .attachAsDataStream();
  }

  private static void addSink(Job job, Path folder, DataStream<Row> steps) {
    boolean isDirty = job.hasDirtyTable();
    DataStream<RowData> rows = steps.map(row -> convert(row, isDirty), InternalTypeInfo.of(TYPE));
    if (job == Job.DYNAMIC) {
      FrazilDynamicSink.forInput(rows)
          .generator(new ByPart())
          .catalog(Map.of("catalog-type", "hadoop", "warehouse", folder.toString()))
          .writeParallelism(2)
          .append();
      return;
    }
    Map<String, String> options =
        switch (job) {
          case DIRTY -> Map.of("dirty.policy", "table", "uid-suffix", "t");
          case COORDINATOR -> Map.of("dirty.policy", "table", "commit-on", "coordinator");
          case EQUALITY -> Map.of("upsert-enabled", "true");
          case INDEX_V2 -> Map.of("upsert-enabled", "true", "upsert-mode", "index");
          case INDEX_V3 -> Map.of("upsert-mode", "index", "uid-suffix", "t");
          default -> Map.of();
        };
    FrazilSink.forRowData(rows)
        .table(folder.resolve("default/t").toString())
        .setAll(options)
        .writeParallelism(job == Job.APPEND ? 1 : 2)
        .append();
  }

  private static RowData convert(Row row, boolean isDirty) {
    long id = row.<Long>getFieldAs(0);
    StringData val =
        isDirty && id % 10 == 3 ? null : StringData.fromString(row.<String>getFieldAs(2));
    return GenericRowData.ofKind(row.getKind(), id, row.getField(1), val);
  }

  private static final class ByPart implements FlatMapFunction<RowData, DynamicRecord> {
    private static final long serialVersionUID = 1L;

    @Override
    public void flatMap(RowData row, Collector<DynamicRecord> out) {
      String name = row.getInt(1) == 0 ? "default.t" : "default.other";
      out.collect(new DynamicRecord(new DynamicTable(name, TYPE).withKeys("id"), row));
    }
  }
}
