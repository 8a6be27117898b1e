package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Tables;
import java.util.List;
import org.apache.iceberg.Table;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The work that a table's metadata saves Spark. */
class PlanTest {
  private final String name = Session.newName();
  private final SparkSession session = SPARK.newSession();

  private List<String> run(String statement) {
    return Session.run(session, statement.replace("$t", "frazil.db." + name));
  }

  private String plan(String query) {
    return run("EXPLAIN " + query).get(0);
  }

  @BeforeEach
  void create() {
    run(
        "CREATE TABLE $t PARTITIONED BY (part, bucket(3, id))"
            + " AS SELECT id, id % 2 AS part, id % 7 AS seven FROM range(100)");
  }

  @Test
  void manifestsAnswerMinMaxAndCount() {
    Table table = Tables.load(Session.location(name));
    Tables.dataFiles(table).forEach(file -> table.io().deleteFile(file.location()));
    assertThat(run("SELECT min(id), max(id), count(seven), count(*) FROM $t WHERE part = 1"))
        .containsExactly("[1,99,50,50]");
  }

  @Test
  void onlyAFilterThatPartitionsDoNotDecideIsTestedAgain() {
    assertThat(plan("SELECT id FROM $t WHERE part = 1")).doesNotContain("Filter (");
    assertThat(plan("SELECT id FROM $t WHERE frazil.system.bucket(3, id) = 1"))
        .doesNotContain("Filter (");
    assertThat(plan("SELECT id FROM $t WHERE seven = 1")).contains("Filter (");
  }

  @Test
  void aDeleteOfWholePartitionsIsPlannedWithoutManifests() {
    Table table = Tables.load(Session.location(name));
    run("DELETE FROM $t WHERE frazil.system.bucket(3, id) = 1");
    assertThat(run("SELECT DISTINCT frazil.system.bucket(3, id) FROM $t"))
        .containsExactlyInAnyOrder("[0]", "[2]");
    table.refresh();
    table
        .currentSnapshot()
        .allManifests(table.io())
        .forEach(it -> table.io().deleteFile(it.path()));
    assertThat(plan("DELETE FROM $t WHERE part = 1")).contains("DeleteFromTable");
  }

  @Test
  void filesFromBeforeAPromotionJoinTheirPartition() {
    run("CREATE TABLE $t_2 (a INT, b INT) PARTITIONED BY (a)");
    run("INSERT INTO $t_2 VALUES (1, 1), (2, 1)");
    run("ALTER TABLE $t_2 ALTER COLUMN a TYPE BIGINT");
    run("INSERT INTO $t_2 VALUES (1, 1)");
    session.conf().set("spark.sql.sources.v2.bucketing.enabled", "true");
    session.conf().set("spark.sql.iceberg.planning.preserve-data-grouping", "true");
    String query = "SELECT a, sum(b) FROM $t_2 GROUP BY a";
    assertThat(plan(query)).doesNotContain("Exchange");
    assertThat(run(query)).containsExactlyInAnyOrder("[1,2]", "[2,1]");
  }

  @Test
  void aPromotedPartitionColumnIsComparedInItsNewType() {
    run("CREATE TABLE $t_2 (a INT, b INT, c INT) PARTITIONED BY (a, b)");
    run("INSERT INTO $t_2 VALUES (1, 1, 1), (9, 1, 1)");
    run("ALTER TABLE $t_2 DROP PARTITION FIELD b");
    run("ALTER TABLE $t_2 DROP COLUMN b");
    run("ALTER TABLE $t_2 ALTER COLUMN a TYPE BIGINT");
    run("INSERT INTO $t_2 VALUES (5, 1)");
    assertThat(run("SELECT min(a), max(a) FROM $t_2")).containsExactly("[1,9]");
    assertThat(run("SELECT a FROM $t_2 WHERE a > 4")).containsExactlyInAnyOrder("[5]", "[9]");
  }

  @Test
  void aNullPartitionDiffersFromNothing() {
    run("INSERT INTO $t VALUES (NULL, NULL, -1)");
    for (String filter : List.of("part != 1", "frazil.system.bucket(3, id) != 1")) {
      assertThat(run("SELECT DISTINCT seven FROM $t WHERE " + filter)).hasSize(7);
    }
  }

  @Test
  void tablesThatArePartitionedAlikeJoinWithoutAShuffle() {
    String join = "SELECT a.seven + b.seven FROM $t a JOIN $t b ON a.id = b.id AND a.part = b.part";
    session.conf().set("spark.sql.autoBroadcastJoinThreshold", "-1");
    session.conf().set("spark.sql.sources.v2.bucketing.enabled", "true");
    assertThat(plan(join)).contains("Exchange");
    List<String> rows = run(join);
    session.conf().set("spark.sql.iceberg.planning.preserve-data-grouping", "true");
    assertThat(plan(join)).doesNotContain("Exchange");
    assertThat(run(join)).hasSize(100).containsExactlyInAnyOrderElementsOf(rows);
  }

  @Test
  void hoursJoinDaysWithoutAShuffleOnSpark4() {
    String rows = " AS SELECT timestamp_seconds(id * 30000) AS at FROM range(-5, 5)";
    run("CREATE TABLE $t_hours PARTITIONED BY (hours(at))" + rows);
    run("CREATE TABLE $t_days PARTITIONED BY (days(at))" + rows);
    session.conf().set("spark.sql.autoBroadcastJoinThreshold", "-1");
    session.conf().set("spark.sql.iceberg.planning.preserve-data-grouping", "true");
    for (String setting : List.of("", "pushPartValues.", "allowCompatibleTransforms.")) {
      session.conf().set("spark.sql.sources.v2.bucketing." + setting + "enabled", "true");
    }
    String join = "SELECT a.at FROM $t_hours a JOIN $t_days b ON a.at = b.at";
    assertThat(plan(join).contains("Exchange")).isEqualTo(!Session.IS_SPARK_4);
    assertThat(run(join)).hasSize(10).doesNotHaveDuplicates();
  }

  @Test
  void theOptimiserSeesComputedStatistics() {
    run("CALL frazil.system.compute_table_stats('$t')");
    Table table = Tables.load(Session.location(name));
    assertThat(table.statisticsFiles().get(0).blobMetadata())
        .extracting(blob -> blob.properties().get("ndv"))
        .containsExactly("100", "2", "7");
    session.conf().set("spark.sql.cbo.enabled", "true");
    var plan = session.sql("SELECT seven FROM frazil.db." + name).queryExecution().optimizedPlan();
    assertThat(
            session
                .withActive(plan::stats)
                .attributeStats()
                .values()
                .head()
                .distinctCount()
                .get()
                .intValue())
        .isEqualTo(7);
  }
}
