package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Bytes;
import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.Change;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.FailPoints;
import dev.frazil.bridge.FailPoints.Point;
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
import dev.frazil.oracle.Upkeep;
import dev.frazil.oracle.Writes;
import dev.frazil.servers.profile.Gap;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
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

  private static final Map<String, String> HASTY = Map.of("commit.retry.num-retries", "0");

  final List<String> db = List.of(Samples.newName());
  Catalog catalog;
  org.apache.iceberg.catalog.Catalog official;

  abstract Map<String, String> properties();

  Map<String, String> officialProperties() {
    return properties();
  }

  /** What the catalog cannot do with any client. */
  Set<Gap> gaps() {
    return Set.of();
  }

  private boolean has(Gap feature) {
    return !gaps().contains(feature);
  }

  /** Runs an action that needs a feature. Without it, checks the refusal and returns false. */
  private boolean needing(Gap feature, Runnable action) {
    if (has(feature)) {
      action.run();
    } else {
      assertThatThrownBy(action::run).isInstanceOf(FrazilException.class);
    }
    return has(feature);
  }

  /** The newest format version on which the catalog takes every kind of delete. */
  String version() {
    return has(Gap.VERSION_3) && has(Gap.DELETION_VECTORS) ? "3" : "2";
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
    Runnable drop = has(Gap.DROP_WITHOUT_PURGE) ? table::drop : table::purge;
    assertThatThrownBy(drop::run).isInstanceOf(FrazilException.NoSuchTable.class);
    TableDefinition definition = Samples.definition(List.of(), Map.of());
    table.create(definition);
    assertThatThrownBy(() -> table.create(definition))
        .isInstanceOf(FrazilException.AlreadyExists.class);
    assertThat(catalog.listTables(db)).containsExactly("t");
    assertThat(catalog.listNamespaces(db)).isEmpty();
    assertThatThrownBy(() -> catalog.dropNamespace(db))
        .isInstanceOf(FrazilException.NamespaceNotEmpty.class);
    if (!needing(Gap.DROP_WITHOUT_PURGE, table::drop)) {
      table.purge();
    }
    assertThat(table.exists()).isFalse();
    if (has(Gap.EMPTIED_NAMESPACES) || catalog.namespaceExists(db)) {
      catalog.dropNamespace(db);
    }
    assertThat(catalog.namespaceExists(db)).isFalse();
    assertThatThrownBy(() -> catalog.listTables(db))
        .isInstanceOf(FrazilException.NoSuchNamespace.class);
    assertThatThrownBy(() -> catalog.dropNamespace(db))
        .isInstanceOf(FrazilException.NoSuchNamespace.class);
  }

  @Test
  void theTablesOfACheckpointGetItsRowsOnceAmongFaults() {
    Together tables = new Together(properties(), official, db);
    try (DynamicJob job = tables.job()) {
      List<Bytes> state = new ArrayList<>(tables.prepare(job));
      state.addAll(tables.prepare(job));
      job.committer.commitPrepared(state);
      tables.assertComplete();
      String second = tables.table("b").location();
      for (Point point : List.of(Point.BEFORE_SWAP, Point.AFTER_SWAP, Point.HOLD_SWAP)) {
        List<Bytes> prepared = tables.prepare(job);
        FailPoints.arm(point, second, 0, 1);
        assertThatThrownBy(() -> job.committer.commitPrepared(prepared))
            .hasMessageContaining("injected");
        FailPoints.arm(Point.LAND_BEFORE_SWAP, second, 0, 1);
        FailPoints.arm(Point.LOSE_REPLY, second, 0, 1);
        job.committer.commitPrepared(prepared);
        FailPoints.arm(Point.LOSE_REPLY, second, 0, 0);
        tables.assertComplete();
      }
    }
  }

  @Test
  void namesStayText() {
    String name = has(Gap.ANY_NAME) ? "it's é;&+ 50%" : "plain_1";
    List<String> namespace = has(Gap.ANY_NAME) ? List.of(db.get(0), name) : db;
    if (has(Gap.ANY_NAME)) {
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
  @ValueSource(booleans = {false, true})
  void icebergJavaReadsAndChangesFrazilsTable(boolean isNewest) {
    String version = isNewest || !has(Gap.DELETES_ON_VERSION_2) ? version() : "2";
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
    try (Job job = new Job(table, Samples.with(HASTY, "branch", "audit"))) {
      if (needing(Gap.REFERENCES, job.insert(Samples.row(3).toArray())::commit)) {
        assertThat(Rows.read(theirs, "audit")).hasSize(3).contains(Samples.row(3));
      }
    }
    Rows.assertSame(Rows.read(theirs), List.of(Samples.row(1), Samples.row(2)));
  }

  /** A small budget ends several file groups in a checkpoint, and three checkpoints pile up. */
  @ParameterizedTest
  @ValueSource(strings = {"equality", "index"})
  void checkpointsThatNeedSeveralSnapshotsAreCommittedOnce(String mode) {
    TableHandle table = catalog.table(db, "t");
    table.create(Samples.definition(Samples.KEY, Map.of("format-version", version())));
    Table theirs = Samples.load(official, table);
    ChangeStream changes = new ChangeStream(1, 60);
    List<Bytes> state = new ArrayList<>();
    try (Job job = new Job(table, Map.of("upsert-enabled", "true", "upsert-mode", mode))) {
      job.write(changes.next(100)).commit();
      for (long checkpoint = 2; checkpoint <= 4; checkpoint++) {
        List<Committer.Flushed> flushed = new ArrayList<>();
        for (int group = 0; group < 3; group++) {
          flushed.add(
              new Committer.Flushed(checkpoint, job.write(changes.next(30)).flush().get(0)));
        }
        state.add(job.committer.prepare("job", "operator", checkpoint, flushed));
      }
      job.committer.commitPrepared(state);
      Rows.assertSame(Rows.read(theirs), changes.expected());
      theirs.newAppend().commit();
      theirs.newAppend().commit();
      try (Committer restarted = new Committer(job.plan, Map.of())) {
        assertThat(restarted.commitPrepared(state).snapshots()).isZero();
      }
    }
    Rows.assertSame(Scans.read(table), changes.expected());
    Upkeep.assertSound(theirs);
  }

  @Test
  void aStagedTableThatFailsLeavesNothing() {
    TableHandle table = catalog.table(db, "t");
    table.stage(Samples.definition(List.of(), Map.of()), TableHandle.Staging.CREATE).abandon();
    assertThat(table.exists()).isFalse();
  }

  @Test
  void aStagedTableAppearsWithItsRowsAndIsReplacedWithThem() {
    TableHandle table = catalog.table(db, "t");
    TableHandle staged =
        table.stage(Samples.definition(List.of(), Map.of()), TableHandle.Staging.CREATE);
    assertThat(table.exists()).isEqualTo(!has(Gap.STAGING));
    List<TableHandle> late = new ArrayList<>();
    needing(
        Gap.STAGING,
        () ->
            late.add(
                table.stage(Samples.definition(List.of(), Map.of()), TableHandle.Staging.CREATE)));
    Samples.append(staged, List.of(Samples.row(1)));
    for (TableHandle other : late) {
      assertThatThrownBy(other::publish).isInstanceOf(FrazilException.AlreadyExists.class);
    }
    PartitionField bucket = new PartitionField(Samples.KEY, PartitionField.Transform.BUCKET, 2);
    staged =
        table.stage(
            Samples.definition(List.of(), Map.of("format-version", version()), bucket),
            TableHandle.Staging.REPLACE);
    Table theirs = Samples.load(official, table);
    Rows.assertSame(Rows.read(theirs), List.of(Samples.row(1)));
    Samples.append(staged, List.of(Samples.row(2)));
    Rows.assertSame(Rows.read(theirs), List.of(Samples.row(2)));
    assertThat(theirs.spec().fields()).hasSize(1);
    assertThat(theirs.snapshots()).hasSize(2);
    // Leaving no rows takes the removal of the branch main.
    staged =
        table.stage(Samples.definition(List.of(), Map.of()), TableHandle.Staging.CREATE_OR_REPLACE);
    int left = needing(Gap.REFERENCES, staged::publish) ? 0 : 1;
    assertThat(Rows.read(theirs)).hasSize(left);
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
    List<String> statements =
        new ArrayList<>(List.of("ADD PARTITION FIELD bucket(2, id)", "WRITE ORDERED BY seq"));
    if (has(Gap.REFERENCES)) {
      statements.add("CREATE TAG old RETAIN 1 DAYS");
    }
    statements.forEach(statement -> changes.add(Change.statement("ALTER TABLE t " + statement)));
    table.alter(changes);
    Table theirs = Samples.load(official, table);
    assertThat(theirs.schema().findField("text")).isNotNull();
    assertThat(theirs.properties()).doesNotContainKey("old");
    assertThat(theirs.spec().fields()).hasSize(1);
    assertThat(theirs.sortOrder().fields()).hasSize(1);
    Rows.assertSame(
        Rows.read(theirs, has(Gap.REFERENCES) ? "old" : "main"), List.of(Samples.row(1)));
    needing(
        Gap.REFERENCES, () -> table.alter(List.of(Change.statement("ALTER TABLE t DROP TAG old"))));
    table.alter(
        List.of(
            Change.renameColumn(List.of("text"), "val"),
            Change.setPartitioning(List.of()),
            Change.statement("ALTER TABLE t WRITE UNORDERED")));
    theirs.refresh();
    assertThat(theirs.refs()).containsOnlyKeys("main");
    assertThat(
            List.of(
                theirs.schema().schemaId(), theirs.spec().specId(), theirs.sortOrder().orderId()))
        .containsOnly(0);
    table.alter(List.of(Change.dropColumn(List.of("seq"), false)));
    assertThat(Rows.read(theirs)).containsExactly(Samples.row(1).subList(0, 3));
  }

  @Test
  void tablesAreRenamedAndNamespacesAltered() {
    TableHandle table = catalog.table(db, "t");
    table.create(Samples.definition(List.of(), Map.of()));
    catalog.table(db, "taken").create(Samples.definition(List.of(), Map.of()));
    if (needing(Gap.RENAME, () -> table.rename(db, "u"))) {
      assertThatThrownBy(() -> catalog.table(db, "u").rename(db, "taken"))
          .isInstanceOf(FrazilException.AlreadyExists.class);
      assertThat(catalog.listTables(db)).containsExactlyInAnyOrder("taken", "u");
      assertThatThrownBy(() -> table.rename(db, "v"))
          .isInstanceOf(FrazilException.NoSuchTable.class);
    }
    if (!needing(
        Gap.NAMESPACE_PROPERTIES, () -> catalog.alterNamespace(db, Map.of("a", "1", "b", "2")))) {
      return;
    }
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
    table.create(
        Samples.definition(
            Samples.KEY, Map.of("format-version", version(), "frazil.upsert-mode", "equality")));
    Table theirs = Samples.load(official, table);
    Upserts upserts = new Upserts(theirs, table, 1).commit(5);
    theirs.refresh();
    if (has(Gap.REFERENCES)) {
      long id = theirs.currentSnapshot().snapshotId();
      theirs.manageSnapshots().createTag("brief", id).setMaxRefAgeMs("brief", 1).commit();
    }
    new Call(table, Procedure.REWRITE_MANIFESTS).run();
    // Without the history, only Frazil's own commits show that they follow the rewrite's start.
    Runnable meanwhile = has(Gap.REFERENCES) ? upserts::deleteSome : () -> upserts.commit(2);
    new Call(table, Procedure.REWRITE_DATA_FILES).meanwhile(meanwhile).run();
    upserts.check();
    Call expiry = Call.expire(table);
    if (needing(
        Gap.GARBAGE_COLLECTION,
        () -> assertThat(expiry.run()).containsEntry("deleted_data_files", 5))) {
      Call orphans = new Call(table, Procedure.REMOVE_ORPHAN_FILES).with("allow_recent", true);
      orphans.with("older_than", Long.MAX_VALUE);
      // Glue shows no metadata log, so its old metadata files are orphans.
      needing(
          Gap.LISTING,
          () ->
              assertThat(
                      orphans.rows().stream()
                          .allMatch(row -> row.toString().contains(".metadata.json")))
                  .isEqualTo(has(Gap.DELETING)));
      upserts.check();
      assertThat(theirs.snapshots()).hasSize(1);
    }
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
    boolean stay = !needing(Gap.GARBAGE_COLLECTION, table::purge);
    assertThat(files).allMatch(file -> theirs.io().newInputFile(file).exists() == stay);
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
