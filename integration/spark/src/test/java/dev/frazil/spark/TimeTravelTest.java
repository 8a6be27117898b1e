package dev.frazil.spark;

import static dev.frazil.spark.ThreeRows.ids;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.DataFrameReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.streaming.Trigger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Choosing snapshots. */
class TimeTravelTest {
  private final ThreeRows t = new ThreeRows();

  @AfterEach
  void close() {
    t.close();
  }

  private Dataset<Row> table(String option, Object value) {
    return t.spark.read().option(option, value.toString()).table(t.qualified);
  }

  @Test
  void aRangeStartsAfterItsStartTime() {
    Supplier<DataFrameReader> changes = () -> t.format().option("changelog", true);
    assertThat(ids(changes.get().option("end-timestamp", t.time(2)).load(t.qualified)))
        .containsExactly(1, 2);
    assertThat(ids(changes.get().option("start-timestamp", t.time(2)).load(t.qualified)))
        .containsExactly(3);
  }

  @ParameterizedTest
  @ValueSource(strings = {"timestamp", "snapshot-id"})
  void aStartAfterTheEndIsRefused(String unit) {
    boolean isTime = unit.equals("timestamp");
    Dataset<Row> range =
        t.format()
            .option("start-" + unit, isTime ? t.time(3) : t.id(3))
            .option("end-" + unit, isTime ? t.time(1) : t.id(1))
            .load(t.qualified);
    assertThatThrownBy(() -> ids(range)).hasMessageContaining("start-" + unit);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aStreamStartsAfterItsStartSnapshot(boolean changelog, @TempDir Path checkpoint)
      throws Exception {
    t.spark
        .readStream()
        .format("frazil")
        .option("changelog", changelog)
        .option("start-tag", "first")
        .load(t.qualified)
        .writeStream()
        .format("memory")
        .queryName("streamed")
        .trigger(Trigger.AvailableNow())
        .option("checkpointLocation", checkpoint.toString())
        .start()
        .awaitTermination();
    assertThat(ids(t.spark.table("streamed"))).containsExactly(2, 3);
  }

  @Test
  void aMetadataTableTakesNoRange() {
    Dataset<Row> files = t.format().option("end-snapshot-id", t.id(1)).load(t.qualified + ".files");
    assertThatThrownBy(files::collectAsList).hasMessageContaining("takes no `end-snapshot-id`");
  }

  @Test
  void aVersionIsASnapshotsIdBeforeItIsATag() {
    t.table.manageSnapshots().createTag(Long.toString(t.id(1)), t.id(3)).commit();
    assertThat(ids(t.sql("SELECT * FROM $t VERSION AS OF " + t.id(1)))).containsExactly(1);
  }

  @Test
  void aSnapshotThatIsChosenTwiceIsRefused() {
    String at = t.qualified + ".at_timestamp_" + t.time(1);
    List<Supplier<Dataset<Row>>> reads =
        List.of(
            () ->
                t.sql(
                    "SELECT * FROM " + at + " TIMESTAMP AS OF timestamp_millis(" + t.time(3) + ")"),
            () -> t.format().option("as-of-timestamp", t.time(3)).load(at),
            () -> t.spark.read().option("timestampAsOf", "2999-01-01").table(at),
            () -> t.format().option("branch", "main").load(t.qualified + ".branch_b"),
            () -> t.spark.read().option("tag", "other").table(t.qualified + ".tag_first"),
            () ->
                t.spark
                    .read()
                    .option("snapshot-id", t.id(3))
                    .table(t.qualified + ".snapshot_id_" + t.id(1)));
    for (Supplier<Dataset<Row>> read : reads) {
      assertThatThrownBy(() -> ids(read.get()))
          .hasMessageMatching("(?s).*(set only one|table's name has).*");
    }
  }

  @Test
  void sparksOwnOptionsChooseTheSnapshotOfATable() {
    assertThat(ids(table("versionAsOf", t.id(1)))).containsExactly(1);
    assertThat(ids(table("versionAsOf", "b"))).containsExactly(1, 2);
    assertThat(ids(table("timestampAsOf", Instant.ofEpochMilli(t.time(2))))).containsExactly(1, 2);
  }

  @Test
  void aSnapshotThatAnOptionChoosesIsReadUnderTheTablesColumns() {
    t.table.updateSchema().renameColumn("id", "number").commit();
    t.table.updateSchema().addColumn("id", Types.IntegerType.get()).commit();
    Map.of("snapshot-id", t.id(1), "as-of-timestamp", t.time(1), "tag", "first")
        .forEach(
            (option, value) ->
                assertThat(Session.text(table(option, value))).containsExactly("[1,null]"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"tag", "versionAsOf"})
  void aStreamCannotTravelInTime(String option, @TempDir Path checkpoint) {
    assertThatThrownBy(
            () ->
                t.spark
                    .readStream()
                    .format("frazil")
                    .option(option, "first")
                    .load(t.qualified)
                    .writeStream()
                    .format("noop")
                    .trigger(Trigger.AvailableNow())
                    .option("checkpointLocation", checkpoint.toString())
                    .start()
                    .awaitTermination())
        .hasStackTraceContaining("a stream follows a branch");
  }
}
