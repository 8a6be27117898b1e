package dev.frazil.flink.table;

import dev.frazil.bridge.TableRef;
import dev.frazil.flink.sink.TableSink;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.catalog.UniqueConstraint;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DataStreamSinkProvider;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.abilities.SupportsPartitioning;
import org.apache.flink.table.types.logical.RowType;

/** The target of an {@code INSERT INTO}. */
record SqlSink(TableRef table, String name, ResolvedSchema schema, Map<String, String> options)
    implements DynamicTableSink, SupportsPartitioning {

  /** The official sink's answer, so that the planner builds the same operators before ours. */
  @Override
  public ChangelogMode getChangelogMode(ChangelogMode requested) {
    ChangelogMode.Builder mode = ChangelogMode.newBuilder();
    requested.getContainedKinds().forEach(mode::addContainedKind);
    return mode.build();
  }

  @Override
  public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
    RowType rowType = (RowType) schema.toPhysicalRowDataType().getLogicalType();
    List<String> keys = schema.getPrimaryKey().map(UniqueConstraint::getColumns).orElse(List.of());
    return (DataStreamSinkProvider)
        (provider, input) ->
            new TableSink(table, name, rowType, options, keys)
                .addTo(input, provider.generateUid("frazil"));
  }

  /** The planner puts static partition values into the rows. */
  @Override
  public void applyStaticPartition(Map<String, String> partition) {}

  @Override
  public DynamicTableSink copy() {
    return new SqlSink(table, name, schema, options);
  }

  @Override
  public String asSummaryString() {
    return "Frazil";
  }
}
