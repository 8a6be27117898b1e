package dev.frazil.flink;

import static dev.frazil.oracle.StoredRows.CHANGES;
import static dev.frazil.oracle.StoredRows.INSERTS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Stored;
import dev.frazil.oracle.StoredRows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Restores the savepoints that earlier builds took of streams in the middle of a split. No job has
 * an option for its start, and each must go on where it was, whatever the default start has become.
 * The fixtures are never regenerated; see {@link Stored}.
 */
class StoredSourceTest {
  // The steps at which the source table's snapshots end. The stream started when the second was the
  // newest, and was stopped inside the third. The fourth is added after the restore.
  private static final int FIRST = 1;
  private static final int SECOND = 60;
  private static final int THIRD = 200;
  private static final int FOURTH = 220;

  @TempDir Path scratch;

  /** The jobs, which all have generated operator ids. Each copies the table {@code source}. */
  private enum Job {
    /** Logs each row that it gets. */
    APPEND(INSERTS),
    /** Logs each change that it gets. */
    CHANGELOG(CHANGES),
    /** Copies two of the three columns. */
    SQL_APPEND(INSERTS),
    /** Keeps a mirror. */
    SQL_CHANGELOG(CHANGES);

    final StoredRows rows;

    Job(StoredRows rows) {
      this.rows = rows;
    }
  }

  @ParameterizedTest
  @EnumSource
  void aRestoredStreamGoesOnInsideItsSplit(Job job) throws Exception {
    Stored.check(
        StoredJob.ENGINE,
        "source-" + job.name().toLowerCase(Locale.ROOT).replace('_', '-'),
        folder -> make(job, folder),
        folder -> restore(job, folder));
  }

  private void restore(Job job, Path folder) throws IOException {
    Table copy = Tables.load(folder.resolve("default/copy"));
    assertIsInsideTheThirdSnapshot(copy);
    int start = start(copy);
    try (StoredJob running = run(job, folder, folder.resolve("savepoint"), Map.of())) {
      running.checkpointUntil(
          () -> Rows.assertSame(Rows.read(copy), expected(job, start, SECOND, THIRD)));
      job.rows.load(Tables.load(folder.resolve("default/source")), THIRD, FOURTH);
      running.checkpointUntil(
          () -> Rows.assertSame(Rows.read(copy), expected(job, start, SECOND, THIRD, FOURTH)));
      running.stop(scratch.resolve(folder.getFileName()));
    }
    Rows.assertSame(Rows.read(copy), expected(job, start, SECOND, THIRD, FOURTH));
  }

  private static void make(Job job, Path folder) throws IOException {
    Table source = Tables.create(folder.resolve("default/source"), job.rows.schema(), 2);
    Schema schema =
        switch (job) {
          case APPEND, CHANGELOG -> StoredRows.LOG;
          case SQL_APPEND -> INSERTS.schema().select("id", "val");
          case SQL_CHANGELOG -> CHANGES.schema();
        };
    Table copy = Tables.create(folder.resolve("default/copy"), schema, 2);
    job.rows.load(source, 0, FIRST);
    job.rows.load(source, FIRST, SECOND);
    try (StoredJob running = run(job, folder, null, Map.of("rate-limit.rows-per-second", "20"))) {
      running.checkpoint();
      job.rows.load(source, SECOND, THIRD);
      // Few checkpoints keep the fixture small.
      running.checkpointUntil(Duration.ofSeconds(2), () -> assertIsInsideTheThirdSnapshot(copy));
      running.stop(folder.resolve("savepoint"));
    }
    assertIsInsideTheThirdSnapshot(copy);
  }

  /** The step at which the stream began. A build's default may or may not take the first row. */
  private static int start(Table copy) {
    return Rows.read(copy).stream().anyMatch(row -> row.get(0).equals(0L)) ? 0 : FIRST;
  }

  /** The copy has some of the rows that the third snapshot inserts, but not all. */
  private static void assertIsInsideTheThirdSnapshot(Table copy) {
    assertThat(Rows.read(copy))
        .filteredOn(row -> (Long) row.get(0) >= SECOND && (Long) row.get(0) % 2 == 0)
        .hasSizeBetween(1, (THIRD - SECOND) / 2 - 1);
  }

  /** The copy's rows, once the job has read the snapshots between these steps. */
  private static List<List<Object>> expected(Job job, int... steps) {
    return switch (job) {
      case APPEND, CHANGELOG -> job.rows.log(steps);
      case SQL_APPEND ->
          INSERTS.log(steps).stream().map(row -> Rows.row(row.get(0), row.get(2))).toList();
      case SQL_CHANGELOG ->
          CHANGES.between(steps[0], steps[steps.length - 1]).stream()
              .map(StoredRows.Change::row)
              .toList();
    };
  }

  private static StoredJob run(Job job, Path folder, Path savepoint, Map<String, String> more) {
    Map<String, String> options = new HashMap<>(more);
    options.putAll(Map.of("streaming", "true", "monitor-interval", "50ms"));
    if (job.rows == CHANGES) {
      options.put("changelog", "true");
    }
    StreamExecutionEnvironment env = StoredJob.environment(2);
    if (job == Job.APPEND || job == Job.CHANGELOG) {
      DataStream<RowData> log =
          FrazilSource.forRowData()
              .table(folder.resolve("default/source").toString())
              .setAll(options)
              .buildStream(env)
              .map(
                  StoredSourceTest::logRow,
                  InternalTypeInfo.of(FlinkSchemaUtil.convert(StoredRows.LOG)));
      FrazilSink.forRowData(log).table(folder.resolve("default/copy").toString()).append();
    } else {
      Cluster.tables(env, folder)
          .createStatementSet()
          .addInsertSql(
              "INSERT INTO frazil.`default`.copy SELECT %s FROM frazil.`default`.source /*+ OPTIONS(%s) */"
                  .formatted(job == Job.SQL_APPEND ? "id, val" : "*", Cluster.options(options)))
          .attachAsDataStream();
    }
    return new StoredJob(env, savepoint);
  }

  private static RowData logRow(RowData row) {
    return GenericRowData.of(
        row.getLong(0),
        row.getInt(1),
        row.getString(2),
        StringData.fromString(row.getRowKind().name()));
  }
}
