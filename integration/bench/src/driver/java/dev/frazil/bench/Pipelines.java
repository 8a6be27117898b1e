package dev.frazil.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** Runs a pipeline from Kafka with each connector in turn, and checks what they wrote. */
final class Pipelines implements AutoCloseable {
  /** Linux counts a process's time in hundredths of a second. */
  private static final double TICKS = 100;

  private final Options options;
  private final Runner runner;
  private final Path scratch;

  /** Null until a pipeline runs. */
  private Topics topics;

  Pipelines(Options options, Runner runner, Path scratch) {
    this.options = options;
    this.runner = runner;
    this.scratch = scratch;
  }

  Result run(Job job) throws IOException, InterruptedException, BenchException {
    topics = topics == null ? new Topics() : topics;
    long messages = job.topic().messagesFor(options.rows());
    long warmUp =
        Math.min(messages, Worker.WARM_UP_ROWS / (job.dataset().key().isPresent() ? 2 : 1));
    topics.fill(job.topic(), warmUp);
    Checksum expected = topics.fill(job.topic(), messages);
    List<String> names = List.of(job.topic().name(warmUp), job.topic().name(messages));
    Map<Connector, List<Run>> runs = new EnumMap<>(Connector.class);
    List<Connector> connectors = new ArrayList<>(options.connectors());
    connectors.removeIf(connector -> !job.takes(connector));
    for (int repeat = 1; repeat <= options.repeats(); repeat++) {
      List<Path> tables = new ArrayList<>();
      for (Connector connector : connectors) {
        Path folder = scratch.resolve(job.label()).resolve(connector.label() + "-" + repeat);
        Run run = measure(job, connector, names, expected, folder, Runner.RETRIES);
        runs.computeIfAbsent(connector, key -> new ArrayList<>()).add(run);
        if (connector != Connector.FLOOR) {
          tables.add(folder);
        }
        Runner.announce(job, connector, repeat, run.cost());
      }
      if (options.verify() && repeat == 1 && !tables.isEmpty()) {
        runner.verify(job, expected, tables);
      }
      if (!options.keep()) {
        Folders.delete(scratch.resolve(job.label()));
      }
    }
    return new Result(job, topics.size(names.get(1)), runs);
  }

  private Run measure(
      Job job, Connector connector, List<String> names, Checksum expected, Path folder, int retries)
      throws IOException, InterruptedException, BenchException {
    Path table = folder.resolve(Worker.TABLE);
    JobTables.create(job, folder.resolve(Worker.WARM_UP_TABLE), options.properties());
    JobTables.create(job, table, options.properties());
    String source = topics.address() + "/" + String.join("/", names);
    Measurement cost =
        job == Job.COMMAND_KAFKA_JSON && connector == Connector.FRAZIL
            ? load(names.get(1), folder)
            : runner.launch("pipeline", job, source, connector, folder);
    Output output = Output.of(job, expected.rows(), table);
    if (connector == Connector.FLOOR || output.records() >= expected.rows()) {
      return new Run(cost, output);
    } else if (connector != Connector.OFFICIAL || retries == 0) {
      throw new BenchException(
          table + " has " + output.records() + " records of " + expected.rows());
    }
    System.err.println("  " + job.label() + ": the official sink lost rows, and runs again");
    Folders.delete(folder);
    return measure(job, connector, names, expected, folder, retries - 1);
  }

  /** Measures the command from its start to its end. It gets no warm-up. */
  private Measurement load(String topic, Path folder)
      throws IOException, InterruptedException, BenchException {
    String command =
        Path.of(System.getProperty("frazil.library.path")).resolveSibling("frazil").toString();
    String table = folder.resolve(Worker.TABLE).toString();
    Path log = folder.resolve("log");
    double cpu = childrenCpu();
    long start = System.nanoTime();
    Process process =
        new ProcessBuilder(command, "load", table, "kafka://" + topics.address() + "/" + topic)
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    long peak = 0;
    while (!process.waitFor(20, TimeUnit.MILLISECONDS)) {
      peak = Math.max(peak, Meter.peakKibibytesIfRunning(process.pid()));
    }
    if (process.exitValue() != 0) {
      throw new BenchException("frazil load failed: " + Files.readString(log));
    }
    return new Measurement(
        (System.nanoTime() - start) / 1e9, childrenCpu() - cpu, peak * 1024.0, 0, 0, 0);
  }

  /** The user and system time of this process's children that have ended. */
  private static double childrenCpu() throws IOException {
    String stat = Files.readString(Path.of("/proc/self/stat"));
    String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
    return (Long.parseLong(fields[13]) + Long.parseLong(fields[14])) / TICKS;
  }

  @Override
  public void close() {
    stopBroker();
  }

  void stopBroker() {
    if (topics != null) {
      topics.close();
      topics = null;
    }
  }
}
