package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;

import dev.frazil.servers.OfficialSpark;
import dev.frazil.servers.Program;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.iceberg.Table;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * The official connector, as the catalog {@code default_iceberg}. Where none loads into this Spark,
 * it runs on an older one in a JVM of its own.
 */
final class Official {
  /** The tag of tests that need both connectors in one Spark. */
  static final String IN_PROCESS = "official-in-process";

  static final String CATALOG = "org.apache.iceberg.spark.SparkCatalog";

  private static final Function<String, Dataset<Row>> SHARED =
      Session.HAS_OFFICIAL ? statement -> SPARK.sql(statement) : newSession();

  private Official() {}

  static Dataset<Row> sql(String statement) {
    return SHARED.apply(statement);
  }

  static Dataset<Row> table(String name) {
    return sql("SELECT * FROM " + name);
  }

  /** Reads a table of the namespace {@code db}. */
  static Dataset<Row> read(Table table) {
    return table("default_iceberg.db." + Path.of(table.location()).getFileName());
  }

  /** Adds a catalog of either connector, wherever the two run. */
  static void addCatalog(String name, String plugin, Map<String, String> properties) {
    String prefix = "spark.sql.catalog." + name;
    Map<String, String> settings =
        new HashMap<>(Map.of(prefix, plugin, prefix + ".cache-enabled", "false"));
    properties.forEach((key, value) -> settings.put(prefix + "." + key, value));
    settings.forEach(SPARK.conf()::set);
    if (!Session.HAS_OFFICIAL && plugin.equals(CATALOG)) {
      settings.forEach((key, value) -> sql(setting(key, value)));
    }
  }

  /** Runs statements in a session with settings of its own. */
  static Function<String, Dataset<Row>> newSession() {
    if (Session.HAS_OFFICIAL) {
      return SPARK.newSession()::sql;
    }
    String session = Session.newName();
    Session.settings().forEach((key, value) -> remotely(session, setting(key, value)));
    return statement -> remotely(session, statement);
  }

  private static String setting(String key, String value) {
    return "SET `%s`=`%s`".formatted(key, value);
  }

  private static Dataset<Row> remotely(String session, String statement) {
    Path result = Program.folder().resolve("result");
    List<String> columns = OfficialSpark.query(session, statement, result);
    return columns.isEmpty()
        ? SPARK.emptyDataFrame()
        : SPARK.read().parquet(result.toString()).toDF(columns.toArray(String[]::new));
  }
}
