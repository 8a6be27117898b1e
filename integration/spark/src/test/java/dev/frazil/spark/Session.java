package dev.frazil.spark;

import java.nio.file.Path;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.Table;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** One local Spark for all tests, with our catalog and the official one over one warehouse. */
final class Session {
  static final Path WAREHOUSE =
      Path.of(System.getProperty("java.io.tmpdir"), "warehouse-" + UUID.randomUUID());
  static final SparkSession SPARK = start();

  private Session() {}

  private static SparkSession start() {
    SparkSession.Builder builder =
        SparkSession.builder()
            // Each task may run twice.
            .master("local[2, 2]")
            .config("spark.ui.enabled", false)
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.sql.shuffle.partitions", 3)
            .config("spark.sql.session.timeZone", "Asia/Kathmandu")
            .config("spark.sql.warehouse.dir", WAREHOUSE.resolve("spark").toString());
    Map.of(
            "frazil",
            FrazilCatalog.class.getName(),
            "default_iceberg",
            "org.apache.iceberg.spark.SparkCatalog")
        .forEach(
            (name, type) ->
                builder
                    .config("spark.sql.catalog." + name, type)
                    .config("spark.sql.catalog." + name + ".type", "hadoop")
                    .config("spark.sql.catalog." + name + ".cache-enabled", false)
                    .config("spark.sql.catalog." + name + ".warehouse", WAREHOUSE.toString()));
    return builder.getOrCreate();
  }

  /** A name in the namespace {@code db} that no other test has. */
  static String newName() {
    return "t" + UUID.randomUUID().toString().replace("-", "");
  }

  static Path location(String name) {
    return WAREHOUSE.resolve("db").resolve(name);
  }

  /** The table as the official connector reads it. */
  static Dataset<Row> official(Table table) {
    return SPARK.read().format("iceberg").load(table.location());
  }
}
