package dev.frazil.flink;

import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.graph.StreamNode;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What Flink's planner does with a table, beyond one plain scan or insert. */
class PlannerTest {
  private static final Schema PAIRS =
      new Schema(
          optional(1, "a", Types.IntegerType.get()),
          optional(2, "b", Types.IntegerType.get()),
          optional(3, "c", Types.IntegerType.get()));

  @TempDir Path folder;
  private StreamExecutionEnvironment env;
  private StreamTableEnvironment sql;
  private Table table;
  private long first;

  @BeforeEach
  void open() {
    env = new StreamExecutionEnvironment(Cluster.configuration());
    sql = Cluster.tables(env, folder);
    sql.useCatalog("frazil");
    table = Tables.create(folder.resolve("default/t"), PAIRS, 2);
    first = append(1, 10);
  }

  private long append(Integer a, Integer b) {
    Record row = GenericRecord.create(PAIRS);
    row.set(0, a);
    row.set(1, b);
    Tables.append(table, List.of(row));
    return table.currentSnapshot().snapshotId();
  }

  private List<String> run(String statement) throws Exception {
    return Cluster.run(sql, statement);
  }

  private void declare(String name, String columns, String iceberg) throws Exception {
    run(
        """
        CREATE TEMPORARY TABLE %s (%s) WITH ('connector'='frazil', 'catalog-name'='lake',
          'catalog-type'='hadoop', 'warehouse'='%s', 'catalog-table'='%s')"""
            .formatted(name, columns, folder, iceberg));
  }

  /** Flink merges the scans that differ only in their columns. */
  @ParameterizedTest
  @ValueSource(strings = {"t", "declared"})
  void mergedScansKeepTheirTableAndTheirHints(String name) throws Exception {
    declare("declared", "a INT, b INT, c INT", "t");
    long second = append(2, 20);
    append(3, 30);
    String old = "%s /*+ OPTIONS('snapshot-id'='%d') */".formatted(name, first);
    String newer = "%s /*+ OPTIONS('snapshot-id'='%d') */".formatted(name, second);
    List<String> scans = new ArrayList<>();
    for (String from : List.of(old, name, newer)) {
      for (String column : List.of("a", "b")) {
        scans.add("SELECT %d, %s FROM %s".formatted(scans.size() / 2, column, from));
      }
    }
    assertThat(run(String.join(" UNION ALL ", scans)))
        .containsExactlyInAnyOrder(
            "+I[0, 1]",
            "+I[0, 10]",
            "+I[1, 1]",
            "+I[1, 10]",
            "+I[1, 2]",
            "+I[1, 20]",
            "+I[1, 3]",
            "+I[1, 30]",
            "+I[2, 1]",
            "+I[2, 10]",
            "+I[2, 2]",
            "+I[2, 20]");
  }

  @Test
  void mergedScansOfATemporaryTableDoNotReadItsNamesakeInTheCatalog() throws Exception {
    run("CREATE TABLE other (a INT, b INT, c INT)");
    declare("other", "a INT, b INT, c INT", "t");
    assertThat(run("SELECT a FROM other UNION ALL SELECT b FROM other"))
        .containsExactlyInAnyOrder("+I[1]", "+I[10]");
  }

  @Test
  void aValueThatItsDeclaredTypeCannotHoldIsAnError() throws Exception {
    append(300, null);
    declare("narrow", "a TINYINT", "t");
    declare("required", "b INT NOT NULL", "t");
    assertThatThrownBy(() -> run("SELECT a FROM narrow"))
        .hasStackTraceContaining("300 in a column that is declared TINYINT");
    assertThatThrownBy(() -> run("SELECT b FROM required"))
        .hasStackTraceContaining("`b` is declared NOT NULL");
  }

  @Test
  void scanParallelismIsHonoured() throws Exception {
    run("ALTER TABLE t SET ('scan.parallelism'='3')");
    sql.createStatementSet().addInsertSql("INSERT INTO t SELECT * FROM t").attachAsDataStream();
    assertThat(env.getStreamGraph().getStreamNodes())
        .filteredOn(node -> node.getOperatorName().startsWith("Source"))
        .extracting(StreamNode::getParallelism)
        .containsExactly(3);
  }

  @Test
  void aLookupSeesTheRowsFromBeforeTheStartOfTheTablesStream() throws Exception {
    long second = append(2, 20);
    run(
        "CREATE TEMPORARY TABLE dim WITH ('streaming'='true', 'start-snapshot-id'='%d') LIKE t"
            .formatted(second));
    assertThat(
            run(
                "SELECT d.b FROM (SELECT a, PROCTIME() AS now FROM t) e JOIN dim FOR SYSTEM_TIME AS OF e.now d ON e.a = d.a"))
        .containsExactlyInAnyOrder("+I[10]", "+I[20]");
  }

  @Test
  void replacingATableByAQueryOfItselfIsRefusedBeforeItIsDropped() throws Exception {
    assertThatThrownBy(() -> run("CREATE OR REPLACE TABLE t AS SELECT * FROM t WHERE a > 0"))
        .hasStackTraceContaining("before its query reads them");
    Rows.assertSame(Rows.read(table), List.of(Rows.row(1, 10, null)));
    run("CREATE TABLE copy (a INT)");
    run("REPLACE TABLE copy AS SELECT b FROM t");
    run("DROP TABLE t");
    assertThat(run("SELECT * FROM copy")).containsExactly("+I[10]");
  }

  @Test
  void replacingATableThroughAViewOfATableObjectIsRefusedToo() throws Exception {
    sql.createTemporaryView("planned", sql.sqlQuery("SELECT * FROM t"));
    sql.createTemporaryView("named", sql.from("t"));
    for (String view : List.of("named", "planned")) {
      assertThatThrownBy(() -> run("CREATE OR REPLACE TABLE t AS SELECT * FROM " + view))
          .hasStackTraceContaining("before its query reads them");
    }
    assertThat(run("SELECT a FROM planned")).containsExactly("+I[1]");
    assertThatThrownBy(() -> run("REPLACE TABLE t AS SELECT * FROM planned"))
        .hasStackTraceContaining("before its query reads them");
    assertThat(run("SELECT a FROM t")).containsExactly("+I[1]");
    run("DROP TABLE t");
    run("CREATE TABLE t AS SELECT 2 AS a");
    assertThat(run("SELECT * FROM t")).containsExactly("+I[2]");
  }

  @Test
  void aLookupGoesOnWhenAPropertyOfItsTableIsUnset() throws Exception {
    table.updateProperties().set("etl.last-run", "monday").commit();
    var plan =
        sql.toDataStream(
            sql.sqlQuery(
                "SELECT d.b FROM (SELECT 1 AS a, PROCTIME() AS now) e JOIN t FOR SYSTEM_TIME AS OF e.now d ON e.a = d.a"));
    table.updateProperties().remove("etl.last-run").commit();
    assertThat(plan.executeAndCollect(2)).extracting(String::valueOf).containsExactly("+I[10]");
  }
}
