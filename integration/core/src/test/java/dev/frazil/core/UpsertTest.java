package dev.frazil.core;

import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.ChangeStream.Change;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.TypeUtil;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** One row for each key, whatever the timing. */
class UpsertTest {
  private static final Map<String, String> UPSERT = Map.of("upsert-enabled", "true");
  private static final Schema AGES =
      new Schema(
          List.of(
              required(1, "name", Types.StringType.get()),
              required(2, "age", Types.IntegerType.get())),
          Set.of(1));

  @TempDir Path folder;

  private Table changes(int version, UnaryOperator<PartitionSpec.Builder> spec) {
    return Tables.create(
        folder,
        ChangeStream.SCHEMA,
        spec.apply(PartitionSpec.builderFor(ChangeStream.SCHEMA)).build(),
        version,
        Map.of());
  }

  private static void write(Job job, List<Change> changes) {
    changes.forEach(c -> job.write(c.kind().code(), c.row().toArray()));
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void anEarlierCommitIsDeletedByKeyAndTheSameCommitByPosition(int version) {
    Table table = Tables.create(folder, AGES, version);
    try (Job job = new Job(table, UPSERT)) {
      job.insert("Jerry", 4).commit();
      job.insert("Jerry", 5).insert("Jerry", 7).commit();
    }
    Rows.assertSame(Rows.read(table), List.of(Rows.row("Jerry", 7)));
    assertThat(table.currentSnapshot().operation()).isEqualTo("overwrite");
    assertThat(table.currentSnapshot().summary())
        .containsEntry("added-records", "2")
        .containsEntry("added-equality-deletes", "1")
        .containsEntry("added-position-deletes", "1")
        .containsEntry(version == 2 ? "added-position-delete-files" : "added-dvs", "1")
        .containsEntry("total-delete-files", "3");
    assertThat(Tables.deleteFiles(table))
        .filteredOn(file -> file.content() == FileContent.EQUALITY_DELETES)
        .allSatisfy(file -> assertThat(file.equalityFieldIds()).containsExactly(1));
    Rows.assertSame(PythonReader.DUCKDB.read(table), List.of(Rows.row("Jerry", 7)));
  }

  @Test
  void aKeyDeletedInItsOwnCommitLeavesNoRow() {
    Table table = Tables.create(folder, AGES, 2);
    try (Job job = new Job(table, UPSERT)) {
      job.insert("Tom", 1).write(Writer.DELETE, "Tom", null).insert("Spike", 2).commit();
      Rows.assertSame(Rows.read(table), List.of(Rows.row("Spike", 2)));
      job.write(Writer.DELETE, "Spike", null).commit();
    }
    assertThat(Rows.read(table)).isEmpty();
    assertThat(table.currentSnapshot().operation()).isEqualTo("delete");
  }

  @ParameterizedTest
  @CsvSource({
    "2, true, none",
    "3, true, key",
    "2, false, key",
    "2, false, other",
    "3, false, other"
  })
  void randomChangesMatchAMapAtEveryCommit(int version, String upsert, String partitioning) {
    Table table =
        changes(
            version,
            spec ->
                switch (partitioning) {
                  case "key" -> spec.bucket("id", 3);
                  case "other" -> spec.identity("part");
                  default -> spec;
                });
    ChangeStream stream = new ChangeStream(partitioning.hashCode() + version, 400);
    Random random = new Random(version);
    List<Bytes> prepared = new ArrayList<>();
    try (Job job =
        new Job(table, Map.of("upsert-enabled", upsert, "target-file-size-bytes", "4000"))) {
      for (int checkpoint = 0; checkpoint < 9; checkpoint++) {
        write(job, stream.next(random.nextInt(1500)));
        prepared.addAll(job.prepare());
        if (checkpoint % 3 != 0) {
          job.committer.commitPrepared(prepared);
          Rows.assertSame(Rows.read(table), stream.expected());
        }
      }
    }
  }

  @Test
  void moreKeysThanTheBudgetHoldsMakeMoreSnapshots() {
    Table table = changes(3, spec -> spec.bucket("id", 7));
    ChangeStream stream = new ChangeStream(1, 400_000);
    try (Job job = new Job(table, Map.of("upsert-enabled", "true", "memory-budget", "16mb"))) {
      write(job, stream.next(300_000));
      assertThat(job.commit().snapshots()).isGreaterThan(1);
      assertThat(job.writer.peakMemory()).isLessThan(16L << 20);
    }
    Rows.assertSame(Rows.read(table), stream.expected());
    assertThat(Tables.snapshots(table))
        .filteredOn(s -> s.summary().containsKey("flink.job-id"))
        .hasSize(1);
  }

  /**
   * An unaligned barrier overtakes one writer's files, which then arrive after the other's next.
   */
  @Test
  void filesThatMissTheirBarrierJoinTheNextBatchInOrder() {
    Table table = Tables.create(folder, AGES, 2);
    try (Job job = new Job(table, UPSERT);
        Job other = new Job(job.plan)) {
      Bytes late = job.insert("Jerry", 1).flush().get(0);
      Bytes next = other.insert("Jerry", 2).insert("Tom", 2).flush().get(0);
      List<Committer.Flushed> arrived =
          List.of(new Committer.Flushed(2, next), new Committer.Flushed(1, late));
      job.committer.commitPrepared(List.of(job.committer.prepare("job", "operator", 2, arrived)));
    }
    Rows.assertSame(Rows.read(table), List.of(Rows.row("Jerry", 2), Rows.row("Tom", 2)));
  }

  @Test
  void keysStayUniqueWhenTheSpecChanges() {
    Table table = changes(2, spec -> spec.bucket("id", 2));
    ChangeStream stream = new ChangeStream(2, 50);
    try (Job before = new Job(table, UPSERT)) {
      write(before, stream.next(200));
      before.commit();
      table.refresh();
      table.updateSpec().addField(Expressions.truncate("id", 10)).commit();
      try (Job after = new Job(table, UPSERT)) {
        for (Job job : List.of(after, before, after)) {
          write(job, stream.next(60));
          job.commit();
          Rows.assertSame(Rows.read(table), stream.expected());
        }
      }
    }
  }

  @Test
  void positionDeletesBecomeVectorsAfterAnUpgrade() {
    Table table = changes(2, spec -> spec.bucket("id", 2));
    ChangeStream stream = new ChangeStream(3, 50);
    try (Job job = new Job(table, UPSERT)) {
      write(job, stream.next(300));
      List<Bytes> prepared = job.prepare();
      table.updateProperties().set("format-version", "3").commit();
      job.committer.commitPrepared(prepared);
    }
    Rows.assertSame(Rows.read(table), stream.expected());
    assertThat(table.currentSnapshot().summary())
        .containsEntry("added-dvs", "2")
        .doesNotContainKey("added-position-delete-files");
  }

  static Stream<String> keys() {
    return Stream.concat(
        PartitionTest.columns().filter(name -> !name.equals("c_float") && !name.equals("c_double")),
        Stream.of("c_string,c_binary", "c_struct.a,c_boolean"));
  }

  @ParameterizedTest
  @MethodSource("keys")
  void keysOfEveryTypeCompareByContent(String columns) {
    List<String> key = List.of(columns.split(","));
    List<String> selected = new ArrayList<>(key);
    selected.add("id");
    Schema schema = TypeUtil.assignIncreasingFreshIds(AllTypes.schema(3).select(selected));
    if (columns.startsWith("c_struct")) {
      // Iceberg Java cannot compare keys under a null struct.
      schema = new Schema(schema.columns().stream().map(Types.NestedField::asRequired).toList());
    }
    Table table = Tables.create(folder, schema, 3);
    List<Record> records = RandomRecords.generate(table.schema(), 28, 300);
    Map<List<Object>, List<Object>> expected = new HashMap<>();
    WritePlan plan =
        WritePlan.create(
            Job.ref(table), WritePlan.Engine.FLINK, Job.ref(table).load().columns(), UPSERT, key);
    try (Job job = new Job(plan)) {
      for (int round = 0; round < 3; round++) {
        for (Record record : records.subList(50 * round, 50 * round + 200)) {
          List<Object> row = Rows.of(List.of(record)).get(0);
          expected.put(row.subList(1, row.size()), row);
          job.insert(Values.fields(record).toArray());
        }
        job.commit();
      }
    }
    // Iceberg Java's generic reader loads all the fixed keys of a delete file into one array.
    Rows.assertSame(
        columns.equals("c_fixed") ? PythonReader.DUCKDB.read(table) : Rows.read(table),
        expected.values());
  }

  @Test
  void upsertRefusesAPartitionColumnOutsideTheKey() {
    Table table = changes(2, spec -> spec.identity("part"));
    assertThatThrownBy(() -> new Job(table, UPSERT))
        .isInstanceOf(FrazilException.InvalidArgument.class)
        .hasMessageContainingAll("`part` must be part of the key", "old row");
  }

  /** Spark's rows come sorted, and a key's run may span batches. */
  @Test
  void theLastOfASortedRunWinsUnlessItTies() {
    Table table = Tables.create(folder, AGES, 2);
    List<Field> input = new ArrayList<>(Job.ref(table).load().columns());
    input.add(new Field("at", Type.of(Type.Kind.INT), true));
    WritePlan plan =
        Job.plan(
            table,
            WritePlan.Engine.SPARK,
            input,
            Map.of("upsert-enabled", "true", "upsert-order-by", "at"));
    try (Job job = new Job(plan)) {
      IntStream.range(0, 9000).forEach(i -> job.insert("Jerry", i, i == 8999 ? 1 : 0));
      job.insert("Tom", 1, 5).insert("Tom", 1, 5).commit();
      Rows.assertSame(Rows.read(table), List.of(Rows.row("Jerry", 8999), Rows.row("Tom", 1)));
      assertThat(table.currentSnapshot().summary()).containsEntry("added-records", "2");
      IntStream.range(0, 9000).forEach(i -> job.insert("Jerry", i == 0 ? 1 : 2, 0));
      assertThatThrownBy(job::commit).hasMessageContaining("upsert-order-by");
    }
  }
}
