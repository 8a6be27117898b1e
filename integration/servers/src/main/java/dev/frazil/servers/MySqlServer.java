package dev.frazil.servers;

import static dev.frazil.servers.Program.HOST;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.util.ArrayList;
import java.util.List;

/** A MySQL or MariaDB server on loopback, with one empty database. */
public final class MySqlServer {
  public static final String DATABASE = "lake";

  private MySqlServer() {}

  /**
   * Returns its port once it takes connections.
   *
   * @param server {@code mysql} or {@code mariadb}
   */
  public static int start(String server, String user, String password, String... settings) {
    Path folder = Program.folder();
    List<String> command =
        new ArrayList<>(List.of(Program.installed(server, server + "d"), "--no-defaults"));
    command.addAll(
        List.of(
            "--datadir=" + folder.resolve("data"), "--user=" + System.getProperty("user.name")));
    List<String> install = new ArrayList<>(command);
    if (server.equals("mysql")) {
      install.add("--initialize-insecure");
      command.add("--mysqlx=OFF");
    } else {
      install.set(0, "mariadb-install-db");
    }
    new Program(install).finish();
    String setUp =
        """
        CREATE DATABASE %s;
        CREATE USER %s@'%s' IDENTIFIED BY '%s';
        GRANT ALL ON *.* TO %2$s@'%3$s';
        """
            .formatted(DATABASE, user, HOST, password);
    try {
      command.add("--init-file=" + Files.writeString(folder.resolve("set-up.sql"), setUp));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    int port = Program.freePort();
    command.addAll(
        List.of(
            "--bind-address=" + HOST, "--port=" + port, "--socket=socket", "--skip-name-resolve"));
    command.addAll(List.of(settings));
    new Program(command)
        .await(
            () -> {
              DriverManager.getConnection(uri(server, port), user, password).close();
              return true;
            });
    return port;
  }

  public static String uri(String server, int port) {
    return "jdbc:%s://%s:%d/%s".formatted(server, HOST, port, DATABASE);
  }
}
