package dev.frazil.servers;

import java.lang.management.ManagementFactory;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Spark with the official connector, in a JVM of its own. It starts on first use. */
public final class OfficialSpark {
  /** That of its path catalog {@code lake}. */
  public static final Path WAREHOUSE = Program.folder();

  private static final URI ENDPOINT = start();

  private OfficialSpark() {}

  private static URI start() {
    int port = Program.freePort();
    List<String> command =
        new ArrayList<>(
            List.of(
                Program.inJdk("java"), "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"));
    ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(flag -> flag.startsWith("--add-opens"))
        .forEach(command::add);
    command.addAll(
        List.of(
            "-Djava.io.tmpdir=" + Program.folder(),
            "-Dsun.net.httpserver.idleInterval=3600",
            "-cp",
            Program.location("spark.classpath"),
            "dev.frazil.servers.SparkServer",
            Integer.toString(port),
            WAREHOUSE.toString()));
    new Program(command).awaitPort(port);
    return URI.create("http://" + Program.HOST + ":" + port);
  }

  public static void sql(String statement) {
    send(new Request("POST", "/").withBody(statement));
  }

  /** Runs a statement in a named session, saves its rows as Parquet, and names their columns. */
  public static List<String> query(String session, String statement, Path result) {
    return send(new Request("POST", "/")
            .withHeader("session", session)
            .withHeader("result", result.toString())
            .withBody(statement))
        .lines()
        .toList();
  }

  private static String send(Request request) {
    Reply reply = request.sendTo(ENDPOINT);
    if (reply.status() != 200) {
      throw new IllegalStateException(request.body() + " failed: " + reply.body());
    }
    return reply.body();
  }
}
