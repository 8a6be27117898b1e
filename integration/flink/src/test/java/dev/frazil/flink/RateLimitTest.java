package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Passage;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The limits are far below what any machine does, so only they decide the pace. */
class RateLimitTest {
  private static final int RATE = 1000;
  private static final int ROWS = 4 * RATE;
  private static final Schema SCHEMA =
      new Schema(Types.NestedField.required(1, "id", Types.LongType.get()));
  private static final Map<String, Passage> PASSAGES = new ConcurrentHashMap<>();

  @TempDir Path folder;

  private StreamExecutionEnvironment env(int parallelism) {
    StreamExecutionEnvironment env =
        new StreamExecutionEnvironment(
            Cluster.configuration()
                .set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofMillis(300))
                .set(CheckpointingOptions.CHECKPOINTING_TIMEOUT, Duration.ofSeconds(2)));
    return env.setParallelism(parallelism);
  }

  private Passage passage() {
    return PASSAGES.computeIfAbsent(folder.toString(), key -> new Passage());
  }

  /** With skew, three of four tasks have no rows. A binary row of one long has 16 bytes. */
  @ParameterizedTest
  @CsvSource({"1, rows, 1, false", "4, rows, 1, false", "4, rows, 1, true", "4, bytes, 16, false"})
  void aSinkKeepsItsRateAndItsCheckpoints(
      int parallelism, String unit, int perRow, boolean skewed) {
    Table table = Tables.create(folder, SCHEMA, 2);
    Passage passage = passage();
    String key = folder.toString();
    StreamExecutionEnvironment env = env(parallelism);
    DataStream<RowData> rows =
        env.fromSequence(0, (skewed ? 4L : 1) * ROWS - 1)
            .filter(id -> id < ROWS)
            .map(
                id -> {
                  PASSAGES.get(key).pass();
                  return GenericRowData.of(id);
                },
                InternalTypeInfo.of(FlinkSchemaUtil.convert(SCHEMA)));
    FrazilSink.forRowData(rows)
        .table(table.location())
        .equalityFieldColumns(List.of("id"))
        .set("rate-limit." + unit + "-per-second", Integer.toString(RATE * perRow))
        .append();
    assertThat(new Running(env.getStreamGraph().getJobGraph()).failure()).isEmpty();
    passage.assertRate(ROWS, RATE);
    assertThat(Rows.read(table)).hasSize(ROWS);
    assertThat(Tables.snapshots(table)).hasSizeGreaterThan(4);
  }

  @ParameterizedTest
  @CsvSource({"1, rows, 1, 4", "4, rows, 1, 4", "4, rows, 1, 1", "4, bytes, 8, 4"})
  void aSourceKeepsItsRate(int parallelism, String unit, int perRow, int files) {
    Table table = Tables.create(folder, SCHEMA, 2);
    IntStream.range(0, files)
        .forEach(file -> Tables.append(table, RandomRecords.generate(SCHEMA, file, ROWS / files)));
    Passage passage = passage();
    String key = folder.toString();
    StreamExecutionEnvironment env = env(parallelism);
    FrazilSource.forRowData()
        .table(table.location())
        .set("split-size", "4194304")
        .set("rate-limit." + unit + "-per-second", Integer.toString(RATE * perRow))
        .buildStream(env)
        .setParallelism(parallelism)
        .map(row -> PASSAGES.get(key).pass())
        .sinkTo(new DiscardingSink<>());
    assertThat(new Running(env.getStreamGraph().getJobGraph()).failure()).isEmpty();
    passage.assertRate(ROWS, RATE);
  }
}
