package dev.frazil.chaos;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.frazil.servers.Program;
import dev.frazil.servers.Request;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import java.util.stream.Stream;

/** A standalone application cluster. A new JobManager takes the newest checkpoint or savepoint. */
final class FlinkCluster implements Cluster {
  /**
   * How it runs.
   *
   * @param classpath what is added to the distribution's jars
   * @param settings more lines of its configuration
   */
  record Setup(String job, String classpath, int workers, List<String> flags, String settings) {}

  private static final String LOGGING =
      """
      rootLogger.level = INFO
      rootLogger.appenderRef.out.ref = out
      appender.out.name = out
      appender.out.type = Console
      appender.out.layout.type = PatternLayout
      appender.out.layout.pattern = %d{HH:mm:ss.SSS} %p %c{1} %m%n
      """;

  private static final String SETTINGS =
      """
      jobmanager.rpc.address: 127.0.0.1
      jobmanager.bind-host: 127.0.0.1
      rest.address: 127.0.0.1
      rest.bind-address: 127.0.0.1
      taskmanager.host: 127.0.0.1
      taskmanager.bind-host: 127.0.0.1
      taskmanager.numberOfTaskSlots: 2
      taskmanager.cpu.cores: 2
      taskmanager.memory.framework.heap.size: 128m
      taskmanager.memory.framework.off-heap.size: 128m
      taskmanager.memory.task.heap.size: 384m
      taskmanager.memory.task.off-heap.size: 512m
      taskmanager.memory.managed.size: 0m
      taskmanager.memory.network.min: 32m
      taskmanager.memory.network.max: 32m
      taskmanager.memory.jvm-metaspace.size: 256m
      taskmanager.memory.jvm-overhead.min: 192m
      taskmanager.memory.jvm-overhead.max: 192m
      pipeline.max-parallelism: 128
      execution.checkpointing.externalized-checkpoint-retention: RETAIN_ON_CANCELLATION
      """;

  private final Path folder = Program.folder();
  private final int port = Program.freePort();
  private final Setup setup;
  private final Supplier<JobSettings> job;
  private final Program[] workers;
  private Program master;
  private int parallelism = 2;

  /** {@code job} is asked at each start. */
  FlinkCluster(Setup setup, Supplier<JobSettings> job) throws IOException {
    this.setup = setup;
    this.job = job;
    workers = new Program[setup.workers()];
    Files.writeString(folder.resolve("log4j.properties"), LOGGING);
    Files.writeString(
        folder.resolve("config.yaml"),
        "%s%sjobmanager.rpc.port: %d\nrest.port: %d\nexecution.checkpointing.dir: %s\n"
            .formatted(SETTINGS, setup.settings(), Program.freePort(), port, state().toUri()));
  }

  private Path state() {
    return folder.resolve("state");
  }

  private Program start(String main, List<String> arguments) throws IOException {
    List<String> command = Cluster.java(folder);
    command.add("-Xmx512m");
    command.addAll(setup.flags());
    command.add("-Dlog4j.configurationFile=" + folder.resolve("log4j.properties").toUri());
    String classpath = Cluster.home("flink").resolve("lib/*") + File.pathSeparator;
    command.addAll(List.of("-cp", classpath + setup.classpath(), "org.apache.flink." + main));
    command.addAll(List.of("--configDir", folder.toString()));
    command.addAll(arguments);
    return new Program(command);
  }

  @Override
  public void revive() throws IOException {
    if (master == null || !master.isAlive()) {
      List<String> arguments =
          new ArrayList<>(
              List.of("-Dparallelism.default=" + parallelism, "--job-classname", setup.job()));
      newestState().ifPresent(path -> arguments.addAll(List.of("--fromSavepoint", path)));
      arguments.add(job.get().save(folder).toString());
      master = start("container.entrypoint.StandaloneApplicationClusterEntryPoint", arguments);
    }
    for (int i = 0; i < workers.length; i++) {
      if (workers[i] == null || !workers[i].isAlive()) {
        workers[i] = start("runtime.taskexecutor.TaskManagerRunner", List.of());
      }
    }
  }

  private Optional<String> newestState() throws IOException {
    try (Stream<Path> files = Files.walk(Files.createDirectories(state()))) {
      return files
          .filter(file -> file.endsWith("_metadata"))
          .max(Comparator.comparing(file -> file.toFile().lastModified()))
          .map(file -> file.getParent().toString());
    }
  }

  @Override
  public List<Program> masters() {
    return Stream.ofNullable(master).toList();
  }

  @Override
  public List<Program> workers() {
    return Arrays.stream(workers).filter(Objects::nonNull).toList();
  }

  /** Stops the job with a savepoint, which also ends its JobManager. */
  @Override
  public void rescale(RandomGenerator random) throws IOException {
    parallelism = (parallelism + random.nextInt(2)) % 3 + 1;
    String body =
        new ObjectMapper()
            .writeValueAsString(Map.of("targetDirectory", state().toUri().toString()));
    String stop = jobPath() + "/stop";
    String trigger = send(new Request("POST", stop).withBody(body)).get("request-id").asText();
    // It waits for its result to be fetched.
    Request result = new Request("GET", stop.replace("/stop", "/savepoints/" + trigger));
    master.await(() -> send(result).at("/status/id").asText().equals("COMPLETED"));
    master.kill();
  }

  /** The job's statistics of its checkpoints. */
  JsonNode checkpoints() throws IOException {
    return send(new Request("GET", jobPath() + "/checkpoints"));
  }

  private String jobPath() throws IOException {
    return "/jobs/" + send(new Request("GET", "/jobs")).at("/jobs/0/id").asText();
  }

  private JsonNode send(Request request) throws IOException {
    URI server = URI.create("http://" + Program.HOST + ":" + port);
    return new ObjectMapper().readTree(request.sendTo(server).body());
  }
}
