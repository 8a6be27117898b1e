package dev.frazil.spark;

import static dev.frazil.spark.ThreeRows.ids;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Several views of one table in one statement. */
class ViewTest {
  private final ThreeRows t = new ThreeRows();

  @AfterEach
  void close() {
    t.close();
  }

  private List<String> counts(String... relations) {
    List<String> counts =
        Stream.of(relations).map("(SELECT count(id) FROM %s)"::formatted).toList();
    return Session.text(t.sql("SELECT " + String.join(", ", counts)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"name", "path", "official catalog"})
  void eachViewOfTheFormatKeepsItsOwnRows(String by) {
    String path =
        switch (by) {
          case "name" -> t.qualified;
          case "path" -> t.location.toString();
          default -> "default_iceberg.db." + t.name;
        };
    t.format().option("branch", "b").load(path).createOrReplaceTempView("branch");
    t.format().load(path).createOrReplaceTempView("main");
    t.format().option("snapshot-id", t.id(1)).load(path).createOrReplaceTempView("old");
    t.format().option("start-snapshot-id", t.id(2)).load(path).createOrReplaceTempView("last");
    t.format().option("changelog", true).load(path).createOrReplaceTempView("changes");
    assertThat(counts("branch", "main", "old", "changes")).containsExactly("[2,3,1,3]");
    assertThat(counts("last", "$t", "main")).containsExactly("[1,3,3]");
  }

  @Test
  void aViewIsJoinedWithItsTableAndMergedIntoIt() {
    t.format().option("branch", "b").load(t.qualified).createOrReplaceTempView("branch");
    t.format().load(t.qualified).createOrReplaceTempView("main");
    assertThat(ids(t.sql("SELECT * FROM $t EXCEPT SELECT * FROM branch"))).containsExactly(3);
    assertThat(ids(t.sql("SELECT * FROM $t JOIN main USING (id)"))).containsExactly(1, 2, 3);
    t.sql("MERGE INTO $t t USING branch b ON t.id = b.id WHEN MATCHED THEN UPDATE SET id = -b.id");
    assertThat(t.stored("main")).containsExactly(-2, -1, 3);
    t.sql("MERGE INTO $t t USING main m ON t.id = m.id WHEN MATCHED AND m.id < 0 THEN DELETE");
    assertThat(t.stored("main")).containsExactly(3);
  }

  @Test
  void aViewOfAnOldSnapshotAndOfItsTableIsMergedIntoIt() {
    t.sql("DELETE FROM $t WHERE id = 1");
    t.sql("SELECT id + 1 AS id FROM (SELECT * FROM $t VERSION AS OF 'b' EXCEPT SELECT * FROM $t)")
        .createOrReplaceTempView("gone");
    t.sql(
        "MERGE INTO $t t USING gone g ON t.id = g.id WHEN MATCHED THEN UPDATE SET id = -g.id WHEN NOT MATCHED THEN INSERT *");
    assertThat(t.stored("main")).containsExactly(-2, 3);
  }

  @Test
  void aDeleteThroughAViewOfARangeIsRefused() {
    t.format()
        .option("start-snapshot-id", t.id(2))
        .load(t.qualified)
        .createOrReplaceTempView("last");
    assertThatThrownBy(() -> t.sql("DELETE FROM last")).hasMessageContaining("can be changed");
    assertThat(t.stored("main")).containsExactly(1, 2, 3);
  }

  @Test
  void aRangeHasOneEnd() {
    var read = t.format().option("tag", "first").option("end-snapshot-id", t.id(2));
    assertThatThrownBy(() -> ids(read.load(t.qualified)))
        .hasMessageContaining("only one of `end-snapshot-id` and `tag`");
  }

  @Test
  void aTableIsCreatedOnMainByName() {
    Path location = Session.location(Session.newName());
    t.sql("SELECT 1 AS id")
        .write()
        .format("frazil")
        .option("branch", "main")
        .save(location.toString());
    Rows.assertSame(Rows.read(Tables.load(location)), List.of(Rows.row(1)));
  }

  @Test
  void tablesOfOneNameInTwoOfficialCatalogsStayApart(@TempDir Path warehouse) {
    t.spark.conf().set("spark.sql.catalog.other", Official.CATALOG);
    t.spark.conf().set("spark.sql.catalog.other.type", "hadoop");
    t.spark.conf().set("spark.sql.catalog.other.warehouse", warehouse.toString());
    Tables.create(warehouse.resolve("db/" + t.name), t.table.schema(), 2);
    t.format().load("other.db." + t.name).createOrReplaceTempView("other");
    t.format().load("default_iceberg.db." + t.name).createOrReplaceTempView("main");
    assertThat(counts("other", "main")).containsExactly("[0,3]");
  }

  @Test
  void aTableThatSaveCreatesInAnOfficialCatalogIsThere() {
    String name = Session.newName();
    t.sql("SELECT 1 AS id").write().format("frazil").save("default_iceberg.db." + name);
    Rows.assertSame(Rows.read(Tables.load(Session.location(name))), List.of(Rows.row(1)));
  }

  @Test
  void theOptionsOfAViewDoNotReachItsTable() {
    t.spark.read().option("branch", "b").table(t.qualified).createOrReplaceTempView("branch");
    t.spark
        .read()
        .option("start-snapshot-id", t.id(2))
        .table(t.qualified)
        .createOrReplaceTempView("last");
    assertThat(counts("branch", "last", "$t")).containsExactly("[2,1,3]");
    if (Session.IS_SPARK_4) {
      assertThat(counts("$t WITH ('branch' = 'b')", "$t", "$t WITH ('tag' = 'first')"))
          .containsExactly("[2,3,1]");
    }
  }

  @Test
  void aCommandThroughAViewOfABranchChangesThatBranch() {
    t.spark.read().option("branch", "b").table(t.qualified).createOrReplaceTempView("branch");
    t.sql("DELETE FROM branch WHERE id = 1");
    assertThat(t.stored("b")).containsExactly(2);
    assertThat(t.stored("main")).containsExactly(1, 2, 3);

    t.spark.read().option("tag", "first").table(t.qualified).createOrReplaceTempView("old");
    assertThatThrownBy(() -> t.sql("DELETE FROM old WHERE id = 3"))
        .hasMessageContaining("not its tags");
    assertThat(t.stored("main")).containsExactly(1, 2, 3);
  }

  /** Older lines do not parse options in these statements. */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aCommandWithTheOptionBranchNeverChangesMain(boolean hasExtensions) {
    SparkSession spark = hasExtensions ? t.spark : Session.with(List.of());
    for (String statement :
        List.of("DELETE FROM $t WHERE id = 1", "UPDATE $t SET id = 20", "DELETE FROM $t")) {
      String text = statement.replace("$t", t.qualified + " WITH ('branch' = 'b')");
      if (spark.version().compareTo("4.3") < 0) {
        assertThatThrownBy(() -> spark.sql(text)).hasMessageContaining("WITH");
      } else {
        List<Integer> before = t.stored("b");
        spark.sql(text);
        assertThat(t.stored("b")).isNotEqualTo(before);
      }
      assertThat(t.stored("main")).containsExactly(1, 2, 3);
    }
  }
}
