package dev.frazil.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Measures {@code upsert-merge = partial} against Paimon's {@code partial-update}, on a table with
 * ten times as many keys as updates.
 */
final class PartialJob {
  private static final int COMMITS = 10;

  private PartialJob() {}

  /** Returns the report's lines. */
  static String run(Options options, Jvms jvms, Path scratch)
      throws IOException, InterruptedException, BenchException {
    long keys = options.rows() * 5 / 2;
    long updates = keys / 10;
    StringBuilder report =
        new StringBuilder(
            String.format(
                Locale.ROOT,
                "| %,d updates of 3 columns in 20, on %,d keys in %d commits | Wall, s | CPU, s | Peak resident, MiB |%n|---|---|---|---|",
                updates,
                keys,
                COMMITS));
    Set<List<String>> answers = new HashSet<>();
    for (Connector connector : List.of(Connector.FRAZIL, Connector.OFFICIAL)) {
      if (!options.connectors().contains(connector)) {
        continue;
      }
      List<Run> runs = new ArrayList<>();
      for (int repeat = 0; repeat < options.repeats(); repeat++) {
        Path run = scratch.resolve(Job.PAIMON_PARTIAL.label()).resolve(connector.label() + repeat);
        List<String> args =
            Stream.of(connector, keys, updates, COMMITS).map(Object::toString).toList();
        jvms.run(Engine.FLINK, "PartialUpdates", Jvms.GROWING_HEAP, args, run);
        runs.add(
            new Run(
                Measurement.parse(Files.readString(run.resolve(Worker.MEASUREMENT))), Output.NONE));
        answers.add(Files.readAllLines(run.resolve(Worker.ANSWER)));
        if (!options.keep()) {
          Folders.delete(run);
        }
      }
      Result result = new Result(Job.PAIMON_PARTIAL, updates, Map.of(connector, runs));
      report.append(
          String.format(
              Locale.ROOT,
              "%n| %s | %.1f | %.1f | %,.0f |",
              connector == Connector.FRAZIL ? "Frazil" : "Paimon",
              result.median(connector, Run::wall),
              result.median(connector, Run::cpu),
              result.median(connector, Run::peakMib)));
    }
    IndexJob.requireSame(answers, keys);
    return report.toString();
  }
}
