package dev.frazil.chaos;

import com.fasterxml.jackson.databind.JsonNode;
import dev.frazil.oracle.Rows;
import dev.frazil.servers.Command;
import dev.frazil.servers.Program;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Rest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.iceberg.Table;

/**
 * Runs one stream of upserts through both of Frazil's modes and the official sink, side by side. It
 * takes the minutes, which are 60 by default.
 */
public final class Endurance {
  private static final int RATE = 10_000;
  private static final int KEYS = 1_000_000;
  private static final String OFFICIAL = "official";

  /** The heap is resident from the start, so that only what lies outside it can grow. */
  private static final List<String> FLAGS =
      List.of("-Xms512m", "-XX:+UseG1GC", "-XX:+AlwaysPreTouch");

  private static final String SETTINGS =
      """
      execution.checkpointing.interval: 10s
      execution.checkpointing.tolerable-failed-checkpoints: 1000
      pipeline.object-reuse: true
      restart-strategy.type: none
      web.checkpoints.history: 100000
      """;

  private final String sink;
  private final Table table;
  private final FlinkCluster cluster;

  /** The resident MiB of the TaskManager and of the JobManager. */
  private final List<double[]> samples = new ArrayList<>();

  /** The checkpoints that came before the job's tasks were running. */
  private int early;

  private Endurance(String sink) throws IOException {
    this.sink = sink;
    table = Campaign.create(name(), KEYS, false, 2);
    boolean isOurs = !sink.equals(OFFICIAL);
    FlinkCluster.Setup setup =
        new FlinkCluster.Setup(
            "dev.frazil.chaos." + (isOurs ? "FlinkJob" : "OfficialFlinkJob"),
            isOurs ? Cluster.jars("flink", "bridge", "jobs") : Cluster.jars(OFFICIAL, "jobs"),
            1,
            FLAGS,
            SETTINGS);
    Map<String, String> options =
        isOurs
            ? Map.of("upsert-enabled", "true", "upsert-mode", sink)
            : Map.of("upsert-enabled", "true");
    cluster =
        new FlinkCluster(
            setup, () -> new JobSettings(name(), KEYS, RATE, Rest.properties(), options));
  }

  private String name() {
    return "endurance." + sink;
  }

  public static void main(String[] args) {
    boolean isMet = false;
    try {
      isMet = run(Duration.ofMinutes(args.length > 0 ? Integer.parseInt(args[0]) : 60));
    } catch (Exception | AssertionError e) {
      e.printStackTrace(System.err);
    }
    System.exit(isMet ? 0 : 1);
  }

  private static boolean run(Duration length) throws Exception {
    List<Endurance> jobs = new ArrayList<>();
    for (String sink : List.of(OFFICIAL, "equality", "index")) {
      Endurance job = new Endurance(sink);
      job.cluster.revive();
      job.cluster.masters().get(0).await(() -> job.count("completed") > 0);
      job.early = job.count("failed");
      jobs.add(job);
    }
    for (Instant end = Instant.now().plus(length); Instant.now().isBefore(end); ) {
      Proxy.delay(Duration.ofSeconds(5));
      for (Endurance job : jobs) {
        job.samples.add(
            new double[] {resident(job.cluster.workers()), resident(job.cluster.masters())});
      }
    }
    System.out.println(
        """
        | Sink | Checkpoints, completed / failed | Median, ms | 99th percentile, ms | TaskManager, MiB | JobManager, MiB |
        |---|---|---|---|---|---|""");
    boolean isMet = true;
    long yardstick = jobs.get(0).millisAt(0.99);
    for (Endurance job : jobs) {
      System.out.println(job.line());
      isMet &= job.sink.equals(OFFICIAL) || job.meets(yardstick);
      job.cluster.close();
    }
    jobs.subList(1, jobs.size()).forEach(Endurance::checkRows);
    return isMet;
  }

  private static double resident(List<Program> programs) throws IOException {
    Program program = programs.get(0);
    if (!program.isAlive()) {
      throw new AssertionError("A process has ended: see " + program.log());
    }
    long pid = program.processes().findFirst().orElseThrow().pid();
    return Files.readAllLines(Path.of("/proc/" + pid + "/status")).stream()
        .filter(line -> line.startsWith("VmRSS:"))
        .mapToDouble(line -> Long.parseLong(line.replaceAll("\\D", "")) / 1024.0)
        .sum();
  }

  private int count(String outcome) throws IOException {
    return cluster.checkpoints().at("/counts/" + outcome).asInt();
  }

  private long millisAt(double rank) throws IOException {
    List<Long> millis = new ArrayList<>();
    for (JsonNode checkpoint : cluster.checkpoints().get("history")) {
      if (checkpoint.get("status").asText().equals("COMPLETED")) {
        millis.add(checkpoint.get("end_to_end_duration").asLong());
      }
    }
    millis.sort(null);
    return millis.get((int) Math.ceil(rank * millis.size()) - 1);
  }

  private double mean(int process, int quarter) {
    return samples
        .subList(samples.size() * (quarter - 1) / 4, samples.size() * quarter / 4)
        .stream()
        .mapToDouble(sample -> sample[process])
        .average()
        .orElseThrow();
  }

  private String line() throws IOException {
    return String.format(
        Locale.ROOT,
        "| %s | %d / %d | %d | %d | %.0f to %.0f | %.0f to %.0f |",
        sink,
        count("completed"),
        count("failed") - early,
        millisAt(0.5),
        millisAt(0.99),
        mean(0, 2),
        mean(0, 4),
        mean(1, 2),
        mean(1, 4));
  }

  private boolean meets(long officialMillis) throws IOException {
    return Stream.of(0, 1)
            .allMatch(process -> Math.abs(mean(process, 4) / mean(process, 2) - 1) <= 0.1)
        && 999 * (count("failed") - early) <= count("completed")
        && millisAt(0.99) < officialMillis;
  }

  /** Iceberg Java would take hours over all the equality deletes, so they are applied first. */
  private void checkRows() {
    Command.run(Rest.properties(), "compact", "-o", "rewrite-all=true", name())
        .lines()
        .forEach(System.err::println);
    Model model = new Model(KEYS, Model.Kind.PLAIN);
    model.advanceTo(Rows.read(table));
    System.out.printf(
        Locale.ROOT, "%nThe `%s` table has the rows of %,d changes.%n", sink, model.end());
  }
}
