package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.Changelog;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.mapping.MappingUtil;
import org.apache.iceberg.mapping.NameMappingParser;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.DataFrameReader;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Batch reads of what the official connector wrote, against what it reads. */
class ReadTest {
  private final String name = Session.newName();
  private final String ours = "frazil.db." + name;
  private final String theirs = "default_iceberg.db." + name;
  private final Path location = Session.location(name);

  private static DataFrameReader read() {
    return SPARK.read().format("frazil");
  }

  /** As JSON, which compares binaries and nested values by content. */
  private static List<List<Object>> rows(Dataset<Row> frame) {
    return frame.selectExpr("to_json(struct(*))").collectAsList().stream()
        .map(row -> Rows.row(row.get(0)))
        .toList();
  }

  private void assertBothRead(String query) {
    Rows.assertSame(
        rows(SPARK.sql(query.formatted(ours))), rows(Official.sql(query.formatted(theirs))));
  }

  /** Row-level commands between changes to the schema and the spec, and a compaction. */
  private Table history(int version, String mode) {
    Official.sql(
        "CREATE TABLE %s (id INT, price DECIMAL(7, 2), s STRING, at TIMESTAMP, point STRUCT<x: FLOAT, y: INT>) PARTITIONED BY (bucket(2, id)) TBLPROPERTIES ('format-version'='%d', 'write.merge.mode'='%s', 'write.delete.mode'='%3$s', 'write.delete.granularity'='partition', 'write.parquet.page-row-limit'='20')"
            .formatted(theirs, version, mode));
    String source =
        "SELECT id, id / 3 AS price, IF(id %% 7 = 0, NULL, concat('s', id %% 20)) AS s, timestamp_seconds(id * 9000 - 500000) AS at FROM range(%d, %d)";
    String merge =
        "MERGE INTO "
            + theirs
            + " t USING (%s) n ON t.id = n.id WHEN MATCHED AND n.id %% 3 = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET price = n.price + 1 WHEN NOT MATCHED THEN INSERT (id, price, at) VALUES (n.id, n.price, n.at)";
    Official.sql(
        "INSERT INTO "
            + theirs
            + " SELECT *, IF(id % 5 = 0, NULL, named_struct('x', id / 2, 'y', id)) FROM ("
            + source.formatted(0, 200)
            + ")");
    Official.sql(merge.formatted(source.formatted(150, 250)));
    Table table = Tables.load(location);
    table
        .updateSchema()
        .updateColumn("id", Types.LongType.get())
        .updateColumn("price", Types.DecimalType.of(20, 2))
        .updateColumn("point.x", Types.DoubleType.get())
        .deleteColumn("point.y")
        .addColumn("point", "z", Types.StringType.get())
        .renameColumn("s", "text")
        .moveFirst("at")
        .commit();
    table.updateSchema().addColumn("s", Types.StringType.get()).commit();
    table
        .updateSpec()
        .removeField("id_bucket")
        .addField(Expressions.month("at"))
        .addField("s")
        .commit();
    Official.sql(merge.formatted(source.formatted(100, 300)));
    Official.sql("DELETE FROM " + theirs + " WHERE id % 11 = 0");
    Official.sql(
        "CALL default_iceberg.system.rewrite_data_files(table => 'db.%s', options => map('rewrite-all', 'true'))"
            .formatted(name));
    Official.sql("DELETE FROM " + theirs + " WHERE id % 13 = 1");
    return table;
  }

  @ParameterizedTest
  @CsvSource({"2, merge-on-read", "3, copy-on-write"})
  @SlowRows({"1, copy-on-write", "3, merge-on-read"})
  void everySnapshotAndItsChangesEqualTheOfficialReaders(int version, String mode) {
    Table table = history(version, mode);
    Random random = new Random(version);
    for (Snapshot snapshot : Tables.snapshots(table)) {
      String query = "SELECT * FROM %s VERSION AS OF " + snapshot.snapshotId();
      assertBothRead(query);
      assertBothRead(
          query
              + " WHERE id < "
              + random.nextInt(300)
              + " OR at > timestamp_seconds("
              + random.nextInt(2_000_000)
              + ")");
    }
    assertBothRead(
        "SELECT point.z, point IS NULL AS none, _file, _pos, _spec_id, _partition FROM %s");
    if (version == 3) {
      assertBothRead("SELECT id, _row_id, _last_updated_sequence_number FROM %s");
    }
    // These columns keep their names and their JSON through the history.
    Dataset<Row> changes =
        read().option("changelog", true).option("upsert-keys", "id").load(ours).cache();
    List<List<Object>> before = List.of();
    for (Snapshot snapshot : Tables.snapshots(table)) {
      List<List<Object>> after =
          rows(
              Official.sql(
                  "SELECT id, price, at FROM "
                      + theirs
                      + " VERSION AS OF "
                      + snapshot.snapshotId()));
      Function<String, List<List<Object>>> ofType =
          types ->
              rows(
                  changes
                      .where(
                          "_commit_snapshot_id = "
                              + snapshot.snapshotId()
                              + " AND _change_type RLIKE '"
                              + types
                              + "'")
                      .select("id", "price", "at"));
      Changelog.assertIsDifference(
          ofType.apply("DELETE|BEFORE"), ofType.apply("INSERT|AFTER"), before, after);
      before = after;
    }
    assertThat(changes.select("_change_type").distinct().count()).isEqualTo(4);
    assertThat(changes.agg(functions.max("_change_ordinal")).first().getInt(0)).isEqualTo(4);
    Dataset<Row> keyless = SPARK.table(ours + ".changes");
    assertThat(keyless.count()).isEqualTo(changes.count());
    assertThat(keyless.where("_change_type LIKE 'UPDATE%'").count()).isZero();
    changes.unpersist();
  }

  @ParameterizedTest
  @ValueSource(booleans = false)
  @SlowRows("true")
  void everyTypeReadsAndNoFilterChangesAnAnswer(boolean partitioned) {
    Schema schema = AllTypes.schema(3, "c_time", "c_timestamp_ns", "c_timestamptz_ns");
    PartitionSpec.Builder spec = PartitionSpec.builderFor(schema);
    if (partitioned) {
      spec.identity("c_boolean").bucket("c_decimal38", 2).truncate("c_string", 1);
    }
    Map<String, String> properties =
        new HashMap<>(
            Map.of(
                "write.parquet.page-row-limit", "3", "write.parquet.row-group-size-bytes", "3000"));
    List.of("c_int", "c_string", "c_decimal18", "c_decimal38")
        .forEach(c -> properties.put("write.parquet.bloom-filter-enabled.column." + c, "true"));
    properties.put("write.parquet.bloom-filter-max-bytes", "1024");
    Table table = Tables.create(location, schema, spec.build(), 3, properties);
    Writes.partitioned(table, RandomRecords.generate(schema, 8, 200))
        .forEach(file -> table.newAppend().appendFile(file).commit());
    Dataset<Row> official = Official.read(table).localCheckpoint();
    Dataset<Row> frame = read().load(location.toString());
    Rows.assertSame(rows(frame), rows(official));
    assertBothRead("SELECT c_struct.inner.x, c_deep.tags, map_keys(c_map) AS k FROM %s");

    Random random = new Random(8);
    List<String> columns =
        List.of(
            "c_boolean",
            "c_int",
            "c_long",
            "c_float",
            "c_double",
            "c_decimal9",
            "c_decimal18",
            "c_decimal38",
            "c_date",
            "c_timestamp",
            "c_timestamptz",
            "c_string",
            "c_uuid",
            "c_binary",
            "c_struct.a",
            "c_struct.inner.x");
    List<Row> samples =
        official.orderBy("id").selectExpr(columns.toArray(String[]::new)).collectAsList();
    Supplier<Column> test =
        () -> {
          int at = random.nextInt(columns.size());
          var column = functions.col(columns.get(at));
          Object value = samples.get(random.nextInt(samples.size())).get(at);
          return switch (random.nextInt(9)) {
            case 0 -> column.lt(value);
            case 1 -> column.leq(value);
            case 2 -> column.gt(value);
            case 3 -> column.geq(value);
            case 4 -> column.isNull();
            case 5 -> column.eqNullSafe(value);
            case 6 -> column.isin(value, samples.get(0).get(at));
            case 7 -> functions.col("c_string").startsWith(List.of("a", "😀😀", "lo").get(at % 3));
            default -> column.equalTo(value);
          };
        };
    for (int round = 0; round < 60; round++) {
      var filter =
          round % 3 == 0
              ? test.get()
              : round % 3 == 1 ? test.get().and(test.get()) : test.get().or(test.get());
      filter = random.nextInt(3) == 0 ? functions.not(filter) : filter;
      assertThat(frame.where(filter).select("id").collectAsList())
          .as("%s", filter)
          .containsExactlyInAnyOrderElementsOf(official.where(filter).select("id").collectAsList());
    }
  }

  @Test
  void aMigratedFileIsReadThroughTheNameMappingWithDefaultsAndConstants() throws IOException {
    Path input = location.resolveSibling(name + "-input");
    SPARK.conf().set("spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED");
    SPARK
        .sql(
            "SELECT 1 AS old, TIMESTAMP '1600-01-02 03:04:05.678901' AS at, array(named_struct('a', 7)) AS items, map('k', 2.5) AS prices")
        .write()
        .option("spark.sql.parquet.outputTimestampType", "INT96")
        .parquet(input.toString());
    Official.sql(
        "CREATE TABLE "
            + theirs
            + " (old INT, at TIMESTAMP, items ARRAY<STRUCT<a: INT>>, prices MAP<STRING, DECIMAL(2, 1)>, region STRING) PARTITIONED BY (region) TBLPROPERTIES ('format-version'='3')");
    Table table = Tables.load(location);
    try (Stream<Path> files = Files.list(input)) {
      Path file =
          files.filter(path -> path.toString().endsWith(".parquet")).findAny().orElseThrow();
      table
          .newAppend()
          .appendFile(
              DataFiles.builder(table.spec())
                  .withPath(file.toString())
                  .withFileSizeInBytes(Files.size(file))
                  .withRecordCount(1)
                  .withPartitionPath("region=north")
                  .build())
          .commit();
    }

    table
        .updateProperties()
        .set(
            "schema.name-mapping.default",
            NameMappingParser.toJson(MappingUtil.create(table.schema())))
        .commit();
    table
        .updateSchema()
        .renameColumn("old", "id")
        .addColumn("level", Types.IntegerType.get(), Literal.of(5))
        .commit();
    Rows.assertSame(
        rows(SPARK.table(ours).where("level = 5 AND region = 'north' AND at < '1601-01-01'")),
        rows(
            SPARK
                .read()
                .parquet(input.toString())
                .selectExpr(
                    "old AS id", "at", "items", "prices", "'north' AS region", "5 AS level")));
  }

  @Test
  void timeTravelAndIncrementalReads() {
    Official.sql("CREATE TABLE " + theirs + " (id INT)");
    assertThat(SPARK.table(ours).collectAsList()).isEmpty();
    IntStream.range(0, 3)
        .forEach(id -> Official.sql("INSERT INTO " + theirs + " VALUES (" + id + ")"));
    Table table = Tables.load(location);
    List<Snapshot> all = Tables.snapshots(table);
    table
        .manageSnapshots()
        .createTag("v1", all.get(0).snapshotId())
        .createBranch("audit", all.get(1).snapshotId())
        .commit();
    table.updateSchema().addColumn("extra", Types.IntegerType.get()).commit();
    for (String clause :
        List.of(
            "VERSION AS OF 'v1'",
            "VERSION AS OF 'audit'",
            "TIMESTAMP AS OF timestamp_millis(" + all.get(1).timestampMillis() + ")")) {
      assertBothRead("SELECT * FROM %s " + clause);
    }
    assertThat(read().option("tag", "v1").load(ours).collectAsList())
        .containsExactly(RowFactory.create(0));
    assertThat(
            read().option("versionAsOf", all.get(0).snapshotId()).load(location.toString()).count())
        .isEqualTo(1);
    assertThat(read().option("branch", "audit").load(ours).count()).isEqualTo(2);
    assertThat(
            read()
                .option("start-snapshot-id", all.get(0).snapshotId())
                .option("end-snapshot-id", all.get(1).snapshotId())
                .load(ours)
                .collectAsList())
        .containsExactly(RowFactory.create(1, null));
    assertThat(
            read()
                .option("changelog", true)
                .option("start-timestamp", all.get(1).timestampMillis())
                .load(ours)
                .select("id", "_change_type")
                .collectAsList())
        .containsExactly(RowFactory.create(2, "INSERT"));
    assertThatThrownBy(() -> read().option("snapshot-id", 42).load(ours).count())
        .hasMessageContaining("snapshot 42");
    assertThatThrownBy(() -> read().option("split-sise", 1).load(ours).count())
        .hasMessageContaining("did you mean `split-size`");
  }

  @Test
  void eachRowKnowsItsInputFile() {
    Table table =
        Tables.create(
            location, new Schema(Types.NestedField.optional(1, "id", Types.LongType.get())), 2);
    SPARK.range(0, 9, 1, 3).write().format("frazil").mode("append").save(ours);
    table.refresh();
    Dataset<Row> files =
        SPARK.sql(
            "SELECT _file, input_file_name(), input_file_block_start(), input_file_block_length() FROM "
                + ours);
    assertThat(files.collectAsList())
        .hasSize(9)
        .hasSameElementsAs(
            Tables.dataFiles(table).stream()
                .map(
                    file ->
                        RowFactory.create(
                            file.location(), file.location(), 0L, file.fileSizeInBytes()))
                .toList());
  }

  @Test
  void countsLimitsAndJoinsReadOnlyWhatTheyNeed() {
    Official.sql(
        "CREATE TABLE "
            + theirs
            + " (id BIGINT, part BIGINT) PARTITIONED BY (part) TBLPROPERTIES ('write.delete.mode'='merge-on-read')");
    Official.sql("INSERT INTO " + theirs + " SELECT id, id % 10 FROM range(1000)");
    Dataset<Row> count = SPARK.sql("SELECT COUNT(*) FROM " + ours);
    assertThat(count.first().getLong(0)).isEqualTo(1000);
    assertThat(count.queryExecution().executedPlan().toString())
        .contains("LocalTableScan")
        .doesNotContain("BatchScan");
    assertThat(SPARK.table(ours).queryExecution().optimizedPlan().stats().sizeInBytes().toLong())
        .isEqualTo(16_000);
    assertThat(filesRead("SELECT * FROM " + ours + " LIMIT 150", 150)).isEqualTo(2);
    SPARK
        .range(10)
        .selectExpr("id AS part", "id = 3 AS chosen")
        .localCheckpoint()
        .createOrReplaceTempView(name);
    assertThat(
            filesRead(
                "SELECT /*+ BROADCAST(d) */ id FROM "
                    + ours
                    + " JOIN "
                    + name
                    + " d USING (part) WHERE d.chosen = true AND d.part + 1 > 0",
                100))
        .isEqualTo(1);
    Official.sql("DELETE FROM " + theirs + " WHERE id = 5");
    assertThat(SPARK.table(ours).count()).isEqualTo(999);
  }

  private static long filesRead(String query, int rows) {
    SPARK.conf().set("spark.sql.adaptive.enabled", false);
    try {
      Dataset<Row> frame = SPARK.sql(query);
      assertThat(frame.collectAsList()).hasSize(rows);
      SparkPlan scan = frame.queryExecution().executedPlan().collectLeaves().head();
      assertThat(scan.metrics().apply("bytesRead").value()).isPositive();
      return scan.metrics().apply("resultDataFiles").value();
    } finally {
      SPARK.conf().unset("spark.sql.adaptive.enabled");
    }
  }
}
