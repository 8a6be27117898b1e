package dev.frazil.bench;

import dev.frazil.flink.FrazilSink;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.core.memory.MemorySegmentFactory;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.legacy.RichParallelSourceFunction;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;

/**
 * Streams updates of random keys into the tables {@code warm-up} and {@code table} of the working
 * directory, and leaves the latter's {@link Measurement}, whose native peak is that of the indexes
 * together, in memory and on disk.
 *
 * <p>It takes the connector, the table's keys, the updates, the budget, and the number of commits,
 * or 0 for one every ten seconds.
 */
final class Updates {
  private static final int WARM_UP_ROWS = 500_000;
  private static final int POOL_CHANGES = 1_200_000;

  private static final List<List<BinaryRowData>> POOLS = new ArrayList<>();

  private Updates() {}

  public static void main(String[] args) {
    Worker.exitAfter(
        () ->
            run(
                Connector.valueOf(args[0]),
                Long.parseLong(args[1]),
                Long.parseLong(args[2]),
                args[3],
                Integer.parseInt(args[4])));
  }

  private static Void run(Connector connector, long keys, long rows, String budget, int commits)
      throws Exception {
    Tpch tpch = new Tpch(Dataset.ORDERS, POOL_CHANGES);
    FlinkRows encoder = new FlinkRows(Dataset.ORDERS);
    for (int part = 0; part < Dataset.PARTS; part++) {
      POOLS.add(
          tpch.part(part)
              .filter(change -> change.kind() == Change.Kind.INSERT)
              .map(change -> row(encoder.encode(change)))
              .toList());
    }
    LocalFlink flink = new LocalFlink(commits > 0 ? Duration.ofDays(1) : Duration.ofSeconds(10));
    flink.run(
        job(
            flink,
            connector,
            Worker.WARM_UP_TABLE,
            budget,
            new Source(WARM_UP_ROWS, Math.min(rows, WARM_UP_ROWS), 0)));
    System.gc();
    Meter.settle();
    NativePeaks.reset();

    Meter meter = new Meter();
    CompletableFuture<JobResult> result =
        Turns.run(
            flink,
            job(flink, connector, Worker.TABLE, budget, new Source(keys, rows, commits)),
            commits);
    long peak = 0;
    while (!result.isDone()) {
      Thread.sleep(50);
      peak = Math.max(peak, NativePeaks.indexBytes());
    }
    result.get().toJobExecutionResult(Updates.class.getClassLoader());
    Files.writeString(Path.of(Worker.MEASUREMENT), meter.stop(peak).format());
    return null;
  }

  private static BinaryRowData row(ByteBuffer encoded) {
    byte[] bytes = new byte[encoded.remaining()];
    encoded.get(bytes);
    BinaryRowData row = new BinaryRowData(Dataset.ORDERS.columns().size());
    row.pointTo(MemorySegmentFactory.wrap(bytes), 0, bytes.length);
    return row;
  }

  @SuppressWarnings("deprecation")
  private static StreamExecutionEnvironment job(
      LocalFlink flink, Connector connector, String name, String budget, Source source) {
    StreamExecutionEnvironment env = flink.newJob();
    DataStream<RowData> rows =
        env.addSource(source, InternalTypeInfo.of(FlinkRows.type(Dataset.ORDERS)));
    String table = Path.of(name).toAbsolutePath().toString();
    if (connector == Connector.FRAZIL) {
      FrazilSink.forRowData(rows)
          .table(table)
          .upsert(true)
          .set("upsert-mode", "index")
          .set("memory-budget", budget)
          .append();
    } else {
      FlinkSink.forRowData(rows)
          .tableLoader(
              TableLoader.fromHadoopTable(table, new org.apache.hadoop.conf.Configuration()))
          .upsert(true)
          .append();
    }
    return env;
  }

  /** Each task has keys of its own, so that every run ends with the same rows. */
  @SuppressWarnings("deprecation")
  private static final class Source extends RichParallelSourceFunction<RowData> {
    private static final long serialVersionUID = 1L;

    private final long keys;
    private final long rows;
    private final int commits;

    Source(long keys, long rows, int commits) {
      this.keys = keys;
      this.rows = rows / Dataset.PARTS;
      this.commits = commits;
    }

    @Override
    public void run(SourceContext<RowData> context) {
      int part = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
      List<BinaryRowData> pool = POOLS.get(part);
      SplittableRandom random = new SplittableRandom(part);
      for (long count = 1; count <= rows; count++) {
        BinaryRowData row = pool.get((int) (count % pool.size()));
        row.setLong(0, random.nextLong(keys / Dataset.PARTS) * Dataset.PARTS + part);
        synchronized (context.getCheckpointLock()) {
          context.collect(row);
        }
        Turns.afterRow(count, rows, commits);
      }
    }

    @Override
    public void cancel() {}
  }
}
