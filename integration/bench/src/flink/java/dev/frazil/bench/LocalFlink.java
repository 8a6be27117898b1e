package dev.frazil.bench;

import java.time.Duration;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.MetricOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.configuration.WebOptions;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** A Flink cluster inside this JVM. It starts once, so that a job's time holds no start-up. */
public final class LocalFlink {
  private static final String LOOPBACK = "127.0.0.1";

  private final Configuration configuration = new Configuration();
  private final MiniCluster cluster;

  public LocalFlink(Duration checkpointInterval) throws Exception {
    configuration
        .set(CoreOptions.DEFAULT_PARALLELISM, Dataset.PARTS)
        .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, checkpointInterval)
        // Without the pause, Flink takes the first checkpoint at a random time.
        .set(CheckpointingOptions.MIN_PAUSE_BETWEEN_CHECKPOINTS, checkpointInterval)
        .set(PipelineOptions.OBJECT_REUSE, true)
        .set(RestartStrategyOptions.RESTART_STRATEGY, "none")
        .set(JobManagerOptions.BIND_HOST, LOOPBACK)
        .set(TaskManagerOptions.BIND_HOST, LOOPBACK)
        .set(RestOptions.BIND_ADDRESS, LOOPBACK)
        .set(RestOptions.BIND_PORT, "0")
        .set(WebOptions.SUBMIT_ENABLE, false);
    MetricOptions.forReporter(configuration, "peaks")
        .set(MetricOptions.REPORTER_FACTORY_CLASS, NativePeaks.class.getName());
    cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(configuration)
                .setCommonBindAddress(LOOPBACK)
                .setNumSlotsPerTaskManager(Dataset.PARTS)
                .build());
    cluster.start();
  }

  public StreamExecutionEnvironment newJob() {
    return new StreamExecutionEnvironment(configuration);
  }

  /** Runs the job to its end. A failure is thrown and not retried. */
  public void run(StreamExecutionEnvironment job) throws Exception {
    cluster.executeJobBlocking(job.getStreamGraph().getJobGraph());
  }

  /** For a job that is driven by hand. */
  public MiniCluster cluster() {
    return cluster;
  }

  public void stop() throws Exception {
    cluster.close();
  }
}
