package dev.frazil.bench;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.classic.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.streaming.StreamingQueryException;
import org.apache.spark.sql.streaming.Trigger;

/** Runs the Spark jobs, each as one batch write or query. */
final class SparkWorker extends Worker {
  private SparkSession spark;

  public static void main(String[] args) {
    exitAfter(() -> new SparkWorker().run(args));
  }

  static SparkSession.Builder builder() {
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
        .config("spark.sql.catalog.default_iceberg.warehouse", warehouse);
  }

  @Override
  RowCache.Encoder encoder(Dataset dataset) {
    return new SparkRows(dataset);
  }

  @Override
  void start(Job job, Connector connector) {
    SparkSession.Builder builder = builder();
    if (connector == Connector.FRAZIL || connector == Connector.ONE_WORD) {
      builder.config("spark.sql.extensions", "dev.frazil.spark.FrazilSparkSessionExtensions");
    }
    if (job.isAgainstComet() && connector != Connector.FRAZIL) {
      builder.config(CometJobs.SETTINGS);
    }
    spark = builder.getOrCreate();
  }

  @Override
  Callable<List<Object>> scan(Scan scan) {
    if (scan.job() == Job.SPARK_CHANGELOG) {
      return new SparkChangelog(spark, scan.table().toString())::read;
    }
    if (scan.job().isAgainstComet()) {
      useCatalog(scan);
      return CometJobs.prepare(spark, scan);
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

  /** Sets up the catalog {@code lake}, whose warehouse is two folders above the table. */
  private void useCatalog(Scan scan) {
    boolean isOurs = scan.connector() != Connector.OFFICIAL;
    spark
        .conf()
        .set(
            "spark.sql.catalog.lake",
            isOurs ? "dev.frazil.spark.FrazilCatalog" : "org.apache.iceberg.spark.SparkCatalog");
    spark.conf().set("spark.sql.catalog.lake.type", "hadoop");
    spark
        .conf()
        .set("spark.sql.catalog.lake.warehouse", scan.table().getParent().getParent().toString());
  }

  private Callable<List<Object>> compaction(Scan scan) {
    useCatalog(scan);
    Path database = scan.table().getParent();
    String call =
        "CALL lake.system.rewrite_data_files('`%s`.`%s`', options => map('rewrite-all', 'true'))"
            .formatted(database.getFileName(), scan.table().getFileName());
    return () -> List.of(spark.sql(call).first().get(0));
  }

  private static String format(Connector connector) {
    return switch (connector) {
      case FRAZIL, ONE_WORD -> "frazil";
      case OFFICIAL -> "iceberg";
      case FLOOR -> "noop";
    };
  }

  @Override
  void run(Pipeline pipeline) throws TimeoutException, StreamingQueryException {
    Topic topic = pipeline.job().topic();
    var input =
        spark
            .readStream()
            .format("kafka")
            .option("kafka.bootstrap.servers", pipeline.broker())
            .option("subscribe", pipeline.topic())
            .option("startingOffsets", "earliest")
            .load();
    Map<String, String> options = new HashMap<>();
    if (pipeline.connector() == Connector.FRAZIL) {
      options.put("message.format", topic.format());
      options.putAll(
          topic == Topic.AVRO ? Map.of("message.avro-schema", topic.avroSchema()) : Map.of());
    } else if (pipeline.connector() != Connector.FLOOR) {
      var value = input.col("value");
      var row =
          topic == Topic.AVRO
              ? org.apache.spark.sql.avro.functions.from_avro(value, topic.avroSchema())
              : functions.from_json(
                  value.cast("string"), topic.dataset().columnsInSql(), Map.<String, String>of());
      input = input.select(row.as("row")).select("row.*");
    }
    input
        .writeStream()
        .format(format(pipeline.connector()))
        .options(options)
        .option("checkpointLocation", pipeline.table() + "-checkpoints")
        .trigger(Trigger.AvailableNow())
        .start(pipeline.table().toString())
        .awaitTermination();
  }

  @Override
  void write(Write write) {
    SparkReplay.frame(spark, write.cache(), write.blocks())
        .write()
        .format(format(write.connector()))
        .mode("append")
        .save(write.table().toString());
  }
}
