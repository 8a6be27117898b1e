package dev.frazil.spark;

import static dev.frazil.oracle.StoredRows.CHANGES;
import static dev.frazil.oracle.StoredRows.INSERTS;
import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Stored;
import dev.frazil.oracle.StoredRows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.iceberg.Table;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.streaming.Trigger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Resumes the queries whose checkpoint folders earlier builds left. Each had finished epoch 0, and
 * failed in epoch 1. The fixtures are never regenerated; see {@link Stored}.
 */
class StoredCheckpointTest {
  private static final String ENGINE = Session.IS_SPARK_4 ? "spark-4" : "spark-3";

  /** The table has epoch 1, and Spark repeats it. */
  @ParameterizedTest
  @CsvSource({"INSERTS, false", "INSERTS, true", "CHANGES, false"})
  void aSinkDoesNotCommitARepeatedEpochAgain(StoredRows rows, boolean expires) throws Exception {
    Stored.check(
        ENGINE,
        rows == INSERTS ? "sink-append" : "sink-upsert",
        folder -> {
          Tables.create(folder.resolve("target"), rows.schema(), 2);
          addInput(folder, rows, 0, 50);
          writeInput(folder, rows);
          addInput(folder, rows, 50, 100);
          FailPoints.arm(Point.AFTER_SWAP, folder.resolve("target").toString(), 0, 1);
          assertThatThrownBy(() -> writeInput(folder, rows)).hasStackTraceContaining("injected");
        },
        folder -> {
          Table target = Tables.load(folder.resolve("target"));
          Rows.assertSame(Rows.read(target), rows.after(100));
          assertEpochOneIsUnfinished(folder);
          if (expires) {
            Stored.expireSnapshots(target);
          }
          addInput(folder, rows, 100, 120);
          writeInput(folder, rows);
          Rows.assertSame(Rows.read(target), rows.after(120));
          assertThat(epochs(target)).isEqualTo(expires ? List.of("2") : List.of("0", "1", "2"));
        });
  }

  /** Epoch 1 begins inside the first snapshot, and ends inside the second. */
  @Test
  void aStreamOfAppendsGoesOnInsideASnapshot() throws Exception {
    Stored.check(
        ENGINE,
        "source-append",
        folder -> {
          Table source = Tables.create(folder.resolve("source"), INSERTS.schema(), 2);
          // Each snapshot gets three files.
          source.updateSpec().addField("id").commit();
          Tables.create(folder.resolve("target"), INSERTS.schema(), 2);
          INSERTS.load(source, 0, 3);
          INSERTS.load(source, 3, 6);
          FailPoints.arm(Point.BEFORE_SWAP, folder.resolve("target").toString(), 1, 1);
          assertThatThrownBy(() -> copyAppends(folder)).hasStackTraceContaining("injected");
        },
        folder -> {
          Table target = Tables.load(folder.resolve("target"));
          assertThat(Rows.read(target)).hasSize(2);
          assertEpochOneIsUnfinished(folder);
          INSERTS.load(Tables.load(folder.resolve("source")), 6, 8);
          copyAppends(folder);
          Rows.assertSame(Rows.read(target), INSERTS.after(8));
        });
  }

  /** Each epoch is one snapshot, and the stream has no option for its start. */
  @Test
  void aChangelogStreamGoesOnWhereItWas() throws Exception {
    Stored.check(
        ENGINE,
        "source-changelog",
        folder -> {
          Table source = Tables.create(folder.resolve("source"), CHANGES.schema(), 2);
          Tables.create(folder.resolve("target"), StoredRows.LOG, 2);
          CHANGES.load(source, 0, 50);
          logChanges(folder);
          CHANGES.load(source, 50, 100);
          FailPoints.arm(Point.BEFORE_SWAP, folder.resolve("target").toString(), 0, 1);
          assertThatThrownBy(() -> logChanges(folder)).hasStackTraceContaining("injected");
        },
        folder -> {
          Table target = Tables.load(folder.resolve("target"));
          Rows.assertSame(Rows.read(target), CHANGES.log(0, 50));
          assertEpochOneIsUnfinished(folder);
          CHANGES.load(Tables.load(folder.resolve("source")), 100, 120);
          logChanges(folder);
          Rows.assertSame(Rows.read(target), CHANGES.log(0, 50, 100, 120));
        });
  }

  private static void assertEpochOneIsUnfinished(Path folder) {
    assertThat(folder.resolve("checkpoint/offsets/1")).exists();
    assertThat(folder.resolve("checkpoint/commits/1")).doesNotExist();
  }

  private static List<String> epochs(Table table) {
    return Tables.snapshots(table).stream()
        .map(snapshot -> snapshot.summary().get("spark.sql.streaming.epochId"))
        .filter(Objects::nonNull)
        .toList();
  }

  private static void addInput(Path folder, StoredRows rows, int from, int to) throws IOException {
    Path input = Files.createDirectories(folder.resolve("input"));
    Files.writeString(input.resolve(to + ".csv"), rows.lines(from, to));
  }

  private static void writeInput(Path folder, StoredRows rows) throws Exception {
    write(
        folder,
        SPARK
            .readStream()
            .schema("id BIGINT, part INT, val STRING" + (rows == CHANGES ? ", kind STRING" : ""))
            // After a week, Spark would forget the files that it read, and read their copies.
            .option("maxFileAge", "36500d")
            .csv(folder.resolve("input").toString()),
        rows == CHANGES
            ? Map.of("upsert-enabled", "true", "change-type-column", "kind")
            : Map.of());
  }

  private static void copyAppends(Path folder) throws Exception {
    write(folder, read(folder, "streaming-max-files-per-micro-batch", "2"), Map.of());
  }

  private static void logChanges(Path folder) throws Exception {
    write(
        folder,
        read(folder, "changelog", "true").selectExpr("id", "part", "val", "_change_type AS kind"),
        Map.of());
  }

  private static Dataset<Row> read(Path folder, String option, String value) {
    return SPARK
        .readStream()
        .format("frazil")
        .option(option, value)
        .load(folder.resolve("source").toString());
  }

  private static void write(Path folder, Dataset<Row> rows, Map<String, String> options)
      throws Exception {
    rows.writeStream()
        .format("frazil")
        .options(options)
        .trigger(Trigger.AvailableNow())
        .option("checkpointLocation", folder.resolve("checkpoint").toString())
        .start(folder.resolve("target").toString())
        .awaitTermination();
  }
}
