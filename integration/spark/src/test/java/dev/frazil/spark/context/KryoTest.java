package dev.frazil.spark.context;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Many clusters have Kryo serialize what tasks shuffle and return. */
class KryoTest {
  @Test
  void everyKindOfTaskGetsItsResultToTheDriver(@TempDir Path warehouse) {
    SparkSession spark =
        Context.start(
            warehouse, Map.of("spark.serializer", "org.apache.spark.serializer.KryoSerializer"));
    spark.sql(
        "CREATE TABLE lake.db.t (id BIGINT, n BIGINT) PARTITIONED BY (bucket(2, id)) TBLPROPERTIES ('write.delete.mode'='merge-on-read')");
    spark.sql("INSERT INTO lake.db.t SELECT id, 0 FROM range(4)");
    spark.sql("DELETE FROM lake.db.t WHERE id + n = 0");
    spark.sql("UPDATE lake.db.t SET n = 1 WHERE id = 1");
    spark
        .range(2, 3, 1, 2)
        .selectExpr("'{\"id\":' || id || ',\"n\":2}' AS value")
        .write()
        .format("frazil")
        .mode("append")
        .options(Map.of("message.format", "json", "upsert-keys", "id"))
        .save("lake.db.t");
    spark
        .sql("SELECT 3L AS id, 3L AS n")
        .write()
        .format("frazil")
        .mode("append")
        .options(
            Map.of(
                "upsert-enabled",
                "true",
                "upsert-keys",
                "id",
                "rate-limit.rows-per-second",
                "1000"))
        .save("lake.db.t");
    spark.sql("CALL lake.system.rewrite_data_files('db.t', options => map('rewrite-all', 'true'))");
    spark.sql("CALL lake.system.expire_snapshots('db.t', now())");
    spark.sql("CALL lake.system.remove_orphan_files('db.t')");
    assertThat(Rows.read(Tables.load(warehouse.resolve("db/t"))))
        .containsExactlyInAnyOrder(List.of(1L, 1L), List.of(2L, 2L), List.of(3L, 3L));
  }
}
