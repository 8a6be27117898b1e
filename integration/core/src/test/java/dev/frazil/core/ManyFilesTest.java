package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.iceberg.AppendFiles;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DataFiles;
import org.apache.iceberg.DeleteFiles;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Commits and reads on tables of many files, which must cost what they touch. */
class ManyFilesTest {
  private static final Map<String, String> INDEXED =
      Map.of("upsert-enabled", "true", "upsert-mode", "index");

  @TempDir Path folder;

  /** The row of each key. */
  private final Map<Long, List<Object>> model = new HashMap<>();

  private Table create(PartitionSpec spec, int version, String... properties) {
    Map<String, String> all = Samples.with(Map.of(), properties);
    return Tables.create(folder, ChangeStream.SCHEMA, spec, version, all);
  }

  private static PartitionSpec.Builder spec() {
    return PartitionSpec.builderFor(ChangeStream.SCHEMA);
  }

  private void put(Job job, long key, String value) {
    model.put(key, List.of(key, (int) (key % 2), value, 0L));
    job.insert(model.get(key).toArray());
  }

  /** Appends files of 100 keys each, in one commit. */
  private void append(Table table, int firstFile, int files) {
    try (Job job = new Job(table)) {
      List<Bytes> pending = new ArrayList<>();
      for (long file = firstFile; file < firstFile + files; file++) {
        LongStream.range(100 * file, 100 * file + 100).forEach(key -> put(job, key, "old"));
        pending.addAll(job.flush());
      }
      job.committer.commitOnce(pending);
    }
    table.refresh();
  }

  private void check(Table table) {
    table.refresh();
    Rows.assertSame(Rows.read(table), model.values());
    Rows.assertSame(Scans.read(table), model.values());
  }

  private static ScanPlan changesSince(Table table, long snapshot) {
    Map<String, String> options = Map.of("changelog", "true", "start-snapshot-id", "" + snapshot);
    return Scans.plan(table, options, Filter.UNKNOWN, "id", "val", "_change_type");
  }

  @Test
  void smallPositionDeletesShareFilesThatMergeAsTheyPileUp() {
    Table table = create(spec().identity("part").build(), 2);
    append(table, 0, 40);
    try (Job job = new Job(table, INDEXED)) {
      for (int round = 0; round < 6; round++) {
        long before = table.currentSnapshot().snapshotId();
        for (long file = 0; file < 40; file++) {
          put(job, 100 * file + 2 * round, "new");
          put(job, 100 * file + 2 * round + 1, "new");
        }
        job.commit();
        table.refresh();
        assertThat(Tables.deleteFiles(table)).hasSize(2);
        assertThat(Scans.read(changesSince(table, before), 2).rows).hasSize(2 * 80);
      }
      check(table);

      // A file that comes back has all its rows, although a shared delete file still names it.
      DataFile again =
          Tables.dataFiles(table).stream()
              .filter(it -> it.recordCount() == 50)
              .findAny()
              .orElseThrow();
      table.newDelete().deleteFile(again).commit();
      table.newAppend().appendFile(again).commit();
      for (long key = 0; key < 4000; key += 100) {
        put(job, key + 98, "last");
        put(job, key + 99, "last");
      }
      job.commit();
    }
    table.refresh();
    assertThat(Rows.read(table)).hasSize(model.size() + 6).containsAll(model.values());
    Rows.assertSame(Scans.read(table), Rows.read(table));
  }

  @ParameterizedTest
  @CsvSource({"file, 70, 70", "partition, 3, 1"})
  void aTableMayChooseTheGranularityOfItsDeletes(String granularity, int hit, int deleteFiles) {
    Table table = create(spec().build(), 2, "write.delete.granularity", granularity);
    append(table, 0, 70);
    try (Job job = new Job(table, INDEXED)) {
      LongStream.range(0, hit).forEach(file -> put(job, 100 * file, "new"));
      job.commit();
    }
    check(table);
    assertThat(Tables.deleteFiles(table)).hasSize(deleteFiles);
  }

  /** Long bounds make the entries larger than a process holds in memory. */
  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void indexModeReadsEachManifestOnce(int version) throws IOException {
    Table table = create(spec().build(), version);
    append(table, 0, 3);
    DataFile real = Tables.dataFiles(table).get(0);
    AppendFiles empties = table.newFastAppend();
    for (int file = 0; file < 60; file++) {
      DataFiles.Builder empty = DataFiles.builder(table.spec()).copy(real).withRecordCount(0);
      empties.appendFile(empty.withPath(file + "x".repeat(100_000) + ".parquet").build());
    }
    empties.commit();
    append(table, 3, 2);
    List<ManifestFile> manifests = table.currentSnapshot().dataManifests(table.io());
    try (Job job = new Job(table, INDEXED)) {
      put(job, 0, "new");
      job.commit();
      for (ManifestFile manifest : manifests) {
        Files.move(Path.of(manifest.path()), Path.of(manifest.path() + ".away"));
      }
      for (long key = 1; key < 500; key += 100) {
        put(job, key, "new");
        job.commit();
      }
    }
    for (ManifestFile manifest : manifests) {
      Files.move(Path.of(manifest.path() + ".away"), Path.of(manifest.path()));
    }
    table.refresh();
    DeleteFiles removal = table.newDelete();
    Tables.dataFiles(table).stream()
        .filter(it -> it.recordCount() == 0)
        .forEach(removal::deleteFile);
    removal.commit();
    check(table);
  }

  @Test
  void anOverwriteOfAPartitionReadsNoManifestOfAnother() throws IOException {
    Table table = create(spec().identity("part").build(), 2);
    try (Job job = new Job(table, Map.of("upsert-enabled", "true", "upsert-mode", "index"))) {
      for (long key : List.of(0L, 1L, 0L, 1L)) {
        put(job, key, "old");
        job.commit();
      }
    }
    table.refresh();
    Path other = Path.of(table.currentSnapshot().dataManifests(table.io()).get(0).path());
    Files.move(other, folder.resolve("away"));
    try (Job job = new Job(table)) {
      model.remove(0L);
      put(job, 2, "new");
      job.committer.removePartitions();
      job.committer.commitOnce(job.flush());
    }
    Files.move(folder.resolve("away"), other);
    check(table);
    assertThat(table.currentSnapshot().summary()).containsEntry("total-delete-files", "1");
  }

  @Test
  void splitsShareTheirListOfDeletes() {
    Table table = create(spec().build(), 2);
    append(table, 0, 4);
    try (Job job = new Job(table, Map.of("upsert-enabled", "true"))) {
      put(job, 0, "new");
      put(job, 399, "new");
      job.commit();
    }
    ScanPlan plan = Scans.plan(table, Map.of("split-size", "1000000"), Filter.UNKNOWN);
    List<ScanPlan.Split> splits =
        plan.batch(Filter.UNKNOWN, 1).splits().stream()
            .filter(it -> it.pieces().size() == 3)
            .toList();
    Bytes list = splits.get(0).pieces().get(1);
    assertThat(splits).hasSize(4).allSatisfy(it -> assertThat(it.pieces().get(1)).isSameAs(list));
    Rows.assertSame(Scans.read(plan, 1).rows, model.values());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void moreReadersOfAChangelogEachReadLess(boolean isBucketed) {
    PartitionSpec spec = isBucketed ? spec().bucket("id", 8).build() : spec().build();
    Table table = create(spec, 3, "write.parquet.page-row-limit", "500");
    Random random = new Random(1);
    try (Job job = new Job(table)) {
      for (long key = 0; key < 40_000; key++) {
        put(job, key, random.longs(40).mapToObj(Long::toString).collect(Collectors.joining()));
      }
      job.commit();
    }
    table.refresh();
    long start = table.currentSnapshot().snapshotId();
    try (Job job = new Job(table, INDEXED)) {
      LongStream.range(0, 40).forEach(at -> put(job, 1000 * at, "new"));
      job.commit();
    }
    Scans alone = Scans.read(changesSince(table, start), 1);
    Scans four = Scans.read(changesSince(table, start), 4);
    Rows.assertSame(four.rows, alone.rows);
    assertThat(alone.rows).hasSize(80);
    assertThat(four.bytesRead).isLessThan(alone.bytesRead * 3 / 2);
  }
}
