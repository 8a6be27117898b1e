package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableHandle;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.IntConsumer;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.StaticTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.io.FileIO;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What every store does under a path catalog. Iceberg Java reads it with its own client. */
@Tag("remote")
abstract class StoreSuite {
  private final String name = Samples.newName();

  /** A folder that tests may write under. */
  abstract String root();

  abstract Map<String, String> properties();

  abstract FileIO io();

  Map<String, String> catalog() {
    return Samples.with(properties(), "type", "hadoop", "warehouse", root() + "/" + name);
  }

  Table official(TableHandle table, int version) {
    String file = table.load().location() + "/metadata/v" + version + ".metadata.json";
    return new BaseTable(new StaticTableOperations(file, io()), file);
  }

  @ParameterizedTest
  @ValueSource(strings = {"2", "3"})
  void upsertsReadBackAndPathsKeepTheirScheme(String version) {
    TableHandle table = Samples.create(catalog(), Samples.KEY, "format-version", version);
    ChangeStream changes = new ChangeStream(2, 100);
    try (Job job = new Job(table, Map.of())) {
      for (int commit = 0; commit < 12; commit++) {
        job.write(changes.next(60)).commit();
      }
    }
    Rows.assertSame(Scans.read(table), changes.expected());
    Table theirs = official(table, 13);
    Rows.assertSame(Rows.read(theirs), changes.expected());
    assertThat(Tables.dataFiles(theirs)).allMatch(file -> file.location().startsWith(root()));
  }

  @Test
  void oddPartitionValuesNameTheSameFilesForEveryone() {
    TableHandle table = Catalog.of(catalog()).table("db.t");
    PartitionField byText =
        new PartitionField(List.of("val"), PartitionField.Transform.IDENTITY, 0);
    table.create(Samples.definition(List.of(), Map.of(), byText));
    List<List<Object>> rows = new ArrayList<>();
    for (String text : List.of("a/b", "?#", "50% + é", "..", "", "*~'\"")) {
      rows.add(List.of(1L, 0, text, 0L));
    }
    Samples.append(table, rows);
    Rows.assertSame(Scans.read(table), rows);
    Rows.assertSame(Rows.read(official(table, 2)), rows);
  }

  @Test
  void aFileOfManyPartsAndRowGroupsReadsBack() {
    TableHandle table =
        Samples.create(catalog(), List.of(), "write.parquet.row-group-size-bytes", "3000000");
    List<List<Object>> rows = Samples.noise(12);
    Samples.append(table, rows);
    Table theirs = official(table, 2);
    assertThat(Tables.dataFiles(theirs))
        .singleElement()
        .matches(file -> file.fileSizeInBytes() > 10 << 20 && file.splitOffsets().size() > 3);
    assertThat(Rows.read(theirs).equals(rows)).isTrue();
    assertThat(Scans.read(table).equals(rows)).isTrue();
  }

  @Test
  void writersThatRaceLoseNothing() {
    TableHandle table = Catalog.of(catalog()).table("db.t");
    table.create(Samples.definition(List.of(), CatalogSuite.PATIENT));
    IntConsumer writer = id -> Samples.append(table, List.of(Samples.row(id)));
    List<List<Object>> rows = Samples.race(5, writer, writer, writer);
    Rows.assertSame(Rows.read(official(table, 1 + rows.size())), rows);
  }

  @Test
  void foldersComeAndGo() {
    Catalog catalog = Catalog.of(catalog());
    List<String> db = List.of("my db");
    assertThat(catalog.listNamespaces(List.of())).isEmpty();
    catalog.createNamespace(db, Map.of());
    assertThat(catalog.listNamespaces(List.of())).isEqualTo(db);
    assertThat(catalog.namespaceExists(List.of("my"))).isFalse();
    for (String table : List.of("t", "t2")) {
      catalog.table(db, table).create(Samples.definition(List.of(), Map.of()));
    }
    catalog.table(db, "t").drop();
    assertThat(catalog.listTables(db)).containsExactly("t2");
    assertThatThrownBy(() -> catalog.dropNamespace(db))
        .isInstanceOf(FrazilException.NamespaceNotEmpty.class);
    catalog.table(db, "t2").drop();
    catalog.dropNamespace(db);
    assertThat(catalog.namespaceExists(db)).isFalse();
  }

  @Test
  void unusedFilesAreFoundAndDeleted() {
    TableHandle table = Catalog.of(catalog()).table("db.t");
    table.create(
        Samples.definition(
            List.of(),
            Map.of(),
            new PartitionField(List.of("val"), PartitionField.Transform.IDENTITY, 0)));
    List<Object> row = List.of(1L, 0, "50% + é/?#", 0L);
    try (Job job = new Job(table, Map.of())) {
      job.insert(row.toArray()).commit();
      job.insert(row.toArray()).commit();
      job.insert(row.toArray()).flush();
    }
    new Call(table, Procedure.REWRITE_DATA_FILES).option("rewrite-all", true).run();
    assertThat(Call.expire(table).run()).containsEntry("deleted_data_files", 2);
    Call orphans = new Call(table, Procedure.REMOVE_ORPHAN_FILES);
    assertThat(orphans.rows()).isEmpty();
    assertThat(orphans.with("older_than", Long.MAX_VALUE).with("allow_recent", true).rows())
        .hasSize(1);
    assertThat(orphans.rows()).isEmpty();
    assertThat(Rows.read(official(table, 5))).containsExactly(row, row);
  }

  @Test
  void aMissingFileIsNamed() {
    TableHandle table = Samples.create(catalog(), List.of());
    Samples.append(table, List.of(Samples.row(1)));
    DataFile file = Tables.dataFiles(official(table, 2)).get(0);
    delete(file.location());
    assertThatThrownBy(() -> Scans.read(table))
        .isInstanceOf(FrazilException.Corrupt.class)
        .hasMessageContaining(file.location());
  }

  void delete(String location) {
    io().deleteFile(location);
  }
}
