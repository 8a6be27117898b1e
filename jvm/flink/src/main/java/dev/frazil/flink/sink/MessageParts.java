package dev.frazil.flink.sink;

import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarBinaryType;
import org.apache.flink.table.types.logical.VarCharType;
import org.apache.flink.util.FlinkRuntimeException;

/**
 * The user's functions that take a message apart.
 *
 * @param topic null if the messages do not tell their topic
 */
public record MessageParts<T>(
    MapFunction<T, byte[]> key, MapFunction<T, byte[]> value, MapFunction<T, String> topic)
    implements MessageSink.Rows<T> {
  public RowType rowType() {
    LogicalType bytes = new VarBinaryType(VarBinaryType.MAX_LENGTH);
    return topic == null
        ? RowType.of(new LogicalType[] {bytes, bytes}, new String[] {"key", "value"})
        : RowType.of(
            new LogicalType[] {bytes, bytes, VarCharType.STRING_TYPE},
            new String[] {"key", "value", "topic"});
  }

  @Override
  public RowData of(T message) {
    try {
      return topic == null
          ? GenericRowData.of(key.map(message), value.map(message))
          : GenericRowData.of(
              key.map(message), value.map(message), StringData.fromString(topic.map(message)));
    } catch (Exception e) {
      throw new FlinkRuntimeException("Cannot take a message apart", e);
    }
  }
}
