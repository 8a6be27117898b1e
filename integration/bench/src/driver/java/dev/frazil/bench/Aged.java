package dev.frazil.bench;

import dev.frazil.bench.AgedWorker.Work;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.WritePlan;
import dev.frazil.oracle.Tables;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Measures work on tables that have lived, at a usual size and at ten times that. */
final class Aged {
  private static final int WIDE_ROWS = 1_000;

  private record Cost(double cpu, double peakMib) {}

  private interface Trial {
    Cost run(int repeat) throws IOException, InterruptedException, BenchException;
  }

  private final Options options;
  private final Jvms jvms;
  private final Path folder;

  /** Each line of the report, with its cost at each size. */
  private final Map<String, List<Cost>> costs = new LinkedHashMap<>();

  Aged(Options options, Jvms jvms, Path scratch) {
    this.options = options;
    this.jvms = jvms;
    this.folder = scratch.resolve(Job.AGED.label());
  }

  /** Returns the report's text. */
  String run() throws IOException, InterruptedException, BenchException {
    for (int scale : List.of(1, 10)) {
      Files.createDirectories(folder);
      commits(4_300 * scale);
      plans(100_000 * scale);
      changelog(10_000 * scale);
      deletes(500 * scale);
      wide("Loading a CSV of 200 columns", 200 * scale, false);
      wide("Loading Parquet of 1,000 columns", 1_000 * scale, true);
      Folders.delete(folder);
    }
    StringBuilder report =
        new StringBuilder(
            """
            | Work | CPU, s | At ten times the size | Growth | Peak resident, MiB |
            |---|---|---|---|---|""");
    costs.forEach(
        (work, both) -> {
          Cost usual = both.get(0);
          Cost large = both.get(1);
          String peaks =
              String.format(Locale.ROOT, "%.0f / %.0f", usual.peakMib(), large.peakMib());
          report.append(
              String.format(
                  Locale.ROOT,
                  "%n| %s | %.3f | %.3f | %.1f | %s |",
                  work,
                  usual.cpu(),
                  large.cpu(),
                  large.cpu() / usual.cpu(),
                  large.peakMib() > 0 ? peaks : ""));
        });
    return report.toString();
  }

  private void commits(int snapshots) throws IOException, InterruptedException, BenchException {
    // Each writer has a table of its own, so that none gains from another's merged manifests.
    for (String name : List.of("ours", "theirs", "loaded")) {
      AgedTables.withSnapshots(folder.resolve(name), snapshots);
    }
    inJvm("A running committer's commit, with 4,300 snapshots", Work.FRAZIL_COMMIT, "ours", 1);
    inJvm("The same commit in Iceberg Java", Work.JAVA_COMMIT, "theirs", 1);
    Path row = Files.writeString(folder.resolve("row.csv"), "l_orderkey\n1\n");
    median(
        "Loading one row into that table",
        repeat -> command("load", table("loaded"), row.toString(), "--force"));
  }

  private void plans(int files) throws IOException, InterruptedException, BenchException {
    AgedTables.withFiles(folder.resolve("files"), files);
    String filter = "l_orderkey = " + AgedTables.RARE_KEY;
    int wanted = files / AgedTables.RARITY;
    median("Scanning 1 file in 2,000, of 100,000", repeat -> scan(wanted, table("files"), filter));
    inJvm("Only planning that scan in Iceberg Java", Work.JAVA_PLAN, "files", wanted);
  }

  private void changelog(int files) throws IOException, InterruptedException, BenchException {
    AgedTables.withFiles(folder.resolve("changes"), files);
    WritePlan plan = AgedTables.plan(folder.resolve("changes"));
    try (Committer committer = new Committer(plan, Map.of())) {
      for (int commit = 0; commit < AgedWorker.CHANGELOG_COMMITS; commit++) {
        committer.commitOnce(List.of(AgedTables.flush(plan, commit, 1)));
      }
    }
    String work = "The changelog of 80 one-row commits, on 10,000 files";
    inJvm(work, Work.FRAZIL_CHANGELOG, "changes", AgedWorker.CHANGELOG_COMMITS);
  }

  private void deletes(int files) throws IOException, InterruptedException, BenchException {
    AgedTables.withDeletes(folder.resolve("deletes"), files);
    median(
        "Scanning 500 files under as many equality delete files",
        repeat -> scan(files, table("deletes"), "o_orderkey > 0"));
  }

  private void wide(String work, int columns, boolean isParquet)
      throws IOException, InterruptedException, BenchException {
    List<String> lines = new ArrayList<>(List.of(line(columns, column -> "c" + column)));
    IntStream.range(0, WIDE_ROWS)
        .forEach(row -> lines.add(line(columns, column -> Integer.toString(row * column % 997))));
    String csv = Files.write(folder.resolve(columns + ".csv"), lines).toString();
    if (isParquet) {
      command("load", table("parquet"), csv);
    }
    String input = isParquet ? table("parquet/data") : csv;
    median(
        work,
        repeat -> {
          Path table = folder.resolve("wide-" + columns + "-" + repeat);
          Cost cost = command("load", table.toString(), input);
          check(
              WIDE_ROWS,
              Tables.dataFiles(Tables.load(table)).stream()
                  .mapToLong(it -> it.recordCount())
                  .sum());
          return cost;
        });
  }

  private static String line(int columns, IntFunction<String> cell) {
    return IntStream.range(0, columns).mapToObj(cell).collect(Collectors.joining(","));
  }

  private String table(String name) {
    return folder.resolve(name).toString();
  }

  private void median(String work, Trial trial)
      throws IOException, InterruptedException, BenchException {
    List<Cost> runs = new ArrayList<>();
    for (int repeat = 0; repeat < options.repeats(); repeat++) {
      runs.add(trial.run(repeat));
    }
    runs.sort(Comparator.comparingDouble(Cost::cpu));
    add(work, runs.get(runs.size() / 2));
  }

  private void add(String work, Cost cost) {
    System.err.printf(Locale.ROOT, "  %s: %.3f s CPU%n", work, cost.cpu());
    costs.computeIfAbsent(work, key -> new ArrayList<>()).add(cost);
  }

  private void inJvm(String name, Work work, String table, long expected)
      throws IOException, InterruptedException, BenchException {
    jvms.driver("AgedWorker", List.of(work.name(), table(table)), folder);
    String[] result = Files.readString(folder.resolve(AgedWorker.RESULT)).split(" ", -1);
    check(expected, Long.parseLong(result[1]));
    add(name, new Cost(Double.parseDouble(result[0]), 0));
  }

  private Cost scan(long rows, String table, String filter)
      throws IOException, InterruptedException, BenchException {
    Cost cost = command("scan", table, "--json", "--where", filter);
    check(rows, Files.readAllLines(folder.resolve("out")).size());
    return cost;
  }

  private Cost command(String... arguments)
      throws IOException, InterruptedException, BenchException {
    Measurement run =
        Scale.measure(ProcessBuilder.Redirect.to(folder.resolve("out").toFile()), arguments);
    return new Cost(run.cpuSeconds(), run.peakBytes() / 1048576);
  }

  private static void check(long expected, long found) throws BenchException {
    if (found != expected) {
      throw new BenchException("The result has " + found + " rows or files, and not " + expected);
    }
  }
}
