package dev.frazil.flink.sink;

import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.row.RowHash;
import dev.frazil.flink.row.RowWriter;
import dev.frazil.flink.row.SortKey;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.RowType;

/**
 * The sink of one table. Its first edge must chain or shuffle exactly as that of Iceberg's own sink
 * does, because the generated ids of upstream operators depend on it.
 */
public final class TableSink extends OperatorSink<RowData> {
  private static final long serialVersionUID = 1L;

  private static final String REWRITE = "flink-maintenance.rewrite.enabled";

  private static final List<String> SETTINGS =
      List.of(
          "branch",
          "compression-codec",
          "compression-level",
          "distribution-mode",
          REWRITE,
          "overwrite-enabled",
          "table-refresh-interval",
          "target-file-size-bytes",
          "upsert-enabled",
          "write-format",
          "write-parallelism");

  private final RowType rowType;

  /**
   * Checks a write against its table.
   *
   * @param name what metrics and operator names call the table
   */
  public TableSink(
      TableHandle table,
      String name,
      RowType rowType,
      Map<String, String> options,
      List<String> keys) {
    super(
        WritePlan.create(table, WritePlan.Engine.FLINK, FlinkTypes.fields(rowType), options, keys),
        name);
    this.rowType = rowType;
  }

  /** The columns of the key, each as the names on its path. */
  public List<List<String>> keys() {
    return plan.keys();
  }

  @Override
  public DataStream<RowData> addPreWriteTopology(DataStream<RowData> input) {
    RowType type = rowType;
    RowDataSerializer serializer = new RowDataSerializer(type);
    DataStream<RowData> rows =
        throttled(input, row -> serializer.toBinaryRow(row).getSizeInBytes());
    WriteOperator.Intake<RowData> intake = writer -> new RowWriter(type, writer)::write;
    return switch (plan.distribution()) {
      case NONE -> write(input, rows, intake);
      case KEYS -> write(input, rows.keyBy(byKey(), Types.INT), intake);
      case PARTITION ->
          write(
              input, rows.keyBy(RowHash.ofPartition(type, plan.partitioning()), Types.INT), intake);
      case RANGE -> writeRanges(input, rows);
    };
  }

  private KeySelector<RowData, Integer> byKey() {
    return plan.slots().isEmpty()
        ? RowHash.ofKeys(rowType, plan.keys())
        : new Slot(RowHash.ofPartition(rowType, plan.slots()), plan.slotCount());
  }

  private DataStream<RowData> writeRanges(DataStream<RowData> input, DataStream<RowData> rows) {
    RowType type = rowType;
    // The default parallelism may not be known yet.
    int ranges =
        writers(input) > 0
            ? writers(input)
            : KeyGroupRangeAssignment.DEFAULT_LOWER_BOUND_MAX_PARALLELISM;
    TypeInformation<Tuple2<Integer, RowData>> routed = Types.TUPLE(Types.INT, rows.getType());
    var router =
        unkeyed(rows)
            .transform(
                "Range", routed, new RangeRouter(type, new SortKey(type, plan.order()), ranges));
    return write(
        input,
        identified(router, "range")
            .setParallelism(input.getParallelism())
            .partitionCustom((range, writers) -> range * writers / ranges, new Range()),
        writer -> {
          RowWriter out = new RowWriter(type, writer);
          return pair -> out.write(pair.f1);
        });
  }

  private record Range() implements KeySelector<Tuple2<Integer, RowData>, Integer> {
    @Override
    public Integer getKey(Tuple2<Integer, RowData> routed) {
      return routed.f0;
    }
  }

  /**
   * Adds the write options that the job's configuration sets. The given options take precedence.
   */
  public static Map<String, String> withSettings(
      Map<String, String> options, ReadableConfig configuration) {
    Map<String, String> all = new HashMap<>(options);
    List<String> names = new ArrayList<>(SETTINGS);
    configuration.toMap().keySet().stream()
        .filter(key -> key.startsWith("flink-maintenance."))
        .forEach(names::add);
    for (String option : names) {
      ConfigOption<String> setting = ConfigOptions.key(option).stringType().noDefaultValue();
      if (options.keySet().stream().noneMatch(option::equalsIgnoreCase)) {
        configuration
            .getOptional(
                option.equals(REWRITE) ? setting.withDeprecatedKeys("compaction-enabled") : setting)
            .ifPresent(value -> all.put(option, value));
      }
    }
    return all;
  }

  /** A key's slot. The core computes the same number, to tell which keys a writer owns. */
  private record Slot(RowHash hash, int count) implements KeySelector<RowData, Integer> {
    @Override
    public Integer getKey(RowData row) {
      return Math.floorMod(hash.getKey(row), count);
    }
  }
}
