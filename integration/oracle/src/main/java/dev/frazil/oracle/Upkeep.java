package dev.frazil.oracle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.MetadataColumns;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;

/** What maintenance must leave true, as Iceberg Java sees it. */
public final class Upkeep {
  private Upkeep() {}

  /** The files that the table's snapshots refer to, without a {@code file:} scheme. */
  public static Set<String> referenced(Table table) {
    Set<String> files = new TreeSet<>();
    for (Snapshot snapshot : Tables.snapshots(table)) {
      files.add(snapshot.manifestListLocation());
      snapshot.allManifests(table.io()).forEach(manifest -> files.add(manifest.path()));
      Tables.dataFiles(table, snapshot).forEach(file -> files.add(file.location()));
      Tables.deleteFiles(table, snapshot).forEach(file -> files.add(file.location()));
    }
    table.statisticsFiles().forEach(file -> files.add(file.path()));
    return files.stream()
        .map(file -> file.replaceFirst("^file:/*", "/"))
        .collect(Collectors.toSet());
  }

  /** The files in a local table's folder, less its metadata files and checksums. */
  public static Set<String> stored(Table table) {
    try (Stream<Path> files = Files.walk(Path.of(table.location().replaceFirst("^file:/*", "/")))) {
      return files
          .filter(Files::isRegularFile)
          .map(Path::toString)
          .filter(file -> !file.matches(".*(\\.crc|\\.metadata\\.json|version-hint\\.text)"))
          .collect(Collectors.toSet());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Checks that a local table's folder has the files that it refers to, and no other. */
  public static void assertTidy(Table table) {
    Rows.assertSame(
        stored(table).stream().map(List::of).toList(),
        referenced(table).stream().map(List::of).toList());
  }

  /** Checks the newest summary's totals, and that no file is listed twice or has two vectors. */
  public static void assertSound(Table table) {
    List<DataFile> data = Tables.dataFiles(table);
    List<DeleteFile> deletes = Tables.deleteFiles(table);
    Map<String, Long> totals =
        Map.of(
            "total-data-files", data.stream().map(DataFile::location).distinct().count(),
            "total-records", data.stream().mapToLong(DataFile::recordCount).sum(),
            "total-delete-files",
                deletes.stream()
                    .map(
                        d ->
                            d.format() == FileFormat.PUFFIN
                                ? "vector of " + d.referencedDataFile()
                                : d.location())
                    .distinct()
                    .count(),
            "total-position-deletes", records(deletes, FileContent.POSITION_DELETES),
            "total-equality-deletes", records(deletes, FileContent.EQUALITY_DELETES));
    Map<String, String> summary = table.currentSnapshot().summary();
    totals.forEach(
        (key, total) -> {
          if (!total.toString().equals(summary.get(key))) {
            throw new AssertionError(key + " should be " + total + " in " + summary);
          }
        });
  }

  public static long records(List<DeleteFile> deletes, FileContent content) {
    return deletes.stream()
        .filter(d -> d.content() == content)
        .mapToLong(DeleteFile::recordCount)
        .sum();
  }

  /** The rows, each followed on version 3 by its row id and its last sequence number. */
  public static List<List<Object>> withLineage(Table table) {
    if (Tables.metadata(table).formatVersion() < 3) {
      return Rows.read(table);
    }
    Schema schema = MetadataColumns.schemaWithRowLineage(table.schema());
    return Rows.of(Tables.drain(IcebergGenerics.read(table).project(schema).build())).stream()
        .map(row -> row.subList(0, schema.columns().size()))
        .toList();
  }
}
