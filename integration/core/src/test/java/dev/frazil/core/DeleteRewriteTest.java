package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.Writer;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.PositionDeletes;
import dev.frazil.oracle.PythonReader;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Upkeep;
import dev.frazil.oracle.Writes;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.exceptions.ValidationException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The operations that leave data files alone: on deletes, and on manifests. */
class DeleteRewriteTest {
  @TempDir Path folder;

  private static List<String> dataPaths(Table table) {
    return Tables.dataFiles(table).stream().map(DataFile::location).sorted().toList();
  }

  private static void assertOneDeleteFileEach(Table table) {
    assertThat(Tables.deleteFiles(table))
        .filteredOn(file -> file.content() == FileContent.POSITION_DELETES)
        .isNotEmpty()
        .extracting(DeleteFile::referencedDataFile)
        .doesNotHaveDuplicates()
        .isSubsetOf(dataPaths(table));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void eachDataFileEndsWithOneDeleteFile(boolean upgrade) {
    Upserts upserts = new Upserts(folder, Upserts.BY_KEY, 2).commit(4);
    Table table = upserts.table;
    IntStream.range(0, 6).forEach(round -> upserts.deleteSome());
    if (upgrade) {
      table.updateProperties().set("format-version", "3").commit();
    }
    List<String> data = dataPaths(table);
    int before = Tables.deleteFiles(table).size();
    Map<String, Integer> result = new Call(table, Procedure.REWRITE_POSITION_DELETE_FILES).run();
    upserts.check();
    assertOneDeleteFileEach(table);
    assertThat(dataPaths(table)).isEqualTo(data);
    assertThat(Tables.deleteFiles(table))
        .hasSize(before - result.get("rewritten_delete_files") + result.get("added_delete_files"));
    assertThat(Tables.deleteFiles(table))
        .filteredOn(file -> file.content() == FileContent.POSITION_DELETES)
        .allMatch(file -> file.format() == (upgrade ? FileFormat.PUFFIN : FileFormat.PARQUET));
    assertThat(new Call(table, Procedure.REWRITE_POSITION_DELETE_FILES).run().values())
        .containsOnly(0);
  }

  @Test
  void deletesThatAnotherCompactionLeftBehindAreDropped() {
    Upserts upserts = new Upserts(folder, Upserts.NONE, 2).commit(3).deleteSome();
    Writes.compact(upserts.table);
    assertThat(Tables.deleteFiles(upserts.table)).isNotEmpty();
    new Call(upserts.table, Procedure.REWRITE_DATA_FILES)
        .option("remove-dangling-deletes", true)
        .run();
    assertThat(Tables.deleteFiles(upserts.table)).hasSize(1);
    // That one names several data files and has no bounds, so only its content tells.
    new Call(upserts.table, Procedure.REWRITE_POSITION_DELETE_FILES)
        .option("min-input-files", 1)
        .run();
    assertThat(Tables.deleteFiles(upserts.table)).isEmpty();
    upserts.check();
  }

  @ParameterizedTest
  @MethodSource("dev.frazil.core.Upserts#layouts")
  void equalityDeletesBecomePositions(int version, PartitionSpec spec) {
    Upserts upserts = new Upserts(folder, spec, version).commit(6).deleteSome();
    Table table = upserts.table;
    List<String> data = dataPaths(table);
    List<List<Object>> before = Upkeep.withLineage(table);
    new Call(table, Procedure.CONVERT_EQUALITY_DELETES).run();
    upserts.check();
    Rows.assertSame(Upkeep.withLineage(table), before);
    assertThat(dataPaths(table)).isEqualTo(data);
    assertThat(Tables.deleteFiles(table))
        .noneMatch(file -> file.content() == FileContent.EQUALITY_DELETES);
    String parent = table.currentSnapshot().parentId().toString();
    assertThat(
            Scans.read(
                    Scans.plan(
                        table,
                        Map.of("changelog", "true", "start-snapshot-id", parent),
                        Filter.UNKNOWN),
                    1)
                .rows)
        .isEmpty();
    ScanPlan stream =
        Scans.plan(
            table,
            Map.of("start-snapshot-id", Long.toString(table.currentSnapshot().snapshotId())),
            Filter.UNKNOWN);
    assertThat(
            stream
                .between(
                    stream.initialOffset(),
                    stream.nextOffset(stream.initialOffset(), null, null, null),
                    1)
                .splits())
        .isEmpty();
    if (spec.isUnpartitioned()) {
      Rows.assertSame(PythonReader.PYICEBERG.read(table), upserts.expected());
    }
  }

  @Test
  void aSecondVectorForAFileJoinsTheFirst() {
    Upserts upserts = new Upserts(folder, Upserts.NONE, 3).commit(5).deleteSome();
    new Call(upserts.table, Procedure.CONVERT_EQUALITY_DELETES)
        .meanwhile(upserts::deleteSome)
        .run();
    upserts.check();
    assertOneDeleteFileEach(upserts.table);
    upserts.deleteSome().check();
    Upkeep.assertTidy(upserts.table);
  }

  /** It would bring back the rows whose equality deletes are gone. */
  @Test
  void aCompactionByIcebergJavaNoticesAConversion() {
    Upserts upserts = new Upserts(folder, Upserts.NONE, 2).commit(2);
    Table table = upserts.table;
    DataFile old = Tables.dataFiles(table).get(0);
    RewriteFiles rewrite =
        table
            .newRewrite()
            .validateFromSnapshot(table.currentSnapshot().snapshotId())
            .dataSequenceNumber(table.currentSnapshot().sequenceNumber())
            .deleteFile(old)
            .addFile(Writes.data(table, null, Rows.stored(table, old, table.schema())));
    try (Job job = new Job(table)) {
      Rows.read(table).forEach(row -> job.write(Writer.DELETE, row.toArray()));
      job.commit();
    }
    new Call(table, Procedure.CONVERT_EQUALITY_DELETES).run();
    assertThatThrownBy(rewrite::commit)
        .isInstanceOf(ValidationException.class)
        .hasMessageContaining("position delete");
    assertThat(Rows.read(table)).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void manifestsAreMergedInTheOrderOfTheirPartitions(int version) {
    Upserts upserts = new Upserts(folder, Upserts.BY_KEY, version).commit(8);
    Table table = upserts.table;
    List<List<Object>> before = Upkeep.withLineage(table);
    assertThat(
            new Call(table, Procedure.REWRITE_MANIFESTS)
                .with("sort_by", List.of("id_bucket"))
                .with("use_caching", true)
                .run())
        .isEqualTo(Map.of("rewritten_manifests", 16, "added_manifests", 2));
    upserts.check();
    Rows.assertSame(Upkeep.withLineage(table), before);
    assertThat(Tables.dataFiles(table))
        .extracting(file -> file.partition().get(0, Integer.class))
        .isSorted();
    assertThat(new Call(table, Procedure.REWRITE_MANIFESTS).run().values()).containsOnly(0);
    assertThatThrownBy(
            new Call(table, Procedure.REWRITE_MANIFESTS).with("sort_by", List.of("id_buckt"))::run)
        .hasMessageContaining("did you mean `id_bucket`");
  }

  @Test
  void aPositionThatIsDeletedTwiceHidesNoEqualityDelete() {
    Table table = Tables.create(folder, new Schema(ChangeStream.SCHEMA.columns()), 2);
    Samples.append(Job.ref(table), List.of(Samples.row(1), Samples.row(2), Samples.row(3)));
    PositionDeletes.commit(table, List.of(1L, 1L));
    Writes.deleteKeys(table, null, "id", 2L);
    new Call(table, Procedure.CONVERT_EQUALITY_DELETES).run();
    assertThat(Rows.read(table)).containsExactly(Samples.row(3));
  }
}
