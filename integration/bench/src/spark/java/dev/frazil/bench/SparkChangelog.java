package dev.frazil.bench;

import java.util.List;
import java.util.UUID;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.classic.Dataset;
import org.apache.spark.sql.classic.SparkSession;
import org.apache.spark.sql.functions;

/** Many small upserts into a large table, on a branch of their own, and their changelog. */
final class SparkChangelog {
  private static final int COMMITS = 100;
  private static final int KEYS_PER_COMMIT = 100;

  private final SparkSession spark;
  private final String table;
  private final String branch = UUID.randomUUID().toString();
  private final long since;

  /** Updates keys from all over the table. */
  SparkChangelog(SparkSession spark, String table) {
    this.spark = spark;
    this.table = table;
    spark.conf().set("spark.sql.shuffle.partitions", 1);
    Dataset<Row> all = spark.read().format("frazil").load(table);
    List<Row> rows =
        all.withColumn("o_comment", functions.lit(branch))
            .orderBy(functions.xxhash64(functions.col("o_orderkey")))
            .takeAsList(COMMITS * KEYS_PER_COMMIT);
    since = System.currentTimeMillis();
    for (int at = 0; at < rows.size(); at += KEYS_PER_COMMIT) {
      spark
          .createDataFrame(
              rows.subList(at, Math.min(rows.size(), at + KEYS_PER_COMMIT)), all.schema())
          .coalesce(1)
          .write()
          .format("frazil")
          .option("upsert-enabled", true)
          .option("branch", branch)
          .mode("append")
          .save(table);
    }
  }

  /** Returns the number of changes and the bytes read for them. */
  List<Object> read() {
    Dataset<Row> changes =
        spark
            .read()
            .format("frazil")
            .option("changelog", true)
            .option("branch", branch)
            .option("start-timestamp", since)
            .load(table);
    int count = changes.collectAsList().size();
    var scan = changes.queryExecution().executedPlan().collectLeaves().head();
    return List.of(count, scan.metrics().apply("bytesRead").value());
  }
}
