package dev.frazil.flink.source;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.row.VectorRow;
import java.util.function.Consumer;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Reads a whole plan on the calling thread. */
public final class LocalRead {
  private LocalRead() {}

  /** A row is valid only during the call. */
  public static void forEach(ScanPlan plan, Consumer<RowData> action) {
    RowType type = FlinkTypes.rowType(plan.planInfo().columns());
    for (ScanPlan.Split split : plan.batch(Filter.UNKNOWN, 1).splits()) {
      try (Reader reader = new Reader(plan, split.bytes(), 0, 0, false)) {
        VectorRow row = VectorRow.of(reader, plan.planInfo().columns().size());
        for (int rows = reader.next(); rows > 0; rows = reader.next()) {
          row.requireValues(type);
          for (int i = 0; i < rows; i++) {
            action.accept(row.at(i));
          }
        }
      }
    }
  }
}
