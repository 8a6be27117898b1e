package dev.frazil.oracle;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.MetricsConfig;
import org.apache.iceberg.PartitionKey;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.StructLike;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.deletes.EqualityDeleteWriter;
import org.apache.iceberg.encryption.EncryptedFiles;
import org.apache.iceberg.encryption.EncryptedOutputFile;
import org.apache.iceberg.formats.FormatModelRegistry;
import org.apache.iceberg.io.DataWriter;

/** Files and commits by Iceberg Java, for Frazil to read. */
public final class Writes {
  private Writes() {}

  static FileFormat format(Table table) {
    return FileFormat.fromString(
        table.properties().getOrDefault("write.format.default", "parquet"));
  }

  static EncryptedOutputFile newFile(Table table) {
    return EncryptedFiles.plainAsEncryptedOutput(
        table
            .io()
            .newOutputFile(
                table.location() + "/data/" + format(table).addExtension("" + UUID.randomUUID())));
  }

  /** A data file in the default spec. The partition is null in an unpartitioned table. */
  public static DataFile data(Table table, StructLike partition, List<Record> records) {
    return data(table, table.schema(), table.spec(), partition, records);
  }

  static DataFile data(
      Table table, Schema schema, PartitionSpec spec, StructLike partition, List<Record> records) {
    try {
      DataWriter<Record> writer =
          FormatModelRegistry.<Record, Object>dataWriteBuilder(
                  format(table), Record.class, newFile(table))
              .schema(schema)
              .spec(spec)
              .partition(partition)
              .setAll(table.properties())
              .metricsConfig(MetricsConfig.forTable(table))
              .build();
      try (writer) {
        records.forEach(writer::write);
      }
      return writer.toDataFile();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** One data file for each partition that the records fall into. */
  public static List<DataFile> partitioned(Table table, List<Record> records) {
    Map<PartitionKey, List<Record>> partitions = new LinkedHashMap<>();
    for (Record record : records) {
      PartitionKey key = new PartitionKey(table.spec(), table.schema());
      key.partition(new InternalRecordWrapper(table.schema().asStruct()).wrap(record));
      partitions.computeIfAbsent(key, absent -> new ArrayList<>()).add(record);
    }
    List<DataFile> files = new ArrayList<>();
    partitions.forEach(
        (key, rows) -> files.add(data(table, table.spec().isPartitioned() ? key : null, rows)));
    return files;
  }

  /** Commits equality deletes on one column, in the default spec. */
  public static void deleteKeys(Table table, StructLike partition, String column, Object... keys) {
    table.newRowDelta().addDeletes(keys(table, partition, column, keys)).commit();
  }

  /** The file of such deletes. */
  public static DeleteFile keys(Table table, StructLike partition, String column, Object... keys) {
    Schema schema = table.schema().select(column);
    List<Record> records = new ArrayList<>();
    for (Object key : keys) {
      Record record = GenericRecord.create(schema);
      record.set(0, key);
      records.add(record);
    }
    return keys(
        table,
        schema,
        List.of(schema.findField(column).fieldId()),
        table.spec(),
        partition,
        records);
  }

  static DeleteFile keys(
      Table table,
      Schema schema,
      List<Integer> fieldIds,
      PartitionSpec spec,
      StructLike partition,
      List<Record> keys) {
    try {
      EqualityDeleteWriter<Record> writer =
          FormatModelRegistry.<Record, Object>equalityDeleteWriteBuilder(
                  format(table), Record.class, newFile(table))
              .schema(schema)
              .equalityFieldIds(fieldIds.stream().mapToInt(Integer::intValue).toArray())
              .spec(spec)
              .partition(partition)
              .build();
      try (writer) {
        keys.forEach(writer::write);
      }
      return writer.toDeleteFile();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Rewrites all data files with their deletes applied, in a {@code replace} snapshot. */
  public static void compact(Table table) {
    table.refresh();
    Snapshot start = table.currentSnapshot();
    List<Record> records = new ArrayList<>();
    for (Record read :
        Tables.drain(IcebergGenerics.read(table).useSnapshot(start.snapshotId()).build())) {
      Record record = GenericRecord.create(table.schema());
      table.schema().columns().forEach(c -> record.setField(c.name(), read.getField(c.name())));
      records.add(record);
    }
    RewriteFiles rewrite =
        table
            .newRewrite()
            .validateFromSnapshot(start.snapshotId())
            .dataSequenceNumber(start.sequenceNumber());
    Tables.dataFiles(table, start).forEach(rewrite::deleteFile);
    partitioned(table, records).forEach(rewrite::addFile);
    rewrite.commit();
  }
}
