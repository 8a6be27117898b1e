package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.types.Types;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.DataFrameWriter;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.SupportsWrite;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.write.BatchWrite;
import org.apache.spark.sql.connector.write.DataWriter;
import org.apache.spark.sql.connector.write.DataWriterFactory;
import org.apache.spark.sql.connector.write.LogicalWriteInfo;
import org.apache.spark.sql.connector.write.WriterCommitMessage;
import org.apache.spark.sql.streaming.DataStreamWriter;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import org.apache.spark.util.Utils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What makes two changes the changes of one key, and what each does to it. */
class UpsertTest {
  private static final Schema UUIDS =
      new Schema(
          List.of(required(1, "id", Types.UUIDType.get()), optional(2, "v", Types.LongType.get())),
          Set.of(1));

  @TempDir Path folder;
  private final String name = Session.newName();
  private final String qualified = "frazil.db." + name;
  private final Path location = Session.location(name);

  private static DataFrameWriter<Row> upsert(Dataset<Row> rows) {
    return rows.write().format("frazil").mode("append").option("upsert-enabled", true);
  }

  private DataStreamWriter<Row> stream(Dataset<Row> rows) {
    rows.write().mode("append").parquet(folder + "/input");
    return SPARK
        .readStream()
        .schema(rows.schema())
        .parquet(folder + "/input")
        .writeStream()
        .format("frazil")
        .trigger(Trigger.AvailableNow())
        .option("checkpointLocation", folder + "/checkpoint")
        .option("upsert-enabled", true)
        .option("upsert-order-by", "v");
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void aRetractionThatNothingReplacesDeletesItsKey(String mode) {
    SPARK.sql("CREATE TABLE " + qualified + " AS VALUES (1, 50), (2, 50), (3, 50) t(id, v)");
    upsert(
            SPARK.sql(
                "VALUES (1, 50, 'UPDATE_BEFORE'), (2, 60, 'UPDATE_AFTER'), (2, 50, 'UPDATE_BEFORE') t(id, v, op)"))
        .option("upsert-keys", "id")
        .option("upsert-mode", mode)
        .option("change-type-column", "op")
        .save(qualified);
    Rows.assertSame(Rows.read(Tables.load(location)), List.of(Rows.row(2, 60), Rows.row(3, 50)));
  }

  @Test
  void allOfABatchsChangesAreMergedInTheOrderOfTheirVersions() {
    SPARK.sql(
        "CREATE TABLE "
            + qualified
            + " AS VALUES (1, 5, 'a', 'a'), (2, 5, 'a', 'a') t(id, v, x, y)");
    upsert(
            SPARK.sql(
                "VALUES (1, 8, NULL, 'c'), (2, 4, 'late', NULL), (1, 7, 'b', 'b'), (3, 1, NULL, 'n') t(id, v, x, y)"))
        .option("upsert-keys", "id")
        .option("upsert-mode", "index")
        .option("upsert-merge", "partial")
        .option("upsert-version-column", "v")
        .save(qualified);
    Rows.assertSame(
        Rows.read(Tables.load(location)),
        List.of(Rows.row(1, 8, "b", "c"), Rows.row(2, 5, "a", "a"), Rows.row(3, 1, null, "n")));
  }

  /** The row is updated and then leaves a filter. Ordered by a time of the row, two changes tie. */
  @ParameterizedTest
  @ValueSource(strings = {"id", "at"})
  void aRetractionThatMayFollowAnUpdateIsNotPassedOver(String order) {
    SPARK.sql("CREATE TABLE " + qualified + " AS VALUES (1, 50, 1) t(id, v, at)");
    var write =
        upsert(
                SPARK.sql(
                    "VALUES (1, 50, 1, 'UPDATE_BEFORE'), (1, 40, 2, 'UPDATE_AFTER'), (1, 40, 2, 'UPDATE_BEFORE') t(id, v, at, op)"))
            .option("upsert-keys", "id")
            .option("upsert-order-by", order)
            .option("change-type-column", "op");
    assertThatThrownBy(() -> write.save(qualified)).hasStackTraceContaining("which is the last");
  }

  /** The row enters a filter and leaves it, or an update changes nothing. */
  @Test
  void aRowThatComesOnceAsEachHalfOfAnUpdateNeedsItsPositionInTheLog() {
    SPARK.sql("CREATE TABLE " + qualified + " AS VALUES (2, 50, 1) t(id, v, at)");
    var write =
        upsert(
                SPARK.sql(
                    "VALUES (1, 40, 2, 'UPDATE_AFTER', 7), (1, 40, 2, 'UPDATE_BEFORE', 8), (2, 50, 1, 'UPDATE_BEFORE', 9), (2, 50, 1, 'UPDATE_AFTER', 9) t(id, v, at, op, lsn)"))
            .option("upsert-keys", "id")
            .option("change-type-column", "op");
    write.option("upsert-order-by", "at,lsn").save(qualified);
    Rows.assertSame(Rows.read(Tables.load(location)), List.of(Rows.row(2, 50, 1)));
    var byRow =
        upsert(
                SPARK.sql(
                    "VALUES (1, 40, 2, 'UPDATE_AFTER'), (1, 40, 2, 'UPDATE_BEFORE'), (1, 41, 3, 'UPDATE_AFTER'), (1, 41, 3, 'UPDATE_BEFORE') t(id, v, at, op)"))
            .option("upsert-keys", "id")
            .option("upsert-order-by", "at")
            .option("change-type-column", "op");
    assertThatThrownBy(() -> byRow.save(qualified)).hasStackTraceContaining("the same values");
    var byUnstoredTime =
        upsert(
                SPARK.sql(
                    "SELECT *, TIMESTAMP '2026-01-02 03:04:05' AS seen FROM VALUES (1, 40, 2, 'UPDATE_AFTER'), (1, 40, 2, 'UPDATE_BEFORE') t(id, v, at, op)"))
            .option("upsert-keys", "id")
            .option("upsert-order-by", "seen")
            .option("change-type-column", "op");
    assertThatThrownBy(() -> byUnstoredTime.save(qualified))
        .hasStackTraceContaining("the same values");
    Rows.assertSame(Rows.read(Tables.load(location)), List.of(Rows.row(2, 50, 1)));
  }

  /** Flink stores such names through the official connector too. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anOptionThatIsStoredUnderItsBareNameHolds(boolean isFromElsewhere) {
    SPARK.sql(
        "CREATE TABLE %s (id INT, v INT) TBLPROPERTIES ('write.upsert.enabled' = 'true', 'frazil.upsert-keys' = 'id'%s)"
            .formatted(qualified, isFromElsewhere ? "" : ", 'upsert-mode' = 'index'"));
    Table table = Tables.load(location);
    if (isFromElsewhere) {
      table.updateProperties().set("upsert-mode", "index").commit();
    }
    SPARK.sql("INSERT INTO " + qualified + " VALUES (1, 1)");
    SPARK.sql("INSERT INTO " + qualified + " VALUES (1, 2)");
    Rows.assertSame(Rows.read(table), List.of(Rows.row(1, 2)));
    assertThat(table.currentSnapshot().summary()).containsEntry("total-equality-deletes", "0");
  }

  @Test
  void aTableWithUpsertOnAndNoKeyAppends() {
    SPARK.sql(
        "CREATE TABLE " + qualified + " (id INT) TBLPROPERTIES ('write.upsert.enabled' = 'true')");
    SPARK.sql("INSERT INTO " + qualified + " VALUES (1), (1)");
    Rows.assertSame(Rows.read(Tables.load(location)), List.of(Rows.row(1), Rows.row(1)));
  }

  private static List<UUID> keys() {
    Random random = new Random(1);
    return Stream.generate(() -> new UUID(random.nextLong(), random.nextLong())).limit(20).toList();
  }

  /** Each key in every spelling. The greatest {@code v} is 4. */
  private static Dataset<Row> spellings() {
    List<Row> rows = new ArrayList<>();
    for (UUID key : keys()) {
      String text = key.toString();
      List<String> spellings =
          new ArrayList<>(
              List.of(
                  text,
                  text.toUpperCase(Locale.ROOT),
                  text.replace("-", ""),
                  "{" + text + "}",
                  "urn:uuid:" + text));
      Collections.rotate(spellings, rows.size() / 5);
      spellings.forEach(spelling -> rows.add(RowFactory.create(spelling, rows.size() % 5L)));
    }
    return SPARK.createDataFrame(rows, StructType.fromDDL("id STRING, v BIGINT"));
  }

  private static void assertOneRowPerKey(Table table) {
    Rows.assertSame(Rows.read(table), keys().stream().map(key -> Rows.row(key, 4L)).toList());
  }

  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void aUuidIsOneKeyHoweverItIsSpelt(String mode) {
    Table table = Tables.create(location, UUIDS, 2);
    for (String target : List.of(qualified, location.toString())) {
      upsert(spellings()).option("upsert-mode", mode).option("upsert-order-by", "v").save(target);
      assertOneRowPerKey(table);
    }
  }

  @Test
  void aStreamBringsSpellingsOfAUuidTogetherOrRefusesThem() throws Exception {
    Table table = Tables.create(location, UUIDS, 2);
    Dataset<Row> upper = spellings().where("length(id) = 36").selectExpr("upper(id) AS id", "v");
    stream(upper).start(qualified).awaitTermination();
    assertThat(Rows.read(table)).hasSize(20);
    DataStreamWriter<Row> mixed = stream(spellings().where("length(id) = 36"));
    assertThatThrownBy(() -> mixed.start(qualified).awaitTermination())
        .hasStackTraceContaining("use `toTable`");
    stream(spellings()).toTable(qualified).awaitTermination();
    assertOneRowPerKey(table);
  }

  @Test
  void keysThatACollationTakesForEqualEachKeepTheirLastChange() {
    SPARK.sql("CREATE TABLE " + qualified + " (id STRING, v INT)");
    String collation = Session.IS_SPARK_4 ? " COLLATE UTF8_LCASE" : "";
    upsert(
            SPARK.sql(
                "SELECT id"
                    + collation
                    + " AS id, v FROM VALUES ('a', 1), ('A', 2), ('a', 3) t(id, v)"))
        .option("upsert-keys", "id")
        .option("upsert-order-by", "v")
        .save(qualified);
    Rows.assertSame(Rows.read(Tables.load(location)), List.of(Rows.row("A", 2), Rows.row("a", 3)));
  }

  /**
   * A row that arrives after the task has ended makes the commit look for the task's keys again,
   * which spills them. The spill file has no name, so the test takes its folder away.
   */
  @Test
  void aCommitSpillsIntoSparksLocalFolder() throws Exception {
    Schema schema = new Schema(List.of(required(1, "id", Types.LongType.get())), Set.of(1));
    Table table = Tables.create(location, schema, 2);
    Path local = Path.of(Utils.getLocalDir(SparkEnv.get().conf()));
    Path away = Path.of(local + ".away");
    BatchWrite write = indexedWrite();
    DataWriterFactory writers = write.createBatchWriterFactory(() -> 1);
    WriterCommitMessage[] messages =
        JavaSparkContext.fromSparkContext(SPARK.sparkContext())
            .parallelize(List.of(30_000), 1)
            .map(
                count -> {
                  try (DataWriter<InternalRow> writer = writers.createWriter(0, 0)) {
                    for (long id = 0; id < count; id++) {
                      writer.write(new GenericInternalRow(new Object[] {id}));
                    }
                    return writer.commit();
                  }
                })
            .collect()
            .toArray(WriterCommitMessage[]::new);
    Tables.append(table, List.of(GenericRecord.create(schema).copy("id", 5L)));
    Files.move(local, away);
    try {
      assertThatThrownBy(() -> write.commit(messages))
          .hasMessageContaining("cannot spill rows to a file in " + local);
    } finally {
      Files.move(away, local);
    }
  }

  /** What Spark would plan for an upsert in index mode with one task. */
  private BatchWrite indexedWrite() throws Exception {
    TableCatalog catalog = (TableCatalog) SPARK.sessionState().catalogManager().catalog("frazil");
    SupportsWrite target =
        (SupportsWrite) catalog.loadTable(Identifier.of(new String[] {"db"}, name));
    LogicalWriteInfo info =
        new LogicalWriteInfo() {
          @Override
          public CaseInsensitiveStringMap options() {
            return new CaseInsensitiveStringMap(
                Map.of("upsert-enabled", "true", "upsert-mode", "index"));
          }

          @Override
          public String queryId() {
            return name;
          }

          @Override
          public StructType schema() {
            return StructType.fromDDL("id BIGINT");
          }
        };
    SparkSession.setActiveSession(SPARK);
    SPARK.conf().set("spark.sql.shuffle.partitions", 1);
    try {
      return target.newWriteBuilder(info).build().toBatch();
    } finally {
      SPARK.conf().set("spark.sql.shuffle.partitions", 3);
    }
  }
}
