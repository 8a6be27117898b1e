package dev.frazil.spark;

import dev.frazil.oracle.Script;
import dev.frazil.oracle.SlowRows;
import dev.frazil.servers.Rest;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The same SQL through Frazil and the official connector. */
class ScriptTest {
  private static Script.Side side(String catalog, Function<String, Dataset<Row>> session) {
    return new Script.Side(
        catalog,
        Session.WAREHOUSE.resolve(Session.newName()),
        sql -> Session.text(session.apply(sql)));
  }

  private static void compare(List<String> statements, int version, SparkSession ours) {
    Script.compare(
        statements,
        version,
        side("frazil", ours::sql),
        side("default_iceberg", Official.newSession()));
  }

  @ParameterizedTest
  @CsvSource({
    "evolution, 2",
    "procedures, 2",
    "imports, 2",
    "summaries, 2",
    "joins, 2",
    "create, 3",
    "alter, 2",
    "overwrite, 2",
    "layout, 2",
    "branches, 2",
    "metadata, 3",
    "history, 2",
    "publish, 2",
    "changelog, 2",
    "functions, 2",
    "aggregates, 3"
  })
  @SlowRows({
    "layout, 1",
    "evolution, 1",
    "publish, 1",
    "procedures, 1",
    "imports, 1",
    "create, 2",
    "overwrite, 3",
    "metadata, 2",
    "aggregates, 2"
  })
  void bothConnectorsAgree(String script, int version) {
    compare(Script.read(getClass(), script), version, Session.FOR_UPDATES.newSession());
  }

  @ParameterizedTest
  @CsvSource({"rows, copy-on-write, 2", "rows, merge-on-read, 3", "lineage, merge-on-read, 3"})
  @SlowRows({"rows, copy-on-write, 1", "rows, merge-on-read, 2"})
  void rowLevelCommandsAgree(String script, String mode, int version) {
    compare(
        Script.read(getClass(), script).stream().map(sql -> sql.replace("$mode", mode)).toList(),
        version,
        Session.FOR_UPDATES.newSession());
  }

  /** A session whose session catalog is of this class, over a database of its own. */
  private static Script.Side sessionCatalog(String type, Path folder) {
    SparkSession session = Session.SPARK.newSession();
    String key = "spark.sql.catalog.spark_catalog";
    session.conf().set(key, type);
    session.conf().set(key + ".type", "jdbc");
    session.conf().set(key + ".uri", "jdbc:sqlite:" + folder.resolve(type));
    session.conf().set(key + ".warehouse", Session.WAREHOUSE.toString());
    return side("spark_catalog", session::sql);
  }

  @Test
  @Tag(Official.IN_PROCESS)
  void snapshotsAndMigrationsAgree(@TempDir Path folder) {
    Script.compare(
        Script.read(getClass(), "migration"),
        2,
        sessionCatalog(FrazilSessionCatalog.class.getName(), folder),
        sessionCatalog("org.apache.iceberg.spark.SparkSessionCatalog", folder));
  }

  @Test
  void viewsAgree() {
    String ours = Session.newName();
    String theirs = Session.newName();
    Official.addCatalog(ours, FrazilCatalog.class.getName(), Rest.properties());
    Official.addCatalog(theirs, Official.CATALOG, Rest.properties());
    Script.compare(
        Script.read(getClass(), "views"),
        2,
        side(ours, Session.SPARK::sql),
        side(theirs, Official::sql));
  }

  /** On Spark 3, Frazil keeps lineage by merging on read, whatever the table says. */
  @ParameterizedTest
  @ValueSource(strings = {"rows", "lineage"})
  @Tag("slow")
  void copyOnWriteAgreesOnVersion3(String script) {
    List<String> statements =
        Script.read(getClass(), script).stream()
            .map(sql -> sql.replace("$mode", "copy-on-write"))
            .toList();
    if (Session.IS_SPARK_4) {
      compare(statements, 3, Session.FOR_UPDATES.newSession());
    } else {
      Script.compare(
          statements,
          3,
          side("frazil", Session.FOR_UPDATES::sql),
          side("default_iceberg", Official::sql),
          line -> !line.matches("t (operations|partition) .*"));
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  @Tag(Official.IN_PROCESS)
  @Tag("slow")
  void theExtensionsWorkAloneAndAfterTheOfficialOnes(boolean isAlone) {
    SparkSession session =
        Session.with(
            isAlone
                ? List.of(new FrazilSparkSessionExtensions())
                : List.of(new FrazilSparkSessionExtensions(), new IcebergSparkSessionExtensions()));
    compare(Script.read(getClass(), "layout"), 3, session);
    compare(Script.read(getClass(), "branches"), Session.IS_SPARK_4 ? 3 : 2, session);
  }
}
