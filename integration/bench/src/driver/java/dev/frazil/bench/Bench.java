package dev.frazil.bench;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.iceberg.IcebergBuild;

/**
 * Measures Frazil against the official connectors, as {@code docs/benchmarks.md} describes. The
 * report goes to standard output and {@code results.md}, and progress to standard error.
 */
public final class Bench {
  private static final int FAILED = 1;
  private static final int MISUSED = 2;
  private static final Path CPU_INFO = Path.of("/proc/cpuinfo");

  private Bench() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    if (List.of(args).contains("--help")) {
      System.out.print(Options.usage());
      return;
    }
    Options options;
    try {
      options = Options.parse(args);
    } catch (IllegalArgumentException e) {
      System.err.println(e.getMessage());
      System.err.print(Options.usage());
      System.exit(MISUSED);
      return;
    }
    System.exit(run(options));
  }

  private static int run(Options options) throws IOException, InterruptedException {
    if (!Files.exists(CPU_INFO)) {
      System.err.println("The benchmark reads /proc, so it needs Linux.");
      return MISUSED;
    }
    Path library = Path.of(System.getProperty("frazil.library.path"));
    boolean needsLibrary = options.connectors().contains(Connector.FRAZIL);
    if (needsLibrary && !Files.isRegularFile(library)) {
      System.err.println("No native library at " + library + ". Build it, or name one in LIB.");
      return MISUSED;
    }
    Path scratch = Folders.home().resolve("runs");
    Folders.delete(scratch);
    // A copy, so that rebuilding the library cannot change it between two runs.
    Path copy = Files.createDirectories(scratch).resolve(System.mapLibraryName("frazil"));
    if (needsLibrary) {
      System.err.println("  Library: " + library);
      Files.copy(library, copy);
    }

    Path results = Folders.home().resolve("results.md");
    List<String> failed = measure(options, new Jvms(copy), scratch, results);
    Files.deleteIfExists(copy);
    System.err.println("\nReport: " + results);
    if (options.profile()) {
      System.err.println("Profiles: " + Runner.profiles());
    }
    if (options.keep() || !failed.isEmpty()) {
      System.err.println("Tables and logs: " + scratch);
    } else {
      Folders.delete(scratch);
    }
    return failed.isEmpty() ? 0 : FAILED;
  }

  /** Returns the jobs that failed. */
  private static List<String> measure(Options options, Jvms jvms, Path scratch, Path results)
      throws IOException, InterruptedException {
    Runner runner = new Runner(options, jvms, scratch);
    List<String> failed = new ArrayList<>();
    try (PrintWriter file = new PrintWriter(Files.newBufferedWriter(results), true);
        Pipelines pipelines = new Pipelines(options, runner, scratch)) {
      Report report =
          new Report(
              options,
              machine(),
              line -> {
                System.out.println(line);
                file.println(line);
              });
      for (Job job : options.jobs()) {
        try {
          if (job.isPipeline()) {
            report.add(pipelines.run(job));
            continue;
          }
          // An idle broker would still take some of the machine.
          pipelines.stopBroker();
          if (job == Job.COMPACT_SCALE) {
            report.note(String.join("\n", Scale.run(options, scratch)));
          } else if (job == Job.UPSERT_INDEX) {
            report.note(String.join("\n", new IndexJob(options, jvms, scratch).run()));
          } else if (job == Job.PAIMON_PARTIAL) {
            report.note(PartialJob.run(options, jvms, scratch));
          } else if (job == Job.LOAD) {
            report.note(Load.run(options));
          } else if (job == Job.AGED) {
            report.note(new Aged(options, jvms, scratch).run());
          } else if (job == Job.COMMITS) {
            report.note(Commits.run(options, scratch));
          } else {
            report.add(runner.run(job));
          }
        } catch (BenchException e) {
          System.err.println(job.label() + " failed: " + e.getMessage());
          failed.add(job.label());
        }
      }
      runner.changelogs().stream().findFirst().ifPresent(report::note);
      report.finish(failed);
    }
    return failed;
  }

  private static String machine() throws IOException {
    String processor =
        Files.readAllLines(CPU_INFO).stream()
            .filter(line -> line.startsWith("model name"))
            .map(line -> line.substring(line.indexOf(':') + 1).strip())
            .findFirst()
            .orElse(System.getProperty("os.arch"));
    return "%d cores of %s; JDK %s; Flink %s; Spark %s; Iceberg %s."
        .formatted(
            Runtime.getRuntime().availableProcessors(),
            processor,
            System.getProperty("java.version"),
            System.getProperty("frazil.bench.flink"),
            System.getProperty("frazil.bench.spark"),
            IcebergBuild.version());
  }
}
