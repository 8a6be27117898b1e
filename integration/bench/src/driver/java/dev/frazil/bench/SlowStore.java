package dev.frazil.bench;

import dev.frazil.bridge.ScanPlan;
import dev.frazil.bridge.TableHandle;
import dev.frazil.bridge.WritePlan;
import dev.frazil.servers.Proxy;
import dev.frazil.servers.Request;
import dev.frazil.servers.S3;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Times work of many small requests, on a path catalog in an S3 that is slow to answer each. */
final class SlowStore {
  private static final Duration LATENCY = Duration.ofMillis(100);
  private static final int FILES = 40;

  private final Path folder;
  private final StringBuilder report =
      new StringBuilder("| With 100 ms to each request | Seconds | Requests |\n|---|---|---|");

  SlowStore(Path folder) {
    this.folder = folder;
  }

  /** Returns the report's text. */
  String run() throws IOException, InterruptedException, BenchException {
    Files.createDirectories(folder);
    String objects = S3.OPEN_BUCKET + "/" + UUID.randomUUID();
    for (int file = 0; file < FILES; file++) {
      String csv = "id,part,state\n%d,%1$d,old\n".formatted(file);
      new Request("PUT", "/" + objects + "/" + file + ".csv").withBody(csv).sendTo(S3.ENDPOINT);
    }
    Stream<String> rows = IntStream.range(0, FILES).mapToObj(id -> id + "," + id + ",new");
    Path update = folder.resolve("update.csv");
    Files.write(update, Stream.concat(Stream.of("id,part,state"), rows).toList());
    String location = S3.newFolder("s3");
    try (Proxy store = new Proxy(S3.ENDPOINT)) {
      store.follow(
          (request, server) -> {
            Proxy.delay(LATENCY);
            return server.apply(request);
          });
      Map<String, String> slow = S3.properties(store.uri());
      double seconds = load(slow, location, "s3://" + objects, "--partition-by=part");
      add("Loading 40 small files into a new table of 40 partitions", seconds, store, 0);

      Map<String, String> direct = S3.properties(S3.ENDPOINT);
      ScanPlan.Request read = new ScanPlan.Request(WritePlan.Engine.FLINK, Map.of());
      long first = new ScanPlan(TableHandle.atPath(location, direct), read).planInfo().snapshotId();
      load(direct, location, update.toString());
      int before = store.seen(request -> true).size();
      long start = System.nanoTime();
      Aged.check(
          2 * FILES,
          AgedWorker.readChanges(
                  TableHandle.atPath(location, slow), first, JobTables.DEFAULT_BUDGET)
              .rows());
      add(
          "The changelog of one commit to those partitions",
          (System.nanoTime() - start) / 1e9,
          store,
          before);
    }
    Folders.delete(folder);
    return report.toString();
  }

  private void add(String work, double seconds, Proxy store, int earlierRequests) {
    int requests = store.seen(request -> true).size() - earlierRequests;
    report.append(String.format(Locale.ROOT, "%n| %s | %.1f | %d |", work, seconds, requests));
  }

  private static double load(Map<String, String> store, String... arguments)
      throws IOException, InterruptedException, BenchException {
    List<String> words = new ArrayList<>();
    store.forEach((key, value) -> words.addAll(List.of("-c", key + "=" + value)));
    words.addAll(List.of("load", "--key=id,part"));
    words.addAll(List.of(arguments));
    return Scale.measure(ProcessBuilder.Redirect.DISCARD, words.toArray(String[]::new))
        .wallSeconds();
  }
}
