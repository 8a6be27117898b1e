package dev.frazil.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Supplier;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.QueryPlanningTracker;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.read.SupportsReportStatistics;
import org.apache.spark.sql.execution.CommandExecutionMode;
import org.apache.spark.sql.execution.datasources.v2.DataSourceV2Relation;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Option;

/** What a comparison of scripts cannot show of Spark's statements. */
class StatementTest {
  private static final SparkSession SPARK = Session.FOR_UPDATES;

  @TempDir Path folder;
  private final String name = Session.newName();

  private List<String> run(String sql) {
    return Session.run(SPARK, sql.replace("$t", "frazil.db." + name));
  }

  private Table table() {
    return Tables.load(Session.location(name));
  }

  @Test
  void copyOnWriteRewritesOnlyTheFilesWithAMatch() {
    run("CREATE TABLE $t AS SELECT id FROM range(0, 40, 1, 4)");
    run(
        "MERGE INTO $t t USING (SELECT * FROM VALUES (15) v(id)) s ON t.id + 1 = s.id WHEN MATCHED THEN DELETE");
    assertThat(table().currentSnapshot().summary())
        .containsEntry("deleted-records", "10")
        .containsEntry("total-records", "39");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "INSERT OVERWRITE $t SELECT id + 1 FROM $t",
        "UPDATE $t SET id = id + 1",
        "MERGE INTO $t t USING $t s ON t.id = s.id WHEN MATCHED THEN UPDATE SET id = t.id + 1",
        "REPLACE TABLE $t AS SELECT id + 1 AS id FROM $t"
      })
  void aStatementWhoseReplyIsLostCountsOnce(String statement) {
    run(
        "CREATE TABLE $t TBLPROPERTIES ('write.merge.mode'='merge-on-read') AS SELECT id FROM range(2)");
    FailPoints.arm(Point.LOSE_REPLY, name, 0, 1);
    run(statement);
    assertThat(FailPoints.fired(Point.LOSE_REPLY, name)).isEqualTo(1);
    Rows.assertSame(Rows.read(table()), List.of(Rows.row(1L), Rows.row(2L)));
    assertThat(Tables.snapshots(table())).hasSize(2);
  }

  @Test
  void rowLevelCommandsWorkOnAnUpsertTable() {
    run(
        "CREATE TABLE $t (id BIGINT NOT NULL, n INT) TBLPROPERTIES ('write.upsert.enabled'='true', 'frazil.upsert-keys'='id')");
    run("INSERT INTO $t VALUES (1, 1), (2, 1), (3, 1)");
    run("INSERT INTO $t VALUES (2, 2)");
    run("UPDATE $t SET n = n + 10 WHERE id < 3");
    run("DELETE FROM $t WHERE id = 3");
    run("INSERT INTO $t VALUES (1, 0)");
    Rows.assertSame(Rows.read(table()), List.of(Rows.row(1L, 0), Rows.row(2L, 12)));
  }

  @Test
  void theDataFrameWriterCreatesAndOverwrites() {
    String path = Session.location(name).toString();
    SPARK.range(3).write().format("frazil").save(path);
    assertThatThrownBy(() -> SPARK.range(3).write().format("frazil").save(path))
        .hasMessageContaining("already exists");
    SPARK.range(7, 8).write().format("frazil").mode("overwrite").save(path);
    Rows.assertSame(Rows.read(table()), List.of(Rows.row(7L)));
    SPARK
        .sql("SELECT 'a' AS s")
        .write()
        .format("frazil")
        .mode("overwrite")
        .saveAsTable("frazil.db." + name);
    Rows.assertSame(Rows.read(table()), List.of(Rows.row("a")));
  }

  @Test
  @Tag(Official.IN_PROCESS)
  void completeModeReplacesTheRowsWithEitherConnector() throws Exception {
    run("CREATE TABLE $t (id BIGINT, count BIGINT)");
    long count = 0;
    for (String format : List.of("frazil", "iceberg", "frazil")) {
      SPARK.range(2).write().mode("append").parquet(folder + "/input");
      SPARK
          .readStream()
          .schema("id BIGINT")
          .parquet(folder + "/input")
          .groupBy("id")
          .count()
          .writeStream()
          .format(format)
          .outputMode("complete")
          .trigger(Trigger.AvailableNow())
          .option("checkpointLocation", folder + "/checkpoint")
          .start(Session.location(name).toString())
          .awaitTermination();
      count++;
      Rows.assertSame(Rows.read(table()), List.of(Rows.row(0L, count), Rows.row(1L, count)));
    }
  }

  @Test
  void aStatementReadsATableAtOneSnapshotAndTheNextSeesMore() {
    run("CREATE TABLE $t AS SELECT 0L AS id");
    var table =
        (SupportsRead)
            ((DataSourceV2Relation)
                    SPARK
                        .table("frazil.db." + name)
                        .queryExecution()
                        .analyzed()
                        .collectLeaves()
                        .head())
                .table();
    Supplier<Long> rows =
        () ->
            ((SupportsReportStatistics)
                    table.newScanBuilder(CaseInsensitiveStringMap.empty()).build())
                .estimateStatistics()
                .numRows()
                .getAsLong();
    List<Long> seen =
        QueryPlanningTracker.withTracker(
            new QueryPlanningTracker(Option.empty()),
            () -> {
              long before = rows.get();
              run("INSERT INTO $t VALUES (1)");
              return List.of(before, rows.get());
            });
    assertThat(seen).containsExactly(1L, 1L);
    var frame = SPARK.table("frazil.db." + name);
    frame.write().insertInto("frazil.db." + name);
    frame.write().insertInto("frazil.db." + name);
    assertThat(Rows.read(table())).hasSize(8);
  }

  @Test
  void aCommandRefusesWhatItWouldDamage() throws Exception {
    run("CREATE TABLE $t AS SELECT 'a' AS _file, 1 AS id");
    assertThatThrownBy(() -> run("UPDATE $t SET id = 2"))
        .hasMessageContaining("`_file` hides a metadata column");
    run("ALTER TABLE $t DROP COLUMN _file");
    var state = SPARK.sessionState();
    var analysed =
        state
            .executePlan(
                state.sqlParser().parsePlan("UPDATE frazil.db." + name + " SET id = 2"),
                CommandExecutionMode.SKIP())
            .analyzed();
    run("ALTER TABLE $t ADD COLUMN late INT");
    assertThatThrownBy(() -> state.optimizer().execute(analysed))
        .hasMessageContaining("have changed since");
    run("ALTER TABLE $t SET TBLPROPERTIES ('format-version'='3')");
    table().updateSchema().addColumn("exact", Types.TimestampNanoType.withoutZone()).commit();
    assertThatThrownBy(() -> run("UPDATE $t SET id = 2"))
        .hasMessageContaining("`exact` has nanoseconds");
    run("DELETE FROM $t WHERE id % 2 = 1");
    assertThat(Tables.deleteFiles(table())).hasSize(1);
  }

  @Test
  void aBranchIsNeverMistakenForMain() {
    run("CREATE TABLE $t AS SELECT id FROM range(2)");
    SPARK
        .range(2, 3)
        .write()
        .format("frazil")
        .option("branch", "b")
        .mode("append")
        .save("frazil.db." + name);
    SPARK
        .read()
        .format("frazil")
        .option("branch", "b")
        .load("frazil.db." + name)
        .createOrReplaceTempView(name);
    run("DELETE FROM " + name + " WHERE id = 0");
    assertThatThrownBy(
            () -> SPARK.range(1).writeTo("frazil.db." + name).option("branch", "b").replace())
        .hasMessageContaining("on the branch b");
    assertThatThrownBy(() -> run("INSERT INTO $t.branch_missing VALUES (1)"))
        .hasMessageContaining("cannot be found");
    Rows.assertSame(Rows.read(table()), List.of(Rows.row(0L), Rows.row(1L)));
    Rows.assertSame(Rows.read(table(), "b"), List.of(Rows.row(1L), Rows.row(2L)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"overwrite-mode", "partitionOverwriteMode"})
  void aDynamicOverwriteKeepsOtherPartitions(String option) {
    run("CREATE TABLE $t PARTITIONED BY (id) AS SELECT id FROM range(2)");
    SPARK
        .range(1, 3)
        .write()
        .format("frazil")
        .option(option, "dynamic")
        .mode("overwrite")
        .save("frazil.db." + name);
    Rows.assertSame(Rows.read(table()), List.of(Rows.row(0L), Rows.row(1L), Rows.row(2L)));
  }

  @Test
  void theSessionGivesOptions() {
    SparkSession session = SPARK.newSession();
    session.conf().set("spark.sql.iceberg.snapshot-property.job", "nightly");
    session.sql(
        "CREATE TABLE frazil.db."
            + name
            + " TBLPROPERTIES ('write.wap.enabled'='true') AS SELECT 1 AS id");
    assertThat(table().currentSnapshot().summary()).containsEntry("job", "nightly");
    session.conf().set("spark.wap.id", "1");
    session.sql("INSERT INTO frazil.db." + name + " VALUES (2)");
    assertThat(Rows.read(table())).containsExactly(Rows.row(1));
    assertThat(table().snapshots()).anyMatch(staged -> "1".equals(staged.summary().get("wap.id")));
  }

  @Test
  void theSessionCatalogHoldsIcebergTablesBesideOthers() {
    SparkSession session = SPARK.newSession();
    session.conf().set("spark.sql.catalog.spark_catalog", FrazilSessionCatalog.class.getName());
    session.conf().set("spark.sql.catalog.spark_catalog.type", "hadoop");
    session.conf().set("spark.sql.catalog.spark_catalog.warehouse", folder.toString());
    for (String sql :
        List.of(
            "CREATE NAMESPACE " + name,
            "USE " + name,
            "CREATE TABLE plain USING parquet AS SELECT id FROM range(3)",
            "CREATE TABLE ice USING frazil PARTITIONED BY (bucket(2, id)) AS SELECT * FROM plain",
            "ALTER TABLE plain ADD COLUMN s STRING",
            "ALTER TABLE ice ADD COLUMN s STRING",
            "ALTER TABLE ice CREATE TAG old",
            "MERGE INTO ice USING plain ON ice.id = plain.id + 1 WHEN MATCHED THEN DELETE",
            "CREATE TEMPORARY VIEW both AS SELECT * FROM ice UNION ALL SELECT * FROM plain",
            "CALL system.rewrite_manifests('ice')")) {
      session.sql(sql);
    }
    Rows.assertSame(
        Rows.read(Tables.load(folder.resolve(name + "/ice"))), List.of(Rows.row(0L, null)));
    assertThat(Session.run(session, "SELECT count(*) FROM both")).containsExactly("[4]");
    assertThat(Session.run(session, "SELECT count(*) FROM ice VERSION AS OF 'old'"))
        .containsExactly("[3]");
    assertThat(Session.run(session, "SELECT name FROM spark_catalog." + name + ".ice.refs"))
        .containsExactlyInAnyOrder("[main]", "[old]");
    assertThat(session.sql("SHOW TABLES").where("NOT isTemporary").count()).isEqualTo(2);
    assertThatThrownBy(() -> session.sql("CREATE TABLE plain (id INT) USING frazil"))
        .hasMessageContaining("already exists");
    session.sql("DROP TABLE ice");
    session.sql("DROP TABLE plain");
    assertThat(session.sql("SHOW TABLES").where("NOT isTemporary").count()).isZero();
  }
}
