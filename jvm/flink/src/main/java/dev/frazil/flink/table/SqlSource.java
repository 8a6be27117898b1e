package dev.frazil.flink.table;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.TableRef;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.source.TableLookup;
import dev.frazil.flink.source.TableSource;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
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
  /** Read options may also be job settings under this prefix. */
  private static final String SETTINGS = "connector.iceberg.";

  private static final String CHANGELOG_PROPERTY = "frazil.changelog";

  private final TableRef table;
  private final Reading reading;
  private final String name;
  private final ResolvedSchema schema;
  private final Map<String, String> options;
  private final Map<String, String> configuration;
  private RowType rowType;
  private Filter filter = Filter.UNKNOWN;

  SqlSource(
      TableRef table,
      Reading reading,
      String name,
      ResolvedSchema schema,
      Map<String, String> options,
      Map<String, String> configuration) {
    this.table = table;
    this.reading = reading;
    this.name = name;
    this.schema = schema;
    this.options = new HashMap<>(options);
    this.configuration = configuration;
    configuration.forEach(
        (key, value) -> {
          if (key.startsWith(SETTINGS)) {
            this.options.putIfAbsent(key.substring(SETTINGS.length()), value);
          }
        });
    // Flink must know the kinds of rows before the core sees the table's properties.
    this.options.putIfAbsent(CHANGELOG_PROPERTY, "false");
    rowType = FlinkTypes.rowType(schema);
  }

  private boolean isChangelog() {
    Map<String, String> anyCase = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    anyCase.putAll(new TreeMap<>(options));
    return Boolean.parseBoolean(
        anyCase.getOrDefault("changelog", options.get(CHANGELOG_PROPERTY)).strip());
  }

  @Override
  public ChangelogMode getChangelogMode() {
    return isChangelog() ? ChangelogMode.all() : ChangelogMode.insertOnly();
  }

  @Override
  public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
    List<String> keys = Definitions.keys(schema);
    TableSource source = new TableSource(table, name, rowType, options, filter, keys, reading);
    return new DataStreamScanProvider() {
      @Override
      public DataStream<RowData> produceDataStream(
          ProviderContext provider, StreamExecutionEnvironment env) {
        DataStreamSource<RowData> stream = source.addTo(env, configuration);
        provider.generateUid("frazil-source").ifPresent(stream::uid);
        return stream;
      }

      @Override
      public boolean isBounded() {
        return !source.isStreaming();
      }
    };
  }

  @Override
  public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
    if (reading.isListing()) {
      throw new FrazilException.Unsupported("A metadata table cannot be looked up");
    }
    return LookupFunctionProvider.of(
        new TableLookup(table, rowType, options, filter, context.getKeys()));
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
    if (!isChangelog()) {
      options.put("limit", Long.toString(limit));
    }
  }

  @Override
  public void applySourceWatermark() {
    if (!options.containsKey("watermark-column")) {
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
