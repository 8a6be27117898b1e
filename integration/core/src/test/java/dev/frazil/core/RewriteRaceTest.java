package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Procedure;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.PositionDeletes;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import dev.frazil.oracle.Writes;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Expressions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Rewrites that meet other commits, and commits that go wrong. */
class RewriteRaceTest {
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void anEqualityDeleteDuringACompactionStaysInForce(int version) {
    Table table = Tables.create(folder, CommitTest.IDS, version);
    Function<Long, Record> row = id -> GenericRecord.create(table.schema()).copy("id", id);
    LongStream.of(1, 2, 3).forEach(id -> Tables.append(table, List.of(row.apply(id))));
    Runnable rival =
        () -> {
          Writes.deleteKeys(table, null, "id", 2L);
          Tables.append(table, List.of(row.apply(4L)));
        };
    assertThat(Call.compact(table).meanwhile(rival).run()).containsEntry("rewritten_data_files", 3);
    assertThat(Rows.read(table))
        .containsExactlyInAnyOrder(Rows.row(1L), Rows.row(3L), Rows.row(4L));
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void deletesOfARivalsOwnFilesAreNoConflict(int version) {
    Upserts upserts = new Upserts(folder, Upserts.NONE, version).commit(3);
    Call.compact(upserts.table).meanwhile(() -> upserts.commit(2)).run();
    upserts.check();
    assertThat(Upkeep.records(Tables.deleteFiles(upserts.table), FileContent.POSITION_DELETES))
        .isPositive();
    assertThat(upserts.table.currentSnapshot().summary()).doesNotContainKey("added-delete-files");
  }

  @ParameterizedTest
  @MethodSource("dev.frazil.core.Upserts#layouts")
  void lateDeletesAreCarriedOver(int version, PartitionSpec spec) {
    Upserts upserts = new Upserts(folder, spec, version);
    Table table = upserts.table;
    List<Call> calls =
        List.of(
            Call.compact(table),
            Call.compact(table).with("sort_order", "val DESC"),
            Call.compact(table).option("use-starting-sequence-number", false),
            Call.compact(table).option("target-file-size-bytes", 100).with("sort_order", "seq"));
    for (Call call : calls) {
      upserts.commit(3).deleteSome();
      List<List<Object>> lineage = new ArrayList<>();
      call.meanwhile(
              () ->
                  lineage.addAll(
                      Upkeep.withLineage(upserts.deleteSome().commit(1).deleteSome().table)))
          .run();
      upserts.check();
      Rows.assertSame(Upkeep.withLineage(table), lineage);
      assertThat(table.currentSnapshot().summary())
          .containsKeys("added-position-deletes", "deleted-data-files");
    }
    Upkeep.assertTidy(table);
  }

  /** Such a delete would miss the rows that leave its spec, and reach those that enter it. */
  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void rowsThatChangeSpecMeetOnlyTheDeletesThatTheyWouldHave(int deleteSpec) {
    Table table =
        Tables.create(
            folder, new Schema(ChangeStream.SCHEMA.columns()), Upserts.BY_PART, 2, Map.of());
    Table old = Tables.load(folder);
    Samples.append(Job.ref(table), List.of(Samples.row(1), Samples.row(2)));
    table.refresh();
    table.updateSpec().removeField("part").addField("val").commit();
    Table writer = deleteSpec == 0 ? old : table;
    Record partition = GenericRecord.create(writer.spec().partitionType());
    partition.set(0, deleteSpec == 0 ? (Object) 0 : "row");
    List<List<Object>> expected = new ArrayList<>();
    Runnable rival =
        () -> {
          // The deletes of any other writer would keep the rows in their spec.
          writer
              .newRowDelta()
              .addDeletes(Writes.keys(writer, partition, "id", 1L))
              .set("frazil-version", "0")
              .commit();
          expected.addAll(Rows.read(table));
        };
    Call.compact(table).meanwhile(rival).run();
    assertThat(expected).hasSize(1 + deleteSpec);
    Rows.assertSame(Rows.read(table), expected);
    assertThat(Tables.deleteFiles(table))
        .noneMatch(file -> file.content() == FileContent.EQUALITY_DELETES);
  }

  /** The keys, the sort and the record of where each row came from all outgrow their memory. */
  @Test
  void aRewriteThatSpillsCarriesDeletesToo() {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, 3);
    Map<Long, List<Object>> rows = new HashMap<>();
    Random random = new Random(1);
    try (Job job = new Job(table, Map.of("upsert-enabled", "true"))) {
      for (long seq = 0; seq < 300_000; seq++) {
        long id = random.nextInt(200_000);
        rows.put(id, Rows.row(id, 0, "v" + random.nextInt(), seq));
        job.insert(rows.get(id).toArray());
        if (seq % 100_000 == 99_999) {
          job.commit();
        }
      }
    }
    Set<Long> late =
        LongStream.range(0, 1000).map(id -> id * 200).boxed().collect(Collectors.toSet());
    Runnable rival =
        () -> {
          assertThat(Upkeep.stored(table)).anyMatch(file -> file.endsWith("-origins.tmp.orc"));
          PositionDeletes.commit(table, late);
        };
    Call.compact(table)
        .option("memory-budget", "16mb")
        .option("target-file-size-bytes", 1 << 20)
        .with("sort_order", "val")
        .meanwhile(rival)
        .run();
    rows.keySet().removeAll(late);
    Rows.assertSame(Rows.read(table), rows.values());
    assertThat(Tables.dataFiles(table))
        .hasSizeGreaterThan(1)
        .allSatisfy(
            file ->
                assertThat(
                        Rows.stored(table, file, table.schema().select("val")).stream()
                            .map(row -> row.get(0, String.class))
                            .toList())
                    .isSorted());
    Upkeep.assertTidy(table);
  }

  @ParameterizedTest
  @ValueSource(strings = {"rollback", "compaction", "upgrade"})
  void aRewriteThatCannotStandLeavesNothing(String event) {
    Table table = new Upserts(folder, Upserts.NONE, 2).commit(4).table;
    List<List<Object>> expected = new ArrayList<>();
    Runnable rival =
        () -> {
          table.refresh();
          switch (event) {
            case "rollback" ->
                table.manageSnapshots().rollbackTo(table.currentSnapshot().parentId()).commit();
            case "compaction" -> Writes.compact(table);
            default -> table.updateProperties().set("format-version", "3").commit();
          }
          expected.addAll(Rows.read(table));
        };
    assertThatThrownBy(Call.compact(table).meanwhile(rival)::run)
        .isInstanceOf(FrazilException.CommitFailed.class)
        .hasMessageContaining("Run it again");
    Rows.assertSame(Rows.read(table), expected);
    Upkeep.assertTidy(table);
  }

  @ParameterizedTest
  @EnumSource(names = {"BEFORE_SWAP", "AFTER_SWAP", "LOSE_REPLY", "HOLD_SWAP"})
  void onlyFilesThatAreKnownToBeUnusedAreDeleted(Point point) {
    Upserts upserts = new Upserts(folder, Upserts.BY_KEY, 3).commit(4);
    Table table = upserts.table;
    Call call =
        Call.compact(table)
            .meanwhile(() -> FailPoints.arm(point, upserts.deleteSome().table.location(), 0, 1));
    if (point == Point.LOSE_REPLY) {
      assertThat(call.run()).containsEntry("added_data_files", 3);
    } else {
      assertThatThrownBy(call::run)
          .isInstanceOf(
              point == Point.BEFORE_SWAP
                  ? FrazilException.Storage.class
                  : FrazilException.CommitStateUnknown.class);
    }
    FailPoints.arm(Point.LAND_BEFORE_SWAP, table.location(), 0, 1);
    upserts.commit(1).check();
    assertThat(Tables.snapshots(table))
        .filteredOn(s -> s.operation().equals("replace"))
        .hasSize(point == Point.BEFORE_SWAP ? 0 : 1);
    Upkeep.assertTidy(table);
  }

  /** Each step is any operation, with any other commit between its tasks and its own commit. */
  @ParameterizedTest
  @MethodSource("dev.frazil.core.Upserts#layouts")
  void randomHistoriesKeepTheirRows(int version, PartitionSpec spec) {
    Upserts upserts = new Upserts(folder, spec, version).commit(2);
    Table table = upserts.table;
    Random random = new Random(10L * version + spec.toString().length());
    Supplier<Call> any =
        () ->
            switch (random.nextInt(6)) {
              case 0 -> Call.compact(table).with("where", "seq < " + random.nextInt(2000));
              case 1 ->
                  Call.compact(table).with("sort_order", "val").option("max-files-to-rewrite", 4);
              case 2 ->
                  Call.compact(table).option("use-starting-sequence-number", random.nextBoolean());
              case 3 ->
                  new Call(table, Procedure.REWRITE_POSITION_DELETE_FILES)
                      .option("rewrite-all", true);
              case 4 -> new Call(table, Procedure.CONVERT_EQUALITY_DELETES);
              default -> new Call(table, Procedure.REWRITE_MANIFESTS);
            };
    for (int step = 0; step < 18; step++) {
      Runnable rival =
          () -> {
            switch (random.nextInt(4)) {
              case 0 -> upserts.commit(1);
              case 1 -> upserts.deleteSome();
              case 2 -> any.get().run();
              default -> upserts.deleteSome().commit(1);
            }
          };
      try {
        any.get().meanwhile(rival).run();
      } catch (FrazilException.CommitFailed e) {
        assertThat(e).hasMessageContaining("another commit removed");
      }
      upserts.check();
      upserts.commit(1);
      if (step == 10) {
        table.refresh();
        table.updateSpec().addField(Expressions.truncate("id", 100)).commit();
        table.updateProperties().set("format-version", "3").commit();
        upserts.commit(1);
      } else if (step % 7 == 6) {
        Call.expire(Job.ref(table)).with("retain_last", 2).run();
      }
    }
    Upkeep.assertTidy(table);
  }
}
