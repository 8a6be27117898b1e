package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Command;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every setting and clause is honoured, or refused by its name. */
class SettingsTest {
  @TempDir Path folder;
  private StreamTableEnvironment sql;

  @BeforeEach
  void open() {
    sql = Cluster.tables(new StreamExecutionEnvironment(Cluster.configuration()), folder);
    sql.useCatalog("frazil");
  }

  private List<String> run(String statement) throws Exception {
    return Cluster.run(sql, statement);
  }

  private Table table(String name) {
    return Tables.load(folder.resolve("default").resolve(name));
  }

  @ParameterizedTest
  @CsvSource({
    "flink-maintenance.rewrite.enabled, rewrite",
    "compaction-enabled, rewrite",
    "flink-maintenance.expire-snapshots.enabled, expire-snapshots",
    "flink-maintenance.delete-orphan-files.enabled, delete-orphan-files",
    "flink-maintenance.convert-equality-deletes.enabled, convert-equality-deletes"
  })
  void everyMaintenanceSettingReachesTheSink(String setting, String task) throws Exception {
    run("CREATE TABLE t (id INT)");
    String interval = "flink-maintenance." + task + ".schedule.interval-second";
    sql.getConfig().set(setting, "true").set(interval, "often");
    assertThatThrownBy(() -> sql.explainSql("INSERT INTO t VALUES (1)"))
        .hasStackTraceContaining("`" + interval + "` must be");
  }

  @Test
  void anOptionWinsOverASettingInAnySpelling() throws Exception {
    run("CREATE TABLE t (id INT)");
    sql.getConfig().set("branch", "setting");
    run("INSERT INTO t /*+ OPTIONS('Branch'='option') */ VALUES (1)");
    assertThat(table("t").refs()).containsOnlyKeys("option");
  }

  @Test
  void aSettingDoesNotTurnAnInsertIntoAnOverwrite() throws Exception {
    run("CREATE TABLE t AS SELECT 1 AS id");
    sql.getConfig().set("overwrite-enabled", "true");
    run("INSERT INTO t VALUES (2)");
    assertThat(run("SELECT * FROM t")).containsExactlyInAnyOrder("+I[1]", "+I[2]");
  }

  @Test
  void upsertKeysChooseTheKeyOfAWrite() throws Exception {
    run("CREATE TABLE t (id INT, email STRING)");
    for (int id = 1; id <= 2; id++) {
      run(
          "INSERT INTO t /*+ OPTIONS('upsert-enabled'='true', 'upsert-keys'='email') */ VALUES (%d, 'a')"
              .formatted(id));
    }
    Rows.assertSame(Rows.read(table("t")), List.of(Rows.row(2, "a")));
  }

  @Test
  void theDynamicSinkTakesTheJobsSettings() throws Exception {
    Configuration configuration = Cluster.configuration();
    configuration.setString("branch", "audit");
    var env = new StreamExecutionEnvironment(configuration);
    FrazilDynamicSink.forDebeziumJson(
            env.fromData(
                "{\"source\":{\"db\":\"default\",\"table\":\"t\"},\"op\":\"c\",\"after\":{\"id\":1}}"))
        .catalog(Map.of("catalog-type", "hadoop", "warehouse", folder.toString()))
        .set("debezium.keys", "id")
        .append();
    Cluster.FLINK.executeJobBlocking(env.getStreamGraph().getJobGraph());
    assertThat(table("t").refs()).containsOnlyKeys("audit");
  }

  @Test
  void cascadeIsRefusedWhereItWouldDropATable() throws Exception {
    run("CREATE DATABASE db");
    run("CREATE TABLE db.t (id INT)");
    assertThatThrownBy(() -> run("DROP DATABASE db CASCADE"))
        .hasStackTraceContaining("CASCADE is not supported");
    run("DROP TABLE db.t");
    run("DROP DATABASE db CASCADE");
    assertThat(run("SHOW DATABASES")).containsExactly("+I[default]");
  }

  @ParameterizedTest
  @ValueSource(strings = {"CREATE", "ALTER", "connector"})
  void theUpsertModeOfATableHoldsForTheCommandToo(String setBy) throws Exception {
    String create =
        "TABLE t (id BIGINT PRIMARY KEY NOT ENFORCED, v STRING) WITH ('write.upsert.enabled'='true'";
    switch (setBy) {
      case "CREATE" -> run("CREATE " + create + ", 'upsert-mode'='index')");
      case "ALTER" -> {
        run("CREATE " + create + ")");
        run("ALTER TABLE t SET ('upsert-mode'='index')");
      }
      default ->
          run(
              "CREATE TEMPORARY "
                  + create
                  + ", 'upsert-mode'='index', 'connector'='frazil', 'catalog-name'='lake', 'catalog-type'='hadoop', 'warehouse'='%s')"
                      .formatted(folder));
    }
    run("INSERT INTO t VALUES (1, 'flink'), (2, 'flink')");
    Path file = Files.writeString(folder.resolve("rows.csv"), "id,v\n1,command\n");
    Command.run("--warehouse", folder.toString(), "load", "default.t", file.toString()).lines();
    Rows.assertSame(Rows.read(table("t")), List.of(Rows.row(1L, "command"), Rows.row(2L, "flink")));
    assertThat(Tables.deleteFiles(table("t")))
        .isNotEmpty()
        .allMatch(deletes -> deletes.content() == FileContent.POSITION_DELETES);
    assertThat(table("t").properties()).containsEntry("frazil.upsert-mode", "index");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "frazil.upsert-mod | index | `frazil.upsert-mod`",
        "frazil.dirty.max-cont | 10 | `frazil.dirty.max-cont`",
        "upsert-mode | indexed | upsert-mode`",
        "commit.retry.num-retries | x | `commit.retry.num-retries`",
        "partitioning | bucket(3000000000, id) | 3000000000"
      })
  void aWrongSettingIsRefusedByEveryStatement(String key, String value, String message)
      throws Exception {
    String setting = "('%s'='%s')".formatted(key, value);
    assertThatThrownBy(() -> run("CREATE TABLE wrong (id INT) WITH " + setting))
        .hasStackTraceContaining(message);
    run("CREATE TABLE t (id INT)");
    assertThatThrownBy(() -> run("ALTER TABLE t SET " + setting)).hasStackTraceContaining(message);
    assertThat(run("SHOW TABLES")).containsExactly("+I[t]");
    if (!key.equals("partitioning")) {
      assertThatThrownBy(() -> run("INSERT INTO t /*+ OPTIONS" + setting + " */ VALUES (1)"))
          .hasStackTraceContaining(message);
    }
  }

  @Test
  void aReadPassesOverAnotherConnectorsOption() throws Exception {
    run("CREATE TABLE t AS SELECT 1 AS id");
    assertThat(run("SELECT * FROM t /*+ OPTIONS('scan.startup.mode'='latest') */"))
        .containsExactly("+I[1]");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aDropDeletesDataFilesOnlyIfTheTableOwnsThem(boolean owns) throws Exception {
    run("CREATE TABLE t WITH ('gc.enabled'='%s') AS SELECT 1 AS id".formatted(owns));
    String location = Tables.dataFiles(table("t")).get(0).location();
    run("DROP TABLE t");
    assertThat(run("SHOW TABLES")).isEmpty();
    assertThat(Files.exists(Path.of(URI.create(location).getPath()))).isEqualTo(!owns);
  }
}
