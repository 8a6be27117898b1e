package dev.frazil.flink.table;

import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.sink.TableSink;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.catalog.TableDistribution;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.sink.DataStreamSinkProvider;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.abilities.SupportsBucketing;
import org.apache.flink.table.connector.sink.abilities.SupportsOverwrite;
import org.apache.flink.table.connector.sink.abilities.SupportsPartitioning;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** The target of an {@code INSERT}. */
final class SqlSink
    implements DynamicTableSink, SupportsPartitioning, SupportsOverwrite, SupportsBucketing {
  static final String OVERWRITE = "overwrite-enabled";
  private static final String MODE = "changelog-mode";

  private final TableHandle table;
  private final String name;
  private final ResolvedSchema schema;
  private final Map<String, String> options;
  private final ReadableConfig configuration;
  private boolean onlyInserts;
  private boolean lacksRetractions;

  SqlSink(
      TableHandle table,
      String name,
      ResolvedSchema schema,
      Map<String, String> options,
      ReadableConfig configuration) {
    this.table = table;
    this.name = name;
    this.schema = schema;
    this.options = new HashMap<>(options);
    this.configuration = configuration;
  }

  /**
   * By default the official sink's answer, so that the planner builds the same operators before
   * ours.
   */
  @Override
  public ChangelogMode getChangelogMode(ChangelogMode requested) {
    // Flink 2 asks again with every kind, whatever the query has.
    onlyInserts |= requested.containsOnly(RowKind.INSERT);
    if (!requested.containsOnly(RowKind.INSERT) && takesUpserts()) {
      if (!requiresMoreThanKey()) {
        lacksRetractions = true;
        return ChangelogMode.upsert();
      }
      // Flink would refuse the nulls in a delete that has only its key. Flink 1 cannot be asked for
      // whole deletes without the other retractions, so there the two modes are equal.
      ChangelogMode wholeDeletes = withWholeDeletes(ChangelogMode.upsert());
      if (!wholeDeletes.equals(ChangelogMode.upsert())) {
        lacksRetractions = true;
        return wholeDeletes;
      }
    }
    return withWholeDeletes(requested);
  }

  private static ChangelogMode withWholeDeletes(ChangelogMode kinds) {
    ChangelogMode.Builder mode = ChangelogMode.newBuilder();
    kinds.getContainedKinds().forEach(mode::addContainedKind);
    return mode.build();
  }

  /** Whether a column outside the primary key is NOT NULL. */
  private boolean requiresMoreThanKey() {
    List<String> key = schema.getPrimaryKey().orElseThrow().getColumns();
    return schema.getColumns().stream()
        .filter(column -> column.isPersisted() && !key.contains(column.getName()))
        .anyMatch(column -> !column.getDataType().getLogicalType().isNullable());
  }

  /** Whether {@code changelog-mode} is upsert. The core checks the option's value later. */
  private boolean takesUpserts() {
    Map<String, String> settings = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    settings.putAll(options);
    if (!settings.containsKey(MODE) && !settings.containsKey("frazil." + MODE)) {
      settings.putAll(table.load().properties());
    }
    String mode = settings.getOrDefault(MODE, settings.getOrDefault("frazil." + MODE, ""));
    if (!mode.strip().equalsIgnoreCase("upsert")) {
      return false;
    }
    // Without the key, the planner could leave out the retractions of a query with another key.
    if (schema.getPrimaryKey().isEmpty() && !onlyInserts) {
      throw new FrazilException.InvalidArgument(
          "`%s` upsert needs the key of %s declared in Flink, as its PRIMARY KEY"
              .formatted(MODE, name));
    }
    return schema.getPrimaryKey().isPresent();
  }

  @Override
  public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
    if (Boolean.parseBoolean(options.get(OVERWRITE)) && !context.isBounded()) {
      throw new FrazilException.InvalidArgument(
          "INSERT OVERWRITE needs 'execution.runtime-mode'='batch'");
    }
    RowType rowType = FlinkTypes.rowType(schema);
    List<String> keys = Definitions.keys(schema);
    return new DataStreamSinkProvider() {
      @Override
      public DataStreamSink<?> consumeDataStream(
          ProviderContext provider, DataStream<RowData> input) {
        TableSink sink = new TableSink(table, name, rowType, options, keys);
        if (!sink.keys().isEmpty()) {
          KeyOrder order = new KeyOrder(input, rowType, sink.keys(), name);
          order.requireRowNumbers();
          if (lacksRetractions && !onlyInserts) {
            order.requireSafeJoins(MODE);
          }
          if (onlyInserts) {
            order.requireNoHiddenUpdates();
          } else if (keys.isEmpty()) {
            order.requireOneSubtask(configuration);
          }
        }
        return sink.addTo(input, provider.generateUid("frazil"));
      }
    };
  }

  /** The planner puts static partition values into the rows. */
  @Override
  public void applyStaticPartition(Map<String, String> partition) {}

  @Override
  public void applyOverwrite(boolean overwrite) {
    if (overwrite) {
      options.put(OVERWRITE, "true");
    }
  }

  @Override
  public Set<TableDistribution.Kind> listAlgorithms() {
    return Set.of(TableDistribution.Kind.HASH);
  }

  @Override
  public boolean requiresBucketCount() {
    return true;
  }

  @Override
  public DynamicTableSink copy() {
    SqlSink copy = new SqlSink(table, name, schema, options, configuration);
    copy.onlyInserts = onlyInserts;
    copy.lacksRetractions = lacksRetractions;
    return copy;
  }

  @Override
  public String asSummaryString() {
    return "Frazil";
  }
}
