package dev.frazil.spark;

import static dev.frazil.spark.Session.SPARK;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.servers.Rest;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.Schema;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.catalog.ViewCatalog;
import org.apache.iceberg.types.Types;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Views that a catalog stores, shared with the official connector. */
class CatalogViewTest {
  private final String db = Session.newName();

  /** Returns the full name of the namespace. Each kind reaches the same database. */
  private String configure(String kind) {
    Map<String, String> properties =
        kind.equals("jdbc") ? new HashMap<>(Rest.BACKEND) : Rest.properties();
    if (kind.equals("java")) {
      properties.put("catalog-impl", RemoteTest.Custom.class.getName());
    }
    String name = kind.equals("jdbc") ? properties.remove("catalog-name") : Session.newName();
    Official.addCatalog(name, FrazilCatalog.class.getName(), properties);
    SPARK.sql("CREATE NAMESPACE " + name + "." + db);
    return name + "." + db;
  }

  private String official() {
    String name = Session.newName();
    Official.addCatalog(name, Official.CATALOG, Rest.properties());
    return name + "." + db;
  }

  private static List<String> run(String namespace, String statement) {
    return Session.run(SPARK, statement.replace("$db", namespace));
  }

  @ParameterizedTest
  @ValueSource(strings = {"rest", "jdbc", "java"})
  void eitherConnectorTakesUpTheOthersView(String kind) {
    String ours = configure(kind);
    String theirs = official();
    run(ours, "CREATE VIEW $db.v (n COMMENT 'cold') TBLPROPERTIES ('a'='1') AS SELECT 1 + 1");
    assertThat(Session.text(Official.table(theirs + ".v"))).containsExactly("[2]");
    assertThat(run(ours, "DESCRIBE $db.v"))
        .isEqualTo(Session.text(Official.sql("DESCRIBE " + theirs + ".v")));

    Official.sql("CREATE OR REPLACE VIEW " + theirs + ".v AS SELECT 'ice' AS word, 3 AS n");
    assertThat(run(ours, "SELECT n, word FROM $db.v")).containsExactly("[3,ice]");
    run(ours, "CREATE VIEW IF NOT EXISTS $db.v AS SELECT 4 AS n");
    run(ours, "ALTER VIEW $db.v SET TBLPROPERTIES ('b'='it\\'s')");
    run(ours, "ALTER VIEW $db.v RENAME TO $db.w");
    assertThat(Session.text(Official.sql("SHOW TBLPROPERTIES " + theirs + ".w")))
        .contains("[b,it's]");
    assertThat(Session.text(Official.table(theirs + ".w"))).containsExactly("[ice,3]");

    String moved =
        Official.sql("SHOW TBLPROPERTIES " + theirs + ".w ('location')").first().getString(1)
            + "-moved";
    run(
        ours,
        "CREATE OR REPLACE VIEW $db.w TBLPROPERTIES ('location'='" + moved + "') AS SELECT 5 AS n");
    assertThat(Session.text(Official.sql("SHOW TBLPROPERTIES " + theirs + ".w")))
        .contains("[location," + moved + "]");
    assertThat(Session.text(Official.table(theirs + ".w"))).containsExactly("[5]");
    assertThat(run(ours, "SHOW VIEWS IN $db LIKE 'w'")).containsExactly("[" + db + ",w,false]");
    assertThat(run(ours, "SHOW TABLES IN $db")).isEmpty();
    run(ours, "DROP VIEW $db.w");
    run(ours, "DROP VIEW IF EXISTS $db.w");
    assertThat(Official.sql("SHOW VIEWS IN " + theirs).where("NOT isTemporary").count()).isZero();
  }

  @Test
  void aViewFollowsItsTableAndRefusesWhatCouldNotLast() {
    String ours = configure("rest");
    run(ours, "CREATE TABLE $db.t AS SELECT 1 AS id");
    run(ours, "CREATE VIEW $db.a AS SELECT * FROM $db.t");
    run(ours, "CREATE VIEW $db.b AS SELECT id * 10 AS ten FROM $db.a");
    run(ours, "ALTER TABLE $db.t ADD COLUMN name STRING FIRST");
    run(ours, "INSERT INTO $db.t VALUES ('x', 2)");
    assertThat(run(ours, "SELECT * FROM $db.b")).containsExactlyInAnyOrder("[10]", "[20]");

    SPARK.range(1).createOrReplaceTempView(db);
    Map.of(
            "CREATE VIEW $db.c AS SELECT * FROM " + db,
            "temporary view",
            "CREATE OR REPLACE VIEW $db.a AS SELECT (SELECT max(ten) FROM $db.b) AS id",
            "itself",
            "CREATE VIEW $db.t AS SELECT 1 AS id",
            "exists",
            "CREATE VIEW frazil.db." + db + " AS SELECT 1 AS id",
            "cannot hold views")
        .forEach(
            (sql, cause) -> assertThatThrownBy(() -> run(ours, sql)).hasMessageContaining(cause));
    SPARK.catalog().dropTempView(db);
  }

  @Test
  void aQueryThatAnotherEngineHasReplacedIsMatchedByPosition() {
    String ours = configure("rest");
    run(ours, "CREATE VIEW $db.v AS SELECT 1 AS a, 2 AS b");
    var view =
        ((ViewCatalog) CatalogUtil.buildIcebergCatalog("o", Rest.properties(), null))
            .loadView(TableIdentifier.of(db, "v"));
    view.replaceVersion()
        .withSchema(
            new Schema(
                optional(1, "b", Types.IntegerType.get()),
                optional(2, "a", Types.IntegerType.get())))
        .withDefaultNamespace(Namespace.of(db))
        .withQuery("spark", "SELECT 2 * 10 AS b, 1 AS a")
        .commit();
    assertThat(run(ours, "SELECT a, b FROM $db.v")).containsExactly("[1,20]");
  }

  @Test
  void aNewNameIsCompletedFromTheCurrentNamespace() {
    String ours = configure("rest");
    SparkSession session = SPARK.newSession();
    String key = "spark.sql.catalog." + ours.substring(0, ours.indexOf('.'));
    session.conf().set(key, FrazilCatalog.class.getName());
    Rest.properties().forEach((name, value) -> session.conf().set(key + "." + name, value));
    session.sql("CREATE NAMESPACE " + ours + "_2");
    session.sql("CREATE VIEW " + ours + ".v AS SELECT 1 AS a");
    session.sql("USE " + ours + "_2");
    session.sql("ALTER VIEW " + ours + ".v RENAME TO w");
    assertThat(run(ours, "SELECT * FROM $db_2.w")).containsExactly("[1]");
  }

  @Test
  void theSessionCatalogStoresItsViewsInTheIcebergCatalog() {
    configure("rest");
    SparkSession session = SPARK.newSession();
    String key = "spark.sql.catalog.spark_catalog";
    session.conf().set(key, FrazilSessionCatalog.class.getName());
    Rest.properties().forEach((name, value) -> session.conf().set(key + "." + name, value));
    session.sql("CREATE NAMESPACE IF NOT EXISTS " + db);
    session.sql("CREATE VIEW " + db + ".v AS SELECT 7 AS n");
    assertThat(Session.run(session, "SELECT * FROM " + db + ".v")).containsExactly("[7]");
    assertThat(Session.text(Official.table(official() + ".v"))).containsExactly("[7]");
  }
}
