package dev.frazil.flink.row;

import dev.frazil.bridge.Column;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Vector;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;

/** The variant type, which came with Flink 2.1. */
@SuppressWarnings("DoNotCallSuggester")
final class Variants {
  private static final String MISSING = "A column of the type variant needs Flink 2.1";

  private Variants() {}

  static boolean is(LogicalType type) {
    return false;
  }

  static LogicalType type() {
    throw new FrazilException.Unsupported(MISSING);
  }

  static void append(Column.Structs column, RowData row, int at) {
    throw new FrazilException.Unsupported(MISSING);
  }

  /** The base of a {@link VectorValues}. */
  abstract static class OfVectors {
    abstract Vector vector(int position);

    abstract int index(int position);
  }

  /** The base of an {@link ArrayRow}. */
  abstract static class OfArray {
    ArrayData array;
  }
}
