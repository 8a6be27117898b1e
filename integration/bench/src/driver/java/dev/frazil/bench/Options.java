package dev.frazil.bench;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * The benchmark's command line.
 *
 * @param properties set on every table
 * @param jvmFlags given to every measured JVM, after the standard ones
 */
record Options(
    Set<Job> jobs,
    Set<Connector> connectors,
    long rows,
    int repeats,
    int checkpointSeconds,
    boolean verify,
    boolean keep,
    boolean profile,
    Map<String, String> properties,
    List<String> jvmFlags) {
  private static final long DEFAULT_ROWS = 8_000_000;
  private static final int DEFAULT_REPEATS = 3;
  private static final int DEFAULT_CHECKPOINT_SECONDS = 10;

  static String usage() {
    return """
        Options:
          --jobs a,b        default all: %s
          --connectors a,b  default all: %s
          --rows N          rows in each job, such as 300k or 12m; default %d
          --repeats N       runs of each job and connector; default %d
          --checkpoints N   seconds between the checkpoints of a Flink write; default %d
          --set KEY=VALUE   a property of every table; may be repeated
          --jvm-flag FLAG   a flag of every measured JVM; may be repeated
          --no-verify       do not read the tables back
          --keep            keep the tables and logs
          --profile         sample CPU stacks, Java and native, in the measured runs
        """
        .formatted(
            labels(Job.values(), Job::label),
            labels(Connector.values(), Connector::label),
            DEFAULT_ROWS,
            DEFAULT_REPEATS,
            DEFAULT_CHECKPOINT_SECONDS);
  }

  /** Throws an {@link IllegalArgumentException} that names the option at fault. */
  static Options parse(String... args) {
    Set<Job> jobs = EnumSet.allOf(Job.class);
    Set<Connector> connectors = EnumSet.allOf(Connector.class);
    long rows = DEFAULT_ROWS;
    int repeats = DEFAULT_REPEATS;
    int checkpointSeconds = DEFAULT_CHECKPOINT_SECONDS;
    boolean verify = true;
    boolean keep = false;
    boolean profile = false;
    Map<String, String> properties = new TreeMap<>();
    List<String> jvmFlags = new ArrayList<>();
    for (Iterator<String> rest = List.of(args).iterator(); rest.hasNext(); ) {
      String name = rest.next();
      switch (name) {
        case "--jobs" -> jobs = choose(name, value(name, rest), Job.class, Job::label);
        case "--connectors" ->
            connectors = choose(name, value(name, rest), Connector.class, Connector::label);
        case "--rows" -> rows = Counts.rows(value(name, rest));
        case "--repeats" -> repeats = (int) Counts.parse(name, value(name, rest), 1, 1000);
        case "--checkpoints" ->
            checkpointSeconds = (int) Counts.parse(name, value(name, rest), 1, 3600);
        case "--set" -> {
          String[] pair = value(name, rest).split("=", 2);
          if (pair.length < 2 || pair[0].isEmpty()) {
            throw new IllegalArgumentException("--set takes KEY=VALUE");
          }
          properties.put(pair[0], pair[1]);
        }
        case "--jvm-flag" -> jvmFlags.add(value(name, rest));
        case "--no-verify" -> verify = false;
        case "--keep" -> keep = true;
        case "--profile" -> profile = true;
        default -> throw new IllegalArgumentException("Unknown option " + name);
      }
    }
    return new Options(
        jobs,
        connectors,
        rows,
        repeats,
        checkpointSeconds,
        verify,
        keep,
        profile,
        properties,
        jvmFlags);
  }

  private static String value(String name, Iterator<String> rest) {
    if (!rest.hasNext()) {
      throw new IllegalArgumentException(name + " needs a value");
    }
    return rest.next();
  }

  private static <T extends Enum<T>> Set<T> choose(
      String name, String list, Class<T> type, Function<T, String> label) {
    T[] all = type.getEnumConstants();
    Set<T> chosen = EnumSet.noneOf(type);
    for (String item : list.split(",", -1)) {
      chosen.add(
          Arrays.stream(all)
              .filter(candidate -> label.apply(candidate).equals(item))
              .findFirst()
              .orElseThrow(
                  () ->
                      new IllegalArgumentException(
                          name + " takes " + labels(all, label) + ", not '" + item + "'")));
    }
    return chosen;
  }

  private static <T> String labels(T[] all, Function<T, String> label) {
    return Arrays.stream(all).map(label).collect(Collectors.joining(", "));
  }
}
