package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.function.Consumer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Every column of the metadata tables, as both connectors show them for one table. */
class MetadataTableTest {
  private final String name = Session.newName();

  /** An empty map of statistics counts as none. */
  private static List<String> text(Dataset<Row> rows) {
    return rows.toJSON().collectAsList().stream()
        .map(row -> row.replaceAll(",\"\\w+\":\\{}", ""))
        .toList();
  }

  @ParameterizedTest
  @CsvSource({
    "2, frazil, ''",
    "3, default_iceberg, 'PARTITIONED BY (days(at), truncate(1, name))'"
  })
  void theyAreAlike(int version, String writer, String partitioning) {
    String table = writer + ".db." + name;
    Consumer<String> engine = writer.equals("frazil") ? SPARK::sql : Official::sql;
    for (String sql :
        List.of(
            "CREATE TABLE $t (id INT, name STRING, at TIMESTAMP, price DECIMAL(9, 2), point STRUCT<x: FLOAT>) USING iceberg "
                + partitioning
                + " TBLPROPERTIES ('write.delete.mode'='merge-on-read', 'format-version'='"
                + version
                + "')",
            "INSERT INTO $t SELECT id, nullif(chr(97 + id % 3), 'c'), timestamp_seconds(id * 9000), id / 4, named_struct('x', id) FROM range(20)",
            "DELETE FROM $t WHERE id % 7 = 0",
            "ALTER TABLE $t CREATE TAG old RETAIN 2 DAYS",
            version == 2
                ? "SELECT 1"
                : "ALTER TABLE $t REPLACE PARTITION FIELD days(at) WITH bucket(2, id)",
            "INSERT INTO $t SELECT * FROM $t WHERE id < 4")) {
      engine.accept(sql.replace("$t", table));
    }
    for (String listing :
        List.of(
            "snapshots",
            "history",
            "refs",
            "metadata_log_entries",
            "manifests",
            "partitions",
            "entries",
            "files",
            "data_files",
            "delete_files")) {
      Dataset<Row> theirs = Official.table("default_iceberg.db." + name + "." + listing);
      Dataset<Row> ours = SPARK.table("frazil.db." + name + "." + listing);
      assertThat(ours.schema().catalogString())
          .as(listing)
          .isEqualTo(theirs.schema().catalogString());
      assertThat(text(sorted(ours)))
          .as(listing)
          .isNotEmpty()
          .containsExactlyInAnyOrderElementsOf(text(sorted(theirs)));
    }
    assertThat(SPARK.read().format("frazil").load(Session.location(name) + "#snapshots").count())
        .isEqualTo(3);
  }

  /** A summary's entries have no order. */
  private static Dataset<Row> sorted(Dataset<Row> rows) {
    return List.of(rows.columns()).contains("summary")
        ? rows.withColumn("summary", functions.expr("array_sort(map_entries(summary))"))
        : rows;
  }
}
