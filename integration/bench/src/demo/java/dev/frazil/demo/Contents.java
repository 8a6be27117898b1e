package dev.frazil.demo;

import dev.frazil.bench.Checksum;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.io.CloseableIterable;

/**
 * The table as Iceberg Java reads it.
 *
 * @param sample a heading and the first few rows, as lines to print
 */
record Contents(
    Checksum checksum,
    List<String> sample,
    long dataFiles,
    long equalityDeleteFiles,
    long positionDeleteFiles,
    long snapshots) {
  private static final int SAMPLE_ROWS = 5;
  private static final int SAMPLE_COLUMNS = 5;

  static Contents read(Path location) throws IOException {
    Table table = Tables.load(location);
    Checksum.Builder checksum = new Checksum.Builder();
    List<String> sample = new ArrayList<>();
    sample.add(line(table.schema().columns().stream().map(column -> column.name()).toList()));
    try (CloseableIterable<Record> records = IcebergGenerics.read(table).build()) {
      for (Record record : records) {
        List<Object> values =
            IntStream.range(0, table.schema().columns().size()).mapToObj(record::get).toList();
        checksum.addRow(values.stream().map(Contents::stored).toList());
        if (sample.size() <= SAMPLE_ROWS) {
          sample.add(line(values));
        }
      }
    }
    List<DeleteFile> deletes = Tables.deleteFiles(table);
    long equality =
        deletes.stream().filter(file -> file.content() == FileContent.EQUALITY_DELETES).count();
    return new Contents(
        checksum.build(),
        sample,
        Tables.dataFiles(table).size(),
        equality,
        deletes.size() - equality,
        Tables.snapshots(table).size());
  }

  /** The value in the form that a {@link Checksum} takes. */
  private static Object stored(Object value) {
    if (value instanceof BigDecimal decimal) {
      return decimal.unscaledValue();
    }
    return value instanceof LocalDate date ? date.toEpochDay() : value;
  }

  private static String line(List<?> values) {
    return "%15s".repeat(SAMPLE_COLUMNS).formatted(values.subList(0, SAMPLE_COLUMNS).toArray());
  }
}
