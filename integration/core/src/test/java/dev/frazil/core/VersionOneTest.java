package dev.frazil.core;

import static dev.frazil.oracle.Rows.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Procedure;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Writes to tables of format version 1, which have neither sequence numbers nor delete files. */
class VersionOneTest {
  @TempDir Path folder;
  private Table table;

  @BeforeEach
  void createTable() {
    table = Tables.create(folder, CommitTest.IDS, 1);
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

  private void expire() {
    table.refresh();
    table.newAppend().commit();
    Call.expire(Job.ref(table)).run();
    assertThat(Tables.snapshots(table)).hasSize(1);
  }

  private static Schema schemaOf(String location) throws IOException {
    File file = new File(location.replace("file:", ""));
    try (var reader = new DataFileReader<>(file, new GenericDatumReader<>())) {
      assertThat(reader.getMetaString("format-version")).isEqualTo("1");
      return reader.getSchema();
    }
  }

  @Test
  void manifestsHaveTheFieldsOfVersionOne() throws IOException {
    commit(1);
    table.refresh();
    Snapshot head = table.currentSnapshot();
    assertThat(schemaOf(head.manifestListLocation()).getFields())
        .extracting(Schema.Field::name)
        .doesNotContain("content", "sequence_number", "min_sequence_number");
    Schema entry = schemaOf(head.allManifests(table.io()).get(0).path());
    assertThat(entry.getFields())
        .extracting(Schema.Field::name)
        .containsExactly("status", "snapshot_id", "data_file");
    assertThat(entry.getField("data_file").schema().getFields())
        .extracting(Schema.Field::name)
        .contains("block_size_in_bytes")
        .doesNotContain("content", "equality_ids");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRestoreCommitsOnlyWhatTheTableLacks(boolean upgrades) {
    List<Bytes> committed = commit(1);
    List<Bytes> owed;
    try (Job job = new Job(table)) {
      owed = job.insert(2L).prepare();
    }
    restore(committed);
    if (upgrades) {
      table.updateProperties().set("format-version", "2").commit();
    }
    for (int round = 0; round < 2; round++) {
      expire();
      restore(committed);
      restore(owed);
    }
    Rows.assertSame(Rows.read(table), List.of(row(1L), row(2L)));
  }

  @Test
  void aRestoreCommitsAgainWhatWasRolledBack() {
    commit(1);
    List<Bytes> undone = commit(2);
    table.refresh();
    table.manageSnapshots().rollbackTo(table.currentSnapshot().parentId()).commit();
    restore(undone);
    Rows.assertSame(Rows.read(table), List.of(row(1L), row(2L)));
  }

  @Test
  void aRestoreWhoseMarkerWasDroppedFails() {
    List<Bytes> forgotten = commit(0);
    for (long id = 1; id <= 64; id++) {
      commit(id);
    }
    expire();
    assertThatThrownBy(() -> restore(forgotten))
        .isInstanceOf(FrazilException.CommitStateUnknown.class);
    commit(65);
    assertThat(Rows.read(table)).hasSize(66).doesNotHaveDuplicates();
  }

  @Test
  void maintenanceKeepsTheRowsOfAConcurrentWriter() {
    commit(1);
    commit(2);
    new Call(table, Procedure.REWRITE_MANIFESTS).run();
    Call.compact(table).meanwhile(() -> commit(3)).run();
    expire();
    assertThat(Tables.dataFiles(table)).hasSize(2);
    Rows.assertSame(Rows.read(table), List.of(row(1L), row(2L), row(3L)));
    Upkeep.assertTidy(table);
  }

  @Test
  void anUpsertIsRefusedBeforeItStarts() {
    assertThatThrownBy(() -> new Job(table, Map.of("upsert-enabled", "true", "upsert-keys", "id")))
        .hasMessageContaining("an upsert needs delete files");
  }
}
