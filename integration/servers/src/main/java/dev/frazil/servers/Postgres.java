package dev.frazil.servers;

import com.sun.security.auth.module.UnixSystem;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.util.ArrayList;
import java.util.List;

/** A PostgreSQL server on loopback. */
public final class Postgres {
  private Postgres() {}

  /** Returns its port once it takes connections. */
  public static int start(String user, String password, String... settings) throws IOException {
    String data = "-D" + Program.folder();
    Path secret = Files.writeString(Program.folder().resolve("password"), password);
    program(
            "initdb",
            List.of(data, "--pwfile=" + secret, "-U" + user, "-Ascram-sha-256", "-EUTF8", "-N"))
        .finish();
    int port = Program.freePort();
    List<String> arguments =
        new ArrayList<>(List.of(data, "-h" + Program.HOST, "-p" + port, "-k", "", "-F"));
    arguments.addAll(List.of(settings));
    program("postgres", arguments)
        .await(
            () -> {
              DriverManager.getConnection(uri(port), user, password).close();
              return true;
            });
    return port;
  }

  public static String uri(int port) {
    return "jdbc:postgresql://" + Program.HOST + ":" + port + "/postgres";
  }

  /** PostgreSQL refuses to run as root, so root becomes another user in a namespace of its own. */
  private static Program program(String name, List<String> arguments) {
    List<String> command =
        new ArrayList<>(
            new UnixSystem().getUid() == 0 ? List.of("unshare", "--map-user=1000") : List.of());
    command.add(Program.installed("postgresql", name));
    command.addAll(arguments);
    return new Program(command);
  }
}
