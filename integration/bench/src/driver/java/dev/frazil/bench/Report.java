package dev.frazil.bench;

import static dev.frazil.bench.Connector.FLOOR;
import static dev.frazil.bench.Connector.FRAZIL;
import static dev.frazil.bench.Connector.OFFICIAL;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;

/** Writes results as Markdown, line by line, so that a job's row appears as soon as it is added. */
final class Report {

  private final Options options;
  private final Consumer<String> out;
  private final List<Result> results = new ArrayList<>();
  private boolean comparing;

  Report(Options options, String machine, Consumer<String> out) {
    this.options = options;
    this.out = out;
    out.accept(machine);
    out.accept(
        String.format(
            Locale.ROOT,
            "%,d rows a job; medians of %d %s; tables %s.",
            options.rows(),
            options.repeats(),
            options.repeats() == 1 ? "run" : "runs",
            options.verify() ? "verified" : "not verified"));
    out.accept("Seconds between checkpoints: " + options.checkpointSeconds() + ".");
    if (!options.properties().isEmpty()) {
      out.accept("Table properties: " + options.properties() + ".");
    }
    if (!options.jvmFlags().isEmpty()) {
      out.accept("Added JVM flags: " + options.jvmFlags() + ".");
    }
    if (options.profile()) {
      out.accept("The profiler ran, and its cost is in these figures.");
    }
  }

  void add(Result result) {
    results.add(result);
    if (result.job().isPipeline() || result.job().isAgainstComet()) {
      withOneWord(result);
      comparing = false;
    } else if (result.job() == Job.MANY_PARTITIONS) {
      budget(result);
      comparing = false;
    } else {
      compare(result);
    }
  }

  void note(String text) {
    out.accept("");
    out.accept(text);
  }

  void finish(List<String> failedJobs) {
    if (!results.isEmpty()) {
      details();
    }
    if (!failedJobs.isEmpty()) {
      out.accept("");
      out.accept("Failed: " + String.join(", ", failedJobs) + ".");
    }
  }

  /** The figures that explain the others and show their noise. */
  private void details() {
    table(
        "Details:",
        "Job",
        "Connector",
        "CPU, µs a row",
        "CPU range, s",
        "GC pauses, s",
        "JIT, s",
        "Data files",
        "Delete files",
        "Snapshots");
    for (Result result : results) {
      for (Connector connector : result.runs().keySet()) {
        row(
            result.job().label(),
            connector.label(),
            number(result.median(connector, Run::cpu) * 1e6 / result.rows(), 2),
            number(result.least(connector, Run::cpu), 1)
                + " to "
                + number(result.most(connector, Run::cpu), 1),
            medians(result, run -> run.cost().gcSeconds(), 1, connector),
            medians(result, run -> run.cost().jitSeconds(), 1, connector),
            medians(result, run -> run.output().dataFiles(), 0, connector),
            medians(result, run -> run.output().deleteFiles(), 0, connector),
            medians(result, run -> run.output().snapshots(), 0, connector));
      }
    }
  }

  private void compare(Result result) {
    if (!comparing) {
      comparing = true;
      table(
          "Figures are Frazil / official / floor. Ratios are official over Frazil, for the whole"
              + " job unless marked net.",
          "Job",
          "CPU, s",
          "CPU ratio",
          "Wall, s",
          "Wall ratio",
          "Peak resident, MiB",
          "Memory ratio",
          "Written, MiB",
          "Size ratio",
          "CPU ratio, net of floor",
          "Wall ratio, net of floor");
    }
    row(
        result.job().label(),
        medians(result, Run::cpu, 1, FRAZIL, OFFICIAL, FLOOR),
        number(result.ratio(Run::cpu), 2),
        medians(result, Run::wall, 1, FRAZIL, OFFICIAL, FLOOR),
        number(result.ratio(Run::wall), 2),
        medians(result, Run::peakMib, 0, FRAZIL, OFFICIAL, FLOOR),
        number(result.ratio(Run::peakMib), 2),
        !result.job().writes() ? "-" : medians(result, Run::writtenMib, 1, FRAZIL, OFFICIAL),
        !result.job().writes() ? "-" : number(result.ratio(Run::writtenMib), 3),
        number(result.netRatio(Run::cpu), 2),
        number(result.netRatio(Run::wall), 2));
  }

  /** The pipelines share one table, and the jobs against Comet another. */
  private void withOneWord(Result result) {
    boolean isPipeline = result.job().isPipeline();
    if (results.stream()
            .map(Result::job)
            .filter(isPipeline ? Job::isPipeline : Job::isAgainstComet)
            .count()
        == 1) {
      table(
          isPipeline
              ? "From Kafka. Figures are Frazil / one word changed / official / floor, and ratios are official over Frazil."
              : "Against Comet. Figures are Frazil / Frazil with Comet loaded / Comet, and ratios are Comet over Frazil.",
          "Job",
          "CPU, s",
          "CPU ratio",
          "With one word changed",
          "Wall ratio",
          "Peak resident, MiB",
          "Written, MiB");
    }
    Connector[] all = Arrays.copyOf(Connector.values(), isPipeline ? 4 : 3);
    row(
        result.job().label(),
        medians(result, Run::cpu, 1, all),
        number(result.ratio(Run::cpu), 2),
        number(result.median(OFFICIAL, Run::cpu) / result.median(Connector.ONE_WORD, Run::cpu), 2),
        number(result.ratio(Run::wall), 2),
        medians(result, Run::peakMib, 0, all),
        !result.job().writes()
            ? "-"
            : medians(result, Run::writtenMib, 1, FRAZIL, Connector.ONE_WORD, OFFICIAL));
  }

  private void budget(Result result) {
    table(
        "Frazil with rows for many partitions in random order. Memory and the last column are the"
            + " worst of the runs.",
        "Partitions",
        "memory-budget",
        "Native peak of a writer, MiB",
        "Resident growth over the floor, MiB",
        "Growth a writer, MiB",
        "Data files",
        "Commits",
        "Most files per partition, writer and checkpoint");
    double growth = result.most(FRAZIL, Run::peakMib) - result.median(FLOOR, Run::peakMib);
    row(
        medians(result, run -> run.output().partitions(), 0, FRAZIL),
        options.properties().getOrDefault(JobTables.BUDGET, JobTables.DEFAULT_BUDGET),
        number(result.most(FRAZIL, Run::nativePeakMib), 0),
        number(growth, 0),
        number(growth / Dataset.PARTS, 0),
        medians(result, run -> run.output().dataFiles(), 0, FRAZIL),
        medians(result, run -> run.output().snapshots(), 0, FRAZIL),
        number(result.most(FRAZIL, run -> run.output().mostFiles()), 0));
  }

  private void table(String caption, String... headings) {
    out.accept("");
    out.accept(caption);
    out.accept("");
    row(headings);
    out.accept("|---".repeat(headings.length) + "|");
  }

  private void row(String... cells) {
    out.accept("| " + String.join(" | ", cells) + " |");
  }

  private static String medians(
      Result result, ToDoubleFunction<Run> figure, int decimals, Connector... connectors) {
    return Arrays.stream(connectors)
        .map(connector -> number(result.median(connector, figure), decimals))
        .collect(Collectors.joining(" / "));
  }

  private static String number(double value, int decimals) {
    return Double.isNaN(value) ? "-" : String.format(Locale.ROOT, "%,." + decimals + "f", value);
  }
}
