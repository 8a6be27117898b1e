package dev.frazil.flink.procedure;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Maintenance;
import java.io.ByteArrayOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.CloseableIterator;

/** Runs a rewrite's tasks as one batch job. */
record FlinkWorkers(StreamExecutionEnvironment env, String jobName) implements Maintenance.Workers {
  /** Flink collects no record over 2 MiB, so a result travels in pieces. */
  private static final int PIECE_BYTES = 512 << 10;

  @Override
  @SuppressWarnings("try")
  public List<Bytes> run(List<Maintenance.Task> tasks, int parallelism) {
    env.setRuntimeMode(RuntimeExecutionMode.BATCH);
    Map<Long, ByteArrayOutputStream> results = new HashMap<>();
    try (CloseableIterator<Tuple2<Long, byte[]>> pieces =
        env.fromSequence(0, tasks.size() - 1L)
            .setParallelism(1)
            .rebalance()
            .transform(
                "Rewrite",
                Types.<Tuple2<Long, byte[]>>TUPLE(Types.LONG, Types.PRIMITIVE_ARRAY(Types.BYTE)),
                new Worker(tasks))
            .setParallelism(Math.min(parallelism, tasks.size()))
            .executeAndCollect(jobName)) {
      pieces.forEachRemaining(
          piece ->
              results
                  .computeIfAbsent(piece.f0, task -> new ByteArrayOutputStream())
                  .writeBytes(piece.f1));
    } catch (Exception e) {
      throw new FrazilException(
          "The job '" + jobName + "' failed, and nothing of it was committed", e);
    }
    return results.values().stream().map(result -> new Bytes(result.toByteArray())).toList();
  }

  /** A procedure commits in the client, whose machine may lack the cluster's folders. */
  @Override
  public String driverSpillDirectory() {
    return Arrays.stream(
            ConfigurationUtils.splitPaths(env.getConfiguration().get(CoreOptions.TMP_DIRS)))
        .filter(folder -> Files.isDirectory(Path.of(folder)))
        .findFirst()
        .orElseGet(Maintenance.Workers.super::driverSpillDirectory);
  }

  /** Takes the numbers of tasks. */
  private static final class Worker extends AbstractStreamOperator<Tuple2<Long, byte[]>>
      implements OneInputStreamOperator<Long, Tuple2<Long, byte[]>> {
    private static final long serialVersionUID = 1L;

    private final ArrayList<Maintenance.Task> tasks;

    Worker(List<Maintenance.Task> tasks) {
      this.tasks = new ArrayList<>(tasks);
    }

    @Override
    public void processElement(StreamRecord<Long> number) {
      int task = number.getValue().intValue();
      String[] folders =
          getContainingTask().getEnvironment().getIOManager().getSpillingDirectoriesPaths();
      byte[] result = tasks.get(task).run(folders[task % folders.length]).array();
      for (int at = 0; at < result.length; at += PIECE_BYTES) {
        byte[] piece = Arrays.copyOfRange(result, at, Math.min(at + PIECE_BYTES, result.length));
        output.collect(new StreamRecord<>(Tuple2.of(number.getValue(), piece)));
      }
    }
  }
}
