package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Change;
import dev.frazil.bridge.Field;
import dev.frazil.bridge.FrazilException;
import dev.frazil.bridge.PartitionField;
import dev.frazil.bridge.Procedure;
import dev.frazil.bridge.TableDefinition;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.Type;
import dev.frazil.bridge.WritePlan;
import dev.frazil.oracle.ChangeStream;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.oracle.Writes;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.IntConsumer;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.SupportsNamespaces;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.Expressions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What every catalog does, beside Iceberg Java's view of the same one. */
@Tag("remote")
abstract class CatalogSuite {
  static final Map<String, String> PATIENT =
      Map.of(
          "commit.retry.num-retries", "200",
          "commit.retry.min-wait-ms", "5",
          "commit.retry.max-wait-ms", "200");

  final List<String> db = List.of(Samples.newName());
  Catalog catalog;
  org.apache.iceberg.catalog.Catalog official;

  abstract Map<String, String> properties();

  Map<String, String> officialProperties() {
    return properties();
  }

  /** Whether it has namespaces of several levels, and takes any character in a name. */
  boolean takesAnyName() {
    return true;
  }

  /** Another writer, which commits the row of an id. */
  IntConsumer rival(TableHandle table) {
    Table theirs = Samples.load(official, table);
    return id -> Tables.append(theirs, List.of(record(id)));
  }

  private static Record record(long id) {
    return GenericRecord.create(ChangeStream.SCHEMA)
        .copy(Map.of("id", id, "part", 0, "val", "row", "seq", 0L));
  }

  @BeforeEach
  void open() {
    official = Samples.official(officialProperties());
    catalog = Catalog.of(properties());
    catalog.createNamespace(db, Map.of());
  }

  @Test
  void namespacesAndTablesComeAndGo() {
    TableHandle table = catalog.table(db, "t");
    assertThat(catalog.listNamespaces(List.of())).containsAll(db);
    assertThat(((SupportsNamespaces) official).namespaceExists(Namespace.of(db.get(0)))).isTrue();
    assertThatThrownBy(() -> catalog.createNamespace(db, Map.of()))
        .isInstanceOf(FrazilException.AlreadyExists.class);
    assertThatThrownBy(table::load).isInstanceOf(FrazilException.NoSuchTable.class);
    assertThatThrownBy(table::drop).isInstanceOf(FrazilException.NoSuchTable.class);
    TableDefinition definition = Samples.definition(List.of(), Map.of());
    table.create(definition);
    assertThatThrownBy(() -> table.create(definition))
        .isInstanceOf(FrazilException.AlreadyExists.class);
    assertThat(catalog.listTables(db)).containsExactly("t");
    assertThat(catalog.listNamespaces(db)).isEmpty();
    assertThatThrownBy(() -> catalog.dropNamespace(db))
        .isInstanceOf(FrazilException.NamespaceNotEmpty.class);
    table.drop();
    assertThat(table.exists()).isFalse();
    catalog.dropNamespace(db);
    assertThat(catalog.namespaceExists(db)).isFalse();
    assertThatThrownBy(() -> catalog.listTables(db))
        .isInstanceOf(FrazilException.NoSuchNamespace.class);
    assertThatThrownBy(() -> catalog.dropNamespace(db))
        .isInstanceOf(FrazilException.NoSuchNamespace.class);
  }

  @Test
  void namesStayText() {
    String name = takesAnyName() ? "it's é;&+ 50%" : "plain_1";
    List<String> namespace = takesAnyName() ? List.of(db.get(0), name) : db;
    if (takesAnyName()) {
      // Iceberg Java cuts a location on S3 at either of these, so no table goes there.
      List<String> other = List.of(db.get(0), "?#");
      List.of(namespace, other).forEach(levels -> catalog.createNamespace(levels, Map.of()));
      assertThat(catalog.listNamespaces(db)).containsExactlyInAnyOrder(name, "?#");
      assertThat(catalog.listTables(other)).isEmpty();
      assertThat(catalog.namespaceExists(List.of(db.get(0), "%"))).isFalse();
    }
    TableHandle table = catalog.table(namespace, name);
    table.create(Samples.definition(List.of(), Map.of()));
    Samples.append(table, List.of(Samples.row(1)));
    assertThat(catalog.listTables(namespace)).containsExactly(name);
    assertThat(Rows.read(official.loadTable(Samples.identifier(namespace, name))))
        .containsExactly(Samples.row(1));
  }

  /** The new spec makes the committer add one with no fields, for deletes that reach both. */
  @ParameterizedTest
  @ValueSource(strings = {"2", "3"})
  void icebergJavaReadsAndChangesFrazilsTable(String version) {
    TableHandle table = catalog.table(db, "t");
    PartitionField bucket = new PartitionField(Samples.KEY, PartitionField.Transform.BUCKET, 2);
    table.create(Samples.definition(Samples.KEY, Map.of("format-version", version), bucket));
    Table theirs = Samples.load(official, table);
    assertThat(Tables.metadata(theirs).formatVersion()).hasToString(version);
    assertThat(theirs.schema().sameSchema(ChangeStream.SCHEMA)).isTrue();
    ChangeStream changes = new ChangeStream(1, 50);
    for (int round = 0; round < 3; round++) {
      try (Job job = new Job(table, Map.of())) {
        job.write(changes.next(100)).commit();
      }
      Rows.assertSame(Rows.read(theirs), changes.expected());
      theirs.updateSpec().addField(Expressions.truncate("id", 20 + round)).commit();
    }
    Writes.compact(theirs);
    Rows.assertSame(Scans.read(table), changes.expected());
  }

  @Test
  void frazilReadsAndChangesIcebergJavasTable() {
    Schema unkeyed = new Schema(ChangeStream.SCHEMA.columns());
    Table theirs = official.createTable(Samples.identifier(db, "t"), unkeyed);
    Tables.append(theirs, List.of(record(1)));
    TableHandle table = catalog.table(db, "t");
    assertThat(Scans.read(table)).containsExactly(Samples.row(1));
    Samples.append(table, List.of(Samples.row(2)));
    try (Job job = new Job(table, Map.of("branch", "audit"))) {
      job.insert(Samples.row(3).toArray()).commit();
    }
    Rows.assertSame(Rows.read(theirs), List.of(Samples.row(1), Samples.row(2)));
    assertThat(Rows.read(theirs, "audit")).hasSize(3).contains(Samples.row(3));
  }

  @Test
  void aStagedTableAppearsWithItsRowsAndIsReplacedWithThem() {
    TableHandle table = catalog.table(db, "t");
    TableHandle staged =
        table.stage(Samples.definition(List.of(), Map.of()), TableHandle.Staging.CREATE);
    TableHandle late =
        table.stage(Samples.definition(List.of(), Map.of()), TableHandle.Staging.CREATE);
    assertThat(table.exists()).isFalse();
    Samples.append(staged, List.of(Samples.row(1)));
    assertThatThrownBy(late::publish).isInstanceOf(FrazilException.AlreadyExists.class);
    PartitionField bucket = new PartitionField(Samples.KEY, PartitionField.Transform.BUCKET, 2);
    staged =
        table.stage(
            Samples.definition(List.of(), Map.of("format-version", "3"), bucket),
            TableHandle.Staging.REPLACE);
    Table theirs = Samples.load(official, table);
    Rows.assertSame(Rows.read(theirs), List.of(Samples.row(1)));
    Samples.append(staged, List.of(Samples.row(2)));
    Rows.assertSame(Rows.read(theirs), List.of(Samples.row(2)));
    assertThat(theirs.spec().fields()).hasSize(1);
    assertThat(theirs.snapshots()).hasSize(2);
    table
        .stage(Samples.definition(List.of(), Map.of()), TableHandle.Staging.CREATE_OR_REPLACE)
        .publish();
    assertThat(Rows.read(theirs)).isEmpty();
  }

  @Test
  void aTableIsAlteredInOneSwapOrNotAtAll() {
    TableHandle table = catalog.table(db, "t");
    table.create(Samples.definition(List.of(), Map.of("old", "1")));
    Samples.append(table, List.of(Samples.row(1)));
    List<Change> changes =
        new ArrayList<>(
            List.of(
                Change.renameColumn(List.of("val"), "text"),
                Change.property("old", null),
                Change.dropColumn(List.of("missing"), false)));
    assertThatThrownBy(() -> table.alter(changes)).hasMessageContaining("missing");
    changes.remove(2);
    for (String statement :
        List.of(
            "ADD PARTITION FIELD bucket(2, id)",
            "WRITE ORDERED BY seq",
            "CREATE TAG old RETAIN 1 DAYS")) {
      changes.add(Change.statement("ALTER TABLE t " + statement));
    }
    table.alter(changes);
    Table theirs = Samples.load(official, table);
    assertThat(theirs.schema().findField("text")).isNotNull();
    assertThat(theirs.properties()).doesNotContainKey("old");
    assertThat(theirs.spec().fields()).hasSize(1);
    assertThat(theirs.sortOrder().fields()).hasSize(1);
    Rows.assertSame(Rows.read(theirs, "old"), List.of(Samples.row(1)));
    table.alter(
        List.of(
            Change.statement("ALTER TABLE t DROP TAG old"),
            Change.renameColumn(List.of("text"), "val"),
            Change.setPartitioning(List.of()),
            Change.statement("ALTER TABLE t WRITE UNORDERED")));
    theirs.refresh();
    assertThat(theirs.refs()).containsOnlyKeys("main");
    assertThat(
            List.of(
                theirs.schema().schemaId(), theirs.spec().specId(), theirs.sortOrder().orderId()))
        .containsOnly(0);
  }

  @Test
  void tablesAreRenamedAndNamespacesAltered() {
    TableHandle table = catalog.table(db, "t");
    table.create(Samples.definition(List.of(), Map.of()));
    if ("hadoop".equals(properties().get("type"))) {
      assertThatThrownBy(() -> table.rename(db, "u"))
          .isInstanceOf(FrazilException.Unsupported.class);
      assertThatThrownBy(() -> catalog.alterNamespace(db, Map.of("a", "1")))
          .isInstanceOf(FrazilException.Unsupported.class);
      return;
    }
    catalog.table(db, "taken").create(Samples.definition(List.of(), Map.of()));
    assertThatThrownBy(() -> table.rename(db, "taken"))
        .isInstanceOf(FrazilException.AlreadyExists.class);
    table.rename(db, "u");
    assertThat(catalog.listTables(db)).containsExactlyInAnyOrder("taken", "u");
    assertThatThrownBy(() -> table.rename(db, "v")).isInstanceOf(FrazilException.NoSuchTable.class);
    catalog.alterNamespace(db, Map.of("a", "1", "b", "2"));
    catalog.alterNamespace(db, Map.of("a", "3"));
    catalog.alterNamespace(db, Collections.singletonMap("b", null));
    assertThat(((SupportsNamespaces) official).loadNamespaceMetadata(Namespace.of(db.get(0))))
        .containsEntry("a", "3")
        .doesNotContainKey("b");
  }

  /**
   * Spark asks so for the table {@code db.files}, which might be a metadata table of {@code db}.
   */
  @Test
  void aTableOutsideAllNamespacesDoesNotExist() {
    assertThat(catalog.table(List.of(), db.get(0)).exists()).isFalse();
    assertThat(catalog.table(List.of(db.get(0), "t"), "files").exists()).isFalse();
  }

  @Test
  void commitsAtTheSameTimeAreAllKept() {
    TableHandle table = catalog.table(db, "t");
    table.create(Samples.definition(List.of(), PATIENT));
    IntConsumer ours = id -> Samples.append(table, List.of(Samples.row(id)));
    List<List<Object>> rows = Samples.race(8, ours, rival(table), ours, rival(table));
    Table theirs = Samples.load(official, table);
    Rows.assertSame(Rows.read(theirs), rows);
    assertThat(theirs.snapshots()).hasSameSizeAs(rows);
  }

  @Test
  void everyKindOfMaintenanceCommits() {
    TableHandle table = catalog.table(db, "t");
    table.create(Samples.definition(Samples.KEY, Map.of("format-version", "3")));
    Table theirs = Samples.load(official, table);
    Upserts upserts = new Upserts(theirs, table, 1).commit(5);
    theirs.refresh();
    theirs
        .manageSnapshots()
        .createTag("brief", theirs.currentSnapshot().snapshotId())
        .setMaxRefAgeMs("brief", 1)
        .commit();
    new Call(table, Procedure.REWRITE_MANIFESTS).run();
    new Call(table, Procedure.REWRITE_DATA_FILES).meanwhile(upserts::deleteSome).run();
    assertThat(Call.expire(table).run()).containsEntry("deleted_data_files", 5);
    Call orphans = new Call(table, Procedure.REMOVE_ORPHAN_FILES).with("allow_recent", true);
    assertThat(orphans.with("older_than", Long.MAX_VALUE).rows()).isEmpty();
    upserts.check();
    assertThat(theirs.snapshots()).hasSize(1);
  }

  @Test
  void purgingDeletesTheFiles() {
    TableHandle table = catalog.table(db, "t");
    table.create(Samples.definition(List.of(), Map.of()));
    Samples.append(table, List.of(Samples.row(1)));
    Table theirs = Samples.load(official, table);
    List<String> files =
        List.of(
            Tables.dataFiles(theirs).get(0).location(),
            theirs.currentSnapshot().manifestListLocation(),
            Tables.metadata(theirs).metadataFileLocation());
    table.purge();
    assertThat(files).noneMatch(file -> theirs.io().newInputFile(file).exists());
  }

  @Test
  void writersThatRaceCreateATableAndAddEachOthersColumns() {
    List<String> namespace = List.of(Samples.newName());
    TableHandle table = catalog.table(namespace, "t");
    Map<String, String> options = Samples.with(PATIENT, "schema-sync", "evolve");
    Field id = new Field("id", Type.of(Type.Kind.LONG), true);
    IntConsumer writer =
        number -> {
          List<Field> input = List.of(id, new Field("c" + number, id.type(), true));
          try (Job job =
              new Job(WritePlan.create(table, WritePlan.Engine.FLINK, input, options, List.of()))) {
            job.insert(number, number).commit();
          }
        };
    Samples.race(2, writer, writer);
    Table theirs = Samples.load(official, table);
    assertThat(theirs.schema().columns()).hasSize(5);
    assertThat(Rows.read(theirs))
        .hasSize(4)
        .allMatch(
            row ->
                row.get(0)
                    .equals(
                        row.get(
                            theirs
                                .schema()
                                .columns()
                                .indexOf(theirs.schema().findField("c" + row.get(0))))));
  }
}
