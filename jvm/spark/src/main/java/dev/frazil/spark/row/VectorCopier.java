package dev.frazil.spark.row;

import dev.frazil.bridge.BatchSink;
import dev.frazil.bridge.Column;
import dev.frazil.bridge.SlotRows.FieldWriter;
import java.util.ArrayList;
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
  private final BatchSink sink;
  private final StructField[] fields;
  private final List<FieldWriter<SpecializedGetters>> others = new ArrayList<>();

  public VectorCopier(StructType schema, BatchSink sink) {
    this.sink = sink;
    fields = schema.fields();
    for (StructField field : fields) {
      others.add(FieldWriters.nullable(field.dataType(), sink.column(others.size()), field.name()));
    }
  }

  public void copy(ColumnVector[] vectors, int rows) {
    for (int from = 0; from < rows; ) {
      int to = Math.min(rows, from + sink.batch().room());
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
