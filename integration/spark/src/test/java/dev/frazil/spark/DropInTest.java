package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.datasketches.memory.Memory;
import org.apache.datasketches.theta.CompactSketch;
import org.apache.datasketches.theta.SetOperation;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.puffin.Puffin;
import org.apache.iceberg.puffin.PuffinReader;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.spark.sql.streaming.Trigger;
import org.assertj.core.data.Percentage;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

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
    CommitMetadata.withCommitProperties(
        Map.of("job", "weekly"),
        () ->
            run(
                "CALL frazil.system.rewrite_data_files(table => '$t', options => map('rewrite-all', 'true'))"),
        RuntimeException.class);
    assertThat(table().currentSnapshot().operation()).isEqualTo("replace");
    assertThat(table().currentSnapshot().summary())
        .containsEntry("job", "weekly")
        .containsEntry("engine-name", "spark");
  }

  @Test
  @Tag(Official.IN_PROCESS)
  void commitMetadataGivesTheSummariesOfTheOfficialClass() {
    run("CREATE TABLE $t (id INT)");
    Map<String, String> entries = Map.of("job", "nightly", "snapshot-property.run", "7");
    for (String statement : List.of("INSERT INTO %s VALUES (1), (2)", "UPDATE %s SET id = 3")) {
      org.apache.iceberg.spark.CommitMetadata.withCommitProperties(
          entries,
          () -> Session.FOR_UPDATES.sql(statement.formatted("default_iceberg.db." + name)),
          RuntimeException.class);
      Map<String, String> theirs = table().currentSnapshot().summary();
      CommitMetadata.withCommitProperties(
          entries,
          () -> Session.FOR_UPDATES.sql(statement.formatted(full)),
          RuntimeException.class);
      Map<String, String> ours = table().currentSnapshot().summary();
      assertThat(ours).containsEntry("job", "nightly").isNotEqualTo(theirs);
      for (String key : List.of("job", "run", "snapshot-property.run")) {
        assertThat(ours.get(key)).as(key).isEqualTo(theirs.get(key));
      }
    }
  }

  /** The official connector has no SQL that declares a default, so Iceberg Java declares it. */
  @ParameterizedTest
  @ValueSource(strings = {"frazil", "default_iceberg"})
  @Tag(Official.IN_PROCESS)
  void bothConnectorsApplyTheDefaultsOfIcebergJava(String catalog) {
    run("CREATE TABLE $t TBLPROPERTIES ('format-version'='3') AS SELECT 1 AS id");
    table().updateSchema().addColumn("n", Types.IntegerType.get(), Literal.of(42)).commit();
    table().updateSchema().updateColumnDefault("n", Literal.of(5)).commit();
    String table = catalog + ".db." + name;
    // The official connector for Spark 3 has no write defaults.
    run("INSERT INTO " + table + " VALUES (2, " + (Session.IS_SPARK_4 ? "DEFAULT)" : "5)"));
    assertThat(run("SELECT * FROM " + table)).containsExactlyInAnyOrder("[1,42]", "[2,5]");
  }

  @Test
  void dataSketchesReadsTheSketchesOfTableStatistics() throws Exception {
    run("CREATE TABLE $t AS SELECT id, CAST(id % 7 AS STRING) AS s FROM range(20000)");
    run("CALL frazil.system.compute_table_stats('$t')");
    List<CompactSketch> ours = sketches();
    Official.sql("CALL default_iceberg.system.compute_table_stats('db." + name + "')");
    List<CompactSketch> theirs = sketches();
    assertThat(ours.get(0).getEstimate()).isBetween(19_000.0, 21_000.0);
    assertThat(ours.get(1).getEstimate()).isEqualTo(7);
    for (int column = 0; column < 2; column++) {
      // Equal values must hash alike, or a union would count them twice.
      var union = SetOperation.builder().buildUnion().union(ours.get(column), theirs.get(column));
      assertThat(union.getEstimate())
          .isCloseTo(theirs.get(column).getEstimate(), Percentage.withPercentage(5));
    }
  }

  private List<CompactSketch> sketches() throws IOException {
    Table table = table();
    List<CompactSketch> sketches = new ArrayList<>();
    try (PuffinReader file =
        Puffin.read(table.io().newInputFile(table.statisticsFiles().get(0).path())).build()) {
      for (var blob : file.readAll(file.fileMetadata().blobs())) {
        sketches.add(CompactSketch.wrap(Memory.wrap(ByteBuffers.toByteArray(blob.second()))));
      }
    }
    return sketches;
  }

  @Test
  void aStreamMayBeGivenItsSchema() throws Exception {
    run("CREATE TABLE $t AS SELECT id FROM range(3)");
    SPARK
        .readStream()
        .format("frazil")
        .schema("id BIGINT")
        .load(full)
        .writeStream()
        .format("memory")
        .queryName(name)
        .trigger(Trigger.AvailableNow())
        .start()
        .awaitTermination();
    assertThat(run("SELECT * FROM " + name)).containsExactlyInAnyOrder("[0]", "[1]", "[2]");
    SPARK.catalog().dropTempView(name);
  }

  @Test
  void versionOneRefusesToMergeOnRead() {
    run(
        "CREATE TABLE $t TBLPROPERTIES ('format-version'='1', 'write.delete.mode'='merge-on-read') AS SELECT id FROM range(0, 3, 1, 1)");
    assertThatThrownBy(() -> run("DELETE FROM $t WHERE id = 1"))
        .hasStackTraceContaining("version 1 has no delete files");
    assertThat(Rows.read(table())).hasSize(3);
  }

  @Test
  void aUuidPartitionIsOverwrittenByItsText() throws Exception {
    Schema schema =
        new Schema(
            optional(1, "tenant", Types.UUIDType.get()), optional(2, "n", Types.IntegerType.get()));
    Tables.create(
        Session.location(name),
        schema,
        PartitionSpec.builderFor(schema).identity("tenant").build(),
        2,
        Map.of());
    String one = "ffffffff-0000-4000-8000-00000000000a";
    String other = "0fffffff-0000-4000-8000-00000000000b";
    run("INSERT INTO $t VALUES ('%s', 1), ('%s', 2)".formatted(one, other));
    run("INSERT INTO $t REPLACE WHERE tenant = '%s' VALUES ('%<s', 3)".formatted(one));
    assertThat(run("SELECT n FROM $t")).containsExactlyInAnyOrder("[2]", "[3]");
    assertThat(run("SELECT n FROM $t WHERE tenant != '%s'".formatted(one))).containsExactly("[2]");
    assertThat(run("SELECT n FROM $t WHERE tenant != upper('%s')".formatted(one))).hasSize(2);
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
