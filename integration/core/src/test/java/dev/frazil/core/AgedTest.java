package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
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
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.ManifestFile;
import org.apache.iceberg.Table;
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
  @Tag("remote")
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
