package dev.frazil.core;

import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Changelog;
import dev.frazil.oracle.History;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import dev.frazil.oracle.Writes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code upsert-mode = index}. */
class IndexTest {
  private static final int KEYS = 200;

  @TempDir Path folder;
  private final ChangeStream stream = new ChangeStream(1, KEYS);

  private History history(int version, PartitionSpec spec) {
    return new History(
        Tables.create(folder, ChangeStream.SCHEMA, spec, version, Map.of()), version);
  }

  private Committer.Result commit(IndexedJob job, History history) {
    List<ChangeStream.Change> changes = stream.next(80);
    Committer.Result result = job.write(changes).commit();
    history.apply(changes);
    history.check();
    return result;
  }

  private Table tableOfKeys() {
    Schema schema = new Schema(List.of(required(1, "id", Types.LongType.get())), Set.of(1));
    return Tables.create(folder, schema, 2);
  }

  private static IndexedJob write(IndexedJob job, byte kind, int from, int to) {
    LongStream.range(from, to).forEach(id -> job.write(kind, id));
    return job;
  }

  @Test
  void theIndexDropsReplacedRowsWithoutReadingTheirDeletes() throws IOException {
    Table table = tableOfKeys();
    try (IndexedJob job = new IndexedJob(table, 1)) {
      write(job, Writer.INSERT, 0, KEYS).commit();
      write(job, Writer.INSERT, 0, KEYS / 2).commit();
      List<DeleteFile> deletes = Tables.deleteFiles(table);
      assertThat(deletes).hasSize(1);
      Files.delete(Path.of(deletes.get(0).location().replaceFirst("^file:", "")));
      for (int round = 0; round < 5; round++) {
        write(job, Writer.INSERT, 0, KEYS / 2).commit();
        assertThat(job.total(Writer.Index::keys)).isEqualTo(KEYS + KEYS / 2);
      }
    }
  }

  @Test
  void theIndexDropsTheRowsOfAFlushThatOnlyDeleted() {
    try (IndexedJob job = new IndexedJob(tableOfKeys(), 1)) {
      write(job, Writer.INSERT, 0, KEYS).commit();
      write(job, Writer.DELETE, 0, KEYS / 2).commit();
      write(job, Writer.INSERT, KEYS, KEYS + 1).commit();
      assertThat(job.total(Writer.Index::keys)).isEqualTo(KEYS / 2 + 1);
    }
  }

  @Test
  void theIndexDropsTheRowsThatAnotherWriterReplaced() {
    Table table = tableOfKeys();
    try (IndexedJob job = new IndexedJob(table, 1)) {
      for (int round = 0; round < 6; round++) {
        try (IndexedJob other = new IndexedJob(table, 1)) {
          Bytes pending = write(other, Writer.INSERT, 0, KEYS).writers.get(0).flush().pending();
          commitAs("other" + round, other, pending);
        }
        write(job, Writer.INSERT, KEYS, 2 * KEYS).commit();
      }
      assertThat(job.total(Writer.Index::keys)).isLessThanOrEqualTo(3 * KEYS);
    }
  }

  private static void commitAs(String name, IndexedJob job, Bytes pending) {
    Bytes prepared =
        job.committer.prepare(name, "sink", 1, List.of(new Committer.Flushed(1, pending)));
    job.committer.commitPrepared(List.of(prepared));
  }

  @Test
  void theIndexKeepsTheRowsOfAFileThatIsAddedAgain() {
    Table table = tableOfKeys();
    try (IndexedJob job = new IndexedJob(table, 1)) {
      write(job, Writer.INSERT, 0, 2).commit();
      DataFile file = Tables.dataFiles(table).get(0);
      write(job, Writer.INSERT, 2, KEYS).commit();
      write(job, Writer.INSERT, 0, 1).commit();
      table.refresh();
      table.newDelete().deleteFile(file).commit();
      write(job, Writer.INSERT, 2, 3).commit();
      table.refresh();
      table.newAppend().appendFile(DataFiles.builder(table.spec()).copy(file).build()).commit();
      write(job, Writer.INSERT, 2, KEYS).commit();
      write(job, Writer.INSERT, 0, KEYS).commit();
    }
    assertThat(Rows.read(table)).hasSize(KEYS).doesNotHaveDuplicates();
  }

  @Test
  void theIndexKeepsTheRowsThatACherryPickLeaves() {
    Table table = tableOfKeys();
    try (IndexedJob job = new IndexedJob(table, 1)) {
      write(job, Writer.INSERT, 0, KEYS).commit();
      DataFile file = Tables.dataFiles(table).get(0);
      long start = table.currentSnapshot().snapshotId();
      Bytes prepared = write(job, Writer.INSERT, 0, KEYS).prepare();
      table.newDelete().deleteFile(file).commit();
      job.committer.commitPrepared(List.of(prepared));
      table.refresh();
      long append = table.currentSnapshot().snapshotId();
      table.manageSnapshots().rollbackTo(start).commit();
      table.manageSnapshots().cherrypick(append).commit();
      assertThat(Rows.read(table)).hasSize(2 * KEYS);
      write(job, Writer.INSERT, 0, KEYS).commit();
    }
    assertThat(Rows.read(table)).hasSize(KEYS).doesNotHaveDuplicates();
  }

  @Test
  void theIndexKeepsTheRowsThatALostFlushReplaced() {
    Table table = tableOfKeys();
    try (IndexedJob job = new IndexedJob(table, 1)) {
      write(job, Writer.INSERT, 0, KEYS).commit();
      write(job, Writer.INSERT, 0, KEYS / 2).writers.get(0).flush();
      for (int round = 0; round < 12; round++) {
        write(job, Writer.INSERT, KEYS / 2, KEYS).commit();
      }
      write(job, Writer.INSERT, 0, KEYS / 2).commit();
    }
    assertThat(Rows.read(table)).hasSize(KEYS).doesNotHaveDuplicates();
  }

  @Test
  void theIndexKeepsARowThatLandsAfterTheFlushThatReplacedIt() {
    Table table = tableOfKeys();
    try (IndexedJob job = new IndexedJob(table, 1);
        IndexedJob other = new IndexedJob(table, 1)) {
      write(job, Writer.INSERT, KEYS, KEYS + 1).commit();
      Bytes first = write(job, Writer.INSERT, 0, KEYS).writers.get(0).flush().pending();
      write(job, Writer.INSERT, 0, KEYS).commit();
      commitAs("other", other, first);
      write(job, Writer.INSERT, 0, KEYS).commit();
    }
    assertThat(Rows.read(table)).hasSize(KEYS + 1).doesNotHaveDuplicates();
  }

  /** Checkpoints wait for their commit while others change the table, and the job restarts. */
  @ParameterizedTest
  @MethodSource("dev.frazil.core.Upserts#layouts")
  void randomHistoriesMatchAMapAtEverySnapshot(int version, PartitionSpec spec) {
    History history = history(version, spec);
    Table table = history.table;
    Random random = new Random(version * 31L + spec.toString().length());
    IndexedJob job = new IndexedJob(table, 2);
    commit(job, history);
    List<Bytes> prepared = new ArrayList<>();
    List<ChangeStream.Change> uncommitted = new ArrayList<>();
    for (int step = 0; step < 20; step++) {
      List<ChangeStream.Change> changes = stream.next(30);
      prepared.add(job.write(changes).prepare());
      uncommitted.addAll(changes);
      switch (random.nextInt(11)) {
        case 0 -> Writes.compact(table);
        case 1 -> Call.compact(table).option("max-files-to-rewrite", 3).run();
        case 2 -> history.deleteSome();
        case 3 -> history.appendSome(KEYS);
        case 4 -> history.rollBack();
        case 5 -> history.expire();
        case 6 -> {
          job.close();
          job = new IndexedJob(table, 1 + random.nextInt(3));
        }
        case 7 -> FailPoints.arm(Point.LOSE_REPLY, table.location(), 0, 1);
        default -> {}
      }
      history.check();
      // A restored committer's batches would be those of another stream, with a snapshot of their
      // own.
      boolean isRestored = job.total(Writer.Index::keys) == 0;
      if (isRestored || random.nextInt(3) > 0) {
        job.committer.commitPrepared(prepared);
        job.committer.commitPrepared(prepared);
        history.apply(uncommitted);
        history.check();
        prepared.clear();
        uncommitted.clear();
      }
    }
    job.close();
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void aRowMovesBetweenPartitionsAndADeleteNeedsOnlyItsKey(int version) {
    Table table = history(version, Upserts.BY_PART).table;
    try (IndexedJob job = new IndexedJob(table, 1)) {
      job.write(Writer.INSERT, 1L, 1, "new", 0L).write(Writer.INSERT, 2L, 1, "new", 0L).commit();
      job.write(Writer.UPDATE_AFTER, 1L, 2, "paid", 1L).commit();
      assertThat(Rows.read(table))
          .containsExactlyInAnyOrder(Rows.row(1L, 2, "paid", 1L), Rows.row(2L, 1, "new", 0L));
      Bytes prepared =
          job.write(Writer.DELETE, 2L, null, null, null)
              .write(Writer.DELETE, 9L, null, null, null)
              .prepare();
      Writes.compact(table);
      assertThat(job.committer.commitPrepared(List.of(prepared)).reResolvedKeys()).isEqualTo(2);
    }
    assertThat(Rows.read(table)).containsExactly(Rows.row(1L, 2, "paid", 1L));
    assertThat(table.currentSnapshot().operation()).isEqualTo("delete");
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void writersThatHitOneFileLeaveItOneDeleteFileThatOtherReadersTake(int version) {
    History history = history(version, Upserts.NONE);
    try (IndexedJob job = new IndexedJob(history.table, 3)) {
      commit(job, history);
      Writes.compact(history.table);
      history.check();
      IntStream.range(0, 4)
          .forEach(round -> assertThat(commit(job, history).reResolvedKeys()).isZero());
    }
    assertThat(Tables.deleteFiles(history.table))
        .extracting(DeleteFile::referencedDataFile)
        .doesNotHaveDuplicates();
    for (PythonReader reader : PythonReader.values()) {
      Rows.assertSame(reader.read(history.table), history.rows());
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aWriterReadsOnlyTheFilesThatMayHoldItsKeys(boolean isBucketed) {
    History history = history(3, isBucketed ? Upserts.BY_KEY : Upserts.NONE);
    Table table = history.table;
    try (IndexedJob job = new IndexedJob(table, 3)) {
      IntStream.range(0, 3).forEach(round -> commit(job, history));
      assertThat(job.total(Writer.Index::rowsLoaded)).isZero();
    }
    for (int readers : List.of(1, isBucketed ? 1 : 3)) {
      long stored = Tables.dataFiles(table).stream().mapToLong(DataFile::recordCount).sum();
      try (IndexedJob job = new IndexedJob(table, 3)) {
        commit(job, history);
        assertThat(job.total(Writer.Index::rowsLoaded))
            .isEqualTo(readers * stored)
            .isEqualTo(job.total(Writer.Index::rowsToLoad));
      }
      Writes.compact(table);
      history.check();
    }
  }

  /** Keys of up to 400 bytes that differ only at their ends. */
  @Test
  void anIndexBeyondItsBudgetSpillsAndCheckpointsStaySmall() {
    Schema schema =
        new Schema(
            List.of(
                required(1, "key", Types.StringType.get()),
                required(2, "round", Types.IntegerType.get())),
            Set.of(1));
    Table table = Tables.create(folder, schema, 3);
    Map<String, List<Object>> rows = new HashMap<>();
    Random random = new Random(1);
    for (int run = 0; run < 2; run++) {
      try (IndexedJob job = new IndexedJob(table, 1, "memory-budget", "16mb")) {
        for (int round = 0; round < 3; round++) {
          for (int change = 0; change < 30_000; change++) {
            int id = random.nextInt(80_000);
            String key = "k".repeat(id % 400) + id;
            boolean isDelete = random.nextInt(10) == 0;
            rows.compute(key, (same, old) -> isDelete ? null : Rows.row(key, id + rows.size() % 7));
            job.write(
                isDelete ? Writer.DELETE : Writer.INSERT,
                key,
                isDelete ? null : rows.get(key).get(1));
          }
          Bytes prepared = job.prepare();
          assertThat(prepared.array().length).isLessThan(3000);
          assertThat(job.committer.commitPrepared(List.of(prepared)).reResolvedKeys()).isZero();
        }
        assertThat(job.total(Writer.Index::spilledBytes)).isPositive();
        assertThat(job.writers.get(0).peakMemory()).isLessThan(16 << 20);
        assertThat(job.total(Writer.Index::keys))
            .isBetween((long) rows.size(), (long) (1.7 * rows.size()));
      }
    }
    Rows.assertSame(Rows.read(table), rows.values());
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void aTableSwitchesModesEvenWithinOneCommit(int version) {
    Table table = Tables.create(folder, ChangeStream.SCHEMA, Upserts.BY_KEY, version, Map.of());
    List<Bytes> prepared = new ArrayList<>();
    for (int round = 0; round < 6; round++) {
      try (IndexedJob index = new IndexedJob(table, 2);
          Job equality = new Job(table)) {
        prepared.addAll(
            round % 2 == 0
                ? equality.write(stream.next(80)).prepare()
                : List.of(index.write(stream.next(80)).prepare()));
        if (round % 3 == 2) {
          index.committer.commitPrepared(prepared);
          prepared.clear();
          Rows.assertSame(Rows.read(table), stream.expected());
          Upkeep.assertSound(table);
        }
      }
    }
    new Call(table, Procedure.CONVERT_EQUALITY_DELETES).run();
    Rows.assertSame(Rows.read(table), stream.expected());
    assertThat(Upkeep.records(Tables.deleteFiles(table), FileContent.EQUALITY_DELETES)).isZero();
  }

  @Test
  void ourCompactionCarriesItsDeletesAndTheChangelogShowsThem() {
    History history = history(3, Upserts.BY_PART);
    Table table = history.table;
    try (IndexedJob job = new IndexedJob(table, 2)) {
      commit(job, history);
      Call.compact(table).meanwhile(() -> commit(job, history)).run();
      history.check();
      List<List<Object>> before = history.rows();
      String start = Long.toString(table.currentSnapshot().snapshotId());
      commit(job, history);
      ScanPlan plan =
          Scans.plan(
              table,
              Map.of("changelog", "true", "start-snapshot-id", start),
              Filter.UNKNOWN,
              "id",
              "part",
              "val",
              "seq",
              "_row_kind");
      Map<Boolean, List<List<Object>>> changes =
          Scans.read(plan, 1).rows.stream()
              .collect(
                  Collectors.partitioningBy(
                      row -> (int) row.get(4) % 2 == 1,
                      Collectors.mapping(row -> row.subList(0, 4), Collectors.toList())));
      Changelog.assertIsDifference(changes.get(true), changes.get(false), before, history.rows());
    }
  }

  @Test
  void theLastCheckpointCanBeCommittedAgainAfterARollbackAndEarlierOnesLeaveNothing() {
    History history = history(3, Upserts.NONE);
    Table table = history.table;
    Bytes last;
    try (IndexedJob job = new IndexedJob(table, 1)) {
      IntStream.range(0, 3).forEach(round -> commit(job, history));
      last = job.write(stream.next(80)).prepare();
      job.committer.commitPrepared(List.of(last));
    }
    Set<String> unlisted = Upkeep.stored(table);
    unlisted.removeAll(Upkeep.referenced(table));
    assertThat(unlisted).hasSize(2);
    table.manageSnapshots().rollbackTo(table.currentSnapshot().parentId()).commit();
    try (IndexedJob restored = new IndexedJob(table, 1)) {
      assertThat(restored.committer.commitPrepared(List.of(last)).snapshots()).isOne();
      restored.write(stream.next(80)).commit();
    }
    Rows.assertSame(Rows.read(table), stream.expected());
    assertThat(Upkeep.stored(table)).doesNotContainAnyElementsOf(unlisted);
  }

  @Test
  void aKeyThatIsWidenedUnderARunningJobIsStillFound() {
    Schema schema =
        new Schema(
            List.of(
                required(1, "id", Types.IntegerType.get()),
                required(2, "val", Types.StringType.get())),
            Set.of(1));
    Table table = Tables.create(folder, schema, 3);
    try (IndexedJob job = new IndexedJob(table, 1)) {
      job.write(Writer.INSERT, 1, "a").commit();
      job.write(Writer.INSERT, 2, "a").commit();
      table.refresh();
      table.updateSchema().updateColumn("id", Types.LongType.get()).commit();
      Call.compact(table).run();
      job.write(Writer.INSERT, 1, "b").commit();
    }
    assertThat(Rows.read(table)).containsExactlyInAnyOrder(Rows.row(1L, "b"), Rows.row(2L, "a"));
  }

  /** Its default clean-up deletes the whole file of any entry that is marked as deleted. */
  @Test
  void icebergJavasExpirySparesAPuffinFileUntilItsLastVectorGoes() {
    Table table = history(3, Upserts.BY_PART).table;
    try (IndexedJob job = new IndexedJob(table, 1)) {
      LongStream.range(0, 6).forEach(id -> job.write(Writer.INSERT, id, (int) id % 2, "a", 0L));
      job.commit();
      job.write(Writer.DELETE, 0L, 0, "", 0L).write(Writer.DELETE, 1L, 0, "", 0L).commit();
      String shared = Tables.deleteFiles(table).get(0).location();
      for (long id : List.of(2, 3)) {
        job.write(Writer.DELETE, id, 0, "", 0L).commit();
        table.refresh();
        table.newAppend().commit();
        table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
        assertThat(Rows.read(table)).hasSize(5 - (int) id);
        assertThat(Files.exists(Path.of(shared))).isEqualTo(id == 2);
      }
    }
  }

  @Test
  void aBranchHasItsOwnIndex() {
    History history = history(3, Upserts.NONE);
    try (IndexedJob main = new IndexedJob(history.table, 1);
        IndexedJob audit = new IndexedJob(history.table, 2, "branch", "audit")) {
      commit(main, history);
      audit.write(stream.next(80)).commit();
      audit.write(stream.next(80)).commit();
    }
    Rows.assertSame(Rows.read(history.table, "audit"), stream.expected());
    Rows.assertSame(Rows.read(history.table), history.rows());
  }

  @Test
  void mistakesAreRefused() {
    Table table = Tables.create(folder, CommitTest.IDS, 2);
    assertThatThrownBy(() -> new Job(table, Map.of("upsert-mode", "index")))
        .hasMessageContaining("needs a key");
    assertThatThrownBy(() -> new Job(table, Map.of("upsert-mode", "indexed")))
        .hasMessageContaining("equality, index");
    Table keyed = Tables.create(folder.resolve("keyed"), ChangeStream.SCHEMA, 2);
    try (IndexedJob job = new IndexedJob(keyed, 2)) {
      Collections.reverse(job.writers);
      assertThatThrownBy(() -> job.write(stream.next(5)).prepare())
          .hasMessageContaining("does not own its key");
    }
  }

  @Test
  void theCommitterWritesDeletesByTheOptionsOfItsJob() {
    History history = history(2, Upserts.NONE);
    Table table = history.table;
    table.updateProperties().set("write.format.default", "orc").commit();
    String elsewhere = folder.resolve("elsewhere").toString();
    try (IndexedJob job =
        new IndexedJob(table, 1, "write-format", "parquet", "write.data.path", elsewhere)) {
      commit(job, history);
      table.updateProperties().set("write.delete.format.default", "avro").commit();
      commit(job, history);
    }
    assertThat(Tables.deleteFiles(table))
        .isNotEmpty()
        .allMatch(file -> file.location().startsWith(elsewhere));
  }

  @Test
  void aFileThatCannotBeReadIsRefusedBeforeTheCheckpointCompletes() {
    Table table = history(2, Upserts.NONE).table;
    DataFiles.Builder odd =
        DataFiles.builder(table.spec()).withPath(table.location() + "/a.metadata.json");
    table.newAppend().appendFile(odd.withFileSizeInBytes(9).withRecordCount(1).build()).commit();
    try (IndexedJob job = new IndexedJob(table, 1)) {
      assertThatThrownBy(() -> job.write(stream.next(5)).prepare())
          .hasMessageContaining("a.metadata.json");
    }
  }

  /** The index reads 64 files at a time, and fails at the last. */
  @Test
  void rowsThatARollbackRestoresAreFoundAfterARebuildFailedHalfway() throws IOException {
    Table table = history(3, Upserts.BY_PART).table;
    try (IndexedJob job = new IndexedJob(table, 1)) {
      LongStream.range(0, 140).forEach(id -> job.write(Writer.INSERT, id, (int) id / 2, "a", 0L));
      job.commit();
      LongStream.range(0, 70).forEach(id -> job.write(Writer.DELETE, 2 * id, 0, "", 0L));
      job.commit();
    }
    Path last = Path.of(Tables.dataFiles(table).get(69).location());
    Path hidden = Files.move(last, folder.resolve("hidden"));
    try (IndexedJob job = new IndexedJob(table, 1)) {
      Bytes prepared = job.write(Writer.DELETE, 999L, 0, "", 0L).prepare();
      assertThat(job.total(Writer.Index::keys)).isGreaterThanOrEqualTo(64);
      Files.move(hidden, last);
      table.manageSnapshots().rollbackTo(table.currentSnapshot().parentId()).commit();
      job.committer.commitPrepared(List.of(prepared));
      LongStream.range(0, 140).forEach(id -> job.write(Writer.DELETE, id, 0, "", 0L));
      job.commit();
    }
    assertThat(Rows.read(table)).isEmpty();
  }

  @Test
  void aHotKeyEndsItsFileGroupBeforeItOutgrowsTheBudget() {
    Table table = history(3, Upserts.NONE).table;
    try (IndexedJob job = new IndexedJob(table, 1, "memory-budget", "16mb")) {
      LongStream.range(0, 150_000).forEach(seq -> job.write(Writer.INSERT, 1L, 0, "a", seq));
      job.commit();
    }
    assertThat(Rows.read(table)).containsExactly(Rows.row(1L, 0, "a", 149_999L));
    assertThat(Tables.dataFiles(table)).hasSize(2);
  }
}
