package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.apache.spark.sql.avro.functions.from_avro;
import static org.apache.spark.sql.avro.functions.to_avro;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.from_json;
import static org.apache.spark.sql.functions.struct;
import static org.apache.spark.sql.functions.to_json;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.iceberg.Schema;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.avro.SchemaConverters;
import org.apache.spark.sql.streaming.Trigger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Batches and streams with {@code message.format}. */
class MessageTest {
  @TempDir Path folder;
  private final String name = Session.newName();

  private static List<List<Object>> rows(String table) {
    return Rows.read(Tables.load(Session.location(table)));
  }

  /** Spark's own function encodes random rows. Its decoder and ours must then fill equal tables. */
  @ParameterizedTest
  @ValueSource(strings = {"json", "avro"})
  void everyTypeIsDecodedAsSparkDecodesIt(String format) {
    // Spark's decoders take only strings as a map's keys, and most of its lines have no time of
    // day.
    Schema schema = AllTypes.schema(2, "c_deep", "c_time");
    Tables.append(Tables.create(folder, schema, 2), RandomRecords.generate(schema, 5, 300));
    Dataset<Row> source = SPARK.read().format("frazil").load(folder.toString());
    String avro = SchemaConverters.toAvroType(source.schema(), false, "r", "").toString();
    Map<String, String> times =
        Map.of(
            "timeZone", "+05:45",
            "timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
            "timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSS");
    boolean isAvro = format.equals("avro");
    Column all = struct(col("*"));
    Dataset<Row> messages =
        source
            .where("YEAR(COALESCE(c_timestamptz, NOW())) BETWEEN 2 AND 9998")
            .select((isAvro ? to_avro(all, avro) : to_json(all, times)).as("value"));
    Column decoded =
        isAvro ? from_avro(col("value"), avro) : from_json(col("value"), source.schema(), times);
    Tables.create(Session.location(name), schema, 2);
    Tables.create(Session.location(name + "_theirs"), schema, 2);
    messages
        .select(decoded.as("row"))
        .select("row.*")
        .write()
        .format("frazil")
        .mode("append")
        .save("frazil.db." + name + "_theirs");
    messages
        .write()
        .format("frazil")
        .mode("append")
        .option("message.format", format)
        .options(isAvro ? Map.of("message.avro-schema", avro) : Map.of())
        .save("frazil.db." + name);
    assertThat(rows(name)).hasSizeGreaterThan(200);
    Rows.assertSame(rows(name), rows(name + "_theirs"));
  }

  /** Each of three tasks changes each of 50 keys. The last change of every tenth key deletes it. */
  private static Dataset<Row> changes(long from, long to) {
    return SPARK
        .range(from, to, 1, 3)
        .selectExpr(
            "CAST(id % 50 AS STRING) AS key",
            "IF(id % 10 = 0 AND id >= 250, NULL, CAST('{\"n\":' || id || '}' AS BINARY)) AS value",
            "IF(id % 2 = 0, 'even', 'odd') AS topic");
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void messagesUpsertInTheOrderOfTheirSource(String mode) {
    Map<String, String> options =
        Map.of(
            "message.format",
            "json",
            "upsert-keys",
            "id",
            "upsert-mode",
            mode,
            "message.type.id",
            "long");
    String path = Session.location(name).toString();
    changes(0, 150).write().format("frazil").mode("append").options(options).save(path);
    changes(150, 300).write().format("frazil").mode("append").options(options).save(path);
    Rows.assertSame(
        rows(name),
        LongStream.range(250, 300)
            .filter(n -> n % 10 != 0)
            .mapToObj(n -> Rows.row(n, n % 50))
            .toList());
    assertThatThrownBy(
            () ->
                changes(0, 150)
                    .repartition(2)
                    .write()
                    .format("frazil")
                    .mode("append")
                    .options(options)
                    .save(path))
        .hasStackTraceContaining("were shuffled");
    assertThatThrownBy(() -> changes(0, 1).write().format("frazil").options(options).save(path))
        .hasMessageContaining("mode append");
  }

  @Test
  void aTruncateReachesEveryTaskInItsPlace() {
    SPARK
        .range(0, 250, 1, 3)
        .selectExpr(
            "IF(id % 100 = 99, NULL, '{\"id\":' || id || '}') AS key",
            "TO_JSON(STRUCT(STRUCT(id) AS after, STRUCT('t' AS table) AS source, IF(id % 100 = 99, 't', 'c') AS op)) AS value")
        .write()
        .format("frazil")
        .mode("append")
        .option("message.format", "debezium-json")
        .save(Session.location(name).toString());
    Rows.assertSame(rows(name), LongStream.range(200, 250).mapToObj(Rows::row).toList());
  }

  private void stream(String path, Map<String, String> options) throws Exception {
    SPARK
        .readStream()
        .schema(changes(0, 1).schema())
        .parquet(folder.resolve("input").toString())
        .writeStream()
        .format("frazil")
        .option("message.format", "json")
        .options(options)
        .option("checkpointLocation", folder.resolve("checkpoints").toString())
        .trigger(Trigger.AvailableNow())
        .start(path)
        .awaitTermination();
  }

  @Test
  void anEpochThatIsRunAgainReachesEachTableOnce() throws Exception {
    Map<String, String> options =
        Map.of(
            "message.table", "db." + name + "_{topic}",
            "message.type.N", "int",
            "dirty.policy", "table",
            "dirty.table", "db." + name,
            "dirty.max-count", "6");
    changes(200, 300).write().parquet(folder.resolve("input").toString());
    stream("frazil", options);
    Files.delete(folder.resolve("checkpoints/commits/0"));
    Files.deleteIfExists(folder.resolve("checkpoints/commits/.0.crc"));
    stream(Session.WAREHOUSE.toString(), options);
    assertThat(rows(name + "_odd")).hasSize(50);
    assertThat(rows(name + "_even")).hasSize(45);
    assertThat(rows(name)).hasSize(5);
    assertThat(Tables.load(Session.location(name + "_odd")).schema().findType("N"))
        .hasToString("int");

    changes(300, 320).write().mode("append").parquet(folder.resolve("input").toString());
    assertThatThrownBy(() -> stream("frazil", options))
        .hasStackTraceContaining("7 of the job's 120 records");
  }
}
