package dev.frazil.spark.row;

import dev.frazil.bridge.BatchSink;
import dev.frazil.bridge.Column;
import dev.frazil.bridge.SlotRows.FieldWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.execution.vectorized.WritableColumnVector;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.TimestampNTZType;
import org.apache.spark.sql.types.TimestampType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatchRow;

/**
 * Copies vectors of any class into a sink, column by column. The common types each have a loop of
 * their own, which the JIT compiles with no call for each value.
 */
public final class VectorCopier {
  /** The sink looks at its size only between slices, and a dictionary may hide very long values. */
  private static final int SLICE_ROWS = 128;

  /** Only texts with a dictionary id below this are remembered. */
  private static final int REMEMBERED = 256;

  private static final int PADDING = 32;

  private final BatchSink sink;

  /** For each column, the texts of its dictionary that the current batch has used. */
  private final byte[][][] dictionaries;

  private final StructField[] fields;
  private final List<FieldWriter<SpecializedGetters>> others = new ArrayList<>();

  public VectorCopier(StructType schema, BatchSink sink) {
    this.sink = sink;
    fields = schema.fields();
    dictionaries = new byte[fields.length][][];
    for (StructField field : fields) {
      others.add(FieldWriters.nullable(field.dataType(), sink.column(others.size()), field.name()));
    }
  }

  public void copy(ColumnVector[] vectors, int rows) {
    Arrays.fill(dictionaries, null);
    for (int from = 0; from < rows; ) {
      int to = Math.min(rows, from + Math.min(SLICE_ROWS, sink.batch().room()));
      for (int at = 0; at < vectors.length; at++) {
        copy(vectors, at, from, to);
      }
      sink.endRows(to - from);
      from = to;
    }
  }

  private void copy(ColumnVector[] vectors, int at, int from, int to) {
    DataType type = fields[at].dataType();
    ColumnVector vector = vectors[at];
    Column column = sink.column(at);
    // Spark's own vectors hold a short decimal as its unscaled number.
    int digits =
        type instanceof DecimalType decimal && vector instanceof WritableColumnVector
            ? decimal.precision()
            : Integer.MAX_VALUE;
    if (type instanceof IntegerType || type instanceof DateType) {
      ints(vector, (Column.Ints) column, from, to);
    } else if (digits <= Decimal.MAX_INT_DIGITS()) {
      intsAsLongs(vector, (Column.Longs) column, from, to);
    } else if (type instanceof LongType
        || type instanceof TimestampType
        || type instanceof TimestampNTZType
        || digits <= Decimal.MAX_LONG_DIGITS()) {
      longs(vector, (Column.Longs) column, from, to);
    } else if (type instanceof DoubleType) {
      doubles(vector, (Column.Doubles) column, from, to);
    } else if (type instanceof StringType
        && vector instanceof WritableColumnVector own
        && own.hasDictionary()) {
      dictionaries[at] = dictionaries[at] == null ? new byte[REMEMBERED][] : dictionaries[at];
      repeatedTexts(own, dictionaries[at], (Column.Binaries) column, from, to);
    } else if (type instanceof StringType) {
      texts(vector, (Column.Binaries) column, from, to);
    } else {
      ColumnarBatchRow row = new ColumnarBatchRow(vectors);
      for (row.rowId = from; row.rowId < to; row.rowId++) {
        others.get(at).write(row, at);
      }
    }
  }

  private static void ints(ColumnVector vector, Column.Ints column, int from, int to) {
    for (int row = from; row < to; row++) {
      if (vector.isNullAt(row)) {
        column.appendNull();
      } else {
        column.append(vector.getInt(row));
      }
    }
  }

  private static void intsAsLongs(ColumnVector vector, Column.Longs column, int from, int to) {
    for (int row = from; row < to; row++) {
      if (vector.isNullAt(row)) {
        column.appendNull();
      } else {
        column.append(vector.getInt(row));
      }
    }
  }

  private static void longs(ColumnVector vector, Column.Longs column, int from, int to) {
    for (int row = from; row < to; row++) {
      if (vector.isNullAt(row)) {
        column.appendNull();
      } else {
        column.append(vector.getLong(row));
      }
    }
  }

  private static void doubles(ColumnVector vector, Column.Doubles column, int from, int to) {
    for (int row = from; row < to; row++) {
      if (vector.isNullAt(row)) {
        column.appendNull();
      } else {
        column.append(vector.getDouble(row));
      }
    }
  }

  /** Spark makes several objects each time that it looks a text up. */
  private static void repeatedTexts(
      WritableColumnVector vector, byte[][] known, Column.Binaries column, int from, int to) {
    WritableColumnVector ids = vector.getDictionaryIds();
    for (int row = from; row < to; row++) {
      if (vector.isNullAt(row)) {
        column.appendNull();
        continue;
      }
      int id = ids.getDictId(row);
      if (id >= REMEMBERED) {
        FieldWriters.text(column, vector.getUTF8String(row));
        continue;
      }
      if (known[id] == null) {
        // The padding lets a short text be copied in whole words.
        byte[] text = vector.getBinary(row);
        known[id] = Arrays.copyOf(text, text.length + PADDING);
      }
      column.append(known[id], 0, known[id].length - PADDING);
    }
  }

  private static void texts(ColumnVector vector, Column.Binaries column, int from, int to) {
    for (int row = from; row < to; row++) {
      if (vector.isNullAt(row)) {
        column.appendNull();
      } else {
        FieldWriters.text(column, vector.getUTF8String(row));
      }
    }
  }
}
