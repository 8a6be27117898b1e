package dev.frazil.oracle;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Consumer;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.util.SnapshotUtil;

/**
 * A table of {@link ChangeStream#SCHEMA} that a sink under test and others change, and the plain
 * map that each of its snapshots must match.
 */
public final class History {
  public final Table table;
  private final Random random;
  private final Map<Long, Map<Long, List<Object>>> checked = new HashMap<>();
  private Map<Long, List<Object>> rows = new HashMap<>();

  public History(Table table, long seed) {
    this.table = table;
    random = new Random(seed);
  }

  public List<List<Object>> rows() {
    return List.copyOf(rows.values());
  }

  /** Takes note of changes that the sink has committed. */
  public void apply(List<ChangeStream.Change> changes) {
    for (ChangeStream.Change change : changes) {
      if (change.kind() == ChangeStream.Kind.DELETE) {
        rows.remove(change.id());
      } else if (change.kind() != ChangeStream.Kind.UPDATE_BEFORE) {
        rows.put(change.id(), change.row());
      }
    }
  }

  /**
   * Checks each snapshot since the last call against the map, and that it has no equality delete.
   */
  public void check() {
    for (Snapshot snapshot : Tables.snapshots(table)) {
      if (checked.putIfAbsent(snapshot.snapshotId(), Map.copyOf(rows)) == null) {
        Rows.assertSame(Rows.read(table, snapshot.snapshotId()), rows.values());
        if (Upkeep.records(Tables.deleteFiles(table, snapshot), FileContent.EQUALITY_DELETES) > 0) {
          throw new AssertionError("Equality deletes in " + snapshot);
        }
      }
    }
    if (!checked.get(table.currentSnapshot().snapshotId()).equals(rows)) {
      Rows.assertSame(Rows.read(table), rows.values());
    }
    Upkeep.assertSound(table);
  }

  /** Has Iceberg Java delete a few keys by position. */
  public void deleteSome() {
    List<Long> ids = rows.keySet().stream().filter(id -> random.nextInt(10) == 0).toList();
    PositionDeletes.commit(table, ids);
    ids.forEach(rows::remove);
    check();
  }

  /** Has Iceberg Java append a few keys below {@code keys} that the table lacks. */
  public void appendSome(int keys) {
    List<org.apache.iceberg.data.Record> records = new ArrayList<>();
    for (long id = random.nextInt(7); id < keys; id += 7) {
      if (rows.putIfAbsent(id, Rows.row(id, 1, "appended", 0L)) == null) {
        records.add(
            GenericRecord.create(table.schema())
                .copy(Map.of("id", id, "part", 1, "val", "appended", "seq", 0L)));
      }
    }
    table.refresh();
    AppendFiles append = table.newAppend();
    Writes.partitioned(table, records).forEach(append::appendFile);
    append.commit();
    check();
  }

  /** Goes back one or two snapshots, as far as there are any. */
  public void rollBack() {
    table.refresh();
    List<Long> ancestors = SnapshotUtil.currentAncestorIds(table);
    long target = ancestors.get(Math.min(ancestors.size() - 1, 1 + random.nextInt(2)));
    table.manageSnapshots().rollbackTo(target).commit();
    rows = new HashMap<>(checked.get(target));
    check();
  }

  public void expire() {
    table.refresh();
    table
        .expireSnapshots()
        // Naming any id has it compare files. Else it deletes Puffin files that its own commits
        // still use.
        .expireSnapshotId(0)
        .expireOlderThan(Long.MAX_VALUE)
        .retainLast(1 + random.nextInt(3))
        .commit();
    check();
  }

  /** Has the official Spark connector compact the table {@code catalog.name}. */
  public void compact(Consumer<String> spark, String catalog, String name) {
    spark.accept(
        "CALL %s.system.rewrite_data_files(table => '%s', options => map('rewrite-all', 'true'))"
            .formatted(catalog, name));
    check();
  }

  /** Has the official Spark connector delete, update and insert, in either of its modes. */
  public void merge(Consumer<String> spark, String fullName, int keys) {
    table.refresh();
    table
        .updateProperties()
        .set("write.merge.mode", random.nextBoolean() ? "merge-on-read" : "copy-on-write")
        .commit();
    int first = random.nextInt(9);
    spark.accept(
        """
        MERGE INTO %s t USING (SELECT id FROM range(%d, %d, 9)) s ON t.id = s.id
        WHEN MATCHED AND t.part = 0 THEN DELETE
        WHEN MATCHED THEN UPDATE SET part = 0, val = 'merged', seq = 0
        WHEN NOT MATCHED THEN INSERT (id, part, val, seq) VALUES (s.id, 0, 'merged', 0)
        """
            .formatted(fullName, first, keys));
    for (long id = first; id < keys; id += 9) {
      rows.compute(
          id,
          (key, row) ->
              row != null && row.get(1).equals(0) ? null : Rows.row(key, 0, "merged", 0L));
    }
    check();
  }
}
