package dev.frazil.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Runs a job with each connector in turn, and checks what they wrote. */
final class Runner {
  private final Options options;
  private final Jvms jvms;
  private final Path scratch;
  private final Map<Job, List<Run>> floors = new EnumMap<>(Job.class);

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
    RowCache cache = rows(job);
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
        Run run = measure(job, connector, cache, folder);
        runs.computeIfAbsent(connector, key -> new ArrayList<>()).add(run);
        if (connector != Connector.FLOOR) {
          tables.add(folder);
        }
        System.err.printf(
            Locale.ROOT,
            "  %s, %s, run %d: %.1f s CPU, %.1f s wall%n",
            job.label(),
            connector.label(),
            repeat,
            run.cost().cpuSeconds(),
            run.cost().wallSeconds());
      }
      if (options.verify() && repeat == 1 && !tables.isEmpty()) {
        verify(job, cache, tables);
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

  private RowCache rows(Job job) throws IOException, InterruptedException, BenchException {
    RowCache cache = new RowCache(Folders.home(), job.engine(), job.dataset(), options.rows());
    if (!cache.exists()) {
      System.err.println("  " + job.label() + ": generating rows");
      jvms.worker(
          job.engine(),
          Jvms.UNMEASURED,
          List.of("generate", job.name(), Long.toString(options.rows())),
          scratch.resolve(job.label()).resolve("generate"));
    }
    return cache;
  }

  private Run measure(Job job, Connector connector, RowCache cache, Path folder)
      throws IOException, InterruptedException, BenchException {
    Path table = folder.resolve(Worker.TABLE);
    if (connector != Connector.FLOOR) {
      JobTables.create(job, folder.resolve(Worker.WARM_UP_TABLE), options.properties());
      JobTables.create(job, table, options.properties());
    }
    List<String> flags =
        new ArrayList<>(job == Job.MANY_PARTITIONS ? Jvms.FIXED_HEAP : Jvms.GROWING_HEAP);
    List<String> args =
        new ArrayList<>(
            List.of(
                "measure",
                job.name(),
                Long.toString(options.rows()),
                connector.name(),
                folder.toString()));
    if (options.profile()) {
      // Without these, the samples of an inlined method go to a neighbour.
      flags.addAll(List.of("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"));
      args.add(Files.createDirectories(profiles()) + "/" + job.label() + "-" + connector.label());
    }
    flags.addAll(options.jvmFlags());
    cache.preload();
    jvms.worker(job.engine(), flags, args, folder);

    Measurement cost = Measurement.parse(Files.readString(folder.resolve(Worker.MEASUREMENT)));
    if (connector == Connector.FLOOR) {
      return new Run(cost, Output.NONE);
    }
    Output output = Output.of(job, options.rows(), table);
    // An upsert may or may not store the rows that it replaces.
    long least = cache.expected().rows();
    if (output.records() < least || output.records() > cache.rows()) {
      throw new BenchException(
          table + " has " + output.records() + " records for " + least + " live rows");
    }
    if (job == Job.MANY_PARTITIONS && cost.nativePeakBytes() == 0) {
      throw new BenchException("Frazil's writers reported no peak of native memory");
    }
    return new Run(cost, output);
  }

  private void verify(Job job, RowCache cache, List<Path> folders)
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
      if (!found.equals(cache.expected())) {
        throw new BenchException(
            folder.resolve(Worker.TABLE) + " holds " + found + ", not " + cache.expected());
      }
    }
  }
}
