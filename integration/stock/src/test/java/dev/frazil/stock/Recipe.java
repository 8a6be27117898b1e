package dev.frazil.stock;

import static org.assertj.core.api.Assertions.assertThat;

import dev.frazil.oracle.Manual;
import dev.frazil.servers.Broker;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * A reader of a recipe for Flink, who has a broker, Kafka's scripts, and a cluster that is set up
 * as the Kafka recipe says. Only the paths and ports of the examples change.
 */
final class Recipe implements AutoCloseable {
  static final String KAFKA = "docs/recipes/kafka-flink.md";

  /** Maven has Kafka's classes without its scripts, each of which only starts one class. */
  private static final Map<String, String> SCRIPTS =
      Map.of(
          "kafka-topics.sh", "org.apache.kafka.tools.TopicCommand",
          "kafka-console-producer.sh", "org.apache.kafka.tools.ConsoleProducer",
          "connect-standalone.sh", "org.apache.kafka.connect.cli.ConnectStandalone");

  final Path flink;
  final Path kafka;
  final Broker broker;
  private final String page;
  private final Path folder;
  private final List<Program> services = new ArrayList<>();

  Recipe(String page, Path folder) throws IOException {
    this.page = page;
    this.folder = folder;
    kafka = folder.resolve("kafka");
    broker = new Broker(kafka, Map.of());
    Path scripts = Files.createDirectories(kafka.resolve("bin"));
    for (var script : SCRIPTS.entrySet()) {
      String text =
          "#!/bin/sh\nexec '%s' -cp '%s' %s \"$@\"\n"
              .formatted(
                  Program.inJdk("java"), System.getProperty("kafka.classpath"), script.getValue());
      Path file = Files.writeString(scripts.resolve(script.getKey()), text);
      assertThat(file.toFile().setExecutable(true)).isTrue();
    }
    flink = FlinkCluster.install(folder, false);
    Release.copy("flink.kafka", flink.resolve("lib"));
    configure(Manual.examples(KAFKA, "yaml").get(0).code());
    run(flink, flinkCommand(0));
  }

  private static String flinkCommand(int line) {
    return Manual.examples(KAFKA, "sh").get(0).code().lines().toList().get(line);
  }

  /** Puts the settings in place of the stock ones that they change. */
  private void configure(String settings) throws IOException {
    Path file = flink.resolve("conf/config.yaml");
    String stock = Files.readString(file).replace("port: 6123", "port: " + Program.freePort());
    Files.writeString(
        file,
        stock.replaceFirst("(?ms)^taskmanager:$.*?^(?=\\w)", settings)
            + """

            taskmanager.bind-host: localhost
            taskmanager.host: localhost
            rest.bind-address: localhost
            rest.port: %d
            env.pid.dir: %s
            """
                .formatted(Program.freePort(), folder));
  }

  /** The page's examples with a label, from top to bottom. */
  List<String> examples(String label) {
    return Manual.examples(page, label).stream()
        .map(it -> it.code().replace("/data/", folder + "/"))
        .map(code -> code.replace("localhost:9092", broker.address()))
        .toList();
  }

  private Program shell(Path directory, String commands) {
    return Release.start(
        "HOME=" + folder,
        "PATH=" + Release.ROOT.resolve("dist") + ":" + System.getenv("PATH"),
        "bash",
        "-ec",
        "cd \"$1\"\n" + commands,
        "-",
        directory);
  }

  /** Runs commands to a good end, and returns what they printed. */
  String run(Path directory, String commands) {
    Program program = shell(directory, commands);
    program.finish();
    return program.output();
  }

  /** Starts commands that run until the recipe is closed. */
  Program start(Path directory, String commands) {
    Program program = shell(directory, commands);
    services.add(program);
    return program;
  }

  /** Enters statements into a new SQL client, and returns what that printed. */
  String sql(List<String> statements) throws IOException {
    Files.write(flink.resolve("typed.sql"), statements);
    String output = run(flink, flinkCommand(1) + " -f typed.sql");
    assertThat(output).doesNotContain("[ERROR]");
    return output;
  }

  @Override
  public void close() {
    services.forEach(Program::kill);
    run(flink, "bin/stop-cluster.sh");
    broker.close();
  }
}
