package dev.frazil.flink.source;

import dev.frazil.bridge.Field;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.row.TableLineage;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.java.typeutils.ResultTypeQueryable;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.streaming.api.datastream.DataStreamSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.lineage.LineageVertex;
import org.apache.flink.streaming.api.lineage.LineageVertexProvider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.TimeUtils;

/** The source behind {@code FrazilSource} and SQL. */
public final class TableSource
    implements Source<RowData, TableSplit, EnumeratorState>,
        ResultTypeQueryable<RowData>,
        LineageVertexProvider {
  private static final long serialVersionUID = 1L;
  private static final ConfigOption<Boolean> INFER =
      ConfigOptions.key("table.exec.iceberg.infer-source-parallelism")
          .booleanType()
          .defaultValue(true);
  private static final ConfigOption<Integer> INFER_MAX =
      ConfigOptions.key(INFER.key() + ".max").intType().defaultValue(100);

  /** Read options may also be job settings under this prefix. */
  private static final String SETTINGS = "connector.iceberg.";

  private final ScanPlan plan;
  private final String name;
  private final RowType rowType;
  private final boolean streaming;
  private final Duration monitorInterval;
  private final long limit;

  /**
   * Fixed with the job, so that a restart before its first checkpoint cannot move the start. It is
   * empty if an option names the snapshot, which may have expired by the time of a restore.
   */
  private final String initialOffset;

  /**
   * Checks a read against its table.
   *
   * @param name what metrics and operator names call the table
   * @param type the columns, or null for all
   */
  public TableSource(
      TableHandle table,
      String name,
      RowType type,
      Map<String, String> options,
      Filter filter,
      List<String> keys,
      Reading reading) {
    ScanPlan whole =
        new ScanPlan(
            table, new ScanPlan.Request(WritePlan.Engine.FLINK, options).returning(reading));
    this.name = name;
    rowType = type != null ? type : FlinkTypes.rowType(whole.planInfo().columns());
    streaming = whole.flag("streaming", false);
    limit = whole.number("limit", -1);
    monitorInterval = interval(whole, "monitor-interval");
    List<Field> columns = new ArrayList<>(FlinkTypes.fields(rowType));
    if (whole.planInfo().changelog()) {
      columns.add(new Field("_row_kind", Type.of(Type.Kind.INT), false));
    }
    plan =
        new ScanPlan(
            table,
            new ScanPlan.Request(
                WritePlan.Engine.FLINK, options, columns, filter, keys, limit, reading));
    Map<String, String> own = plan.planInfo().options();
    boolean isNamed = own.containsKey("start-snapshot-id") || own.containsKey("start-tag");
    if (streaming && isNamed) {
      // This refuses the options that no stream takes.
      plan.newest();
    }
    initialOffset = streaming && !isNamed ? plan.initialOffset() : "";
  }

  /** The options, over those in the job's configuration. */
  public static Map<String, String> withSettings(
      Map<String, String> options, ReadableConfig configuration) {
    Map<String, String> all = new TreeMap<>(options);
    configuration
        .toMap()
        .forEach(
            (key, value) -> {
              String option = key.startsWith(SETTINGS) ? key.substring(SETTINGS.length()) : null;
              if (option != null && options.keySet().stream().noneMatch(option::equalsIgnoreCase)) {
                all.put(option, value);
              }
            });
    return all;
  }

  /** A minute by default. */
  static Duration interval(ScanPlan plan, String option) {
    String text = plan.planInfo().options().getOrDefault(option, "60s");
    try {
      return Duration.ofMillis(Math.max(1, TimeUtils.parseDuration(text).toMillis()));
    } catch (IllegalArgumentException e) {
      throw new FrazilException.InvalidArgument(
          "`" + option + "` must be a duration such as 10s, not '" + text + "'");
    }
  }

  /** Adds the source to a job. A batch read gets a reader for each split, up to a maximum. */
  public DataStreamSource<RowData> addTo(
      StreamExecutionEnvironment env, ReadableConfig configuration) {
    DataStreamSource<RowData> stream =
        env.fromSource(this, WatermarkStrategy.noWatermarks(), "Frazil " + name, getProducedType());
    if (configuration.get(INFER) && !streaming && !plan.planInfo().changelog()) {
      int most = configuration.get(INFER_MAX);
      most = env.getMaxParallelism() > 0 ? Math.min(most, env.getMaxParallelism()) : most;
      stream.setParallelism(
          Math.max(1, Math.min(most, plan.batch(Filter.UNKNOWN, 1).splits().size())));
    }
    return stream;
  }

  ScanPlan plan() {
    return plan;
  }

  RowType rowType() {
    return rowType;
  }

  String initialOffset() {
    return initialOffset.isEmpty() ? plan.initialOffset() : initialOffset;
  }

  String name() {
    return name;
  }

  public boolean isStreaming() {
    return streaming;
  }

  Duration monitorInterval() {
    return monitorInterval;
  }

  long limit() {
    return limit;
  }

  @Override
  public LineageVertex getLineageVertex() {
    return new TableLineage(name, getBoundedness());
  }

  @Override
  public Boundedness getBoundedness() {
    return streaming ? Boundedness.CONTINUOUS_UNBOUNDED : Boundedness.BOUNDED;
  }

  @Override
  public TypeInformation<RowData> getProducedType() {
    return InternalTypeInfo.of(rowType);
  }

  @Override
  public SourceReader<RowData, TableSplit> createReader(SourceReaderContext context) {
    return new SplitReader(this, context);
  }

  @Override
  public SplitEnumerator<TableSplit, EnumeratorState> createEnumerator(
      SplitEnumeratorContext<TableSplit> context) {
    int readers = context.currentParallelism();
    return restoreEnumerator(
        context, new EnumeratorState("", List.of(), readers, readers, 0, 0, Map.of()));
  }

  @Override
  public SplitEnumerator<TableSplit, EnumeratorState> restoreEnumerator(
      SplitEnumeratorContext<TableSplit> context, EnumeratorState state) {
    if (!state.offset().isEmpty() && streaming == state.offset().equals(EnumeratorState.PLANNED)) {
      throw new FrazilException.InvalidArgument(
          "`streaming` has changed since the state of " + name + " was saved");
    }
    return new Enumerator(this, context, state);
  }

  @Override
  public SimpleVersionedSerializer<TableSplit> getSplitSerializer() {
    return TableSplit.SERIALIZER;
  }

  @Override
  public SimpleVersionedSerializer<EnumeratorState> getEnumeratorCheckpointSerializer() {
    return EnumeratorState.SERIALIZER;
  }
}
