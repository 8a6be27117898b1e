package dev.frazil.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/** Runs a job with each connector in turn, and checks what they wrote. */
final class Runner {
  /** The official Flink sink sometimes ends a bounded job without one writer's files. */
  static final int RETRIES = 5;

  private final Options options;
  private final Jvms jvms;
  private final Path scratch;
  private final Map<Job, List<Run>> floors = new EnumMap<>(Job.class);
  private final List<String> changelogs = new ArrayList<>();

  Runner(Options options, Jvms jvms, Path scratch) {
    this.options = options;
    this.jvms = jvms;
    this.scratch = scratch;
  }

  static Path profiles() {
    return Folders.home().resolve("profiles");
  }

  /** Runs every repeat of a job. After a failure its tables and logs stay. */
  Result run(Job job) throws IOException, InterruptedException, BenchException {
    if (job.reads()) {
      return read(job);
    }
    RowCache cache = rows(job, options.rows());
    Map<Connector, List<Run>> runs = new EnumMap<>(Connector.class);
    List<Connector> connectors = new ArrayList<>(options.connectors());
    connectors.removeIf(connector -> !job.takes(connector));
    if (floors.containsKey(job.floor())) {
      connectors.remove(Connector.FLOOR);
      runs.put(Connector.FLOOR, floors.get(job.floor()));
    }

    for (int repeat = 1; repeat <= options.repeats(); repeat++) {
      List<Path> tables = new ArrayList<>();
      for (Connector connector : connectors) {
        Path folder = scratch.resolve(job.label()).resolve(connector.label() + "-" + repeat);
        Run run = measure(job, connector, cache, folder, RETRIES);
        runs.computeIfAbsent(connector, key -> new ArrayList<>()).add(run);
        if (connector != Connector.FLOOR && !isPaimon(job, connector)) {
          tables.add(folder);
        }
        announce(job, connector, repeat, run.cost());
      }
      if (options.verify() && repeat == 1 && !tables.isEmpty()) {
        verify(job, cache.expected(), tables);
      }
      if (!options.keep()) {
        Folders.delete(scratch.resolve(job.label()));
      }
    }
    if (runs.containsKey(Connector.FLOOR)) {
      floors.put(job.floor(), runs.get(Connector.FLOOR));
    }
    return new Result(job, cache.rows(), runs);
  }

  static void announce(Job job, Connector connector, int repeat, Measurement cost) {
    System.err.printf(
        Locale.ROOT,
        "  %s, %s, run %d: %.1f s CPU, %.1f s wall%n",
        job.label(),
        connector.label(),
        repeat,
        cost.cpuSeconds(),
        cost.wallSeconds());
  }

  private RowCache rows(Job job, long rows)
      throws IOException, InterruptedException, BenchException {
    RowCache cache =
        new RowCache(Folders.home(), job.engine(), job.dataset(), job.dataset().rowsFor(rows));
    if (!cache.exists()) {
      System.err.println("  " + job.label() + ": generating rows");
      jvms.worker(
          job.engine(),
          Jvms.UNMEASURED,
          List.of("generate", job.name(), Long.toString(cache.size())),
          scratch.resolve(job.label()).resolve("generate"));
    }
    return cache;
  }

  private Run measure(Job job, Connector connector, RowCache cache, Path folder, int retries)
      throws IOException, InterruptedException, BenchException {
    Path table = folder.resolve(Worker.TABLE);
    if (connector != Connector.FLOOR && !isPaimon(job, connector)) {
      JobTables.create(job, folder.resolve(Worker.WARM_UP_TABLE), options.properties());
      JobTables.create(job, table, options.properties());
    }
    cache.preload();
    Measurement cost = launch("measure", job, Long.toString(cache.size()), connector, folder);
    if (connector == Connector.FLOOR) {
      return new Run(cost, Output.NONE);
    }
    if (isPaimon(job, connector)) {
      if (options.verify() && folder.toString().endsWith("-1")) {
        countPaimon(job, cache.expected().rows(), folder);
      }
      return new Run(cost, Output.NONE);
    }
    Output output = Output.of(job, cache.size(), table);
    // An upsert may or may not store the rows that it replaces.
    long least = cache.expected().rows();
    if (output.records() < least && connector == Connector.OFFICIAL && retries > 0) {
      System.err.printf(
          "  %s: the official sink committed %d of %d rows, and runs again%n",
          job.label(), output.records(), cache.rows());
      Folders.delete(folder);
      return measure(job, connector, cache, folder, retries - 1);
    }
    if (output.records() < least || output.records() > cache.rows()) {
      throw new BenchException(
          table + " has " + output.records() + " records for " + least + " live rows");
    }
    if (job == Job.MANY_PARTITIONS && cost.nativePeakBytes() == 0) {
      throw new BenchException("Frazil's writers reported no peak of native memory");
    }
    return new Run(cost, output);
  }

  private static boolean isPaimon(Job job, Connector connector) {
    return job == Job.PAIMON_UPSERT && connector == Connector.OFFICIAL;
  }

  /** Its table is not Iceberg's, so Paimon itself reads it back. */
  private void countPaimon(Job job, long expected, Path folder)
      throws IOException, InterruptedException, BenchException {
    launch("scan", job, folder.toString(), Connector.OFFICIAL, folder.resolve("count"));
    String rows = Files.readAllLines(folder.resolve("count").resolve(Worker.ANSWER)).get(0);
    if (Long.parseLong(rows) != expected) {
      throw new BenchException(folder + " has " + rows + " rows, not " + expected);
    }
  }

  Measurement launch(String mode, Job job, String input, Connector connector, Path folder)
      throws IOException, InterruptedException, BenchException {
    List<String> flags =
        new ArrayList<>(job == Job.MANY_PARTITIONS ? Jvms.FIXED_HEAP : Jvms.GROWING_HEAP);
    List<String> args =
        new ArrayList<>(List.of(mode, job.name(), input, connector.name(), folder.toString()));
    if (options.profile()) {
      // Without these, the samples of an inlined method go to a neighbour.
      flags.addAll(List.of("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"));
      args.add(Files.createDirectories(profiles()) + "/" + job.label() + "-" + connector.label());
    }
    flags.add("-D" + Worker.CHECKPOINT_SECONDS + "=" + options.checkpointSeconds());
    if (job.isAgainstComet()) {
      // Its classpath replaces the engine's.
      flags.add("@" + Folders.home().resolve("comet.args"));
    }
    flags.addAll(options.jvmFlags());
    jvms.worker(job.engine(), flags, args, folder);

    return Measurement.parse(Files.readString(folder.resolve(Worker.MEASUREMENT)));
  }

  /** Runs every repeat of a read. The official Flink sink writes its table, once for all reads. */
  private Result read(Job job) throws IOException, InterruptedException, BenchException {
    RowCache cache =
        rows(job.writer(), options.rows() * (job == Job.SPARK_SCAN_UPSERTS_TWICE ? 2 : 1));
    Path tables = scratch.resolve(job.writer().label() + "-" + cache.rows());
    if (!Files.exists(tables.resolve(Worker.MEASUREMENT))) {
      Folders.delete(tables);
      measure(job.writer(), Connector.OFFICIAL, cache, tables, RETRIES);
    }
    Map<Connector, List<Run>> runs = new EnumMap<>(Connector.class);
    Set<List<String>> answers = new HashSet<>();
    for (int repeat = 1; repeat <= options.repeats(); repeat++) {
      for (Connector connector : options.connectors().stream().filter(job::takes).toList()) {
        Path folder = scratch.resolve(job.label()).resolve(connector.label() + "-" + repeat);
        Measurement cost = launch("scan", job, tables.toString(), connector, folder);
        List<String> answer = Files.readAllLines(folder.resolve(Worker.ANSWER));
        long rows = Long.parseLong(answer.get(0));
        Output output = Output.of(job, cache.rows(), tables.resolve(Worker.TABLE));
        if (job.writes()) {
          output = Output.of(job, cache.rows(), folder.resolve(Worker.TABLE));
          if (output.records() != cache.expected().rows()) {
            throw new BenchException(folder + " has " + output.records() + " records");
          }
          if (options.verify() && repeat == 1) {
            verify(job, cache.expected(), List.of(folder));
          }
        } else if (job == Job.SPARK_CHANGELOG) {
          changelogs.add(
              String.format(
                  Locale.ROOT,
                  "The changelog has %,d rows, and read %.0f MiB of a table of %.0f MiB.",
                  rows,
                  Long.parseLong(answer.get(1)) / 1048576.0,
                  output.bytes() / 1048576.0));
        } else if ((job == Job.COMET_SELECT ? rows == 0 : rows != cache.expected().rows())
            || (answers.add(answer) && answers.size() > 1)) {
          throw new BenchException(folder + " has a wrong answer: " + answer + " among " + answers);
        }
        runs.computeIfAbsent(connector, key -> new ArrayList<>()).add(new Run(cost, output));
        announce(job, connector, repeat, cost);
      }
    }
    return new Result(job, cache.rows(), runs);
  }

  /** What each run of the changelog job read, as a line of the report. */
  List<String> changelogs() {
    return changelogs;
  }

  void verify(Job job, Checksum expected, List<Path> folders)
      throws IOException, InterruptedException, BenchException {
    List<String> args = new ArrayList<>(List.of(job.dataset().name()));
    folders.forEach(folder -> args.add(folder.toString()));
    jvms.run(
        Engine.SPARK,
        "SparkVerifier",
        Jvms.UNMEASURED,
        args,
        scratch.resolve(job.label()).resolve("verify"));
    for (Path folder : folders) {
      Checksum found = Checksum.parse(Files.readString(folder.resolve(Worker.CHECKSUM)));
      if (!found.equals(expected)) {
        throw new BenchException(
            folder.resolve(Worker.TABLE) + " holds " + found + ", not " + expected);
      }
    }
  }
}
