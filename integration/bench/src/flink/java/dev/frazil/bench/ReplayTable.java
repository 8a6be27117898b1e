package dev.frazil.bench;

import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.source.DataStreamScanProvider;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableSourceFactory;

/** Shows {@link FlinkReplay} to SQL, as a changelog that the planner passes on as it is. */
public final class ReplayTable implements DynamicTableSourceFactory {
  static final String NAME = "replay";
  private static final AtomicReference<Worker.Write> NEXT = new AtomicReference<>();

  /** For Flink's service loader. */
  public ReplayTable() {}

  /** Chooses the rows of the next table. */
  static void replay(Worker.Write write) {
    NEXT.set(write);
  }

  private record Source(Worker.Write write) implements ScanTableSource, DataStreamScanProvider {
    @Override
    public ChangelogMode getChangelogMode() {
      return ChangelogMode.all();
    }

    @Override
    public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
      return this;
    }

    @Override
    public DataStream<RowData> produceDataStream(
        ProviderContext context, StreamExecutionEnvironment env) {
      return FlinkReplay.stream(env, write.cache(), write.blocks(), FlinkReplay.Rows.BINARY);
    }

    @Override
    public boolean isBounded() {
      return true;
    }

    @Override
    public DynamicTableSource copy() {
      return this;
    }

    @Override
    public String asSummaryString() {
      return NAME;
    }
  }

  @Override
  public DynamicTableSource createDynamicTableSource(Context context) {
    return new Source(NEXT.get());
  }

  @Override
  public String factoryIdentifier() {
    return NAME;
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of();
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }
}
