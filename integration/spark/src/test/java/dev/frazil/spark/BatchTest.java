package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.Partitions;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.types.Types;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.api.java.UDF1;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.util.TaskCompletionListener;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Batch writes and the catalog. */
class BatchTest {
  private final String name = Session.newName();
  private final String qualified = "frazil.db." + name;
  private final Path location = Session.location(name);

  private static Schema allTypes(int version) {
    return AllTypes.schema(version, "c_time", "c_timestamp_ns", "c_timestamptz_ns");
  }

  private static Dataset<Row> frame(Schema schema, List<Record> records) {
    Table source = Tables.create(Session.location(Session.newName()), schema, 3);
    Tables.append(source, records);
    return Official.read(source);
  }

  private static void append(Dataset<Row> rows, String target) {
    rows.write().format("frazil").mode("append").save(target);
  }

  @ParameterizedTest
  @CsvSource({"2, none", "2, hash", "3, none", "3, hash"})
  void everyTypeAndTransformReadsBack(int version, String distribution) {
    Schema schema = allTypes(version);
    PartitionSpec spec =
        PartitionSpec.builderFor(schema)
            .identity("c_boolean")
            .bucket("c_uuid", 16)
            .bucket("c_decimal38", 2)
            .bucket("c_binary", 2)
            .truncate("c_string", 1)
            .year("c_date")
            .day("c_timestamp")
            .hour("c_timestamptz")
            .build();
    Table table =
        Tables.create(
            location, schema, spec, version, Map.of("write.distribution-mode", distribution));
    List<Record> records = RandomRecords.generate(schema, version, 200);
    append(frame(schema, records), location.toString());
    Rows.assertSame(Rows.read(table), Rows.of(records));
    Partitions.assertRowsBelong(table);
  }

  @Test
  void pyIcebergAndTheVectorizedReaderAgree() {
    Schema schema = AllTypes.schema(2, "c_time", "c_deep");
    Table table =
        Tables.create(
            location,
            schema,
            PartitionSpec.unpartitioned(),
            2,
            Map.of("write.parquet.page-row-limit", "700", "write.parquet.dict-size-bytes", "9000"));
    List<Record> records = RandomRecords.generate(schema, 1, 4000);
    Dataset<Row> source = frame(schema, records);
    append(source, qualified);
    Rows.assertSame(PythonReader.PYICEBERG.read(table), Rows.of(records));
    String[] nested = {"c_struct", "c_list", "c_map"};
    Dataset<Row> read = Official.read(table).drop(nested);
    assertThat(read.queryExecution().executedPlan().toString()).contains("ColumnarToRow");
    assertThat(read.count()).isEqualTo(records.size());
    assertThat(read.exceptAll(source.drop(nested)).collectAsList()).isEmpty();
  }

  @Test
  void aTransformThatPartitionsNothingIsRefused() {
    for (String transform : List.of("void(id)", "week(id)")) {
      assertThatThrownBy(
              () ->
                  SPARK.sql(
                      "CREATE TABLE %s (id INT) PARTITIONED BY (%s)"
                          .formatted(qualified, transform)))
          .hasMessageContaining("Iceberg has no partition transform " + transform);
    }
  }

  @Test
  void hiddenPartitionsAreClusteredIntoOneFileEach() {
    SPARK.sql(
        "CREATE TABLE "
            + qualified
            + " (id INT, at TIMESTAMP, s STRING) PARTITIONED BY (months(at), bucket(2, id), truncate(1, s))");
    SPARK.sql(
        "INSERT INTO "
            + qualified
            + " SELECT id, timestamp_micros(id * 1000000000 - 1), 'ab' FROM range(0, 5000, 1, 4)");
    Table table = Tables.load(location);
    assertThat(Tables.dataFiles(table))
        .extracting(file -> Rows.normalise(file.partition()))
        .doesNotHaveDuplicates()
        .hasSizeGreaterThan(4);
    // The first row is a microsecond before 1970, whatever the session's time zone.
    assertThat(Tables.dataFiles(table))
        .filteredOn(file -> file.partition().get(0, Integer.class) == -1)
        .extracting(DataFile::recordCount)
        .containsExactly(1L);
    SPARK.sql("INSERT INTO " + qualified + " VALUES (NULL, NULL, NULL)");
    table.refresh();
    assertThat(table.currentSnapshot().summary())
        .containsEntry("total-records", "5001")
        .containsEntry("added-records", "1")
        .containsEntry("engine-name", "spark");
  }

  @Test
  void theCatalogCreatesListsAndDrops() {
    String db = "frazil." + name;
    SPARK.sql("CREATE NAMESPACE " + db);
    SPARK.sql(
        "CREATE TABLE "
            + db
            + ".a (id BIGINT NOT NULL COMMENT 'the key', `a.b` SMALLINT) USING iceberg PARTITIONED BY (`a.b`) TBLPROPERTIES ('format-version'='3')");
    SPARK.sql("CREATE TABLE " + db + ".b AS SELECT CAST(1 AS TINYINT) AS tiny");
    SPARK.sql("INSERT INTO " + db + ".a VALUES (1, 2)");
    assertThat(SPARK.sql("SHOW NAMESPACES IN frazil").collectAsList())
        .contains(RowFactory.create(name));
    assertThat(SPARK.sql("SHOW TABLES IN " + db).collectAsList())
        .extracting(row -> row.get(1))
        .containsExactly("a", "b");
    assertThat(SPARK.sql("DESCRIBE " + db + ".a").collectAsList())
        .contains(RowFactory.create("id", "bigint", "the key"));
    assertThat(Official.table("default_iceberg." + name + ".a").collectAsList())
        .containsExactly(RowFactory.create(1L, 2));
    assertThat(Official.table("default_iceberg." + name + ".b").collectAsList())
        .containsExactly(RowFactory.create(1));
    assertThatThrownBy(() -> SPARK.sql("CREATE TABLE " + db + ".a (id INT)"))
        .hasMessageContaining("already exists");
    SPARK.sql("DROP TABLE " + db + ".a");
    SPARK.sql("DROP TABLE " + db + ".b PURGE");
    SPARK.sql("DROP NAMESPACE " + db);
    assertThat(Session.WAREHOUSE.resolve(name)).doesNotExist();
  }

  @Test
  void aColumnThatAnInsertLeavesOutGetsItsDefault() {
    Table table =
        Tables.create(location, new Schema(required(1, "id", Types.IntegerType.get())), 3);
    table
        .updateSchema()
        .addColumn("note", Types.StringType.get(), Literal.of("it's \\ é"))
        .addRequiredColumn("day", Types.DateType.get(), Literal.of(3))
        .commit();
    if (Session.IS_SPARK_4) {
      SPARK.sql("INSERT INTO " + qualified + " (id) VALUES (1)");
    } else {
      // Spark 3 fills in no column of a v2 table, so the rows must reach the core as they are.
      SPARK
          .sql("SELECT 1 AS id")
          .write()
          .format("frazil")
          .option("mergeSchema", true)
          .mode("append")
          .save(qualified);
    }
    table.refresh();
    Rows.assertSame(
        Rows.of(Rows.stored(table, Tables.dataFiles(table).get(0), table.schema())),
        List.of(Rows.row(1, "it's \\ é", LocalDate.ofEpochDay(3))));
  }

  @Test
  void aTaskThatRunsTwiceCountsOnce() {
    Table table = Tables.create(location, new Schema(optional(1, "id", Types.LongType.get())), 2);
    UDF1<Long, Long> failAfterWriting =
        id -> {
          TaskContext task = TaskContext.get();
          if (id == 0 && task.attemptNumber() == 0) {
            task.addTaskCompletionListener(
                (TaskCompletionListener)
                    ended -> {
                      throw new IllegalStateException("injected after the writer's commit");
                    });
          }
          return id;
        };
    append(
        SPARK
            .range(0, 100, 1, 2)
            .select(
                functions
                    .udf(failAfterWriting, DataTypes.LongType)
                    .apply(functions.col("id"))
                    .as("id")),
        qualified);
    Rows.assertSame(Rows.read(table), LongStream.range(0, 100).mapToObj(Rows::row).toList());
    assertThat(location.resolve("data").toFile().list()).as("both attempts wrote").hasSize(3);
  }

  @Test
  void anAbortAfterAnUnknownOutcomeDeletesNothing() {
    Table table = Tables.create(location, new Schema(optional(1, "id", Types.LongType.get())), 2);
    FailPoints.arm(Point.AFTER_SWAP, location.toString(), 0, 1);
    assertThatThrownBy(() -> append(SPARK.range(3).toDF(), qualified))
        .hasStackTraceContaining("injected");
    assertThat(Rows.read(table)).hasSize(3);
  }

  @Test
  void aBatchUpsertTakesColumnsThatAreNotStored() {
    SPARK.sql(
        "CREATE TABLE "
            + qualified
            + " (k BINARY, v INT) TBLPROPERTIES ('write.upsert.enabled'='true', 'frazil.upsert-keys'='k')");
    SPARK.sql("INSERT INTO " + qualified + " VALUES (X'01', 1), (X'02', 2), (NULL, 3)");
    SPARK
        .sql(
            "SELECT * FROM VALUES (X'01', 0, 'd', 9), (X'02', 5, 'u', 2), (X'02', 4, 'u', 1), (NULL, 6, 'u', 1) AS v(k, v, op, at)")
        .write()
        .format("frazil")
        .option("change-type-column", "op")
        .option("upsert-order-by", "at")
        .mode("append")
        .save(qualified);
    Rows.assertSame(
        Rows.read(Tables.load(location)), List.of(Rows.row(new byte[] {2}, 5), Rows.row(null, 6)));
  }

  @Test
  void badInputIsNamedAndLeavesNoFile() throws IOException {
    SPARK.sql("CREATE TABLE " + qualified + " (id BIGINT, s STRING)");
    Dataset<Row> rows =
        SPARK.range(0, 4, 1, 2).selectExpr("id", "IF(id = 3, CAST(X'ff' AS STRING), 'ok') AS s");
    assertThatThrownBy(() -> append(rows, qualified))
        .hasStackTraceContaining("`s`: a value is not valid UTF-8");
    assertThatThrownBy(
            () -> rows.write().format("frazil").option("brnch", "b").mode("append").save(qualified))
        .hasMessageContaining("did you mean `branch`");
    assertThatThrownBy(() -> append(rows, "spark_catalog.db.t"))
        .hasMessageContaining("FrazilCatalog");
    assertThatThrownBy(() -> append(rows, location + "-missing")).hasMessageContaining("-missing");
    assertThat(Tables.snapshots(Tables.load(location))).isEmpty();
    try (Stream<Path> files = Files.walk(location)) {
      assertThat(files).noneMatch(file -> file.toString().endsWith(".parquet"));
    }
  }
}
