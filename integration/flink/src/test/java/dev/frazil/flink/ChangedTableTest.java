package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.InstanceOfAssertFactories.THROWABLE;
import static org.awaitility.Awaitility.await;

import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.ChangeStream.Kind;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.LongStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Others change a table under a job. */
class ChangedTableTest {
  private static final AtomicReference<Path> SPILL_FOLDER = new AtomicReference<>();

  @TempDir Path folder;
  private final Feed feed = new Feed();
  private final Configuration configuration =
      Running.configuration().set(RestartStrategyOptions.RESTART_STRATEGY, "none");
  private Table table;

  private static Change insert(long id) {
    return new Change(Kind.INSERT, id, 0, "value " + id, 0);
  }

  private static Record other(long id) {
    return GenericRecord.create(ChangeStream.SCHEMA).copy("id", id, "part", 0, "seq", 0L);
  }

  private Running start(String savepoint, Map<String, String> options) {
    var env = new StreamExecutionEnvironment(configuration);
    env.setParallelism(1);
    DataStream<RowData> rows = feed.stream(env);
    FrazilSink.forRowData(rows.transform("Note", rows.getType(), new SpillFolderNote()))
        .table(table.location())
        .set("table-refresh-interval", "0")
        .setAll(options)
        .append();
    JobGraph graph = env.getStreamGraph().getJobGraph();
    if (savepoint != null) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(savepoint));
    }
    return new Running(graph);
  }

  private void commit(Running job, long id) {
    feed.emit(List.of(insert(id)));
    job.checkpoint();
    await().atMost(Running.PATIENCE).until(() -> Rows.read(table).contains(insert(id).row()));
  }

  private void addAgain(String column) {
    table.updateSchema().deleteColumn(column).commit();
    table.updateSchema().addColumn(column, Types.StringType.get()).commit();
  }

  @Test
  void aWriterFollowsAColumnThatWasDroppedAndAddedAgain() {
    table = Tables.create(folder, ChangeStream.SCHEMA, 2);
    try (Running job = start(null, Map.of())) {
      commit(job, 1);
      addAgain("val");
      feed.emit(List.of(insert(2)));
      feed.end();
      assertThat(job.failure()).isEmpty();
    }
    Rows.assertSame(
        Rows.read(table), List.of(Rows.row(1L, 0, 0L, null), Rows.row(2L, 0, 0L, "value 2")));
  }

  @Test
  void aStreamFailsAtAColumnThatWasDroppedAndAddedAgain() {
    table = Tables.create(folder, ChangeStream.SCHEMA, 2);
    Tables.append(table, List.of(other(1)));
    var env = new StreamExecutionEnvironment(configuration);
    FrazilSource.forRowData()
        .table(table.location())
        .streaming(true)
        .monitorInterval(Duration.ofMillis(50))
        .buildStream(env)
        .sinkTo(new DiscardingSink<>());
    try (Running job = new Running(env.getStreamGraph().getJobGraph())) {
      addAgain("val");
      Tables.append(
          table,
          List.of(
              GenericRecord.create(table.schema())
                  .copy(Map.of("id", 2L, "part", 0, "seq", 0L, "val", "new"))));
      await()
          .atMost(Duration.ofSeconds(30))
          .until(() -> Cluster.FLINK.getJobStatus(job.id).join().isTerminalState());
      assertThat(job.failure().orElseThrow())
          .hasStackTraceContaining("`val` was dropped and added again");
    }
  }

  @Test
  void aRestoreFailsIfItsBatchMayHaveBeenRolledBack() {
    table = Tables.create(folder.resolve("t"), new Schema(ChangeStream.SCHEMA.columns()), 2);
    Tables.append(table, List.of(other(0)));
    long before = table.currentSnapshot().snapshotId();
    String savepoint;
    try (Running job = start(null, Map.of())) {
      feed.emit(List.of(insert(1)));
      savepoint = job.savepoint(folder);
      job.checkpoint();
      await().atMost(Running.PATIENCE).until(() -> Rows.read(table).size() == 2);
    }
    table.manageSnapshots().rollbackTo(before).commit();
    Tables.append(table, List.of(other(2)));
    Tables.append(table, List.of(other(3)));
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).deleteWith(file -> {}).commit();
    try (Running job = start(savepoint, Map.of())) {
      feed.end();
      assertThat(job.failure()).get(THROWABLE).hasStackTraceContaining("rolled back");
    }
  }

  /** Notes where its TaskManager spills. */
  private static final class SpillFolderNote extends AbstractStreamOperator<RowData>
      implements OneInputStreamOperator<RowData, RowData> {
    private static final long serialVersionUID = 1L;

    @Override
    public void processElement(StreamRecord<RowData> row) {
      var files = getContainingTask().getEnvironment().getIOManager();
      SPILL_FOLDER.set(Path.of(files.getSpillingDirectoriesPaths()[0]));
      output.collect(row);
    }
  }

  /** A spill file has no name, so only the lack of its folder shows where it goes. */
  @Test
  void aCommitThatSearchesAnotherWritersFileSpillsToFlinksFolder() throws Exception {
    table = Tables.create(folder.resolve("t"), ChangeStream.SCHEMA, 3);
    try (Running job = start(null, Map.of("upsert-enabled", "true", "upsert-mode", "index"))) {
      feed.emit(List.of(insert(1)));
      job.savepoint(folder);
      Tables.append(table, LongStream.range(0, 20_000).mapToObj(ChangedTableTest::other).toList());
      Path spills = SPILL_FOLDER.get();
      Path aside = Files.move(spills, spills.resolveSibling("aside-" + spills.getFileName()));
      try {
        feed.end();
        assertThat(job.failure())
            .get(THROWABLE)
            .hasStackTraceContaining("cannot spill rows to a file in " + spills);
      } finally {
        Files.move(aside, spills);
      }
    }
  }
}
