package dev.frazil.flink;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.Serializable;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Bounded DataStream jobs: routing, batch mode and bad rows. */
class SinkTest {
  @TempDir Path folder;

  private static DataStream<RowData> source(
      Configuration configuration, Schema schema, List<RowData> rows) {
    return new StreamExecutionEnvironment(configuration)
        .fromData(rows, InternalTypeInfo.of(FlinkSchemaUtil.convert(schema)))
        .setParallelism(1);
  }

  private static void run(DataStream<RowData> job) throws Exception {
    Cluster.FLINK.executeJobBlocking(job.getExecutionEnvironment().getStreamGraph().getJobGraph());
  }

  @ParameterizedTest
  @CsvSource({
    "2, true, id, none, BATCH",
    "3, true, id, hash, STREAMING",
    "2, false, part, hash, BATCH",
    "3, false, part, none, STREAMING"
  })
  void oneKeysChangesStayInOrderAtAnyParallelism(
      int version, boolean upsert, String column, String distribution, RuntimeExecutionMode mode)
      throws Exception {
    PartitionSpec spec = PartitionSpec.builderFor(ChangeStream.SCHEMA).bucket(column, 5).build();
    Table table = Tables.create(folder, ChangeStream.SCHEMA, spec, version, Map.of());
    ChangeStream changes = new ChangeStream(version, 300);
    for (int parallelism : List.of(4, 3)) {
      DataStream<RowData> rows =
          source(
              Cluster.configuration().set(ExecutionOptions.RUNTIME_MODE, mode),
              table.schema(),
              changes.next(3000).stream().map(Feed::row).toList());
      FrazilSink.forRowData(rows)
          .table(table.location())
          .upsert(upsert)
          .distributionMode(distribution)
          .writeParallelism(parallelism)
          .append();
      run(rows);
      Rows.assertSame(Rows.read(table), changes.expected());
    }
  }

  @ParameterizedTest
  @CsvSource({"none, 2", "hash, 1"})
  void aBackfillOfShuffledDaysFitsItsBudget(String distribution, int filesPerDay) throws Exception {
    Schema schema =
        new Schema(
            required(1, "id", Types.LongType.get()), required(2, "day", Types.DateType.get()));
    Table table =
        Tables.create(
            folder, schema, PartitionSpec.builderFor(schema).day("day").build(), 2, Map.of());
    int days = 731;
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(Cluster.configuration());
    DataStream<RowData> rows =
        env.fromSequence(0, 49_999)
            .setParallelism(1)
            .map(
                id -> GenericRowData.of(id, (int) (id * 97 % days)),
                InternalTypeInfo.of(FlinkSchemaUtil.convert(schema)));
    FrazilSink.forRowData(rows)
        .table(table.location())
        .distributionMode(distribution)
        .set("memory-budget", "16mb")
        .append();
    run(rows);
    assertThat(Tables.dataFiles(table)).hasSize(days * filesPerDay);
    Rows.assertSame(
        Rows.read(table),
        LongStream.range(0, 50_000)
            .mapToObj(id -> Rows.row(id, LocalDate.ofEpochDay(id * 97 % days)))
            .toList());
  }

  @ParameterizedTest
  @EnumSource(names = {"BATCH", "STREAMING"})
  void aCommitTaskThatRunsAgainWithoutCheckpointsAddsNothing(RuntimeExecutionMode mode)
      throws Exception {
    Schema schema = new Schema(required(1, "id", Types.LongType.get()));
    Table table = Tables.create(folder.resolve("db/t"), schema, 2);
    FailPoints.arm(Point.AFTER_SWAP, table.location(), 0, 1);
    DataStream<RowData> rows =
        source(
            Cluster.restarting().set(ExecutionOptions.RUNTIME_MODE, mode),
            schema,
            List.of(GenericRowData.of(1L), GenericRowData.of(2L)));
    FrazilSink.forRowData(rows)
        .table(Map.of("catalog-type", "hadoop", "warehouse", folder.toString()), "db.t")
        .toBranch("audit")
        .setSnapshotProperty("team", "ice")
        .append()
        .uid("set afterwards");
    run(rows);
    assertThat(FailPoints.fired(Point.AFTER_SWAP, table.location())).isEqualTo(1);
    Rows.assertSame(Rows.read(table, "audit"), List.of(Rows.row(1L), Rows.row(2L)));
    assertThat(table.snapshot("audit").summary()).containsEntry("team", "ice");
  }

  @Test
  void badRowsNameTheirColumnAndLeaveTheTableUnchanged() {
    Schema schema =
        new Schema(
            required(1, "name", Types.StringType.get()),
            optional(2, "price", Types.DecimalType.of(3, 1)));
    Table table = Tables.create(folder, schema, 2);
    Map<String, Supplier<RowData>> cases =
        Map.of(
            "`name` has a null",
                (Supplier<RowData> & Serializable) () -> GenericRowData.of(null, null),
            "`name`: a value is not valid UTF-8",
                (Supplier<RowData> & Serializable)
                    () -> GenericRowData.of(StringData.fromBytes(new byte[] {-1}), null),
            "`price`: a value overflows",
                (Supplier<RowData> & Serializable)
                    () ->
                        GenericRowData.of(
                            StringData.fromString("a"), DecimalData.fromUnscaledLong(1000, 5, 1)),
            "a row has 1 fields", (Supplier<RowData> & Serializable) () -> new GenericRowData(1));
    cases.forEach(
        (message, row) -> {
          Configuration configuration =
              Cluster.configuration().set(PipelineOptions.OBJECT_REUSE, true);
          DataStream<RowData> rows =
              new StreamExecutionEnvironment(configuration)
                  .fromSequence(1, 4)
                  .map(id -> row.get(), InternalTypeInfo.of(FlinkSchemaUtil.convert(schema)));
          FrazilSink.forRowData(rows).table(table.location()).append();
          assertThatThrownBy(() -> run(rows)).rootCause().hasMessageContaining(message);
        });
    assertThat(Tables.snapshots(table)).isEmpty();
  }
}
