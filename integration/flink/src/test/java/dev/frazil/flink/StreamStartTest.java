package dev.frazil.flink;

import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.LongStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Where a stream in SQL starts. The table has the rows 1, 2 and 3 in a snapshot each. */
class StreamStartTest {
  private static final Schema IDS =
      new Schema(List.of(required(1, "id", Types.LongType.get())), Set.of(1));
  private static final String USE_FLIP27_SOURCE = "table.exec.iceberg.use-flip27-source";
  private static final long LAST = 99;

  @TempDir Path folder;
  private StreamExecutionEnvironment env;
  private StreamTableEnvironment sql;
  private Table table;
  private long first;

  @BeforeEach
  void create() {
    open(Cluster.configuration());
    table = Tables.create(folder.resolve("db/t"), IDS, 2);
    append(1);
    first = table.currentSnapshot().snapshotId();
    table.manageSnapshots().createTag("one", first).commit();
    append(2);
    append(3);
  }

  private void open(Configuration configuration) {
    env = new StreamExecutionEnvironment(configuration.set(CoreOptions.DEFAULT_PARALLELISM, 1));
    sql = Cluster.tables(env, folder);
  }

  private void append(long id) {
    Tables.append(table, List.of(GenericRecord.create(IDS).copy("id", id)));
  }

  private String select(String catalog, String options) {
    return "SELECT * FROM %s.db.t /*+ OPTIONS('streaming'='true', 'monitor-interval'='50ms'%s) */"
        .formatted(catalog, options.replace("$first", Long.toString(first)));
  }

  /** The rows that a stream has before one that is appended once it has given its first. */
  @SuppressWarnings("try")
  private List<Long> stream(String catalog, String options) throws Exception {
    List<Long> ids = new ArrayList<>();
    try (CloseableIterator<Row> rows = sql.executeSql(select(catalog, options)).collect()) {
      ids.add(rows.next().getFieldAs(0));
      append(LAST);
      for (long id = rows.next().getFieldAs(0); id != LAST; id = rows.next().getFieldAs(0)) {
        ids.add(id);
      }
    }
    return ids;
  }

  @ParameterizedTest
  @ValueSource(strings = {"iceberg", "frazil"})
  void theOlderSourceBeginsWithTheTablesRows(String catalog) throws Exception {
    sql.getConfig().set(USE_FLIP27_SOURCE, "false");
    assertThat(stream(catalog, "")).containsExactlyInAnyOrder(1L, 2L, 3L);
  }

  @ParameterizedTest
  @CsvSource({
    "iceberg, start-snapshot-id, $first",
    "frazil, start-snapshot-id, $first",
    "frazil, start-tag, one"
  })
  void theOlderSourceLeavesOutItsStart(String catalog, String option, String value)
      throws Exception {
    sql.getConfig().set(USE_FLIP27_SOURCE, "false");
    assertThat(stream(catalog, ", '%s'='%s'".formatted(option, value)))
        .containsExactlyInAnyOrder(2L, 3L);
  }

  @ParameterizedTest
  @CsvSource({"start-snapshot-timestamp, 0", "starting-strategy, INCREMENTAL_FROM_LATEST_SNAPSHOT"})
  void aStartThatTheOlderSourceReadsDifferentlyIsRefused(String option, String value) {
    sql.getConfig().set(USE_FLIP27_SOURCE, "false");
    assertThatThrownBy(
            () -> sql.explainSql(select("frazil", ", '%s'='%s'".formatted(option, value))))
        .hasStackTraceContaining("`%s` is not supported while `%s`", option, USE_FLIP27_SOURCE);
  }

  @Test
  void theJobsConfigurationGivesReadOptionsToTheDataStreamSource() throws Exception {
    Configuration configuration = Cluster.configuration();
    configuration.setString("connector.iceberg.limit", "2");
    open(configuration);
    assertThat(
            FrazilSource.forRowData()
                .table(table.location())
                .buildStream(env)
                .map(row -> row.getLong(0))
                .executeAndCollect(9))
        .hasSize(2);
  }

  @ParameterizedTest
  @CsvSource({"end-snapshot-id, $first", "end-tag, one", "end-timestamp, 1", "start-timestamp, 1"})
  void theBoundsOfABatchReadAreRefused(String option, String value) {
    assertThatThrownBy(
            () -> sql.explainSql(select("frazil", ", '%s'='%s'".formatted(option, value))))
        .hasStackTraceContaining("`" + option + "`");
  }

  @Test
  void twoStartsAreRefused() {
    String options = ", 'start-tag'='one', 'start-snapshot-timestamp'='0'";
    assertThatThrownBy(() -> stream("frazil", options))
        .hasStackTraceContaining("name different starts");
  }

  @ParameterizedTest
  @ValueSource(strings = {"iceberg", "frazil"})
  void aStrategyThatNeedsNoStartOverrulesOne(String catalog) throws Exception {
    String options =
        ", 'start-snapshot-id'='$first', 'starting-strategy'='INCREMENTAL_FROM_LATEST_SNAPSHOT'";
    assertThat(stream(catalog, options)).containsExactly(3L);
  }

  @Test
  void aChangelogBeginsWithTheTablesRowsAndARestoredOneGoesOn() {
    copyAndRestore("changelog", "true");
  }

  @Test
  void aStreamIsRestoredAfterItsStartHasExpired() {
    copyAndRestore("start-snapshot-id", Long.toString(first));
  }

  /** The copy has no key, so it shows a row that is read twice. */
  private void copyAndRestore(String option, String value) {
    Table copy = Tables.create(folder.resolve("db/copy"), new Schema(IDS.columns()), 2);
    String savepoint = null;
    for (long last = 3; last <= 4; last++) {
      open(Running.configuration());
      FrazilSink.forRowData(
              FrazilSource.forRowData()
                  .table(table.location())
                  .streaming(true)
                  .set(option, value)
                  .buildStream(env))
          .table(copy.location())
          .append();
      JobGraph graph = env.getStreamGraph().getJobGraph();
      if (savepoint != null) {
        graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint));
      }
      try (Running job = new Running(graph)) {
        List<Object> newest = Rows.row(last);
        await()
            .atMost(Running.PATIENCE)
            .until(
                () -> {
                  job.checkpoint();
                  return Rows.read(copy).contains(newest);
                });
        savepoint = job.stop(folder.resolve("savepoints"));
      }
      Rows.assertSame(
          Rows.read(copy), LongStream.rangeClosed(1, last).mapToObj(Rows::row).toList());
      append(last + 1);
      if (table.refs().containsKey("one")) {
        table.manageSnapshots().removeTag("one").commit();
        table.expireSnapshots().expireSnapshotId(first).commit();
      }
    }
  }

  @Test
  void aChangelogInSqlBeginsWithTheTablesRows() throws Exception {
    Writes.deleteKeys(table, null, "id", 2L);
    append(4);
    assertThat(stream("frazil", ", 'changelog'='true'")).containsExactlyInAnyOrder(1L, 3L, 4L);
  }
}
