package dev.frazil.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Reply;
import dev.frazil.servers.Request;
import dev.frazil.servers.Rest;
import dev.frazil.servers.S3;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tables with a long history or many files, and loads that are larger than their memory. */
class AgedTest {
  @TempDir Path folder;

  /** Gives the table a history that is long enough for a process to keep. */
  private static void age(Table table) {
    table.newFastAppend().set("padding", "x".repeat(200_000)).commit();
  }

  private static List<List<Object>> rows(int count) {
    return LongStream.range(0, count).mapToObj(Samples::row).toList();
  }

  private static void commit(Job job, long id) {
    job.insert(Samples.row(id).toArray()).commit();
  }

  @ParameterizedTest
  @ValueSource(strings = {"none", "gzip"})
  void aRunningCommitterSeesAllThatOthersDo(String codec) {
    Map<String, String> catalog = Map.of("type", "hadoop", "warehouse", folder.toString());
    TableHandle handle =
        Samples.create(catalog, List.of(), "write.metadata.compression-codec", codec);
    commitBesideOthers(handle, Samples.load(Samples.official(catalog), handle));
  }

  private static void commitBesideOthers(TableHandle handle, Table table) {
    age(table);
    try (Job job = new Job(handle, Map.of())) {
      commit(job, 0);
      table.refresh();
      long kept = table.currentSnapshot().snapshotId();
      commit(job, 100);
      table.refresh();
      table.manageSnapshots().rollbackTo(kept).commit();
      commit(job, 1);
      table.refresh();
      age(table);
      table.updateProperties().set("note", "kept").commit();
      table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(2).commit();
      commit(job, 2);
      commit(job, 3);
      Rows.assertSame(Scans.read(handle), rows(4));
    }
    table.refresh();
    assertThat(table.snapshots()).hasSize(4);
    assertThat(table.properties()).containsEntry("note", "kept");
    Rows.assertSame(Rows.read(table), rows(4));
  }

  @Test
  void aFolderOfManyVersionsIsFollowedWhateverItsHintSays() throws IOException {
    Map<String, String> catalog = Map.of("type", "hadoop", "warehouse", folder.toString());
    TableHandle handle = Samples.create(catalog, List.of());
    Path metadata = Path.of(Samples.load(Samples.official(catalog), handle).location(), "metadata");
    for (int version = 2; version < 1_100; version++) {
      Files.copy(
          metadata.resolve("v1.metadata.json"), metadata.resolve("v" + version + ".metadata.json"));
    }
    Table table = Samples.load(Samples.official(catalog), handle);
    commitBesideOthers(handle, table);
    try (Job job = new Job(handle, Map.of())) {
      for (int unseen = 0; unseen < 5; unseen++) {
        table.refresh();
        IntStream.range(0, unseen).forEach(each -> table.newFastAppend().commit());
        Files.writeString(metadata.resolve("version-hint.text"), "7");
        Files.deleteIfExists(metadata.resolve(".version-hint.text.crc"));
        commit(job, 4 + unseen);
      }
    }
    table.refresh();
    assertThat(table.snapshots()).hasSize(4 + 5 + 10);
    Rows.assertSame(Rows.read(table), rows(9));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void deletesOfTextKeysPastTheBudgetAreLoadedOnceForAllSplits(boolean changelog) {
    Schema schema =
        new Schema(
            List.of(
                ChangeStream.SCHEMA.findField("id"), required(2, "key", Types.StringType.get())),
            Set.of(2));
    Table table = Tables.create(folder, schema, 2);
    LongFunction<String> key =
        id -> UUID.nameUUIDFromBytes(Long.toString(id).getBytes(UTF_8)).toString().repeat(4);
    try (Job job = new Job(table, Map.of("upsert-enabled", "true"))) {
      for (int commit = 0; commit < 12; commit++) {
        for (long id = commit % 4; id < 120_000; id += commit < 8 ? 4 : 400) {
          job.insert(id + commit / 4 * 1_000_000L, key.apply(id));
        }
        job.commit();
      }
    }
    Function<String, Scans> read =
        budget -> {
          Reader.releaseCaches();
          Map<String, String> options =
              Map.of("memory-budget", budget, "changelog", "" + changelog, "split-size", "4000000");
          return Scans.read(Scans.plan(table, options, Filter.UNKNOWN), 1);
        };
    Scans ample = read.apply("1gb");
    Scans tight = read.apply("16mb");
    assertThat(ample.rows).hasSize(changelog ? 3 * 120_000 + 2 * 1_200 : 120_000);
    assertThat(ample.rows)
        .contains(List.of(2_000_400L, key.apply(400)), List.of(1_000_004L, key.apply(4)));
    Rows.assertSame(tight.rows, ample.rows);
    assertThat(tight.bytesRead).isLessThan(ample.bytesRead * 3 / 2);
  }

  /** Some column chunks are small and some large, and deletes leave gaps of whole pages. */
  @ParameterizedTest
  @ValueSource(strings = {"v1", "v2"})
  void aTableOfManyColumnsIsReadAsIcebergJavaReadsIt(String pageVersion) {
    List<Types.NestedField> columns = new ArrayList<>(ChangeStream.SCHEMA.columns());
    IntStream.range(5, 600)
        .forEach(id -> columns.add(optional(id, "c" + id, Types.IntegerType.get())));
    Schema schema = new Schema(columns);
    Map<String, String> properties =
        Map.of(
            "write.parquet.page-version",
            pageVersion,
            "write.parquet.page-row-limit",
            "100",
            "write.parquet.row-group-size-bytes",
            "300000");
    Table table = Tables.create(folder, schema, PartitionSpec.unpartitioned(), 2, properties);
    List<Record> records = new ArrayList<>();
    for (int id = 0; id < 2_000; id++) {
      Record record = GenericRecord.create(schema).copy("id", (long) id, "part", 0, "seq", 0L);
      record.setField("val", Integer.toString(id).repeat(100));
      for (int at = 4; at < columns.size(); at++) {
        record.set(at, (id + at) % 7 == 0 ? null : id * at);
      }
      records.add(record);
    }
    Tables.append(table, records);
    assertThat(Tables.dataFiles(table).get(0).splitOffsets()).hasSizeGreaterThan(1);
    Writes.deleteKeys(
        table,
        null,
        "id",
        LongStream.range(0, 2_000).filter(id -> id % 700 < 350 || id % 9 == 0).boxed().toArray());
    Rows.assertSame(Scans.read(table), Rows.read(table));
  }

  @Test
  @Tag("remote")
  @Tag("slow")
  void aRestServerIsAskedForTheHistoryOnlyAfterAnotherCommitted() {
    try (Proxy proxy = new Proxy(Rest.ENDPOINT)) {
      TableHandle handle = Samples.create(Rest.properties(proxy.uri(), S3.ENDPOINT), List.of());
      Table table = Samples.load(Samples.official(Rest.properties()), handle);
      commitBesideOthers(handle, table);
      try (Job job = new Job(handle, Map.of())) {
        int before = proxy.seen(AgedTest::asksForAll).size();
        commit(job, 4);
        commit(job, 5);
        assertThat(proxy.seen(AgedTest::asksForAll)).hasSize(before);
        table.refresh();
        age(table);
        commit(job, 6);
        assertThat(proxy.seen(AgedTest::asksForAll)).hasSize(before + 1);
        proxy.follow(
            (request, server) ->
                request.isLoad() && !asksForAll(request)
                    ? Reply.error(400, "Cannot set metadata location with changes")
                    : server.apply(request));
        commit(job, 7);
      }
      table.refresh();
      Rows.assertSame(Rows.read(table), rows(8));
    }
  }

  private static boolean asksForAll(Request request) {
    return request.isLoad() && !request.target().contains("snapshots=refs");
  }

  @Test
  void aChangelogOfAppendsReadsNoOlderManifest() {
    Map<String, String> catalog = Map.of("type", "hadoop", "warehouse", folder.toString());
    TableHandle handle = Samples.create(catalog, List.of());
    Samples.append(handle, rows(5));
    Table table = Samples.load(Samples.official(catalog), handle);
    String start = Long.toString(table.currentSnapshot().snapshotId());
    List<ManifestFile> older = table.currentSnapshot().allManifests(table.io());
    Samples.append(handle, List.of(Samples.row(5)));
    Samples.append(handle, List.of(Samples.row(6)));
    older.forEach(manifest -> table.io().deleteFile(manifest.path()));
    Map<String, String> options = Map.of("changelog", "true", "start-snapshot-id", start);
    assertThat(Scans.read(Scans.plan(table, options, Filter.UNKNOWN, "id"), 1).rows)
        .containsExactly(List.of(5L), List.of(6L));
  }

  @ParameterizedTest
  @CsvSource({"2, 0", "2, 1000", "3, 1000"})
  void aFirstLoadLargerThanItsMemoryWritesNoEqualityDelete(int version, int repeated)
      throws IOException {
    int count = 400_000;
    Loads loads = new Loads(folder);
    String early = Loads.lines(0, repeated, id -> id + ",old").repeat(2);
    String all = Loads.named(repeated, count) + Loads.named(0, repeated);
    loads.load(
        loads.file("f.csv", "id,name\n" + early + all),
        "--key=id",
        "--threads=1",
        "--property=frazil.upsert-mode=equality",
        "--property=format-version=" + version,
        "-o",
        "memory-budget=16mb");
    Table table = loads.table();
    assertThat(Tables.dataFiles(table)).hasSizeGreaterThan(1);
    assertThat(table.snapshots()).hasSize(1);
    assertThat(Tables.deleteFiles(table))
        .hasSize(Math.min(repeated, 1))
        .allMatch(file -> file.content() == FileContent.POSITION_DELETES);
    loads.assertRows(Loads.namedRows(0, count));
    List<String> listed = new ArrayList<>();
    Tables.dataFiles(table).forEach(file -> listed.add(file.location()));
    Tables.deleteFiles(table).forEach(file -> listed.add(file.location()));
    try (Stream<Path> stored = Files.list(Path.of(table.location(), "data"))) {
      assertThat(stored.map(Path::toString)).containsExactlyInAnyOrderElementsOf(listed);
    }
  }
}
