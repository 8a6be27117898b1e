package dev.frazil.bench;

import dev.frazil.bridge.Writer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Measures {@code upsert-mode = index} on a table with two and a half times as many keys as
 * updates.
 */
final class IndexJob {
  private static final String ROOMY = "1gb";
  private static final String TIGHT = "48mb";
  private static final int COMMITS = 100;
  private static final int FILE_ROWS = 2_000_000;

  private final Options options;
  private final Jvms jvms;
  private final Path folder;
  private final long keys;
  private final Map<String, String> properties = new HashMap<>(Map.of("format-version", "3"));
  private final List<String> lines = new ArrayList<>();

  IndexJob(Options options, Jvms jvms, Path scratch) {
    this.options = options;
    this.jvms = jvms;
    folder = scratch.resolve(Job.UPSERT_INDEX.label());
    keys = options.rows() * 5 / 2;
    properties.putAll(options.properties());
  }

  /** Returns the report's lines. */
  List<String> run() throws IOException, InterruptedException, BenchException {
    fill(Worker.TABLE, keys);
    fill(Worker.WARM_UP_TABLE, Math.min(keys, 500_000));
    add(
        "`upsert-mode = index` on %,d keys, format version %s:%n",
        keys, properties.get("format-version"));
    rebuild();
    ingest();
    scan();
    if (!options.keep()) {
      Folders.delete(folder);
    }
    return lines;
  }

  @SuppressWarnings("AnnotateFormatMethod")
  private void add(String format, Object... values) {
    lines.add(String.format(Locale.ROOT, format, values));
    System.err.println("  " + lines.get(lines.size() - 1));
  }

  private void fill(String name, long count) {
    try (OrderWriter writer = OrderWriter.create(folder.resolve(name), properties, "index")) {
      for (long key = 0; key < count; key++) {
        writer.upsert(key);
        if ((key + 1) % FILE_ROWS == 0 || key + 1 == count) {
          writer.commit();
        }
      }
    }
  }

  /** One writer's first flush, which reads every key. */
  private void rebuild() {
    for (String budget : List.of("2gb", TIGHT)) {
      double[] seconds = new double[options.repeats()];
      Writer.Index index = null;
      for (int repeat = 0; repeat < seconds.length; repeat++) {
        try (OrderWriter writer =
            new OrderWriter(
                folder.resolve(Worker.TABLE),
                Map.of("upsert-mode", "index", "memory-budget", budget))) {
          writer.upsert(0);
          long start = System.nanoTime();
          index = writer.flush();
          seconds[repeat] = (System.nanoTime() - start) / 1e9;
        }
      }
      Arrays.sort(seconds);
      add(
          "- One writer with a budget of %s rebuilds %.1f million keys a second, and holds %.1f bytes a key.",
          budget,
          keys / seconds[seconds.length / 2] / 1e6,
          (index.memoryBytes() + index.spilledBytes()) / (double) keys);
    }
  }

  private void ingest() throws IOException, InterruptedException, BenchException {
    add(
        "%n| %,d updates in Flink | Wall, s | CPU, s | Updates a second | Peak resident, MiB | Peak index, bytes a key |%n|---|---|---|---|---|---|",
        options.rows());
    Set<List<String>> answers = new HashSet<>();
    for (String budget : List.of(ROOMY, TIGHT, "")) {
      Connector connector = budget.isEmpty() ? Connector.OFFICIAL : Connector.FRAZIL;
      List<Run> runs = new ArrayList<>();
      for (int repeat = 0; repeat < options.repeats(); repeat++) {
        Path run = folder.resolve("ingest-" + budget + repeat);
        runs.add(new Run(update(run, connector, options.rows(), budget, 0), Output.NONE));
        if (options.verify() && repeat == 0) {
          answers.add(Files.readAllLines(read(run, Connector.FRAZIL).resolve(Worker.ANSWER)));
        }
        Folders.delete(run);
      }
      Result result = new Result(Job.UPSERT_INDEX, options.rows(), Map.of(connector, runs));
      double wall = result.median(connector, Run::wall);
      add(
          "| %s %s | %.1f | %.1f | %,.0f | %,.0f | %.1f |",
          connector.label(),
          budget,
          wall,
          result.median(connector, Run::cpu),
          options.rows() / wall,
          result.median(connector, Run::peakMib),
          result.most(connector, run -> run.cost().nativePeakBytes()) / keys);
    }
    requireSame(answers, keys);
  }

  private void scan() throws IOException, InterruptedException, BenchException {
    add(
        "%n| Official Spark scan after %,d updates in %d commits by | Wall, s | CPU, s | Data files | Delete files |%n|---|---|---|---|---|",
        options.rows() / 4, COMMITS);
    Set<List<String>> answers = new HashSet<>();
    for (Connector connector : List.of(Connector.FRAZIL, Connector.OFFICIAL)) {
      Path run = folder.resolve("commits-" + connector.label());
      update(run, connector, options.rows() / 4, ROOMY, COMMITS);
      Path read = read(run, Connector.OFFICIAL);
      answers.add(Files.readAllLines(read.resolve(Worker.ANSWER)));
      Measurement cost = Measurement.parse(Files.readString(read.resolve(Worker.MEASUREMENT)));
      Output output = Output.of(Job.UPSERT_INDEX, keys, run.resolve(Worker.TABLE));
      add(
          "| %s | %.1f | %.1f | %d | %d |",
          connector.label(),
          cost.wallSeconds(),
          cost.cpuSeconds(),
          output.dataFiles(),
          output.deleteFiles());
    }
    requireSame(answers, keys);
  }

  /** Each answer starts with its table's number of rows. */
  static void requireSame(Set<List<String>> answers, long keys) throws BenchException {
    if (answers.size() > 1
        || answers.stream().anyMatch(answer -> Long.parseLong(answer.get(0)) != keys)) {
      throw new BenchException("The tables should hold the same " + keys + " rows: " + answers);
    }
  }

  private Measurement update(Path run, Connector connector, long rows, String budget, int commits)
      throws IOException, InterruptedException, BenchException {
    for (String table : List.of(Worker.TABLE, Worker.WARM_UP_TABLE)) {
      Forks.fork(folder.resolve(table), run.resolve(table));
    }
    List<String> args =
        Stream.of(connector, keys, rows, budget, commits).map(Object::toString).toList();
    jvms.run(Engine.FLINK, "Updates", Jvms.GROWING_HEAP, args, run);
    return Measurement.parse(Files.readString(run.resolve(Worker.MEASUREMENT)));
  }

  /** Aggregates every column in Spark. Returns the folder with the answer. */
  private Path read(Path run, Connector reader)
      throws IOException, InterruptedException, BenchException {
    Path read = run.resolve("read");
    jvms.worker(
        Engine.SPARK,
        Jvms.GROWING_HEAP,
        List.of(
            "scan", Job.SPARK_SCAN_UPSERTS.name(), run.toString(), reader.name(), read.toString()),
        read);
    return read;
  }
}
