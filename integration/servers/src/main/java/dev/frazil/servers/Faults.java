package dev.frazil.servers;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;

/** The REST catalog and S3 behind proxies that go through every kind of fault in turn. */
public final class Faults implements AutoCloseable {
  private static final Duration TIMEOUT = Duration.ofMillis(1500);

  /** The client gives up, and then the request lands. */
  private static final Proxy.Rule LATE =
      (request, server) -> {
        Proxy.delay(TIMEOUT.plusMillis(150));
        return server.apply(request);
      };

  private static final List<Proxy.Rule> OF_COMMITS =
      List.of(
          (request, server) -> Reply.error(500, "not applied"),
          applied(Reply.LOST),
          (request, server) -> Reply.error(429, "throttled"),
          applied(Reply.error(502, "applied")),
          (request, server) -> Reply.LOST,
          // A gateway repeats the request, which then conflicts with itself.
          (request, server) -> server.andThen(first -> server.apply(request)).apply(request),
          LATE,
          Proxy.FORWARD,
          // No commit outlasts this, so the job restarts.
          (request, server) -> Reply.error(403, "refused"));

  private static final List<Proxy.Rule> OF_FILES =
      List.of(
          (request, server) -> Reply.s3Error(503, "SlowDown"),
          (request, server) -> Reply.s3Error(500, "InternalError"),
          (request, server) -> Reply.LOST,
          applied(Reply.LOST),
          LATE);

  private final Proxy catalog = new Proxy(Rest.ENDPOINT);
  private final Proxy store = new Proxy(S3.ENDPOINT);
  private final AtomicInteger commits = new AtomicInteger();
  private final AtomicInteger files = new AtomicInteger();

  private static Proxy.Rule applied(Reply instead) {
    return (request, server) -> server.andThen(real -> instead).apply(request);
  }

  public Faults() {
    AtomicInteger loads = new AtomicInteger();
    catalog.follow(
        (request, server) -> {
          int commit = request.isCommit() ? commits.getAndIncrement() : Integer.MAX_VALUE;
          if (commit < OF_COMMITS.size()) {
            return OF_COMMITS.get(commit).answer(request, server);
          }
          boolean fails = request.isLoad() && loads.incrementAndGet() % 5 == 0;
          return fails ? Reply.error(503, "busy") : server.apply(request);
        });
    store.follow(
        (request, server) -> {
          int number = files.incrementAndGet();
          Proxy.Rule fault = OF_FILES.get(number / 4 % OF_FILES.size());
          return (number % 4 == 0 && number <= 60 ? fault : Proxy.FORWARD).answer(request, server);
        });
  }

  /** A client's properties. */
  public Map<String, String> properties() {
    Map<String, String> properties = Rest.properties(catalog.uri(), store.uri());
    properties.put("rest.client.socket-timeout-ms", Long.toString(TIMEOUT.toMillis()));
    properties.put("http-client.apache.socket-timeout-ms", Long.toString(TIMEOUT.toMillis()));
    properties.put("s3.retry.max-wait-ms", "300");
    return properties;
  }

  /** Whether every fault has happened. Commits and files then pass. */
  public boolean areOver() {
    return commits.get() > OF_COMMITS.size() && files.get() > 60;
  }

  @Override
  public void close() {
    catalog.close();
    store.close();
  }
}
