package dev.frazil.examples;

import dev.frazil.oracle.Rows;
import dev.frazil.servers.Postgres;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Mirrors a PostgreSQL database through Debezium, Kafka and {@code PostgresToIceberg}. It kills
 * Debezium and Flink once in the snapshot and once in the log, and compares every row.
 */
public final class RunPostgres {
  private static final String PASSWORD = "ice";
  private static final int ROWS = 4000;

  /** What PostgreSQL's driver gives for infinities, and what a mirror has in their place. */
  private static final Map<Object, Object> INFINITIES =
      Map.of(
          LocalDate.MAX,
          LocalDate.parse("+294247-01-10"),
          LocalDate.MIN,
          LocalDate.parse("-290308-12-22"),
          OffsetDateTime.MAX,
          OffsetDateTime.parse("+294247-01-10T04:00:25.200Z"));

  private final Pipeline pipeline = new Pipeline();
  private final Statement database;
  private final String[] debeziumSettings;
  private final List<String> tables = new ArrayList<>(List.of("customers", "orders", "stock"));
  private Program debezium;
  private Program flink;

  private RunPostgres() throws IOException, SQLException {
    System.out.println("Starting PostgreSQL");
    int port = Postgres.start("ice", PASSWORD, "-cwal_level=logical");
    database = DriverManager.getConnection(Postgres.uri(port), "ice", PASSWORD).createStatement();
    debeziumSettings =
        new String[] {
          pipeline.file(
              "bootstrap.servers=" + pipeline.brokers,
              "listeners=http://" + Program.HOST + ":" + Program.freePort(),
              "key.converter=org.apache.kafka.connect.json.JsonConverter",
              "value.converter=org.apache.kafka.connect.json.JsonConverter",
              "offset.storage.file.filename=" + pipeline.folder.resolve("offsets"),
              "offset.flush.interval.ms=1000",
              "plugin.discovery=service_load"),
          pipeline.file(
              "name=shop",
              "connector.class=io.debezium.connector.postgresql.PostgresConnector",
              "plugin.name=pgoutput",
              "topic.prefix=shop",
              "database.hostname=" + Program.HOST,
              "database.port=" + port,
              "database.user=ice",
              "database.password=" + PASSWORD,
              "database.dbname=postgres")
        };
  }

  public static void main(String[] args) throws IOException, SQLException {
    new RunPostgres().run();
    System.exit(0);
  }

  private void run() throws IOException, SQLException {
    // A contract is so large that PostgreSQL leaves it out of the updates that do not change it.
    database.execute(
        """
        CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, since date);
        CREATE TABLE orders (id bigint PRIMARY KEY, customer int, total numeric(12, 2), at timestamptz);
        CREATE TABLE stock (site text, item int, count int, PRIMARY KEY (site, item));
        INSERT INTO customers SELECT i, 'customer ' || i, DATE '2020-01-01' + i FROM generate_series(1, %1$d) i;
        INSERT INTO orders SELECT i, i %% 100, i / 7.0, now() FROM generate_series(1, %1$d) i;
        INSERT INTO stock SELECT 'site ' || i %% 3, i, i FROM generate_series(1, %1$d) i;
        ALTER TABLE customers ADD contract text, ADD ends date, ADD blocked_until timestamptz;
        ALTER TABLE customers ALTER contract SET STORAGE EXTERNAL;
        UPDATE customers SET contract = repeat(md5(name), 300), ends = 'infinity', blocked_until = 'infinity'
          WHERE id %% 7 = 0;
        UPDATE customers SET ends = '-infinity' WHERE id %% 11 = 0"""
            .formatted(ROWS));
    System.out.printf("Three tables hold %,d rows. Starting Debezium and Flink%n", 3 * ROWS);
    // Slowly, so that the kill comes in time on a busy machine too.
    start(100);
    flink.await(() -> mirroredRows() > 0);
    kill();
    if (mirroredRows() == 3 * ROWS) {
      throw new IllegalStateException("The snapshot was over before the kill");
    }
    System.out.printf("Killed both in the snapshot, after %,d rows%n", mirroredRows());
    start(1000);
    awaitEqual("The snapshot is mirrored");

    change(1);
    database.execute(
        """
        CREATE TABLE returns (order_id bigint PRIMARY KEY, refunded boolean);
        INSERT INTO returns SELECT id, id % 20 = 0 FROM orders WHERE id % 10 = 0;
        ALTER TABLE customers ADD COLUMN rating double precision;
        UPDATE customers SET rating = id / 3.0 WHERE id % 5 = 0""");
    tables.add("returns");
    awaitEqual("So are updates, deletes, a fourth table and a new column, with no restart");

    List<List<Object>> before = pipeline.rows("public", "orders");
    for (int round = 2; round < 8; round++) {
      change(round);
    }
    flink.await(() -> !new HashSet<>(before).containsAll(pipeline.rows("public", "orders")));
    kill();
    if (isEqual()) {
      throw new IllegalStateException("The log was mirrored before the kill");
    }
    System.out.println("Killed both in the log, with changes still to come");
    change(8);
    start(1000);
    awaitEqual("Every table equals its source");
    System.out.println("The tables are in " + pipeline.warehouse);
  }

  private void start(int rowsPerSecond) throws IOException {
    debezium =
        Pipeline.java(
            "connect", "org.apache.kafka.connect.cli.ConnectStandalone", debeziumSettings);
    flink = pipeline.job("PostgresToIceberg", "--rate", Integer.toString(rowsPerSecond));
  }

  private void kill() {
    flink.kill();
    debezium.kill();
  }

  private void change(int round) throws SQLException {
    database.execute(
        """
        UPDATE orders SET total = total + 1, at = now() WHERE id %% 4 = %1$d %% 4;
        DELETE FROM orders WHERE id %% 50 = %1$d;
        INSERT INTO orders SELECT %1$d * 100000 + i, i, -i, NULL FROM generate_series(1, 100) i;
        UPDATE stock SET site = 'moved' WHERE item %% 40 = %1$d;
        UPDATE customers SET name = upper(name) WHERE id %% 30 = %1$d"""
            .formatted(round));
  }

  private int mirroredRows() {
    return tables.stream().mapToInt(table -> pipeline.rows("public", table).size()).sum();
  }

  private void awaitEqual(String news) {
    flink.await(this::isEqual);
    System.out.printf("%s: %,d rows%n", news, mirroredRows());
  }

  private boolean isEqual() throws SQLException {
    for (String table : tables) {
      List<List<Object>> mirror = pipeline.rows("public", table);
      Set<List<Object>> source = source(table);
      if (mirror.size() != source.size() || !source.equals(new HashSet<>(mirror))) {
        return false;
      }
    }
    return true;
  }

  private Set<List<Object>> source(String table) throws SQLException {
    Set<List<Object>> rows = new HashSet<>();
    try (ResultSet result = database.executeQuery("SELECT * FROM " + table)) {
      while (result.next()) {
        Object[] row = new Object[result.getMetaData().getColumnCount()];
        for (int column = 1; column <= row.length; column++) {
          row[column - 1] =
              switch (result.getMetaData().getColumnTypeName(column)) {
                case "date" -> result.getObject(column, LocalDate.class);
                case "timestamptz" -> result.getObject(column, OffsetDateTime.class);
                default -> result.getObject(column);
              };
        }
        Arrays.setAll(
            row, at -> row[at] == null ? null : INFINITIES.getOrDefault(row[at], row[at]));
        rows.add(Rows.row(row));
      }
    }
    return rows;
  }
}
