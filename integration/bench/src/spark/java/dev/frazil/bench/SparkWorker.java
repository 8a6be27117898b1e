package dev.frazil.bench;

import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.classic.SparkSession;

/** Runs the Spark jobs, each as one batch write or query. */
final class SparkWorker extends Worker {
  private SparkSession spark;

  public static void main(String[] args) {
    exitAfter(() -> new SparkWorker().run(args));
  }

  static SparkSession session() {
    String warehouse = System.getProperty("java.io.tmpdir") + "/warehouse";
    return SparkSession.builder()
        .master("local[" + Dataset.PARTS + "]")
        .config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.sql.warehouse.dir", warehouse)
        // The official source opens paths through this catalog, which is Hive's unless set.
        .config("spark.sql.catalog.default_iceberg", "org.apache.iceberg.spark.SparkCatalog")
        .config("spark.sql.catalog.default_iceberg.type", "hadoop")
        .config("spark.sql.catalog.default_iceberg.warehouse", warehouse)
        .getOrCreate();
  }

  @Override
  RowCache.Encoder encoder(Dataset dataset) {
    return new SparkRows(dataset);
  }

  @Override
  void start() {
    spark = session();
  }

  @Override
  Callable<List<Object>> scan(Scan scan) {
    if (scan.job() == Job.SPARK_CHANGELOG) {
      return new SparkChangelog(spark, scan.table().toString())::read;
    }
    return () -> {
      spark.read().format(scan.format()).load(scan.table().toString()).createOrReplaceTempView("t");
      Row row = spark.sql(scan.aggregate("t")).first();
      return IntStream.range(0, row.size()).mapToObj(row::get).toList();
    };
  }

  @Override
  void write(Write write) {
    String format =
        switch (write.connector()) {
          case FRAZIL -> "frazil";
          case OFFICIAL -> "iceberg";
          case FLOOR -> "noop";
        };
    SparkReplay.frame(spark, write.cache(), write.blocks())
        .write()
        .format(format)
        .mode("append")
        .save(write.table().toString());
  }
}
