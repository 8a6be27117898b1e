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
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;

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
    SparkSession spark = SparkWorker.builder().getOrCreate();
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
    List<Column> columns = dataset.columns();
    Checksum.Builder checksum = new Checksum.Builder();
    while (rows.hasNext()) {
      addFields(checksum, columns, rows.next());
      checksum.endRow();
    }
    return checksum.build();
  }

  private static void addFields(Checksum.Builder checksum, List<Column> columns, InternalRow row) {
    for (int at = 0; at < columns.size(); at++) {
      add(checksum, columns.get(at), row, at);
    }
  }

  private static void addElements(Checksum.Builder checksum, Column element, ArrayData array) {
    checksum.add(array.numElements());
    for (int at = 0; at < array.numElements(); at++) {
      add(checksum, element, array, at);
    }
  }

  private static void add(
      Checksum.Builder checksum, Column column, SpecializedGetters from, int at) {
    if (from.isNullAt(at)) {
      checksum.addNull();
      return;
    }
    switch (column.type()) {
      case LONG -> checksum.add(from.getLong(at));
      case INT, DATE -> checksum.add(from.getInt(at));
      case DECIMAL ->
          checksum.add(from.getDecimal(at, DECIMAL_PRECISION, DECIMAL_SCALE).toUnscaledLong());
      case STRING -> checksum.add(from.getUTF8String(at).getBytes());
      case STRUCT -> {
        checksum.add(column.children().size());
        addFields(checksum, column.children(), from.getStruct(at, column.children().size()));
      }
      case LIST -> addElements(checksum, column.child(0), from.getArray(at));
      case MAP -> {
        addElements(checksum, column.child(0), from.getMap(at).keyArray());
        addElements(checksum, column.child(1), from.getMap(at).valueArray());
      }
    }
  }
}
