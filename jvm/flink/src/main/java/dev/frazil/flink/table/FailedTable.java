package dev.frazil.flink.table;

import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.ScanTableSource;

/**
 * Throws a factory's failure once the planner uses the table. Flink adds a table's options to what
 * a factory throws, and does not know that {@code credential} or a header is a secret.
 */
record FailedTable(RuntimeException failure) implements DynamicTableSink, ScanTableSource {
  @Override
  public ChangelogMode getChangelogMode() {
    throw failure;
  }

  @Override
  public ChangelogMode getChangelogMode(ChangelogMode requested) {
    throw failure;
  }

  @Override
  public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
    throw failure;
  }

  @Override
  public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
    throw failure;
  }

  @Override
  public FailedTable copy() {
    throw failure;
  }

  @Override
  public String asSummaryString() {
    return "Frazil";
  }
}
