package dev.frazil.flink.job;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Handover;
import dev.frazil.bridge.Reading;
import dev.frazil.flink.row.FlinkTypes;
import dev.frazil.flink.sink.TableSink;
import dev.frazil.flink.source.TableSource;
import dev.frazil.flink.table.HadoopSettings;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.DeploymentOptions;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.JobListener;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.types.logical.RowType;

/** What {@code frazil run} submits to Flink. */
public final class Main {
  private Main() {}

  public static void main(String[] arguments) throws Exception {
    Handover work = Handover.of(arguments);
    // Without checkpoints it is one commit. Batch mode would not keep one key's rows in order.
    Configuration settings = new Configuration();
    settings.set(ExecutionOptions.RUNTIME_MODE, RuntimeExecutionMode.STREAMING);
    settings.set(DeploymentOptions.ATTACHED, true);
    // The cluster then cancels the job if this client dies.
    settings.set(DeploymentOptions.SHUTDOWN_IF_ATTACHED, true);
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment(settings);
    env.getCheckpointConfig().disableCheckpointing();
    env.setParallelism(work.parallelism());

    Map<String, String> hadoop = HadoopSettings.of(env.getConfiguration());
    RowType type = FlinkTypes.rowType(work.columns());
    String name = work.source().toString();
    TableSource source =
        new TableSource(
            work.source().withDefaults(hadoop),
            name,
            type,
            work.sourceOptions(),
            Filter.UNKNOWN,
            List.of(),
            Reading.ROWS);
    new TableSink(
            work.sink().withDefaults(hadoop),
            work.sink().toString(),
            type,
            work.sinkOptions(),
            work.keys())
        .addTo(
            env.fromSource(
                source,
                WatermarkStrategy.noWatermarks(),
                "Frazil " + name,
                source.getProducedType()),
            Optional.empty());
    env.registerJobListener(new Canceller());
    env.execute(work.toString());
  }

  /** Cancels the job when the command ends before it. */
  private static final class Canceller implements JobListener {
    @Override
    public void onJobSubmitted(JobClient job, Throwable failure) {
      if (job != null) {
        Handover.whenAbandoned(() -> job.cancel().join());
      }
    }

    @Override
    public void onJobExecuted(JobExecutionResult result, Throwable failure) {}
  }
}
