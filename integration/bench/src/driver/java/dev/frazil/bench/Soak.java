package dev.frazil.bench;

import dev.frazil.bridge.Filter;
import dev.frazil.bridge.Reader;
import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.oracle.Rows;
import dev.frazil.oracle.Tables;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Makes 2,000 upsert commits with {@code frazil maintain} beside them, and 500 without. It fails
 * unless each figure's last quarter is within a tenth of its second.
 */
public final class Soak {
  private static final int COMMITS = 2000;
  private static final int KEYS = 50_000;
  private static final int ROWS_PER_COMMIT = 200;
  private static final Duration PACE = Duration.ofMillis(100);
  private static final int COMMITS_PER_SAMPLE = 3;
  private static final List<String> FIGURES =
      List.of("Live files", "Stored files", "Metadata, MiB", "Commit, ms", "Scan, ms");

  private Soak() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    Path folder = Folders.home().resolve("runs/soak");
    Folders.delete(folder);
    List<double[]> alone = run(folder.resolve("alone"), COMMITS / 4, false);
    List<double[]> maintained = run(folder.resolve("maintained"), COMMITS, true);
    Folders.delete(folder);
    Path plot =
        Files.writeString(
            Folders.home().resolve("soak.svg"), Plot.of(FIGURES, COMMITS, maintained, alone));

    System.out.println(
        "| Figure | Second quarter | Last quarter | Change | After 500 commits without |\n|---|---|---|---|---|");
    boolean isLevel = true;
    for (int figure = 1; figure <= FIGURES.size(); figure++) {
      double second = mean(maintained, figure, COMMITS / 4, COMMITS / 2);
      double last = mean(maintained, figure, COMMITS * 3 / 4, COMMITS);
      isLevel &= Math.abs(last / second - 1) <= 0.1;
      System.out.printf(
          Locale.ROOT,
          "| %s | %.1f | %.1f | %+.1f%% | %.1f |%n",
          FIGURES.get(figure - 1),
          second,
          last,
          100 * (last / second - 1),
          mean(alone, figure, COMMITS / 4 - 30, COMMITS));
    }
    System.err.println("Plot: " + plot);
    System.exit(isLevel ? 0 : 1);
  }

  private static double mean(List<double[]> samples, int figure, int from, int to) {
    return samples.stream()
        .filter(sample -> sample[0] > from && sample[0] <= to)
        .mapToDouble(sample -> sample[figure])
        .average()
        .orElseThrow();
  }

  /** Each sample is the number of commits so far, and then the figures. */
  private static List<double[]> run(Path location, int commits, boolean isMaintained)
      throws IOException, InterruptedException {
    List<double[]> samples = new ArrayList<>();
    Random random = new Random(1);
    Process service = null;
    // As in Iceberg, old metadata files stay unless the table says that they may be deleted.
    Map<String, String> properties =
        Map.of(
            "history.expire.max-snapshot-age-ms",
            "10000",
            "write.metadata.delete-after-commit.enabled",
            "true");
    try (OrderWriter writer = OrderWriter.create(location, properties, "equality")) {
      LongStream.range(0, KEYS).forEach(writer::upsert);
      writer.commit();
      if (isMaintained) {
        service =
            new ProcessBuilder(
                    Scale.command(),
                    "maintain",
                    "--every",
                    "2s",
                    "--threads",
                    "1",
                    location.toString())
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
      }
      long start = System.nanoTime();
      double seconds = 0;
      for (int commit = 1; commit <= commits; commit++) {
        TimeUnit.NANOSECONDS.sleep(start + commit * PACE.toNanos() - System.nanoTime());
        random.longs(ROWS_PER_COMMIT, 0, KEYS).forEach(writer::upsert);
        seconds += writer.commit();
        if (commit % COMMITS_PER_SAMPLE == 0) {
          samples.add(sample(location, commit, seconds / COMMITS_PER_SAMPLE));
          seconds = 0;
        }
      }
    } finally {
      if (service != null) {
        service.destroy();
        service.waitFor();
      }
    }
    if (isMaintained
        && Rows.read(Tables.load(location)).stream().map(row -> row.get(0)).distinct().count()
            != KEYS) {
      throw new IllegalStateException(location + " does not have each key once");
    }
    return samples;
  }

  private static double[] sample(Path location, int commits, double commitSeconds) {
    long start = System.nanoTime();
    ScanPlan plan =
        new ScanPlan(
            TableHandle.atPath(location.toString(), Map.of()),
            new ScanPlan.Request(WritePlan.Engine.FLINK, Map.of()));
    long rows = 0;
    for (ScanPlan.Split split : plan.batch(Filter.UNKNOWN, 1).splits()) {
      try (Reader reader = new Reader(plan, split.bytes(), 0, 0, false)) {
        for (int count = reader.next(); count > 0; count = reader.next()) {
          rows += count;
        }
      }
    }
    double scanMillis = (System.nanoTime() - start) / 1e6;
    Reader.releaseCaches();
    if (rows != KEYS) {
      throw new IllegalStateException(
          location + " has " + rows + " rows after " + commits + " commits");
    }
    Map<String, String> summary = Tables.load(location).currentSnapshot().summary();
    File[] metadata = location.resolve("metadata").toFile().listFiles();
    return new double[] {
      commits,
      Double.parseDouble(summary.get("total-data-files"))
          + Double.parseDouble(summary.get("total-delete-files")),
      metadata.length + location.resolve("data").toFile().list().length,
      Stream.of(metadata).mapToLong(File::length).sum() / 1048576.0,
      commitSeconds * 1e3,
      scanMillis
    };
  }
}
