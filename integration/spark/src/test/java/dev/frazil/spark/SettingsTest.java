package dev.frazil.spark;

import static dev.frazil.spark.ThreeRows.ids;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import org.apache.spark.sql.streaming.Trigger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The session's settings. */
class SettingsTest {
  private final ThreeRows t = new ThreeRows();

  @AfterEach
  void close() {
    t.close();
  }

  @Test
  void theFormatsSettingsReachReadsWritesAndStreams(@TempDir Path checkpoint) throws Exception {
    t.spark.conf().set("spark.datasource.iceberg.branch", "b");
    // Each of these two is unknown to the other direction.
    t.spark.conf().set("spark.datasource.iceberg.split-size", "1000000");
    t.spark.conf().set("spark.datasource.iceberg.snapshot-property.team", "ice");
    assertThat(ids(t.format().load(t.qualified))).containsExactly(1, 2);
    assertThat(ids(t.format().option("branch", "main").load(t.qualified))).containsExactly(1, 2, 3);
    t.sql("SELECT 9 AS id").write().format("frazil").mode("append").save(t.qualified);
    assertThat(t.stored("b")).containsExactly(1, 2, 9);
    assertThat(t.table.snapshot("b").summary()).containsEntry("team", "ice");

    t.spark
        .readStream()
        .format("frazil")
        .load(t.qualified)
        .writeStream()
        .format("frazil")
        .trigger(Trigger.AvailableNow())
        .option("checkpointLocation", checkpoint.toString())
        .start(t.qualified)
        .awaitTermination();
    assertThat(t.stored("b")).containsExactly(1, 1, 2, 2, 9, 9);
    assertThat(t.table.snapshot("b").summary()).containsEntry("team", "ice");
    assertThat(t.stored("main")).containsExactly(1, 2, 3);
  }

  @Test
  void aDynamicOverwriteOfTheSessionKeepsOtherPartitions() {
    String name = "frazil.db." + Session.newName();
    t.sql("CREATE TABLE " + name + " PARTITIONED BY (id) AS SELECT * FROM $t");
    t.spark.conf().set("spark.datasource.iceberg.overwrite-mode", "dynamic");
    t.sql("SELECT 3 AS id").write().format("frazil").mode("overwrite").save(name);
    assertThat(ids(t.format().load(name))).containsExactly(1, 2, 3);
  }

  @Test
  void aDynamicOverwriteOfTheSessionDoesNotStopADelete() {
    t.spark.conf().set("spark.datasource.iceberg.overwrite-mode", "dynamic");
    t.format().load(t.qualified).createOrReplaceTempView("main");
    t.sql("DELETE FROM main");
    assertThat(t.stored("main")).isEmpty();
  }

  @Test
  void aCompleteStreamRefusesADynamicOverwrite(@TempDir Path checkpoint) {
    var write =
        t.spark
            .readStream()
            .table(t.qualified)
            .groupBy("id")
            .count()
            .select("id")
            .writeStream()
            .outputMode("complete")
            .trigger(Trigger.AvailableNow())
            .option("partitionOverwriteMode", "dynamic")
            .option("checkpointLocation", checkpoint.toString());
    assertThatThrownBy(() -> write.toTable(t.qualified).awaitTermination())
        .hasMessageContaining("cannot be dynamic");
  }

  @ParameterizedTest
  @CsvSource({
    "spark.datasource.iceberg.brnch, did you mean `branch`",
    "spark.datasource.frazil.branch, `spark.datasource.iceberg.branch`"
  })
  void aSettingThatWouldBeLostIsRefused(String key, String message) {
    t.spark.conf().set(key, "b");
    assertThatThrownBy(() -> ids(t.format().load(t.qualified))).hasMessageContaining(message);
  }

  @Test
  void theSessionsDistributionHoldsForRowLevelCommandsToo() {
    String name = "frazil.db." + Session.newName();
    t.sql("CREATE TABLE " + name + " PARTITIONED BY (id) AS SELECT id, id AS n FROM $t");
    String update = "EXPLAIN UPDATE " + name + " SET n = 0";
    assertThat(t.sql(update).first().getString(0)).contains("Exchange hashpartitioning");
    t.spark.conf().set("spark.sql.iceberg.distribution-mode", "none");
    assertThat(t.sql(update).first().getString(0)).doesNotContain("Exchange hashpartitioning");
  }

  @Test
  void aSettingMayBeInCamelCase() {
    t.table.updateProperties().set("write.spark.accept-any-schema", "true").commit();
    t.spark.conf().set("spark.sql.iceberg.mergeSchema", "true");
    t.sql("INSERT INTO $t SELECT 4 AS id, 'new' AS note");
    assertThat(Session.text(t.sql("SELECT * FROM $t WHERE id = 4"))).containsExactly("[4,new]");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theCatalogSaysWhetherTheColumnsOfAQueryBecomeOptional(boolean isOptional) {
    t.spark.conf().set("spark.sql.catalog.frazil.use-nullable-query-schema", isOptional);
    String name = Session.newName();
    t.sql("CREATE TABLE frazil.db." + name + " AS SELECT 1 AS id");
    assertThat(Tables.load(Session.location(name)).schema().findField("id").isOptional())
        .isEqualTo(isOptional);
  }

  /** Only Spark 4.3 has such times. */
  @Test
  void aTimeWithNanosecondsIsRefused() {
    t.spark.conf().set("spark.sql.timeType.enabled", true);
    assertThatThrownBy(() -> t.sql("ALTER TABLE $t ADD COLUMN at TIME(9)"))
        .hasMessageMatching(
            "(?s).*(no type for `at`|UNSUPPORTED_DATATYPE|UNSUPPORTED_TIME_PRECISION).*");
  }

  @Test
  void aWriteRefusesTimeTravel() {
    assertThatThrownBy(
            () -> t.sql("SELECT 9 AS id").writeTo(t.qualified).option("versionAsOf", "b").append())
        .hasMessageMatching("(?is).*(versionAsOf|time travel).*");
    assertThat(t.stored("main")).containsExactly(1, 2, 3);
  }
}
