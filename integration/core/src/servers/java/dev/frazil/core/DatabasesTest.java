package dev.frazil.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.frazil.bridge.Catalog;
import dev.frazil.bridge.TableHandle;
import dev.frazil.servers.MySqlServer;
import dev.frazil.servers.Postgres;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The JDBC catalog on database servers. */
class DatabasesTest {
  private static final String PASSWORD = "black ice&=%";

  private static Connection connect(Map<String, String> catalog) throws SQLException {
    return DriverManager.getConnection(catalog.get("uri"), "ice", PASSWORD);
  }

  /** Has Frazil make the catalog's tables in a database. */
  private static Map<String, String> catalog(String uri, String layout) {
    Map<String, String> properties =
        Map.of(
            "type",
            "jdbc",
            "catalog-name",
            "lake",
            "uri",
            uri,
            "jdbc.user",
            "ice",
            "jdbc.password",
            PASSWORD,
            "jdbc.schema-version",
            layout,
            "warehouse",
            Program.folder().toString());
    assertThat(Catalog.of(properties).listNamespaces(List.of())).isEmpty();
    return properties;
  }

  private static Map<String, String> startPostgres() {
    try {
      return catalog(Postgres.uri(Postgres.start("ice", PASSWORD)) + "?currentSchema=public", "V1");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Map<String, String> startMySql(String server, String layout) {
    // Drivers must turn autocommit on.
    int port =
        MySqlServer.start(
            server, "ice", PASSWORD, "--autocommit=0", "--character-set-server=latin1");
    return catalog(MySqlServer.uri(server, port), layout);
  }

  abstract static class Database extends CatalogSuite {
    /** A query for statements that end each other connection of the user. */
    abstract String disconnections();

    @AfterEach
    void closeOfficial() throws Exception {
      ((AutoCloseable) official).close();
    }

    @Test
    void aKilledCommitLeavesBothTablesAtOneCheckpoint() throws IOException {
      new Together(properties(), official, db).killAtEveryStep();
    }

    @Test
    void aLostConnectionIsMadeAgain() throws SQLException {
      TableHandle table = Samples.create(properties(), List.of());
      List<String> statements = new ArrayList<>();
      try (Connection connection = connect(properties());
          Statement statement = connection.createStatement()) {
        try (ResultSet found = statement.executeQuery(disconnections())) {
          while (found.next()) {
            statements.add(found.getString(1));
          }
        }
        for (String sql : statements) {
          statement.execute(sql);
        }
      }
      assertThat(statements).isNotEmpty();
      Samples.append(table, List.of(Samples.row(1)));
      assertThat(Scans.read(table)).containsExactly(Samples.row(1));
    }

    @Test
    @Timeout(20)
    void aWrongPasswordIsNamedAndNotQuoted() {
      Catalog wrong = Catalog.of(Samples.with(properties(), "jdbc.password", "thawed-password"));
      assertThatThrownBy(() -> wrong.listNamespaces(List.of()))
          .hasMessageContaining("`jdbc.password`")
          .hasMessageNotContaining("thawed");
    }
  }

  /** Native SQLite would not see the locks of this JVM's, so Frazil goes through that one. */
  @Nested
  class SqliteInThisJvm extends CatalogSuite {
    private final Path folder = Program.folder();

    @Override
    Map<String, String> properties() {
      String uri = "jdbc:sqlite:" + folder.resolve("db") + "?busy_timeout=20000";
      return Map.of(
          "type", "jdbc", "catalog-name", "lake", "uri", uri, "warehouse", folder.toString());
    }
  }

  @Nested
  class PostgreSql extends Database {
    private static final Map<String, String> PROPERTIES = startPostgres();

    @Override
    Map<String, String> properties() {
      return PROPERTIES;
    }

    @Override
    String disconnections() {
      return "SELECT 'SELECT pg_terminate_backend(' || pid || ', 5000)' FROM pg_stat_activity"
          + " WHERE application_name = 'frazil'";
    }
  }

  @Nested
  class MariaDb extends Database {
    private static final Map<String, String> PROPERTIES = startMySql("mariadb", "V0");

    @Override
    Map<String, String> properties() {
      return PROPERTIES;
    }

    @Override
    String disconnections() {
      return "SELECT CONCAT('KILL ', id) FROM information_schema.processlist"
          + " WHERE user = 'ice' AND id <> CONNECTION_ID()";
    }
  }

  @Nested
  class MySql extends Database {
    private static final Map<String, String> PROPERTIES = startMySql("mysql", "V1");

    @Override
    Map<String, String> properties() {
      return PROPERTIES;
    }

    @Override
    String disconnections() {
      return "SELECT CONCAT('KILL ', id) FROM performance_schema.processlist"
          + " WHERE user = 'ice' AND id <> CONNECTION_ID()";
    }
  }
}
