package dev.frazil.spark.context;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Rows;
import dev.frazil.servers.Program;
import dev.frazil.servers.Rest;
import dev.frazil.servers.profile.Gap;
import dev.frazil.servers.profile.Profile;
import dev.frazil.spark.FrazilCatalog;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Jobs on each stand-in catalog. The executor has a process of its own, and so no credentials yet.
 */
@Tag("slow")
class CatalogProfileTest {
  private static final Catalog OFFICIAL =
      CatalogUtil.buildIcebergCatalog("o", Rest.properties(), null);
  private static final SparkSession SPARK =
      Context.start(
          Program.folder(),
          Map.of(
              "spark.master",
              "local-cluster[1, 2, 1024]",
              "spark.executor.extraClassPath",
              System.getProperty("java.class.path"),
              "spark.executor.extraJavaOptions",
              "-XX:TieredStopAtLevel=1 -Dfrazil.library.path="
                  + System.getProperty("frazil.library.path")));

  @AfterAll
  static void stop() {
    SPARK.stop();
  }

  @ParameterizedTest
  @MethodSource("dev.frazil.servers.profile.Profiles#writable")
  void aTableIsMadeFromAQueryAndUpsertedByAStream(Profile profile, @TempDir Path folder)
      throws Exception {
    SPARK.conf().set("spark.sql.catalog." + profile, FrazilCatalog.class.getName());
    profile
        .properties()
        .forEach(
            (key, value) -> SPARK.conf().set("spark.sql.catalog." + profile + "." + key, value));
    String db = "n" + UUID.randomUUID().toString().replace("-", "");
    String table = profile + "." + db + ".t";
    SPARK.sql("CREATE NAMESPACE " + profile + "." + db);
    assertThatThrownBy(
            () ->
                SPARK.sql(
                    "CREATE TABLE "
                        + table
                        + " AS SELECT id, CAST(raise_error('thaw') AS INT) AS v FROM range(1)"))
        .hasStackTraceContaining("thaw");
    assertThat(OFFICIAL.tableExists(TableIdentifier.of(db, "t"))).isFalse();
    int version = profile.gaps().contains(Gap.VERSION_3) ? 2 : 3;
    SPARK.sql(
        "CREATE TABLE %s TBLPROPERTIES ('format-version'='%d') AS SELECT id, 0L AS v FROM range(4)"
            .formatted(table, version));
    for (int round = 1; round <= 2; round++) {
      SPARK
          .range(round + 1, round + 4)
          .selectExpr("id", round + "L AS v")
          .write()
          .mode("append")
          .parquet(folder + "/input");
      SPARK
          .readStream()
          .schema("id BIGINT, v BIGINT")
          .parquet(folder + "/input")
          .writeStream()
          .format("frazil")
          .trigger(Trigger.AvailableNow())
          .option("checkpointLocation", folder + "/checkpoint")
          .options(
              Map.of(
                  "upsert-enabled",
                  "true",
                  "upsert-keys",
                  "id",
                  "upsert-order-by",
                  "v",
                  "upsert-mode",
                  round == 1 ? "equality" : "index"))
          .start(table)
          .awaitTermination();
    }
    SPARK.sql(
        "CALL %s.system.rewrite_data_files('%s.t', options => map('rewrite-all', 'true'))"
            .formatted(profile, db));
    Table theirs = OFFICIAL.loadTable(TableIdentifier.of(db, "t"));
    Rows.assertSame(
        Rows.read(theirs),
        List.of(
            Rows.row(0L, 0L),
            Rows.row(1L, 0L),
            Rows.row(2L, 1L),
            Rows.row(3L, 2L),
            Rows.row(4L, 2L),
            Rows.row(5L, 2L)));
    assertThat(SPARK.sql("SELECT sum(id * v) FROM " + table).first().getLong(0)).isEqualTo(26);
  }
}
