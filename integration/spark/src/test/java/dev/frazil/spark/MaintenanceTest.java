package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Maintenance;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import dev.frazil.servers.Rest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.exceptions.ValidationException;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.catalyst.parser.ParseException;
import org.apache.spark.sql.streaming.Trigger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code CALL} beside the official procedures and commands, and {@code maintenance.enabled}. */
class MaintenanceTest {
  private static void create(String table, int version) {
    Official.sql(
        """
        CREATE TABLE %s (id BIGINT, part INT, val STRING) USING iceberg PARTITIONED BY (part)
        TBLPROPERTIES ('format-version'='%d', 'write.delete.mode'='merge-on-read', 'write.merge.mode'='merge-on-read')
        """
            .formatted(table, version));
    for (int first = 0; first < 120; first += 20) {
      Official.sql(
          "INSERT INTO %s SELECT id, CAST(id %% 2 AS INT), 'old' FROM range(%d, %d, 1, 1)"
              .formatted(table, first, first + 20));
    }
  }

  private static List<String> columns(Dataset<Row> result) {
    return Stream.of(result.schema().fields())
        .map(field -> field.name() + " " + field.dataType())
        .toList();
  }

  @ParameterizedTest
  @ValueSource(ints = 3)
  @SlowRows("2")
  void callsAnswerAsTheOfficialOnesDo(int version) throws IOException {
    Map<String, String> names =
        Map.of("frazil", Session.newName(), "default_iceberg", Session.newName());
    for (String name : names.values()) {
      create("default_iceberg.db." + name, version);
      Official.sql("DELETE FROM default_iceberg.db.%s WHERE id %% 7 = 0".formatted(name));
      Path orphan = Files.writeString(Session.location(name).resolve("data/orphan"), "x");
      Files.setLastModifiedTime(orphan, FileTime.fromMillis(0));
    }
    Table table = Tables.load(Session.location(names.get("frazil")));
    List<List<Object>> rows = Upkeep.withLineage(table);
    // Each call, and the columns whose values depend on no file's size and no cleaning of deletes.
    List<List<String>> calls =
        List.of(
            List.of("rewrite_manifests('db.%s', false)", "rewritten_manifests_count"),
            List.of(
                "rewrite_position_delete_files(table => 'db.%s', options => map('min-input-files', '99'))",
                "*"),
            List.of(
                "rewrite_data_files(table => 'db.%s', where => 'part = 1')",
                "struct(rewritten_data_files_count, added_data_files_count)"),
            List.of(
                "rewrite_data_files('db.%s', 'sort', 'id DESC', map('rewrite-all', 'true'))",
                "struct(rewritten_data_files_count, added_data_files_count, failed_data_files_count)"),
            List.of(
                "expire_snapshots(table => 'db.%s', older_than => TIMESTAMP '2999-01-01', snapshot_ids => array(1L), stream_results => true)",
                "struct(deleted_data_files_count, deleted_manifest_lists_count)"),
            List.of(
                "remove_orphan_files(table => 'db.%s', equal_schemes => map('a', 'b'))",
                "substring_index(orphan_file_location, '/', -2)"));
    for (List<String> call : calls) {
      Function<String, String> statement =
          catalog -> "CALL " + catalog + ".system." + call.get(0).formatted(names.get(catalog));
      Dataset<Row> ours = SPARK.sql(statement.apply("frazil"));
      Dataset<Row> theirs = Official.sql(statement.apply("default_iceberg"));
      assertThat(columns(ours)).isEqualTo(columns(theirs));
      assertThat(ours.selectExpr(call.get(1)).collectAsList())
          .as(call.get(0))
          .hasSize(1)
          .isEqualTo(theirs.selectExpr(call.get(1)).collectAsList());
      Rows.assertSame(Upkeep.withLineage(table), rows);
    }
    Upkeep.assertTidy(table);
  }

  @Test
  void mistakesAreNamed() {
    assertThatThrownBy(() -> SPARK.sql("CALL frazil.system.defragment('db.t')"))
        .hasStackTraceContaining("rewrite_data_files");
    assertThatThrownBy(() -> SPARK.sql("CALL frazil.system.rewrite_data_files('frazil.db.nope')"))
        .hasMessageContaining("db.nope does not exist");
  }

  @Test
  @Tag(Official.IN_PROCESS)
  void aMistakeThatTheOfficialParserFindsStaysASyntaxError() {
    assertThatThrownBy(() -> SPARK.sql("ALTER TABLE default_iceberg.db.t CREATE BRANCH b 1 2"))
        .isInstanceOf(ParseException.class)
        .hasMessageContaining("'1'");
  }

  /** A MERGE that loses to a rewrite fails by its own rules, and is run again. No rewrite fails. */
  @ParameterizedTest
  @ValueSource(ints = 2)
  @SlowRows("3")
  void everyOperationRunsBesideAnOfficialMerge(int version) {
    String name = Session.newName();
    Official.addCatalog(name + "ours", FrazilCatalog.class.getName(), Rest.properties());
    Official.addCatalog(name + "theirs", Official.CATALOG, Rest.properties());
    String table = name + "theirs." + name + ".t";
    create(table, version);
    Map<Long, String> expected = new HashMap<>();
    LongStream.range(0, 120).forEach(id -> expected.put(id, "old"));
    IntConsumer merge =
        round -> {
          await()
              .atMost(Duration.ofMinutes(2))
              .pollInSameThread()
              .ignoreExceptionsMatching(
                  e -> e.toString().contains(ValidationException.class.getName()))
              .until(
                  () ->
                      Official.sql(
                              """
                  MERGE INTO %s t USING (SELECT id FROM range(%d, 140, 9)) s ON t.id = s.id
                  WHEN MATCHED THEN UPDATE SET val = 'v%2$d'
                  WHEN NOT MATCHED THEN INSERT (id, part, val) VALUES (s.id, 0, 'v%2$d')
                  """
                                  .formatted(table, round))
                          != null);
          LongStream.iterate(round, id -> id < 140, id -> id + 9)
              .forEach(id -> expected.put(id, "v" + round));
        };

    TableHandle ref = Catalog.of(Rest.properties()).table(name + ".t");
    Maintenance.call(
        ref,
        Procedure.REWRITE_DATA_FILES,
        Map.of("sort_order", "id DESC"),
        1,
        (tasks, parallelism) -> {
          List<Bytes> results =
              tasks.stream().map(task -> task.run(System.getProperty("java.io.tmpdir"))).toList();
          merge.accept(0);
          return results;
        });
    assertThat(
            Official.table(table + ".snapshots")
                .where("operation = 'replace' AND summary['added-position-deletes'] = 14")
                .count())
        .isOne();

    CompletableFuture<Void> merges =
        CompletableFuture.runAsync(
            () -> IntStream.range(1, 5).forEach(merge), task -> new Thread(task).start());
    for (int round = 0; round < 3; round++) {
      for (String call :
          List.of(
              "rewrite_position_delete_files('%s', map('rewrite-all', 'true'))",
              "rewrite_manifests('%s')",
              "rewrite_data_files('%s', options => map('rewrite-all', 'true'))",
              "expire_snapshots('%s', TIMESTAMP '2999-01-01', 8)",
              "remove_orphan_files('%s')")) {
        SPARK.sql("CALL " + name + "ours.system." + call.formatted(name + ".t"));
      }
    }
    merges.join();
    assertThat(Official.table(table).select("id", "val").collectAsList())
        .containsExactlyInAnyOrderElementsOf(
            expected.entrySet().stream()
                .map(e -> RowFactory.create(e.getKey(), e.getValue()))
                .toList());
  }

  @Test
  void aStreamingSinkMaintainsItsOwnTable(@TempDir Path folder) throws Exception {
    Table table =
        Tables.create(
            Session.location(Session.newName()),
            new Schema(optional(1, "id", Types.LongType.get())),
            PartitionSpec.unpartitioned(),
            2,
            Map.of("history.expire.max-snapshot-age-ms", "1"));
    SPARK.range(0, 12, 1, 12).write().parquet(folder + "/input");
    SPARK
        .readStream()
        .schema("id BIGINT")
        .option("maxFilesPerTrigger", 1)
        .parquet(folder + "/input")
        .writeStream()
        .format("frazil")
        .trigger(Trigger.AvailableNow())
        .option("checkpointLocation", folder + "/checkpoint")
        .option("maintenance.enabled", true)
        .option("maintenance.interval", "0s")
        .start(table.location())
        .awaitTermination();
    await()
        .until(
            () ->
                Thread.getAllStackTraces().keySet().stream()
                    .noneMatch(t -> t.getName().startsWith("frazil-maintenance")));
    Rows.assertSame(Rows.read(table), LongStream.range(0, 12).mapToObj(Rows::row).toList());
    assertThat(Tables.dataFiles(table)).hasSizeLessThan(9);
    assertThat(Tables.snapshots(table)).hasSizeLessThan(9);
  }
}
