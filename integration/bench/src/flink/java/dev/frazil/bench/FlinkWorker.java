package dev.frazil.bench;

import dev.frazil.flink.FrazilSink;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.types.Row;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;

/** Runs the Flink jobs. */
final class FlinkWorker extends Worker {
  /** Where a query's one row arrives: the cluster runs in this JVM. */
  private static final AtomicReference<Row> RESULT = new AtomicReference<>();

  private LocalFlink flink;

  public static void main(String[] args) {
    exitAfter(() -> new FlinkWorker().run(args));
  }

  @Override
  RowCache.Encoder encoder(Dataset dataset) {
    return new FlinkRows(dataset);
  }

  @Override
  void start(Job job, Connector connector) throws Exception {
    flink = new LocalFlink(Duration.ofSeconds(Long.getLong(CHECKPOINT_SECONDS, 10)));
  }

  @Override
  void run(Pipeline pipeline) throws Exception {
    StreamExecutionEnvironment env = flink.newJob();
    FlinkSql.addPipeline(env, pipeline);
    flink.run(env);
  }

  @Override
  void write(Write write) throws Exception {
    StreamExecutionEnvironment env = flink.newJob();
    if (write.job().label().endsWith("-sql") || write.job() == Job.PAIMON_UPSERT) {
      FlinkSql.addUpsert(env, write);
    } else {
      addStream(env, write);
    }
    NativePeaks.reset();
    flink.run(env);
  }

  private static void addStream(StreamExecutionEnvironment env, Write write) {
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
      case FRAZIL, ONE_WORD ->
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
          (upsert ? byKey(rows, write.job().dataset()) : rows).sinkTo(new DiscardingSink<>());
    }
  }

  private static DataStream<RowData> byKey(DataStream<RowData> rows, Dataset dataset) {
    return dataset == Dataset.ORDERS
        ? rows.keyBy(row -> row.getLong(0), Types.LONG)
        : rows.keyBy(row -> row.getString(0).hashCode(), Types.INT);
  }

  @Override
  Callable<List<Object>> scan(Scan scan) {
    Path database = scan.table().getParent();
    return () -> {
      StreamExecutionEnvironment env = flink.newJob().setRuntimeMode(RuntimeExecutionMode.BATCH);
      StreamTableEnvironment sql = StreamTableEnvironment.create(env);
      sql.getConfig().set("table.exec.iceberg.infer-source-parallelism", "false");
      sql.executeSql(
          "CREATE CATALOG lake WITH ('type'='%s', 'catalog-type'='hadoop', 'warehouse'='%s')"
              .formatted(scan.format(), database.getParent().toString().replace("'", "''")));
      String table = "lake.`%s`.`%s`".formatted(database.getFileName(), scan.table().getFileName());
      if (scan.job() == Job.PAIMON_UPSERT) {
        table = FlinkSql.paimonTable(sql, scan);
      }
      sql.toDataStream(sql.sqlQuery(scan.aggregate(table)))
          .filter(row -> RESULT.getAndSet(row) == null)
          .sinkTo(new DiscardingSink<>());
      flink.run(env);
      Row row = RESULT.getAndSet(null);
      return IntStream.range(0, row.getArity()).mapToObj(row::getField).toList();
    };
  }

  @Override
  long nativePeak() {
    return NativePeaks.greatest();
  }
}
