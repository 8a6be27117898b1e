package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Change;
import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Procedure;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import dev.frazil.servers.Command;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.iceberg.GenericStatisticsFile;
import org.apache.iceberg.ManageSnapshots;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code expire_snapshots}. */
class ExpiryTest {
  @TempDir Path folder;

  private static List<Long> ids(List<Snapshot> snapshots) {
    return snapshots.stream().map(Snapshot::snapshotId).toList();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  @SlowRows({"3", "4", "5", "6"})
  void theSameSnapshotsExpireAsInIcebergJavaAndOnlyTheirFilesGo(int seed) {
    Random random = new Random(seed);
    Upserts upserts = new Upserts(folder, Upserts.BY_KEY, 2 + seed % 2).commit(2);
    Table table = upserts.table;
    for (int step = 0; step < 20; step++) {
      List<Long> all = ids(Tables.snapshots(table));
      long some = all.get(random.nextInt(all.size()));
      String name = "r" + step;
      ManageSnapshots refs = table.manageSnapshots();
      switch (random.nextInt(9)) {
        case 0 -> refs.createTag(name, some).commit();
        case 1 -> refs.createTag(name, some).setMaxRefAgeMs(name, 1).commit();
        case 2 -> refs.createBranch(name, some).setMinSnapshotsToKeep(name, 2).commit();
        case 3 ->
            refs.createBranch(name, some)
                .setMaxSnapshotAgeMs(name, step % 2 == 0 ? 1 : 3_600_000)
                .commit();
        case 4 -> refs.setCurrentSnapshot(some).commit();
        case 5 -> Call.compact(table).run();
        default -> upserts.commit(1);
      }
    }
    upserts.commit(1);
    List<Snapshot> all = Tables.snapshots(table);
    long time = all.get(all.size() * 3 / 4).timestampMillis();
    List<Long> expected = ids(table.expireSnapshots().expireOlderThan(time).retainLast(2).apply());
    Map<Long, List<List<Object>>> rows = new HashMap<>();
    ids(all).stream()
        .filter(id -> !expected.contains(id))
        .forEach(id -> rows.put(id, Rows.read(table, id)));
    int files = Upkeep.stored(table).size();

    Map<String, Integer> result =
        new Call(table, Procedure.EXPIRE_SNAPSHOTS)
            .with("older_than", time)
            .with("retain_last", 2)
            .run();

    assertThat(expected).isNotEmpty();
    assertThat(ids(Tables.snapshots(table))).containsExactlyInAnyOrderElementsOf(rows.keySet());
    assertThat(table.refs().values()).noneMatch(ref -> ref.maxRefAgeMs() != null);
    rows.forEach((id, before) -> Rows.assertSame(Rows.read(table, id), before));
    Upkeep.assertTidy(table);
    assertThat(result.values().stream().mapToInt(count -> count).sum())
        .isEqualTo(files - Upkeep.stored(table).size());
  }

  @Test
  void theTablesPropertiesDecideByDefault() {
    Table table = new Upserts(folder, Upserts.NONE, 2).commit(6).table;
    Call call = new Call(table, Procedure.EXPIRE_SNAPSHOTS);
    assertThat(call.run().values()).containsOnly(0);
    table.refresh();
    table
        .updateProperties()
        .set("history.expire.max-snapshot-age-ms", "1")
        .set("history.expire.min-snapshots-to-keep", "4")
        .commit();
    call.run();
    assertThat(Tables.snapshots(table)).hasSize(4);
    table.updateProperties().set("gc.enabled", "false").commit();
    assertThatThrownBy(call.with("retain_last", 1)::run)
        .hasMessageContaining("`gc.enabled` is false");
    assertThat(Tables.snapshots(table)).hasSize(4);
  }

  @Test
  void namedSnapshotsGoWithTheirStatisticsUnlessAReferenceHoldsThem() throws IOException {
    Upserts upserts = new Upserts(folder, Upserts.NONE, 2).commit(3);
    Table table = upserts.table;
    List<Long> ids = ids(Tables.snapshots(table));
    Path statistics = Files.writeString(folder.resolve("metadata/s.stats"), "x");
    table
        .updateStatistics()
        .setStatistics(
            new GenericStatisticsFile(ids.get(1), statistics.toString(), 1, 1, List.of()))
        .commit();
    Call call = new Call(table, Procedure.EXPIRE_SNAPSHOTS);
    assertThatThrownBy(call.with("snapshot_ids", ids.subList(1, 3))::run)
        .hasMessageContaining("'main' refers to it");
    assertThat(call.with("snapshot_ids", ids.subList(1, 2)).run())
        .containsEntry("deleted_statistics_files", 1);
    assertThat(ids(Tables.snapshots(table))).containsExactly(ids.get(0), ids.get(2));
    upserts.commit(1).check();
    Upkeep.assertTidy(table);
  }

  private static void deleteAfterCommit(Table table, String value) {
    Job.ref(table)
        .alter(List.of(Change.property("write.metadata.delete-after-commit.enabled", value)));
  }

  @Test
  void metadataFilesThatHaveLeftTheLogGo() throws IOException {
    Table table =
        Tables.create(
            folder,
            ChangeStream.SCHEMA,
            Upserts.NONE,
            2,
            Map.of("write.metadata.previous-versions-max", "3"));
    Upserts upserts = new Upserts(table, 1);
    Path stranger = Files.writeString(folder.resolve("metadata/00000-other.metadata.json"), "{}");
    for (int commits : List.of(11, 1, 5)) {
      deleteAfterCommit(table, "false");
      upserts.commit(commits);
      deleteAfterCommit(table, "true");
      Call.expire(Job.ref(table)).run();
      try (Stream<Path> files = Files.list(stranger.getParent())) {
        assertThat(files.filter(file -> file.toString().endsWith(".metadata.json")))
            .hasSize(5)
            .contains(stranger);
      }
    }
    Rows.assertSame(Rows.read(Tables.load(folder)), upserts.expected());
    deleteAfterCommit(table, "false");
    assertThat(
            Command.run("expire-snapshots", folder.toString(), "--older-than", "0s", "--json")
                .out())
        .contains("\"deleted_metadata_files_count\":0");
  }

  @Test
  void unusedSpecsAndSchemasGoOnRequest() {
    Upserts upserts = new Upserts(folder, Upserts.BY_KEY, 2).commit(2);
    Table table = upserts.table;
    table.refresh();
    table.updateSpec().removeField("id_bucket").commit();
    table.updateSchema().renameColumn("val", "value").commit();
    Call clean = Call.expire(Job.ref(table)).with("clean_expired_metadata", true);
    clean.run();
    assertThat(Tables.metadata(table).specs()).hasSize(2);
    Call.compact(table).run();
    upserts.commit(1);
    clean.run();
    assertThat(Tables.metadata(table).specs()).hasSize(1);
    assertThat(table.schemas()).hasSize(1);
    upserts.commit(1).check();
  }

  @Test
  void aLostReplyStillEndsWithTheFilesDeleted() {
    Upserts upserts = new Upserts(folder, Upserts.NONE, 3).commit(3);
    Call.compact(upserts.table).run();
    FailPoints.arm(Point.LOSE_REPLY, upserts.table.location(), 0, 1);
    assertThat(Call.expire(Job.ref(upserts.table)).run()).containsEntry("deleted_data_files", 3);
    Upkeep.assertTidy(upserts.table);
  }

  @Test
  void aLiveSnapshotThatCannotBeReadKeepsEveryFile() throws IOException {
    Table table = new Upserts(folder, Upserts.NONE, 2).commit(3).table;
    table.refresh();
    Files.delete(Path.of(table.currentSnapshot().manifestListLocation()));
    Set<String> files = Upkeep.stored(table);
    assertThatThrownBy(Call.expire(Job.ref(table))::run)
        .isInstanceOf(FrazilException.Corrupt.class);
    assertThatThrownBy(OrphansTest.all(table)::rows).isInstanceOf(FrazilException.Corrupt.class);
    assertThat(Upkeep.stored(table)).isEqualTo(files);
  }
}
