package dev.frazil.flink;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Reading;
import dev.frazil.bridge.TableHandle;
import dev.frazil.flink.row.ExternalRows;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.source.TableSource;
import dev.frazil.flink.table.HadoopSettings;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSource;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.ExternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.utils.TypeConversions;
import org.apache.flink.types.Row;

/**
 * Reads an Iceberg table: a snapshot, a stream of appends, or a changelog.
 *
 * <pre>{@code
 * FrazilSource.forRowData().table("file:///data/lake/db/orders").streaming(true).buildStream(env);
 * }</pre>
 */
public final class FrazilSource {
  private FrazilSource() {}

  /** Starts a source of rows that have the table's columns, in the table's order. */
  public static Builder forRowData() {
    return new Builder();
  }

  /** The source's settings. Each method that sets an option replaces an earlier value. */
  public static final class Builder {
    private final Map<String, String> options = new HashMap<>();
    private TableHandle table;
    private RowType rowType;
    private boolean takesZonesOfTable;

    private Builder() {}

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

    /** Reads only these columns, by name. A row type among them may have only some fields. */
    public Builder project(ResolvedSchema schema) {
      rowType = FlinkTypes.rowType(schema);
      return this;
    }

    /** For a projection whose types do not say whether a timestamp has a zone. */
    Builder withZonesOfTable() {
      takesZonesOfTable = true;
      return this;
    }

    /** Sets {@code streaming}. */
    public Builder streaming(boolean streaming) {
      return set("streaming", Boolean.toString(streaming));
    }

    /** Sets {@code changelog}. */
    public Builder changelog(boolean changelog) {
      return set("changelog", Boolean.toString(changelog));
    }

    /** Sets {@code starting-strategy}. */
    public Builder streamingStartingStrategy(String strategy) {
      return set("starting-strategy", strategy);
    }

    /** Sets {@code monitor-interval}. */
    public Builder monitorInterval(Duration interval) {
      return set("monitor-interval", interval.toMillis() + "ms");
    }

    /** Sets {@code snapshot-id}. */
    public Builder useSnapshotId(long id) {
      return set("snapshot-id", Long.toString(id));
    }

    /** Sets {@code start-snapshot-id}. */
    public Builder startSnapshotId(long id) {
      return set("start-snapshot-id", Long.toString(id));
    }

    /** Sets {@code end-snapshot-id}. */
    public Builder endSnapshotId(long id) {
      return set("end-snapshot-id", Long.toString(id));
    }

    /** Sets {@code branch}. */
    public Builder branch(String branch) {
      return set("branch", branch);
    }

    /** Sets {@code watermark-column}. */
    public Builder watermarkColumn(String column) {
      return set("watermark-column", column);
    }

    /** Sets a read option. */
    public Builder set(String option, String value) {
      options.put(Objects.requireNonNull(option, "option"), Objects.requireNonNull(value, option));
      return this;
    }

    /** Sets read options. */
    public Builder setAll(Map<String, String> all) {
      all.forEach(this::set);
      return this;
    }

    /**
     * Checks the settings against the table, and returns a source for {@code fromSource}.
     *
     * @throws dev.frazil.bridge.FrazilException naming the table, column or option at fault
     */
    public Source<RowData, ?, ?> build() {
      return source(GlobalConfiguration.loadConfiguration());
    }

    /** The same, added to a job. The parallelism of a batch read is inferred from its size. */
    public DataStreamSource<RowData> buildStream(StreamExecutionEnvironment env) {
      return source(env.getConfiguration()).addTo(env, env.getConfiguration());
    }

    /** As {@link #buildStream}, with {@link Row}s. */
    public DataStream<Row> buildRowStream(StreamExecutionEnvironment env) {
      DataStreamSource<RowData> rows = buildStream(env);
      DataType type =
          TypeConversions.fromLogicalToDataType(
              ((InternalTypeInfo<RowData>) rows.getType()).toRowType());
      return rows.map(new ExternalRows.ToExternal(type), ExternalTypeInfo.of(type))
          .setParallelism(rows.getParallelism());
    }

    private TableSource source(ReadableConfig configuration) {
      if (table == null) {
        throw new IllegalStateException("Name the table with table(...) first");
      }
      TableHandle from = table.withDefaults(HadoopSettings.of(configuration));
      return new TableSource(
          from,
          from.toString(),
          takesZonesOfTable ? FlinkTypes.withZonesOf(rowType, from.load().columns()) : rowType,
          TableSource.withSettings(options, configuration),
          Filter.UNKNOWN,
          List.of(),
          Reading.ROWS);
    }
  }
}
