package dev.frazil.core;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toCollection;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Change;
import dev.frazil.bridge.Filter;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.Type;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Changelog;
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
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Deletes, skipping, resuming and damaged files, through the bridge. */
class ReadTest {
  private static final Schema SCHEMA =
      new Schema(
          required(1, "id", Types.LongType.get()), optional(2, "val", Types.StringType.get()));

  @TempDir Path folder;

  private static Record row(long id, String val) {
    Record record = GenericRecord.create(SCHEMA);
    record.set(0, id);
    record.set(1, val);
    return record;
  }

  private static Filter id(Filter.Op op, long value) {
    return Filter.test(List.of("id"), op, List.of(Filter.Literal.of(Type.Kind.LONG, value)));
  }

  private Table upserted(int version, int keys, int commits, int operations) {
    PartitionSpec spec =
        PartitionSpec.builderFor(ChangeStream.SCHEMA).bucket("id", version - 1).build();
    Table table = Tables.create(folder, ChangeStream.SCHEMA, spec, version, Map.of());
    ChangeStream stream = new ChangeStream(version, keys);
    try (Job job = new Job(table)) {
      for (int commit = 0; commit < commits; commit++) {
        job.write(stream.next(operations)).commit();
        if (commit == 3) {
          Writes.compact(table);
        }
      }
    }
    return table;
  }

  @Test
  void aNullKeyIsDeletedByNullAndByNothingElse() {
    Table table = Tables.create(folder, SCHEMA, 2);
    Tables.append(table, List.of(row(1, null), row(2, "a"), row(3, "b")));
    Writes.deleteKeys(table, null, "val", "a");
    Rows.assertSame(Scans.read(table), List.of(Rows.row(1L, null), Rows.row(3L, "b")));
    Writes.deleteKeys(table, null, "val", (Object) null);
    Rows.assertSame(Scans.read(table), List.of(Rows.row(3L, "b")));
    table.updateSchema().deleteColumn("val").commit();
    Rows.assertSame(Scans.read(table), List.of(Rows.row(3L)));
  }

  @Test
  void aDeleteReachesItsOwnPartitionOrUnderNoSpecAll() {
    Table table =
        Tables.create(
            folder, SCHEMA, PartitionSpec.builderFor(SCHEMA).identity("val").build(), 2, Map.of());
    List<DataFile> files = Writes.partitioned(table, List.of(row(1, "A"), row(1, "B")));
    table.newAppend().appendFile(files.get(0)).appendFile(files.get(1)).commit();
    Writes.deleteKeys(table, files.get(0).partition(), "id", 1L);
    Rows.assertSame(Scans.read(table), List.of(Rows.row(1L, "B")));
    table.updateSpec().removeField("val").commit();
    Writes.deleteKeys(table, null, "id", 1L);
    assertThat(Scans.read(table)).isEmpty();
  }

  @Test
  void aSplitResumesAfterAFileThatTheFilterEmptied() {
    Table table =
        Tables.create(
            folder,
            SCHEMA,
            PartitionSpec.unpartitioned(),
            2,
            Map.of("write.metadata.metrics.default", "none"));
    for (long first : List.of(200L, 100L, 0L)) {
      Tables.append(
          table, LongStream.range(first, first + 100).mapToObj(id -> row(id, "v")).toList());
    }
    ScanPlan plan = Scans.plan(table, Map.of(), id(Filter.Op.GT_EQ, 100), "id");
    assertThat(plan.batch(Filter.UNKNOWN, 1).files()).isEqualTo(3);
    Rows.assertSame(inPieces(plan, 37), LongStream.range(100, 300).mapToObj(Rows::row).toList());
  }

  private static List<List<Object>> inPieces(ScanPlan plan, int size) {
    Scans scans = new Scans();
    for (ScanPlan.Split split : plan.batch(Filter.UNKNOWN, 1).splits()) {
      for (long[] at = {0, 0}; at != null; ) {
        at = scans.read(plan, split, (int) at[0], at[1], size);
      }
    }
    return scans.rows;
  }

  @Test
  void filesRowGroupsPagesAndBloomFiltersAreSkipped() {
    Map<String, String> properties =
        Map.of(
            "write.parquet.row-group-size-bytes", "300000",
            "write.parquet.page-row-limit", "500",
            "write.parquet.compression-codec", "uncompressed",
            "write.parquet.bloom-filter-enabled.column.val", "true",
            "write.parquet.bloom-filter-max-bytes", "16384");
    Table table = Tables.create(folder, SCHEMA, PartitionSpec.unpartitioned(), 2, properties);
    Function<Long, String> scattered = id -> Long.toHexString(id * 0x9e3779b97f4a7c15L).repeat(4);
    for (long first : List.of(0L, 50_000L)) {
      Tables.append(
          table,
          LongStream.range(first, first + 50_000)
              .mapToObj(id -> row(id, scattered.apply(id)))
              .toList());
    }
    Scans all = Scans.read(Scans.plan(table, Map.of("split-size", "1000000"), Filter.UNKNOWN), 1);
    assertThat(all.rows).hasSize(100_000).doesNotHaveDuplicates();
    ScanPlan byId = Scans.plan(table, Map.of(), id(Filter.Op.IN, 60_123));
    assertThat(byId.batch(Filter.UNKNOWN, 1).files()).isEqualTo(1);
    Scans page = Scans.read(byId, 1);
    assertThat(page.rows).containsExactly(Rows.row(60_123L, scattered.apply(60_123L)));
    assertThat(page.bytesRead).isLessThan(all.bytesRead / 10);
    byte[] text = scattered.apply(7L).getBytes(UTF_8);
    Filter byValue =
        Filter.test(
            List.of("val"), Filter.Op.IN, List.of(Filter.Literal.ofBytes(Type.Kind.STRING, text)));
    assertThat(Scans.read(Scans.plan(table, Map.of(), byValue, "id"), 1).rows)
        .contains(Rows.row(7L))
        .hasSizeLessThan(15_000);
  }

  @Test
  void otherColumnsAreReadOnlyForRowsThatPassUnlessManyDo() {
    Map<String, String> properties =
        Map.of(
            "write.parquet.page-row-limit",
            "500",
            "write.parquet.compression-codec",
            "uncompressed");
    Table table = Tables.create(folder, SCHEMA, PartitionSpec.unpartitioned(), 2, properties);
    // The ids are shuffled, so that no statistics rule a page out.
    Tables.append(
        table,
        LongStream.range(0, 50_000)
            .map(at -> at * 7919 % 50_000)
            .mapToObj(id -> row(id, Long.toString(id).repeat(30)))
            .toList());
    Scans all = Scans.read(Scans.plan(table, Map.of(), Filter.UNKNOWN), 1);
    Scans one = Scans.read(Scans.plan(table, Map.of(), id(Filter.Op.IN, 25_000)), 1);
    assertThat(one.rows).containsExactly(Rows.row(25_000L, "25000".repeat(30)));
    assertThat(one.bytesRead).isLessThan(all.bytesRead / 5);
    for (long limit : List.of(5_000L, 40_000L)) {
      List<List<Object>> rows =
          Scans.read(Scans.plan(table, Map.of(), id(Filter.Op.LT, limit)), 1).rows;
      Rows.assertSame(
          rows.stream().filter(row -> (Long) row.get(0) < limit).toList(),
          all.rows.stream().filter(row -> (Long) row.get(0) < limit).toList());
      assertThat(rows.size() == limit).isEqualTo(limit == 5_000);
    }
  }

  @Test
  void aDoubleKeepsItsLastBitInFiltersAndDefaults() {
    List<Double> values =
        new Random(1).doubles(20, 1e5, 1e6).boxed().collect(toCollection(ArrayList::new));
    values.add(0, 233800.44298570606);
    Schema schema =
        new Schema(
            required(1, "id", Types.LongType.get()),
            optional("x")
                .withId(2)
                .ofType(Types.DoubleType.get())
                .withWriteDefault(Literal.of(values.get(0)))
                .build());
    Table table = Tables.create(folder, schema, 3);
    for (int id = 0; id < values.size(); id++) {
      Record record = GenericRecord.create(schema).copy("id", (long) id, "x", values.get(id));
      Tables.append(table, List.of(record));
    }
    for (int id = 0; id < values.size(); id++) {
      Filter.Literal value = Filter.Literal.of(Type.Kind.DOUBLE, values.get(id));
      Filter equal = Filter.test(List.of("x"), Filter.Op.IN, List.of(value));
      assertThat(Scans.read(Scans.plan(table, Map.of(), equal, "id"), 1).rows)
          .containsExactly(Rows.row((long) id));
    }
    Job.ref(table).alter(List.of(Change.property("rewritten", "true")));
    table.refresh();
    assertThat(table.schema().findField("x").writeDefault()).isEqualTo(values.get(0));
  }

  @Test
  void aRowThatTruncationWrappedAroundIsNotSkipped() {
    Table table =
        Tables.create(
            folder,
            SCHEMA,
            PartitionSpec.builderFor(SCHEMA).truncate("id", 10).build(),
            2,
            Map.of());
    Job.append(table, List.of(row(Long.MIN_VALUE, "least"), row(50, "other")));
    assertThat(Scans.read(Scans.plan(table, Map.of(), id(Filter.Op.LT, 0), "val"), 1).rows)
        .containsExactly(Rows.row("least"));
  }

  @ParameterizedTest
  @CsvSource({"2, 1", "3, 3"})
  void theChangelogOfEachRangeIsTheDifferenceOfItsSnapshots(int version, int readers) {
    Table table = upserted(version, 300, 7, 250);
    List<Snapshot> snapshots = Tables.snapshots(table);
    for (int start : List.of(-1, 1, 4)) {
      Map<String, String> options = new HashMap<>(Map.of("changelog", "true"));
      List<List<Object>> before = List.of();
      if (start >= 0) {
        options.put("start-snapshot-id", Long.toString(snapshots.get(start).snapshotId()));
        before = Rows.read(table, snapshots.get(start).snapshotId());
      }
      ScanPlan plan =
          Scans.plan(
              table,
              options,
              Filter.UNKNOWN,
              "id",
              "part",
              "val",
              "seq",
              "_change_type",
              "_commit_snapshot_id");
      List<List<Object>> changes = Scans.read(plan, readers).rows;
      assertAppliesInOrder(changes, before, Rows.read(table));
      for (Snapshot snapshot : snapshots.subList(start + 1, snapshots.size())) {
        Function<String, List<List<Object>>> ofType =
            types ->
                changes.stream()
                    .filter(
                        c ->
                            c.get(5).equals(snapshot.snapshotId())
                                && c.get(4).toString().matches(types))
                    .map(c -> c.subList(0, 4))
                    .toList();
        List<List<Object>> after = Rows.read(table, snapshot.snapshotId());
        Changelog.assertIsDifference(
            ofType.apply("DELETE|UPDATE_BEFORE"),
            ofType.apply("INSERT|UPDATE_AFTER"),
            before,
            after);
        Rows.assertSame(
            Scans.read(
                    Scans.plan(
                        table, Map.of("snapshot-id", "" + snapshot.snapshotId()), Filter.UNKNOWN),
                    1)
                .rows,
            after);
        before = after;
      }
      assertThat(inPieces(plan, 401)).isEqualTo(Scans.read(plan, 1).rows);
    }
  }

  private static void assertAppliesInOrder(
      List<List<Object>> changes, List<List<Object>> before, List<List<Object>> after) {
    Map<Object, List<Object>> rows = new HashMap<>();
    before.forEach(row -> rows.put(row.get(0), row));
    for (int at = 0; at < changes.size(); at++) {
      List<Object> change = changes.get(at);
      boolean adds = change.get(4).equals("INSERT") || change.get(4).equals("UPDATE_AFTER");
      Object old =
          adds ? rows.put(change.get(0), change.subList(0, 4)) : rows.remove(change.get(0));
      assertThat(old).isEqualTo(adds ? null : change.subList(0, 4));
      if (change.get(4).equals("UPDATE_BEFORE")) {
        assertThat(changes.get(at + 1)).startsWith(change.get(0)).contains("UPDATE_AFTER");
      }
    }
    Rows.assertSame(rows.values(), after);
  }

  @Test
  void moreDeletesThanTheBudgetHoldsGiveTheSameRows() {
    Table table = upserted(2, 300_000, 3, 200_000);
    List<List<Object>> rows = Scans.read(table);
    Rows.assertSame(
        Scans.read(Scans.plan(table, Map.of("memory-budget", "16mb"), Filter.UNKNOWN), 1).rows,
        rows);
    Map<String, String> options = Map.of("memory-budget", "16mb", "changelog", "true");
    ScanPlan plan =
        Scans.plan(table, options, Filter.UNKNOWN, "id", "part", "val", "seq", "_change_type");
    assertAppliesInOrder(Scans.read(plan, 1).rows, List.of(), rows);
  }

  /** Keys that lie close together fit the budget as an array. The others need two hash tables. */
  @ParameterizedTest
  @ValueSource(longs = {1, 1_000_003})
  void aSplitLoadsEachDeleteOnceWhateverTheBudget(long stride) {
    Table table = Tables.create(folder, new Schema(SCHEMA.columns(), Set.of(1)), 2);
    try (Job job = new Job(table, Map.of("upsert-enabled", "true"))) {
      for (int commit = 0; commit < 8; commit++) {
        for (long key = commit % 4; key < 240_000; key += 4) {
          job.insert((key - 1000) * stride, commit < 4 ? "old" : "new");
        }
        job.commit();
      }
    }
    Reader.releaseCaches();
    Scans ample = Scans.read(Scans.plan(table, Map.of(), Filter.UNKNOWN), 1);
    Reader.releaseCaches();
    Scans tight = Scans.read(Scans.plan(table, Map.of("memory-budget", "16mb"), Filter.UNKNOWN), 1);
    Rows.assertSame(
        tight.rows,
        LongStream.range(-1000, 239_000).mapToObj(key -> Rows.row(key * stride, "new")).toList());
    assertThat(tight.bytesRead).isLessThan(ample.bytesRead * 3 / 2);
  }

  @Test
  void nullAndExtremeIntegerKeysAreDeleted() {
    Schema schema = new Schema(optional(1, "id", Types.LongType.get()));
    Table table = Tables.create(folder, schema, 2);
    List<Long> ids = Arrays.asList(null, 0L, 1L, 2L, 3L, Long.MIN_VALUE, Long.MAX_VALUE);
    Tables.append(
        table, ids.stream().map(id -> GenericRecord.create(schema).copy("id", id)).toList());
    Writes.deleteKeys(table, null, "id", 1L, null, 2L);
    List<List<Object>> extremes = List.of(Rows.row(Long.MIN_VALUE), Rows.row(Long.MAX_VALUE));
    assertThat(Scans.read(table)).hasSize(4).containsAll(extremes).contains(Rows.row(0L));
    Writes.deleteKeys(table, null, "id", Long.MIN_VALUE, Long.MAX_VALUE);
    Rows.assertSame(Scans.read(table), List.of(Rows.row(0L), Rows.row(3L)));
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void aMissingCutOrDamagedFileIsNamed(int version) throws IOException {
    Table table = upserted(version, 50, 2, 100);
    List<List<Object>> expected = Rows.read(table);
    Snapshot head = table.currentSnapshot();
    Set<String> locations =
        new TreeSet<>(
            Set.of(head.manifestListLocation(), head.deleteManifests(table.io()).get(0).path()));
    locations.add(Tables.dataFiles(table).get(0).location());
    Tables.deleteFiles(table).stream()
        .filter(f -> f.dataSequenceNumber() == 2)
        .forEach(f -> locations.add(f.location()));
    for (String location : locations) {
      Path file = Path.of(location);
      byte[] bytes = Files.readAllBytes(file);
      byte[] zeroed = bytes.clone();
      Arrays.fill(zeroed, 4, bytes.length - 8, (byte) 0);
      Files.delete(file);
      for (byte[] content : Arrays.asList(null, new byte[0], Arrays.copyOf(bytes, 20), zeroed)) {
        if (content != null) {
          Files.write(file, content);
        }
        Reader.releaseCaches();
        assertThatThrownBy(() -> Scans.read(table))
            .isInstanceOf(FrazilException.class)
            .hasMessageContaining(file.getFileName().toString());
      }
      Files.write(file, bytes);
    }
    Rows.assertSame(Scans.read(table), expected);
  }

  @Test
  void aManifestListThatEndsAfterItsHeaderIsNotAnEmptyTable() throws IOException {
    Table table = Tables.create(folder, SCHEMA, 2);
    Tables.append(table, List.of(row(1, "a")));
    Path list = Path.of(table.currentSnapshot().manifestListLocation());
    String bytes = Files.readString(list, ISO_8859_1);
    Files.write(
        list,
        Arrays.copyOf(
            Files.readAllBytes(list), bytes.indexOf(bytes.substring(bytes.length() - 16)) + 16));
    assertThatThrownBy(() -> Scans.read(table)).hasMessageContaining(list.toString());
  }

  @Test
  void aFlippedBitNeverCrashesOrLosesARow() throws IOException {
    Table table = Tables.create(folder, SCHEMA, 2);
    Tables.append(
        table,
        LongStream.range(0, 300)
            .mapToObj(id -> row(id, id % 5 == 0 ? null : "v" + id % 7))
            .toList());
    Path file = Path.of(Tables.dataFiles(table).get(0).location());
    byte[] bytes = Files.readAllBytes(file);
    ScanPlan plan = Scans.plan(table, Map.of(), Filter.UNKNOWN);
    Random random = new Random(4);
    for (int round = 0; round < 400; round++) {
      byte[] damaged = bytes.clone();
      damaged[random.nextInt(bytes.length)] ^= (byte) (1 << random.nextInt(8));
      Files.write(file, damaged);
      try {
        assertThat(Scans.read(plan, 1).rows).hasSize(300);
      } catch (FrazilException e) {
        assertThat(e).hasMessageContaining(file.getFileName().toString());
      }
    }
  }
}
