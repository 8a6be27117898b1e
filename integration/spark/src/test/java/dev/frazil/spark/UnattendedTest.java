package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.oracle.Passage;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.LongStream;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.streaming.Trigger;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Dirty records, rate limits and schema changes. */
class UnattendedTest {
  private static final Schema SCHEMA =
      new Schema(
          required(1, "id", Types.LongType.get()),
          optional(2, "price", Types.DecimalType.of(4, 2)));
  private static final int RATE = 1000;
  private static final int ROWS = 4 * RATE;
  private static final Map<String, Passage> PASSAGES = new ConcurrentHashMap<>();

  @TempDir Path folder;
  private final String name = Session.newName();
  private final Path location = Session.location(name);

  /** Of ten rows, one has no id and one too high a price. */
  private static Dataset<Row> rows(int from, int to) {
    return SPARK
        .range(from, to, 1, 2)
        .selectExpr(
            "if(id % 10 = 3, NULL, id) AS id",
            "CAST(if(id % 10 = 7, 100 + id, 1) AS DECIMAL(9, 2)) AS price");
  }

  private void assertExact(Table table, int count) {
    Rows.assertSame(
        Rows.read(table),
        LongStream.range(0, count)
            .filter(id -> id % 10 != 3 && id % 10 != 7)
            .mapToObj(id -> Rows.row(id, new BigDecimal("1.00")))
            .toList());
    Rows.assertSame(
        Rows.read(Tables.load(Session.location(name + "_dirty"))).stream()
            .map(row -> Rows.row(row.get(3), row.get(5)))
            .toList(),
        LongStream.range(0, count)
            .filter(id -> id % 10 == 3 || id % 10 == 7)
            .mapToObj(
                id ->
                    id % 10 == 3
                        ? Rows.row("id", "{\"id\":null,\"price\":1.00}")
                        : Rows.row("price", "{\"id\":%d,\"price\":%d.00}".formatted(id, 100 + id)))
            .toList());
  }

  private void stream(Dataset<Row> more, String... options) throws Exception {
    more.write().mode("append").parquet(folder + "/input");
    var query =
        SPARK
            .readStream()
            .schema(more.schema())
            .parquet(folder + "/input")
            .writeStream()
            .format("frazil");
    for (int i = 0; i < options.length; i += 2) {
      query.option(options[i], options[i + 1]);
    }
    query
        .trigger(Trigger.AvailableNow())
        .option("checkpointLocation", folder + "/checkpoint")
        .start("frazil.db." + name)
        .awaitTermination();
  }

  @ParameterizedTest
  @CsvSource({"BEFORE_SWAP, 0", "AFTER_SWAP, 0", "BEFORE_SWAP, 1", "AFTER_SWAP, 1"})
  void goodAndDirtyRowsAreTheInputWhicheverCommitFails(Point point, int skipped) throws Exception {
    Table table = Tables.create(location, SCHEMA, 2);
    FailPoints.arm(Point.UPLOAD, location.toString(), 1, 1);
    FailPoints.arm(point, location.toString(), skipped, 1);
    assertThatThrownBy(() -> stream(rows(0, 100), "dirty.policy", "table", "dirty.max-count", "40"))
        .hasStackTraceContaining("injected");
    stream(rows(100, 200), "dirty.policy", "table", "dirty.max-count", "40");
    assertExact(table, 200);
  }

  @Test
  void aQuerysDirtyLimitCountsAllItsEpochs() throws Exception {
    Table table = Tables.create(location, SCHEMA, 2);
    stream(rows(0, 10), "dirty.policy", "skip", "dirty.max-count", "3");
    stream(rows(13, 14), "dirty.policy", "skip", "dirty.max-count", "3");
    assertThatThrownBy(() -> stream(rows(15, 20), "dirty.policy", "skip", "dirty.max-count", "3"))
        .hasStackTraceContaining("4 of the job's 16 records");
    assertThat(Rows.read(table)).hasSize(8);
    assertThat(Upkeep.stored(table)).isSubsetOf(Upkeep.referenced(table));
    stream(rows(20, 21), "dirty.policy", "skip");
    assertThat(Rows.read(table)).hasSize(13);
  }

  @Test
  void aBatchFailsByDefaultAndPastItsRatio() {
    Table table = Tables.create(location, SCHEMA, 2);
    var write = rows(0, 100).write().format("frazil").mode("append");
    assertThatThrownBy(() -> write.save("frazil.db." + name)).isNotNull();
    write.option("dirty.policy", "table").option("dirty.max-ratio", "0.19");
    assertThatThrownBy(() -> write.save("frazil.db." + name))
        .hasStackTraceContaining("`dirty.max-ratio` = 0.19");
    assertExact(table, 0);
    write.option("dirty.max-ratio", "0.2").save("frazil.db." + name);
    assertExact(table, 100);
  }

  @Test
  @Tag(Official.IN_PROCESS)
  void mergeSchemaCreatesAndChangesATableAsTheOfficialConnectorChangesIt() throws Exception {
    Dataset<Row> first = SPARK.sql("SELECT 1 AS id, named_struct('x', CAST(0.5 AS FLOAT)) AS at");
    Dataset<Row> second =
        SPARK.sql("SELECT 2L AS id, named_struct('x', 0.25D, 'y', 'b') AS at, array(1) AS list");
    first
        .write()
        .format("frazil")
        .option("mergeSchema", true)
        .mode("append")
        .save(location.toString());
    Table ours = Tables.load(location);
    Map<String, String> anySchema = Map.of("write.spark.accept-any-schema", "true");
    Table theirs =
        Tables.create(
            Session.location(name + "o"),
            ours.schema(),
            PartitionSpec.unpartitioned(),
            2,
            anySchema);
    first.writeTo("default_iceberg.db." + name + "o").append();
    second
        .writeTo("default_iceberg.db." + name + "o")
        .options(Map.of("mergeSchema", "true"))
        .append();
    ours.updateProperties().set("write.spark.accept-any-schema", "true").commit();
    assertThatThrownBy(() -> second.writeTo("frazil.db." + name).append()).isNotNull();
    second.writeTo("frazil.db." + name).options(Map.of("mergeSchema", "true")).append();
    Rows.assertSame(Rows.read(ours), Rows.read(theirs));
    assertThat(Official.read(ours).schema()).isEqualTo(Official.read(theirs).schema());
  }

  @Test
  void aStreamCreatesItsUpsertTable() throws Exception {
    String[] options = {
      "schema-sync",
      "evolve",
      "upsert-enabled",
      "true",
      "upsert-keys",
      "id",
      "change-type-column",
      "op"
    };
    stream(SPARK.sql("SELECT 1L AS id, 'c' AS op"), options);
    stream(SPARK.sql("SELECT 1L AS id, 'u' AS op, 'x' AS added"), options);
    Table table = Tables.load(location);
    assertThat(Rows.read(table)).containsExactly(Rows.row(1L, "x"));
    assertThat(table.schema().identifierFieldNames()).containsExactly("id");
  }

  private Dataset<Row> watched(Dataset<Row> rows) {
    String key = name;
    PASSAGES.put(key, new Passage());
    return rows.filter((FilterFunction<Row>) row -> PASSAGES.get(key).pass() > 0);
  }

  /** An unsafe row of one long has 16 bytes. */
  @ParameterizedTest
  @CsvSource({"1, rows, 1", "4, rows, 1", "4, bytes, 16"})
  void aWriteKeepsItsRate(int tasks, String unit, int perRow) {
    Table table = Tables.create(location, SCHEMA.select("id"), 2);
    watched(SPARK.range(0, ROWS, 1, tasks).toDF())
        .write()
        .format("frazil")
        .option("rate-limit." + unit + "-per-second", RATE * (long) perRow)
        .mode("append")
        .save(location.toString());
    PASSAGES.get(name).assertRate(ROWS, RATE);
    assertThat(Rows.read(table)).hasSize(ROWS);
  }

  /** A read pauses between batches, so its files are small. */
  @ParameterizedTest
  @CsvSource({"1, rows, 1", "4, rows, 1", "4, bytes, 8"})
  void aReadKeepsItsRate(int tasks, String unit, int perRow) {
    Table table = Tables.create(location, SCHEMA.select("id"), 2);
    SPARK.range(0, ROWS, 1, 40).write().format("frazil").mode("append").save(table.location());
    Dataset<Row> rows =
        SPARK
            .read()
            .format("frazil")
            .option("rate-limit." + unit + "-per-second", RATE * (long) perRow)
            .load(table.location());
    assertThat(watched(rows.coalesce(tasks)).collectAsList()).hasSize(ROWS);
    PASSAGES.get(name).assertRate(ROWS, RATE);
  }
}
