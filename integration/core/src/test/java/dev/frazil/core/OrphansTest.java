package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code remove_orphan_files}. */
class OrphansTest {
  @TempDir Path folder;

  /** A removal that spares no file for its age. */
  static Call all(Table table) {
    return new Call(table, Procedure.REMOVE_ORPHAN_FILES)
        .with("older_than", Long.MAX_VALUE)
        .with("allow_recent", true);
  }

  private Path stray(String name) throws IOException {
    Files.createDirectories(folder.resolve(name).getParent());
    return Files.writeString(folder.resolve(name), "stray");
  }

  private void age(int days) throws IOException {
    try (Stream<Path> files = Files.walk(folder)) {
      for (Path file : files.toList()) {
        Files.setLastModifiedTime(file, FileTime.from(Instant.now().minus(Duration.ofDays(days))));
      }
    }
  }

  private static List<Path> removed(Call call) {
    return call.rows().stream().map(row -> Path.of((String) row.get(0))).toList();
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void onlyOldUnusedFilesOfThisTableGo(int version, @TempDir Path elsewhere) throws IOException {
    Upserts upserts = new Upserts(folder, Upserts.BY_PART, version).commit(3).deleteSome();
    Table table = upserts.table;
    table.manageSnapshots().createTag("old", table.currentSnapshot().snapshotId()).commit();
    Call.compact(table).run();
    Upserts inner = new Upserts(folder.resolve("inner"), Upserts.NONE, 2).commit(1);
    List<Path> orphans =
        List.of(
            stray("data/_x=1/a b%20.parquet"),
            stray("data/upload.parquet#1"),
            stray("metadata/m0.avro"));
    List<Path> kept = new ArrayList<>(List.of(stray("_checkpoint/offsets"), stray("data/.hidden")));
    kept.add(Files.writeString(elsewhere.resolve("linked"), "x"));
    Files.createSymbolicLink(folder.resolve("link"), elsewhere);
    age(2);
    Call call = new Call(table, Procedure.REMOVE_ORPHAN_FILES);
    assertThat(removed(call)).isEmpty();
    age(4);
    kept.add(stray("data/young.parquet"));

    assertThat(removed(call.with("dry_run", true))).isEqualTo(orphans).allMatch(Files::exists);
    assertThat(removed(call.with("dry_run", false))).isEqualTo(orphans).noneMatch(Files::exists);

    assertThat(kept).allMatch(Files::exists);
    upserts.check();
    inner.check();
    Rows.assertSame(Rows.read(table, "old"), upserts.expected());
  }

  @Test
  void aStoppedJobsCheckpointedFilesSurviveOrAreNamed() {
    Table table = Tables.create(folder, CommitTest.IDS, 2);
    List<Bytes> first;
    List<Bytes> second;
    try (Job job = new Job(table)) {
      first = job.insert(1L).prepare();
      second = job.insert(2L).prepare();
    }
    assertThat(new Call(table, Procedure.REMOVE_ORPHAN_FILES).rows()).isEmpty();
    assertThatThrownBy(all(table).with("allow_recent", false)::rows)
        .hasMessageContaining("at least 24 hours ago");
    try (Job restored = new Job(table)) {
      restored.committer.commitPrepared(first);
      List<Path> removed = removed(all(table));
      assertThat(removed).hasSize(1);
      assertThatThrownBy(() -> restored.committer.commitPrepared(second))
          .hasMessageContainingAll("no longer exist", removed.get(0).toString());
    }
    assertThat(Rows.read(table)).containsExactly(Rows.row(1L));
  }

  private static void list(Table table, String location) {
    table
        .newAppend()
        .appendFile(
            DataFiles.builder(table.spec())
                .withPath(location)
                .withFileSizeInBytes(5)
                .withRecordCount(1)
                .build())
        .commit();
  }

  @Test
  void everySpellingOfALocalFileCounts(@TempDir Path elsewhere) throws IOException {
    Table table = Tables.create(folder, CommitTest.IDS, 2);
    Path alias = Files.createSymbolicLink(elsewhere.resolve("alias"), folder);
    list(table, "file:" + stray("data/a.parquet"));
    list(table, "file://" + stray("data/b.parquet"));
    list(table, stray("data/c.parquet").toString().replace("/data/", "//x/../data/"));
    list(table, alias.resolve(folder.relativize(stray("data/d.parquet"))).toString());
    for (String location :
        List.of(folder.toString(), "file:" + folder, "file://" + folder + "/", alias.toString())) {
      assertThat(all(table).with("location", location).rows()).isEmpty();
    }
  }

  @Test
  void prefixesThatDisagreeStopIt() throws IOException {
    Table table = Tables.create(folder, CommitTest.IDS, 2);
    Path doubtful = stray("data/a.parquet");
    Path orphan = stray("data/b.parquet");
    list(table, "nfs://server" + doubtful);
    Supplier<Call> call = () -> all(table).with("location", "file:" + folder).with("dry_run", true);
    assertThatThrownBy(call.get().with("dry_run", false)::rows)
        .hasMessageContainingAll("prefixes disagree", "nfs://server");
    assertThat(orphan).exists();
    assertThat(call.get().with("prefix_mismatch_mode", "ignore").rows()).hasSize(1);
    assertThat(call.get().with("prefix_mismatch_mode", "DELETE").rows()).hasSize(2);
    assertThat(
            call.get()
                .with("equal_schemes", Map.of("smb, nfs", "file"))
                .with("equal_authorities", Map.of("server", ""))
                .rows())
        .hasSize(1);
  }

  @Test
  void aCopyOfATableDoesNotCleanTheOriginal(@TempDir Path copy) throws IOException {
    Upserts upserts = new Upserts(folder, Upserts.NONE, 2).commit(1);
    Files.copy(
        folder.resolve("metadata/v2.metadata.json"),
        Files.createDirectory(copy.resolve("metadata")).resolve("v2.metadata.json"));
    upserts.commit(1);
    Call call =
        new Call(TableHandle.atPath(copy.toString(), Map.of()), Procedure.REMOVE_ORPHAN_FILES);
    age(4);
    assertThatThrownBy(call::rows).hasMessageContaining("prefixes disagree");
    upserts.check();
  }

  @Test
  void sharedFilesAndOtherListingsAreRefused() {
    Table table =
        Tables.create(folder, CommitTest.IDS, Upserts.NONE, 2, Map.of("gc.enabled", "false"));
    assertThatThrownBy(all(table)::rows).hasMessageContaining("`gc.enabled` is false");
    assertThatThrownBy(all(table).with("file_list_view", "v")::rows)
        .hasMessageContaining("`file_list_view`");
  }

  @Test
  void aFolderThatTwoTablesShareIsCleanedOnlyByName(@TempDir Path other) throws IOException {
    Table table = new Upserts(folder, Upserts.NONE, 2).commit(1).table;
    Tables.create(other, CommitTest.IDS, 2);
    Path theirs =
        Files.copy(
            other.resolve("metadata/v1.metadata.json"),
            folder.resolve("metadata/00000-a.metadata.json"));
    assertThatThrownBy(all(table)::rows).hasMessageContaining(theirs + " belongs to another table");
    assertThat(removed(all(table).with("location", folder.toString()))).containsExactly(theirs);
  }
}
