package dev.frazil.core;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.WritePlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@code upsert-merge} and {@code upsert-version-column}, read back by Iceberg Java. */
class MergeTest {
  private static final Schema SCHEMA =
      new Schema(
          List.of(
              required(1, "id", Types.LongType.get()),
              optional(2, "version", Types.LongType.get()),
              optional(3, "part", Types.IntegerType.get()),
              optional(4, "text", Types.StringType.get()),
              optional(5, "tags", Types.ListType.ofRequired(6, Types.StringType.get()))),
          Set.of(1));
  private static final Map<String, String> PARTIAL =
      Map.of("upsert-enabled", "true", "upsert-mode", "index", "upsert-merge", "partial");

  @TempDir Path folder;

  /** What the table should hold, by the rules of the manual. */
  private record Model(String merge, boolean hasVersions, Map<Object, List<Object>> rows) {
    void apply(byte kind, List<Object> change) {
      List<Object> old = rows.get(change.get(0));
      if (hasVersions
          && old != null
          && old.get(1) instanceof Long stored
          && change.get(1) instanceof Long version
          && version < stored) {
        return;
      }
      if (kind == Writer.DELETE) {
        rows.remove(change.get(0));
      } else if (old == null || !merge.equals("first")) {
        List<Object> row = new ArrayList<>(change);
        for (int i = 0; old != null && merge.equals("partial") && i < row.size(); i++) {
          row.set(i, row.get(i) == null ? old.get(i) : row.get(i));
        }
        rows.put(change.get(0), row);
      }
    }

    List<List<Object>> expected() {
      return rows.values().stream().map(row -> Rows.row(row.toArray())).toList();
    }
  }

  private static void write(IndexedJob job, Model model, Random random) {
    for (int i = 0; i < 25; i++) {
      List<Object> row =
          Arrays.asList(
              (long) random.nextInt(20),
              (long) random.nextInt(8),
              random.nextInt(3),
              "t" + random.nextInt(100),
              List.of("a" + random.nextInt(100)));
      for (int column = 1; column < row.size(); column++) {
        row.set(column, random.nextInt(3) == 0 ? null : row.get(column));
      }
      byte kind = random.nextInt(6) == 0 ? Writer.DELETE : Writer.UPDATE_AFTER;
      job.write(kind, row.toArray());
      model.apply(kind, row);
    }
  }

  /**
   * Commits wait for later checkpoints, jobs restart at another parallelism and flush before their
   * restored commits land, and Iceberg Java compacts between a flush and its commit.
   */
  @ParameterizedTest
  @CsvSource({
    "1, 2, partial, false",
    "2, 3, partial, true",
    "3, 2, first, false",
    "4, 3, first, false",
    "5, 2, replace, true",
    "6, 3, replace, true"
  })
  void aHistoryMatchesAPlainModel(int seed, int version, String merge, boolean hasVersions)
      throws IOException {
    PartitionSpec spec = PartitionSpec.builderFor(SCHEMA).identity("part").build();
    Table table = Tables.create(folder, SCHEMA, spec, version, Map.of());
    Model model = new Model(merge, hasVersions, new HashMap<>());
    String[] options =
        hasVersions
            ? new String[] {"upsert-merge", merge, "upsert-version-column", "Version"}
            : new String[] {"upsert-merge", merge};
    Random random = new Random(seed);
    List<Bytes> state = new ArrayList<>();
    for (int run = 0; run < 4; run++) {
      try (IndexedJob job = new IndexedJob(table, 1 + random.nextInt(3), options)) {
        for (int checkpoint = 0; checkpoint < 4; checkpoint++) {
          write(job, model, random);
          state.add(job.prepare());
          table.refresh();
          if (table.currentSnapshot() != null && random.nextInt(4) == 0) {
            Writes.compact(table);
          }
          if (random.nextBoolean() || (run == 3 && checkpoint == 3)) {
            job.committer.commitPrepared(state);
            Rows.assertSame(Rows.read(table), model.expected());
            // The last checkpoint's state is offered again by the next restart.
            state.subList(0, state.size() - 1).clear();
          }
        }
        write(job, new Model(merge, hasVersions, new HashMap<>()), random);
      }
    }
    assertThat(Tables.deleteFiles(table))
        .noneMatch(file -> file.content() == FileContent.EQUALITY_DELETES);
    try (Stream<Path> files = Files.walk(folder)) {
      assertThat(files).noneMatch(file -> file.toString().contains("-resolved"));
    }
  }

  @ParameterizedTest
  @CsvSource({"2, index", "3, index", "2, equality", "3, equality"})
  void aRowThatAnotherWriterChangesAfterTheFlushIsMergedAsItIsThen(int version, String mode) {
    Table table = Tables.create(folder, SCHEMA, version);
    try (Job job = new Job(table, Samples.with(PARTIAL, "upsert-mode", mode));
        Job other = new Job(table, Map.of("upsert-enabled", "true"))) {
      job.insert(1L, 1L, 1, "old", null).insert(2L, 1L, 1, "old", null);
      job.insert(3L, 1L, 1, "old", null).commit();
      job.insert(1L, 2L, null, null, null).insert(2L, 2L, null, null, null);
      List<Bytes> waiting = job.write(Writer.DELETE, 3L, null, null, null, null).prepare();
      other.insert(1L, 1L, 1, "new", null).write(Writer.DELETE, 2L, null, null, null, null);
      other.commit();
      job.committer.commitPrepared(waiting);
    }
    Rows.assertSame(
        Rows.read(table),
        List.of(Rows.row(1L, 2L, 1, "new", null), Rows.row(2L, 2L, null, null, null)));
  }

  @Test
  void columnsThatTheInputLacksOrThatCameLaterKeepTheirValues() {
    Table table = Tables.create(folder, SCHEMA, 3);
    List<Field> columns = Job.ref(table).load().columns();
    List<Field> input = List.of(columns.get(0), columns.get(3));
    try (Job job = new Job(Job.plan(table, WritePlan.Engine.FLINK, input, PARTIAL))) {
      List<Bytes> waiting = job.insert(1L, "b").prepare();
      table.updateSchema().addColumn("n", Types.LongType.get()).deleteColumn("tags").commit();
      try (Job other = new Job(table)) {
        other.insert(1L, 7L, 1, "a", 9L).commit();
      }
      job.committer.commitPrepared(waiting);
    }
    assertThat(Rows.read(table)).containsExactly(Rows.row(1L, 7L, 1, "b", 9L));
  }

  @Test
  void aRetractionDeletesOnlyIfNothingFollowsIt() {
    Table table = Tables.create(folder, SCHEMA, 2);
    try (Job job = new Job(table, PARTIAL)) {
      job.insert(1L, 1L, 1, "a", null).insert(2L, 1L, 1, "a", null).commit();
      job.write(Writer.UPDATE_BEFORE, 1L, 1L, 1, "a", null);
      job.write(Writer.UPDATE_BEFORE, 2L, 1L, 1, "a", null);
      job.write(Writer.UPDATE_AFTER, 1L, 2L, null, null, null).commit();
    }
    assertThat(Rows.read(table)).containsExactly(Rows.row(1L, 2L, 1, "a", null));
  }

  @Test
  void changesBeyondTheMemoryBudgetAreMergedInParts() {
    Table table = Tables.create(folder, SCHEMA, 3);
    String padding = "x".repeat(200);
    try (Job job = new Job(table, Samples.with(PARTIAL, "memory-budget", "16mb"))) {
      LongStream.range(0, 30_000).forEach(id -> job.insert(id, 1L, 1, padding + id, null));
      job.commit();
      for (long round = 2; round <= 3; round++) {
        for (long id = 0; id < 30_000; id += round) {
          job.insert(id, round, null, null, List.of(padding));
        }
      }
      job.commit();
    }
    List<List<Object>> expected = new ArrayList<>();
    for (long id = 0; id < 30_000; id++) {
      long last = id % 3 == 0 ? 3 : 2 - id % 2;
      expected.add(Rows.row(id, last, 1, padding + id, last == 1 ? null : List.of(padding)));
    }
    Rows.assertSame(Rows.read(table), expected);
  }

  @ParameterizedTest
  @CsvSource({
    "partial, versoin, did you mean `version`",
    "partial, tags, must be an int",
    "first, version, nothing to decide",
    "last, version, 'replace, partial, first'"
  })
  void unusableOptionsAreRefused(String merge, String column, String said) {
    Table table = Tables.create(folder, SCHEMA, 2);
    Map<String, String> options = Map.of("upsert-merge", merge, "upsert-version-column", column);
    assertThatThrownBy(() -> new Job(table, options)).hasMessageContaining(said);
  }

  @Test
  void mergingNeedsAKey() {
    Table table = Tables.create(folder, new Schema(SCHEMA.columns()), 2);
    assertThatThrownBy(() -> new Job(table, Map.of("upsert-merge", "first")))
        .hasMessageContaining("`upsert-merge` needs a key");
  }

  @Test
  void theCommandMergesFiles() {
    Loads loads = new Loads(folder);
    loads.load(loads.file("a.csv", "id,a,b\n1,x,y\n2,x,y\n"), "--key", "id");
    loads.load(loads.file("b.csv", "id,b\n1,z\n2,\n3,z\n"), "-o", "upsert-merge=partial");
    assertThat(loads.rows().stream().map(Object::toString))
        .containsExactlyInAnyOrder("[1, x, z]", "[2, x, y]", "[3, null, z]");
  }
}
