package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.History;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.SlowRows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.execution.ui.SQLAppStatusStore;
import org.apache.spark.sql.execution.ui.SQLExecutionUIData;
import org.apache.spark.sql.execution.ui.SQLPlanMetric;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code upsert-mode = index}, beside the official connector. */
class IndexTest {
  private static final int KEYS = 200;
  private static final StructType CHANGES =
      StructType.fromDDL("id BIGINT, part INT, val STRING, seq BIGINT, op STRING");

  @TempDir Path folder;
  private final String name = Session.newName();
  private final ChangeStream stream = new ChangeStream(7, KEYS);

  @AfterEach
  void restoreSettings() {
    SPARK.conf().set("spark.sql.shuffle.partitions", 3);
  }

  private static Dataset<Row> frame(List<Change> changes) {
    return SPARK.createDataFrame(
        changes.stream()
            .map(c -> RowFactory.create(c.id(), c.part(), c.val(), c.seq(), c.kind().name()))
            .toList(),
        CHANGES);
  }

  private static Map<String, String> options() {
    return Map.of(
        "upsert-enabled",
        "true",
        "upsert-mode",
        "index",
        "change-type-column",
        "op",
        "upsert-order-by",
        "seq");
  }

  private void runQuery() throws Exception {
    SPARK
        .readStream()
        .schema(CHANGES)
        .parquet(folder + "/input")
        .writeStream()
        .format("frazil")
        .trigger(Trigger.AvailableNow())
        .options(options())
        .option("checkpointLocation", folder + "/checkpoint")
        .start(Session.location(name).toString())
        .awaitTermination();
  }

  @ParameterizedTest
  @CsvSource("3, part")
  @SlowRows("2, id")
  void randomHistoriesMatchAMapAtEverySnapshot(int version, String bucketed) throws Exception {
    PartitionSpec spec = PartitionSpec.builderFor(ChangeStream.SCHEMA).bucket(bucketed, 4).build();
    History history =
        new History(
            Tables.create(Session.location(name), ChangeStream.SCHEMA, spec, version, Map.of()),
            version);
    String location = history.table.location();
    List<String> events = new ArrayList<>();
    Collections.nCopies(
            2,
            List.of("compact", "merge", "rollback", "expire", "fail", "fail in commit", "rescale"))
        .forEach(events::addAll);
    Random random = new Random(version);
    Collections.shuffle(events, random);
    events.addAll(0, List.of("none", "none"));
    for (String event : events) {
      List<Change> changes = stream.next(60);
      frame(changes).write().mode("append").parquet(folder + "/input");
      switch (event) {
        case "compact" -> history.compact(Official::sql, "default_iceberg", "db." + name);
        case "merge" -> history.merge(Official::sql, "default_iceberg.db." + name, KEYS);
        case "rollback" -> history.rollBack();
        case "expire" -> history.expire();
        case "fail" -> FailPoints.arm(Point.UPLOAD, location, random.nextInt(6), 1);
        case "fail in commit" -> {
          FailPoints.arm(Point.BEFORE_SWAP, location, 0, 1);
          assertThatThrownBy(this::runQuery).hasStackTraceContaining("injected");
        }
        case "rescale" -> {
          // A query keeps its number of tasks, so a batch write takes the turn.
          SPARK.conf().set("spark.sql.shuffle.partitions", 4 + random.nextInt(3));
          frame(changes).write().format("frazil").options(options()).mode("append").save(location);
          history.apply(changes);
          history.check();
        }
        default -> {}
      }
      runQuery();
      history.apply(changes);
      history.check();
    }
    for (PythonReader reader : PythonReader.values()) {
      Rows.assertSame(reader.read(history.table), history.rows());
    }
  }

  private static long rowsLoaded() {
    SQLAppStatusStore store = SPARK.sharedState().statusStore();
    SQLExecutionUIData last =
        await()
            .until(
                () -> store.executionsList().last(), execution -> execution.metricValues() != null);
    SQLPlanMetric metric =
        last.metrics()
            .find(known -> known.name().equals("number of rows read into the index"))
            .get();
    return Long.parseLong(last.metricValues().apply(metric.accumulatorId()));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aTaskFindsItsIndexWarmOrLoadsOnlyItsBuckets(boolean isBucketed) throws Exception {
    PartitionSpec spec =
        isBucketed
            ? PartitionSpec.builderFor(ChangeStream.SCHEMA).bucket("id", 16).build()
            : PartitionSpec.unpartitioned();
    History history =
        new History(
            Tables.create(Session.location(name), ChangeStream.SCHEMA, spec, 3, Map.of()), 1);
    history.appendSome(KEYS);
    for (long expected : List.of(history.rows().size() * (isBucketed ? 1L : 3L), 0L, 0L)) {
      List<Change> changes = stream.next(100);
      frame(changes)
          .write()
          .format("frazil")
          .options(options())
          .mode("append")
          .save("frazil.db." + name);
      SPARK.sparkContext().listenerBus().waitUntilEmpty();
      assertThat(rowsLoaded()).isEqualTo(expected);
      history.apply(changes);
      history.check();
      assertThat(history.table.currentSnapshot().summary())
          .containsEntry("frazil.re-resolved-keys", "0");
    }
  }

  /** A writer refuses a row whose key the core takes for another's. With a UUID it cannot tell. */
  @ParameterizedTest
  @ValueSource(strings = {"c_uuid", "c_struct.a"})
  void theCoreAndSparkAgreeOnTheOwnerOfEveryKindOfKey(String besides) {
    Schema schema =
        AllTypes.schema(2, "c_float", "c_double", "c_time", "c_list", "c_map", "c_deep");
    Table source = Tables.create(folder.resolve("source"), schema, 2);
    Tables.append(source, RandomRecords.generate(schema, 1, 200));
    Table table = Tables.create(folder.resolve("target"), schema, 2);
    Stream<String> keys =
        schema.columns().stream()
            .filter(c -> c.type().isPrimitiveType() && !c.name().equals("c_uuid"))
            .map(Types.NestedField::name);
    String key = keys.collect(Collectors.joining(",", besides + ",", ""));
    for (int tasks : List.of(3, 5)) {
      SPARK.conf().set("spark.sql.shuffle.partitions", tasks);
      SPARK
          .read()
          .format("frazil")
          .load(source.location())
          .write()
          .format("frazil")
          .option("upsert-enabled", true)
          .option("upsert-mode", "index")
          .option("upsert-keys", key)
          .mode("append")
          .save(table.location());
      Rows.assertSame(Rows.read(table), Rows.read(source));
    }
    assertThat(Tables.dataFiles(table))
        .allMatch(
            file -> file.location().matches(".*-k[0-9a-f]{16}\\..*") != besides.equals("c_uuid"));
  }

  @Test
  void keysThatACollationTakesForEqualStayApart() {
    Schema schema =
        new Schema(
            Types.NestedField.optional(1, "key", Types.StringType.get()),
            Types.NestedField.optional(2, "round", Types.IntegerType.get()));
    Table table = Tables.create(folder, schema, 3);
    String collation = Session.IS_SPARK_4 ? " COLLATE UTF8_LCASE" : "";
    for (int round = 0; round < 2; round++) {
      SPARK
          .range(20)
          .selectExpr(
              "concat(if(id % 2 = 0, 'k', 'K'), id div 2)" + collation + " AS key",
              round + " AS round")
          .write()
          .format("frazil")
          .option("upsert-enabled", true)
          .option("upsert-mode", "index")
          .option("upsert-keys", "key")
          .option("upsert-order-by", "round")
          .mode("append")
          .save(table.location());
    }
    assertThat(Rows.read(table)).hasSize(20).allMatch(row -> row.get(1).equals(1));
  }
}
