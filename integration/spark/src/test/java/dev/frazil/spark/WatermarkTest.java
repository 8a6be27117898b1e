package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.Comparator;
import org.apache.iceberg.Snapshot;
import org.apache.spark.sql.streaming.StreamingQuery;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The watermark in a snapshot's summary. */
class WatermarkTest {
  @TempDir Path folder;

  @Test
  void anEpochHasTheWatermarkOfTheBatchBeforeIt() throws Exception {
    String name = Session.newName();
    String input = folder.resolve("input").toString();
    SPARK.sql("CREATE TABLE frazil.db." + name + " (at TIMESTAMP)");
    SPARK.sql("SELECT TIMESTAMP_SECONDS(100) AS at").write().parquet(input);
    StreamingQuery query =
        SPARK
            .readStream()
            .schema("at TIMESTAMP")
            .parquet(input)
            .withWatermark("at", "10 seconds")
            .writeStream()
            .option("checkpointLocation", folder.resolve("checkpoint").toString())
            .toTable("frazil.db." + name);
    query.processAllAvailable();
    for (int seconds = 200; seconds <= 400; seconds += 100) {
      SPARK
          .sql("SELECT TIMESTAMP_SECONDS(" + seconds + ") AS at")
          .write()
          .mode("append")
          .parquet(input);
      query.processAllAvailable();
    }
    query.stop();
    assertThat(
            Tables.snapshots(Tables.load(Session.location(name))).stream()
                .sorted(Comparator.comparing(Snapshot::sequenceNumber)))
        .extracting(snapshot -> snapshot.summary().get("frazil.watermark-ms"))
        .containsExactly(null, null, "90000", "190000");
  }
}
