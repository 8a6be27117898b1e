package dev.frazil.examples;

import dev.frazil.servers.MySqlServer;
import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.List;

/** Mirrors MariaDB, with large values, times of over a day and decimals of 65 digits. */
public final class RunMariaDb extends Mirroring {
  public static void main(String[] args) throws IOException, SQLException {
    new RunMariaDb().run();
  }

  @Override
  Connection start(List<String> settings) throws SQLException {
    System.out.println("Starting MariaDB");
    int port =
        MySqlServer.start(
            "mariadb", USER, PASSWORD, "--log-bin=log", "--binlog-format=ROW", "--server-id=1");
    settings.addAll(
        List.of(
            "connector.class=io.debezium.connector.mariadb.MariaDbConnector",
            "database.port=" + port,
            "database.server.id=2",
            "database.include.list=" + namespace(),
            "schema.history.internal.kafka.bootstrap.servers=" + pipeline.brokers,
            "schema.history.internal.kafka.topic=history"));
    return DriverManager.getConnection(MySqlServer.uri("mariadb", port), USER, PASSWORD);
  }

  @Override
  String namespace() {
    return MySqlServer.DATABASE;
  }

  @Override
  String tables() {
    return """
        CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, since date, contract longtext, spoke time(6), credit decimal(65, 30));
        CREATE TABLE orders (id bigint PRIMARY KEY, customer int, total decimal(12, 2), at datetime(6));
        CREATE TABLE stock (site varchar(9), item int, count int, PRIMARY KEY (site, item));
        INSERT INTO customers (id, name, since) SELECT i, concat('customer ', i), DATE '2020-01-01' + INTERVAL i DAY FROM %1$s;
        INSERT INTO orders SELECT i, i %% 100, i / 7.0, now(6) FROM %1$s;
        INSERT INTO stock SELECT concat('site ', i %% 3), i, i FROM %1$s;
        UPDATE customers SET contract = repeat(md5(name), 300), spoke = '838:00:00.000001', credit = concat(repeat('9', 35), '.', id)
          WHERE id %% 7 = 0;
        UPDATE customers SET spoke = '-25:00:00.500001' WHERE id %% 11 = 0"""
        .formatted(numbers(ROWS));
  }

  @Override
  String numbers(int count) {
    return "(SELECT CAST(seq AS SIGNED) AS i FROM seq_1_to_" + count + ") numbers";
  }

  @Override
  Object mirrored(ResultSet row, int column) throws SQLException {
    ResultSetMetaData columns = row.getMetaData();
    return switch (columns.getColumnTypeName(column)) {
      case "DATE" -> row.getObject(column, LocalDate.class);
      case "DATETIME" -> row.getObject(column, LocalDateTime.class);
      case "DECIMAL" ->
          columns.getPrecision(column) > 38 ? row.getString(column) : row.getObject(column);
      case "TIME", "LONGTEXT" -> row.getString(column);
      default -> row.getObject(column);
    };
  }
}
