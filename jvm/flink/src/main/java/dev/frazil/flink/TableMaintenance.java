package dev.frazil.flink;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Maintainer;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.flink.procedure.MaintenanceSource;
import dev.frazil.flink.table.HadoopSettings;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/**
 * Maintains a table from a streaming job, which need not write it. It takes no lock, since passes
 * that run at once can only repeat each other's work.
 *
 * <pre>{@code
 * TableMaintenance.forTable(env, "file:///data/lake/db/orders")
 *     .add(RewriteDataFiles.builder().scheduleOnInterval(Duration.ofMinutes(10)))
 *     .add(ExpireSnapshots.builder().retainLast(10))
 *     .append();
 * }</pre>
 */
public final class TableMaintenance {
  private final StreamExecutionEnvironment env;
  private final TableHandle table;
  private final List<MaintenanceTask<?>> tasks = new ArrayList<>();
  private final Map<String, String> options = new HashMap<>();
  private Duration rateLimit;
  private String uidSuffix;

  private TableMaintenance(StreamExecutionEnvironment env, TableHandle table) {
    this.env = env;
    this.table = table.withDefaults(HadoopSettings.of(env.getConfiguration()));
  }

  /** For the table whose {@code metadata} folder lies under {@code location}. */
  public static TableMaintenance forTable(StreamExecutionEnvironment env, String location) {
    return new TableMaintenance(env, TableHandle.atPath(location, Map.of()));
  }

  /** For a table in a catalog, which is named as for {@link FrazilSink.Builder#table}. */
  public static TableMaintenance forTable(
      StreamExecutionEnvironment env, Map<String, String> catalogProperties, String name) {
    return new TableMaintenance(env, Catalog.of(catalogProperties).table(name));
  }

  public TableMaintenance add(MaintenanceTask<?> task) {
    tasks.add(task);
    return this;
  }

  /** The least time between passes, and the interval of each task that has none. */
  public TableMaintenance rateLimit(Duration time) {
    rateLimit = time;
    return this;
  }

  /** Ends the ids of the operators, which have no state. */
  public TableMaintenance uidSuffix(String suffix) {
    uidSuffix = suffix;
    return this;
  }

  /** Is logged and passed over, since there is no lock. */
  public TableMaintenance lockCheckDelay(Duration time) {
    options.put("flink-maintenance.lock-check-delay-seconds", Long.toString(time.toSeconds()));
    return this;
  }

  /** Is logged and passed over, since a pass runs on one thread. */
  public TableMaintenance parallelism(int parallelism) {
    options.put("flink-maintenance.parallelism", Integer.toString(parallelism));
    return this;
  }

  /**
   * Checks the tasks against the table, and adds them to the job.
   *
   * @throws dev.frazil.bridge.FrazilException naming the table or option at fault
   */
  public void append() {
    if (tasks.isEmpty()) {
      throw new IllegalStateException("Add a task with add(...) before append()");
    }
    Map<String, String> all = new HashMap<>(options);
    // The plan writes no rows, so the table's settings for those must not get it refused.
    all.putAll(Map.of("upsert-enabled", "false", "write-format", "parquet"));
    tasks.forEach(task -> all.putAll(task.options(rateLimit)));
    WritePlan plan =
        WritePlan.create(table, WritePlan.Engine.FLINK, table.load().columns(), all, List.of());
    if (!Maintainer.isEnabled(plan)) {
      throw new IllegalStateException("Every task has been turned off");
    }
    var source =
        env.fromSource(
                new MaintenanceSource(plan),
                WatermarkStrategy.noWatermarks(),
                "Maintain " + table,
                Types.VOID)
            .setParallelism(1);
    var sink = source.sinkTo(new DiscardingSink<>()).setParallelism(1);
    if (uidSuffix != null) {
      source.uid("frazil-maintenance-" + uidSuffix);
      sink.uid("frazil-maintenance-end-" + uidSuffix);
    }
  }
}
