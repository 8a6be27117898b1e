package dev.frazil.spark.context;

import dev.frazil.spark.FrazilCatalog;
import dev.frazil.spark.FrazilSparkSessionExtensions;
import java.nio.file.Path;
import java.util.Map;
import org.apache.spark.sql.SparkSession;

/** Starts the one Spark of a test class that needs settings of its own. */
final class Context {
  private Context() {}

  /** The catalog {@code lake} has its tables in {@code warehouse}. */
  static SparkSession start(Path warehouse, Map<String, Object> settings) {
    return SparkSession.builder()
        .master("local[2]")
        .config("spark.ui.enabled", false)
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.sql.shuffle.partitions", 3)
        .config("spark.sql.session.timeZone", "Asia/Kathmandu")
        .config("spark.sql.warehouse.dir", warehouse.resolve("spark").toString())
        .config("spark.sql.extensions", FrazilSparkSessionExtensions.class.getName())
        .config("spark.sql.catalog.lake", FrazilCatalog.class.getName())
        .config("spark.sql.catalog.lake.type", "hadoop")
        .config("spark.sql.catalog.lake.warehouse", warehouse.toString())
        .config(settings)
        .getOrCreate();
  }
}
