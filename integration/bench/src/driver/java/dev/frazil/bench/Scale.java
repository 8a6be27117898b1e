package dev.frazil.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Random;
import java.util.concurrent.TimeUnit;

/** Has the {@code frazil} command compact an upsert table, and one with ten times the changes. */
final class Scale {
  private static final int COMMIT_ROWS = 500_000;
  private static final double TICKS_PER_SECOND = 100;

  private Scale() {}

  /** The command lies beside the library. */
  static String command() {
    return Path.of(System.getProperty("frazil.library.path")).resolveSibling("frazil").toString();
  }

  /** Returns the report's lines. */
  static List<String> run(Options options, Path scratch)
      throws IOException, InterruptedException, BenchException {
    List<String> lines =
        new ArrayList<>(
            List.of(
                "`frazil compact` on one thread:",
                "",
                "| Changes | Table, MiB | CPU, s | Wall, s | Peak resident, MiB |",
                "|---|---|---|---|---|"));
    for (long rows : List.of(options.rows(), 10 * options.rows())) {
      Path folder = scratch.resolve(Job.COMPACT_SCALE.label()).resolve(Long.toString(rows));
      Path table = folder.resolve(Worker.TABLE);
      write(table, rows, options.properties());
      List<Run> runs = new ArrayList<>();
      for (int repeat = 0; repeat < options.repeats(); repeat++) {
        Path fork = Forks.fork(table, folder.resolve("fork-" + repeat));
        Run run = new Run(compact(fork), Output.of(Job.COMPACT_SCALE, rows, fork));
        if (run.output().records() != rows / 2 || run.output().deleteFiles() > 0) {
          throw new BenchException(
              fork + " should have " + rows / 2 + " rows and no deletes: " + run.output());
        }
        runs.add(run);
        Folders.delete(fork);
      }
      Result result = new Result(Job.COMPACT_SCALE, rows, Map.of(Connector.FRAZIL, runs));
      lines.add(
          String.format(
              Locale.ROOT,
              "| %,d | %,.0f | %.1f | %.1f | %.0f |",
              rows,
              Output.of(Job.COMPACT_SCALE, rows, table).bytes() / 1048576.0,
              result.median(Connector.FRAZIL, Run::cpu),
              result.median(Connector.FRAZIL, Run::wall),
              result.median(Connector.FRAZIL, Run::peakMib)));
      if (!options.keep()) {
        Folders.delete(folder);
      }
    }
    return lines;
  }

  /** The first half of the changes are inserts, and the rest update keys at random. */
  private static void write(Path table, long rows, Map<String, String> properties) {
    Random random = new Random(1);
    try (OrderWriter writer = OrderWriter.create(table, properties, "equality")) {
      for (long row = 0; row < rows; row++) {
        writer.upsert(row < rows / 2 ? row : random.nextLong(rows / 2));
        if ((row + 1) % COMMIT_ROWS == 0 || row + 1 == rows) {
          writer.commit();
        }
      }
    }
  }

  private static Measurement compact(Path table)
      throws IOException, InterruptedException, BenchException {
    return measure(
        ProcessBuilder.Redirect.DISCARD,
        "compact",
        "--threads",
        "1",
        "-o",
        "rewrite-all=true",
        table.toString());
  }

  /** Runs the command. */
  static Measurement measure(ProcessBuilder.Redirect output, String... arguments)
      throws IOException, InterruptedException, BenchException {
    List<String> words = new ArrayList<>(List.of(command()));
    words.addAll(List.of(arguments));
    double cpuBefore = cpuOfChildren();
    long start = System.nanoTime();
    Process process =
        new ProcessBuilder(words)
            .redirectOutput(output)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    long peak = 0;
    while (!process.waitFor(2, TimeUnit.MILLISECONDS)) {
      try {
        peak = Math.max(peak, Meter.peakKibibytes(Long.toString(process.pid())));
      } catch (IOException | NoSuchElementException expected) {
        // It has just ended.
      }
    }
    if (process.exitValue() != 0) {
      throw new BenchException("frazil exited with " + process.exitValue());
    }
    return new Measurement(
        (System.nanoTime() - start) / 1e9, cpuOfChildren() - cpuBefore, peak * 1024.0, 0, 0, 0);
  }

  /** The user and system time of the child processes that have ended. */
  private static double cpuOfChildren() throws IOException {
    String stat = Files.readString(Path.of("/proc/self/stat"));
    String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
    return (Long.parseLong(fields[13]) + Long.parseLong(fields[14])) / TICKS_PER_SECOND;
  }
}
