package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.types.Types;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.streaming.DataStreamReader;
import org.apache.spark.sql.streaming.Trigger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Streaming reads. Each run takes what is new, and returns its batches. */
class StreamingReadTest {
  private static final Schema SCHEMA =
      new Schema(
          List.of(
              required(1, "id", Types.LongType.get()), optional(2, "val", Types.StringType.get())),
          Set.of(1));

  @TempDir Path checkpoint;
  private final Table table = Tables.create(Session.location(Session.newName()), SCHEMA, 2);

  private static DataStreamReader stream() {
    return SPARK.readStream().format("frazil");
  }

  private DataFile file(long id) {
    return Writes.data(
        table, null, List.of(GenericRecord.create(SCHEMA).copy("id", id, "val", "old")));
  }

  /** One commit, with a file for each id. */
  private void append(long... ids) {
    var append = table.newAppend();
    LongStream.of(ids).forEach(id -> append.appendFile(file(id)));
    append.commit();
  }

  private List<List<Row>> batches(DataStreamReader stream) throws Exception {
    List<List<Row>> batches = new CopyOnWriteArrayList<>();
    stream
        .load(table.location())
        .writeStream()
        .trigger(Trigger.AvailableNow())
        .option("checkpointLocation", checkpoint.toString())
        .foreachBatch(
            (VoidFunction2<Dataset<Row>, Long>) (rows, epoch) -> batches.add(rows.collectAsList()))
        .start()
        .awaitTermination();
    return batches;
  }

  private List<Long> ids(DataStreamReader stream) throws Exception {
    return batches(stream).stream().flatMap(List::stream).map(row -> row.getLong(0)).toList();
  }

  @Test
  void limitsCutBatchesInsideASnapshot() throws Exception {
    assertThat(ids(stream())).isEmpty();
    append(0, 1, 2);
    append(3, 4);
    assertThat(batches(stream().option("streaming-max-files-per-micro-batch", 2)))
        .extracting(List::size)
        .containsExactly(2, 2, 1);
    append(5, 6, 7, 8);
    assertThat(batches(stream().option("streaming-max-rows-per-micro-batch", 3)))
        .extracting(List::size)
        .containsExactly(3, 1);
  }

  /** The last batch is repeated by the other connector, from an offset inside a snapshot. */
  @ParameterizedTest
  @CsvSource({"frazil, iceberg", "iceberg, frazil"})
  @Tag(Official.IN_PROCESS)
  void aCheckpointFolderMovesBetweenTheConnectors(String first, String second) throws Exception {
    append(0, 1, 2);
    append(3, 4, 5);
    List<List<Row>> batches =
        batches(stream().format(first).option("streaming-max-files-per-micro-batch", 2));
    assertThat(batches).hasSize(3);
    Files.delete(checkpoint.resolve("commits/2"));
    Files.deleteIfExists(checkpoint.resolve("commits/.2.crc"));
    append(6);
    List<Long> expected =
        Stream.concat(batches.get(2).stream().map(row -> row.getLong(0)), Stream.of(6L)).toList();
    assertThat(ids(stream().format(second))).containsExactlyInAnyOrderElementsOf(expected);
  }

  @Test
  void aStreamResumesAfterItsFirstSnapshotHasExpired() throws Exception {
    append(0);
    append(1);
    assertThat(ids(stream())).containsExactlyInAnyOrder(0L, 1L);
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
    append(2);
    assertThat(ids(stream())).containsExactly(2L);
    append(3);
    append(4);
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
    assertThatThrownBy(() -> ids(stream())).hasStackTraceContaining("expired");
  }

  @Test
  void anOverwriteFailsTheStreamOrIsSkippedAtOnce() throws Exception {
    append(0);
    var overwrite = table.newOverwrite().deleteFile(Tables.dataFiles(table).get(0));
    LongStream.range(100, 400).forEach(id -> overwrite.addFile(file(id)));
    overwrite.commit();
    append(1);
    assertThatThrownBy(() -> ids(stream()))
        .hasStackTraceContaining("`changelog`")
        .hasStackTraceContaining("`streaming-skip-overwrite-snapshots`");
    DataStreamReader skipping =
        stream()
            .option("streaming-skip-overwrite-snapshots", true)
            .option("streaming-max-files-per-micro-batch", 1);
    assertThat(batches(skipping)).containsExactly(List.of(RowFactory.create(1L, "old")));
  }

  @Test
  void aStreamStartsAtATime() throws Exception {
    append(0);
    long later = table.currentSnapshot().timestampMillis() + 1;
    assertThat(ids(stream().option("stream-from-timestamp", later))).isEmpty();
    append(1);
    assertThat(ids(stream().option("stream-from-timestamp", later))).containsExactly(1L);
  }

  @Test
  void aChangelogStreamShowsUpsertsAndNothingOfACompaction() throws Exception {
    Supplier<DataStreamReader> changes = () -> stream().option("changelog", true);
    append(1, 2);
    assertThat(ids(changes.get())).containsExactlyInAnyOrder(1L, 2L);
    SPARK
        .sql(
            "SELECT * FROM VALUES (1L, 'new', 'u'), (2L, NULL, 'd'), (9L, NULL, 'd') AS v(id, val, op)")
        .write()
        .format("frazil")
        .option("upsert-enabled", true)
        .option("change-type-column", "op")
        .mode("append")
        .save(table.location());
    table.refresh();
    long id = table.currentSnapshot().snapshotId();
    Writes.compact(table);
    assertThat(batches(changes.get()))
        .containsExactly(
            List.of(
                RowFactory.create(1L, "old", "UPDATE_BEFORE", 0, id),
                RowFactory.create(1L, "new", "UPDATE_AFTER", 0, id),
                RowFactory.create(2L, "old", "DELETE", 0, id)));
    assertThat(batches(changes.get())).isEmpty();
  }
}
