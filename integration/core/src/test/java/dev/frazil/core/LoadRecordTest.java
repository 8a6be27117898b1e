package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The record of a load of many files, which is too large for a table's metadata. */
class LoadRecordTest {
  @TempDir Path folder;

  private Loads loads;
  private int files;

  @BeforeEach
  void loadMany() {
    loads = new Loads(folder);
    loadMore(400);
  }

  private void loadMore(int count) {
    for (int end = files + count; files < end; files++) {
      loads.file("in/" + files + ".csv", "id,name\n" + Loads.named(files, files + 1));
    }
    loads.load(folder.resolve("in").toString());
    loads.assertRows(Loads.namedRows(0, files));
  }

  private List<Path> records() throws IOException {
    try (Stream<Path> all = Files.list(loads.location().resolve("metadata"))) {
      return all.filter(it -> it.getFileName().toString().startsWith(".frazil-load-")).toList();
    }
  }

  @Test
  void theMetadataStaysSmallAndMaintenanceKeepsWhatIsNeeded() throws IOException {
    assertThat(records()).hasSize(2);
    loadMore(2);
    assertThat(records()).hasSize(2);
    loadMore(300);
    assertThat(records()).hasSize(4);
    Table table = loads.table();
    assertThat(table.properties().values()).allMatch(value -> value.length() < 1_000);
    assertThat(table.snapshots())
        .flatMap(snapshot -> snapshot.summary().values())
        .allMatch(value -> value.length() < 1_000);

    // Only the first file of the property has lost its use.
    OrphansTest.all(table).rows();
    assertThat(records()).hasSize(3);
    loadMore(1);
    Call.expire(Job.ref(table)).run();
    assertThat(records()).hasSize(1);
    loadMore(300);
    loadMore(1);
    Call.expire(Job.ref(table)).run();
    assertThat(records()).hasSize(1);
    loadMore(1);
  }

  @Test
  void expiryLeavesTheRecordsOfTheTableThatWasCopied() throws IOException {
    Table copy = Tables.create(folder.resolve("copy"), ChangeStream.SCHEMA, 2);
    String record = loads.table().currentSnapshot().summary().get("frazil.load");
    copy.newAppend().set("frazil.load", record).commit();
    copy.newAppend().set("frazil.load", "").commit();
    Call.expire(Job.ref(copy)).run();
    assertThat(Tables.snapshots(copy)).hasSize(1);
    assertThat(records()).hasSize(2);
  }

  @Test
  void aLoadThatWasRolledBackIsMadeAgain() {
    long first = loads.table().currentSnapshot().snapshotId();
    loadMore(300);
    loads.table().manageSnapshots().rollbackTo(first).commit();
    loadMore(0);
  }

  @Test
  void aLostRecordStopsTheLoadByName() throws IOException {
    Path ofSummary =
        Path.of(loads.table().currentSnapshot().summary().get("frazil.load").substring(1));
    Path ofProperty =
        records().stream().filter(it -> !it.equals(ofSummary)).findAny().orElseThrow();
    Files.delete(ofProperty);
    assertThat(loads.refusal(folder.resolve("in").toString()))
        .contains(ofProperty + " is gone", "unset the table property `frazil.commit.load.main`");
    loads.table().updateProperties().remove("frazil.commit.load.main").commit();
    loadMore(1);
  }
}
