package dev.frazil.spark;

import static dev.frazil.spark.ThreeRows.ids;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.expressions.Expressions;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Spark's cache of rows. */
class CacheTest {
  private final ThreeRows t = new ThreeRows();

  @AfterEach
  void close() {
    t.close();
  }

  private static boolean isFromCache(Dataset<Row> rows) {
    return rows.select("*")
        .queryExecution()
        .withCachedData()
        .toString()
        .contains("InMemoryRelation");
  }

  @ParameterizedTest
  @ValueSource(strings = {"dev.frazil.spark.FrazilCatalog", Official.CATALOG})
  @Tag(Official.IN_PROCESS)
  void aCatalogThatIsToldToCacheHidesOtherWritersUntilARefresh(String plugin) {
    String catalog = Session.newName();
    String warehouse = Session.WAREHOUSE.toString();
    Official.addCatalog(
        catalog,
        plugin,
        Map.of(
            "type", "hadoop",
            "warehouse", warehouse,
            "cache-enabled", "true",
            "cache.expiration-interval-ms", "-1"));
    String name = Session.newName();
    String table = catalog + ".db." + name;
    Session.SPARK.sql("CREATE TABLE " + table + " AS SELECT 1 AS id");
    Session.SPARK.sql("INSERT INTO " + table + " VALUES (2)");
    assertThat(Session.SPARK.table(table).count()).isEqualTo(2);
    Tables.load(Session.location(name))
        .newDelete()
        .deleteFromRowFilter(Expressions.equal("id", 1))
        .commit();
    assertThat(Session.run(Session.SPARK, "SELECT * FROM " + table)).hasSize(2);
    Session.SPARK.sql("REFRESH TABLE " + table);
    assertThat(Session.run(Session.SPARK, "SELECT * FROM " + table)).containsExactly("[2]");
  }

  @Test
  void aCachedTableFollowsWritesAndRefreshesAndCanBeUncached() {
    Dataset<Row> frame = t.spark.table(t.qualified).cache();
    assertThat(ids(frame)).containsExactly(1, 2, 3);
    assertThat(isFromCache(t.sql("SELECT * FROM $t"))).isTrue();
    t.sql("INSERT INTO $t VALUES (4)");
    assertThat(ids(frame)).containsExactly(1, 2, 3, 4);
    t.append(5);
    t.sql("REFRESH TABLE $t");
    assertThat(ids(frame)).containsExactly(1, 2, 3, 4, 5);
    t.sql("UPDATE $t SET id = 10 WHERE id = 1");
    t.sql("DELETE FROM $t WHERE id = 2");
    assertThat(ids(frame)).containsExactly(3, 4, 5, 10);
    t.sql("DELETE FROM $t");
    assertThat(ids(frame)).isEmpty();
    t.sql("UNCACHE TABLE $t");
    assertThat(t.spark.sharedState().cacheManager().isEmpty()).isTrue();
  }

  @Test
  void aCachedViewIsUsed() {
    t.format().option("branch", "b").load(t.qualified).createOrReplaceTempView("branch");
    t.sql("CREATE TEMPORARY VIEW odd AS SELECT * FROM $t WHERE id % 2 = 1");
    for (String view : List.of("branch", "odd")) {
      t.sql("CACHE TABLE " + view);
      assertThat(isFromCache(t.spark.table(view))).as(view).isTrue();
    }
    assertThat(ids(t.spark.table(t.qualified))).containsExactly(1, 2, 3);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "CALL frazil.system.rollback_to_snapshot('$t', $id)",
        "ALTER TABLE $t SET TBLPROPERTIES ('current-snapshot-id' = '$id')",
        "ALTER TABLE $t REPLACE BRANCH main AS OF VERSION $id",
        "INSERT OVERWRITE $t.branch_main VALUES (1)",
        "REPLACE TABLE $t AS SELECT 1 AS id"
      })
  void aChangeReachesTheCacheUnderEveryNameOfTheTable(String statement) {
    List<Dataset<Row>> frames =
        List.of(
            t.spark.table(t.qualified).cache(),
            t.format().load(t.qualified).cache(),
            t.format().load(t.location.toString()).cache(),
            t.sql("SELECT * FROM VALUES (1), (2), (3) v(n) WHERE n IN (SELECT id FROM $t)")
                .cache());
    frames.forEach(frame -> assertThat(ids(frame)).containsExactly(1, 2, 3));
    t.sql(statement.replace("$id", Long.toString(t.id(1)))).collectAsList();
    assertThat(ids(t.spark.table(t.qualified))).containsExactly(1);
    frames.forEach(frame -> assertThat(ids(frame)).containsExactly(1));
  }

  /** Spark 4.1 computes such a frame's entry again without its options. */
  @Test
  void aCachedFrameKeepsTheRowsOfItsOptionsAfterAWrite() {
    Dataset<Row> range = t.format().option("start-snapshot-id", t.id(1)).load(t.qualified).cache();
    Dataset<Row> tag = t.spark.read().option("tag", "first").table(t.qualified).cache();
    Dataset<Row> branch = t.format().option("branch", "b").load(t.qualified).cache();
    Dataset<Row> later =
        t.spark.read().option("start-snapshot-id", t.id(2)).table(t.qualified).cache();
    List.of(range, tag, branch, later).forEach(Dataset::count);
    t.sql("INSERT INTO $t VALUES (4)");
    t.sql("INSERT INTO $t.branch_b VALUES (5)");
    t.sql("REFRESH TABLE $t");
    assertThat(ids(t.spark.table(t.qualified))).containsExactly(1, 2, 3, 4);
    assertThat(ids(range)).containsExactly(2, 3, 4);
    assertThat(ids(tag)).containsExactly(1);
    assertThat(ids(branch)).containsExactly(1, 2, 5);
    assertThat(ids(later)).containsExactly(3, 4);
  }

  @Test
  void aTableThatWasMadeAgainElsewhereIsNotTheCachedOne(@TempDir Path bin) throws IOException {
    t.sql("CACHE TABLE $t");
    Schema schema = t.table.schema();
    Files.move(t.location, bin.resolve("dropped"));
    Table again = Tables.create(t.location, schema, 2);
    Tables.append(again, List.of(GenericRecord.create(again.schema()).copy("id", 7)));
    assertThat(ids(t.spark.table(t.qualified))).containsExactly(7);
  }

  @Test
  void aCachedPlanFollowsAnotherThatItsSubqueryReads() {
    String numbers = "SELECT * FROM VALUES (3), (4) v(n) WHERE n IN ";
    t.sql(numbers + "(SELECT id FROM $t)").cache().createOrReplaceTempView("known");
    Dataset<Row> outer = t.sql(numbers + "(SELECT n FROM known)").cache();
    assertThat(ids(outer)).containsExactly(3);
    t.sql("INSERT INTO $t VALUES (4)");
    assertThat(ids(outer)).containsExactly(3, 4);
  }

  @Test
  void branchesWhoseNamesDifferInCaseShareNoCachedRows() {
    t.table.manageSnapshots().createBranch("B", t.id(1)).commit();
    t.sql("CACHE TABLE $t.branch_B");
    assertThat(ids(t.sql("SELECT * FROM $t.branch_b"))).containsExactly(1, 2);
  }

  @Test
  void aFrameFromBeforeTheAuditBranchWasSetCachesMain() {
    t.table.updateProperties().set("write.wap.enabled", "true").commit();
    Dataset<Row> frame = t.spark.table(t.qualified);
    t.spark.conf().set("spark.wap.branch", "b");
    frame.cache().count();
    t.spark.conf().unset("spark.wap.branch");
    assertThat(ids(t.spark.table(t.qualified))).containsExactly(1, 2, 3);
  }

  @Test
  void theAuditBranchAndMainShareNoCachedRows() {
    t.table.updateProperties().set("write.wap.enabled", "true").commit();
    t.sql("CACHE TABLE $t");
    t.spark.conf().set("spark.wap.branch", "b");
    assertThat(ids(t.spark.table(t.qualified))).containsExactly(1, 2);
    t.sql("INSERT INTO $t VALUES (9)");
    t.spark.conf().unset("spark.wap.branch");
    assertThat(ids(t.spark.table(t.qualified))).containsExactly(1, 2, 3);
  }
}
