package dev.frazil.flink;

import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.connector.base.source.hybrid.HybridSource;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryArrayData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.util.Collector;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What Flink's runtime expects of a source. */
class SourceContractTest {
  private static final Schema IDS = new Schema(required(1, "id", Types.LongType.get()));

  /** The watermark generators that Flink has asked lately. It has one for each output. */
  private static final Set<Object> ASKED = ConcurrentHashMap.newKeySet();

  private static final AtomicInteger ROUNDS = new AtomicInteger();

  @TempDir Path folder;

  private static void append(Table table, long from, long to) {
    var append = table.newAppend();
    for (long id = from; id < to; id++) {
      append.appendFile(
          Writes.data(table, null, List.of(GenericRecord.create(IDS).copy("id", id))));
    }
    append.commit();
  }

  /** A source with a split for each row. */
  private static FrazilSource.Builder source(Table table) {
    return FrazilSource.forRowData().table(table.location()).set("split-size", "1");
  }

  private static List<List<Object>> ids(long from, long to) {
    return LongStream.range(from, to).mapToObj(Rows::row).toList();
  }

  private static void awaitRows(Running job, Table table, List<List<Object>> expected) {
    await()
        .atMost(Running.PATIENCE)
        .untilAsserted(
            () -> {
              job.checkpoint();
              Rows.assertSame(Rows.read(table), expected);
            });
  }

  private static final class Witness implements WatermarkGenerator<RowData> {
    @Override
    public void onEvent(RowData row, long timestamp, WatermarkOutput output) {}

    @Override
    public void onPeriodicEmit(WatermarkOutput output) {
      if (!ASKED.add(this)) {
        ROUNDS.incrementAndGet();
      }
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void finishedSplitsKeepNoOutput(boolean isHybrid) {
    Table first = Tables.create(folder.resolve("first"), IDS, 2);
    Table second = Tables.create(folder.resolve("second"), IDS, 2);
    Table copy = Tables.create(folder.resolve("copy"), IDS, 2);
    append(first, 0, 12);
    append(second, 12, 20);
    Source<RowData, ?, ?> stream = source(second).streaming(true).build();
    Source<RowData, ?, ?> source =
        isHybrid ? HybridSource.builder(source(first).build()).addSource(stream).build() : stream;
    var env = new StreamExecutionEnvironment(Running.configuration());
    env.setParallelism(1);
    DataStream<RowData> rows =
        env.fromSource(
            source,
            WatermarkStrategy.forGenerator(context -> new Witness()),
            "splits",
            InternalTypeInfo.of(FlinkSchemaUtil.convert(IDS)));
    FrazilSink.forRowData(rows).table(copy.location()).append();
    try (Running job = new Running(env.getStreamGraph().getJobGraph())) {
      awaitRows(job, copy, ids(isHybrid ? 0 : 12, 20));
      ASKED.clear();
      ROUNDS.set(0);
      await().atMost(Running.PATIENCE).until(() -> ROUNDS.get() > 1);
      assertThat(ASKED).as("only the reader's main output").hasSize(1);
    }
  }

  @Test
  void aHybridSourceResumesInsideItsFirstSource() {
    Table first = Tables.create(folder.resolve("first"), IDS, 2);
    Table second = Tables.create(folder.resolve("second"), IDS, 2);
    Table copy = Tables.create(folder.resolve("copy"), IDS, 2);
    append(first, 0, 12);
    append(second, 12, 16);
    String savepoint = null;
    for (String rate : List.of("1", "1000")) {
      var env = new StreamExecutionEnvironment(Running.configuration());
      DataStream<RowData> rows =
          env.fromSource(
              HybridSource.builder(source(first).set("rate-limit.rows-per-second", rate).build())
                  .addSource(source(second).streaming(true).build())
                  .build(),
              WatermarkStrategy.noWatermarks(),
              "hybrid",
              InternalTypeInfo.of(FlinkSchemaUtil.convert(IDS)));
      FrazilSink.forRowData(rows).table(copy.location()).append();
      JobGraph graph = env.getStreamGraph().getJobGraph();
      if (savepoint != null) {
        graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint));
      }
      try (Running job = new Running(graph)) {
        if (savepoint == null) {
          savepoint = job.stop(folder.resolve("savepoints"));
        } else {
          awaitRows(job, copy, ids(0, 16));
        }
      }
    }
  }

  /** In its first attempt it hangs at the row 0, so only a second attempt can end the job. */
  private static final class Straggler extends RichMapFunction<RowData, RowData> {
    private static final long serialVersionUID = 1L;

    @Override
    public RowData map(RowData row) throws InterruptedException {
      if (row.getLong(0) == 0 && getRuntimeContext().getTaskInfo().getAttemptNumber() == 0) {
        new CountDownLatch(1).await();
      }
      return row;
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  @SuppressWarnings("try")
  void aSpeculativeAttemptTakesOverFromASlowReader(boolean isRateLimited) throws Exception {
    Table table = Tables.create(folder.resolve("source"), IDS, 2);
    Table copy = Tables.create(folder.resolve("copy"), IDS, 2);
    append(table, 0, 12);
    Configuration speculative =
        Configuration.fromMap(
            Map.of(
                "execution.batch.speculative.enabled", "true",
                "execution.batch.speculative.block-slow-node-duration", "0ms",
                "slow-task-detector.check-interval", "100ms",
                "slow-task-detector.execution-time.baseline-lower-bound", "0ms",
                "slow-task-detector.execution-time.baseline-multiplier", "1",
                "slow-task-detector.execution-time.baseline-ratio", "0.5",
                "table.exec.iceberg.infer-source-parallelism.max", "2"));
    Configuration configuration =
        Cluster.configuration().set(ExecutionOptions.RUNTIME_MODE, RuntimeExecutionMode.BATCH);
    configuration.addAll(speculative);
    var env = new StreamExecutionEnvironment(configuration);
    FrazilSource.Builder source = source(table);
    if (isRateLimited) {
      source.set("rate-limit.rows-per-second", "20");
    }
    FrazilSink.forRowData(source.buildStream(env).map(new Straggler()).rebalance())
        .table(copy.location())
        .append();
    try (MiniCluster cluster = Cluster.start(speculative)) {
      cluster.executeJobBlocking(env.getStreamGraph().getJobGraph());
    }
    Rows.assertSame(Rows.read(copy), ids(0, 12));
  }

  /** Flink makes the enumerator anew if the whole job fails before its first checkpoint. */
  @Test
  void theLatestSnapshotIsThatOfTheJobsPlanning() {
    Table table = Tables.create(folder.resolve("source"), IDS, 2);
    Table copy = Tables.create(folder.resolve("copy"), IDS, 2);
    append(table, 0, 1);
    append(table, 1, 2);
    var env = new StreamExecutionEnvironment(Running.configuration());
    FrazilSink.forRowData(source(table).streaming(true).buildStream(env))
        .table(copy.location())
        .append();
    append(table, 2, 3);
    append(table, 3, 4);
    try (Running job = new Running(env.getStreamGraph().getJobGraph())) {
      await()
          .atMost(Running.PATIENCE)
          .untilAsserted(
              () -> {
                job.checkpoint();
                assertThat(Rows.read(copy)).contains(Rows.row(3L));
              });
      awaitRows(job, copy, ids(1, 4));
    }
  }

  /** Keeps the rows that it is given, which Flink has copied for it, until the third has come. */
  private static final class Keeper implements FlatMapFunction<RowData, String> {
    private static final long serialVersionUID = 1L;
    private final ArrayList<RowData> kept = new ArrayList<>();

    @Override
    public void flatMap(RowData row, Collector<String> out) {
      kept.add(row);
      if (kept.size() == 3) {
        kept.forEach(old -> out.collect(Arrays.toString(old.getArray(0).toIntArray())));
      }
    }
  }

  @Test
  void copiesOfArraysAreApart() throws Exception {
    Schema schema =
        new Schema(required(1, "numbers", Types.ListType.ofRequired(2, Types.IntegerType.get())));
    Table table = Tables.create(folder, schema, 2);
    Tables.append(
        table,
        IntStream.range(0, 3)
            .<Record>mapToObj(n -> GenericRecord.create(schema).copy("numbers", List.of(n, -n)))
            .toList());
    var env = new StreamExecutionEnvironment(Cluster.configuration());
    env.setParallelism(1);
    assertThat(
            FrazilSource.forRowData()
                .table(table.location())
                .buildStream(env)
                .flatMap(new Keeper())
                .executeAndCollect(3))
        .containsExactly("[0, 0]", "[1, -1]", "[2, -2]");

    // Flink 1.20.0 copies any other class of array into one shared buffer.
    env =
        new StreamExecutionEnvironment(
            Cluster.configuration().set(PipelineOptions.OBJECT_REUSE, true));
    env.setParallelism(1);
    assertThat(
            FrazilSource.forRowData()
                .table(table.location())
                .buildStream(env)
                .map(row -> row.getArray(0) instanceof BinaryArrayData)
                .executeAndCollect(3))
        .containsOnly(Cluster.IS_FLINK_1);
  }
}
