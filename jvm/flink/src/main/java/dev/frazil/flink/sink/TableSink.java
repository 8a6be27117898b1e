package dev.frazil.flink.sink;

import dev.frazil.bridge.TableRef;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.row.RowHash;
import dev.frazil.flink.row.RowWriter;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;

/**
 * The sink of one table. Its first edge must chain or shuffle exactly as the official sink's,
 * because the generated ids of upstream operators depend on it.
 */
public final class TableSink extends OperatorSink<RowData> {
  private static final long serialVersionUID = 1L;

  private final RowType rowType;

  /**
   * Checks a write against its table.
   *
   * @param name what metrics and operator names call the table
   */
  public TableSink(
      TableRef table,
      String name,
      RowType rowType,
      Map<String, String> options,
      List<String> keys) {
    super(
        WritePlan.create(table, WritePlan.Engine.FLINK, FlinkTypes.fields(rowType), options, keys),
        name);
    this.rowType = rowType;
  }

  @Override
  public DataStream<RowData> addPreWriteTopology(DataStream<RowData> input) {
    RowType type = rowType;
    RowDataSerializer serializer = new RowDataSerializer(type);
    DataStream<RowData> rows =
        throttled(input, row -> serializer.toBinaryRow(row).getSizeInBytes());
    DataStream<RowData> routed =
        switch (plan.distribution()) {
          case NONE -> rows;
          case KEYS ->
              rows.keyBy(
                  plan.slots().isEmpty()
                      ? RowHash.ofKeys(type, plan.keys())
                      : new Slot(RowHash.ofPartition(type, plan.slots()), plan.slotCount()),
                  Types.INT);
          case PARTITION -> rows.keyBy(RowHash.ofPartition(type, plan.partitioning()), Types.INT);
        };
    return write(input, routed, writer -> new RowWriter(type, writer)::write);
  }

  /** The core computes the same, to tell which keys of the table are a writer's own. */
  private record Slot(RowHash hash, int count) implements KeySelector<RowData, Integer> {
    @Override
    public Integer getKey(RowData row) {
      return Math.floorMod(hash.getKey(row), count);
    }
  }
}
