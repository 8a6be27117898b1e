package dev.frazil.oracle;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.TypeUtil;

/**
 * Makes a table into the one that Iceberg Java would have written, which tells a reader's own fault
 * from one of Frazil's. Each live file is written again with the same rows, schema and partition.
 */
public final class Twin {
  private final Table table;

  /** The files of each commit, by its sequence number. */
  private final Map<Long, List<ContentFile<?>>> commits = new TreeMap<>();

  /** The deleted positions, by the location of the new data file. */
  private final Map<String, List<Long>> positions = new TreeMap<>();

  /** The schema that each live file was written in, by its location. */
  private final Map<String, Schema> schemas = new HashMap<>();

  private Twin(Table table) {
    this.table = table;
  }

  /** Replaces all snapshots of the table, and keeps its schemas and partition specs. */
  public static void replace(Table table) {
    Twin twin = new Twin(table);
    twin.findSchemas();
    PositionDeletes.tasks(table).values().forEach(twin::copyData);
    Tables.deleteFiles(table).stream()
        .filter(file -> file.content() == FileContent.EQUALITY_DELETES)
        .forEach(twin::copyKeys);
    twin.commit();
  }

  private void findSchemas() {
    for (Snapshot snapshot : Tables.snapshots(table)) {
      List<ContentFile<?>> files = new ArrayList<>(Tables.dataFiles(table, snapshot));
      files.addAll(Tables.deleteFiles(table, snapshot));
      files.forEach(
          file -> schemas.putIfAbsent(file.location(), table.schemas().get(snapshot.schemaId())));
    }
  }

  private void copyData(FileScanTask task) {
    DataFile file = task.file();
    Schema schema = schemas.get(file.location());
    DataFile copy =
        Writes.data(table, schema, task.spec(), file.partition(), Rows.stored(table, file, schema));
    add(file, copy);
    PositionDeletes.load(table, task)
        .forEach(
            at -> positions.computeIfAbsent(copy.location(), key -> new ArrayList<>()).add(at));
  }

  private void copyKeys(DeleteFile file) {
    List<Integer> ids = file.equalityFieldIds();
    Schema schema = TypeUtil.select(schemas.get(file.location()), Set.copyOf(ids));
    PartitionSpec spec = table.specs().get(file.specId());
    add(
        file,
        Writes.keys(table, schema, ids, spec, file.partition(), Rows.stored(table, file, schema)));
  }

  private void add(ContentFile<?> original, ContentFile<?> copy) {
    commits.computeIfAbsent(original.dataSequenceNumber(), key -> new ArrayList<>()).add(copy);
  }

  private void commit() {
    TableMetadata base = Tables.metadata(table);
    ((HasTableOperations) table)
        .operations()
        .commit(base, TableMetadata.buildFrom(base).removeSnapshots(base.snapshots()).build());
    for (List<ContentFile<?>> files : commits.values()) {
      RowDelta delta = table.newRowDelta();
      for (ContentFile<?> file : files) {
        if (file instanceof DataFile data) {
          delta.addRows(data);
        } else {
          delta.addDeletes((DeleteFile) file);
        }
      }
      delta.commit();
    }
    if (!positions.isEmpty()) {
      PositionDeletes.commit(table, positions);
    }
  }
}
