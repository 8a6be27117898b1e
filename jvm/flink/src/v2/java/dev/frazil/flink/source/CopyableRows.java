package dev.frazil.flink.source;

import java.util.function.UnaryOperator;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Makes rows that Flink can copy. Flink 2 copies rows and arrays of any class. */
final class CopyableRows {
  private CopyableRows() {}

  static UnaryOperator<RowData> of(RowType type) {
    return UnaryOperator.identity();
  }
}
