package dev.frazil.flink;

import dev.frazil.oracle.Script;
import dev.frazil.oracle.SlowRows;
import dev.frazil.servers.Rest;
import java.nio.file.Path;
import java.util.Map;
import java.util.UUID;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableEnvironment;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The same SQL through Frazil and the official connector. */
class ScriptTest {
  @TempDir Path folder;

  /** Both connectors' catalogs of this kind are called {@code rest}, each in its own session. */
  private static String catalogOverRest(String connector) {
    Map<String, String> properties = Rest.properties();
    properties.put("type", connector);
    return "CREATE CATALOG rest WITH (" + Cluster.options(properties) + ")";
  }

  private Script.Side overRest(String connector) throws Exception {
    Script.Engine engine = side(connector).engine();
    engine.run(catalogOverRest(connector));
    String namespace = "d" + UUID.randomUUID().toString().replace("-", "");
    return new Script.Side("rest", folder.resolve(namespace), engine);
  }

  private Script.Side side(String catalog) {
    var env =
        new StreamExecutionEnvironment(
            Cluster.configuration().set(ExecutionOptions.RUNTIME_MODE, RuntimeExecutionMode.BATCH));
    TableEnvironment sql = Cluster.tables(env, folder);
    return new Script.Side(
        catalog, folder.resolve("of_" + catalog), statement -> Cluster.run(sql, statement));
  }

  @ParameterizedTest
  @CsvSource({"create, 2", "alter, 2", "overwrite, 2", "metadata, 2", "history, 2"})
  @SlowRows({"overwrite, 1", "overwrite, 3"})
  void bothConnectorsAgree(String script, int version) {
    Script.compare(
        Script.read(getClass(), script).stream().map(ScriptTest::forThisLine).toList(),
        version,
        side("frazil"),
        side("iceberg"));
  }

  @Test
  @Tag("official-views")
  void viewsAgree() throws Exception {
    Script.compare(Script.read(getClass(), "views"), 2, overRest("frazil"), overRest("iceberg"));
  }

  /** The official connector for Flink 1.20 ignores a table's comment and a column's position. */
  private static String forThisLine(String statement) {
    return Cluster.IS_FLINK_1
        ? statement.replaceAll("COMMENT 'the first'| AFTER \\w+| FIRST", "")
        : statement;
  }
}
