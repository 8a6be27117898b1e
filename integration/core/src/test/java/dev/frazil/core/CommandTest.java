package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import dev.frazil.servers.Command;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.util.JsonUtil;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The {@code frazil} command's maintenance. */
class CommandTest {
  private static final int KILLED = 137;

  @TempDir Path folder;

  private static JsonNode json(String line) {
    return JsonUtil.parse(line, node -> node);
  }

  private static String[] words(String command, Table table) {
    return Stream.concat(Stream.of(command.split(" ", -1)), Stream.of(table.location()))
        .toArray(String[]::new);
  }

  /** Each run ends the process one step later: before a file is stored or deleted, or at a swap. */
  @ParameterizedTest
  @CsvSource({
    "2, compact -o rewrite-all=true -o partial-progress.enabled=true",
    "3, compact -o rewrite-all=true --sort-order val",
    "2, rewrite-deletes -o rewrite-all=true",
    "3, rewrite-deletes -o rewrite-all=true",
    "2, convert-equality-deletes",
    "3, convert-equality-deletes",
    "2, rewrite-manifests",
    "3, rewrite-manifests",
    "2, expire-snapshots --older-than 0s",
    "3, expire-snapshots --older-than 0s",
    "2, remove-orphan-files --older-than 0s --allow-recent",
    "3, remove-orphan-files --older-than 0s --allow-recent"
  })
  @Tag("slow")
  void aKillAtAnyStepLeavesTheRowsAndOnlyOrphans(int version, String command) {
    int step = 0;
    for (int code = KILLED; code == KILLED; ) {
      step++;
      Upserts upserts =
          new Upserts(folder.resolve("t" + step), Upserts.BY_KEY, version).commit(2).deleteSome();
      Table table = upserts.table;
      Call.compact(table).option("max-files-to-rewrite", 1).run();
      try (Job job = new Job(table)) {
        job.insert(Samples.row(-1).toArray()).prepare();
        job.insert(Samples.row(-2).toArray()).prepare();
      }
      try (Command frazil =
          new Command(
              Map.of("FRAZIL_KILL_AT", Integer.toString(step)), Map.of(), words(command, table))) {
        Command.Result result = frazil.finish();
        code = result.code();
        assertThat(code).as(result.err()).isIn(0, KILLED);
      }
      upserts.check();
      assertThat(Upkeep.stored(table)).containsAll(Upkeep.referenced(table));
      Command.run(words(command, table)).lines();
      OrphansTest.all(table).rows();
      Upkeep.assertTidy(table);
      upserts.commit(1).check();
    }
    assertThat(step).isGreaterThan(2);
  }

  @Test
  void maintainDoesWhatIsNeededAndThenNothing() {
    Upserts upserts = new Upserts(folder.resolve("db/t"), Upserts.NONE, 3).commit(12);
    Upserts inner = new Upserts(folder.resolve("db/inner/t"), Upserts.NONE, 2).commit(6);
    Map<String, String> catalog = Map.of("warehouse", folder.toString());

    Set<String> files = Upkeep.stored(upserts.table);
    String[] dryRun = {"maintain", "db", "--json", "--older-than", "0s", "--dry-run"};
    assertThat(Command.run(catalog, dryRun).lines())
        .map(line -> json(line).get("command").asText())
        .contains("compact", "expire-snapshots");
    assertThat(Upkeep.stored(upserts.table)).isEqualTo(files);

    assertThat(Command.run(catalog, Arrays.copyOf(dryRun, 5)).lines())
        .map(line -> json(line).get("table").asText())
        .contains("db.t", "db.inner.t");
    for (Upserts each : List.of(upserts, inner)) {
      each.check();
      assertThat(Tables.dataFiles(each.table)).hasSize(1);
      // The writer's last snapshot stays, since an official sink would look for it.
      assertThat(Tables.snapshots(each.table))
          .extracting(Snapshot::operation)
          .containsExactly("overwrite", "replace");
      Upkeep.assertTidy(each.table);
    }
    assertThat(Command.run(catalog, "maintain", "db.t").lines())
        .containsExactly("db.t: nothing to do");
  }

  @Test
  void maintainLeavesALargeFileAloneAndConvertsItsDeletes() {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, 3);
    List<List<Object>> rows = new ArrayList<>(Samples.noise(1));
    Samples.append(Job.ref(table), rows);
    String large = Tables.dataFiles(table).get(0).location();
    table.updateProperties().set("write.upsert.enabled", "true").commit();
    for (int id = 0; id < 12; id++) {
      rows.set(id, Samples.row(id));
      Samples.append(Job.ref(table), List.of(Samples.row(id)));
    }
    Command.run("maintain", table.location()).lines();
    Rows.assertSame(Rows.read(table), rows);
    assertThat(Tables.dataFiles(table)).hasSize(2).anyMatch(file -> file.location().equals(large));
    assertThat(Tables.deleteFiles(table))
        .extracting(DeleteFile::referencedDataFile)
        .containsExactly(large);
  }

  @Test
  void aServiceKeepsUpWithAWriterAndEndsOnASignal() {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, Upserts.NONE, 2, CatalogSuite.PATIENT);
    Upserts upserts = new Upserts(table, 1);
    try (Command service =
        new Command(Map.of(), Map.of(), words("maintain --every 50ms --older-than 0s", table))) {
      await()
          .atMost(Duration.ofMinutes(2))
          .until(
              () -> {
                upserts.commit(3);
                return service
                        .out()
                        .lines()
                        .filter(line -> line.contains("compact: rewritten"))
                        .count()
                    >= 5;
              });
      Command.Result result = service.stop();
      assertThat(result.code()).isZero();
      assertThat(result.err()).isEmpty();
    }
    upserts.check();
  }

  @Test
  void aSignalStopsACompactionAndItsFilesGo() {
    Table table = Tables.create(folder, new Schema(ChangeStream.SCHEMA.columns()), 2);
    List<List<Object>> rows = Samples.noise(8);
    IntStream.range(0, 6).forEach(commit -> Samples.append(Job.ref(table), rows));
    int files = Upkeep.stored(table).size();
    try (Command frazil =
        new Command(
            Map.of(),
            Map.of(),
            words("compact --threads 1 -o target-file-size-bytes=200000", table))) {
      await()
          .pollInterval(Duration.ofMillis(5))
          .ignoreExceptions()
          .until(() -> Upkeep.stored(table).size() > files);
      assertThat(frazil.stop().code()).isEqualTo(128 + 15);
    }
    assertThat(Tables.snapshots(table)).hasSize(6);
    Upkeep.assertTidy(table);
  }

  /** An official sink would go on deleting in the old spec. */
  @Test
  void maintainMovesNoRowsToANewSpec() {
    Upserts upserts = new Upserts(folder, Upserts.BY_KEY, 2).commit(6);
    upserts.table.refresh();
    upserts.table.updateSpec().addField("part").commit();
    Command.run("maintain", folder.toString()).lines();
    assertThat(Tables.dataFiles(upserts.table)).hasSize(3).allMatch(file -> file.specId() == 0);
    upserts.check();
  }
}
