package dev.frazil.spark;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import scala.Function1;
import scala.runtime.BoxedUnit;

/** One local Spark for all tests, with our catalog and the official one over one warehouse. */
final class Session {
  /** Whether an official connector loads into this Spark. */
  static final boolean HAS_OFFICIAL = Boolean.getBoolean("frazil.test.official-in-process");

  static final Path WAREHOUSE =
      Path.of(System.getProperty("java.io.tmpdir"), "warehouse-" + UUID.randomUUID());
  static final SparkSession SPARK =
      start(
          HAS_OFFICIAL
              ? List.of(new IcebergSparkSessionExtensions(), new FrazilSparkSessionExtensions())
              : List.of(new FrazilSparkSessionExtensions()));

  static final boolean IS_SPARK_4 = !SPARK.version().startsWith("3.");

  /**
   * On Spark 3, the official extensions fail at an UPDATE or MERGE of any other connector's table.
   */
  static final SparkSession FOR_UPDATES =
      IS_SPARK_4 ? SPARK : with(List.of(new FrazilSparkSessionExtensions()));

  private Session() {}

  /** Another session of the same Spark. Of its extensions, the last one parses first. */
  static SparkSession with(List<Function1<SparkSessionExtensions, BoxedUnit>> extensions) {
    SparkSession.clearActiveSession();
    SparkSession.clearDefaultSession();
    try {
      return start(extensions);
    } finally {
      SparkSession.setActiveSession(SPARK);
      SparkSession.setDefaultSession(SPARK);
    }
  }

  private static SparkSession start(List<Function1<SparkSessionExtensions, BoxedUnit>> extensions) {
    SparkSession.Builder builder =
        SparkSession.builder()
            // Each task may run twice.
            .master("local[2, 2]")
            .config("spark.ui.enabled", false)
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.sql.shuffle.partitions", 3)
            .config("spark.sql.warehouse.dir", WAREHOUSE.resolve("spark").toString());
    // Spark 3 would refuse random dates in its own formats. This is Spark 4's default.
    Stream.of("parquet.datetime", "parquet.int96", "avro.datetime")
        .flatMap(kind -> Stream.of(kind + "RebaseModeInRead", kind + "RebaseModeInWrite"))
        .forEach(name -> builder.config("spark.sql." + name, "CORRECTED"));
    settings().forEach(builder::config);
    extensions.forEach(builder::withExtensions);
    return builder.getOrCreate();
  }

  /** The time zone and the two catalogs. */
  static Map<String, String> settings() {
    Map<String, String> settings = new HashMap<>();
    settings.put("spark.sql.session.timeZone", "Asia/Kathmandu");
    Map.of("frazil", FrazilCatalog.class.getName(), "default_iceberg", Official.CATALOG)
        .forEach(
            (name, type) -> {
              String key = "spark.sql.catalog." + name;
              settings.put(key, type);
              settings.put(key + ".type", "hadoop");
              settings.put(key + ".cache-enabled", "false");
              settings.put(key + ".warehouse", WAREHOUSE.toString());
            });
    return settings;
  }

  /** A name in the namespace {@code db} that no other test has. */
  static String newName() {
    return "t" + UUID.randomUUID().toString().replace("-", "");
  }

  static Path location(String name) {
    return WAREHOUSE.resolve("db").resolve(name);
  }

  /** The rows of a statement, as text. */
  static List<String> run(SparkSession session, String statement) {
    return text(session.sql(statement));
  }

  static List<String> text(Dataset<Row> rows) {
    return rows.collectAsList().stream().map(Row::toString).toList();
  }
}
