package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;

/** What jobs and tools that were written for the official connector rely on. */
class DropInTest {
  private final String name = Session.newName();
  private final String full = "frazil.db." + name;

  private List<String> run(String statement) {
    return Session.run(SPARK, statement.replace("$t", full));
  }

  private Table table() {
    return Tables.load(Session.location(name));
  }

  @Test
  void aTableReportsTheOfficialProvider() {
    run("CREATE TABLE $t (id INT) USING frazil");
    assertThat(run("DESCRIBE EXTENDED $t")).contains("[Provider,iceberg,]");
  }

  @Test
  void optionsOfOtherFormatsArePassedOverAndMisspeltOnesAreNot() throws Exception {
    run("CREATE TABLE $t (id BIGINT)");
    SPARK
        .range(3)
        .writeTo(full)
        .options(Map.of("overwriteSchema", "true", "header", "true"))
        .append();
    assertThat(SPARK.read().option("mergeSchema", true).table(full).collectAsList()).hasSize(3);
    assertThatThrownBy(() -> SPARK.range(1).writeTo(full).option("upsert-enable", "true").append())
        .hasMessageContaining("did you mean `upsert-enabled`");
  }

  @Test
  void commitMetadataReachesOnlyTheStatementsInsideIt() {
    run("CREATE TABLE $t (id INT)");
    CommitMetadata.withCommitProperties(
        Map.of("job", "nightly"), () -> run("INSERT INTO $t VALUES (1)"), RuntimeException.class);
    assertThat(table().currentSnapshot().summary()).containsEntry("job", "nightly");
    run("INSERT INTO $t VALUES (2)");
    assertThat(table().currentSnapshot().summary()).doesNotContainKey("job");
  }

  @Test
  void aColumnTakesItsDefault() {
    run(
        "CREATE TABLE $t (id INT, name STRING DEFAULT 'it\\'s') TBLPROPERTIES"
            + " ('format-version'='3')");
    // Spark 3 fills in no omitted column of a table outside its own catalog.
    run("INSERT INTO $t " + (Session.IS_SPARK_4 ? "(id) VALUES (1)" : "VALUES (1, DEFAULT)"));
    run("ALTER TABLE $t ADD COLUMN n INT DEFAULT 6 * 7");
    run("ALTER TABLE $t ALTER COLUMN n SET DEFAULT 5");
    run("INSERT INTO $t VALUES (2, 'b', DEFAULT)");
    Rows.assertSame(Rows.read(table()), List.of(Rows.row(1, "it's", 42), Rows.row(2, "b", 5)));
    assertThat(run("SELECT * FROM $t")).containsExactlyInAnyOrder("[1,it's,42]", "[2,b,5]");
  }

  @Test
  void aWhereIsFoldedBySpark() {
    run("CREATE TABLE $t (id INT, d DATE) PARTITIONED BY (d)");
    for (int id = 0; id < 2; id++) {
      run("INSERT INTO $t VALUES (%d, current_date()), (%<d, DATE '2001-01-01')".formatted(id));
    }
    run(
        "CALL frazil.system.rewrite_data_files(table => '$t', options => map('rewrite-all', 'true'),"
            + " where => 'd >= current_date() - INTERVAL 7 DAYS')");
    assertThat(run("SELECT year(partition.d) = 2001, file_count FROM $t.partitions"))
        .containsExactlyInAnyOrder("[true,2]", "[false,1]");
  }

  @Test
  void zOrderKeepsNeighboursTogether() {
    run("CREATE TABLE $t AS SELECT id % 4 AS x, id DIV 4 AS y FROM range(16)");
    run(
        "CALL frazil.system.rewrite_data_files(table => '$t', strategy => 'sort',"
            + " sort_order => 'zorder(x, y)', options => map('rewrite-all', 'true'))");
    assertThat(run("SELECT DISTINCT _pos DIV 4, x DIV 2, y DIV 2 FROM $t")).hasSize(4);
    assertThat(run("SELECT DISTINCT x, y FROM $t")).hasSize(16);
  }

  @Test
  void ancestorsAndPartitionStatisticsAreThoseOfIcebergJava() {
    run("CREATE TABLE $t PARTITIONED BY (part) AS SELECT id, id % 2 AS part FROM range(5)");
    run("INSERT INTO $t VALUES (7, 1)");
    assertThat(run("CALL frazil.system.ancestors_of('$t')"))
        .hasSize(2)
        .isEqualTo(
            Session.text(
                Official.sql("CALL default_iceberg.system.ancestors_of('db." + name + "')")));
    run("CALL frazil.system.compute_partition_stats('$t')");
    String path = table().partitionStatisticsFiles().get(0).path();
    assertThat(run("SELECT partition.part, data_record_count FROM parquet.`" + path + "`"))
        .containsExactly("[0,3]", "[1,3]");
  }
}
