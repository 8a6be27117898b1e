package dev.frazil.bench;

import org.apache.spark.sql.classic.SparkSession;

/** Runs the Spark jobs, each as one batch write. */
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
