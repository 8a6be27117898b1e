package dev.frazil.chaos;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;

/** Reads every snapshot of a table with Iceberg Java, in order, and holds it against the model. */
final class Checker {
  private final Table table;
  private final Model model;
  private final CachingReader reader;
  private final List<Instant> changes = new CopyOnWriteArrayList<>();
  private volatile Snapshot last;
  private long twinsCompared;

  Checker(Table table, Model model) {
    this.table = table;
    this.model = model;
    reader = new CachingReader(table);
  }

  /** Sequence numbers count the snapshots. */
  long checked() {
    Snapshot snapshot = last;
    return snapshot == null ? 0 : snapshot.sequenceNumber();
  }

  /** Snapshots from before this time have been checked, and so may expire. */
  long horizonMillis() {
    Snapshot snapshot = last;
    return snapshot == null ? 0 : snapshot.timestampMillis() + 1;
  }

  /** When the checked snapshots that brought new changes were made, from a time on. */
  List<Instant> changesAfter(Instant time) {
    return changes.stream().filter(time::isBefore).toList();
  }

  void checkNew() {
    Snapshot newest = last;
    for (Snapshot snapshot :
        Tables.snapshots(table).stream()
            .filter(snapshot -> snapshot.sequenceNumber() > checked())
            .sorted(Comparator.comparing(Snapshot::sequenceNumber))
            .toList()) {
      if (snapshot.sequenceNumber() != (newest == null ? 1 : newest.sequenceNumber() + 1)) {
        throw new AssertionError("The snapshot before " + snapshot + " was not seen");
      }
      check(snapshot);
      newest = snapshot;
    }
    last = newest;
  }

  /**
   * Does {@link #checkNew}. If the table's rows have not changed since before that was last done,
   * its twin must have had the same rows in between.
   */
  void checkWith(Table twin, CachingReader twinReader) {
    long before = model.end();
    twin.refresh();
    checkNew();
    Snapshot snapshot = twin.currentSnapshot();
    if (model.end() == before) {
      model.assertRows(snapshot == null ? List.of() : twinReader.read(snapshot.snapshotId()));
      twinsCompared++;
    }
  }

  long twinsCompared() {
    return twinsCompared;
  }

  /** The last snapshot is also read with no cache, which would hide a file that has gone. */
  void finish() {
    checkNew();
    model.advanceTo(Rows.read(table));
  }

  private void check(Snapshot snapshot) {
    try {
      long before = model.end();
      model.advanceTo(reader.read(snapshot.snapshotId()));
      if (model.end() > before) {
        changes.add(Instant.ofEpochMilli(snapshot.timestampMillis()));
      }
      // Upserts would hide a commit that was applied twice.
      List<DataFile> files = Tables.dataFiles(table, snapshot);
      if (files.stream().map(DataFile::location).distinct().count() < files.size()) {
        throw new AssertionError("A data file is there twice");
      }
    } catch (AssertionError | RuntimeException e) {
      throw new AssertionError(e.getMessage() + "\nin " + snapshot, e);
    }
  }
}
