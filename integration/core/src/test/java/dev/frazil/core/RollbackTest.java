package dev.frazil.core;

import static dev.frazil.oracle.Rows.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.FrazilException;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A commit that was rolled back is not taken for done once the snapshots around it have expired.
 */
class RollbackTest {
  @TempDir Path folder;
  private Table table;

  @BeforeEach
  void createTable() {
    table = Tables.create(folder.resolve("t"), CommitTest.IDS, 2);
    table.newAppend().commit();
  }

  private List<Bytes> commit(long id) {
    try (Job job = new Job(table)) {
      List<Bytes> state = job.insert(id).prepare();
      job.committer.commitPrepared(state);
      return state;
    }
  }

  private void restore(List<Bytes> state) {
    try (Job job = new Job(table)) {
      job.committer.commitPrepared(state);
    }
  }

  private void rollBackOne() {
    table.refresh();
    table.manageSnapshots().rollbackTo(table.currentSnapshot().parentId()).commit();
  }

  /** Another writer commits, and every older snapshot expires. */
  private void expire(boolean withFrazil) {
    table.refresh();
    table.newAppend().commit();
    table.newAppend().commit();
    if (withFrazil) {
      Call.expire(Job.ref(table)).run();
    } else {
      table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
    }
    assertThat(Tables.snapshots(table)).hasSize(1);
  }

  private void deleteOldMetadataFiles() throws IOException {
    for (TableMetadata.MetadataLogEntry old : Tables.metadata(table).previousFiles()) {
      Files.deleteIfExists(Path.of(old.file().replace("file:", "")));
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRestoreFailsAndSaysSo(boolean withFrazil) throws IOException {
    List<Bytes> kept = commit(1);
    List<Bytes> undone = commit(2);
    rollBackOne();
    expire(withFrazil);
    if (withFrazil) {
      deleteOldMetadataFiles();
    }
    restore(kept);
    assertThatThrownBy(() -> restore(undone))
        .isInstanceOf(FrazilException.CommitFailed.class)
        .hasMessageContaining("was rolled back");
    assertThat(Rows.read(table)).containsExactly(row(1L));
  }

  @Test
  void theNextCommitSettlesWhatAnotherExpiryTookAway() throws IOException {
    List<Bytes> kept = commit(1);
    List<Bytes> undone = commit(2);
    rollBackOne();
    expire(false);
    commit(3);
    deleteOldMetadataFiles();
    restore(kept);
    assertThatThrownBy(() -> restore(undone)).hasMessageContaining("was rolled back");
    Rows.assertSame(Rows.read(table), List.of(row(1L), row(3L)));
  }

  @Test
  void metadataFilesThatHaveLeftTheLogAreFollowed() {
    table.updateProperties().set("write.metadata.previous-versions-max", "2").commit();
    List<Bytes> kept = commit(1);
    for (int round = 0; round < 3; round++) {
      expire(false);
    }
    restore(kept);
    assertThat(Rows.read(table)).containsExactly(row(1L));
  }

  @Test
  void withNothingToGoByARestoreFails() throws IOException {
    List<Bytes> state = commit(1);
    rollBackOne();
    expire(false);
    deleteOldMetadataFiles();
    assertThatThrownBy(() -> restore(state))
        .isInstanceOf(FrazilException.CommitStateUnknown.class)
        .hasMessageContaining("cannot tell whether");
  }

  @Test
  void metadataFilesThatCouldNotBeReadAreTriedAgain() throws IOException {
    List<Bytes> state = commit(1);
    expire(false);
    List<Path> old =
        Tables.metadata(table).previousFiles().stream()
            .map(entry -> Path.of(entry.file().replace("file:", "")))
            .toList();
    for (Path file : old) {
      Files.move(file, folder.resolve(file.getFileName()));
    }
    commit(2);
    for (Path file : old) {
      Files.move(folder.resolve(file.getFileName()), file);
    }
    restore(state);
    Rows.assertSame(Rows.read(table), List.of(row(1L), row(2L)));
  }

  @Test
  void aSparkEpochIsCommittedAgain() {
    for (int attempt = 0; attempt < 3; attempt++) {
      try (Job job = new Job(table)) {
        job.committer.commitEpoch("query", 0, job.insert(1L).flush());
      }
      if (attempt == 0) {
        rollBackOne();
      }
      expire(false);
    }
    assertThat(Rows.read(table)).containsExactly(row(1L));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aLoadDoesNotLeaveTheFileOut(boolean withFrazil) {
    Loads loads = new Loads(folder);
    String kept = loads.file("a.csv", "id\n1\n");
    String undone = loads.file("b.csv", "id\n2\n");
    loads.load(kept);
    loads.load(undone);
    rollBackOne();
    expire(withFrazil);
    loads.load(kept);
    assertThat(loads.refusal(undone)).contains("--force");
    loads.load(undone, "--force");
    loads.assertRows(List.of(row(1L), row(2L)));
  }
}
