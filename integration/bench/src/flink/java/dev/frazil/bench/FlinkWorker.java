package dev.frazil.bench;

import dev.frazil.flink.FrazilSink;
import java.time.Duration;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.data.RowData;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;

/** Runs the Flink jobs. */
final class FlinkWorker extends Worker {
  private LocalFlink flink;

  public static void main(String[] args) {
    exitAfter(() -> new FlinkWorker().run(args));
  }

  @Override
  RowCache.Encoder encoder(Dataset dataset) {
    return new FlinkRows(dataset);
  }

  @Override
  void start() throws Exception {
    flink = new LocalFlink(Duration.ofSeconds(10));
  }

  @Override
  void write(Write write) throws Exception {
    StreamExecutionEnvironment env = flink.newJob();
    boolean generic = write.job() == Job.FLINK_APPEND_GENERIC;
    DataStream<RowData> rows =
        FlinkReplay.stream(
            env,
            write.cache(),
            write.blocks(),
            generic ? FlinkReplay.Rows.GENERIC : FlinkReplay.Rows.BINARY);
    String table = write.table().toString();
    boolean upsert = write.job().dataset().key().isPresent();
    switch (write.connector()) {
      case FRAZIL ->
          FrazilSink.forRowData(rows)
              .table(table)
              .upsert(upsert)
              .writeParallelism(Dataset.PARTS)
              .append();
      case OFFICIAL ->
          FlinkSink.forRowData(rows)
              .tableLoader(TableLoader.fromHadoopTable(table, new Configuration()))
              .upsert(upsert)
              .writeParallelism(Dataset.PARTS)
              .append();
      // No upsert sink can do without the shuffle by key, so it belongs to the floor.
      case FLOOR ->
          (upsert ? rows.keyBy(row -> row.getLong(0), Types.LONG) : rows)
              .sinkTo(new DiscardingSink<>());
    }
    NativePeaks.reset();
    flink.run(env);
  }

  @Override
  long nativePeak() {
    return NativePeaks.greatest();
  }
}
