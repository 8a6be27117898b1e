package dev.frazil.bench;

import dev.frazil.bench.AgedWorker.Work;
import dev.frazil.bridge.Committer;
import dev.frazil.bridge.TableHandle;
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
import java.util.Random;
import java.util.UUID;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Snapshot;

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
      index(10_000 * scale, "An index-mode commit of 1,000 keys, on 10,000 files", true);
      index(100_000 * scale, "The same commit on 100,000 files", false);
      textKeys(300_000 * scale);
      update(100_000 * scale);
      wide("Loading a CSV of 200 columns", 200 * scale, false);
      wide("Loading a CSV of 1,000 columns", 1_000 * scale, false);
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
    return report + "\n\n" + smallCommits() + "\n\n" + new SlowStore(folder).run();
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

  private void index(int files, String work, boolean loadsToo)
      throws IOException, InterruptedException, BenchException {
    String name = "keys-" + files;
    AgedTables.withKeys(folder.resolve(name), files);
    if (loadsToo) {
      String row = Files.writeString(folder.resolve("row.csv"), "l_orderkey\n1\n").toString();
      median(
          "Upserting one row in index mode, on 10,000 files",
          repeat ->
              command(
                  "load",
                  table(name),
                  row,
                  "--force",
                  "--key=l_orderkey",
                  "-o",
                  "upsert-mode=index"));
    }
    inJvm(work, Work.FRAZIL_UPSERT, name, 1);
    Folders.delete(folder.resolve(name));
  }

  /** Loads rows with UUIDs as keys, and then the same keys again. */
  private void loadTwice(String name, int keys)
      throws IOException, InterruptedException, BenchException {
    for (String value : List.of("old", "new")) {
      Random random = new Random(1);
      Stream<String> rows =
          Stream.generate(() -> new UUID(random.nextLong(), random.nextLong()) + "," + value)
              .limit(keys);
      List<String> lines = Stream.concat(Stream.of("id,state"), rows).toList();
      String csv = Files.write(folder.resolve(value + ".csv"), lines).toString();
      command(
          "load",
          table(name),
          csv,
          "--key=id",
          "--type=id=string",
          "--property=frazil.memory-budget=16mb",
          "--property=read.split.target-size=4000000",
          "-o",
          "memory-budget=4gb");
    }
  }

  private void textKeys(int keys) throws IOException, InterruptedException, BenchException {
    loadTwice("text", keys);
    median(
        "Scanning under 300,000 deleted text keys, with a budget of `16mb`",
        repeat -> scan(keys, table("text"), "id > ''", "--columns=state"));
  }

  private void update(int keys) throws IOException, InterruptedException, BenchException {
    loadTwice("updated", keys);
    String work = "The changelog of an update of all 100,000 rows, with that budget";
    inJvm(work, Work.FRAZIL_LARGE_CHANGELOG, "updated", 2L * keys);
  }

  /** How much of a table the changelog of 100 commits reads. */
  private String smallCommits() throws IOException {
    StringBuilder report =
        new StringBuilder(
            "| The changelog of 100 commits, each of | Share of the table's bytes read |\n|---|---|");
    Random random = new Random(1);
    int rows = 6_000_000;
    Map<String, Supplier<LongStream>> kinds = new LinkedHashMap<>();
    kinds.put("100 keys among the newest tenth", () -> random.longs(100, rows - rows / 10, rows));
    kinds.put("1 key from anywhere", () -> random.longs(1, 0, rows));
    kinds.put("100 keys from anywhere", () -> random.longs(100, 0, rows));
    Path location = folder.resolve("orders");
    try (OrderWriter writer = OrderWriter.create(location, Map.of(), "equality")) {
      LongStream.range(0, rows).forEach(writer::upsert);
      writer.commit();
      for (var kind : kinds.entrySet()) {
        Snapshot start = Tables.load(location).currentSnapshot();
        for (int commit = 0; commit < 100; commit++) {
          kind.getValue().get().forEach(writer::upsert);
          writer.commit();
        }
        TableHandle table = TableHandle.atPath(location.toString(), Map.of());
        double read =
            AgedWorker.readChanges(table, start.snapshotId(), JobTables.DEFAULT_BUDGET).bytes();
        double stored =
            Tables.dataFiles(Tables.load(location)).stream()
                .mapToLong(DataFile::fileSizeInBytes)
                .sum();
        report.append(String.format(Locale.ROOT, "%n| %s | %.2f |", kind.getKey(), read / stored));
      }
    }
    Folders.delete(location);
    return report.toString();
  }

  private void wide(String work, int columns, boolean isParquet)
      throws IOException, InterruptedException, BenchException {
    List<String> lines = new ArrayList<>(List.of(line(columns, column -> "c" + column)));
    IntStream.range(0, WIDE_ROWS)
        .forEach(row -> lines.add(line(columns, column -> Integer.toString(row * column % 997))));
    String csv = Files.write(folder.resolve(columns + ".csv"), lines).toString();
    if (isParquet) {
      // One thread writes one file, whatever the width.
      command("load", table("parquet"), csv, "--threads=1");
    }
    String input = isParquet ? table("parquet/data") : csv;
    median(
        work,
        repeat -> {
          Path table = folder.resolve((isParquet ? "parquet-" : "csv-") + columns + "-" + repeat);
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

  private Cost scan(long rows, String table, String filter, String... more)
      throws IOException, InterruptedException, BenchException {
    Stream<String> words = Stream.of("scan", table, "--json", "--where", filter);
    Cost cost = command(Stream.concat(words, Stream.of(more)).toArray(String[]::new));
    try (Stream<String> lines = Files.lines(folder.resolve("out"))) {
      check(rows, lines.count());
    }
    return cost;
  }

  private Cost command(String... arguments)
      throws IOException, InterruptedException, BenchException {
    Measurement run =
        Scale.measure(ProcessBuilder.Redirect.to(folder.resolve("out").toFile()), arguments);
    return new Cost(run.cpuSeconds(), run.peakBytes() / 1048576);
  }

  static void check(long expected, long found) throws BenchException {
    if (found != expected) {
      throw new BenchException("The result has " + found + " rows or files, and not " + expected);
    }
  }
}
