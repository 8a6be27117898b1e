package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.AllTypes;
import dev.frazil.oracle.RandomRecords;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Writes that take whole batches, and the shuffle of packs. */
class ColumnarTest {
  @TempDir Path folder;
  private final String name = Session.newName();
  private final String table = "frazil.db." + name;

  /** Runs a statement, and returns its plan as it was in the end. */
  private static String planOf(String statement) {
    return SPARK
        .sql(statement)
        .queryExecution()
        .executedPlan()
        .toString()
        .split("Initial Plan", -1)[0];
  }

  private List<List<Object>> rows() {
    return Rows.read(Tables.load(Session.location(name)));
  }

  @ParameterizedTest
  @CsvSource({
    "frazil, false",
    "frazil, true",
    "parquet, false",
    "parquet, true",
    "arrow, false",
    "arrow, true"
  })
  void everyTypeIsCopiedWithNoRowsBetween(String format, boolean isPartitioned) {
    Schema schema = AllTypes.schema(2, "c_time", "c_fixed");
    Table source = Tables.create(folder.resolve("frazil"), schema, 2);
    Tables.append(source, RandomRecords.generate(schema, 1, 9000));
    Tables.append(source, RandomRecords.generate(schema, 2, 10));
    SPARK.read().format("frazil").load(source.location()).write().parquet(folder + "/parquet");
    boolean isArrow = format.equals("arrow");
    String stored = isArrow ? "parquet" : format;
    var input = SPARK.read().format(stored).load(folder + "/" + stored);
    (isArrow ? ArrowSource.of(input) : input).createOrReplaceTempView(name);
    PartitionSpec spec =
        isPartitioned
            ? PartitionSpec.builderFor(schema).bucket("c_string", 3).identity("c_boolean").build()
            : PartitionSpec.unpartitioned();
    Tables.create(Session.location(name), schema, spec, 2, Map.of());
    assertThat(planOf("INSERT INTO " + table + " SELECT * FROM " + name))
        .contains(isPartitioned ? "FrazilPack" : "FrazilBatches")
        .doesNotContain("ColumnarToRow");
    Rows.assertSame(rows(), Rows.read(source));
  }

  @Test
  void columnsAreReorderedRepeatedAndWidened() {
    SPARK.sql("SELECT 'x' AS a, 1Y AS b, 2L AS c").write().parquet(folder + "/p");
    SPARK.sql("CREATE TABLE " + table + "_1 AS SELECT * FROM parquet.`" + folder + "/p`");
    SPARK.sql("CREATE TABLE " + table + " (c BIGINT, a STRING, b INT, again STRING)");
    assertThat(planOf("INSERT INTO " + table + " SELECT c, a, b, a FROM " + table + "_1"))
        .contains("FrazilBatches");
    assertThat(planOf("INSERT INTO " + table + " SELECT c + 1, a, b, a FROM " + table + "_1"))
        .doesNotContain("FrazilBatches");
    assertThat(rows())
        .containsExactlyInAnyOrder(List.of(2L, "x", 1, "x"), List.of(3L, "x", 1, "x"));
  }

  @Test
  void aStructThatIsBuiltAnewIsNotTakenForItsSource() {
    SPARK.sql(
        "CREATE TABLE "
            + table
            + " AS SELECT IF(id = 0, NULL, named_struct('a', 1, 'b', 2)) AS s FROM range(2)");
    SPARK.sql("CREATE TABLE " + table + "_1 (s STRUCT<a: INT, b: INT>)");
    Map.of(
            "IF(s IS NULL, NULL, named_struct('a', s.b, 'b', s.a))", List.of("[null]", "[[2,1]]"),
            "named_struct('a', s.a, 'b', s.b)", List.of("[[null,null]]", "[[1,2]]"))
        .forEach(
            (value, expected) -> {
              SPARK.sql("INSERT OVERWRITE " + table + "_1 SELECT " + value + " FROM " + table);
              assertThat(Session.run(SPARK, "SELECT * FROM " + table + "_1"))
                  .containsExactlyInAnyOrderElementsOf(expected);
            });
  }

  @Test
  void aMapThatIsBuiltAnewIsLeftToSparkSinceItMayLoseKeys() {
    SPARK.sql("CREATE TABLE " + table + " AS SELECT MAP('a', 1) AS m");
    String rebuilt = "map_from_arrays(map_keys(m), %s)";
    String insert = "INSERT INTO " + table + " SELECT " + rebuilt + " FROM " + table;
    assertThat(planOf(insert.formatted("map_values(m)"))).doesNotContain("FrazilBatches");
    SPARK.conf().set("spark.sql.mapKeyDedupPolicy", "LAST_WIN");
    try {
      assertThat(planOf(insert.formatted("transform(map_values(m), v -> v)")))
          .doesNotContain("FrazilBatches");
    } finally {
      SPARK.conf().unset("spark.sql.mapKeyDedupPolicy");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "PARTITIONED BY (id)"})
  void aNullInARequiredColumnFailsTheWrite(String partitioning) {
    SPARK.sql("CREATE TABLE " + table + "_1 AS SELECT NULLIF(id, 2) AS id FROM range(4)");
    SPARK.sql("CREATE TABLE " + table + " (id BIGINT NOT NULL) " + partitioning);
    assertThatThrownBy(() -> SPARK.sql("INSERT INTO " + table + " SELECT * FROM " + table + "_1"))
        .hasStackTraceContaining("the required column `id` has a null");
    assertThat(rows()).isEmpty();
  }

  @Test
  void rowsInNoFixedOrderAreNotPackedWhereSparkComparesAttempts() {
    String setting = "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch";
    SPARK.sql("CREATE TABLE " + table + " (p BIGINT) PARTITIONED BY (p)");
    SPARK.conf().set(setting, true);
    try {
      assertThat(planOf("INSERT INTO " + table + " SELECT id % 2 FROM range(2)"))
          .contains("FrazilPack");
      assertThat(planOf("INSERT INTO " + table + " SELECT DISTINCT id % 2 FROM range(4)"))
          .doesNotContain("FrazilPack");
    } finally {
      SPARK.conf().unset(setting);
    }
    assertThat(rows()).hasSize(4);
  }

  /** Each task fills its packer several times. */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aPartitionsRowsMeetInOneFile(boolean isAdaptive) {
    SPARK.sql(
        "CREATE TABLE %s (id BIGINT, p INT, text STRING) PARTITIONED BY (p) TBLPROPERTIES ('frazil.memory-budget'='16mb')"
            .formatted(table));
    SPARK.conf().set("spark.sql.adaptive.enabled", isAdaptive);
    try {
      String query = "SELECT id, INT(id % 40), REPEAT('x', 100) FROM range(0, 200000, 1, 3)";
      assertThat(planOf("INSERT INTO " + table + " " + query)).contains("FrazilPack");
      SPARK.sql("INSERT INTO " + table + " " + query + " WHERE RAND() > 2");
    } finally {
      SPARK.conf().unset("spark.sql.adaptive.enabled");
    }
    assertThat(Tables.dataFiles(Tables.load(Session.location(name))))
        .hasSize(40)
        .extracting(DataFile::recordCount)
        .containsOnly(5000L);
    assertThat(Session.run(SPARK, "SELECT COUNT(DISTINCT id) FROM " + table + " WHERE id % 40 = p"))
        .containsExactly("[200000]");
  }
}
