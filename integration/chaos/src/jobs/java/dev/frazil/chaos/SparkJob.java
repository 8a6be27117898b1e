package dev.frazil.chaos;

import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.types.StructType;

/** Streams the changes into a table. It takes a file of {@link JobSettings}. */
public final class SparkJob {
  private static final int EPOCH_SECONDS = 2;

  private SparkJob() {}

  public static void main(String[] args) throws Exception {
    JobSettings settings = JobSettings.load(args[0]);
    SparkSession spark = SparkSession.builder().getOrCreate();
    spark.conf().set("spark.sql.catalog.lake", "dev.frazil.spark.FrazilCatalog");
    settings
        .catalog()
        .forEach((key, value) -> spark.conf().set("spark.sql.catalog.lake." + key, value));
    long keys = settings.keys();
    boolean isPartial = settings.isPartial();
    StructType type = StructType.fromDDL("id BIGINT, position BIGINT, text STRING, op STRING");
    spark
        .readStream()
        .format("rate-micro-batch")
        .option("rowsPerBatch", (long) EPOCH_SECONDS * settings.rate())
        .option("numPartitions", 2)
        .load()
        .map(
            (MapFunction<Row, Row>) in -> row(Change.at(in.getLong(1), keys), isPartial),
            Encoders.row(type))
        .drop(keys == 0 ? new String[] {"op"} : new String[0])
        .writeStream()
        .queryName("changes")
        .options(settings.options())
        .trigger(Trigger.ProcessingTime(EPOCH_SECONDS + " seconds"))
        .toTable("lake." + settings.table())
        .awaitTermination();
  }

  private static Row row(Change change, boolean isPartial) {
    return RowFactory.create(
        change.key(), change.offset(), change.text(isPartial), change.deletes() ? "d" : "u");
  }
}
