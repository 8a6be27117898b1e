package dev.frazil.stock;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A standalone session cluster from Flink's own scripts, on loopback. */
final class FlinkCluster implements AutoCloseable {
  private final HttpClient http = HttpClient.newHttpClient();
  private final int port = Program.freePort();
  private final Path home;
  final Program jobManager;
  final Program taskManager;

  /** {@code settings} are lines of its configuration. */
  FlinkCluster(Path folder, boolean withOfficial, int slots, String... settings)
      throws IOException {
    home = install(folder, withOfficial);
    Path file = home.resolve("conf/config.yaml");
    String stock =
        Files.readString(file)
            .replace("port: 6123", "port: " + Program.freePort())
            .replace("numberOfTaskSlots: 1", "numberOfTaskSlots: " + slots);
    Files.writeString(
        file, "%s\nrest.port: %d\n%s\n".formatted(stock, port, String.join("\n", settings)));
    jobManager = start("jobmanager.sh");
    taskManager = start("taskmanager.sh");
    jobManager.await(() -> request("GET", "overview").get("taskmanagers").asInt() == 1);
  }

  /** Copies the distribution into a folder, adds the jars, and returns its home. */
  static Path install(Path folder, boolean withOfficial) throws IOException {
    Path home = Files.createDirectories(folder.resolve("flink"));
    for (String part : List.of("bin", "conf", "lib", "opt", "plugins")) {
      Release.run("cp", "-r", Release.home("flink").resolve(part), home);
    }
    // The SQL client needs this part of the distribution, which PyFlink's copy leaves out.
    Release.run("cp", System.getProperty("flink.gateway"), home.resolve("opt"));
    Files.createDirectories(home.resolve("log"));
    Release.jars("flink", withOfficial, home.resolve("lib"));
    return home;
  }

  private Program start(String script) {
    return Release.start(
        "FLINK_HOME=" + home, "bash", home.resolve("bin").resolve(script), "start-foreground");
  }

  /** Runs a script in the SQL client, and returns what that printed. */
  String sql(String script) throws IOException {
    Path file = Files.writeString(Files.createTempFile(home, "script", ".sql"), script);
    return Release.run(
        "FLINK_HOME=" + home,
        "HOME=" + home,
        "bash",
        home.resolve("bin/sql-client.sh"),
        "-f",
        file);
  }

  JsonNode request(String method, String path) throws IOException, InterruptedException {
    URI uri = URI.create("http://%s:%d/%s".formatted(Program.HOST, port, path));
    HttpRequest request =
        HttpRequest.newBuilder(uri).method(method, HttpRequest.BodyPublishers.noBody()).build();
    return new ObjectMapper()
        .readTree(http.send(request, HttpResponse.BodyHandlers.ofString()).body());
  }

  @Override
  public void close() {
    taskManager.kill();
    jobManager.kill();
  }
}
