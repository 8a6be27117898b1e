package dev.frazil.chaos;

import dev.frazil.servers.Command;
import dev.frazil.servers.OfficialSpark;
import dev.frazil.servers.Rest;
import java.time.Instant;
import java.util.EnumMap;
import java.util.Map;
import java.util.random.RandomGenerator;

/** Compacts and expires beside the job. Frazil's command shares the job's faulty network. */
final class Maintainer {
  /** What it does. */
  enum Task {
    COMPACT,
    EXPIRE,
    OFFICIAL_COMPACT,
    OFFICIAL_EXPIRE
  }

  private static final int CONFLICT = 4;

  static {
    OfficialSpark.sql("SET spark.sql.catalog.rest=org.apache.iceberg.spark.SparkCatalog");
    Map<String, String> properties = Rest.properties();
    properties.put("cache-enabled", "false");
    properties.forEach(
        (key, value) -> OfficialSpark.sql("SET `spark.sql.catalog.rest." + key + "`=" + value));
  }

  /** How often each ran to its end. */
  final Map<Task, Integer> done = new EnumMap<>(Task.class);

  private final String table;
  private final Network network;
  private final Checker checker;
  private final RandomGenerator random;

  Maintainer(String table, Network network, Checker checker, RandomGenerator random) {
    this.table = table;
    this.network = network;
    this.checker = checker;
    this.random = random;
  }

  void step() {
    Instant horizon = Instant.ofEpochMilli(checker.horizonMillis());
    Task task =
        switch (random.nextInt(12)) {
          case 0 -> Task.OFFICIAL_EXPIRE;
          case 1, 2 -> Task.OFFICIAL_COMPACT;
          case 3, 4, 5 -> Task.EXPIRE;
          default -> Task.COMPACT;
        };
    boolean isDone =
        switch (task) {
          case COMPACT -> ours("compact", "-o", "min-input-files=2", table);
          case EXPIRE -> ours("expire-snapshots", "--older-than", horizon.toString(), table);
          case OFFICIAL_COMPACT ->
              official("rewrite_data_files", "options => map('min-input-files', '2')");
          case OFFICIAL_EXPIRE ->
              official("expire_snapshots", "older_than => TIMESTAMP '" + horizon + "'");
        };
    done.merge(task, isDone ? 1 : 0, Integer::sum);
  }

  private boolean ours(String... arguments) {
    int struck = network.struck();
    Command.Result result = Command.run(network.properties(), arguments);
    if (result.code() != 0 && result.code() != CONFLICT && network.struck() == struck) {
      throw new AssertionError("frazil failed with no fault: " + result.err());
    }
    return result.code() == 0;
  }

  private boolean official(String procedure, String argument) {
    try {
      OfficialSpark.sql(
          "CALL rest.system.%s(table => '%s', %s)".formatted(procedure, table, argument));
      return true;
    } catch (IllegalStateException e) {
      if (e.getMessage().matches("(?s).*(Validation|CommitFailed)Exception.*")) {
        return false;
      }
      throw e;
    }
  }
}
