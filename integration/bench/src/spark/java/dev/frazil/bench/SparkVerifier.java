package dev.frazil.bench;

import static dev.frazil.bench.Column.DECIMAL_PRECISION;
import static dev.frazil.bench.Column.DECIMAL_SCALE;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * Reads tables with the official connector's vectorized reader. Its arguments are a dataset and the
 * folders of runs, in each of which it leaves the {@link Checksum} of the table.
 */
final class SparkVerifier {
  private SparkVerifier() {}

  public static void main(String[] args) {
    Worker.exitAfter(() -> run(args));
  }

  private static Void run(String[] args) throws IOException {
    SparkSession spark = SparkWorker.session();
    Dataset dataset = Dataset.valueOf(args[0]);
    for (int i = 1; i < args.length; i++) {
      Path folder = Path.of(args[i]);
      Checksum checksum =
          spark
              .read()
              .format("iceberg")
              .load(folder.resolve(Worker.TABLE).toString())
              .queryExecution()
              .toRdd()
              .toJavaRDD()
              .mapPartitions(rows -> List.of(checksum(dataset, rows)).iterator())
              .fold(Checksum.EMPTY, Checksum::plus);
      Files.writeString(folder.resolve(Worker.CHECKSUM), checksum.format());
    }
    return null;
  }

  private static Checksum checksum(Dataset dataset, Iterator<InternalRow> rows) {
    Column.Type[] types = dataset.columns().stream().map(Column::type).toArray(Column.Type[]::new);
    Checksum.Builder checksum = new Checksum.Builder();
    while (rows.hasNext()) {
      InternalRow row = rows.next();
      for (int i = 0; i < types.length; i++) {
        if (row.isNullAt(i)) {
          checksum.addNull();
          continue;
        }
        switch (types[i]) {
          case LONG -> checksum.add(row.getLong(i));
          case INT, DATE -> checksum.add(row.getInt(i));
          case DECIMAL ->
              checksum.add(row.getDecimal(i, DECIMAL_PRECISION, DECIMAL_SCALE).toUnscaledLong());
          case STRING -> checksum.add(row.getUTF8String(i).getBytes());
        }
      }
      checksum.endRow();
    }
    return checksum.build();
  }
}
