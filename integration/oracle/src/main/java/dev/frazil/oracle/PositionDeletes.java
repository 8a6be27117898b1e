package dev.frazil.oracle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.MetricsConfig;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.BaseDeleteLoader;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.deletes.BaseDVFileWriter;
import org.apache.iceberg.deletes.PositionDelete;
import org.apache.iceberg.deletes.PositionDeleteIndex;
import org.apache.iceberg.deletes.PositionDeleteWriter;
import org.apache.iceberg.formats.FormatModelRegistry;
import org.apache.iceberg.io.OutputFileFactory;

/** Deletes by position with Iceberg Java, as a merge-on-read DELETE does. */
public final class PositionDeletes {
  private PositionDeletes() {}

  /**
   * Commits the deletion of the stored rows with these values of {@code id}: on version 2 in one
   * file for each partition, and on version 3 in vectors that take in the earlier deletes. An id
   * that is given twice is deleted twice.
   */
  public static void commit(Table table, Collection<Long> ids) {
    Map<String, FileScanTask> tasks = tasks(table);
    Map<Long, Integer> times = new HashMap<>();
    ids.forEach(id -> times.merge(id, 1, Integer::sum));
    Map<String, List<Long>> hits = new TreeMap<>();
    tasks.forEach(
        (path, task) -> {
          List<Record> rows = Rows.stored(table, task.file(), table.schema().select("id"));
          for (int at = 0; at < rows.size(); at++) {
            for (int left = times.getOrDefault(rows.get(at).get(0, Long.class), 0);
                left > 0;
                left--) {
              hits.computeIfAbsent(path, absent -> new ArrayList<>()).add((long) at);
            }
          }
        });
    commit(table, hits);
  }

  /** Commits the deletion of these positions, by the locations of their data files. */
  static void commit(Table table, Map<String, List<Long>> hits) {
    Map<String, FileScanTask> tasks = tasks(table);
    RowDelta delta = table.newRowDelta().validateFromSnapshot(table.currentSnapshot().snapshotId());
    try {
      if (Tables.metadata(table).formatVersion() >= 3) {
        vectors(table, tasks, hits, delta);
      } else {
        files(table, tasks, hits, delta);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    delta.commit();
  }

  /** The main branch's data files with their deletes, by location. */
  static Map<String, FileScanTask> tasks(Table table) {
    table.refresh();
    Map<String, FileScanTask> tasks = new TreeMap<>();
    Tables.drain(table.newScan().planFiles())
        .forEach(task -> tasks.put(task.file().location(), task));
    return tasks;
  }

  /** The positions that are deleted from a task's file. */
  static PositionDeleteIndex load(Table table, FileScanTask task) {
    return new BaseDeleteLoader(file -> table.io().newInputFile(file.location()))
        .loadPositionDeletes(
            task.deletes().stream()
                .filter(d -> d.content() == FileContent.POSITION_DELETES)
                .toList(),
            task.file().location());
  }

  private static void vectors(
      Table table, Map<String, FileScanTask> tasks, Map<String, List<Long>> hits, RowDelta delta)
      throws IOException {
    BaseDVFileWriter writer =
        new BaseDVFileWriter(
            OutputFileFactory.builderFor(table, 0, 0).format(FileFormat.PUFFIN).build(),
            path -> load(table, tasks.get(path)));
    try (writer) {
      hits.forEach(
          (path, positions) ->
              positions.forEach(
                  at ->
                      writer.delete(
                          path, at, tasks.get(path).spec(), tasks.get(path).partition())));
    }
    writer.result().deleteFiles().forEach(delta::addDeletes);
    writer.result().rewrittenDeleteFiles().forEach(delta::removeDeletes);
  }

  private static void files(
      Table table, Map<String, FileScanTask> tasks, Map<String, List<Long>> hits, RowDelta delta)
      throws IOException {
    Map<String, List<String>> partitions = new TreeMap<>();
    for (String path : hits.keySet()) {
      String scope = tasks.get(path).spec().specId() + "/" + tasks.get(path).partition();
      partitions.computeIfAbsent(scope, absent -> new ArrayList<>()).add(path);
    }
    for (List<String> paths : partitions.values()) {
      PositionDeleteWriter<Record> writer =
          FormatModelRegistry.<Record>positionDeleteWriteBuilder(
                  Writes.format(table), Writes.newFile(table))
              .metricsConfig(MetricsConfig.forPositionDelete())
              .spec(tasks.get(paths.get(0)).spec())
              .partition(tasks.get(paths.get(0)).partition())
              .build();
      try (writer) {
        paths.forEach(
            path ->
                hits.get(path)
                    .forEach(at -> writer.write(PositionDelete.<Record>create().set(path, at))));
      }
      delta.addDeletes(writer.toDeleteFile());
    }
  }
}
