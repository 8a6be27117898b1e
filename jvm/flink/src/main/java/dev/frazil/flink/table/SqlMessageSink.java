package dev.frazil.flink.table;

import dev.frazil.bridge.TableHandle;
import dev.frazil.flink.sink.MessageSink;
import java.util.Map;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.sink.DataStreamSinkProvider;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** The target of an {@code INSERT} whose rows are messages. */
record SqlMessageSink(TableHandle table, String name, RowType rowType, Map<String, String> options)
    implements DynamicTableSink {
  @Override
  public ChangelogMode getChangelogMode(ChangelogMode requested) {
    return ChangelogMode.insertOnly();
  }

  @Override
  public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
    return new DataStreamSinkProvider() {
      @Override
      public DataStreamSink<?> consumeDataStream(
          ProviderContext provider, DataStream<RowData> input) {
        MessageSink<RowData> sink = new MessageSink<>(table, name, rowType, row -> row, options);
        // The planner takes messages for inserts, whose order it need not keep.
        sink.checkOrder(input);
        return sink.addTo(input, provider.generateUid("frazil"));
      }
    };
  }

  @Override
  public DynamicTableSink copy() {
    return this;
  }

  @Override
  public String asSummaryString() {
    return "Frazil";
  }

  /** The options may hold a secret. */
  @Override
  public String toString() {
    return name;
  }
}
