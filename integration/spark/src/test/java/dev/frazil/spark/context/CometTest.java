package dev.frazil.spark.context;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Reads and writes in a Spark that has Apache DataFusion Comet loaded. */
class CometTest {
  private static final Schema SCHEMA = AllTypes.schema(2, "c_time", "c_fixed");

  @TempDir static Path warehouse;
  private static SparkSession spark;
  private static Table source;

  @BeforeAll
  static void start() {
    spark =
        Context.start(
            warehouse,
            Map.of(
                "spark.plugins", "org.apache.spark.CometPlugin",
                "spark.shuffle.manager",
                    "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
                "spark.memory.offHeap.enabled", true,
                "spark.memory.offHeap.size", "1g"));
    source = Tables.create(warehouse.resolve("db/source"), SCHEMA, 2);
    Tables.append(source, RandomRecords.generate(SCHEMA, 1, 5000));
    Tables.append(source, RandomRecords.generate(SCHEMA, 2, 300));
    spark.sql(
        "CREATE TABLE lake.db.parts PARTITIONED BY (p) AS SELECT id, id % 7 AS p FROM range(1000)");
    spark.sql("CREATE TABLE lake.db.few AS SELECT id AS p, id % 3 AS kind FROM range(7)");
  }

  private static List<String> text(Dataset<Row> rows) {
    return rows.collectAsList().stream().map(Row::json).sorted().toList();
  }

  /** Runs a query, checks that Spark alone gives the same rows, and returns its plan. */
  private static String planOfChecked(String query) {
    spark.conf().set("spark.comet.enabled", false);
    List<String> expected = text(spark.sql(query));
    spark.conf().set("spark.comet.enabled", true);
    Dataset<Row> rows = spark.sql(query);
    assertThat(text(rows)).isNotEmpty().isEqualTo(expected);
    return rows.queryExecution().executedPlan().toString();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT * FROM lake.db.source WHERE id % 3 <> 0",
        "SELECT c_boolean, COUNT(*), MAX(c_date), MIN(c_timestamptz), SUM(c_decimal9), SUM(LENGTH(c_string)) FROM lake.db.source GROUP BY 1",
        "SELECT c_struct.inner.x, c_list FROM lake.db.source ORDER BY id, c_long, c_int, c_string, c_uuid LIMIT 5",
        "SELECT SUM(id) FROM lake.db.parts JOIN lake.db.few USING (p) WHERE kind = 1",
        "SELECT /*+ MERGE(a) */ COUNT(*) FROM lake.db.parts a JOIN lake.db.parts b USING (id)",
        "SELECT id FROM lake.db.parts WHERE id > (SELECT MAX(p) FROM lake.db.few) UNION ALL SELECT p FROM lake.db.few"
      })
  void itsOperatorsRunOnOurScans(String query) {
    assertThat(planOfChecked(query))
        .contains("FrazilToComet")
        .containsPattern("Comet(Filter|Hash|Take)");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT * FROM lake.db.source",
        "SELECT COUNT(*), SUM(1) FROM lake.db.source WHERE RAND() < 2",
        "SELECT id, _file, _pos FROM lake.db.parts WHERE id % 2 = 0",
        "SELECT id, input_file_name() FROM lake.db.parts WHERE id % 2 = 0",
        "SELECT SUM(record_count) FROM lake.db.parts.files"
      })
  void otherQueriesKeepTheirRows(String query) {
    assertThat(planOfChecked(query)).contains("BatchScan");
  }

  @Test
  void aJoinStillPrunesPartitions() {
    assertThat(
            planOfChecked(
                "SELECT SUM(id) FROM lake.db.parts JOIN lake.db.few USING (p) WHERE kind = 1"))
        .contains("dynamicpruningexpression(p#")
        .doesNotContain("dynamicpruningexpression(true)");
  }

  @Test
  void aDamagedFileIsNamed() throws IOException {
    spark.sql("CREATE TABLE lake.db.damaged PARTITIONED BY (p) AS SELECT * FROM lake.db.parts");
    for (DataFile file : Tables.dataFiles(Tables.load(warehouse.resolve("db/damaged")))) {
      if (file.partition().get(0, Long.class) == 3) {
        Files.write(Path.of(file.location()), new byte[(int) file.fileSizeInBytes()]);
      }
    }
    assertThatThrownBy(() -> spark.sql("SELECT SUM(id) FROM lake.db.damaged").collectAsList())
        .hasStackTraceContaining("p=3");
  }

  @Test
  void rowLevelCommandsWork() {
    spark.sql("CREATE TABLE lake.db.changed AS SELECT * FROM lake.db.parts");
    spark.sql("DELETE FROM lake.db.changed WHERE id % 2 = 0");
    spark.sql("ALTER TABLE lake.db.changed SET TBLPROPERTIES ('write.merge.mode'='merge-on-read')");
    spark.sql(
        "MERGE INTO lake.db.changed t USING lake.db.few s ON t.p = s.p AND s.kind = 0 WHEN MATCHED THEN DELETE");
    assertThat(text(spark.table("lake.db.changed")))
        .isEqualTo(text(spark.sql("SELECT * FROM lake.db.parts WHERE id % 2 = 1 AND p % 3 <> 0")));
  }

  @ParameterizedTest
  @CsvSource({"false, FrazilBatches", "true, FrazilPack"})
  void aWriteTakesItsBatches(boolean isPartitioned, String operator) {
    Path files = warehouse.resolve("files-" + operator);
    spark.table("lake.db.source").write().parquet(files.toString());
    Path location = warehouse.resolve("db").resolve(operator);
    PartitionSpec spec =
        isPartitioned
            ? PartitionSpec.builderFor(SCHEMA).bucket("id", 5).build()
            : PartitionSpec.unpartitioned();
    Tables.create(location, SCHEMA, spec, 2, Map.of());
    for (String from : List.of("lake.db.source WHERE id % 1 = 0", "parquet.`" + files + "`")) {
      Dataset<Row> done =
          spark.sql("INSERT OVERWRITE lake.db." + operator + " SELECT * FROM " + from);
      assertThat(done.queryExecution().executedPlan().toString())
          .containsPattern(operator + " *\n[ :+-]*Comet");
      Rows.assertSame(Rows.read(Tables.load(location)), Rows.read(source));
    }
  }
}
