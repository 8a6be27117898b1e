package dev.frazil.bench;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The jobs against Apache DataFusion Comet, which are statements on the catalog {@code lake}. */
final class CometJobs {
  static final Map<String, Object> SETTINGS =
      Map.of(
          "spark.plugins", "org.apache.spark.CometPlugin",
          "spark.shuffle.manager",
              "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
          "spark.memory.offHeap.enabled", true,
          "spark.memory.offHeap.size", "2g",
          "spark.comet.write.iceberg.enabled", true);

  /** One lookup is so short that the JIT compiler would decide its time. */
  private static final int LOOKUPS = 20;

  private CometJobs() {}

  static Callable<List<Object>> prepare(SparkSession spark, Scan scan) {
    Path warehouse = scan.table().getParent().getParent();
    String source = name(warehouse, scan.table());
    // The JVM runs in the folder of its run.
    String target =
        name(warehouse, Path.of("").toAbsolutePath().resolve(scan.table().getFileName()));
    if (scan.job().writes()) {
      spark.sql("DROP TABLE IF EXISTS " + target);
      spark.sql(
          "CREATE TABLE %s (%s) %s"
              .formatted(
                  target,
                  scan.job().dataset().columnsInSql(),
                  scan.job() == Job.COMET_PARTITIONED_COPY
                      ? "PARTITIONED BY (months(l_shipdate))"
                      : ""));
    }
    List<String> statements =
        switch (scan.job()) {
          case COMET_SELECT ->
              IntStream.rangeClosed(1, LOOKUPS)
                  .mapToObj(at -> "SELECT * FROM " + source + " WHERE l_partkey = " + at * 487)
                  .toList();
          case COMET_AGGREGATE -> List.of(scan.aggregate(source));
          case COMET_FROM_PARQUET ->
              List.of(
                  "INSERT INTO %s SELECT * FROM parquet.`%s/data`".formatted(target, scan.table()));
          default -> List.of("INSERT INTO " + target + " SELECT * FROM " + source);
        };
    return () -> {
      List<Row> rows = new ArrayList<>();
      for (String statement : statements) {
        var result = spark.sql(statement);
        rows.addAll(result.collectAsList());
        if (scan.table().endsWith(Worker.WARM_UP_TABLE)) {
          check(scan, result.queryExecution().executedPlan().toString());
        }
      }
      return scan.job() == Job.COMET_AGGREGATE
          ? IntStream.range(0, rows.get(0).size()).mapToObj(rows.get(0)::get).toList()
          : List.of(rows.size(), rows.stream().map(Row::toString).sorted().toList().hashCode());
    };
  }

  /** Comet falls back to Spark's operators without failing. */
  private static void check(Scan scan, String plan) {
    List<String> operators = new ArrayList<>();
    if (scan.connector() == Connector.OFFICIAL) {
      operators.add(
          scan.job() == Job.COMET_FROM_PARQUET ? "CometNativeScan" : "CometIcebergNativeScan");
      operators.addAll(scan.job().writes() ? List.of("CometIcebergWrite") : List.of());
    } else if (scan.connector() == Connector.ONE_WORD && !scan.job().writes()) {
      operators.add("FrazilToComet");
    }
    if (!operators.stream().allMatch(plan::contains)) {
      throw new IllegalStateException("The plan lacks one of " + operators + ":\n" + plan);
    }
  }

  private static String name(Path warehouse, Path table) {
    return StreamSupport.stream(warehouse.relativize(table).spliterator(), false)
        .map(level -> "`" + level + "`")
        .collect(Collectors.joining(".", "lake.", ""));
  }
}
