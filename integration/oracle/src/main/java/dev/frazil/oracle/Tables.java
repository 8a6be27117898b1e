package dev.frazil.oracle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.ManifestFiles;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.io.CloseableIterable;

/** Path tables as Iceberg Java sees them. What takes only a table refreshes it first. */
public final class Tables {
  private static final HadoopTables TABLES = new HadoopTables(new Configuration());

  private Tables() {}

  /** Creates an unpartitioned table with default properties. */
  public static Table create(Path location, Schema schema, int formatVersion) {
    return create(location, schema, PartitionSpec.unpartitioned(), formatVersion, Map.of());
  }

  /** Creates a table. Iceberg Java assigns new field ids, so use the result's schema. */
  public static Table create(
      Path location,
      Schema schema,
      PartitionSpec spec,
      int formatVersion,
      Map<String, String> properties) {
    Map<String, String> all = new HashMap<>(properties);
    all.put("format-version", Integer.toString(formatVersion));
    return TABLES.create(schema, spec, all, location.toString());
  }

  public static Table load(Path location) {
    return TABLES.load(location.toString());
  }

  /** Writes the records with Iceberg Java, as one file of an unpartitioned table. */
  public static void append(Table table, List<Record> records) {
    table.newAppend().appendFile(Writes.data(table, null, records)).commit();
  }

  public static TableMetadata metadata(Table table) {
    return ((HasTableOperations) table).operations().refresh();
  }

  /** Every snapshot, in the order of the table's metadata. */
  public static List<Snapshot> snapshots(Table table) {
    return metadata(table).snapshots();
  }

  /** The live data files of the main branch, with their statistics. */
  public static List<DataFile> dataFiles(Table table) {
    table.refresh();
    return table.currentSnapshot() == null ? List.of() : dataFiles(table, table.currentSnapshot());
  }

  public static List<DataFile> dataFiles(Table table, Snapshot snapshot) {
    List<DataFile> files = new ArrayList<>();
    for (ManifestFile manifest : snapshot.dataManifests(table.io())) {
      files.addAll(drain(ManifestFiles.read(manifest, table.io(), table.specs())));
    }
    return files;
  }

  /** The live delete files and deletion vectors of the main branch. */
  public static List<DeleteFile> deleteFiles(Table table) {
    table.refresh();
    return table.currentSnapshot() == null
        ? List.of()
        : deleteFiles(table, table.currentSnapshot());
  }

  public static List<DeleteFile> deleteFiles(Table table, Snapshot snapshot) {
    List<DeleteFile> files = new ArrayList<>();
    for (ManifestFile manifest : snapshot.deleteManifests(table.io())) {
      files.addAll(drain(ManifestFiles.readDeleteManifest(manifest, table.io(), table.specs())));
    }
    return files;
  }

  /** Reads to the end and closes. */
  public static <T> List<T> drain(CloseableIterable<T> source) {
    try (source) {
      List<T> all = new ArrayList<>();
      source.forEach(all::add);
      return all;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
