package dev.frazil.flink.source;

import java.util.function.UnaryOperator;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * Makes rows that Flink can copy. Flink 1.20.0 copies every array of a class that is not its own
 * into one buffer, so each copy would overwrite the one before.
 */
final class CopyableRows {
  private CopyableRows() {}

  static UnaryOperator<RowData> of(RowType type) {
    if (!LogicalTypeChecks.hasNested(type, nested -> nested.is(LogicalTypeRoot.ARRAY))) {
      return UnaryOperator.identity();
    }
    RowDataSerializer serializer = new RowDataSerializer(type);
    return row -> serializer.toBinaryRow(row).copy();
  }
}
