package dev.frazil.flink;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.FlinkVersion;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.DeploymentOptions;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.MetricOptions;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.CollectionUtil;
import org.apache.iceberg.util.ThreadPools;

/** One Flink cluster on loopback, for all tests. */
final class Cluster {
  private static final String LOOPBACK = "127.0.0.1";
  static final boolean IS_FLINK_1 = FlinkVersion.current() == FlinkVersion.v1_20;
  static final MiniCluster FLINK = start(new Configuration());

  static {
    // The bare tests run without Iceberg Java.
    if (Cluster.class.getResource("/org/apache/iceberg/util/ThreadPools.class") != null) {
      startIcebergsThreads();
    }
  }

  /**
   * Iceberg's shared pools start a thread for each of their first tasks. If an official job gave
   * them those, the threads would keep its class loader, and fail later tests once that is closed.
   */
  private static void startIcebergsThreads() {
    for (int i = 0; i < ThreadPools.WORKER_THREAD_POOL_SIZE; i++) {
      ThreadPools.getWorkerPool().execute(() -> {});
    }
    for (int i = 0; i < ThreadPools.DELETE_WORKER_THREAD_POOL_SIZE; i++) {
      ThreadPools.getDeleteWorkerPool().execute(() -> {});
    }
  }

  private Cluster() {}

  /** Another cluster, for the settings that a job cannot choose. */
  static MiniCluster start(Configuration settings) {
    Configuration configuration =
        new Configuration(settings)
            .set(JobManagerOptions.BIND_HOST, LOOPBACK)
            .set(TaskManagerOptions.BIND_HOST, LOOPBACK)
            .set(RestOptions.BIND_ADDRESS, LOOPBACK)
            .set(RestOptions.ADDRESS, LOOPBACK)
            .set(RestOptions.BIND_PORT, "0");
    MetricOptions.forReporter(configuration, "test")
        .set(MetricOptions.REPORTER_FACTORY_CLASS, Metrics.class.getName());
    MiniCluster cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(configuration)
                .setCommonBindAddress(LOOPBACK)
                .setHaServices(MiniCluster.HaServices.WITH_LEADERSHIP_CONTROL)
                .setNumSlotsPerTaskManager(8)
                .build());
    try {
      cluster.start();
    } catch (Exception e) {
      throw new IllegalStateException(e);
    }
    return cluster;
  }

  /** The settings of a job that is submitted to this cluster, and not restarted. */
  static Configuration configuration() {
    return new Configuration()
        .set(DeploymentOptions.TARGET, "remote")
        .set(RestOptions.ADDRESS, LOOPBACK)
        .set(RestOptions.PORT, FLINK.getRestAddress().join().getPort())
        .set(CoreOptions.DEFAULT_PARALLELISM, 2)
        .set(RestartStrategyOptions.RESTART_STRATEGY, "none");
  }

  /** SQL with the catalogs {@code frazil} and {@code iceberg} over one warehouse. */
  static StreamTableEnvironment tables(StreamExecutionEnvironment env, Path warehouse) {
    Configuration configuration = Configuration.fromMap(env.getConfiguration().toMap());
    StreamTableEnvironment sql =
        StreamTableEnvironment.create(
            env, EnvironmentSettings.newInstance().withConfiguration(configuration).build());
    for (String type : List.of("frazil", "iceberg")) {
      sql.executeSql(
          "CREATE CATALOG %s WITH ('type'='%1$s', 'catalog-type'='hadoop', 'warehouse'='file://%s')"
              .formatted(type, warehouse));
    }
    return sql;
  }

  /** Properties as the content of a WITH clause. */
  static String options(Map<String, String> properties) {
    return properties.entrySet().stream()
        .map(entry -> "'%s'='%s'".formatted(entry.getKey(), entry.getValue()))
        .collect(Collectors.joining(", "));
  }

  /** The settings of a job that is restarted at once after a failure. */
  static Configuration restarting() {
    return configuration()
        .set(RestartStrategyOptions.RESTART_STRATEGY, "fixed-delay")
        .set(RestartStrategyOptions.RESTART_STRATEGY_FIXED_DELAY_ATTEMPTS, 50)
        .set(RestartStrategyOptions.RESTART_STRATEGY_FIXED_DELAY_DELAY, Duration.ofMillis(10));
  }

  /** Runs a statement to its end, and returns its rows as text. */
  static List<String> run(TableEnvironment sql, String statement) throws Exception {
    TableResult result = sql.executeSql(statement);
    if (!statement.startsWith("SELECT")) {
      result.await();
    }
    return CollectionUtil.iteratorToList(result.collect()).stream().map(Row::toString).toList();
  }
}
