package dev.frazil.bench;

import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types;

/**
 * What a run left in its table, by the manifests.
 *
 * @param bytes the size of the data and delete files
 * @param records the rows in the data files, deleted ones too
 * @param mostFiles the most data files that one writer gave one partition in one commit. It is
 *     counted for {@link Job#MANY_PARTITIONS} only.
 */
record Output(
    long bytes,
    long records,
    int dataFiles,
    int deleteFiles,
    int snapshots,
    int partitions,
    int mostFiles) {
  static final Output NONE = new Output(0, 0, 0, 0, 0, 0, 0);

  private record Slot(String partition, long writer, long commit) {}

  /** Inspects the table of a job of {@code rows} rows. */
  static Output of(Job job, long rows, Path location) {
    Table table = Tables.load(location);
    List<DataFile> data = Tables.dataFiles(table);
    List<DeleteFile> deletes = Tables.deleteFiles(table);
    // Deletion vectors share files.
    Map<String, Long> sizes = new HashMap<>();
    Stream.<ContentFile<?>>concat(data.stream(), deletes.stream())
        .forEach(file -> sizes.put(file.location(), file.fileSizeInBytes()));
    Set<String> partitions = new HashSet<>();
    data.forEach(file -> partitions.add(table.spec().partitionToPath(file.partition())));
    return new Output(
        sizes.values().stream().mapToLong(Long::longValue).sum(),
        data.stream().mapToLong(DataFile::recordCount).sum(),
        data.size(),
        sizes.size() - data.size(),
        Tables.snapshots(table).size(),
        partitions.size(),
        job == Job.MANY_PARTITIONS ? mostFiles(table, data, rows) : 0);
  }

  /** With no shuffle each writer has one part, and so a range of order keys, to itself. */
  private static int mostFiles(Table table, List<DataFile> data, long rows) {
    List<Long> firstKeys = Tpch.firstLineItemKeys(rows);
    int keyId = table.schema().findField("l_orderkey").fieldId();
    Map<Slot, Integer> counts = new HashMap<>();
    for (DataFile file : data) {
      long key = Conversions.fromByteBuffer(Types.LongType.get(), file.lowerBounds().get(keyId));
      long writer = firstKeys.stream().filter(first -> first <= key).count();
      String partition = table.spec().partitionToPath(file.partition());
      counts.merge(new Slot(partition, writer, file.dataSequenceNumber()), 1, Integer::sum);
    }
    return counts.values().stream().mapToInt(Integer::intValue).max().orElse(0);
  }
}
