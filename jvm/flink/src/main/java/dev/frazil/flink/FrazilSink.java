package dev.frazil.flink;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.row.ExternalRows;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.sink.MessageSink;
import dev.frazil.flink.sink.TableSink;
import dev.frazil.flink.table.HadoopSettings;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;

/**
 * Writes a stream of rows into an Iceberg table, exactly once.
 *
 * <pre>{@code
 * FrazilSink.forRowData(rows).table("file:///data/lake/db/orders").upsert(true).append();
 * }</pre>
 */
public final class FrazilSink {
  private FrazilSink() {}

  /** Starts a sink for rows that have the table's columns, in the table's order. */
  public static Builder forRowData(DataStream<RowData> input) {
    return new Builder(input);
  }

  /**
   * Starts a sink for {@link Row}s with these columns, which are matched to the table's by name.
   */
  public static Builder forRow(DataStream<Row> input, ResolvedSchema schema) {
    DataType type = schema.toPhysicalRowDataType();
    return builderFor(
            input,
            new ExternalRows.ToInternal(type),
            InternalTypeInfo.of(FlinkTypes.rowType(schema)))
        .resolvedSchema(schema);
  }

  /** Starts a sink for records of any type, each of which {@code mapper} turns into a row. */
  public static <T> Builder builderFor(
      DataStream<T> input, MapFunction<T, RowData> mapper, TypeInformation<RowData> rowType) {
    // At another parallelism, the changes of one key could overtake each other.
    return forRowData(input.map(mapper, rowType).setParallelism(input.getParallelism()));
  }

  /** The sink's settings. Each method that sets an option replaces an earlier value. */
  public static final class Builder {
    private final DataStream<RowData> input;
    private final Map<String, String> options = new HashMap<>();
    private TableHandle table;
    private RowType rowType;
    private List<String> keys = List.of();
    private boolean takesZonesOfTable;

    private Builder(DataStream<RowData> input) {
      this.input = Objects.requireNonNull(input, "input");
    }

    /** The table whose {@code metadata} folder lies under {@code location}. */
    public Builder table(String location) {
      table = TableHandle.atPath(location, Map.of());
      return this;
    }

    /**
     * A table in a catalog.
     *
     * @param catalogProperties what {@code CREATE CATALOG} takes, less {@code type}
     * @param name the namespace and the table, joined by dots
     */
    public Builder table(Map<String, String> catalogProperties, String name) {
      table = Catalog.of(catalogProperties).table(name);
      return this;
    }

    /**
     * The columns that the rows have, if not the table's. They are matched by name. With {@code
     * schema-sync} evolve, the default is the stream's own row type.
     */
    public Builder resolvedSchema(ResolvedSchema schema) {
      rowType = FlinkTypes.rowType(schema);
      return this;
    }

    /** For input whose types do not say whether a timestamp has a zone. */
    Builder withZonesOfTable() {
      takesZonesOfTable = true;
      return this;
    }

    /** The key, if not the table's identifier fields. */
    public Builder equalityFieldColumns(List<String> columns) {
      keys = columns == null ? List.of() : List.copyOf(columns);
      return this;
    }

    /** Sets {@code upsert-enabled}. */
    public Builder upsert(boolean enabled) {
      return set("upsert-enabled", Boolean.toString(enabled));
    }

    /** Sets {@code overwrite-enabled}: a bounded job replaces the partitions that it writes. */
    public Builder overwrite(boolean enabled) {
      return set("overwrite-enabled", Boolean.toString(enabled));
    }

    /** Sets {@code distribution-mode}: none, hash or range. */
    public Builder distributionMode(String mode) {
      return set("distribution-mode", mode);
    }

    /** Sets {@code write-parallelism}. */
    public Builder writeParallelism(int parallelism) {
      return set("write-parallelism", Integer.toString(parallelism));
    }

    /** Sets {@code branch}. */
    public Builder toBranch(String branch) {
      return set("branch", branch);
    }

    /** Sets {@code uid-suffix}, so that the sink finds its state after the job has changed. */
    public Builder uidSuffix(String suffix) {
      return set("uid-suffix", suffix);
    }

    /** Adds an entry to the summary of every snapshot. */
    public Builder setSnapshotProperty(String key, String value) {
      return set("snapshot-property." + key, value);
    }

    /** Has the sink compact its table, with these {@code flink-maintenance.*} options. */
    public Builder rewriteDataFiles(Map<String, String> config) {
      return set("flink-maintenance.rewrite.enabled", "true").setAll(config);
    }

    /** Has the sink expire snapshots, with these {@code flink-maintenance.*} options. */
    public Builder expireSnapshots(Map<String, String> config) {
      return set("flink-maintenance.expire-snapshots.enabled", "true").setAll(config);
    }

    /** Has the sink delete orphan files, with these {@code flink-maintenance.*} options. */
    public Builder deleteOrphanFiles(Map<String, String> config) {
      return set("flink-maintenance.delete-orphan-files.enabled", "true").setAll(config);
    }

    /** Sets a write option. */
    public Builder set(String option, String value) {
      options.put(Objects.requireNonNull(option, "option"), Objects.requireNonNull(value, option));
      return this;
    }

    /** Sets write options. */
    public Builder setAll(Map<String, String> all) {
      all.forEach(this::set);
      return this;
    }

    /**
     * Checks the settings against the table, and adds the sink to the job.
     *
     * @throws dev.frazil.bridge.FrazilException naming the table, column or option at fault
     */
    public DataStreamSink<RowData> append() {
      if (table == null) {
        throw new IllegalStateException("Name the table with table(...) before append()");
      }
      TableHandle target =
          table.withDefaults(HadoopSettings.of(input.getExecutionEnvironment().getConfiguration()));
      if (options.keySet().stream().anyMatch("changelog-mode"::equalsIgnoreCase)) {
        throw new FrazilException.InvalidArgument(
            "`changelog-mode` is for SQL. A DataStream sink takes the rows that it is given");
      }
      boolean takesMessages = options.containsKey(WritePlan.MESSAGE_FORMAT);
      RowType type = rowType;
      if (type == null
          && input.getType() instanceof InternalTypeInfo<?> stated
          && (takesMessages || evolves(target))) {
        type = stated.toRowType();
      } else if (type == null && takesMessages) {
        throw new IllegalStateException("Give the messages' columns with resolvedSchema(...)");
      } else if (type == null) {
        type = FlinkTypes.rowType(target.load().columns());
      } else if (takesZonesOfTable && !takesMessages && target.exists()) {
        type = FlinkTypes.withZonesOf(type, target.load().columns());
      }
      if (takesMessages && !keys.isEmpty()) {
        set("upsert-keys", String.join(",", keys));
      }
      Map<String, String> all =
          TableSink.withSettings(options, input.getExecutionEnvironment().getConfiguration());
      return takesMessages
          ? new MessageSink<RowData>(target, target.toString(), type, row -> row, all).addTo(input)
          : new TableSink(target, target.toString(), type, all, keys).addTo(input);
    }

    private boolean evolves(TableHandle target) {
      String sync = options.get("schema-sync");
      return "evolve"
          .equalsIgnoreCase(
              sync != null ? sync : target.load().properties().get("frazil.schema-sync"));
    }
  }
}
