package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.ChangeStream.Kind;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.apache.iceberg.DataOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What each kind of row does to a table with a key. */
class RowKindTest {
  @TempDir Path folder;
  private final Feed feed = new Feed();
  private final StreamExecutionEnvironment env =
      new StreamExecutionEnvironment(Running.configuration());

  private static Change change(Kind kind, long id, long value) {
    return new Change(kind, id, (int) id % 10, "row", value);
  }

  private static List<Change> update(long id, long from, long to) {
    return List.of(change(Kind.UPDATE_BEFORE, id, from), change(Kind.UPDATE_AFTER, id, to));
  }

  private void commit(Running job, Table table, List<Change> changes) {
    int before = Tables.snapshots(table).size();
    feed.emit(changes);
    job.checkpoint();
    await().atMost(Running.PATIENCE).until(() -> Tables.snapshots(table).size() > before);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "equality | SELECT id, seq FROM changes WHERE seq > 20",
        "index | SELECT id, seq FROM changes WHERE seq > 20",
        "equality | SELECT part, SUM(seq) FROM changes GROUP BY part HAVING SUM(seq) > 20",
        "index | SELECT part, SUM(seq) FROM changes GROUP BY part HAVING SUM(seq) > 20"
      })
  void aRowThatLeavesAFilterIsDeleted(String mode, String query) throws Exception {
    StreamTableEnvironment sql = Cluster.tables(env, folder);
    sql.useCatalog("frazil");
    sql.createTemporaryView("changes", feed.table(sql, env));
    Cluster.run(
        sql,
        "CREATE TABLE t (id BIGINT PRIMARY KEY NOT ENFORCED, v BIGINT) WITH ('write.upsert.enabled'='true', 'frazil.upsert-mode'='%s')"
            .formatted(mode));
    sql.createStatementSet().addInsertSql("INSERT INTO t " + query).attachAsDataStream();
    Table table = Tables.load(folder.resolve("default/t"));
    try (Running job = new Running(env.getStreamGraph().getJobGraph())) {
      commit(job, table, List.of(change(Kind.INSERT, 1, 50), change(Kind.INSERT, 2, 50)));
      // The second row keeps the group of key 1 alive, so the aggregate only updates it.
      feed.emit(query.contains("SUM") ? List.of(change(Kind.INSERT, 11, -45)) : update(1, 50, 5));
      feed.emit(update(2, 50, 60));
      feed.end();
      assertThat(job.failure()).isEmpty();
    }
    Rows.assertSame(Rows.read(table), List.of(Rows.row(2L, 60L)));
  }

  @Test
  void statementsThatFillOtherColumnsMergeIntoOneRow() throws Exception {
    var local = new StreamExecutionEnvironment(Cluster.configuration()).setParallelism(2);
    StreamTableEnvironment sql = Cluster.tables(local, folder);
    sql.useCatalog("frazil");
    Cluster.run(
        sql,
        "CREATE TABLE t (id BIGINT PRIMARY KEY NOT ENFORCED, a BIGINT, b BIGINT) WITH ('upsert-mode'='index', 'upsert-merge'='partial')");
    Cluster.run(sql, "INSERT INTO t (id, a) VALUES (1, 10), (2, 20)");
    Cluster.run(sql, "INSERT INTO t (id, b) VALUES (1, 11), (3, 31)");
    Rows.assertSame(
        Rows.read(Tables.load(folder.resolve("default/t"))),
        List.of(Rows.row(1L, 10L, 11L), Rows.row(2L, 20L, null), Rows.row(3L, null, 31L)));
  }

  @ParameterizedTest
  @CsvSource({
    "all, '', '', true",
    "upsert, '', '', false",
    "upsert, WHERE v > 0, '', true",
    "upsert, '', NOT NULL, true"
  })
  void theChangelogModeDecidesWhetherAnUpsertSourceIsNormalized(
      String mode, String filter, String constraint, boolean normalizes) throws Exception {
    Row[] changes = {
      Row.ofKind(RowKind.UPDATE_AFTER, 1L, 1L),
      Row.ofKind(RowKind.UPDATE_AFTER, 2L, 1L),
      Row.ofKind(RowKind.UPDATE_AFTER, 3L, 1L),
      Row.ofKind(RowKind.UPDATE_AFTER, 1L, 0L),
      Row.ofKind(RowKind.UPDATE_AFTER, 3L, 2L),
      Row.ofKind(RowKind.DELETE, 2L, null)
    };
    var local = new StreamExecutionEnvironment(Cluster.configuration()).setParallelism(1);
    var sql = Cluster.tables(local, folder);
    var rows =
        local.fromData(Types.ROW_NAMED(new String[] {"id", "v"}, Types.LONG, Types.LONG), changes);
    Schema keyed =
        Schema.newBuilder()
            .column("id", "BIGINT NOT NULL")
            .column("v", "BIGINT")
            .primaryKey("id")
            .build();
    sql.createTemporaryView(
        "changes", sql.fromChangelogStream(rows, keyed, ChangelogMode.upsert()));
    Cluster.run(
        sql,
        "CREATE TABLE frazil.`default`.t (id BIGINT PRIMARY KEY NOT ENFORCED, v BIGINT "
            + constraint
            + ")");
    String insert =
        "INSERT INTO frazil.`default`.t /*+ OPTIONS('changelog-mode'='%s') */ SELECT * FROM changes %s"
            .formatted(mode, filter);
    assertThat(sql.explainSql(insert).contains("ChangelogNormalize"))
        .isEqualTo(normalizes || Cluster.IS_FLINK_1);
    Cluster.run(sql, insert);
    Rows.assertSame(
        Rows.read(Tables.load(folder.resolve("default/t"))),
        filter.isEmpty() ? List.of(Rows.row(1L, 0L), Rows.row(3L, 2L)) : List.of(Rows.row(3L, 2L)));
  }

  @ParameterizedTest
  @CsvSource({
    "upsert, b.v FROM a JOIN b ON a.id = b.id, false",
    "upsert, b.v FROM a LEFT JOIN b ON a.id = b.id, true",
    "upsert, v FROM a WHERE NOT EXISTS (SELECT * FROM b WHERE b.id = a.id), true",
    "all, b.v FROM a LEFT JOIN b ON a.id = b.id, false"
  })
  void aJoinThatNeedsOldRowsIsRefusedWithoutThem(String mode, String join, boolean isRefused)
      throws Exception {
    var local = new StreamExecutionEnvironment(Cluster.configuration()).setParallelism(1);
    var sql = Cluster.tables(local, folder);
    sql.getConfig().set("table.exec.sink.require-on-conflict", "false");
    Schema keyed =
        Schema.newBuilder()
            .column("id", "BIGINT NOT NULL")
            .column("v", "BIGINT")
            .primaryKey("id")
            .build();
    for (String name : List.of("a", "b")) {
      var rows =
          local.fromData(
              Types.ROW_NAMED(new String[] {"id", "v"}, Types.LONG, Types.LONG), Row.of(1L, 2L));
      sql.createTemporaryView(name, sql.fromChangelogStream(rows, keyed, ChangelogMode.upsert()));
    }
    Cluster.run(
        sql, "CREATE TABLE frazil.`default`.t (id BIGINT PRIMARY KEY NOT ENFORCED, v BIGINT)");
    String insert =
        "INSERT INTO frazil.`default`.t /*+ OPTIONS('changelog-mode'='%s') */ SELECT a.id, %s"
            .formatted(mode, join);
    if (isRefused) {
      assertThatThrownBy(() -> Cluster.run(sql, insert))
          .hasStackTraceContaining("needs the old row of each update");
    } else {
      Cluster.run(sql, insert);
      Rows.assertSame(
          Rows.read(Tables.load(folder.resolve("default/t"))), List.of(Rows.row(1L, 2L)));
    }
  }

  @Test
  void aTableWithoutAPrimaryKeyUpsertsByItsUpsertKeys() throws Exception {
    var sql = Cluster.tables(new StreamExecutionEnvironment(Cluster.configuration()), folder);
    sql.useCatalog("frazil");
    Cluster.run(
        sql,
        "CREATE TABLE t (id INT, v INT) WITH ('write.upsert.enabled'='true', 'upsert-keys'='id')");
    Cluster.run(sql, "INSERT INTO t VALUES (1, 1), (2, 1)");
    Cluster.run(sql, "INSERT INTO t VALUES (1, 2)");
    Rows.assertSame(
        Rows.read(Tables.load(folder.resolve("default/t"))),
        List.of(Rows.row(1, 2), Rows.row(2, 1)));
  }

  @Test
  void anOrdinaryUpdateWritesOneDeleteAndACheckpointMaySplitIt() {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, 2);
    FrazilSink.forRowData(feed.stream(env)).table(table.location()).upsert(true).append();
    try (Running job = new Running(env.getStreamGraph().getJobGraph())) {
      commit(job, table, List.of(change(Kind.INSERT, 1, 1)));
      commit(job, table, update(1, 1, 2));
      assertThat(table.currentSnapshot().summary())
          .containsEntry("added-equality-deletes", "1")
          .doesNotContainKey("added-position-deletes");
      feed.emit(update(1, 2, 3).subList(0, 1));
      job.checkpoint();
      feed.emit(update(1, 2, 3).subList(1, 2));
      feed.end();
      assertThat(job.failure()).isEmpty();
    }
    Rows.assertSame(Rows.read(table), List.of(change(Kind.INSERT, 1, 3).row()));
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void withUpsertOffAnInsertOnlyAddsItsRow(String mode) throws Exception {
    Table table = Tables.create(folder.resolve("db/t"), ChangeStream.SCHEMA, 2);
    FrazilSink.forRowData(feed.stream(env))
        .table(table.location())
        .set("upsert-mode", mode)
        .append();
    List<Change> rows =
        LongStream.range(0, 4).mapToObj(value -> change(Kind.INSERT, 1, value)).toList();
    try (Running job = new Running(env.getStreamGraph().getJobGraph())) {
      commit(job, table, rows.subList(0, 2));
      commit(job, table, rows.subList(2, 4));
    }
    Rows.assertSame(Rows.read(table), rows.stream().map(Change::row).toList());
    assertThat(Tables.deleteFiles(table)).isEmpty();
    assertThat(Tables.snapshots(table))
        .extracting(Snapshot::operation)
        .containsOnly(DataOperations.APPEND);
    var sql = Cluster.tables(new StreamExecutionEnvironment(Cluster.configuration()), folder);
    for (String catalog : List.of("iceberg", "frazil")) {
      String range =
          "SELECT seq FROM %s.db.t /*+ OPTIONS('start-snapshot-id'='%d') */"
              .formatted(catalog, Tables.snapshots(table).get(0).snapshotId());
      assertThat(Cluster.run(sql, range)).containsExactlyInAnyOrder("+I[2]", "+I[3]");
    }
  }
}
