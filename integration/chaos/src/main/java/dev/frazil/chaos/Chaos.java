package dev.frazil.chaos;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;

/** Runs the campaigns that {@code docs/faults.md} describes, and prints a Markdown report. */
public final class Chaos {
  private static final List<String> CAMPAIGNS =
      List.of(
          "flink-append",
          "flink-equality",
          "flink-index",
          "flink-kafka",
          "flink-merge",
          "flink-tables",
          "spark-append",
          "spark-equality",
          "spark-index",
          "spark-merge");

  /** Spark takes twice as long to recover. */
  private static final int SPARK_FAULTS = 22;

  private static final int FLINK_FAULTS = 48;

  private static final String USAGE =
      "Options: --seed N, --faults N (of each campaign), --campaigns a,b of " + CAMPAIGNS;

  private Chaos() {}

  public static void main(String[] args) throws InterruptedException, ExecutionException {
    Map<String, String> options =
        new HashMap<>(
            Map.of("--seed", "1", "--faults", "", "--campaigns", String.join(",", CAMPAIGNS)));
    boolean isValid = args.length % 2 == 0;
    for (int i = 0; isValid && i < args.length; i += 2) {
      isValid = options.put(args[i], args[i + 1]) != null;
    }
    List<String> names = List.of(options.get("--campaigns").split(",", -1));
    String seed = options.get("--seed");
    String faults = options.get("--faults");
    if (!isValid
        || !CAMPAIGNS.containsAll(names)
        || !(seed + "," + faults).matches("\\d{1,9},\\d{0,6}")) {
      System.err.println(USAGE);
      System.exit(2);
    }

    // Much of a campaign is waiting, so the engines run side by side.
    ExecutorService flink = Executors.newSingleThreadExecutor();
    ExecutorService spark = Executors.newSingleThreadExecutor();
    List<Future<Optional<Campaign.Result>>> running = new ArrayList<>();
    for (String name : names) {
      boolean isFlink = name.startsWith("flink");
      int usual = isFlink ? FLINK_FAULTS : SPARK_FAULTS;
      int count = faults.isEmpty() ? usual : Integer.parseInt(faults);
      String replay = "--seed %s --faults %d --campaigns %s".formatted(seed, count, name);
      Campaign campaign = new Campaign(name, Long.parseLong(seed));
      running.add((isFlink ? flink : spark).submit(() -> run(campaign, count, replay)));
    }
    List<Campaign.Result> results = new ArrayList<>();
    for (Future<Optional<Campaign.Result>> campaign : running) {
      campaign.get().ifPresent(results::add);
    }
    report(results);
    System.exit(results.size() == names.size() ? 0 : 1);
  }

  private static Optional<Campaign.Result> run(Campaign campaign, int faults, String replay) {
    try {
      return Optional.of(campaign.run(faults));
    } catch (Exception | AssertionError e) {
      e.printStackTrace(System.err);
      System.err.printf("Replay: make chaos ARGS='%s'%n", replay);
      return Optional.empty();
    }
  }

  private static void report(List<Campaign.Result> results) {
    System.out.println(
        """
        | Campaign | Format | Faults | Snapshots checked | Changes | Compactions, Frazil / official | Expiries |
        |---|---|---|---|---|---|---|""");
    for (Campaign.Result result : results) {
      List<Integer> done =
          Stream.of(Maintainer.Task.values())
              .map(task -> result.maintenance().getOrDefault(task, 0))
              .toList();
      System.out.printf(
          "| `%s` | %d | %d | %d | %d | %d / %d | %d / %d |%n",
          result.name(),
          result.formatVersion(),
          result.recoveries().size(),
          result.snapshots(),
          result.changes(),
          done.get(0),
          done.get(2),
          done.get(1),
          done.get(3));
    }
    System.out.println(
        "\n| Fault | Times | Seconds to two new commits, median | Most |\n|---|---|---|---|");
    for (Fault fault : Fault.values()) {
      long[] seconds =
          results.stream()
              .flatMap(result -> result.recoveries().stream())
              .filter(recovery -> recovery.fault() == fault)
              .mapToLong(recovery -> recovery.time().toSeconds())
              .sorted()
              .toArray();
      if (seconds.length > 0) {
        System.out.printf(
            "| %s | %d | %d | %d |%n",
            fault.title, seconds.length, seconds[seconds.length / 2], seconds[seconds.length - 1]);
      }
    }
  }
}
