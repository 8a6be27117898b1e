package dev.frazil.flink;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.util.Collector;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Running sources: where they start, what they refuse, and how they recover. */
class SourceStreamTest {
  private static final Duration PATIENCE = Duration.ofMinutes(1);
  private static final Schema IDS = new Schema(required(1, "id", Types.LongType.get()));

  /** The next row that passes {@link #tripwire} fails its task when this counts down to zero. */
  private static final AtomicLong FUSE = new AtomicLong();

  @TempDir Path folder;
  private final Configuration configuration =
      Cluster.restarting().set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofMillis(200));
  private JobID job;

  @AfterEach
  void cancel() {
    FUSE.set(0);
    if (job != null) {
      Cluster.FLINK.cancelJob(job).exceptionally(ended -> null).join();
      Cluster.FLINK.requestJobResult(job).join();
    }
  }

  private static RowData tripwire(RowData row) {
    if (FUSE.decrementAndGet() == 0) {
      throw new IllegalStateException("injected failure");
    }
    return row;
  }

  private static void append(Table table, long from, long to) {
    Tables.append(
        table,
        LongStream.range(from, to)
            .<Record>mapToObj(id -> GenericRecord.create(IDS).copy("id", id))
            .toList());
  }

  private static FrazilSource.Builder streaming(Table table) {
    return FrazilSource.forRowData()
        .table(table.location())
        .streaming(true)
        .monitorInterval(Duration.ofMillis(50));
  }

  private void submit(StreamExecutionEnvironment env, String savepoint) {
    JobGraph graph = env.getStreamGraph().getJobGraph();
    if (savepoint != null) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint, false));
    }
    job = Cluster.FLINK.submitJob(graph).join().getJobID();
  }

  private static void awaitRows(Table table, List<List<Object>> expected) {
    await().atMost(PATIENCE).untilAsserted(() -> Rows.assertSame(Rows.read(table), expected));
  }

  /** The table has the rows 0, 1 and 2 in a snapshot each, less row 0, which has been deleted. */
  @ParameterizedTest
  @CsvSource({
    "TABLE_SCAN_THEN_INCREMENTAL, 1",
    "INCREMENTAL_FROM_LATEST_SNAPSHOT, 2",
    "INCREMENTAL_FROM_LATEST_SNAPSHOT_EXCLUSIVE, 3",
    "INCREMENTAL_FROM_EARLIEST_SNAPSHOT, 0",
    "INCREMENTAL_FROM_SNAPSHOT_ID, 1",
    "INCREMENTAL_FROM_SNAPSHOT_TIMESTAMP, 1",
  })
  void eachStrategyStartsWhereItSays(String strategy, long first) {
    Table table = Tables.create(folder.resolve("source"), IDS, 2);
    Table copy = Tables.create(folder.resolve("copy"), IDS, 2);
    append(table, 0, 1);
    Writes.deleteKeys(table, null, "id", 0L);
    append(table, 1, 2);
    Snapshot second = table.currentSnapshot();
    append(table, 2, 3);
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(configuration);
    FrazilSource.Builder source =
        streaming(table)
            .streamingStartingStrategy(strategy)
            .set("streaming-skip-delete-snapshots", "true");
    if (strategy.endsWith("SNAPSHOT_ID")) {
      source.startSnapshotId(second.snapshotId());
    } else if (strategy.endsWith("TIMESTAMP")) {
      source.set("start-snapshot-timestamp", Long.toString(second.timestampMillis()));
    }
    FrazilSink.forRowData(source.buildStream(env)).table(copy.location()).append();
    submit(env, null);
    await()
        .atMost(PATIENCE)
        .ignoreExceptions()
        .until(() -> Cluster.FLINK.triggerCheckpoint(job).get() != null);
    append(table, 3, 4);
    awaitRows(copy, LongStream.range(first, 4).mapToObj(Rows::row).toList());
  }

  @Test
  void aStreamOfAppendsRefusesAnUpsert() {
    Table table = Tables.create(folder, IDS, 2);
    append(table, 0, 1);
    Writes.deleteKeys(table, null, "id", 0L);
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(Cluster.configuration());
    streaming(table).buildStream(env).sinkTo(new DiscardingSink<>());
    assertThatThrownBy(() -> Cluster.FLINK.executeJobBlocking(env.getStreamGraph().getJobGraph()))
        .rootCause()
        .hasMessageContainingAll("`changelog`", "`streaming-skip-delete-snapshots`");
  }

  @Test
  void aBoundedReadResumesWhereItWasAndItsProgressRisesToTheEnd() {
    Table table = Tables.create(folder.resolve("source"), IDS, 2);
    Table copy = Tables.create(folder.resolve("copy"), IDS, 2);
    LongStream.range(0, 10).forEach(file -> append(table, 1000 * file, 1000 * file + 1000));
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(configuration);
    DataStream<RowData> rows =
        env.fromSource(
                FrazilSource.forRowData()
                    .table(table.location())
                    .set("split-size", "9000000")
                    .build(),
                WatermarkStrategy.noWatermarks(),
                "slow")
            .map(
                row -> {
                  LockSupport.parkNanos(500_000);
                  return tripwire(row);
                },
                InternalTypeInfo.of(FlinkSchemaUtil.convert(IDS)));
    FrazilSink.forRowData(rows).table(copy.location()).append();
    submit(env, null);
    List<Double> percents = new ArrayList<>();
    Supplier<Double> percent =
        () -> {
          Metrics.ending("slow", "enumerator.percentDone")
              .forEach(gauge -> percents.add((Double) ((Gauge<?>) gauge).getValue()));
          return percents.isEmpty() ? 0 : percents.get(percents.size() - 1);
        };
    await().atMost(PATIENCE).until(() -> percent.get() > 0 && !Rows.read(copy).isEmpty());
    assertThat(percents).isSorted();
    append(table, 20_000, 20_001);
    FUSE.set(1);
    await().atMost(PATIENCE).until(() -> FUSE.get() < -100);
    percents.clear();
    await().atMost(PATIENCE).until(() -> percent.get() == 100);
    assertThat(Cluster.FLINK.requestJobResult(job).join().isSuccess()).isTrue();
    assertThat(percents).isSorted();
    assertThat(Set.copyOf(percents)).hasSizeGreaterThan(1);
    Rows.assertSame(Rows.read(copy), LongStream.range(0, 10_000).mapToObj(Rows::row).toList());
  }

  @Test
  void watermarksFollowTheFilesAndMakeNoRowLate() throws Exception {
    Table table = Tables.create(folder, IDS, 2);
    List.of(3000L, 1000L, 2000L).forEach(first -> append(table, first, first + 2));
    StreamExecutionEnvironment env =
        new StreamExecutionEnvironment(
            Cluster.configuration().set(CoreOptions.DEFAULT_PARALLELISM, 1));
    var source =
        FrazilSource.forRowData()
            .table(table.location())
            .watermarkColumn("id")
            .set("watermark-column-time-unit", "MILLISECONDS")
            .build();
    assertThat(
            env.fromSource(source, WatermarkStrategy.noWatermarks(), "timed")
                .process(new ShowWatermark())
                .executeAndCollect(9))
        .containsExactly(
            "1000@999", "1001@999", "2000@1999", "2001@1999", "3000@2999", "3001@2999");
  }

  private static final class ShowWatermark extends ProcessFunction<RowData, String> {
    private static final long serialVersionUID = 1L;

    @Override
    public void processElement(RowData row, Context context, Collector<String> out) {
      out.collect(row.getLong(0) + "@" + context.timerService().currentWatermark());
    }
  }

  /** A mirror, and a retracting sum, of a table that another job upserts into. */
  private void startMirror(int parallelism, String savepoint) {
    configuration.set(CoreOptions.DEFAULT_PARALLELISM, parallelism);
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(configuration);
    StreamTableEnvironment sql = Cluster.tables(env, folder);
    String source =
        "frazil.db.source /*+ OPTIONS('streaming'='true', 'changelog'='true', 'monitor-interval'='50ms') */";
    sql.createTemporarySystemFunction("tripwire", Tripwire.class);
    sql.createStatementSet()
        .addInsertSql("INSERT INTO frazil.db.mirror SELECT * FROM " + source)
        .addInsertSql(
            "INSERT INTO frazil.db.sums SELECT part, SUM(tripwire(seq)) FROM "
                + source
                + " GROUP BY part")
        .attachAsDataStream();
    submit(env, savepoint);
  }

  /** The tripwire in SQL. */
  public static final class Tripwire extends ScalarFunction {
    private static final long serialVersionUID = 1L;

    public Long eval(Long value) {
      tripwire(null);
      return value;
    }
  }

  @Test
  void aMirrorAndASumAreRightAfterFailuresACompactionAndARescale() throws Exception {
    Table source = Tables.create(folder.resolve("db/source"), ChangeStream.SCHEMA, 3);
    Table mirror = Tables.create(folder.resolve("db/mirror"), ChangeStream.SCHEMA, 2);
    Schema totals =
        new Schema(
            List.of(
                required(1, "part", Types.IntegerType.get()),
                optional(2, "total", Types.LongType.get())),
            Set.of(1));
    Table sums = Tables.create(folder.resolve("db/sums"), totals, 2);
    ChangeStream stream = new ChangeStream(2, 500);
    for (int round = 0; round < 8; round++) {
      FUSE.set(round % 3 == 1 ? 150 : 0);
      StreamExecutionEnvironment upserts =
          new StreamExecutionEnvironment(
              Cluster.configuration().set(CoreOptions.DEFAULT_PARALLELISM, 1));
      FrazilSink.forRowData(
              upserts.fromData(
                  stream.next(400).stream().map(Feed::row).toList(),
                  InternalTypeInfo.of(Feed.TYPE)))
          .table(source.location())
          .append();
      Cluster.FLINK.executeJobBlocking(upserts.getStreamGraph().getJobGraph());
      switch (round) {
        case 1 -> startMirror(4, null);
        case 3 -> Writes.compact(source);
        case 5 -> {
          String savepoint =
              await()
                  .atMost(PATIENCE)
                  .ignoreExceptions()
                  .until(
                      () ->
                          Cluster.FLINK
                              .stopWithSavepoint(
                                  job,
                                  folder.toUri().toString(),
                                  false,
                                  SavepointFormatType.CANONICAL)
                              .get(),
                      Objects::nonNull);
          startMirror(3, savepoint);
        }
        default -> {}
      }
      if (round % 3 == 1) {
        awaitRows(mirror, stream.expected());
        assertThat(FUSE.get()).as("the failure happened").isNegative();
      }
    }
    Map<Object, Long> expected = new HashMap<>();
    stream.expected().forEach(row -> expected.merge(row.get(1), (Long) row.get(3), Long::sum));
    awaitRows(
        sums, expected.entrySet().stream().map(e -> Rows.row(e.getKey(), e.getValue())).toList());
  }
}
