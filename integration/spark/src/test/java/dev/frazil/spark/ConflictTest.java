package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.iceberg.Table;
import org.apache.spark.sql.execution.CommandExecutionMode;
import org.apache.spark.sql.execution.SQLExecution;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scala.Option;

/**
 * Another commit lands between a command's planning and its own commit. Both connectors must end
 * alike. Only a command in this JVM can be held after its planning.
 */
class ConflictTest {
  private static final Map<String, String> COMMANDS =
      Map.of(
          "delete", "DELETE FROM $t WHERE part = 0 AND id % 4 = 0",
          "update", "UPDATE $t SET name = 'new' WHERE part = 0 AND id % 4 = 0",
          "merge",
              "MERGE INTO $t t USING (SELECT * FROM VALUES (0), (4) v(id)) s ON t.part = 0 AND t.id = s.id WHEN MATCHED THEN UPDATE SET name = 'new'");
  private static final Map<String, String> RIVALS =
      Map.of(
          "append", "INSERT INTO $t VALUES (8, 0, 'rival')",
          "elsewhere", "INSERT OVERWRITE $t PARTITION (part = 1) VALUES (9, 'rival')",
          "delete", "DELETE FROM $t WHERE id = 4",
          "drop", "DELETE FROM $t WHERE part = 0",
          "compact",
              "CALL default_iceberg.system.rewrite_data_files(table => '$t', options => map('rewrite-all', 'true'))");

  private record Outcome(boolean isCommitted, List<String> rows) {}

  private interface Attempt {
    void run(String table, Runnable rival) throws Exception;
  }

  private static Outcome race(
      String catalog, Map<String, String> properties, String rival, Attempt attempt) {
    String name = Session.newName();
    String official = "default_iceberg.db." + name;
    Official.sql(
        "CREATE TABLE %s (id INT, part INT, name STRING) USING iceberg PARTITIONED BY (part) TBLPROPERTIES (%s)"
            .formatted(
                official,
                properties.entrySet().stream()
                    .map(e -> "'" + e.getKey() + "'='" + e.getValue() + "'")
                    .collect(Collectors.joining(", "))));
    Official.sql("INSERT INTO " + official + " SELECT id, id % 2, 'old' FROM range(0, 8, 1, 1)");
    boolean[] hasRun = {false};
    boolean isCommitted = true;
    try {
      attempt.run(
          catalog + ".db." + name,
          () -> {
            Official.sql(RIVALS.get(rival).replace("$t", official));
            hasRun[0] = true;
          });
    } catch (Exception e) {
      assertThat(e)
          .hasStackTraceContaining(
              catalog.equals("frazil") ? "CommitFailed" : "ValidationException");
      isCommitted = false;
    }
    assertThat(hasRun[0]).isTrue();
    Table table = Tables.load(Session.location(name));
    Upkeep.assertSound(table);
    if (catalog.equals("frazil")) {
      assertThat(Upkeep.stored(table))
          .filteredOn(file -> file.contains("/data/"))
          .isSubsetOf(Upkeep.referenced(table));
    }
    return new Outcome(
        isCommitted, Rows.read(table).stream().map(Object::toString).sorted().toList());
  }

  private static void assertAlike(
      Map<String, String> properties, String rival, boolean commits, Attempt attempt) {
    Outcome ours = race("frazil", properties, rival, attempt);
    if (Session.HAS_OFFICIAL) {
      assertThat(ours).isEqualTo(race("default_iceberg", properties, rival, attempt));
    }
    assertThat(ours.isCommitted()).isEqualTo(commits);
  }

  @ParameterizedTest
  @CsvSource({
    "update, copy-on-write, 2, serializable, append, false",
    "update, copy-on-write, 2, snapshot, append, true",
    "merge, copy-on-write, 2, serializable, elsewhere, true",
    "merge, copy-on-write, 2, snapshot, delete, false",
    "update, copy-on-write, 3, snapshot, delete, false",
    "update, copy-on-write, 2, snapshot, drop, false",
    "merge, copy-on-write, 2, snapshot, compact, false",
    "delete, merge-on-read, 2, serializable, append, false",
    "delete, merge-on-read, 2, serializable, delete, true",
    "delete, merge-on-read, 2, snapshot, drop, true",
    "delete, merge-on-read, 3, snapshot, compact, false",
    "update, merge-on-read, 3, snapshot, append, true",
    "update, merge-on-read, 2, snapshot, delete, false",
    "merge, merge-on-read, 3, serializable, elsewhere, true",
    "merge, merge-on-read, 3, snapshot, drop, false",
  })
  void aRowLevelCommand(
      String command,
      String mode,
      String version,
      String isolation,
      String rival,
      boolean commits) {
    Map<String, String> properties =
        Map.of(
            "format-version",
            version,
            "write.delete.mode",
            "merge-on-read",
            "write.update.mode",
            mode,
            "write.merge.mode",
            mode,
            "write." + command + ".isolation-level",
            isolation);
    assertAlike(properties, rival, commits, planned(command));
  }

  private static Attempt planned(String command) {
    return (table, meanwhile) -> {
      var state = (table.startsWith("frazil") ? Session.FOR_UPDATES : SPARK).sessionState();
      var parsed = state.sqlParser().parsePlan(COMMANDS.get(command).replace("$t", table));
      var execution = state.executePlan(parsed, CommandExecutionMode.SKIP());
      var plan = execution.executedPlan();
      meanwhile.run();
      SQLExecution.withNewExecutionId(execution, Option.empty(), plan::executeCollect);
    };
  }

  @Test
  void twoDeletesInOneFileShareAVector() {
    Outcome outcome =
        race(
            "frazil",
            Map.of("format-version", "3", "write.delete.mode", "merge-on-read"),
            "delete",
            planned("delete"));
    assertThat(outcome.isCommitted()).isTrue();
    assertThat(outcome.rows()).hasSize(6).doesNotContain("[0, 0, old]", "[4, 0, old]");
  }

  @ParameterizedTest
  @CsvSource({
    "true, serializable, append, false",
    "true, snapshot, append, true",
    "true, snapshot, delete, false",
    "true, serializable, elsewhere, true",
    "false, serializable, append, false",
    "false, snapshot, append, true",
    "false, snapshot, drop, false",
  })
  void anOverwriteWithAnIsolationLevel(
      boolean isDynamic, String isolation, String rival, boolean commits) {
    assertAlike(
        Map.of("write.delete.mode", "merge-on-read"),
        rival,
        commits,
        (table, meanwhile) -> {
          long read = SPARK.table(table + ".snapshots").first().getAs("snapshot_id");
          meanwhile.run();
          var writer =
              SPARK
                  .sql("SELECT 20 AS id, 0 AS part, 'new' AS name")
                  .writeTo(table)
                  .options(
                      Map.of("isolation-level", isolation, "validate-from-snapshot-id", "" + read));
          if (isDynamic) {
            writer.overwritePartitions();
          } else {
            writer.overwrite(functions.expr("part = 0"));
          }
        });
  }
}
