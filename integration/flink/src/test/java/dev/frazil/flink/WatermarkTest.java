package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.List;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The watermark in a snapshot's summary. A row's {@code seq} is its event time. */
class WatermarkTest {
  private static final String KEY = "frazil.watermark-ms";

  @TempDir Path folder;

  private static final class AfterEachRow implements WatermarkGenerator<RowData> {
    @Override
    public void onEvent(RowData row, long timestamp, WatermarkOutput output) {
      output.emitWatermark(new Watermark(row.getLong(3)));
    }

    @Override
    public void onPeriodicEmit(WatermarkOutput output) {}
  }

  @ParameterizedTest
  @CsvSource({"operator, false", "operator, true", "coordinator, false"})
  void aSnapshotHasEveryRowUpToItsWatermark(String commitOn, boolean isUnaligned) {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, 2);
    var configuration =
        Running.configuration().set(CheckpointingOptions.ENABLE_UNALIGNED, isUnaligned);
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(configuration);
    Feed feed = new Feed();
    var rows =
        feed.stream(env)
            .assignTimestampsAndWatermarks(
                WatermarkStrategy.<RowData>forGenerator(context -> new AfterEachRow()))
            .map(
                row -> (RowData) GenericRowData.of(row.getLong(3), 0, null, row.getLong(3)),
                InternalTypeInfo.of(Feed.TYPE))
            .setParallelism(2);
    FrazilSink.forRowData(rows).table(table.location()).set("commit-on", commitOn).append();
    ChangeStream changes = new ChangeStream(5, 150);
    long newest = -1;
    try (Running job = new Running(env.getStreamGraph().getJobGraph())) {
      for (int round = 1; round <= 4; round++) {
        var next = changes.next(200);
        newest = next.get(next.size() - 1).seq();
        feed.emit(next);
        if (round < 4) {
          long due = newest;
          await()
              .atMost(Running.PATIENCE)
              .until(
                  () -> {
                    job.checkpoint();
                    return Rows.read(table).stream().anyMatch(row -> row.get(3).equals(due));
                  });
        }
      }
      feed.end();
      assertThat(job.failure()).isEmpty();
    }
    List<Snapshot> marked =
        Tables.snapshots(table).stream().filter(it -> it.summary().containsKey(KEY)).toList();
    assertThat(marked).hasSizeGreaterThan(2);
    List<Object> all = Rows.read(table).stream().map(row -> row.get(3)).toList();
    for (Snapshot snapshot : marked) {
      long watermark = Long.parseLong(snapshot.summary().get(KEY));
      assertThat(Rows.read(table, snapshot.snapshotId()).stream().map(row -> row.get(3)).toList())
          .containsAll(all.stream().filter(seq -> (Long) seq <= watermark).toList());
    }
    assertThat(table.currentSnapshot().summary()).containsEntry(KEY, Long.toString(newest));
  }
}
