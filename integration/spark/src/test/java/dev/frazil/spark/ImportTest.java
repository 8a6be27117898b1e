package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.StaticTableOperations;
import org.apache.iceberg.Table;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The procedures that bring files and tables into a catalog, or carry them elsewhere. */
class ImportTest {
  /** The partition values need escaping in a folder's name, and one is null. */
  private static final String ROWS =
      "SELECT id, timestamp_seconds(id) AS at, array('a/b', 'c d=%', NULL)[CAST(id % 3 AS INT)]"
          + " AS part FROM range(9)";

  private final String name = Session.newName();
  private final SparkSession session = SPARK.newSession();
  @TempDir Path folder;

  private List<String> run(String statement) {
    return Session.run(session, statement.replace("$t", name).replace("$folder", "" + folder));
  }

  /** A catalog that can hold a table in any folder. */
  private Map<String, String> jdbc() {
    return Map.of("type", "jdbc", "uri", "jdbc:sqlite:" + folder + "/db", "warehouse", "" + folder);
  }

  private void assertBothRead(String table) {
    assertThat(run("SELECT * FROM frazil.db." + table))
        .containsExactlyInAnyOrderElementsOf(run(ROWS))
        .containsExactlyInAnyOrderElementsOf(
            Session.text(Official.table("default_iceberg.db." + table)));
  }

  @Test
  void addFilesTakesAFoldersPartitionsOnce() {
    session.sql(ROWS).write().partitionBy("part").parquet(folder + "/in");
    run("CREATE TABLE frazil.db.$t (id BIGINT, at TIMESTAMP, part STRING) PARTITIONED BY (part)");
    String call = "CALL frazil.system.add_files('db.$t', '`parquet`.`$folder/in`')";
    run(call);
    assertBothRead(name);
    assertThat(run("SELECT id FROM frazil.db.$t WHERE id > 7")).containsExactly("[8]");
    assertThatThrownBy(() -> run(call)).hasMessageContaining("already");
    assertBothRead(name);
  }

  @Test
  void aFilterMayChooseAnEmptyPartitionButNotAMissingOne() {
    run("CREATE TABLE $t (id INT, part INT) USING parquet PARTITIONED BY (part)");
    run("ALTER TABLE $t ADD PARTITION (part = 1)");
    run("CREATE TABLE frazil.db.$t (id INT, part INT) PARTITIONED BY (part)");
    String call = "CALL frazil.system.add_files('db.$t', 'default.$t', map('part', '%d'))";
    assertThat(run(call.formatted(1))).containsExactly("[0,0]");
    assertThatThrownBy(() -> run(call.formatted(2))).hasMessageContaining("no partition matches");
  }

  @Test
  void aColumnThatWouldBeMisreadIsRefused() {
    session.sql("SELECT 1 AS userId").write().parquet(folder + "/in");
    run("CREATE TABLE frazil.db.$t (userid INT, b INT)");
    String call = "CALL frazil.system.add_files('db.$t', '`parquet`.`%s`')";
    assertThatThrownBy(() -> run(call.formatted("$folder/in")))
        .hasMessageContaining("`userId` differs in case");
    run("CREATE TABLE frazil.db.$t_other AS SELECT 1 AS b, 2 AS userid");
    assertThatThrownBy(() -> run(call.formatted(Session.location(name + "_other/data"))))
        .hasMessageContaining("`userid` has the field id 2");
  }

  @Test
  void pathsAreNotStagedOverTheirSource() {
    run("CREATE TABLE frazil.db.$t AS " + ROWS);
    String source = Tables.load(Session.location(name)).location();
    assertThatThrownBy(
            () ->
                run(
                    ("CALL frazil.system.rewrite_table_path(table => 'db.$t', source_prefix => '%s',"
                            + " target_prefix => '$folder', staging_location => '%<s/')")
                        .formatted(source)))
        .hasMessageContaining("`staging_location` must differ");
    assertBothRead(name);
  }

  @Test
  void aSnapshotLeavesItsSourceAlone() {
    run("CREATE TABLE $t USING parquet PARTITIONED BY (part) AS " + ROWS);
    run("CALL frazil.system.snapshot('spark_catalog.default.$t', 'frazil.db.$t')");
    assertBothRead(name);
    run("DELETE FROM frazil.db.$t WHERE id < 5");
    assertThatThrownBy(() -> run("CALL frazil.system.expire_snapshots('db.$t', now())"))
        .hasMessageContaining("gc.enabled");
    assertThat(run("SELECT * FROM $t")).containsExactlyInAnyOrderElementsOf(run(ROWS));
    run("DROP TABLE $t");
  }

  @ParameterizedTest
  @ValueSource(strings = {"LOCATION '$folder/t'", ""})
  void migrateReplacesATableAndItsBackupCanBeDropped(String location) {
    String key = "spark.sql.catalog.spark_catalog";
    session.conf().set(key, FrazilSessionCatalog.class.getName());
    jdbc().forEach((option, value) -> session.conf().set(key + "." + option, value));
    run("CREATE NAMESPACE $t");
    run("CREATE TABLE $t.t USING parquet PARTITIONED BY (part) " + location + " AS " + ROWS);
    run("CALL spark_catalog.system.migrate('$t.t')");
    assertThat(run("SELECT * FROM $t.t"))
        .containsExactlyInAnyOrderElementsOf(run(ROWS))
        .containsExactlyInAnyOrderElementsOf(run("SELECT * FROM $t.t_backup_"));
    run("DROP TABLE $t.t_backup_");
    assertThat(run("SELECT * FROM $t.t")).containsExactlyInAnyOrderElementsOf(run(ROWS));
    assertThat(run("SELECT operation FROM spark_catalog.$t.t.snapshots"))
        .containsExactly("[append]");
  }

  @Test
  void aRegisteredTableHasTheRowsOfItsMetadataFile() {
    run("CREATE TABLE frazil.db.$t AS " + ROWS);
    Official.addCatalog(name, FrazilCatalog.class.getName(), jdbc());
    SPARK.sql("CREATE NAMESPACE " + name + "." + name);
    Table table = Tables.load(Session.location(name));
    assertThat(
            Session.run(
                SPARK,
                "CALL %s.system.register_table('%1$s.%1$s.t', '%s')"
                    .formatted(name, Tables.metadata(table).metadataFileLocation())))
        .containsExactly("[" + table.currentSnapshot().snapshotId() + ",9,2]");
    assertThat(Session.run(SPARK, "SELECT * FROM %s.%1$s.t".formatted(name)))
        .containsExactlyInAnyOrderElementsOf(run(ROWS));
  }

  @Test
  void aTableWithRewrittenPathsNeedsNothingOfItsSource() throws IOException {
    run("CREATE TABLE frazil.db.$t TBLPROPERTIES ('write.delete.mode'='merge-on-read') AS " + ROWS);
    run("DELETE FROM frazil.db.$t WHERE id = 3");
    Table source = Tables.load(Session.location(name));
    List<List<Object>> rows = Rows.read(source);
    var result =
        session
            .sql(
                "CALL frazil.system.rewrite_table_path('db.%s', '%s', '%s')"
                    .formatted(name, source.location(), folder + "/copy"))
            .first();
    for (var pair : session.read().csv(result.getString(1)).collectAsList()) {
      Path to = local(pair.getString(1));
      Files.createDirectories(to.getParent());
      Files.copy(local(pair.getString(0)), to);
    }
    Files.move(Session.location(name), Session.location(name + "_gone"));
    String metadata = folder + "/copy/metadata/" + result.getString(0);
    Rows.assertSame(
        Rows.read(new BaseTable(new StaticTableOperations(metadata, source.io()), "copy")), rows);
  }

  @Test
  void aLaterCopyOverwritesNothingOfTheFirst() {
    run("CREATE TABLE frazil.db.$t AS " + ROWS);
    run("INSERT INTO frazil.db.$t " + ROWS);
    run("CALL frazil.system.expire_snapshots('db.$t', now(), 1)");
    String call =
        "CALL frazil.system.rewrite_table_path('db.%s', '%s', '%s'"
            .formatted(name, Tables.load(Session.location(name)).location(), folder);
    var first = session.sql(call + ")").first();
    run("INSERT INTO frazil.db.$t " + ROWS);
    var second = session.sql(call + ", '" + first.getString(0) + "')").first();
    assertThat(targets(second.getString(1)))
        .doesNotContainAnyElementsOf(targets(first.getString(1)))
        .isNotEmpty();
  }

  private List<String> targets(String fileList) {
    return Session.text(session.read().csv(fileList).select("_c1"));
  }

  private static Path local(String location) {
    return Path.of(location.replaceFirst("^file:", ""));
  }
}
