package dev.frazil.bench;

import java.nio.file.Path;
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
    if (scan.job() == Job.SPARK_COMPACT) {
      return compaction(scan);
    }
    return () -> {
      spark.read().format(scan.format()).load(scan.table().toString()).createOrReplaceTempView("t");
      Row row = spark.sql(scan.aggregate("t")).first();
      return IntStream.range(0, row.size()).mapToObj(row::get).toList();
    };
  }

  private Callable<List<Object>> compaction(Scan scan) {
    Path database = scan.table().getParent();
    boolean isOurs = scan.connector() == Connector.FRAZIL;
    spark
        .conf()
        .set(
            "spark.sql.catalog.lake",
            isOurs ? "dev.frazil.spark.FrazilCatalog" : "org.apache.iceberg.spark.SparkCatalog");
    spark.conf().set("spark.sql.catalog.lake.type", "hadoop");
    spark.conf().set("spark.sql.catalog.lake.warehouse", database.getParent().toString());
    String call =
        "CALL lake.system.rewrite_data_files('`%s`.`%s`', options => map('rewrite-all', 'true'))"
            .formatted(database.getFileName(), scan.table().getFileName());
    return () -> List.of(spark.sql(call).first().get(0));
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
