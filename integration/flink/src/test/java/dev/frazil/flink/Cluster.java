package dev.frazil.flink;

import java.time.Duration;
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

/** One Flink cluster on loopback, for all tests. */
final class Cluster {
  private static final String LOOPBACK = "127.0.0.1";
  static final MiniCluster FLINK = start();

  private Cluster() {}

  private static MiniCluster start() {
    Configuration configuration =
        new Configuration()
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

  /** The same, restarted at once after a failure. */
  static Configuration restarting() {
    return configuration()
        .set(RestartStrategyOptions.RESTART_STRATEGY, "fixed-delay")
        .set(RestartStrategyOptions.RESTART_STRATEGY_FIXED_DELAY_ATTEMPTS, 50)
        .set(RestartStrategyOptions.RESTART_STRATEGY_FIXED_DELAY_DELAY, Duration.ofMillis(10));
  }
}
