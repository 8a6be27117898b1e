package dev.frazil.examples;

import static dev.frazil.servers.Program.HOST;

import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import dev.frazil.servers.Broker;
import dev.frazil.servers.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.apache.iceberg.exceptions.NoSuchTableException;

/** A Kafka broker and a Flink job, each a process of its own, and a warehouse. */
final class Pipeline {
  final Path folder = Program.folder();
  final Path warehouse = folder.resolve("warehouse");
  final String brokers;

  /** New topics get so many partitions. */
  Pipeline(int partitions) {
    System.out.println("Starting Kafka");
    brokers =
        new Broker(folder.resolve("kafka"), Map.of("num.partitions", Integer.toString(partitions)))
            .address();
  }

  String file(String... lines) throws IOException {
    return Files.write(Files.createTempFile(folder, "", ".properties"), List.of(lines)).toString();
  }

  static Program java(String role, String main, String... arguments) {
    List<String> command =
        new ArrayList<>(List.of(Program.inJdk("java"), "-Xmx1g", "-XX:TieredStopAtLevel=1"));
    command.addAll(List.of(System.getProperty("engine.flags").split(" ")));
    Stream.of("java.io.tmpdir", "frazil.library.path")
        .forEach(key -> command.add("-D" + key + "=" + System.getProperty(key)));
    command.addAll(
        List.of(
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            System.getProperty(role + ".classpath"),
            main));
    command.addAll(List.of(arguments));
    return new Program(command);
  }

  /** Starts a job on a Flink of its own, from the newest checkpoint if there is one. */
  Program job(String name, String... arguments) throws IOException {
    Path checkpoints = Files.createDirectories(folder.resolve("checkpoints"));
    List<String> all = new ArrayList<>(List.of(arguments));
    all.addAll(List.of("--brokers", brokers, "--warehouse", warehouse.toString()));
    all.addAll(List.of("--parallelism.default", "2", "--restart-strategy.type", "none"));
    all.addAll(List.of("--execution.checkpointing.interval", "1s"));
    all.addAll(List.of("--execution.checkpointing.dir", checkpoints.toUri().toString()));
    Stream.of("--jobmanager.bind-host", "--taskmanager.bind-host", "--rest.bind-address")
        .forEach(key -> all.addAll(List.of(key, HOST)));
    try (Stream<Path> files = Files.walk(checkpoints)) {
      files
          .filter(file -> file.endsWith("_metadata"))
          .max(Comparator.comparingLong(file -> file.toFile().lastModified()))
          .ifPresent(
              file ->
                  all.addAll(List.of("--execution.state-recovery.path", file.toUri().toString())));
    }
    return java("job", "dev.frazil.examples." + name, all.toArray(String[]::new));
  }

  Table table(String namespace, String name) {
    return Tables.load(warehouse.resolve(namespace).resolve(name));
  }

  /** A table's rows as Iceberg Java reads them. None while there is no such table. */
  List<List<Object>> rows(String namespace, String table) {
    try {
      return Rows.read(table(namespace, table));
    } catch (NoSuchTableException e) {
      return List.of();
    }
  }
}
