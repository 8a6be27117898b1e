package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.Partitions;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.streaming.DataStreamWriter;
import org.apache.spark.sql.streaming.Trigger;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Streaming queries over a folder that the test adds files to. Each run takes what is new. */
class StreamingTest {
  private static final StructType CHANGES =
      StructType.fromDDL("id BIGINT, part INT, val STRING, seq BIGINT, op STRING");
  private static final Schema UNKEYED = new Schema(ChangeStream.SCHEMA.columns());

  @TempDir Path folder;
  private final String name = Session.newName();
  private final Path location = Session.location(name);
  private final List<List<Object>> appended = new ArrayList<>();

  private void add(Row... rows) {
    SPARK.createDataFrame(List.of(rows), CHANGES).write().mode("append").parquet(folder + "/input");
  }

  private void addInserts(int count) {
    add(
        LongStream.range(0, count)
            .mapToObj(
                i -> {
                  long id = appended.size();
                  appended.add(Rows.row(id, (int) i % 3, "row", 0L));
                  return RowFactory.create(id, (int) i % 3, "row", 0L, "c");
                })
            .toArray(Row[]::new));
  }

  private Dataset<Row> input() {
    return SPARK.readStream().schema(CHANGES).parquet(folder + "/input");
  }

  private DataStreamWriter<Row> query(Dataset<Row> rows) {
    return rows.writeStream()
        .format("frazil")
        .queryName(name)
        .trigger(Trigger.AvailableNow())
        .option("checkpointLocation", folder + "/checkpoint");
  }

  private DataStreamWriter<Row> appends() {
    return query(input().drop("op"));
  }

  private DataStreamWriter<Row> upserts() {
    return query(input()).option("upsert-enabled", true).option("change-type-column", "op");
  }

  private void run(DataStreamWriter<Row> query) throws Exception {
    query.start(location.toString()).awaitTermination();
  }

  /** As if Spark had stopped after the table's commit and before its own. */
  private void forgetCommit(int epoch) throws IOException {
    Files.delete(folder.resolve("checkpoint/commits/" + epoch));
    Files.deleteIfExists(folder.resolve("checkpoint/commits/." + epoch + ".crc"));
  }

  @Test
  void appendsReachHiddenPartitionsByPathByNameAndByToTable() throws Exception {
    PartitionSpec spec = PartitionSpec.builderFor(UNKEYED).bucket("id", 3).identity("part").build();
    Table table = Tables.create(location, UNKEYED, spec, 3, Map.of());
    addInserts(50);
    run(appends());
    addInserts(50);
    appends().start("frazil.db." + name).awaitTermination();
    addInserts(50);
    appends().toTable("frazil.db." + name).awaitTermination();
    Rows.assertSame(Rows.read(table), appended);
    Partitions.assertRowsBelong(table);
    assertThat(Tables.snapshots(table))
        .extracting(s -> s.summary().get("spark.sql.streaming.epochId"))
        .containsExactly("0", "1", "2");
    assertThat(table.currentSnapshot().summary()).containsEntry("added-data-files", "9");
  }

  @Test
  void toTableCreatesAMissingTable() throws Exception {
    addInserts(5);
    appends().partitionBy("part").toTable("frazil.db." + name).awaitTermination();
    Rows.assertSame(Rows.read(Tables.load(location)), appended);
  }

  @ParameterizedTest
  @EnumSource(names = {"BEFORE_SWAP", "AFTER_SWAP"})
  void anEpochThatIsReplayedCountsOnce(Point point) throws Exception {
    Table table = Tables.create(location, UNKEYED, 2);
    addInserts(10);
    FailPoints.arm(point, location.toString(), 0, 1);
    assertThatThrownBy(() -> run(appends())).hasStackTraceContaining("injected");
    assertThat(Rows.read(table)).hasSize(point == Point.AFTER_SWAP ? 10 : 0);
    addInserts(10);
    run(appends());
    Rows.assertSame(Rows.read(table), appended);
  }

  @Test
  void aReplayIsRecognisedAfterItsSnapshotHasExpired() throws Exception {
    Table table = Tables.create(location, UNKEYED, 2);
    addInserts(10);
    run(appends());
    forgetCommit(0);
    table.refresh();
    table.newAppend().commit();
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
    run(appends());
    Rows.assertSame(Rows.read(table), appended);
  }

  @Test
  @Tag(Official.IN_PROCESS)
  void aQueryMovesBetweenTheConnectorsInTheMiddleOfAnEpoch() throws Exception {
    Table table = Tables.create(location, UNKEYED, 2);
    int epoch = 0;
    for (String format : List.of("iceberg", "frazil", "iceberg")) {
      addInserts(10);
      run(appends().format(format).option("check-nullability", false));
      forgetCommit(epoch++);
    }
    Rows.assertSame(Rows.read(table), appended);
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void shuffledChangesMatchAMap(int version) throws Exception {
    PartitionSpec spec = PartitionSpec.builderFor(ChangeStream.SCHEMA).bucket("id", 4).build();
    Table table = Tables.create(location, ChangeStream.SCHEMA, spec, version, Map.of());
    ChangeStream stream = new ChangeStream(version, 300);
    for (int batch = 0; batch < 3; batch++) {
      List<Change> changes = new ArrayList<>(stream.next(1500));
      Collections.shuffle(changes, new Random(batch));
      add(
          changes.stream()
              .map(c -> RowFactory.create(c.id(), c.part(), c.val(), c.seq(), c.kind().name()))
              .toArray(Row[]::new));
      // One task fails, and runs again.
      FailPoints.arm(Point.UPLOAD, location.toString(), batch, 1);
      run(upserts().option("upsert-order-by", "seq"));
      assertThat(FailPoints.fired(Point.UPLOAD, location.toString())).isEqualTo(1);
      Rows.assertSame(Rows.read(table), stream.expected());
    }
    assertThat(Official.read(table).count()).isEqualTo(stream.expected().size());
  }

  @Test
  void aLaterBatchWinsAndATieBetweenDifferingChangesFails() throws Exception {
    Table table = Tables.create(location, ChangeStream.SCHEMA, 2);
    Row first = RowFactory.create(1L, 0, "a", 9L, "c");
    add(first, first);
    run(upserts());
    add(RowFactory.create(1L, 0, "b", 1L, "u"));
    run(upserts().option("upsert-order-by", "seq"));
    add(RowFactory.create(1L, 0, "c", 5L, "u"), RowFactory.create(1L, null, null, 5L, "d"));
    assertThatThrownBy(() -> run(upserts())).hasStackTraceContaining("set `upsert-order-by`");
    assertThatThrownBy(() -> run(upserts().option("upsert-order-by", "seq")))
        .hasStackTraceContaining("set `upsert-order-by`");
    Rows.assertSame(Rows.read(table), List.of(Rows.row(1L, 0, "b", 1L)));
  }

  @Test
  void anAggregationInUpdateModeKeepsOneRowPerGroup() throws Exception {
    SPARK.sql("CREATE TABLE frazil.db." + name + " (part INT, count BIGINT)");
    Supplier<DataStreamWriter<Row>> counts =
        () -> query(input().groupBy("part").count()).outputMode("update");
    addInserts(6);
    assertThatThrownBy(() -> run(counts.get())).hasStackTraceContaining("Update");
    run(counts.get().option("upsert-enabled", true).option("upsert-keys", "part"));
    addInserts(1);
    run(counts.get().option("upsert-enabled", true).option("upsert-keys", "part"));
    Rows.assertSame(
        Rows.read(Tables.load(location)),
        List.of(Rows.row(0, 3L), Rows.row(1, 2L), Rows.row(2, 2L)));
  }

  @Test
  void badInputIsNamedAndLeavesTheTableUnchanged() {
    Table table = Tables.create(location, ChangeStream.SCHEMA, 2);
    add(RowFactory.create(1L, null, "a", 0L, "x"));
    assertThatThrownBy(() -> run(appends()))
        .hasStackTraceContaining("required column `part` has a null");
    assertThatThrownBy(() -> run(upserts())).hasStackTraceContaining("`op` has 'x'");
    assertThatThrownBy(() -> run(query(input()))).hasStackTraceContaining("no column `op`");
    assertThatThrownBy(() -> run(appends().option("upsert-keys", "id")))
        .hasStackTraceContaining("needs `upsert-enabled`");
    assertThat(Tables.snapshots(table)).isEmpty();
  }
}
