package dev.frazil.flink;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.util.List;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Queries in which a retraction could delete its key's new row. The table {@code keyed} has the key
 * {@code a}, and {@code bare} is the same table without that key in Flink.
 */
class KeyOrderTest {
  private static final String JOINED = "SELECT l.a, r.b FROM t l LEFT JOIN t r ON l.b = r.b";
  private static final String SUMS = "(SELECT a, SUM(b) AS b FROM t GROUP BY a)";

  @TempDir Path folder;
  private StreamTableEnvironment sql;

  @BeforeEach
  void open() throws Exception {
    sql = Cluster.tables(new StreamExecutionEnvironment(Cluster.configuration()), folder);
    sql.useCatalog("frazil");
    run("CREATE TABLE t (a INT, b INT, c INT)");
    run("CREATE TABLE keyed (a INT PRIMARY KEY NOT ENFORCED, b BIGINT)");
    run(
        """
        CREATE TEMPORARY TABLE bare (a INT, b BIGINT) WITH ('connector'='frazil', 'catalog-name'='lake',
          'catalog-type'='hadoop', 'warehouse'='%s', 'catalog-table'='keyed', 'upsert-enabled'='true')"""
            .formatted(folder));
  }

  private List<String> run(String statement) throws Exception {
    return Cluster.run(sql, statement);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        JOINED,
        "SELECT a, b FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY b ORDER BY c DESC) n FROM t) WHERE n = 1",
        "SELECT b, a FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY a ORDER BY c DESC) n FROM t) WHERE n = 1",
        "SELECT MAX(a), b FROM t GROUP BY b",
        "SELECT a, SUM(b) FROM t GROUP BY a, c"
      })
  void aShuffleByOtherColumnsNeedsTheKeyDeclared(String query) {
    assertThatThrownBy(() -> sql.explainSql("INSERT INTO bare " + query))
        .hasStackTraceContaining("Declare PRIMARY KEY (a)");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT l.a, r.b FROM t l JOIN t r ON l.b = r.b",
        "SELECT c AS renamed, SUM(b) FROM t GROUP BY c HAVING COUNT(*) > 0",
        "SELECT COALESCE(a, 0) * c, SUM(b) FROM t GROUP BY c, a",
        "SELECT c, b FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY c ORDER BY a) n FROM t) WHERE n = 1",
        "SELECT a, b FROM (SELECT l.a, r.b, ROW_NUMBER() OVER (PARTITION BY l.a ORDER BY r.c) n FROM t l JOIN t r ON l.b = r.b) WHERE n = 1"
      })
  void aQueryThatKeepsEachKeysOrderRuns(String query) throws Exception {
    run("INSERT INTO t VALUES (1, 10, 1)");
    run("INSERT INTO bare " + query);
    assertThat(run("SELECT * FROM keyed")).containsExactly("+I[1, 10]");
  }

  @Test
  void aTopOneThatFlinkTakesForInsertsMustBeByTheKey() throws Exception {
    sql.getConfig().set("table.exec.sink.upsert-materialize", "NONE");
    run("INSERT INTO t VALUES (1, 10, 2), (2, 10, 1)");
    String top =
        "INSERT INTO bare SELECT a, b FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY b ORDER BY %s) n FROM (SELECT *, -c AS d FROM t)) WHERE n = 1";
    if (!Cluster.IS_FLINK_1) {
      assertThatThrownBy(() -> run(top.formatted("c")))
          .hasStackTraceContaining("would not retract");
    }
    run(top.formatted(Cluster.IS_FLINK_1 ? "c" : "d DESC"));
    assertThat(run("SELECT * FROM keyed")).containsExactly("+I[2, 10]");
  }

  @Test
  void theUserMayVouchForTheOrder() throws Exception {
    run("INSERT INTO t VALUES (1, 10, 1)");
    sql.getConfig().set("table.exec.sink.upsert-materialize", "NONE");
    run("INSERT INTO bare " + JOINED);
    assertThat(run("SELECT * FROM keyed")).containsExactly("+I[1, 10]");
  }

  /** The first of three falls to the last rank, so the other two move up. */
  @Test
  void aTopNOverUpdatesNeedsItsRowNumberInTheKeyOrLeftOut() throws Exception {
    sql.getConfig().set("table.exec.sink.require-on-conflict", "false");
    run("INSERT INTO t VALUES (1, 30, 0), (2, 20, 0), (3, 10, 0), (1, -25, 0)");
    String ranked =
        "INSERT INTO keyed SELECT %s FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY b DESC) n FROM "
            + SUMS
            + ") WHERE n <= 3";
    String wrong = ranked.formatted("a, n");
    assertThatThrownBy(() -> run(wrong))
        .hasStackTraceContaining("row number is not in the key (a)");

    run(ranked.formatted("CAST(n AS INT), a"));
    assertThat(run("SELECT * FROM keyed"))
        .containsExactlyInAnyOrder("+I[1, 2]", "+I[2, 3]", "+I[3, 1]");
    run("ALTER TABLE keyed SET ('write.upsert.enabled'='true')");
    run(ranked.formatted("a, b"));
    assertThat(run("SELECT * FROM keyed"))
        .containsExactlyInAnyOrder("+I[1, 5]", "+I[2, 20]", "+I[3, 10]");
  }
}
