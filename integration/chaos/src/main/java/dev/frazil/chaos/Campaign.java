package dev.frazil.chaos;

import dev.frazil.servers.Program;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Rest;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.FutureTask;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;

/** One job on one table, through a seeded series of faults. */
final class Campaign {
  /** A fault, and the time from its end until new changes were in the table. */
  record Recovery(Fault fault, Duration time) {}

  record Result(
      String name,
      int formatVersion,
      List<Recovery> recoveries,
      long snapshots,
      long changes,
      Map<Maintainer.Task, Integer> maintenance) {}

  private static final int RATE = 100;
  private static final int KEYS = 500;

  private static final String FLINK_SETTINGS =
      """
      execution.checkpointing.interval: 2s
      execution.checkpointing.timeout: 30s
      restart-strategy.type: fixed-delay
      restart-strategy.fixed-delay.attempts: 1000000
      restart-strategy.fixed-delay.delay: 500ms
      heartbeat.interval: 1s
      heartbeat.timeout: 8s
      taskmanager.slot.timeout: 2s
      cluster.registration.error-delay: 500ms
      cluster.registration.max-timeout: 1s
      pekko.retry-gate-closed-for: 50
      """;

  private final String name;
  private final boolean isFlink;
  private final boolean isKafka;
  private final Model.Kind kind;
  private final String mode;
  private final long keys;
  private final int formatVersion;
  private final String table;
  private final Random random;
  private volatile boolean isOver;

  /**
   * The name is an engine and a mode, as in {@code flink-index}. Where it has none, the seed picks
   * the mode.
   */
  Campaign(String name, long seed) {
    this.name = name;
    isFlink = name.startsWith("flink");
    isKafka = name.endsWith("kafka");
    kind =
        name.endsWith("merge")
            ? Model.Kind.PARTIAL
            : name.endsWith("tables") ? Model.Kind.TRUNCATING : Model.Kind.PLAIN;
    mode =
        kind != Model.Kind.PLAIN
            ? (seed / 2 % 2 == 0 ? "index" : "equality")
            : isKafka
                ? (seed / 2 % 2 == 0 ? "equality" : "index")
                : name.substring(name.indexOf('-') + 1);
    keys = mode.equals("append") ? 0 : KEYS;
    formatVersion = 2 + Math.floorMod(seed + (isFlink ? 1 : 0), 2);
    table = "chaos." + name.replace('-', '_');
    random = new Random(seed * 1_000_003 + name.hashCode());
  }

  static Table create(String name, long keys, boolean isPartitioned, int formatVersion) {
    Schema schema = Model.schema(keys);
    PartitionSpec.Builder spec = PartitionSpec.builderFor(schema);
    return CatalogUtil.buildIcebergCatalog("official", Rest.properties(), null)
        .createTable(
            TableIdentifier.parse(name),
            schema,
            (isPartitioned ? spec.bucket("id", 2) : spec).build(),
            Map.of("format-version", Integer.toString(formatVersion)));
  }

  Result run(int count) throws Exception {
    Model model = new Model(keys, kind);
    // Flink's coordinator commits only rows that are not shuffled.
    boolean isPartitioned = random.nextBoolean() && keys > 0;
    Checker checker = new Checker(create(table, keys, isPartitioned, formatVersion), model);
    Runnable check = checker::checkNew;
    if (kind == Model.Kind.TRUNCATING) {
      Table twin = create(table + MirrorJob.TWIN, keys, isPartitioned, formatVersion);
      CachingReader reader = new CachingReader(twin);
      check = () -> checker.checkWith(twin, reader);
    }
    List<Recovery> recoveries = new ArrayList<>();
    try (Network network = new Network();
        Feed feed = isKafka ? new Feed(keys, RATE) : null;
        Cluster cluster = cluster(network, feed, new Random(random.nextLong()))) {
      Maintainer maintainer =
          new Maintainer(table, network, checker, new Random(random.nextLong()));
      List<FutureTask<Void>> beside = List.of(repeat(check, 500), repeat(maintainer::step, 4_000));
      try {
        awaitChanges(cluster, checker, beside);
        for (Fault fault : faults(count)) {
          Proxy.delay(Duration.ofMillis(random.nextInt(2_000)));
          fault.inject(cluster, network, random);
          Recovery recovery = new Recovery(fault, awaitChanges(cluster, checker, beside));
          recoveries.add(recovery);
          System.err.printf("  %s %d: %s%n", name, recoveries.size(), recovery);
        }
      } catch (Exception | AssertionError e) {
        throw new AssertionError("Logs: " + cluster.all().map(Program::log).toList(), e);
      } finally {
        isOver = true;
      }
      cluster.all().forEach(Program::kill);
      for (FutureTask<Void> task : beside) {
        task.get();
      }
      checker.finish();
      if (kind == Model.Kind.TRUNCATING && checker.twinsCompared() < count) {
        throw new AssertionError(
            "The twin was compared only " + checker.twinsCompared() + " times");
      }
      return new Result(
          name, formatVersion, recoveries, checker.checked(), model.end(), maintainer.done);
    }
  }

  /** Every kind comes once before any comes again. */
  private List<Fault> faults(int count) {
    List<Fault> faults = new ArrayList<>();
    while (faults.size() < count) {
      List<Fault> round = new ArrayList<>(List.of(Fault.values()));
      Collections.shuffle(round, random);
      faults.addAll(round);
    }
    return faults.subList(0, count);
  }

  /** The first new commit may have been under way at the fault, and so waits for a second. */
  private static Duration awaitChanges(
      Cluster cluster, Checker checker, List<FutureTask<Void>> beside) throws Exception {
    Instant start = Instant.now();
    Patience.await(
        "new changes",
        cluster,
        () -> {
          for (FutureTask<Void> task : beside) {
            if (task.isDone()) {
              task.get();
            }
          }
          return checker.changesAfter(start).size() >= 2;
        });
    return Duration.between(start, checker.changesAfter(start).get(1));
  }

  private FutureTask<Void> repeat(Runnable work, int pauseMillis) {
    FutureTask<Void> task =
        new FutureTask<>(
            () -> {
              while (!isOver) {
                work.run();
                Proxy.delay(Duration.ofMillis(pauseMillis));
              }
              return null;
            });
    new Thread(task).start();
    return task;
  }

  private Cluster cluster(Network network, Feed feed, Random starts) throws IOException {
    if (!isFlink) {
      return new SparkCluster(() -> settings(network, starts));
    }
    List<String> flags = new ArrayList<>(Cluster.QUICK_START);
    if (isKafka) {
      flags.add("-D" + KafkaJob.BROKER + "=" + feed.address());
    }
    FlinkCluster.Setup setup =
        new FlinkCluster.Setup(
            "dev.frazil.chaos."
                + (isKafka ? "KafkaJob" : kind == Model.Kind.TRUNCATING ? "MirrorJob" : "FlinkJob"),
            Cluster.jars("flink", "bridge", "jobs", "kafka"),
            2,
            flags,
            FLINK_SETTINGS);
    return new FlinkCluster(setup, () -> settings(network, starts));
  }

  /** Some starts of the job outlast an outage by retrying, and others fail. */
  private JobSettings settings(Network network, Random starts) {
    Map<String, String> catalog = network.properties();
    if (starts.nextBoolean()) {
      catalog.putAll(Map.of("s3.retry.num-retries", "2", "rest.client.max-retries", "2"));
    }
    Map<String, String> options = new HashMap<>();
    if (keys > 0) {
      options.putAll(Map.of("upsert-enabled", "true", "upsert-mode", mode));
    }
    if (kind == Model.Kind.PARTIAL) {
      options.put("upsert-merge", "partial");
    }
    if (keys > 0 && !isFlink) {
      options.putAll(Map.of("change-type-column", "op", "upsert-order-by", "position"));
    }
    if (keys == 0 && isFlink) {
      options.put("commit-on", starts.nextBoolean() ? "coordinator" : "operator");
    }
    return new JobSettings(table, keys, RATE, catalog, options);
  }
}
