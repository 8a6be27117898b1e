package dev.frazil.flink.table;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.TableHandle;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.source.TableLookup;
import dev.frazil.flink.source.TableSource;
import java.util.List;
import java.util.Optional;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.source.DataStreamScanProvider;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.connector.source.abilities.SupportsFilterPushDown;
import org.apache.flink.table.connector.source.abilities.SupportsLimitPushDown;
import org.apache.flink.table.connector.source.abilities.SupportsProjectionPushDown;
import org.apache.flink.table.connector.source.abilities.SupportsSourceWatermark;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.expressions.ResolvedExpression;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;

/** A table in a {@code FROM} clause. Flink applies every filter itself too. */
final class SqlSource
    implements ScanTableSource,
        LookupTableSource,
        SupportsProjectionPushDown,
        SupportsFilterPushDown,
        SupportsLimitPushDown,
        SupportsSourceWatermark {
  private final TableHandle table;
  private final Reading reading;
  private final String name;
  private final ResolvedSchema schema;
  private ReadOptions options;
  private final ReadableConfig configuration;
  private RowType rowType;
  private Filter filter = Filter.UNKNOWN;

  SqlSource(
      TableHandle table,
      Reading reading,
      String name,
      ResolvedSchema schema,
      ReadOptions options,
      ReadableConfig configuration) {
    this.table = table;
    this.reading = reading;
    this.name = name;
    this.schema = schema;
    this.options = options;
    this.configuration = configuration;
    rowType = FlinkTypes.rowType(schema);
  }

  @Override
  public ChangelogMode getChangelogMode() {
    return options.isChangelog() ? ChangelogMode.all() : ChangelogMode.insertOnly();
  }

  @Override
  public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
    List<String> keys = Definitions.keys(schema);
    TableSource source =
        new TableSource(
            table, name, rowType, options.forScan(configuration), filter, keys, reading);
    return new DataStreamScanProvider() {
      @Override
      public DataStream<RowData> produceDataStream(
          ProviderContext provider, StreamExecutionEnvironment env) {
        Replacement.forget();
        DataStreamSource<RowData> stream = source.addTo(env, configuration);
        provider.generateUid("frazil-source").ifPresent(stream::uid);
        return stream;
      }

      @Override
      public boolean isBounded() {
        return !source.isStreaming();
      }

      @Override
      public Optional<Integer> getParallelism() {
        return options.parallelism();
      }
    };
  }

  @Override
  public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
    if (reading.isMetadataTable()) {
      throw new FrazilException.Unsupported("A metadata table cannot be looked up");
    }
    return LookupFunctionProvider.of(
        new TableLookup(table, rowType, options.forLookup(), filter, context.getKeys()));
  }

  @Override
  public boolean supportsNestedProjection() {
    return false;
  }

  @Override
  public void applyProjection(int[][] fields, DataType produced) {
    rowType = (RowType) produced.getLogicalType();
  }

  @Override
  public Result applyFilters(List<ResolvedExpression> filters) {
    filter = Filter.and(filters.stream().map(SqlFilters::translate).toList());
    return Result.of(filters, filters);
  }

  @Override
  public void applyLimit(long limit) {
    if (!options.isChangelog()) {
      options = options.with("limit", Long.toString(limit));
    }
  }

  @Override
  public void applySourceWatermark() {
    if (!options.has("watermark-column")) {
      throw new FrazilException.InvalidArgument(
          "SOURCE_WATERMARK() needs the option `watermark-column`");
    }
  }

  @Override
  public DynamicTableSource copy() {
    SqlSource copy = new SqlSource(table, reading, name, schema, options, configuration);
    copy.rowType = rowType;
    copy.filter = filter;
    return copy;
  }

  @Override
  public String asSummaryString() {
    return "Frazil";
  }
}
